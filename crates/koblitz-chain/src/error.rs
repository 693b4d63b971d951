//! The one error type: a cause, and the place where it was found.

use std::{fmt, io};

use crate::text::printable;

/// The result of everything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system refused a read or a write.
    Io(io::ErrorKind),
    /// The data is malformed or damaged.
    Malformed,
    /// The data is sound, but does not cover everything that was asked for.
    Incomplete,
    /// The data exceeds a documented limit.
    Limit,
    /// The request does not fit the source: another network, say, or heights that it lacks.
    Mismatch,
    /// A node or an index cannot be used at the moment.
    Unavailable,
    /// The matcher failed.
    Engine,
    /// The caller cancelled the work.
    Cancelled,
}

/// A failure, with the file and the line or offset where they are known.
///
/// The message holds no secrets and no control characters.
#[derive(Clone, Debug)]
pub struct Error(Box<Inner>);

#[derive(Clone, Debug)]
struct Inner {
    kind: ErrorKind,
    cause: String,
    file: Option<String>,
    position: Option<Position>,
}

#[derive(Clone, Copy, Debug)]
enum Position {
    Line(u64),
    Offset(u64),
}

impl Error {
    /// An error with no place yet.
    pub fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self(Box::new(Inner { kind, cause: cause.to_string(), file: None, position: None }))
    }

    /// What sort of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub(crate) fn malformed(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Malformed, cause)
    }

    pub(crate) fn incomplete(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Incomplete, cause)
    }

    pub(crate) fn mismatch(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Mismatch, cause)
    }

    pub(crate) fn limit(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Limit, cause)
    }

    /// A fault in JSON text that starts on `first_line` of its file.
    pub(crate) fn from_json(error: &serde_json::Error, first_line: u64) -> Self {
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        Self::malformed(format!("bad JSON at column {}: {cause:.200}", error.column()))
            .at_line(first_line + (error.line() as u64).saturating_sub(1))
    }

    /// Names the file or URL, unless one is named already.
    pub(crate) fn in_file(mut self, name: impl fmt::Display) -> Self {
        self.0.file.get_or_insert_with(|| name.to_string());
        self
    }

    /// Gives the line, counted from 1, unless a position is known already.
    pub(crate) fn at_line(mut self, line: u64) -> Self {
        self.0.position.get_or_insert(Position::Line(line));
        self
    }

    /// Gives the byte offset, unless a position is known already.
    pub(crate) fn at_offset(mut self, offset: u64) -> Self {
        self.0.position.get_or_insert(Position::Offset(offset));
        self
    }

    /// Puts `what` in front of the cause.
    pub(crate) fn about(mut self, what: impl fmt::Display) -> Self {
        self.0.cause = format!("{what}: {}", self.0.cause);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.0.file {
            write!(f, "{}: ", printable(file))?;
        }
        match self.0.position {
            Some(Position::Line(line)) => write!(f, "line {line}: ")?,
            Some(Position::Offset(offset)) => write!(f, "offset {offset}: ")?,
            None => {}
        }
        f.write_str(&printable(&self.0.cause))
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(ErrorKind::Io(error.kind()), error)
    }
}
