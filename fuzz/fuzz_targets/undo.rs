//! A block with the body of its undo record, behind a correct checksum.
#![no_main]

use koblitz::hash::sha256;

const REGTEST_MAGIC: [u8; 4] = [0xfa, 0xbf, 0xb5, 0xda];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Some((block, body)) = koblitz_fuzz::split(data)
        && let Some(parent) = block.get(4..36)
    {
        let checksum = sha256(&sha256(&[parent, body].concat()));
        let length = (body.len() as u32).to_le_bytes();
        koblitz_fuzz::read_pair(block, &[&REGTEST_MAGIC, &length, body, &checksum].concat());
    }
});
