//! The Bech32m layout that addresses and descriptor keys share: a prefix, a version, then bytes.

use bech32::primitives::decode::UncheckedHrpstring;
use bech32::{Bech32m, Fe32IterExt, Hrp};
use zeroize::Zeroizing;

use super::AddressError;

const MAX_CHARACTERS: usize = 1023;

pub(super) struct Decoded<T> {
    /// What the prefix stands for.
    pub kind: T,
    pub version: u8,
    /// The number of bytes, which may exceed what `bytes` keeps.
    pub length: usize,
    pub bytes: Zeroizing<[u8; 66]>,
}

/// Decodes `text`, whose prefix must be one of `prefixes`. It is not constant time.
pub(super) fn decode<T: Copy>(
    text: &str,
    prefixes: &[(Hrp, T)],
) -> Result<Decoded<T>, AddressError> {
    if text.len() > MAX_CHARACTERS {
        return Err(AddressError::InvalidLength);
    }
    let checked = UncheckedHrpstring::new(text)
        .map_err(|_| AddressError::InvalidEncoding)?
        .validate_and_remove_checksum::<Bech32m>()
        .map_err(|_| AddressError::InvalidChecksum)?;
    let prefix = prefixes.iter().find(|(prefix, _)| *prefix == checked.hrp());
    let &(_, kind) = prefix.ok_or(AddressError::UnknownPrefix)?;

    let version = checked.fe32_iter().next().ok_or(AddressError::InvalidLength)?.to_u8();
    let data = || checked.fe32_iter().skip(1);
    let bits = 5 * data().count();
    let padding = data().last().map_or(0, |last| last.to_u8() & ((1 << (bits % 8)) - 1));
    if bits % 8 > 4 || padding != 0 {
        return Err(AddressError::InvalidLength);
    }
    let mut bytes = Zeroizing::new([0; 66]);
    bytes.iter_mut().zip(data().fes_to_bytes()).for_each(|(place, byte)| *place = byte);
    Ok(Decoded { kind, version, length: bits / 8, bytes })
}
