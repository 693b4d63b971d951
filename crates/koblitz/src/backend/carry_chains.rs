//! Four-limb sums and differences in Arm assembly.
//!
//! There the compiler computes each carry by a comparison, and has been seen to branch on it.

use core::arch::asm;

/// Defines a function that gives the result, and whether it wrapped.
macro_rules! chain {
    ($name:ident, $first:literal, $next:literal, $wrapped:literal) => {
        #[inline(always)]
        pub fn $name(a: &[u64], b: &[u64]) -> ([u64; 4], bool) {
            let (mut out, wrapped): (_, u64);
            out = [a[0], a[1], a[2], a[3]];
            // SAFETY: it changes only its outputs and the flags.
            unsafe {
                asm!(
                    concat!($first, " {0}, {0}, {4}"),
                    concat!($next, " {1}, {1}, {5}"),
                    concat!($next, " {2}, {2}, {6}"),
                    concat!($next, " {3}, {3}, {7}"),
                    concat!("cset {8}, ", $wrapped),
                    inout(reg) out[0], inout(reg) out[1], inout(reg) out[2], inout(reg) out[3],
                    in(reg) b[0], in(reg) b[1], in(reg) b[2], in(reg) b[3],
                    lateout(reg) wrapped,
                    options(pure, nomem, nostack),
                );
            }
            (out, wrapped != 0)
        }
    };
}

chain!(add, "adds", "adcs", "cs");
chain!(sub, "subs", "sbcs", "cc");
