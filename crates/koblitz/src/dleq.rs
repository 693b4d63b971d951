//! Proofs of discrete-logarithm equality (BIP-374): A = a·G and C = a·B for one secret a.
//!
//! A signing device uses one to show that its share of a silent payment's secret is right.
//!
//! ```
//! use koblitz::{SecretKey, dleq};
//!
//! let secret = SecretKey::from_secret_bytes([7; 32])?;
//! let scan_key = SecretKey::from_secret_bytes([9; 32])?.public_key();
//!
//! let (share, proof) = dleq::prove(&secret, &scan_key, &[42; 32], None);
//! dleq::verify(&proof, &secret.public_key(), &scan_key, &share, None)?;
//! assert!(dleq::verify(&proof, &secret.public_key(), &scan_key, &scan_key, None).is_err());
//! # Ok::<(), koblitz::Error>(())
//! ```

use core::str::FromStr;

use crate::arith::Affine;
use crate::hash::TaggedHash;
use crate::hex::{self, display_as_hex};
use crate::{Error, Point, PublicKey, Scalar, SecretKey, bytes, ct};

const AUX: TaggedHash = TaggedHash::new(b"BIP0374/aux");
const NONCE: TaggedHash = TaggedHash::new(b"BIP0374/nonce");
const CHALLENGE: TaggedHash = TaggedHash::new(b"BIP0374/challenge");
const GENERATOR: PublicKey = PublicKey(Affine::GENERATOR);

/// Any 64 bytes: the challenge e, then s. An s out of range is refused by verification.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Proof([u8; 64]);

impl Proof {
    /// Wraps a proof.
    pub const fn from_byte_array(bytes: [u8; 64]) -> Self {
        Self(bytes)
    }

    /// The proof's bytes.
    pub const fn to_byte_array(self) -> [u8; 64] {
        self.0
    }
}

/// Parses 128 hex digits.
impl FromStr for Proof {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Ok(Self(*hex::decode(text)?))
    }
}

display_as_hex!(Proof, to_byte_array);

/// Computes C = `secret`·`b` and its proof, in constant time. `aux_rand` should be fresh.
///
/// BIP-374 ends by verifying the proof, to catch hardware faults. That step is left to the caller,
/// because [`verify`] takes variable time and C may be secret.
pub fn prove(
    secret: &SecretKey,
    b: &PublicKey,
    aux_rand: &[u8; 32],
    message: Option<&[u8; 32]>,
) -> (PublicKey, Proof) {
    prove_with_generator(&GENERATOR, secret, b, aux_rand, message)
}

/// As [`prove`], with another point in place of G.
pub fn prove_with_generator(
    generator: &PublicKey,
    secret: &SecretKey,
    b: &PublicKey,
    aux_rand: &[u8; 32],
    message: Option<&[u8; 32]>,
) -> (PublicKey, Proof) {
    let _steady = crate::ct::SteadyTiming::enter();
    let standard = *generator == GENERATOR;
    let multiples = |k: &SecretKey| {
        [if standard { k.point(None) } else { generator.mul_secret(k) }, b.mul_secret(k)]
    };
    let [a, c] = multiples(secret);
    let nonce = SecretKey::from_hash(NONCE.hash(&[
        &*secret.masked(&AUX, aux_rand),
        &a.to_compressed(),
        &c.to_compressed(),
        message.map_or(&[], |message| message),
    ]));
    let [r1, r2] = multiples(&nonce);
    let e = challenge([a, b.0, c, generator.0, r1, r2], message);
    let s = nonce.0 + Scalar::from_be_bytes_reduced(e) * secret.0;
    // Public: the finished proof.
    (PublicKey(c), Proof(ct::declassify(bytes::concat(&[&e, &s.to_be_bytes()]))))
}

/// Checks that one secret gives `a` from G and `c` from `b`. The time depends on every argument.
pub fn verify(
    proof: &Proof,
    a: &PublicKey,
    b: &PublicKey,
    c: &PublicKey,
    message: Option<&[u8; 32]>,
) -> Result<(), Error> {
    verify_with_generator(&GENERATOR, proof, a, b, c, message)
}

/// As [`verify`], with another point in place of G.
pub fn verify_with_generator(
    generator: &PublicKey,
    proof: &Proof,
    a: &PublicKey,
    b: &PublicKey,
    c: &PublicKey,
    message: Option<&[u8; 32]>,
) -> Result<(), Error> {
    let (e, s) = bytes::split(&proof.0);
    let s = Scalar::from_be_bytes(*s).map_err(|_| Error::IncorrectProof)?;
    let minus_e = -Scalar::from_be_bytes_reduced(*e);
    let nonce_point = |base: &PublicKey, multiple: &PublicKey| {
        let point = if *base == GENERATOR {
            Point::from(*multiple).mul_add_generator_vartime(&minus_e, &s)
        } else {
            Point::multi_mul_vartime([(s, Point::from(*base)), (minus_e, Point::from(*multiple))])
        };
        point.to_affine_vartime().ok_or(Error::IncorrectProof)
    };
    let points = [a.0, b.0, c.0, generator.0, nonce_point(generator, a)?, nonce_point(b, c)?];
    (challenge(points, message) == *e).then_some(()).ok_or(Error::IncorrectProof)
}

fn challenge(points: [Affine; 6], message: Option<&[u8; 32]>) -> [u8; 32] {
    let points = points.map(|point| point.to_compressed());
    CHALLENGE.hash(&[points.as_flattened(), message.map_or(&[], |message| message)])
}
