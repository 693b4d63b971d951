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
    for &[kind, high, middle, low, value] in data.as_chunks().0.iter().take(8) {
        let file = &mut files[usize::from(kind >> 3) % FILES.len()];
        let at = u32::from_be_bytes([0, high, middle, low]) as usize % (file.len() + 1);
        let span = at..file.len().min(at + 8 * usize::from(value));
        match kind & 7 {
            0 => file.truncate(at),
            1 => file[at..].fill(0),
            2 => file[span].fill(0),
            3 => drop(file.drain(span)),
            4 => file.extend_from_within(span),
            _ => file[span].iter_mut().take(1).for_each(|byte| *byte ^= value),
        }
    }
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
