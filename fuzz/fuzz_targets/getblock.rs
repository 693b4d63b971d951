//! The JSON of `getblock <hash> 3`.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if data.starts_with(b"{") || data.starts_with(b"[") {
        koblitz_fuzz::read_text(data);
    }
});
