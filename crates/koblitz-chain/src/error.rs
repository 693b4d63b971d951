//! The one error type: a cause, and the place where it was found.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::{fmt, io};

use crate::Hint;
use crate::secret::hide_secrets;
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
    hint: Option<Hint>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

// The source is never changed, so a panic cannot leave it half-written.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

#[derive(Clone, Copy, Debug)]
enum Position {
    Line(u64),
    Offset(u64),
}

impl Error {
    /// An error with no place yet.
    pub fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        let cause = cause.to_string();
        Self(Box::new(Inner { kind, cause, file: None, position: None, hint: None, source: None }))
    }

    /// An error with the message of `source`, which must hold no secret.
    #[doc(hidden)]
    pub fn caused_by(
        kind: ErrorKind,
        source: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        let mut error = Self::new(kind, &source);
        error.0.source = Some(Arc::new(source));
        error
    }

    /// Names the setting that the text `<hint>` in the cause stands for.
    #[doc(hidden)]
    pub fn with_hint(mut self, hint: Hint) -> Self {
        self.0.hint = Some(hint);
        self
    }

    /// The setting that the message refers to, if any.
    pub fn hint(&self) -> Option<Hint> {
        self.0.hint
    }

    /// The message, with its hint as `word` puts it, or in neutral words if that gives `None`.
    pub fn describe(&self, word: impl FnOnce(Hint) -> Option<String>) -> String {
        let file = self.0.file.as_ref().map(|file| format!("{file}: "));
        let position = self.0.position.map(|position| match position {
            Position::Line(line) => format!("line {line}: "),
            Position::Offset(offset) => format!("offset {offset}: "),
        });
        let cause = match self.0.hint {
            Some(hint) => self.0.cause.replace("<hint>", &word(hint).unwrap_or(hint.to_string())),
            None => self.0.cause.clone(),
        };
        let text = file.unwrap_or_default() + &position.unwrap_or_default() + &cause;
        printable(&text).into_owned()
    }

    /// The same failure, as another sort.
    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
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

    /// Names the file or URL, unless one is named already. What looks like a key is left out.
    #[doc(hidden)]
    pub fn in_file(mut self, name: impl fmt::Display) -> Self {
        self.0.file.get_or_insert_with(|| {
            let name = name.to_string();
            hide_secrets(&name, &name)
        });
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
    #[doc(hidden)]
    pub fn about(mut self, what: impl fmt::Display) -> Self {
        self.0.cause = format!("{what}: {}", self.0.cause);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe(|_| None))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::caused_by(ErrorKind::Io(error.kind()), error)
    }
}
