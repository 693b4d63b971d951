//! Extended public keys.

use core::fmt;
use core::str::FromStr;

use super::node::{self, Node, PUBLIC};
use super::{Bip32Error, ChildNumber, NetworkKind, path};
use crate::{PublicKey, ct};

/// An extended public key. Derivation takes variable time.
#[derive(Clone, PartialEq, Eq)]
pub struct Xpub {
    pub(super) node: Node,
    pub(super) key: PublicKey,
}

impl Xpub {
    /// The root for deriving from a MuSig2 aggregate key, with BIP-328's fixed chain code.
    pub fn from_musig_key(network: NetworkKind, key: PublicKey) -> Self {
        Self { node: Node::root(network, crate::hash::sha256(b"MuSig2MuSig2MuSig2").into()), key }
    }

    /// The child one step down. The step must not be hardened.
    pub fn derive_child(&self, child: ChildNumber) -> Result<Self, Bip32Error> {
        if child.is_hardened() {
            return Err(Bip32Error::HardenedFromPublic);
        }
        let (tweak, node) = self.node.child(&self.key, &self.key.serialize(), child)?;
        Ok(Self { node, key: self.key.add_exp_tweak(&tweak).map_err(|_| Bip32Error::InvalidKey)? })
    }

    /// The descendant at a path such as `0/7`. A leading `m/` is allowed.
    pub fn derive_path(&self, path: &str) -> Result<Self, Bip32Error> {
        path::follow(self.clone(), path, Self::derive_child)
    }

    /// The public key.
    pub fn public_key(&self) -> PublicKey {
        self.key
    }

    /// The first four bytes of the key's HASH160, as key origins show them.
    pub fn fingerprint(&self) -> [u8; 4] {
        node::fingerprint(&self.key)
    }

    /// The network that the prefix names.
    pub fn network(&self) -> NetworkKind {
        self.node.network
    }

    pub(crate) fn parse(text: &[u8]) -> Result<Self, Bip32Error> {
        // Public: the key and the chain code, once the version says that this is no private key.
        let parse_key = |bytes: &[u8; 33]| PublicKey::from_slice(&ct::declassify(*bytes)).ok();
        let (mut node, key) = Node::parse(text, PUBLIC, parse_key)?;
        *node.chain_code = ct::declassify(*node.chain_code);
        Ok(Self { node, key })
    }
}

/// Parses `xpub` or `tpub` text.
impl FromStr for Xpub {
    type Err = Bip32Error;

    fn from_str(text: &str) -> Result<Self, Bip32Error> {
        Self::parse(text.as_bytes())
    }
}

impl fmt::Display for Xpub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.node.write(f, PUBLIC, &self.key.serialize())
    }
}

impl fmt::Debug for Xpub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Xpub({self})")
    }
}
