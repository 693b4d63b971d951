//! Hexadecimal in either case, with or without `0x`. Errors never quote the text.

use crate::{Error, Result};

/// The digits of `text`, without a prefix.
#[inline]
pub(crate) fn digits(text: &[u8]) -> &[u8] {
    match text {
        [b'0' | b'\\', b'x' | b'X', rest @ ..] => rest,
        _ => text,
    }
}

/// Decodes exactly `N` bytes.
#[inline]
pub(crate) fn array<const N: usize>(text: &[u8]) -> Result<[u8; N]> {
    let text = digits(text);
    let mut bytes = [0; N];
    match const_hex::decode_to_slice(text, &mut bytes) {
        Ok(()) if text.len() == 2 * N => Ok(bytes),
        _ => Err(fault(text, Some(2 * N))),
    }
}

/// Decodes any number of bytes.
pub(crate) fn bytes(text: &[u8]) -> Result<Vec<u8>> {
    let text = digits(text);
    const_hex::decode(text).map_err(|_| fault(text, None))
}

#[cold]
fn fault(text: &[u8], expected: Option<usize>) -> Error {
    Error::malformed(match (text.iter().position(|c| !c.is_ascii_hexdigit()), expected) {
        (Some(at), _) => format!("character {} is not a hex digit", at + 1),
        (None, Some(expected)) => format!("expected {expected} hex digits, found {}", text.len()),
        (None, None) => "an odd number of hex digits".into(),
    })
}
