//! `sp()` descriptors (BIP-392), with annotations (BIP-393).

mod annotations;
mod checksum;
mod error;
mod key;
mod origin;
mod outline;
mod write;

use core::str::FromStr;

use annotations::Annotations;
pub use error::{DescriptorError, DescriptorErrorKind};
use error::{DescriptorErrorKind as Kind, Flaw};
use key::Keys;
use outline::Outline;

use super::{Network, Wallet};
use crate::bip32::NetworkKind;
use crate::{Error, PublicKey, SecretKey};

const MAX_LENGTH: usize = 16_384;

/// The keys and settings in an `sp()` descriptor. Its secrets are wiped on drop.
///
/// | Form | Keys |
/// |---|---|
/// | `sp(KEY)` | `spscan1…` or `spspend1…` (`tspscan1…` or `tspspend1…` on test networks) |
/// | `sp(SCAN,SPEND)` | `SCAN` is a WIF key, or an `xprv` with a path. `SPEND` is one of those, a compressed key in hex, an `xpub` with a path, or `musig(…)` with a path |
///
/// Keys may have an origin. `?bh=…&ml=…` and `#checksum` may follow. The text may be 16,384 bytes
/// long. Parsing is constant time in the private keys.
///
/// ```
/// use koblitz::silent_payments::Descriptor;
///
/// let descriptor: Descriptor = "sp(L4rK1yDtCWekvXuE6oXD9jCYfFNV2cWRpVuPLBcCU2z8TrisoyY1,\
///     0260b2003c386519fc9eadf2b5cf124dd8eea4c4e68d5e154050a9346ea98ce600)?bh=850000&ml=2"
///     .parse()?;
/// assert_eq!(descriptor.birth_height(), Some(850_000));
/// assert_eq!(descriptor.wallet()?.labels(), [0, 1, 2]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Descriptor {
    keys: Keys,
    annotations: Annotations,
    spend_origin: Option<origin::Origin>,
}

impl Descriptor {
    /// Mainnet or testnet, as the keys' prefixes say. They do not tell test networks apart.
    pub fn network(&self) -> Network {
        match self.keys.network {
            NetworkKind::Main => Network::Mainnet,
            NetworkKind::Test => Network::Testnet,
        }
    }

    /// The `bh` annotation: no payment is older than this height.
    pub fn birth_height(&self) -> Option<u32> {
        self.annotations.birth_height
    }

    /// The `ml` annotation: the highest label in use when the descriptor was written.
    pub fn max_label(&self) -> Option<u32> {
        self.annotations.max_label
    }

    /// The secret scan key.
    pub fn scan_key(&self) -> &SecretKey {
        &self.keys.scan
    }

    /// The public spend key.
    pub fn spend_key(&self) -> PublicKey {
        self.keys.spend
    }

    /// The secret spend key, unless the descriptor is watch-only or uses `musig()`.
    pub fn spend_secret(&self) -> Option<&SecretKey> {
        self.keys.spend_secret.as_ref()
    }

    /// The master key's fingerprint and the path to the spend key, if the text gives its origin.
    pub fn spend_origin(&self) -> Option<([u8; 4], &[u32])> {
        self.spend_origin.as_ref().map(|(fingerprint, path)| (*fingerprint, &path[..]))
    }

    /// A wallet that scans for every label up to [`max_label`](Self::max_label).
    pub fn wallet(&self) -> Result<Wallet, Error> {
        Wallet::new(self.scan_key().clone(), self.spend_key(), 0..=self.max_label().unwrap_or(0))
    }

    fn parse<'a>(outline: &'a Outline) -> Result<Self, Flaw<'a>> {
        let body = checksum::strip(outline, outline.text().trim_ascii())?;
        let (script, annotations) = match body.split_once('?') {
            Some((script, annotations)) => (script, Annotations::parse(annotations)?),
            None => (body, Annotations::default()),
        };
        let arguments = script.strip_prefix("sp(");
        let arguments = arguments.ok_or(Kind::Syntax.at(script, "expected `sp(`"))?;
        let end = &arguments[arguments.len()..];
        let arguments = arguments.strip_suffix(')').ok_or(Kind::Syntax.at(end, "expected `)`"))?;
        let keys = Keys::parse(outline, arguments)?;
        Ok(Self { keys, annotations, spend_origin: origin::of_spend_key(arguments) })
    }
}

/// Parses a descriptor. Spaces around it and around its keys are ignored.
impl FromStr for Descriptor {
    type Err = DescriptorError;

    fn from_str(text: &str) -> Result<Self, DescriptorError> {
        let _steady = crate::ct::SteadyTiming::enter();
        if text.len() > MAX_LENGTH {
            let cause = "a descriptor may be at most 16384 bytes long";
            return Err(DescriptorError::too_long(text.floor_char_boundary(MAX_LENGTH), cause));
        }
        let outline = Outline::new(text.as_bytes());
        Self::parse(&outline).map_err(|fault| fault.locate(&outline))
    }
}
