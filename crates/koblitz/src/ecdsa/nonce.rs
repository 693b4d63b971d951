//! Deterministic nonces.

use zeroize::Zeroizing;

use crate::hash::Drbg;
use crate::hex::redact_debug;
use crate::{Message, SecretKey};

/// The sequence of RFC 6979 nonces for one key and digest, with SHA-256. It is wiped on drop.
pub struct Rfc6979(Drbg);

impl Rfc6979 {
    /// Starts the sequence. `noncedata` is the additional data of the RFC's section 3.6.
    pub fn new(message: Message, key: &SecretKey, noncedata: Option<&[u8; 32]>) -> Self {
        let _steady = crate::ct::SteadyTiming::enter();
        let mut seed =
            Zeroizing::new([key.to_secret_bytes(), message.to_scalar().to_be_bytes(), [0; 32]]);
        Self(match noncedata {
            Some(noncedata) => {
                seed[2] = *noncedata;
                Drbg::new(seed.as_flattened())
            }
            None => Drbg::new(seed[..2].as_flattened()),
        })
    }

    /// The next nonce. A nonce is as secret as the key: either one gives away the other.
    pub fn next_nonce(&mut self) -> SecretKey {
        let _steady = crate::ct::SteadyTiming::enter();
        loop {
            if let Ok(nonce) = SecretKey::parse(self.0.generate()) {
                return nonce;
            }
        }
    }
}

redact_debug!(Rfc6979);
