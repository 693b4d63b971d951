//! Descriptor errors. They hold a position and fixed text, so they cannot leak a key.

use core::fmt;

use super::Outline;

/// The part of a descriptor that is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DescriptorErrorKind {
    /// The text exceeds the size limit.
    TooLong,
    /// A character, bracket or argument is out of place.
    Syntax,
    /// The checksum after `#` is malformed or does not match.
    Checksum,
    /// A key is invalid, or is of a kind that is not allowed in its place.
    Key,
    /// A key origin or derivation path is invalid.
    Path,
    /// Keys are for different networks.
    MixedNetworks,
    /// An annotation after `?` is invalid.
    Annotation,
}

impl DescriptorErrorKind {
    /// A fault at the start of `place`, which must be a slice of the descriptor's outline.
    pub(super) fn at<'a>(self, place: &'a str, cause: &'static str) -> Flaw<'a> {
        Flaw { place, kind: self, cause }
    }
}

pub(super) struct Flaw<'a> {
    place: &'a str,
    kind: DescriptorErrorKind,
    cause: &'static str,
}

impl Flaw<'_> {
    pub(super) fn locate(self, outline: &Outline) -> DescriptorError {
        DescriptorError { position: outline.offset(self.place), kind: self.kind, cause: self.cause }
    }
}

/// Where and why a descriptor was refused. It never holds any part of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DescriptorError {
    position: usize,
    kind: DescriptorErrorKind,
    cause: &'static str,
}

impl DescriptorError {
    pub(super) fn too_long(position: usize, cause: &'static str) -> Self {
        Self { position, kind: DescriptorErrorKind::TooLong, cause }
    }

    /// The byte offset at which the faulty part starts. Messages count from 1 instead.
    pub fn position(&self) -> usize {
        self.position
    }

    /// The part that is at fault.
    pub fn kind(&self) -> DescriptorErrorKind {
        self.kind
    }
}

impl fmt::Display for DescriptorError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "invalid descriptor at character {}: {}", self.position + 1, self.cause)
    }
}

impl core::error::Error for DescriptorError {}
