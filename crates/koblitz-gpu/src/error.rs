//! Why a device could not be opened, or could not finish a batch.

use std::fmt;

use crate::{Device, Selection};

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
        }
    }
}

impl std::error::Error for Error {}

/// Why a batch failed on a device. It never holds a secret.
#[derive(Debug)]
pub(crate) enum Fault {
    /// The driver reported an error.
    Driver(String),
    /// The device reported success, but this shows that it computed wrongly.
    Wrong(&'static str),
}

impl Fault {
    pub fn driver(error: impl fmt::Display) -> Self {
        Self::Driver(error.to_string())
    }

    pub fn unless(holds: bool, otherwise: &'static str) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::Wrong(otherwise)) }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Driver(text) => text,
            Self::Wrong(text) => text,
        })
    }
}
