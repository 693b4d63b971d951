//! The Bech32m layout that addresses and descriptor keys share: a prefix, a version, then bytes.

use subtle::{Choice, ConstantTimeEq};
use zeroize::Zeroizing;

use super::AddressError;
use crate::backend::limbs::mask;
use crate::{ascii, ct};

pub(super) const ALPHABET: &[u8; 32] = b"qpzry9x8gf2tvdw0s3jn54khce6mua7l";
const GENERATOR: [u64; 5] = [0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd, 0x2a1462b3];
const RESIDUE: u64 = 0x2bc830a3;
const CHECKSUM_LENGTH: usize = 6;
const MAX_PREFIX: usize = 83;
const MAX_CHARACTERS: usize = 1023;

/// A BCH code of `LENGTH` symbols, as Bech32m and descriptors use. It is constant time.
pub(super) struct Checksum<const LENGTH: usize> {
    generator: [u64; 5],
    residue: u64,
}

impl<const LENGTH: usize> Checksum<LENGTH> {
    pub fn new(generator: [u64; 5]) -> Self {
        Self { generator, residue: 1 }
    }

    pub fn absorb(&mut self, symbol: u8) {
        let top = self.residue >> (5 * (LENGTH - 1));
        self.residue = (self.residue << 5 & ((1 << (5 * LENGTH)) - 1)) ^ u64::from(symbol);
        for (bit, term) in self.generator.iter().enumerate() {
            self.residue ^= term & mask(top >> bit & 1 == 1);
        }
    }

    pub fn leaves(&self, residue: u64) -> Choice {
        self.residue.ct_eq(&residue)
    }

    /// The characters which, if they were absorbed next, would leave `residue`.
    #[cfg(feature = "alloc")]
    pub fn characters(mut self, residue: u64) -> [u8; LENGTH] {
        (0..LENGTH).for_each(|_| self.absorb(0));
        let symbol = |place| ((self.residue ^ residue) >> (5 * (LENGTH - 1 - place)) & 31) as u8;
        core::array::from_fn(|place| ascii::character(ALPHABET, symbol(place)))
    }
}

fn checksum_of_prefix(prefix: &[u8]) -> Checksum<CHECKSUM_LENGTH> {
    let mut checksum = Checksum::new(GENERATOR);
    prefix.iter().for_each(|&byte| checksum.absorb(ascii::to_lower(byte) >> 5));
    checksum.absorb(0);
    prefix.iter().for_each(|&byte| checksum.absorb(byte & 31));
    checksum
}

/// Appends the version 0 encoding of `bytes`, which need no padding. It is constant time in them.
#[cfg(feature = "alloc")]
pub(super) fn encode(prefix: &str, bytes: &[u8; 65], text: &mut alloc::vec::Vec<u8>) {
    let mut checksum = checksum_of_prefix(prefix.as_bytes());
    text.extend_from_slice(prefix.as_bytes());
    text.extend_from_slice(b"1q");
    checksum.absorb(0);
    for five in bytes.chunks(5) {
        let bits = five.iter().fold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
        for place in (0..8).rev() {
            let symbol = (bits >> (5 * place) & 31) as u8;
            checksum.absorb(symbol);
            text.push(ascii::character(ALPHABET, symbol));
        }
    }
    text.extend_from_slice(&checksum.characters(RESIDUE));
}

pub(super) struct Decoded<T> {
    /// What the prefix stands for.
    pub kind: T,
    pub version: u8,
    /// The number of bytes, which may exceed what `bytes` keeps.
    pub length: usize,
    pub bytes: Zeroizing<[u8; 66]>,
}

/// Decodes `text`, whose prefix must be one of `prefixes`. It is constant time in the bytes.
pub(super) fn decode<T: Copy>(
    text: &[u8],
    prefixes: &[(&str, T)],
) -> Result<Decoded<T>, AddressError> {
    if text.len() > MAX_CHARACTERS {
        return Err(AddressError::InvalidLength);
    }
    // Public: where the prefix ends. No character of the data is a 1.
    let separator = text.iter().rposition(|byte| ct::reveal(byte.ct_eq(&b'1')));
    let separator = separator.filter(|at| (1..=MAX_PREFIX).contains(at));
    let (prefix, data) = text.split_at(separator.ok_or(AddressError::InvalidEncoding)?);
    let data = &data[1..];

    let has = |low, high| text.iter().fold(0, |any, &byte| any | ascii::within(byte, low, high));
    let mut valid = !(has(0, b' ') | has(0x7f, 0xff) | has(b'a', b'z') & has(b'A', b'Z'));
    let mut checksum = checksum_of_prefix(prefix);
    let mut symbols = Zeroizing::new([0; MAX_CHARACTERS]);
    for (symbol, &byte) in symbols.iter_mut().zip(data) {
        let found;
        (*symbol, found) = ascii::position(ALPHABET, ascii::to_lower(byte));
        valid &= found;
        checksum.absorb(*symbol);
    }

    // Public: whether the text is refused and why, which the caller sees.
    let require = |holds, error| if ct::reveal(holds) { Ok(()) } else { Err(error) };
    require(ascii::is_set(valid), AddressError::InvalidEncoding)?;
    let count = data.len().checked_sub(CHECKSUM_LENGTH).ok_or(AddressError::InvalidChecksum)?;
    require(checksum.leaves(RESIDUE), AddressError::InvalidChecksum)?;
    let is_prefix = |known: &str| ct::reveal(ascii::equals_ignoring_case(prefix, known.as_bytes()));
    let known = prefixes.iter().find(|(known, _)| is_prefix(known));
    let &(_, kind) = known.ok_or(AddressError::UnknownPrefix)?;
    let (&version, symbols) = symbols[..count].split_first().ok_or(AddressError::InvalidLength)?;

    let mut bytes = Zeroizing::new([0; 66]);
    let mut length = 0;
    let mut pending = 0u32;
    let mut bits = 0;
    for &symbol in symbols {
        (pending, bits) = (pending << 5 | u32::from(symbol), bits + 5);
        if bits >= 8 {
            bits -= 8;
            if let Some(byte) = bytes.get_mut(length) {
                *byte = (pending >> bits) as u8;
            }
            length += 1;
        }
    }
    let padding = pending & ((1 << bits) - 1);
    require(padding.ct_eq(&0) & Choice::from(u8::from(bits <= 4)), AddressError::InvalidLength)?;
    // Public: the version, which precedes the keys.
    Ok(Decoded { kind, version: ct::declassify(version), length, bytes })
}
