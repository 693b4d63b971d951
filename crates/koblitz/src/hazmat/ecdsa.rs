//! ECDSA with the caller's nonce, and DER for pairs of numbers that are no valid signature.

use zeroize::Zeroizing;

use super::blinding;
use crate::ecdsa::{RecoverableSignature, SerializedSignature, der, sign, signature::parse_scalar};
use crate::hash::Drbg;
use crate::{Message, Scalar, SecretKey, SigningContext};

/// Signs with this nonce. `None` if r or s would be zero: take another nonce then.
///
/// **The nonce must be secret, uniformly random, and used for one signature only.** A repeat, or
/// even a small bias, reveals the key.
pub fn sign_with_nonce(
    context: Option<&SigningContext>,
    message: Message,
    key: &SecretKey,
    nonce: &SecretKey,
) -> Option<RecoverableSignature> {
    let _steady = crate::ct::SteadyTiming::enter();
    sign::with_nonce(blinding(context), message, key, nonce)
}

/// Output number `attempt`, from 0, of RFC 6979's generator for any seed. It may be no valid nonce.
///
/// **The seed must hold the secret key and the message.**
pub fn rfc6979(seed: &[u8], attempt: u32) -> Zeroizing<[u8; 32]> {
    let _steady = crate::ct::SteadyTiming::enter();
    let mut generator = Drbg::new(seed);
    for _ in 0..attempt {
        generator.generate();
    }
    Zeroizing::new(*generator.generate())
}

/// r and s from strict DER, with zero for a number that is negative or too large. `None` if the
/// encoding is malformed. **No signature with a zero is valid.**
#[inline]
pub fn parse_der(bytes: &[u8]) -> Option<[Scalar; 2]> {
    Some(der::parse_strict(bytes)?.map(|digits| match digits {
        [0x80..=0xff, ..] => Scalar::ZERO,
        _ => parse_scalar(digits).unwrap_or(Scalar::ZERO),
    }))
}

/// As [`parse_der`], for what [`from_der_lax`](crate::ecdsa::Signature::from_der_lax) takes. If
/// either number is too large, both are zero.
pub fn parse_der_lax(bytes: &[u8]) -> Option<[Scalar; 2]> {
    let parse = |digits: &[u8]| {
        let is_zero = digits.iter().all(|&byte| byte == 0);
        if is_zero { Some(Scalar::ZERO) } else { parse_scalar(digits) }
    };
    match der::parse_lax(bytes)?.map(parse) {
        [Some(r), Some(s)] => Some([r, s]),
        _ => Some([Scalar::ZERO; 2]),
    }
}

/// Strict DER for any r and s, each in 32 big-endian bytes.
#[inline]
pub fn serialize_der(pair: &[[u8; 32]; 2]) -> SerializedSignature {
    der::serialize(pair)
}
