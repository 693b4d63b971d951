//! Why rows could not be scanned.

use alloc::string::String;
use core::fmt;

/// Why rows could not be scanned.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ScanError {
    /// A tweak is malformed or not on the curve.
    InvalidTweak {
        /// The first such row, from zero.
        row: usize,
    },
    /// The offsets do not fit the tweaks and outputs.
    InvalidOffsets,
    /// The call needs whole output keys, and the rows have only prefixes.
    KeysRequired,
    /// A [`Matcher`](super::Matcher) outside this crate could not do its work, for this reason.
    Failed(String),
}

impl fmt::Display for ScanError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InvalidTweak { row } => {
                write!(f, "the tweak of row {row} is not a point of the curve")
            }
            Self::InvalidOffsets => f.write_str(
                "the offsets must be one more than the tweaks, ascending, and within the outputs",
            ),
            Self::KeysRequired => f.write_str("payments need whole output keys, not prefixes"),
            Self::Failed(reason) => write!(f, "the scan failed: {reason}"),
        }
    }
}

impl core::error::Error for ScanError {}
