//! What the command line says about how to run.

use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Full,
    /// One pass over small inputs.
    Quick,
    /// A flame graph of one row.
    Profile,
}

#[derive(Clone)]
pub struct Settings {
    pub mode: Mode,
    pub binary: Option<PathBuf>,
    pub rows: Option<usize>,
    pub plant_error: bool,
}
