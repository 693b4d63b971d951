//! BIP-340 Schnorr signatures, on messages of any length.
//!
//! ```
//! use koblitz::{Keypair, schnorr};
//!
//! let keypair = Keypair::from_secret_bytes([7; 32])?;
//! let (key, _parity) = keypair.x_only_public_key();
//!
//! let signature = schnorr::sign_no_aux_rand(b"hello", &keypair);
//! schnorr::verify(&signature, b"hello", &key)?;
//! assert!(schnorr::verify(&signature, b"hullo", &key).is_err());
//! # Ok::<(), koblitz::Error>(())
//! ```

use core::str::FromStr;

use rand_core::CryptoRng;
use zeroize::Zeroizing;

use crate::arith::{Affine, Blinding, Fe};
use crate::hash::TaggedHash;
use crate::hex::{self, display_as_hex};
use crate::{Error, Keypair, Point, Scalar, SecretKey, XOnlyPublicKey, bytes, ct, keys};

const AUX: TaggedHash = TaggedHash::new(b"BIP0340/aux");
pub(crate) const NONCE: TaggedHash = TaggedHash::new(b"BIP0340/nonce");
const CHALLENGE: TaggedHash = TaggedHash::new(b"BIP0340/challenge");

/// Any 64 bytes: as BIP-340 specifies, values out of range are refused by verification.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signature([u8; 64]);

impl Signature {
    /// Wraps the nonce point's x, followed by s.
    pub const fn from_byte_array(bytes: [u8; 64]) -> Self {
        Self(bytes)
    }

    /// Wraps a signature, refusing any length but 64. There must be no sighash byte.
    pub fn from_slice(bytes: &[u8]) -> Result<Self, Error> {
        bytes.try_into().map(Self).map_err(|_| Error::InvalidSignature)
    }

    /// The signature's bytes.
    pub const fn to_byte_array(self) -> [u8; 64] {
        self.0
    }

    /// The signature's bytes, borrowed.
    pub const fn as_byte_array(&self) -> &[u8; 64] {
        &self.0
    }

    /// The same as [`verify`].
    pub fn verify(&self, message: &[u8], key: &XOnlyPublicKey) -> Result<(), Error> {
        verify(self, message, key)
    }

    /// The a and b for which a·key + b·G must be the nonce point. `None` if s is out of range.
    pub(crate) fn coefficients(
        &self,
        message: &[u8],
        key: &XOnlyPublicKey,
    ) -> Option<(Scalar, Scalar)> {
        let (r, s) = bytes::split(&self.0);
        let s = Scalar::from_be_bytes(*s).ok()?;
        Some((-challenge(r, &key.0.x, message), s))
    }

    /// The verdict, given the point computed from the coefficients (`None` for infinity).
    /// No x matches an r of p or more.
    pub(crate) fn check_nonce(&self, point: Option<Affine>) -> Result<(), Error> {
        match point {
            Some(p) if !bool::from(p.y.is_odd()) && self.0.starts_with(&p.x.to_bytes()) => Ok(()),
            _ => Err(Error::IncorrectSignature),
        }
    }
}

/// Parses 128 hex digits.
impl FromStr for Signature {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Ok(Self(*hex::decode(text)?))
    }
}

display_as_hex!(Signature, as_byte_array);

/// Signs with auxiliary randomness from `rng`, as BIP-340 recommends.
pub fn sign_with_rng<R: CryptoRng + ?Sized>(
    message: &[u8],
    keypair: &Keypair,
    rng: &mut R,
) -> Signature {
    sign_with_aux_rand(message, keypair, &bytes::random(rng))
}

/// Signs with the given auxiliary randomness, which hardens the nonce against physical attacks.
pub fn sign_with_aux_rand(message: &[u8], keypair: &Keypair, aux_rand: &[u8; 32]) -> Signature {
    sign_blinded(None, message, keypair, aux_rand)
}

/// Signs deterministically, as with auxiliary randomness of all zeros.
pub fn sign_no_aux_rand(message: &[u8], keypair: &Keypair) -> Signature {
    sign_with_aux_rand(message, keypair, &[0; 32])
}

/// Verifies a signature.
pub fn verify(signature: &Signature, message: &[u8], key: &XOnlyPublicKey) -> Result<(), Error> {
    let (a, b) = signature.coefficients(message, key).ok_or(Error::IncorrectSignature)?;
    signature.check_nonce(Point::from(key.0).mul_add_generator_vartime(&a, &b).to_affine_vartime())
}

impl Keypair {
    /// The same as [`schnorr::sign_no_aux_rand`](sign_no_aux_rand).
    pub fn sign_schnorr_no_aux_rand(&self, message: &[u8]) -> Signature {
        sign_no_aux_rand(message, self)
    }
}

impl XOnlyPublicKey {
    /// The same as [`schnorr::verify`](verify).
    pub fn verify(&self, message: &[u8], signature: &Signature) -> Result<(), Error> {
        verify(signature, message, self)
    }
}

pub(crate) fn sign_blinded(
    blinding: Option<&Blinding>,
    message: &[u8],
    keypair: &Keypair,
    aux_rand: &[u8; 32],
) -> Signature {
    let _steady = crate::ct::SteadyTiming::enter();
    let nonce = nonce(message, keypair, aux_rand);
    finish(message, keypair, &nonce.0, &nonce.point(blinding))
}

pub(crate) fn nonce(message: &[u8], keypair: &Keypair, aux_rand: &[u8; 32]) -> SecretKey {
    let secret = Zeroizing::new(keypair.even_secret().to_secret_bytes());
    let public_x = keypair.public.0.x.to_bytes();
    SecretKey::from_hash(nonce_hash(&NONCE, &secret, &public_x, message, aux_rand))
}

pub(crate) fn nonce_hash(
    tag: &TaggedHash,
    secret: &[u8; 32],
    public_x: &[u8; 32],
    message: &[u8],
    aux_rand: &[u8; 32],
) -> [u8; 32] {
    tag.hash(&[&*keys::masked(secret, &AUX, aux_rand), public_x, message])
}

/// The signature for a nonce k, given k·G.
pub(crate) fn finish(
    message: &[u8],
    keypair: &Keypair,
    nonce: &Scalar,
    nonce_point: &Affine,
) -> Signature {
    let r = nonce_point.x.to_bytes();
    let nonce = Zeroizing::new(nonce.negate_if(nonce_point.y.is_odd()));
    let s = *nonce + challenge(&r, &keypair.public.0.x, message) * keypair.even_secret().0;
    // Public: the finished signature.
    Signature(ct::declassify(bytes::concat(&[&r, &s.to_be_bytes()])))
}

pub(crate) fn challenge(nonce_x: &[u8; 32], key_x: &Fe, message: &[u8]) -> Scalar {
    Scalar::from_be_bytes_reduced(CHALLENGE.hash(&[nonce_x, &key_x.to_bytes(), message]))
}
