//! The only way for a value that derives from a secret to become public.
//!
//! Each call gives its reason, and `docs/security.md` lists them. Under `--cfg koblitz_taint`
//! the calls tell the taint tracker; otherwise they cost nothing.
//!
//! While it works on a secret, an operation also holds a [`SteadyTiming`].

#[cfg(all(test, target_arch = "aarch64"))]
mod tests;

use subtle::Choice;

pub(crate) use crate::backend::steady::SteadyTiming;

/// Declares `value` public: from here on it may decide branches and addresses.
#[inline(always)]
pub(crate) fn declassify<T: Copy>(value: T) -> T {
    #[cfg(koblitz_taint)]
    let value = crate::backend::untaint(value);
    value
}

/// Declares a secret condition public.
#[inline(always)]
pub(crate) fn reveal(choice: Choice) -> bool {
    declassify(choice.unwrap_u8()) != 0
}
