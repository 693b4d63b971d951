//! Ctrl-C and SIGTERM.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use koblitz_chain::{Cancel, Result};
use signal_hook::consts::{SIGINT, SIGTERM};

/// The first signal lets a command save what it has. A second ends the process at once.
pub fn cancel_on_signal() -> Result<Cancel> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, flag.clone())?;
        signal_hook::flag::register(signal, flag.clone())?;
    }
    Ok(flag.into())
}
