//! Distinct keys, messages and signatures, in bytes, for every library to parse in its own way.

use std::sync::OnceLock;

use koblitz::{Message, XOnlyPublicKey, ecdsa, schnorr};

use super::derived;
use crate::peers::libsecp;

pub const BATCH: usize = 4096;
/// Too many inputs for a branch predictor to learn.
const SINGLES: usize = 256;

pub struct Sample {
    pub secret: [u8; 32],
    /// The public key of `secret`.
    pub key: [u8; 33],
    pub message: [u8; 32],
    /// `message`, except that one sample in 16 has another, so that verification must fail.
    pub claimed: [u8; 32],
    /// Another valid scalar.
    pub other: [u8; 32],
    pub ecdsa: [u8; 64],
    pub recovery_id: u8,
    pub schnorr: [u8; 64],
}

/// Up to [`BATCH`] samples, made by libsecp256k1.
pub fn first(count: usize) -> impl Iterator<Item = &'static Sample> + Clone {
    static MADE: [OnceLock<Sample>; BATCH] = [const { OnceLock::new() }; BATCH];
    (0..count).map(|index| MADE[index].get_or_init(|| Sample::new(index)))
}

/// The inputs of a single operation, each prepared by `prepare`.
pub fn singles<T>(prepare: impl FnMut(&'static Sample) -> T) -> impl Iterator<Item = T> {
    first(SINGLES).map(prepare)
}

impl Sample {
    fn new(index: usize) -> Self {
        let [secret, message, other] = ["secret", "message", "other"].map(|s| derived(s, index));
        let signature = libsecp::recoverable_bytes(&libsecp::sign_recoverable(&message, &secret));
        let keypair = libsecp::keypair(&secret);
        Self {
            secret,
            key: libsecp::serialize(&libsecp::keypair_key(&keypair)),
            message,
            claimed: if index % 16 == 5 { other } else { message },
            other,
            ecdsa: *signature.first_chunk().expect("65 bytes"),
            recovery_id: signature[64],
            schnorr: libsecp::sign_schnorr(&message, &keypair, &other),
        }
    }

    pub fn x(&self) -> [u8; 32] {
        *self.key.last_chunk().expect("33 bytes")
    }

    pub fn our_key(&self) -> koblitz::PublicKey {
        super::public(&self.key)
    }

    pub fn our_x_only(&self) -> XOnlyPublicKey {
        self.our_key().into()
    }

    pub fn their_key(&self) -> libsecp::PublicKey {
        libsecp::parse(&self.key).expect("a valid key")
    }

    pub fn our_ecdsa(&self) -> ecdsa::Signature {
        ecdsa::Signature::from_compact(&self.ecdsa).expect("a valid signature")
    }

    pub fn our_recoverable(&self) -> (ecdsa::RecoverableSignature, Message) {
        let id = ecdsa::RecoveryId::from_u8_masked(self.recovery_id);
        let signature = ecdsa::RecoverableSignature::from_compact(&self.ecdsa, id);
        (signature.expect("a valid signature"), self.message.into())
    }

    pub fn our_schnorr(&self) -> schnorr::Signature {
        schnorr::Signature::from_byte_array(self.schnorr)
    }
}
