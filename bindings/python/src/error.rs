//! Errors as exceptions.

use std::{fmt, io};

use koblitz_chain::{ErrorKind, Hint};
use pyo3::PyErr;
use pyo3::exceptions::PyException;

pyo3::create_exception!(koblitz, Error, PyException, "Bad input, or work that could not be done.");

pub fn raise(error: impl fmt::Display) -> PyErr {
    Error::new_err(error.to_string())
}

/// A height or a label.
pub fn small(number: i64, what: &str) -> Result<u32, PyErr> {
    number.try_into().map_err(|_| raise(format!("{what} must be from 0 to {}", u32::MAX)))
}

/// What the operating system refused becomes the `OSError` that Python has for it.
pub fn raise_chain(error: koblitz_chain::Error) -> PyErr {
    let message = error.describe(arguments);
    match error.kind() {
        ErrorKind::Io(kind) => io::Error::new(kind, message).into(),
        _ => raise(message),
    }
}

/// A hint in the words of this package, or `None` if it names no argument.
fn arguments(hint: Hint) -> Option<String> {
    Some(match hint {
        Hint::Range => "from_height and to_height".into(),
        Hint::StartAt(height) => format!("from_height={height}"),
        Hint::Spent => "spent=".into(),
        Hint::Cookie => "cookie=".into(),
        Hint::AllowFee(fee) => format!("max_fee={fee}"),
        Hint::SweepInParts(coins) => format!("max_coins={coins}"),
        _ => return None,
    })
}
