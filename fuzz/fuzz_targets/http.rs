//! The head of a request in version 1 of BlindBit's protocol.
#![no_main]

use std::io::Read;

use koblitz_fuzz::server::{BRIEFLY, SERVER, send};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let request = [data, b"\r\nConnection: close\r\n\r\n"].concat();
    _ = send(SERVER.config().http_listen[0], &request, BRIEFLY).read_to_end(&mut vec![]);
});
