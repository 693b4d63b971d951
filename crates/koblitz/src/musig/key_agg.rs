//! Key aggregation and tweaking.

use subtle::Choice;

use crate::arith::sum_on_stack;
use crate::hash::TaggedHash;
use crate::{Error, Parity, Point, PublicKey, Scalar, XOnlyPublicKey};

const LIST: TaggedHash = TaggedHash::new(b"KeyAgg list");
const COEFFICIENT: TaggedHash = TaggedHash::new(b"KeyAgg coefficient");

/// The aggregate of an ordered list of keys, with the tweaks applied to it so far.
#[derive(Clone, Copy, Debug)]
pub struct KeyAggCache {
    pub(crate) list: KeyList,
    pub(crate) aggregate: PublicKey,
    /// Whether x-only tweaks have negated the signers' keys (the BIP's `gacc`).
    pub(crate) negated: Parity,
    /// The BIP's `tacc`.
    pub(crate) tweak: Scalar,
}

/// All that a key's coefficient needs from the list.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KeyList {
    pub(crate) hash: [u8; 32],
    /// The first key that differs from the first one. Its coefficient is 1.
    pub(crate) second: Option<PublicKey>,
}

impl KeyList {
    fn coefficient(&self, key: &PublicKey) -> Scalar {
        if self.second == Some(*key) {
            return Scalar::ONE;
        }
        Scalar::from_be_bytes_reduced(COEFFICIENT.hash(&[&self.hash, &key.serialize()]))
    }
}

impl KeyAggCache {
    /// Aggregates `keys`, of which there must be at least one.
    ///
    /// The result depends on their order. Use [`sort_pubkeys`](crate::sort_pubkeys) first if the
    /// signers have not agreed on one.
    pub fn new(keys: &[&PublicKey]) -> Result<Self, Error> {
        Self::from_keys(keys.iter().map(|key| **key))
    }

    pub(crate) fn from_keys(keys: impl Iterator<Item = PublicKey> + Clone) -> Result<Self, Error> {
        let mut hasher = LIST.hasher();
        keys.clone().for_each(|key| hasher.update(&key.serialize()));
        let first = keys.clone().next();
        let second = keys.clone().find(|key| Some(*key) != first);
        let list = KeyList { hash: hasher.finalize(), second };

        let terms = keys.map(|key| (list.coefficient(&key), Point::from(key)));
        let sum = sum_on_stack(terms).to_affine_vartime();
        let aggregate = PublicKey(sum.ok_or(Error::InvalidPublicKeySum)?);
        Ok(Self { list, aggregate, negated: Parity::Even, tweak: Scalar::ZERO })
    }

    /// The key under which the final signature verifies.
    pub fn agg_pk(&self) -> XOnlyPublicKey {
        self.aggregate.into()
    }

    /// The aggregate key with its parity, as BIP-32 derivation and Taproot control blocks need.
    pub fn agg_pk_full(&self) -> PublicKey {
        self.aggregate
    }

    /// Adds `tweak`·G to the full key, as BIP-32 does. On failure nothing changes.
    pub fn pubkey_ec_tweak_add(&mut self, tweak: &Scalar) -> Result<PublicKey, Error> {
        self.aggregate = self.aggregate.add_exp_tweak(tweak)?;
        self.tweak = self.tweak + *tweak;
        Ok(self.aggregate)
    }

    /// Adds `tweak`·G to the x-only key, as Taproot does. On failure nothing changes.
    pub fn pubkey_xonly_tweak_add(&mut self, tweak: &Scalar) -> Result<PublicKey, Error> {
        let (key, parity) = self.aggregate.x_only_public_key();
        self.aggregate = key.public_key(Parity::Even).add_exp_tweak(tweak)?;
        self.tweak = signed(self.tweak, parity) + *tweak;
        self.negated = self.negated ^ parity;
        Ok(self.aggregate)
    }

    /// The factor with which `key` enters the x-only aggregate key.
    pub(super) fn weight(&self, key: &PublicKey) -> Scalar {
        signed(self.list.coefficient(key), self.negated ^ self.aggregate.parity())
    }

    /// The multiple of G that tweaks have added to the x-only aggregate key.
    pub(super) fn offset(&self) -> Scalar {
        signed(self.tweak, self.aggregate.parity())
    }
}

/// `scalar`, negated if `parity` is odd.
pub(super) fn signed(scalar: Scalar, parity: Parity) -> Scalar {
    scalar.negate_if(Choice::from(parity.to_u8()))
}
