//! What private and public extended keys share: their place in the tree, and their encoding.

use core::fmt;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha512;
use zeroize::Zeroizing;

use super::{Bip32Error, ChildNumber};
use crate::hash::hash160;
use crate::{PublicKey, Scalar, base58, bytes, ct};

/// Which prefixes an extended key has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NetworkKind {
    /// `xprv` and `xpub`.
    Main,
    /// `tprv` and `tpub`, for every test network.
    Test,
}

/// The version bytes of one kind of key, on mainnet and on test networks.
pub(super) struct Versions(u32, u32);

pub(super) const PRIVATE: Versions = Versions(0x0488_ade4, 0x0435_8394);
pub(super) const PUBLIC: Versions = Versions(0x0488_b21e, 0x0435_87cf);

/// Everything in an extended key but the key.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Node {
    pub network: NetworkKind,
    pub depth: u8,
    parent: [u8; 4],
    child: ChildNumber,
    pub chain_code: Zeroizing<[u8; 32]>,
}

impl Node {
    pub fn root(network: NetworkKind, chain_code: Zeroizing<[u8; 32]>) -> Self {
        Self { network, depth: 0, parent: [0; 4], child: 0.into(), chain_code }
    }

    /// The tweak that gives a child's key, and the child's node. `input` is the parent's public
    /// key, or for a hardened child a zero byte and the parent's secret key.
    pub fn child(
        &self,
        parent: &PublicKey,
        input: &[u8; 33],
        child: ChildNumber,
    ) -> Result<(Zeroizing<Scalar>, Self), Bip32Error> {
        let depth = self.depth.checked_add(1).ok_or(Bip32Error::TooDeep)?;
        let (tweak, chain_code) = split_hmac(&*self.chain_code, input, &child.0.to_be_bytes())?;
        let parent = fingerprint(parent);
        Ok((tweak, Self { network: self.network, depth, parent, child, chain_code }))
    }

    /// Parses an extended key, leaving the last 33 bytes to `parse_key`.
    pub fn parse<K>(
        text: &[u8],
        versions: Versions,
        parse_key: impl FnOnce(&[u8; 33]) -> Option<K>,
    ) -> Result<(Self, K), Bip32Error> {
        let parse = |payload: &[u8]| {
            let payload: &[u8; 78] = payload.try_into().map_err(|_| Bip32Error::InvalidEncoding)?;
            let (header, rest) = bytes::split::<78, 13, 65>(payload);
            let (chain_code, key) = bytes::split(rest);
            // Public: the version and the place in the tree, which the public key's text shows too.
            let header = ct::declassify(*header);
            let word = |at: usize| -> [u8; 4] { bytes::concat(&[&header[at..at + 4]]) };
            let node = Self {
                network: match u32::from_be_bytes(word(0)) {
                    version if version == versions.0 => NetworkKind::Main,
                    version if version == versions.1 => NetworkKind::Test,
                    _ => return Err(Bip32Error::UnknownVersion),
                },
                depth: header[4],
                parent: word(5),
                child: u32::from_be_bytes(word(9)).into(),
                chain_code: Zeroizing::new(*chain_code),
            };
            if node.depth == 0 && header[5..] != [0; 8] {
                return Err(Bip32Error::InvalidMaster);
            }
            Ok((node, parse_key(key).ok_or(Bip32Error::InvalidKey)?))
        };
        base58::decode(text, parse).ok_or(Bip32Error::InvalidEncoding)?
    }

    pub fn write(
        &self,
        f: &mut fmt::Formatter<'_>,
        versions: Versions,
        key: &[u8; 33],
    ) -> fmt::Result {
        let version = if self.network == NetworkKind::Main { versions.0 } else { versions.1 };
        let payload = Zeroizing::new(bytes::concat(&[
            &version.to_be_bytes(),
            &[self.depth],
            &self.parent,
            &self.child.0.to_be_bytes(),
            &*self.chain_code,
            key,
        ]));
        base58::write(f, &payload)
    }
}

pub(super) fn fingerprint(key: &PublicKey) -> [u8; 4] {
    let [a, b, c, d, ..] = hash160(&key.serialize());
    [a, b, c, d]
}

/// The halves of HMAC-SHA-512 over `head || tail`, as a scalar and a chain code.
pub(super) fn split_hmac(
    key: &[u8],
    head: &[u8],
    tail: &[u8],
) -> Result<(Zeroizing<Scalar>, Zeroizing<[u8; 32]>), Bip32Error> {
    let mac = Hmac::<Sha512>::new_from_slice(key).expect("HMAC takes keys of any length");
    let output = mac.chain_update(head).chain_update(tail).finalize();
    let output = Zeroizing::<[u8; 64]>::new(output.into_bytes().into());
    let (left, right) = bytes::split(&output);
    let scalar = Scalar::from_be_bytes(*left).map_err(|_| Bip32Error::InvalidKey)?;
    Ok((Zeroizing::new(scalar), Zeroizing::new(*right)))
}
