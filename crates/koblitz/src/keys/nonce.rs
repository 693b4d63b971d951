//! What the protocols share in making and using nonces. A nonce is held as a [`SecretKey`].

use zeroize::Zeroizing;

use super::SecretKey;
use crate::arith::{Affine, Blinding};
use crate::hash::TaggedHash;
use crate::{Point, Scalar};

/// As [`SecretKey::masked`], for a key in bytes.
pub(crate) fn masked(key: &[u8; 32], tag: &TaggedHash, aux_rand: &[u8; 32]) -> Zeroizing<[u8; 32]> {
    let mut bytes = Zeroizing::new(*key);
    bytes.iter_mut().zip(tag.hash(&[aux_rand])).for_each(|(byte, mask)| *byte ^= mask);
    bytes
}

impl SecretKey {
    /// A hash modulo n.
    pub(crate) fn from_hash(hash: [u8; 32]) -> Self {
        let scalar = Scalar::from_be_bytes_reduced(*Zeroizing::new(hash));
        Self::try_from(scalar).expect("nobody can find a SHA-256 preimage of 0 or n")
    }

    /// The key XOR a hash of `aux_rand`, which is how BIP-340, 327 and 374 seed their nonces.
    pub(crate) fn masked(&self, tag: &TaggedHash, aux_rand: &[u8; 32]) -> Zeroizing<[u8; 32]> {
        masked(&Zeroizing::new(self.to_secret_bytes()), tag, aux_rand)
    }

    /// The key times the generator, in constant time and not yet declared public.
    pub(crate) fn point(&self, blinding: Option<&Blinding>) -> Affine {
        // Jacobian coordinates tell more about the scalar than the point does, so they are wiped.
        let point = Zeroizing::new(match blinding {
            Some(blinding) => blinding.mul_generator(&self.0),
            None => Point::mul_generator(&self.0),
        });
        point.to_affine().0
    }
}
