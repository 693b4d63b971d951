//! Blocks and their spent outputs, to tweak rows.

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Watched;
