//! Recovering the public key from a signature.

use super::Signature;
use crate::arith::{Affine, Fe};
use crate::{Error, Message, Point, PublicKey, Scalar};

/// Which of up to four points was the signer's nonce: bit 0 says that its y is odd, and bit 1 that
/// its x is r + n.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RecoveryId {
    /// x is r, and y is even.
    Zero,
    /// x is r, and y is odd.
    One,
    /// x is r + n, and y is even.
    Two,
    /// x is r + n, and y is odd.
    Three,
}

impl RecoveryId {
    /// The id in the two low bits of `id`.
    pub const fn from_u8_masked(id: u8) -> Self {
        [Self::Zero, Self::One, Self::Two, Self::Three][(id & 3) as usize]
    }

    /// The id as a number from 0 to 3.
    pub const fn to_u8(self) -> u8 {
        self as u8
    }
}

impl TryFrom<i32> for RecoveryId {
    type Error = Error;

    fn try_from(id: i32) -> Result<Self, Error> {
        match id {
            0..4 => Ok(Self::from_u8_masked(id as u8)),
            _ => Err(Error::InvalidRecoveryId),
        }
    }
}

impl From<RecoveryId> for u8 {
    fn from(id: RecoveryId) -> Self {
        id.to_u8()
    }
}

/// A signature with its recovery id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecoverableSignature {
    pub(crate) signature: Signature,
    pub(super) id: RecoveryId,
}

impl RecoverableSignature {
    /// Parses 64 bytes, as [`Signature::from_compact`] does. Like [`recover`](Self::recover), it
    /// fails only with [`Error::InvalidSignature`].
    pub fn from_compact(bytes: &[u8], id: RecoveryId) -> Result<Self, Error> {
        let signature = Signature::from_compact(bytes).map_err(|_| Error::InvalidSignature)?;
        Ok(Self { signature, id })
    }

    /// The recovery id, and r and s as 64 bytes.
    pub fn serialize_compact(&self) -> (RecoveryId, [u8; 64]) {
        (self.id, self.signature.serialize_compact())
    }

    /// The signature without its recovery id.
    pub fn to_standard(&self) -> Signature {
        self.signature
    }

    /// The key under which this signature is valid for `message`. A high s is accepted.
    ///
    /// Almost any signature gives some key, so compare the result with the key that you expect.
    pub fn recover(&self, message: impl Into<Message>) -> Result<PublicKey, Error> {
        self.recover_point(message.into()).map(PublicKey).ok_or(Error::InvalidSignature)
    }

    fn recover_point(&self, message: Message) -> Option<Affine> {
        let (x, odd) = self.nonce()?;
        let nonce = Point::from(Affine::lift_x_vartime(x, odd)?);
        let (a, b) = self.coefficients(message, self.signature.r.invert_vartime());
        nonce.mul_add_generator_vartime(&a, &b).to_affine_vartime()
    }

    /// The nonce point's x, which may be off the curve, and whether its y is odd.
    pub(crate) fn nonce(&self) -> Option<(Fe, bool)> {
        let id = self.id.to_u8();
        Some((self.signature.nonce_x(id & 2 != 0)?, id & 1 != 0))
    }

    /// The a and b for which a·nonce + b·G is the key.
    pub(crate) fn coefficients(&self, message: Message, r_inverse: Scalar) -> (Scalar, Scalar) {
        (self.signature.s * r_inverse, -(message.to_scalar() * r_inverse))
    }
}
