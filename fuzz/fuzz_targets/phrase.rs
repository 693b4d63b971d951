//! Phrases, master keys and the addresses of sweeps. No error may quote its input.
#![no_main]

use koblitz_wallet::{Destination, Keys, WatchOnlyOptions};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    let wallet = Keys::parse("file", &text, None)
        .and_then(|keys| keys.watch_only(&WatchOnlyOptions::default()));
    for error in wallet.err().into_iter().chain(text.parse::<Destination>().err()) {
        let message = error.to_string();
        let mut words = message.split(|c: char| !c.is_ascii_alphanumeric());
        assert!(words.all(|word| word.len() < 24 && word != "sausage"), "{message}");
        koblitz_fuzz::check_error(error);
    }
});
