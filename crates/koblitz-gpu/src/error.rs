//! Why a device could not be opened.

use std::fmt;
use std::str::FromStr;

use crate::device::{Api, Device, Selection};

/// Why no device could be opened.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The name is none of [`Selection::NAMES`].
    UnknownName(String),
    /// This machine has no such driver or device.
    #[non_exhaustive]
    Missing {
        /// What was asked for.
        selection: Selection,
        /// What each driver said.
        reason: String,
    },
    /// No device passed compilation and the self-test.
    #[non_exhaustive]
    Unusable {
        /// The first one that was tried.
        device: Device,
        /// What went wrong with it.
        reason: String,
    },
    /// This environment variable holds no positive whole number.
    InvalidSetting(&'static str),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownName(name) => {
                let known = Selection::NAMES.join(", ");
                write!(f, "there is no GPU back end {name:?}; the names are {known}")
            }
            Self::Missing { selection, reason } => {
                write!(f, "the back end {selection} is not available: {reason}")
            }
            Self::Unusable { device, reason } => write!(f, "{device} cannot be used: {reason}"),
            Self::InvalidSetting(name) => write!(f, "{name} must be a positive whole number"),
        }
    }
}

impl std::error::Error for Error {}

impl FromStr for Selection {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let mut all = Api::ALL.into_iter().map(Self::Only).chain([Self::Best]);
        all.find(|known| known.to_string() == name).ok_or_else(|| Error::UnknownName(name.into()))
    }
}
