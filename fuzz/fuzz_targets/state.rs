//! State files. Whatever is accepted must be safe to undo and to publish from.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Err(error) = koblitz_wallet::internals::check_state(data) {
        koblitz_fuzz::check_error(error);
    }
});
