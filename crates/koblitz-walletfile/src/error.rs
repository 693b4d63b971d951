//! Why a file was refused.

use std::fmt;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// What was found in a file, and what to do about it. It quotes no value from the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    line: Option<u64>,
    cause: String,
}

impl Error {
    pub(crate) fn new(cause: impl fmt::Display) -> Self {
        Self { line: None, cause: cause.to_string() }
    }

    /// Puts the name of a field in front of the cause.
    pub(crate) fn about(self, field: &str) -> Self {
        Self { cause: format!("{field}: {}", self.cause), ..self }
    }

    pub(crate) fn at_line(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
    }

    /// Gives the line on which `part`, a slice of `text`, starts.
    pub(crate) fn at(self, text: &str, part: &str) -> Self {
        let before = &text[..part.as_ptr().addr() - text.as_ptr().addr()];
        self.at_line(1 + before.matches('\n').count() as u64)
    }

    /// The line, counted from 1, if the fault lies in one.
    pub fn line(&self) -> Option<u64> {
        self.line
    }

    /// The message without its line.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

impl std::error::Error for Error {}
