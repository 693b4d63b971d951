//! Why a request gets no answer. Clients take an empty answer for "no payments", so there is none.

use std::fmt;

use crate::quota::OverLimit;

/// Each protocol gives these its own codes.
#[derive(Clone, Debug)]
pub enum Refusal {
    BadRequest(String),
    NoSuchRoute,
    NotIndexed(u64),
    /// The index lacks spends, and perhaps whole keys, from this height on.
    NoSpends(u32),
    /// Worth another try soon.
    NotReady(&'static str),
    /// The index is far below the height that the node has.
    Syncing {
        height: u32,
        target: u32,
    },
    Reorg,
    OverLimit(String),
    /// Its cause names our files, so only the log has it.
    Fault,
}

impl From<OverLimit> for Refusal {
    fn from(limit: OverLimit) -> Self {
        Self::OverLimit(limit.to_string())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadRequest(cause) | Self::OverLimit(cause) => f.write_str(cause),
            Self::NoSuchRoute => f.write_str("no such route or method"),
            Self::NotIndexed(height) => write!(f, "height {height} is not indexed"),
            Self::NoSpends(height) => write!(
                f,
                "the index has no spends from height {height} on: its operator must run `koblitz \
                 index --upgrade`"
            ),
            Self::NotReady(cause) => f.write_str(cause),
            Self::Syncing { height, target } => {
                write!(f, "the server is still syncing: it has reached height {height} of {target}")
            }
            Self::Reorg => f.write_str("the chain was reorganised during the stream"),
            Self::Fault => f.write_str("the server failed to read the data: its log says why"),
        }
    }
}

impl std::error::Error for Refusal {}
