//! ElligatorSwift (BIP-324): public keys as 64 bytes that look random, and key exchange on them.
//!
//! ```
//! use koblitz::SecretKey;
//! use koblitz::ellswift::{ElligatorSwift, Party};
//!
//! let alice = SecretKey::from_secret_bytes([7; 32])?;
//! let bob = SecretKey::from_secret_bytes([9; 32])?;
//! let from_alice = ElligatorSwift::from_seckey(&alice, None);
//! let from_bob = ElligatorSwift::from_seckey(&bob, None);
//!
//! assert_eq!(from_alice.decode(), alice.public_key());
//! assert_eq!(
//!     ElligatorSwift::shared_secret(from_alice, from_bob, &alice, Party::Initiator),
//!     ElligatorSwift::shared_secret(from_alice, from_bob, &bob, Party::Responder),
//! );
//! # Ok::<(), koblitz::Error>(())
//! ```

mod map;

use core::str::FromStr;

use zeroize::Zeroizing;

use crate::arith::{self, Affine, Blinding, Fe};
use crate::ecdh::SharedSecret;
use crate::hash::{Sha256, TaggedHash};
use crate::hex::{self, display_as_hex};
use crate::{Error, PublicKey, SecretKey, bytes};

// With libsecp256k1's tags and order of draws, the same inputs give the same encodings.
const CREATE: TaggedHash = TaggedHash::new(b"secp256k1_ellswift_create");
const ENCODE: TaggedHash = TaggedHash::new(b"secp256k1_ellswift_encode");
const EXCHANGE: TaggedHash = TaggedHash::new(b"bip324_ellswift_xonly_ecdh");

/// Our side of a key exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Party {
    /// We opened the connection.
    Initiator,
    /// We accepted the connection.
    Responder,
}

/// An encoded public key. Every 64-byte string is a valid one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ElligatorSwift([u8; 64]);

impl ElligatorSwift {
    /// Wraps an encoding.
    pub const fn from_byte_array(bytes: [u8; 64]) -> Self {
        Self(bytes)
    }

    /// The encoding.
    pub const fn to_byte_array(&self) -> [u8; 64] {
        self.0
    }

    /// Encodes the public key of `key`. The key itself supplies enough randomness.
    ///
    /// It is constant time in `key`, but not in the public key or in `aux_rand`.
    pub fn from_seckey(key: &SecretKey, aux_rand: Option<[u8; 32]>) -> Self {
        Self::from_seckey_blinded(None, key, aux_rand)
    }

    pub(crate) fn from_seckey_blinded(
        blinding: Option<&Blinding>,
        key: &SecretKey,
        aux_rand: Option<[u8; 32]>,
    ) -> Self {
        let _steady = crate::ct::SteadyTiming::enter();
        let mut hasher = CREATE.hasher();
        hasher.update(&*Zeroizing::new(key.to_secret_bytes()));
        hasher.update(&[0; 32]);
        // Public: a one-way hash of the key, from which the encoding is drawn.
        let mut seed = hasher.declassify();
        if let Some(aux_rand) = aux_rand {
            seed.update(&aux_rand);
        }
        Self::encode(&PublicKey::publish(&key.point(blinding)).0, &seed)
    }

    /// Encodes `key`. The result looks random only to those who cannot guess `random`.
    pub fn from_pubkey_with_rnd(key: PublicKey, random: [u8; 32]) -> Self {
        let mut seed = ENCODE.hasher();
        seed.update(&bytes::concat::<96>(&[&key.serialize(), &[0; 31], &random]));
        Self::encode(&key.0, &seed)
    }

    /// Draws u and a case until the map has a preimage, which takes four tries on average.
    fn encode(point: &Affine, seed: &Sha256) -> Self {
        let mut counter = 0u32;
        let mut draw = || {
            let mut hasher = seed.clone();
            hasher.update(&counter.to_le_bytes());
            counter += 1;
            hasher.finalize()
        };
        loop {
            for case in draw().into_iter().rev().flat_map(|byte| [byte >> 4, byte]) {
                let u = draw();
                if let Some(t) = map::inverse(point.x, Fe::from_bytes_reduced(&u), case & 7) {
                    // The map ignores the sign of t, so t's parity can carry y's.
                    let t = if (t.is_odd() ^ point.y.is_odd()).into() { -t } else { t };
                    return Self(bytes::concat(&[&u, &t.to_bytes()]));
                }
            }
        }
    }

    fn field_elements(&self) -> (Fe, Fe) {
        let (u, t) = bytes::split(&self.0);
        (Fe::from_bytes_reduced(u), Fe::from_bytes_reduced(t))
    }

    /// The public key.
    pub fn decode(&self) -> PublicKey {
        let (u, t) = self.field_elements();
        let (numerator, denominator) = map::forward(u, t);
        let x = numerator * denominator.invert_vartime();
        PublicKey(Affine::lift_x_vartime(x, t.is_odd().into()).expect(map::ON_CURVE))
    }

    /// The big-endian x of `key` times this public key. Hash it before use, and wipe it after.
    pub fn shared_x(&self, key: &SecretKey) -> [u8; 32] {
        let _steady = crate::ct::SteadyTiming::enter();
        let (u, t) = self.field_elements();
        let (numerator, denominator) = map::forward(u, t);
        let x = arith::mul_x_only(numerator, Some(denominator), &key.0, true);
        Zeroizing::new(x.expect(map::ON_CURVE)).to_bytes()
    }

    /// BIP-324's shared secret. `key` is the secret key behind the encoding that `party` sent.
    pub fn shared_secret(
        initiator: Self,
        responder: Self,
        key: &SecretKey,
        party: Party,
    ) -> SharedSecret {
        let _steady = crate::ct::SteadyTiming::enter();
        let theirs = match party {
            Party::Initiator => responder,
            Party::Responder => initiator,
        };
        let x = Zeroizing::new(theirs.shared_x(key));
        SharedSecret::from_secret_bytes(EXCHANGE.hash(&[&initiator.0, &responder.0, &*x]))
    }
}

impl PublicKey {
    /// The same as [`ElligatorSwift::decode`].
    pub fn from_ellswift(encoding: ElligatorSwift) -> Self {
        encoding.decode()
    }
}

/// Parses 128 hex digits.
impl FromStr for ElligatorSwift {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Ok(Self(*hex::decode(text)?))
    }
}

display_as_hex!(ElligatorSwift, to_byte_array);
