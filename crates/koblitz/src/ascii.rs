//! Reading and writing characters that may be secret. None decides a branch or an address.

use subtle::{Choice, ConstantTimeEq};

use crate::backend::limbs::mask;

/// All ones if `byte` lies between `low` and `high` inclusive, else zero.
#[inline(always)]
pub(crate) fn within(byte: u8, low: u8, high: u8) -> u8 {
    mask(byte.wrapping_sub(low) <= high - low) as u8
}

/// Whether a mask from this module is all ones.
#[inline(always)]
pub(crate) fn is_set(mask: u8) -> Choice {
    Choice::from(mask & 1)
}

pub(crate) fn to_lower(byte: u8) -> u8 {
    byte | within(byte, b'A', b'Z') & 0x20
}

/// Where `byte` is in `alphabet`, and a mask that is all ones if it is there at all.
pub(crate) fn position(alphabet: &[u8], byte: u8) -> (u8, u8) {
    alphabet.iter().zip(0..).fold((0, 0), |(position, found), (&candidate, index)| {
        let here = mask(candidate == byte) as u8;
        (position | here & index, found | here)
    })
}

/// `alphabet[position]`.
pub(crate) fn character(alphabet: &[u8], position: u8) -> u8 {
    let pick = |byte, (&candidate, index)| byte | mask(index == position) as u8 & candidate;
    alphabet.iter().zip(0u8..).fold(0, pick)
}

/// Whether `text` is `lower` in any case. Their lengths are public.
pub(crate) fn equals_ignoring_case(text: &[u8], lower: &[u8]) -> Choice {
    let difference = text.iter().zip(lower).fold(0, |bits, (&a, b)| bits | to_lower(a) ^ b);
    difference.ct_eq(&0) & text.len().ct_eq(&lower.len())
}
