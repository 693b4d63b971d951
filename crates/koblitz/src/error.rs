//! The error type shared by keys, signatures and proofs.

use core::fmt;

/// Why an input was refused or a check failed. It never holds any part of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Error {
    /// A well-formed signature does not verify.
    IncorrectSignature,
    /// A well-formed proof does not verify.
    IncorrectProof,
    /// Text is not hexadecimal, or has the wrong length.
    InvalidHex {
        /// The usual number of digits.
        digits: usize,
    },
    /// A message digest is not 32 bytes long.
    InvalidMessage,
    /// A MuSig2 nonce, or the randomness for one, is malformed or zero.
    InvalidNonce,
    /// A parity is neither 0 nor 1.
    InvalidParityValue,
    /// A public key has the wrong length or tag, or is not on the curve.
    InvalidPublicKey,
    /// Public keys sum to the point at infinity, or there are none.
    InvalidPublicKeySum,
    /// A recovery id is above 3.
    InvalidRecoveryId,
    /// A scalar is not below the group order.
    InvalidScalar,
    /// A secret key has the wrong length, is zero, or is not below the group order.
    InvalidSecretKey,
    /// A shared secret is not 32 bytes long.
    InvalidSharedSecret,
    /// A signature is malformed, or a number in it is out of range.
    InvalidSignature,
    /// A tweak is out of range, or turns the key into zero or infinity.
    InvalidTweak,
    /// Grinding a signature this short would take too long.
    TooMuchGrinding {
        /// The most bytes that can be ground off.
        limit: usize,
    },
    /// A wallet was given more labels than it can hold.
    TooManyLabels {
        /// The most labels that a wallet holds, counting the change label.
        limit: usize,
    },
    /// An address was requested for a label that the wallet does not scan for.
    UnknownLabel(u32),
    /// A MuSig2 signer is not the one that the nonce was made for, or is not among the keys.
    WrongSigner,
    /// A taproot output key is not the internal key with its tweak.
    IncorrectCommitment,
    /// At least one item of a batch does not verify.
    IncorrectBatch,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::IncorrectSignature => "the signature does not verify",
            Self::IncorrectProof => "the proof does not verify",
            Self::IncorrectCommitment => "the output key is not the tweaked internal key",
            Self::IncorrectBatch => "at least one item of the batch does not verify",
            Self::InvalidHex { digits } => return write!(f, "expected {digits} hex digits"),
            Self::InvalidMessage => "a message digest must be 32 bytes long",
            Self::InvalidNonce => "the nonce is malformed or zero",
            Self::InvalidParityValue => "a parity must be 0 or 1",
            Self::InvalidPublicKey => "the public key is malformed or not on the curve",
            Self::InvalidPublicKeySum => "the public keys sum to the point at infinity",
            Self::InvalidRecoveryId => "a recovery id must be 0, 1, 2 or 3",
            Self::InvalidScalar => "the scalar is not below the group order",
            Self::InvalidSecretKey => {
                "a secret key must be 32 bytes, above zero and below the group order"
            }
            Self::InvalidSharedSecret => "a shared secret must be 32 bytes long",
            Self::InvalidSignature => "the signature is malformed or out of range",
            Self::InvalidTweak => "the tweak is out of range or gives an invalid key",
            Self::TooManyLabels { limit } => {
                return write!(f, "a wallet holds at most {limit} labels");
            }
            Self::TooMuchGrinding { limit } => {
                return write!(f, "at most {limit} bytes can be ground off a signature");
            }
            Self::UnknownLabel(m) => return write!(f, "the wallet does not scan for label {m}"),
            Self::WrongSigner => "the key pair does not belong to this nonce or list of keys",
        })
    }
}

impl core::error::Error for Error {}
