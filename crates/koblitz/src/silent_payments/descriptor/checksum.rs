//! BIP-380's character set and checksum.

use super::{Flaw, Kind, Outline};
use crate::silent_payments::bech32m::{self, Checksum};
use crate::{ascii, ct};

/// Three groups of up to 32 characters. Together they are all of printable ASCII.
const CHARACTERS: &str = concat!(
    "0123456789()[],'/*abcdefgh@:$%{}",
    "IJKLMNOPQRSTUVWXYZ&+-.;<=>?!^_|~",
    "ijklmnopqrstuvwxyzABCDEFGH`#\"\\ ",
);
const GENERATOR: [u64; 5] = [0xf5dee51989, 0xa9fdca3312, 0x1bab10e32d, 0x3706b1677a, 0x644d626ffd];

/// Checks every character and any checksum, and returns the text before the `#`.
pub(super) fn strip<'a>(outline: &Outline, text: &'a str) -> Result<&'a str, Flaw<'a>> {
    if let Some(at) = text.find(|character| !matches!(character, ' '..='~')) {
        return Err(Kind::Syntax.at(&text[at..], "only printable ASCII is allowed, on one line"));
    }
    let Some((body, found)) = text.split_once('#') else { return Ok(text) };
    if found.len() != 8 {
        return Err(Kind::Checksum.at(found, "a checksum has 8 characters"));
    }
    if !matches(outline.original(body), outline.original(found)) {
        return Err(Kind::Checksum.at(found, "the checksum does not match the text before it"));
    }
    Ok(body)
}

/// Constant time in both arguments.
fn matches(body: &[u8], found: &[u8]) -> bool {
    let mut checksum = absorb(body);
    let mut valid = u8::MAX;
    for &byte in found {
        let (symbol, known) = ascii::position(bech32m::ALPHABET, byte);
        checksum.absorb(symbol);
        valid &= known;
    }
    // Public: whether the text is refused, which the caller sees.
    ct::reveal(ascii::is_set(valid) & checksum.leaves(1))
}

/// The characters that follow the `#`. Constant time.
pub(super) fn of(body: &[u8]) -> [u8; 8] {
    absorb(body).characters(1)
}

fn absorb(body: &[u8]) -> Checksum<8> {
    let mut checksum = Checksum::<8>::new(GENERATOR);
    // Each character gives its place in its group; every three give their groups, in base 3.
    for triple in body.chunks(3) {
        let mut groups = 0;
        for &byte in triple {
            let (index, _) = ascii::position(CHARACTERS.as_bytes(), byte);
            checksum.absorb(index & 31);
            groups = groups * 3 + (index >> 5);
        }
        checksum.absorb(groups);
    }
    checksum
}
