//! A BlindBit server's message, as a streamed block and as a full one.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let outcomes = koblitz_chain::internals::fuzz_remote(data);
    outcomes.into_iter().filter_map(Result::err).for_each(koblitz_fuzz::check_error);
});
