//! Reads silent-payment wallets as wallets, signers and scanners export them.
//!
//! The command line and the C, Python and DuckDB bindings read their wallets here. A file holds
//! `sp(...)` descriptors, a bare `spscan` key, JSON or TOML. No error quotes a value from it.
//!
//! ```
//! use koblitz_walletfile::WalletFile;
//!
//! let file = WalletFile::parse(br#"{
//!     "descriptor": "sp(L4rK1yDtCWekvXuE6oXD9jCYfFNV2cWRpVuPLBcCU2z8TrisoyY1,0260b2003c386519fc9eadf2b5cf124dd8eea4c4e68d5e154050a9346ea98ce600)?ml=2",
//!     "blockheight": 850000
//! }"#)?;
//! assert_eq!(file.birth_height(), Some(850_000));
//! assert_eq!(file.wallet([7])?.labels(), [0, 1, 2, 7]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod descriptors;
mod error;
mod facts;
mod fields;
mod meaning;
mod values;

use koblitz::silent_payments::{Network, Wallet};
use koblitz::{PublicKey, SecretKey};
use zeroize::Zeroizing;

pub use error::Error;
use error::Result;
use facts::Facts;

/// The largest file, in bytes. It has room for a million listed labels.
#[doc(hidden)]
pub const MAX_FILE: usize = 16 << 20;

/// What a file says about one wallet. Its secrets are wiped on drop.
#[derive(Debug)]
pub struct WalletFile {
    scan: SecretKey,
    spend: PublicKey,
    /// Its labels are ascending, without repeats.
    facts: Facts,
}

impl WalletFile {
    /// Reads UTF-8, or UTF-16 with a byte-order mark.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        if bytes.len() > MAX_FILE {
            return Err(Error::new("a wallet file may have up to 16 MiB"));
        }
        let text = decode(bytes);
        let mut facts = match fields::read(&text)? {
            Some(fields) => meaning::gather(&text, &fields)?,
            None => descriptors::gather(&text)?,
        };
        let (scan, spend) = facts.keys()?;
        facts.labels.sort_unstable();
        facts.labels.dedup();
        Ok(Self { scan, spend, facts })
    }

    /// Prepares the wallet for scans, with the file's labels and `more`.
    pub fn wallet(&self, more: impl IntoIterator<Item = u32>) -> Result<Wallet, koblitz::Error> {
        Wallet::new(self.scan.clone(), self.spend, self.labels(more))
    }

    /// The file's labels, change included, and then those of `more` that it lacks.
    #[doc(hidden)]
    pub fn labels(&self, more: impl IntoIterator<Item = u32>) -> impl Iterator<Item = u32> {
        let Facts { labels: listed, max_label, .. } = &self.facts;
        let added = more.into_iter().filter(|label| listed.binary_search(label).is_err());
        let above = listed.iter().copied().chain(added).filter(move |label| label > max_label);
        (0..=*max_label).chain(above)
    }

    /// Mainnet or testnet, if the file says.
    pub fn network(&self) -> Option<Network> {
        self.facts.network.or(self.facts.named_network)
    }

    /// The height below which the wallet was never paid, if the file says.
    pub fn birth_height(&self) -> Option<u32> {
        self.facts.birth_height
    }

    /// The secret spend key, if the file states it.
    pub fn spend_secret(&self) -> Option<&SecretKey> {
        self.facts.spend_secret.as_ref()
    }

    /// The master key's fingerprint and the path to the spend key, if the file says.
    pub fn spend_origin(&self) -> Option<([u8; 4], &[u32])> {
        self.facts.spend_origin.as_ref().map(|(fingerprint, path)| (*fingerprint, &path[..]))
    }

    /// Whether the file holds the secret spend key, or seed words.
    pub fn can_spend(&self) -> bool {
        self.facts.spend_secret.is_some() || self.facts.has_seed
    }
}

/// Text that may hold a secret, from UTF-8 or UTF-16, without its byte-order mark.
///
/// The buffer is sized in advance, since growing would leave an unwiped copy behind.
#[doc(hidden)]
pub fn decode(bytes: &[u8]) -> Zeroizing<String> {
    let mut decoder = encoding_rs::UTF_8.new_decoder();
    let room = decoder.max_utf8_buffer_length(bytes.len()).expect("text that fits in memory");
    let mut text = Zeroizing::new(String::with_capacity(room));
    // With that much room it takes all, and bytes of another encoding become U+FFFD.
    let _ = decoder.decode_to_string(bytes, &mut text, true);
    text
}
