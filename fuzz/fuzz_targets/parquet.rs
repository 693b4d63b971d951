//! A lone Parquet file, such as an export of Frigate's table.
#![no_main]

use koblitz_chain::Source;

libfuzzer_sys::fuzz_target!(
    // The reader turns the `parquet` crate's panics into errors. Only one that escapes is a finding.
    init: drop(std::panic::take_hook()),
    |data: &[u8]| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, data).unwrap();
        koblitz_fuzz::rows(Source::open(file.path()));
    }
);
