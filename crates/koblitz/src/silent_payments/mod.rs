//! Silent payments (BIP-352).

#[cfg(feature = "alloc")]
mod scan;
#[cfg(feature = "alloc")]
mod tweak;

#[cfg(feature = "alloc")]
pub use {scan::*, tweak::*};
