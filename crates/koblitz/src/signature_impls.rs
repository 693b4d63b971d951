//! The RustCrypto `signature` traits.

use rand_core::TryCryptoRng;
use signature::hazmat::{PrehashSigner, PrehashVerifier};
use signature::{Error, RandomizedSigner, SignatureEncoding, Signer, Verifier};
use zeroize::Zeroizing;

use crate::hash::sha256;
use crate::{Keypair, Message, PublicKey, SecretKey, XOnlyPublicKey, ecdsa, schnorr};

/// The traits' error is opaque by design.
fn opaque<T, E>(result: Result<T, E>) -> Result<T, Error> {
    result.map_err(|_| Error::new())
}

fn entropy<R: TryCryptoRng + ?Sized>(rng: &mut R) -> Result<Zeroizing<[u8; 32]>, Error> {
    let mut bytes = Zeroizing::new([0; 32]);
    opaque(rng.try_fill_bytes(&mut *bytes)).map(|()| bytes)
}

/// Signs the SHA-256 of the message.
impl Signer<ecdsa::Signature> for SecretKey {
    fn try_sign(&self, message: &[u8]) -> Result<ecdsa::Signature, Error> {
        Ok(ecdsa::sign(sha256(message), self))
    }
}

/// Signs the SHA-256 of the message.
impl RandomizedSigner<ecdsa::Signature> for SecretKey {
    fn try_sign_with_rng<R: TryCryptoRng + ?Sized>(
        &self,
        rng: &mut R,
        message: &[u8],
    ) -> Result<ecdsa::Signature, Error> {
        Ok(ecdsa::sign_with_noncedata(sha256(message), self, &*entropy(rng)?))
    }
}

/// Signs a digest of exactly 32 bytes.
impl PrehashSigner<ecdsa::Signature> for SecretKey {
    fn sign_prehash(&self, digest: &[u8]) -> Result<ecdsa::Signature, Error> {
        Ok(ecdsa::sign(opaque(Message::from_digest_slice(digest))?, self))
    }
}

/// Verifies against the SHA-256 of the message, refusing a high s.
impl Verifier<ecdsa::Signature> for PublicKey {
    fn verify(&self, message: &[u8], signature: &ecdsa::Signature) -> Result<(), Error> {
        opaque(ecdsa::verify(signature, sha256(message), self))
    }
}

/// Verifies against a digest of exactly 32 bytes, refusing a high s.
impl PrehashVerifier<ecdsa::Signature> for PublicKey {
    fn verify_prehash(&self, digest: &[u8], signature: &ecdsa::Signature) -> Result<(), Error> {
        opaque(ecdsa::verify(signature, opaque(Message::from_digest_slice(digest))?, self))
    }
}

/// Signs the message itself, as BIP-340 does; it is not hashed first.
impl Signer<schnorr::Signature> for Keypair {
    fn try_sign(&self, message: &[u8]) -> Result<schnorr::Signature, Error> {
        Ok(schnorr::sign_no_aux_rand(message, self))
    }
}

/// Signs the message itself, as BIP-340 does; it is not hashed first.
impl RandomizedSigner<schnorr::Signature> for Keypair {
    fn try_sign_with_rng<R: TryCryptoRng + ?Sized>(
        &self,
        rng: &mut R,
        message: &[u8],
    ) -> Result<schnorr::Signature, Error> {
        Ok(schnorr::sign_with_aux_rand(message, self, &*entropy(rng)?))
    }
}

/// Verifies against the message itself, as BIP-340 does.
impl Verifier<schnorr::Signature> for XOnlyPublicKey {
    fn verify(&self, message: &[u8], signature: &schnorr::Signature) -> Result<(), Error> {
        opaque(schnorr::verify(signature, message, self))
    }
}

impl signature::Keypair for SecretKey {
    type VerifyingKey = PublicKey;

    fn verifying_key(&self) -> PublicKey {
        self.public_key()
    }
}

impl signature::Keypair for Keypair {
    type VerifyingKey = XOnlyPublicKey;

    fn verifying_key(&self) -> XOnlyPublicKey {
        self.public.into()
    }
}

macro_rules! encode_as_64_bytes {
    ($type:ty, $to_bytes:ident, $from_bytes:ident) => {
        impl SignatureEncoding for $type {
            type Repr = [u8; 64];
        }

        impl From<$type> for [u8; 64] {
            fn from(signature: $type) -> Self {
                signature.$to_bytes()
            }
        }

        impl TryFrom<&[u8]> for $type {
            type Error = crate::Error;

            fn try_from(bytes: &[u8]) -> Result<Self, crate::Error> {
                Self::$from_bytes(bytes)
            }
        }
    };
}

encode_as_64_bytes!(ecdsa::Signature, serialize_compact, from_compact);
encode_as_64_bytes!(schnorr::Signature, to_byte_array, from_slice);
