//! Signing.

use zeroize::Zeroizing;

use super::{RecoverableSignature, RecoveryId, Rfc6979, Signature};
use crate::arith::{Affine, Blinding};
use crate::{Error, Message, Scalar, SecretKey, ct};

/// One more would take hours.
const MAX_BYTES_TO_GRIND: usize = 4;

/// Signs with the RFC 6979 nonce. The signature has a low s.
pub fn sign(message: impl Into<Message>, key: &SecretKey) -> Signature {
    sign_recoverable(message, key).to_standard()
}

/// As [`sign`], mixing extra entropy into the nonce.
pub fn sign_with_noncedata(
    message: impl Into<Message>,
    key: &SecretKey,
    noncedata: &[u8; 32],
) -> Signature {
    sign_recoverable_with_noncedata(message, key, noncedata).to_standard()
}

/// Signs as Bitcoin Core does: retries until r is below 2^255, so that DER takes at most 70 bytes.
///
/// It takes two attempts on average.
pub fn sign_low_r(message: impl Into<Message>, key: &SecretKey) -> Signature {
    grind(None, message.into(), key, has_low_r)
}

/// Retries until DER takes at most 71 − `bytes_to_grind` bytes.
///
/// One byte takes two attempts on average, and each further one over a hundred times as many. More
/// than four are refused.
pub fn sign_grind_r(
    message: impl Into<Message>,
    key: &SecretKey,
    bytes_to_grind: usize,
) -> Result<Signature, Error> {
    if bytes_to_grind > MAX_BYTES_TO_GRIND {
        return Err(Error::TooMuchGrinding { limit: MAX_BYTES_TO_GRIND });
    }
    let is_short = |signature: &Signature| signature.serialize_der().len() <= 71 - bytes_to_grind;
    Ok(grind(None, message.into(), key, is_short))
}

/// As [`sign`], keeping the recovery id.
pub fn sign_recoverable(message: impl Into<Message>, key: &SecretKey) -> RecoverableSignature {
    sign_blinded(None, message.into(), key, None)
}

/// As [`sign_with_noncedata`], keeping the recovery id.
pub fn sign_recoverable_with_noncedata(
    message: impl Into<Message>,
    key: &SecretKey,
    noncedata: &[u8; 32],
) -> RecoverableSignature {
    sign_blinded(None, message.into(), key, Some(noncedata))
}

impl SecretKey {
    /// The same as [`ecdsa::sign`](sign).
    pub fn sign_ecdsa(&self, message: impl Into<Message>) -> Signature {
        sign(message, self)
    }
}

pub(crate) fn sign_blinded(
    blinding: Option<&Blinding>,
    message: Message,
    key: &SecretKey,
    noncedata: Option<&[u8; 32]>,
) -> RecoverableSignature {
    let _steady = crate::ct::SteadyTiming::enter();
    let mut nonces = Rfc6979::new(message, key, noncedata);
    loop {
        if let Some(signature) = with_nonce(blinding, message, key, &nonces.next_nonce()) {
            return signature;
        }
    }
}

/// `None` asks for the next nonce.
pub(crate) fn with_nonce(
    blinding: Option<&Blinding>,
    message: Message,
    key: &SecretKey,
    nonce: &SecretKey,
) -> Option<RecoverableSignature> {
    let inverse = Zeroizing::new(nonce.0.invert());
    finish(message, key, &nonce.point(blinding), &inverse)
}

pub(crate) fn has_low_r(signature: &Signature) -> bool {
    signature.r.to_be_bytes()[0] < 0x80
}

/// The first attempt has no extra data; later ones have their number, in little-endian.
pub(crate) fn grind(
    blinding: Option<&Blinding>,
    message: Message,
    key: &SecretKey,
    accept: impl Fn(&Signature) -> bool,
) -> Signature {
    let mut noncedata = [0; 32];
    let mut attempt = 0u32;
    loop {
        let extra = (attempt > 0).then_some(&noncedata);
        let signature = sign_blinded(blinding, message, key, extra).to_standard();
        if accept(&signature) {
            return signature;
        }
        attempt += 1;
        noncedata[..4].copy_from_slice(&attempt.to_le_bytes());
    }
}

/// The signature for a nonce k, given k·G and 1/k. `None` asks for the next nonce.
pub(crate) fn finish(
    message: Message,
    key: &SecretKey,
    nonce_point: &Affine,
    nonce_inverse: &Scalar,
) -> Option<RecoverableSignature> {
    let (r, overflow) = Scalar::from_bytes_overflowing(&nonce_point.x.to_bytes());
    let numerator = Zeroizing::new(message.to_scalar() + r * key.0);
    let s = *nonce_inverse * *numerator;
    let high = s.is_high();
    let id = overflow.unwrap_u8() << 1 | (nonce_point.y.is_odd() ^ high).unwrap_u8();
    // Public: the finished signature and its recovery id, which follows from the public key.
    let (r, s, id) = ct::declassify((r, s.negate_if(high), id));
    let usable = !bool::from(r.is_zero() | s.is_zero());
    usable.then_some(RecoverableSignature {
        signature: Signature { r, s },
        id: RecoveryId::from_u8_masked(id),
    })
}
