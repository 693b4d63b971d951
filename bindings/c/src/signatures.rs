//! Single ECDSA and Schnorr signatures.

use koblitz::ecdsa::{self, HighS};
use koblitz::{Message, PublicKey, XOnlyPublicKey, schnorr};

use crate::keys::SecretKey;
use crate::pointer::{Out, bytes, many, one};
use crate::status::{Result, Status, guard};

/// For ECDSA verification: accept an s above n / 2, as Bitcoin's consensus rules do.
pub const KOBLITZ_ACCEPT_HIGH_S: u32 = 1;
/// For ECDSA signing: retry until r is below 2^255, as Bitcoin Core does.
pub const KOBLITZ_LOW_R: u32 = 2;
/// For parsing DER: accept the faults found in blocks from before BIP-66.
pub const KOBLITZ_LAX_DER: u32 = 4;

/// Whether `flags` is `flag`, the only one allowed.
fn has(flags: u32, flag: u32) -> Result<bool> {
    if flags & !flag == 0 { Ok(flags == flag) } else { Err(Status::InvalidArgument) }
}

pub(crate) fn high_s(flags: u32) -> Result<HighS> {
    Ok(if has(flags, KOBLITZ_ACCEPT_HIGH_S)? { HighS::Accept } else { HighS::Reject })
}

/// Signs with the RFC 6979 nonce, and writes r and a low s. `flags` is 0 or `KOBLITZ_LOW_R`.
/// cbindgen:ptrs-as-arrays=[[signature; 64], [digest; 32]]
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_ecdsa_sign(
    signature: *mut u8,
    digest: *const u8,
    key: *const SecretKey,
    flags: u32,
) -> Status {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let sign = if has(flags, KOBLITZ_LOW_R)? { ecdsa::sign_low_r } else { ecdsa::sign };
        let signed = sign(Message::from_digest(bytes(digest)?), &one(key)?.0.secret_key());
        Out::new(signature, 64)?.write(&signed.serialize_compact())
    })
}

/// Returns `KOBLITZ_OK` if the signature is valid. `flags` is 0 or `KOBLITZ_ACCEPT_HIGH_S`.
/// cbindgen:ptrs-as-arrays=[[signature; 64], [digest; 32]]
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_ecdsa_verify(
    signature: *const u8,
    digest: *const u8,
    public_key: *const u8,
    public_key_size: usize,
    flags: u32,
) -> Status {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let key = PublicKey::from_slice(many(public_key, public_key_size)?)?;
        let signature = ecdsa::Signature::from_compact(many(signature, 64)?)?;
        let digest = Message::from_digest(bytes(digest)?);
        Ok(ecdsa::verify_with_policy(&signature, digest, &key, high_s(flags)?)?)
    })
}

/// Parses DER with no sighash byte. `flags` is 0 or `KOBLITZ_LAX_DER`.
/// cbindgen:ptrs-as-arrays=[[signature; 64]]
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_ecdsa_from_der(
    signature: *mut u8,
    der: *const u8,
    der_size: usize,
    flags: u32,
) -> Status {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let parsed = match has(flags, KOBLITZ_LAX_DER)? {
            true => ecdsa::Signature::from_der_lax(many(der, der_size)?),
            false => ecdsa::Signature::from_der(many(der, der_size)?),
        };
        Out::new(signature, 64)?.write(&parsed?.serialize_compact())
    })
}

/// Writes strict DER, and stores its length.
/// cbindgen:ptrs-as-arrays=[[der; 72], [signature; 64]]
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_ecdsa_to_der(
    der: *mut u8,
    der_size: *mut usize,
    signature: *const u8,
) -> Status {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let der = Out::new(der, 72)?;
        let der_size = Out::new(der_size, 1)?;
        let encoded = ecdsa::Signature::from_compact(many(signature, 64)?)?.serialize_der();
        der.write(&encoded)?;
        der_size.write(&[encoded.len()])
    })
}

/// Signs as BIP-340 says. `aux_rand` should be fresh random bytes; zeros are allowed.
/// cbindgen:ptrs-as-arrays=[[signature; 64], [aux_rand; 32]]
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_schnorr_sign(
    signature: *mut u8,
    message: *const u8,
    message_size: usize,
    key: *const SecretKey,
    aux_rand: *const u8,
) -> Status {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let message = many(message, message_size)?;
        let aux_rand = one(aux_rand.cast())?;
        let signed = schnorr::sign_with_aux_rand(message, &one(key)?.0, aux_rand);
        Out::new(signature, 64)?.write(signed.as_byte_array())
    })
}

/// Returns `KOBLITZ_OK` if the signature is valid.
/// cbindgen:ptrs-as-arrays=[[signature; 64], [x_only; 32]]
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_schnorr_verify(
    signature: *const u8,
    message: *const u8,
    message_size: usize,
    x_only: *const u8,
) -> Status {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let key = XOnlyPublicKey::from_byte_array(bytes(x_only)?)?;
        let signature = schnorr::Signature::from_byte_array(bytes(signature)?);
        Ok(schnorr::verify(&signature, many(message, message_size)?, &key)?)
    })
}
