//! The settings that errors refer to, without the words of any one front end.

use std::fmt;

/// The setting that an [`Error`](crate::Error) is about, or that would mend it. It prints in
/// neutral words; a front end matches on it to name its own flag or argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hint {
    /// The first and the last height to read.
    Range,
    /// This first height.
    StartAt(u32),
    /// Dropping the index's blocks from this height on, or from one that the user has to choose.
    Rewind(Option<u32>),
    /// The file with the outputs that a raw block spends.
    Spent,
    /// The file with the node's RPC credentials.
    Cookie,
    /// The network, for a source that does not name its own.
    Network,
    /// Adding spends to an index that lacks them.
    Upgrade,
    /// Allowing a fee of this many satoshis.
    AllowFee(u64),
    /// Sweeping at most this many coins at a time.
    SweepInParts(usize),
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range => f.write_str("from_height and to_height"),
            Self::StartAt(height) => write!(f, "a start at height {height}"),
            Self::Rewind(Some(height)) => write!(f, "a rewind to height {height}"),
            Self::Rewind(None) => f.write_str("a rewind"),
            Self::Spent => f.write_str("a file of spent outputs"),
            Self::Cookie => f.write_str("a cookie file"),
            Self::Network => f.write_str("the setting `network`"),
            Self::Upgrade => f.write_str("`koblitz index --upgrade`"),
            Self::AllowFee(fee) => write!(f, "a max_fee of {fee}"),
            Self::SweepInParts(coins) => write!(f, "a max_coins of {coins}"),
        }
    }
}
