//! Base58Check for keys, in constant time. The length and the overall validity are public.

use core::fmt;

use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use crate::hash::sha256;
use crate::{ascii, ct};

const ALPHABET: &[u8; 58] = b"123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
/// An extended key, the longest payload, with its checksum.
const MAX_BYTES: usize = 82;
/// The length of every extended key, given its version bytes. 58^111 is below 2^(8·82).
const MAX_CHARACTERS: usize = 111;

fn checksum(payload: &[u8]) -> [u8; 4] {
    let [a, b, c, d, ..] = sha256(&*Zeroizing::new(sha256(payload)));
    [a, b, c, d]
}

/// Passes the payload to `parse`, then wipes it. `None` for a bad character, length or checksum.
pub(crate) fn decode<T>(text: &[u8], parse: impl FnOnce(&[u8]) -> T) -> Option<T> {
    if text.len() > MAX_CHARACTERS {
        return None;
    }
    let mut number = Zeroizing::new([0u8; MAX_BYTES]);
    let mut valid = u8::MAX;
    for &character in text {
        let (mut carry, found) = ascii::position(ALPHABET, character);
        valid &= found;
        for byte in number.iter_mut().rev() {
            [carry, *byte] = (u16::from(*byte) * 58 + u16::from(carry)).to_be_bytes();
        }
    }
    // Public: the payload's length. A key starts with its version, so neither count reaches it.
    let leading = |bytes: &[u8], zero: u8| {
        bytes.iter().take_while(|byte| ct::reveal(byte.ct_eq(&zero))).count()
    };
    let start = leading(&*number, 0).checked_sub(leading(text, ALPHABET[0]))?;
    let (payload, found) = number[start..].split_last_chunk::<4>()?;
    // Public: whether the text is refused, which the caller sees.
    ct::reveal(ascii::is_set(valid) & found.ct_eq(&checksum(payload))).then(|| parse(payload))
}

/// Writes an extended key.
pub(crate) fn write(f: &mut fmt::Formatter<'_>, payload: &[u8; MAX_BYTES - 4]) -> fmt::Result {
    let mut text = Zeroizing::new([0u8; MAX_CHARACTERS]);
    for &byte in payload.iter().chain(&checksum(payload)) {
        let mut carry = u32::from(byte);
        for digit in text.iter_mut().rev() {
            let sum = u32::from(*digit) << 8 | carry;
            // A division's time may depend on its operands. This one is exact below 58·256.
            carry = (sum * (1u32 << 20).div_ceil(58)) >> 20;
            *digit = (sum - 58 * carry) as u8;
        }
    }
    // Checking UTF-8 branches only on the top bit, and the mask shows taint trackers that it is 0.
    text.iter_mut().for_each(|digit| *digit = ascii::character(ALPHABET, *digit) & 0x7f);
    f.write_str(str::from_utf8(&*text).map_err(|_| fmt::Error)?)
}
