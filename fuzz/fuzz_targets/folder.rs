//! The regtest `blocks` folder with damage. What is read from it, if anything, must be true.
#![no_main]

use std::fs;

use koblitz_chain::Source;

macro_rules! regtest {
    ($name:literal) => {
        include_bytes!(concat!("../../examples/regtest/", $name))
    };
}

const FILES: [(&str, &[u8]); 3] = [
    ("blk00000.dat", regtest!("blocks/blk00000.dat")),
    ("rev00000.dat", regtest!("blocks/rev00000.dat")),
    ("xor.dat", regtest!("blocks/xor.dat")),
];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut files = FILES.map(|(_, bytes)| bytes.to_vec());
    koblitz_fuzz::damage(&mut files, data);
    let folder = tempfile::tempdir().unwrap();
    for ((name, _), bytes) in FILES.iter().zip(files) {
        fs::write(folder.path().join(name), bytes).unwrap();
    }

    let expected = str::from_utf8(regtest!("tweaks.csv")).unwrap();
    for (txid, tweak) in koblitz_fuzz::rows(Source::open(folder.path())).unwrap_or_default() {
        let tweak = koblitz::PublicKey::from_slice(&tweak).unwrap();
        assert!(expected.contains(&format!("{txid},{tweak}")), "an invented row for {txid}");
    }
});
