//! Extended private keys.

use core::fmt;
use core::str::FromStr;

use subtle::ConstantTimeEq;
use zeroize::{ZeroizeOnDrop, Zeroizing};

use super::node::{self, Node, PRIVATE};
use super::{Bip32Error, ChildNumber, NetworkKind, Xpub, path};
use crate::hex::redact_debug;
use crate::{SecretKey, bytes, ct};

/// An extended private key, wiped on drop. Deriving, parsing and printing are constant time.
#[derive(Clone)]
pub struct Xpriv {
    node: Node,
    key: SecretKey,
}

impl Xpriv {
    /// The root of the tree for a seed of 16 to 64 bytes.
    pub fn new_master(network: NetworkKind, seed: &[u8]) -> Result<Self, Bip32Error> {
        let _steady = crate::ct::SteadyTiming::enter();
        if !(16..=64).contains(&seed.len()) {
            return Err(Bip32Error::InvalidSeedLength);
        }
        let (scalar, chain_code) = node::split_hmac(b"Bitcoin seed", seed, &[])?;
        let key = SecretKey::try_from(*scalar).map_err(|_| Bip32Error::InvalidKey)?;
        Ok(Self { node: Node::root(network, chain_code), key })
    }

    /// The child one step down.
    pub fn derive_child(&self, child: ChildNumber) -> Result<Self, Bip32Error> {
        let _steady = crate::ct::SteadyTiming::enter();
        let public = self.key.public_key();
        let input = if child.is_hardened() { self.padded_key() } else { public.serialize().into() };
        let (tweak, node) = self.node.child(&public, &input, child)?;
        Ok(Self { node, key: self.key.add_tweak(&tweak).map_err(|_| Bip32Error::InvalidKey)? })
    }

    /// The descendant at a path such as `m/352'/0'/0'/1'/0`. The leading `m/` is optional.
    pub fn derive_path(&self, path: &str) -> Result<Self, Bip32Error> {
        path::follow(self.clone(), path, Self::derive_child)
    }

    /// The extended public key at the same place in the tree.
    pub fn to_xpub(&self) -> Xpub {
        let mut node = self.node.clone();
        // Public: the chain code, which is part of the extended public key.
        *node.chain_code = ct::declassify(*node.chain_code);
        Xpub { node, key: self.key.public_key() }
    }

    /// The secret key.
    pub fn secret_key(&self) -> &SecretKey {
        &self.key
    }

    /// The network that the prefix names.
    pub fn network(&self) -> NetworkKind {
        self.node.network
    }

    /// The number of steps from the master key.
    pub fn depth(&self) -> u8 {
        self.node.depth
    }

    /// The `xprv` or `tprv` text. This is the only way to print the key.
    pub fn display_secret(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            let _steady = crate::ct::SteadyTiming::enter();
            self.node.write(f, PRIVATE, &self.padded_key())
        })
    }

    pub(crate) fn parse(text: &[u8]) -> Result<Self, Bip32Error> {
        let _steady = crate::ct::SteadyTiming::enter();
        let parse_key = |[padding, key @ ..]: &[u8; 33]| {
            // Public: whether the text is refused, which the caller sees.
            SecretKey::parse(key).ok().filter(|_| ct::reveal(padding.ct_eq(&0)))
        };
        Node::parse(text, PRIVATE, parse_key).map(|(node, key)| Self { node, key })
    }

    fn padded_key(&self) -> Zeroizing<[u8; 33]> {
        Zeroizing::new(bytes::concat(&[&[0], &self.key.to_secret_bytes()]))
    }
}

/// Parses `xprv` or `tprv` text.
impl FromStr for Xpriv {
    type Err = Bip32Error;

    fn from_str(text: &str) -> Result<Self, Bip32Error> {
        Self::parse(text.as_bytes())
    }
}

impl ZeroizeOnDrop for Xpriv {}

redact_debug!(Xpriv);
