//! BIP-380's character set and checksum.

use bech32::Fe32;

use super::{Fault, Kind};

/// Three groups of up to 32 characters. Together they are all of printable ASCII.
const CHARACTERS: &str = concat!(
    "0123456789()[],'/*abcdefgh@:$%{}",
    "IJKLMNOPQRSTUVWXYZ&+-.;<=>?!^_|~",
    "ijklmnopqrstuvwxyzABCDEFGH`#\"\\ ",
);
const GENERATOR: [u64; 5] = [0xf5dee51989, 0xa9fdca3312, 0x1bab10e32d, 0x3706b1677a, 0x644d626ffd];

/// Checks every character and any checksum, and returns the text before the `#`.
pub(super) fn strip(text: &str) -> Result<&str, Fault<'_>> {
    if let Some(at) = text.find(|character| !matches!(character, ' '..='~')) {
        return Err(Kind::Syntax.at(&text[at..], "only printable ASCII is allowed, on one line"));
    }
    let Some((body, found)) = text.split_once('#') else { return Ok(text) };
    if found.len() != 8 {
        return Err(Kind::Checksum.at(found, "a checksum has 8 characters"));
    }
    if !found.chars().eq(checksum(body)) {
        return Err(Kind::Checksum.at(found, "the checksum does not match the text before it"));
    }
    Ok(body)
}

fn checksum(body: &str) -> impl Iterator<Item = char> {
    let mut residue = 1u64;
    let mut absorb = |symbol: usize| {
        let top = residue >> 35;
        residue = (residue & 0x7_ffff_ffff) << 5 ^ symbol as u64;
        for (bit, generator) in GENERATOR.iter().enumerate() {
            residue ^= generator * (top >> bit & 1);
        }
    };
    // Each character gives its place in its group; every three give their groups, in base 3.
    for triple in body.as_bytes().chunks(3) {
        let mut groups = 0;
        for index in triple.iter().filter_map(|&byte| CHARACTERS.find(char::from(byte))) {
            absorb(index % 32);
            groups = groups * 3 + index / 32;
        }
        absorb(groups);
    }
    (0..8).for_each(|_| absorb(0));
    let symbols = (0..8).rev().map(move |place| ((residue ^ 1) >> (5 * place) & 31) as u8);
    symbols.filter_map(|symbol| Fe32::try_from(symbol).ok()).map(Fe32::to_char)
}
