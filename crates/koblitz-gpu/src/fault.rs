//! Why a device could not finish a batch.

use std::fmt;

/// It never holds a secret.
#[derive(Debug)]
pub enum DeviceFault {
    /// The driver reported an error.
    Driver(String),
    /// The batch needs more memory than is free. Input decides that, so the device is not to blame.
    NoRoom,
    /// The device reported success, but this shows that it computed wrongly.
    Wrong(&'static str),
}

impl DeviceFault {
    pub fn driver(error: impl fmt::Display) -> Self {
        Self::Driver(error.to_string())
    }

    pub fn unless(holds: bool, otherwise: &'static str) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::Wrong(otherwise)) }
    }
}

impl fmt::Display for DeviceFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Driver(text) => text,
            Self::NoRoom => "it has no memory free for this batch",
            Self::Wrong(text) => text,
        })
    }
}
