//! The DER encoding of a pair of 256-bit integers.

use core::ops::Deref;

use crate::hex::{compare_as_bytes, display_as_hex};

pub(super) const MAX_LENGTH: usize = 72;
const SEQUENCE: u8 = 0x30;
const INTEGER: u8 = 0x02;

/// A DER signature, held without allocation. It dereferences to its bytes.
#[derive(Clone, Copy)]
pub struct SerializedSignature {
    buffer: [u8; MAX_LENGTH],
    length: usize,
}

impl SerializedSignature {
    #[inline(always)]
    fn push(&mut self, bytes: &[u8]) {
        self.buffer[self.length..][..bytes.len()].copy_from_slice(bytes);
        self.length += bytes.len();
    }

    /// `digits` has no leading zero.
    #[inline(always)]
    fn push_integer(&mut self, digits: &[u8]) {
        let padding = digits.first().map_or(1, |&top| usize::from(top >> 7));
        self.push(&[INTEGER, (padding + digits.len()) as u8]);
        self.length += padding;
        self.push(digits);
    }
}

impl Deref for SerializedSignature {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.buffer[..self.length]
    }
}

impl AsRef<[u8]> for SerializedSignature {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

display_as_hex!(SerializedSignature, deref);
compare_as_bytes!(SerializedSignature, deref);

#[inline(always)]
pub(crate) fn serialize(pair: &[[u8; 32]; 2]) -> SerializedSignature {
    let words =
        if pair[0][0] != 0 && pair[1][0] != 0 { full_width(pair) } else { any_width(*pair) };
    let mut buffer = [0; MAX_LENGTH];
    for (bytes, word) in buffer.as_chunks_mut().0.iter_mut().zip(words) {
        *bytes = word.to_le_bytes();
    }
    SerializedSignature { buffer, length: 2 + usize::from((words[0] >> 8) as u8) }
}

/// An encoding in little-endian words. These stay in registers, whereas a copy of bytes that were
/// just written one by one stalls the CPU.
type Words = [u64; MAX_LENGTH / 8];

/// The encoding of two integers that have all 32 bytes, as nearly all do.
#[inline(always)]
fn full_width([r, s]: &[[u8; 32]; 2]) -> Words {
    /// Lays `integer` over five words, starting `offset` bytes (at most 8) into the first.
    #[inline(always)]
    fn place(words: &mut [u64], integer: &[u8; 32], offset: u64) {
        for (i, bytes) in integer.as_chunks().0.iter().enumerate() {
            let word = u64::from_le_bytes(*bytes);
            words[i] |= word << 8 << (8 * offset - 8);
            words[i + 1] |= word >> (64 - 8 * offset);
        }
    }
    let r_padding = u64::from(r[0] >> 7);
    let s_padding = u64::from(s[0] >> 7);
    let header = |tag: u8, length: u64| u64::from(tag) | length << 8;

    let mut words = [0; _];
    words[0] = header(SEQUENCE, 68 + r_padding + s_padding) | header(INTEGER, 32 + r_padding) << 16;
    place(&mut words, r, 4 + r_padding);
    words[4] |= header(INTEGER, 32 + s_padding) << (32 + 8 * r_padding);
    place(&mut words[4..], s, 6 + r_padding + s_padding);
    words
}

#[cold]
fn any_width(pair: [[u8; 32]; 2]) -> Words {
    let mut der = SerializedSignature { buffer: [0; MAX_LENGTH], length: 2 };
    for integer in &pair {
        der.push_integer(&integer[integer.iter().take_while(|&&byte| byte == 0).count()..]);
    }
    der.buffer[..2].copy_from_slice(&[SEQUENCE, der.length as u8 - 2]);
    core::array::from_fn(|i| u64::from_le_bytes(der.buffer.as_chunks().0[i]))
}

/// The digits of r and s, in two's complement.
#[inline]
pub(crate) fn parse_strict(mut input: &[u8]) -> Option<[&[u8]; 2]> {
    /// The content of an element whose length is in its shortest form.
    #[inline(always)]
    fn element<'a>(input: &mut &'a [u8], tag: u8) -> Option<&'a [u8]> {
        if let [_, 0x80, ..] | [_, 0x81, 0..0x80, ..] | [_, 0x82..=0xff, 0, ..] = input {
            return None;
        }
        let length = header(input, tag)?;
        input.split_off(..length)
    }

    #[inline(always)]
    fn integer<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
        match element(input, INTEGER)? {
            // Empty, or padded without need.
            [] | [0, 0..0x80, ..] | [0xff, 0x80..=0xff, ..] => None,
            digits => Some(digits),
        }
    }

    let mut body = element(&mut input, SEQUENCE)?;
    let pair = [integer(&mut body)?, integer(&mut body)?];
    (input.is_empty() && body.is_empty()).then_some(pair)
}

/// The digits of r and s, which may have any padding.
#[inline]
pub(crate) fn parse_lax(mut input: &[u8]) -> Option<[&[u8]; 2]> {
    fn integer<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
        let length = header(input, INTEGER)?;
        input.split_off(..length)
    }

    // The sequence's length is ignored, and so is whatever follows s.
    header(&mut input, SEQUENCE)?;
    Some([integer(&mut input)?, integer(&mut input)?])
}

/// Checks the tag and reads the length, which saturates.
#[inline(always)]
fn header(input: &mut &[u8], tag: u8) -> Option<usize> {
    match *input.split_off(..2)? {
        [found, _] if found != tag => None,
        [_, length @ 0..0x80] => Some(length.into()),
        [_, count] => {
            let digits = input.split_off(..usize::from(count - 0x80))?.iter();
            Some(digits.fold(0, |n: usize, &digit| n.saturating_mul(256) | usize::from(digit)))
        }
        _ => None,
    }
}
