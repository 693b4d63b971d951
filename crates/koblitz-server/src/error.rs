//! Why a server could not start.

use std::fmt;

use koblitz_chain::internals::printable;

/// A fault in the configuration, or in something that it names. The message holds no secrets.
#[derive(Clone, Debug)]
pub struct Error(String);

impl Error {
    pub(crate) fn new(cause: impl fmt::Display) -> Self {
        Self(cause.to_string())
    }

    pub(crate) fn at(place: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self(format!("{place}: {cause}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.0))
    }
}

impl std::error::Error for Error {}

impl From<koblitz_chain::Error> for Error {
    fn from(error: koblitz_chain::Error) -> Self {
        Self::new(error)
    }
}
