//! Blocks and lists of transactions, with spent outputs. No merkle root guards a list, so mutations
//! reach the code that finds each input's key.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Some((block, spent)) = koblitz_fuzz::split(data) {
        koblitz_fuzz::read_pair(block, spent);
    }
});
