//! Conversions to and from the keys and signatures of the `bitcoin` crate.

use bitcoin::secp256k1 as theirs;
use zeroize::Zeroizing;

use crate::silent_payments::Network;
use crate::{PublicKey, SecretKey, XOnlyPublicKey, ecdsa, schnorr};

const VALID: &str = "both libraries accept the same values";

impl From<theirs::SecretKey> for SecretKey {
    fn from(key: theirs::SecretKey) -> Self {
        Self::from_secret_bytes(key.secret_bytes()).expect(VALID)
    }
}

impl From<bitcoin::PrivateKey> for SecretKey {
    fn from(key: bitcoin::PrivateKey) -> Self {
        key.inner.into()
    }
}

/// The result is `Copy`, and is not wiped.
impl From<&SecretKey> for theirs::SecretKey {
    fn from(key: &SecretKey) -> Self {
        Self::from_slice(&*Zeroizing::new(key.to_secret_bytes())).expect(VALID)
    }
}

impl From<theirs::PublicKey> for PublicKey {
    fn from(key: theirs::PublicKey) -> Self {
        Self::from_slice(&key.serialize_uncompressed()).expect(VALID)
    }
}

impl From<PublicKey> for theirs::PublicKey {
    fn from(key: PublicKey) -> Self {
        Self::from_slice(&key.serialize_uncompressed()).expect(VALID)
    }
}

impl From<bitcoin::CompressedPublicKey> for PublicKey {
    fn from(key: bitcoin::CompressedPublicKey) -> Self {
        key.0.into()
    }
}

impl From<PublicKey> for bitcoin::CompressedPublicKey {
    fn from(key: PublicKey) -> Self {
        Self(key.into())
    }
}

impl From<theirs::XOnlyPublicKey> for XOnlyPublicKey {
    fn from(key: theirs::XOnlyPublicKey) -> Self {
        Self::from_byte_array(key.serialize()).expect(VALID)
    }
}

impl From<XOnlyPublicKey> for theirs::XOnlyPublicKey {
    fn from(key: XOnlyPublicKey) -> Self {
        Self::from_slice(&key.to_byte_array()).expect(VALID)
    }
}

/// Fails if r or s is zero, which libsecp256k1 parses but never verifies.
impl TryFrom<theirs::ecdsa::Signature> for ecdsa::Signature {
    type Error = crate::Error;

    fn try_from(signature: theirs::ecdsa::Signature) -> Result<Self, Self::Error> {
        Self::from_compact(&signature.serialize_compact())
    }
}

impl From<ecdsa::Signature> for theirs::ecdsa::Signature {
    fn from(signature: ecdsa::Signature) -> Self {
        Self::from_compact(&signature.serialize_compact()).expect(VALID)
    }
}

impl From<theirs::schnorr::Signature> for schnorr::Signature {
    fn from(signature: theirs::schnorr::Signature) -> Self {
        Self::from_byte_array(signature.serialize())
    }
}

impl From<schnorr::Signature> for theirs::schnorr::Signature {
    fn from(signature: schnorr::Signature) -> Self {
        Self::from_slice(signature.as_byte_array()).expect(VALID)
    }
}

/// Every test network has the prefix `tsp`, as BIP-352 says.
impl From<bitcoin::Network> for Network {
    fn from(network: bitcoin::Network) -> Self {
        if network == bitcoin::Network::Bitcoin { Self::Mainnet } else { Self::Testnet }
    }
}
