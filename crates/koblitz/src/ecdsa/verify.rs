//! Verification.

use super::Signature;
use crate::arith::Fe;
use crate::{Error, Message, Point, PublicKey, Scalar};

/// What to do with a signature whose s is above n / 2.
///
/// Anyone can turn (r, s) into (r, n − s), which is just as valid in standard ECDSA.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum HighS {
    /// Refuse it, as libsecp256k1 and Bitcoin's relay policy do.
    #[default]
    Reject,
    /// Accept it, as Bitcoin's consensus rules and standard ECDSA do.
    Accept,
}

impl HighS {
    pub(crate) fn allows(self, signature: &Signature) -> bool {
        self == Self::Accept || signature.has_low_s()
    }
}

/// Verifies a signature, refusing a high s.
pub fn verify(
    signature: &Signature,
    message: impl Into<Message>,
    key: &PublicKey,
) -> Result<(), Error> {
    verify_with_policy(signature, message, key, HighS::Reject)
}

/// Verifies a signature under the given rule for a high s.
pub fn verify_with_policy(
    signature: &Signature,
    message: impl Into<Message>,
    key: &PublicKey,
    high_s: HighS,
) -> Result<(), Error> {
    let valid = high_s.allows(signature) && signature.is_valid(message.into(), key);
    valid.then_some(()).ok_or(Error::IncorrectSignature)
}

impl PublicKey {
    /// The same as [`ecdsa::verify`](verify).
    pub fn verify(&self, message: impl Into<Message>, signature: &Signature) -> Result<(), Error> {
        verify(signature, message, self)
    }
}

impl Signature {
    /// The same as [`verify`](verify()).
    pub fn verify(&self, message: impl Into<Message>, key: &PublicKey) -> Result<(), Error> {
        verify(self, message, key)
    }

    fn is_valid(&self, message: Message, key: &PublicKey) -> bool {
        let (a, b) = self.coefficients(message, self.s.invert_vartime());
        let nonce = Point::from(*key).mul_add_generator_vartime(&a, &b);
        self.fits_nonce(|x| nonce.has_x_vartime(x))
    }

    /// The a and b for which a·key + b·G must be the nonce point.
    pub(crate) fn coefficients(&self, message: Message, s_inverse: Scalar) -> (Scalar, Scalar) {
        (self.r * s_inverse, message.to_scalar() * s_inverse)
    }

    /// Whether a point's x is r modulo n, given a test for its x.
    pub(crate) fn fits_nonce(&self, has_x: impl Fn(Fe) -> bool) -> bool {
        self.nonce_x(false).is_some_and(&has_x) || self.nonce_x(true).is_some_and(&has_x)
    }

    /// The nonce point's x: r, or r + n if it was reduced. `None` if that is not below p.
    pub(super) fn nonce_x(&self, reduced: bool) -> Option<Fe> {
        const N: Fe =
            Fe::from_hex("fffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141");
        let r = self.r.to_be_bytes();
        let x = Fe::from_bytes_reduced(&r);
        if reduced { (r < (-N).to_bytes()).then(|| x + N) } else { Some(x) }
    }
}
