//! Wallet files, in every text encoding. No error may quote a key.
#![no_main]

use koblitz_chain::NamedWallet;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, data).unwrap();
    match NamedWallet::from_file(&file, []) {
        Ok(found) => assert_eq!(found.wallet().labels()[0], 0),
        Err(error) => {
            let message = error.to_string();
            let mut words = message.split(|c: char| !c.is_ascii_alphanumeric());
            assert!(words.all(|word| word.len() < 24), "{message}");
            koblitz_fuzz::check_error(error);
        }
    }
});
