//! The names of back ends, as every front end takes them.

use std::fmt;
use std::str::FromStr;

use koblitz::{Backend, BackendError};

use crate::device::Selection;

/// What a user's `backend` setting names. As text it is one of [`names`](Self::names).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hardware {
    /// `auto`: the front end's own choice.
    #[default]
    Auto,
    /// One of the CPU's back ends. `cpu` is the best that it has.
    Cpu(Backend),
    /// These devices. Parsing does not look for them.
    Gpu(Selection),
}

impl Hardware {
    /// Every name, whether or not this machine has the hardware.
    pub fn names() -> impl Iterator<Item = &'static str> {
        ["auto", "cpu"].iter().chain(Selection::NAMES).chain(Backend::NAMES).copied()
    }

    /// The CPU's back end, which also works beside a GPU.
    pub fn backend(self) -> Backend {
        if let Self::Cpu(backend) = self { backend } else { Backend::best() }
    }
}

impl fmt::Display for Hardware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.pad("auto"),
            Self::Cpu(backend) => backend.fmt(f),
            Self::Gpu(selection) => selection.fmt(f),
        }
    }
}

impl FromStr for Hardware {
    type Err = HardwareError;

    fn from_str(name: &str) -> Result<Self, HardwareError> {
        match (name, name.parse()) {
            ("auto", _) => Ok(Self::Auto),
            ("cpu", _) => Ok(Self::Cpu(Backend::best())),
            (_, Ok(selection)) => Ok(Self::Gpu(selection)),
            _ => name.parse().map(Self::Cpu).map_err(HardwareError),
        }
    }
}

/// A name that is unknown, or that this CPU lacks. The message does not repeat an unknown one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HardwareError(BackendError);

impl fmt::Display for HardwareError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 != BackendError::Unknown {
            return self.0.fmt(f);
        }
        write!(f, "backend must be one of {}", Hardware::names().collect::<Vec<_>>().join(", "))
    }
}

impl std::error::Error for HardwareError {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_parses_or_is_said_to_be_missing() {
        for name in Hardware::names().filter(|&name| name != "cpu") {
            match name.parse::<Hardware>() {
                Ok(hardware) => assert_eq!(hardware.to_string(), name),
                Err(error) => assert!(error.to_string().starts_with("this CPU lacks")),
            }
        }
        assert_eq!("cpu".parse(), Ok(Hardware::Cpu(Backend::best())));
        let message = "abacus".parse::<Hardware>().unwrap_err().to_string();
        assert!(message.ends_with("portable") && !message.contains("abacus"), "{message}");
    }
}
