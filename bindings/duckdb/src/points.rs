//! Points as they appear in SQL: compressed in 33 bytes, or raw in 64 as Frigate stores them.

use koblitz::silent_payments::Tweaks;
use koblitz::{Backend, PublicKey};

/// Parses both forms, on the lanes. Anything else, and any point off the curve, is `None`.
pub fn parse<'a>(encodings: impl IntoIterator<Item = &'a [u8]>) -> Vec<Option<PublicKey>> {
    let encodings: Vec<_> = encodings.into_iter().collect();
    let parse = |tweaks: Tweaks| tweaks.parse(Backend::best()).into_iter();
    let mut compressed = parse(Tweaks::Compressed(&of_length(&encodings)));
    let mut raw = parse(Tweaks::Raw(&of_length(&encodings)));
    let next = |encoding: &&[u8]| match encoding.len() {
        33 => compressed.next()?,
        64 => raw.next()?,
        _ => None,
    };
    encodings.iter().map(next).collect()
}

/// As [`parse`], for the compressed form alone. NULL is `None` too.
pub fn parse_compressed<'a>(
    encodings: impl IntoIterator<Item = Option<&'a [u8]>>,
) -> Vec<Option<PublicKey>> {
    let compressed = |bytes: Option<&'a [u8]>| bytes.filter(|bytes| bytes.len() == 33);
    parse(encodings.into_iter().map(|bytes| compressed(bytes).unwrap_or_default()))
}

fn of_length<const N: usize>(encodings: &[&[u8]]) -> Vec<[u8; N]> {
    encodings.iter().filter_map(|&bytes| bytes.try_into().ok()).collect()
}

/// The 8 bytes from `offset`, as a signed big-endian number.
pub fn prefix(bytes: &[u8], offset: usize) -> Option<i64> {
    Some(i64::from_be_bytes(*bytes.get(offset..)?.first_chunk()?))
}
