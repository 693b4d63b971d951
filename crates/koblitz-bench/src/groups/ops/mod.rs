//! Single operations.

mod arithmetic;
mod hashes;
mod keys;
pub mod signatures;

use crate::harness::Group;

pub const GROUP: Group = Group {
    name: "ops",
    about: "single signatures, keys, contexts, hashes, and point and field arithmetic",
    rows: |suite| {
        signatures::rows(suite)?;
        keys::rows(suite)?;
        hashes::rows(suite)?;
        arithmetic::rows(suite)
    },
};
