//! Errors as exceptions.

use std::{fmt, io};

use koblitz_chain::ErrorKind;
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
    let message = (error.to_string())
        .replace("--from and --to", "from_height and to_height")
        .replace("--from ", "from_height=")
        .replace("--spent", "spent=")
        .replace("--cookie", "cookie=");
    match error.kind() {
        ErrorKind::Io(kind) => io::Error::new(kind, message).into(),
        _ => raise(message),
    }
}
