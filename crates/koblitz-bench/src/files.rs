//! Where the checkout is, and writing to it.

use std::path::Path;

use anyhow::{Context, Result};

/// The root of the checkout that this program was built from.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("it is crates/koblitz-bench")
}

pub fn write(path: &Path, text: impl AsRef<[u8]>) -> Result<()> {
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}
