//! X-only public keys (BIP-340) and the Taproot tweak (BIP-341).

use core::str::FromStr;

use super::{Parity, PublicKey, SecretKey};
use crate::arith::{Affine, Fe};
use crate::hash::TaggedHash;
use crate::hex::{self, compare_as_bytes, display_as_hex};
use crate::{Error, Scalar};

const TAP_TWEAK: TaggedHash = TaggedHash::new(b"TapTweak");

/// A point with an even y, encoded as its x alone.
///
/// ```
/// let internal = koblitz::Keypair::from_secret_bytes([7; 32])?;
/// let (output_key, _parity) = internal.x_only_public_key().0.tap_tweak(None)?;
/// assert_eq!(internal.tap_tweak(None)?.x_only_public_key().0, output_key);
/// # Ok::<(), koblitz::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct XOnlyPublicKey(pub(crate) Affine);

impl XOnlyPublicKey {
    /// Parses a big-endian x, which must be on the curve.
    pub fn from_byte_array(bytes: [u8; 32]) -> Result<Self, Error> {
        let point = Fe::from_bytes_vartime(&bytes).and_then(|x| Affine::lift_x_vartime(x, false));
        point.map(Self).ok_or(Error::InvalidPublicKey)
    }

    /// As [`from_byte_array`](Self::from_byte_array), also refusing any length but 32.
    pub fn from_slice(bytes: &[u8]) -> Result<Self, Error> {
        Self::from_byte_array(bytes.try_into().map_err(|_| Error::InvalidPublicKey)?)
    }

    /// The big-endian x.
    #[doc(alias = "serialize")]
    pub fn to_byte_array(&self) -> [u8; 32] {
        self.0.x.to_bytes()
    }

    /// The point with this x and a y of the given parity.
    pub fn public_key(&self, parity: Parity) -> PublicKey {
        match parity {
            Parity::Even => PublicKey(self.0),
            Parity::Odd => PublicKey(-self.0),
        }
    }

    /// The key plus `tweak` times the generator. Fails if that is infinity.
    ///
    /// The time taken depends on `tweak`, as in libsecp256k1.
    pub fn add_tweak(self, tweak: &Scalar) -> Result<(Self, Parity), Error> {
        Ok(PublicKey(self.0).add_exp_tweak(tweak)?.x_only_public_key())
    }

    /// Whether [`add_tweak`](Self::add_tweak) gives `tweaked` and `parity`.
    pub fn tweak_add_check(&self, tweaked: &Self, parity: Parity, tweak: Scalar) -> bool {
        self.add_tweak(&tweak) == Ok((*tweaked, parity))
    }

    /// The Taproot output key for this internal key and the root of its script tree, if any.
    pub fn tap_tweak(self, merkle_root: Option<&[u8; 32]>) -> Result<(Self, Parity), Error> {
        self.add_tweak(&self.tap_tweak_scalar(merkle_root)?)
    }

    pub(crate) fn tap_tweak_scalar(&self, merkle_root: Option<&[u8; 32]>) -> Result<Scalar, Error> {
        let root = merkle_root.map_or(&[][..], |root| root);
        let hash = TAP_TWEAK.hash(&[&self.to_byte_array(), root]);
        Scalar::from_be_bytes(hash).map_err(|_| Error::InvalidTweak)
    }
}

impl PublicKey {
    /// The point with `key`'s x and a y of the given parity.
    pub fn from_x_only_public_key(key: XOnlyPublicKey, parity: Parity) -> Self {
        key.public_key(parity)
    }

    /// The x-only key, and the parity that it drops.
    pub fn x_only_public_key(&self) -> (XOnlyPublicKey, Parity) {
        match self.parity() {
            Parity::Even => (XOnlyPublicKey(self.0), Parity::Even),
            Parity::Odd => (XOnlyPublicKey(-self.0), Parity::Odd),
        }
    }
}

impl SecretKey {
    /// The x-only public key, and the parity that it drops.
    pub fn x_only_public_key(&self) -> (XOnlyPublicKey, Parity) {
        self.public_key().x_only_public_key()
    }
}

impl From<PublicKey> for XOnlyPublicKey {
    fn from(key: PublicKey) -> Self {
        key.x_only_public_key().0
    }
}

/// Parses 64 hex digits.
impl FromStr for XOnlyPublicKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::from_byte_array(*hex::decode(text)?)
    }
}

display_as_hex!(XOnlyPublicKey, to_byte_array);
compare_as_bytes!(XOnlyPublicKey, to_byte_array);
