//! A client's lines to the Electrum server.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| koblitz_fuzz::server::converse(data));
