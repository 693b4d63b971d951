//! Wiping the stack, on which the compiler leaves copies of keys and nonces. libsecp256k1 leaves
//! none, so a program that switches must not find any. `tests/test_stack.py` checks the depths.

use std::ffi::c_int;

use koblitz::zeroize::optimization_barrier;

/// Covers a negation. The quickest calls would be slower than libsecp256k1's if they wiped more.
pub const TINY: usize = 192;
/// Covers sums and products of secret keys.
pub const SHALLOW: usize = 384;
/// Covers every call that multiplies a point by a secret.
pub const DEEP: usize = 10 << 10;

/// As `pointer::status`, and then zeroes the `DEPTH` bytes of stack in which `body` ran.
#[inline(always)]
pub fn wiping<const DEPTH: usize>(body: impl FnOnce() -> Option<()>) -> c_int {
    #[inline(never)]
    fn run(body: impl FnOnce() -> Option<()>) -> c_int {
        body().is_some().into()
    }

    #[inline(never)]
    fn wipe<const DEPTH: usize>() {
        let zeros = [0_u8; DEPTH];
        optimization_barrier(&zeros);
    }

    let result = run(body);
    wipe::<DEPTH>();
    result
}
