//! Why a server could not start.

use std::{fmt, io};

use koblitz_chain::{ErrorKind, Hint};

/// A fault in the configuration, or in something that it names. The message holds no secrets.
///
/// It converts to a [`koblitz_chain::Error`], with which a front end can word the hint its own way.
#[derive(Clone, Debug)]
pub struct Error(koblitz_chain::Error);

impl Error {
    /// What sort of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind()
    }

    /// The setting that the message refers to, if any.
    pub fn hint(&self) -> Option<Hint> {
        self.0.hint()
    }

    /// A setting that cannot be used.
    pub(crate) fn new(cause: impl fmt::Display) -> Self {
        Self(koblitz_chain::Error::new(ErrorKind::Malformed, cause))
    }

    pub(crate) fn at(place: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self::new(cause).about(place)
    }

    pub(crate) fn about(self, place: impl fmt::Display) -> Self {
        Self(self.0.about(place))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source()
    }
}

impl From<koblitz_chain::Error> for Error {
    fn from(error: koblitz_chain::Error) -> Self {
        Self(error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self(error.into())
    }
}

impl From<Error> for koblitz_chain::Error {
    fn from(error: Error) -> Self {
        error.0
    }
}
