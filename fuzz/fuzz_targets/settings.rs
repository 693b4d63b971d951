//! The server's settings. No server starts, since they name addresses.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, data).unwrap();
    if let Err(error) = koblitz_server::Config::from_file(&file) {
        koblitz_fuzz::check_error(error);
    }
});
