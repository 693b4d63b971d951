//! Base58Check for keys. The conversion is not constant time.

use core::fmt;

use zeroize::Zeroizing;

use crate::hash::sha256;

/// An extended key, the longest payload, with its checksum.
const MAX_BYTES: usize = 82;
const MAX_CHARACTERS: usize = 112;

fn checksum(payload: &[u8]) -> [u8; 4] {
    let [a, b, c, d, ..] = sha256(&sha256(payload));
    [a, b, c, d]
}

/// Passes the payload to `parse`, then wipes it. `None` for a bad character, length or checksum.
pub(crate) fn decode<T>(text: &str, parse: impl FnOnce(&[u8]) -> T) -> Option<T> {
    if text.len() > MAX_CHARACTERS {
        return None;
    }
    let mut buffer = Zeroizing::new([0; MAX_BYTES]);
    let length = bs58::decode(text).onto(&mut buffer[..]).ok()?;
    let (payload, found) = buffer[..length].split_last_chunk()?;
    (*found == checksum(payload)).then(|| parse(payload))
}

pub(crate) fn write(f: &mut fmt::Formatter<'_>, payload: &[u8; MAX_BYTES - 4]) -> fmt::Result {
    let bytes = Zeroizing::new(crate::bytes::concat::<MAX_BYTES>(&[payload, &checksum(payload)]));
    let mut text = Zeroizing::new([0; MAX_CHARACTERS]);
    let length = bs58::encode(&*bytes).onto(&mut text[..]).map_err(|_| fmt::Error)?;
    f.write_str(str::from_utf8(&text[..length]).map_err(|_| fmt::Error)?)
}
