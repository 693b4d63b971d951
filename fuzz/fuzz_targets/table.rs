//! Tweak tables, plain or compressed.
#![no_main]

use koblitz_fuzz::read_text;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // The way that a table was saved makes no difference.
    if let Some(rows) = read_text(data)
        && data.iter().all(|&byte| byte == b'\n' || (b' '..=b'~').contains(&byte))
    {
        let saved = format!("\u{feff}{}", String::from_utf8_lossy(data).replace('\n', "\r\n"));
        assert_eq!(read_text(saved.as_bytes()), Some(rows));
    }
});
