//! Arm's mode for data-independent timing (DIT).
//!
//! While a thread's DIT bit is set, the CPU promises that the instructions which we use take the
//! same time for all data, and Apple's M3 and later stop prefetching what looks like a pointer.

use core::marker::PhantomData;

use super::features::Feature;

/// Keeps the DIT bit set until it is dropped, and then leaves the bit as it found it. On a CPU
/// without the bit it does nothing. An operation on secrets holds one from start to end.
#[must_use = "the bit is restored when this is dropped"]
pub struct SteadyTiming {
    was_clear: bool,
    /// The bit belongs to a thread.
    not_send: PhantomData<*const ()>,
}

impl SteadyTiming {
    #[inline(always)]
    pub fn enter() -> Self {
        let was_clear = bit() == Some(false);
        if was_clear {
            // SAFETY: `bit` found it.
            unsafe { set_bit(true) };
        }
        Self { was_clear, not_send: PhantomData }
    }
}

impl Drop for SteadyTiming {
    #[inline(always)]
    fn drop(&mut self) {
        if self.was_clear {
            // SAFETY: `enter` found it.
            unsafe { set_bit(false) };
        }
    }
}

// S3_3_C4_C2_5 is the register DIT, under the name that assemblers take without a target feature.

/// The bit, or `None` if this CPU has none.
#[inline(always)]
pub fn bit() -> Option<bool> {
    Feature::Dit.is_present().then(|| {
        #[cfg_attr(not(target_arch = "aarch64"), expect(unused_mut))]
        let mut register = 0_u64;
        #[cfg(target_arch = "aarch64")]
        // SAFETY: this CPU has the register, and reading it has no effect.
        unsafe {
            core::arch::asm!("mrs {}, S3_3_C4_C2_5", inout(reg) register, options(nostack, preserves_flags));
        }
        register != 0
    })
}

/// To the compiler this touches memory, so no call with side effects moves across it. A few inlined
/// instructions at the edge of an operation still may.
///
/// # Safety
/// The CPU must have the bit.
#[inline(always)]
#[cfg_attr(not(target_arch = "aarch64"), expect(unused_variables))]
unsafe fn set_bit(on: bool) {
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the caller vouches for the register, which changes nothing but timing.
    unsafe {
        use core::arch::asm;
        asm!("msr S3_3_C4_C2_5, {}", in(reg) u64::from(on) << 24, options(nostack, preserves_flags));
        if on {
            // Without a barrier, the work that follows could start before the bit takes effect.
            asm!("dsb nsh", "isb", options(nostack, preserves_flags));
        }
    }
}

/// Shows tests under which state of the bit the arithmetic ran.
#[cfg(all(test, target_arch = "aarch64"))]
pub mod probe {
    extern crate std;
    use core::cell::Cell;

    std::thread_local!(static COUNTS: Cell<Option<[usize; 2]>> = const { Cell::new(None) });

    /// Called for each mask that constant-time code makes.
    #[inline(never)]
    pub fn record() {
        if let Some(mut counts) = COUNTS.get()
            && let Some(on) = super::bit()
        {
            counts[usize::from(on)] += 1;
            COUNTS.set(Some(counts));
        }
    }

    /// How many masks `operation` made with the bit clear, and with it set.
    pub fn count<T>(operation: impl FnOnce() -> T) -> (T, [usize; 2]) {
        COUNTS.set(Some([0; 2]));
        (operation(), COUNTS.take().expect("it was set above"))
    }
}
