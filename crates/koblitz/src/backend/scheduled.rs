//! The assembly that the build script wrote: a list of routines for each instruction set.

use super::lanes::Routine;

/// Wraps straight-line code. The registers are those that `build/assembly/emit.rs` expects.
#[allow(unused_macros, reason = "the lists are empty if assembly is turned off")]
macro_rules! routine {
    ($name:literal, $file:literal, $word:ident, $lanes:literal,
     words: $words:expr, spills: $spills:literal, constants: [$($constant:literal),*]) => {{
        // The assembler needs no target features. With them, a call through a pointer would be
        // inlined despite this attribute, and the compiler takes the code for one instruction.
        #[inline(never)]
        unsafe fn scheduled(state: *mut (), shared: *mut (), first: *const (), second: *const ()) {
            #[repr(align(64))]
            struct Aligned<T>(T);
            static CONSTANTS: &Aligned<[[u64; $lanes]; [$($constant as u64),*].len()]> =
                &Aligned([$([$constant; $lanes]),*]);
            let mut spills = core::mem::MaybeUninit::<[super::vectors::$word; $spills]>::uninit();
            // SAFETY: the caller vouches for the features and the arguments. The code reads a spill
            // only after writing it, and changes only vector and mask registers.
            unsafe {
                core::arch::asm!(
                    include_str!(concat!(env!("OUT_DIR"), "/", $file)),
                    "vzeroupper",
                    in("rdi") state,
                    in("rsi") shared,
                    in("rdx") first,
                    in("rcx") second,
                    in("r8") &raw const CONSTANTS.0,
                    in("rax") spills.as_mut_ptr(),
                    clobber_abi("sysv64"),
                    options(raw, nostack, preserves_flags),
                );
            }
        }
        Routine { name: $name, words: $words, code: scheduled }
    }};
}

include!(concat!(env!("OUT_DIR"), "/routines.rs"));
