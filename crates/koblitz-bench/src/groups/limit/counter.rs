//! Counts the instructions that a closure really executes, by single-stepping it.
//!
//! The trap flag raises a signal before each instruction, and the handler reads its opcode. This
//! needs no performance counters, which virtual machines often lack, and costs microseconds a step.
#![allow(unsafe_code)]

use std::arch::asm;
use std::cell::Cell;
use std::ffi::{c_int, c_void};

use anyhow::{Result, ensure};

use super::multiplier::{Multiplier, PER_TURN};

const TRAP_FLAG: i64 = 1 << 8;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Count {
    pub instructions: u64,
    pub multiplications: u64,
}

thread_local! {
    static STATE: Cell<Option<(Multiplier, Count)>> = const { Cell::new(None) };
}

/// The opcode map, mandatory prefix and opcode of a VEX or EVEX instruction. `byte` is asked only
/// for bytes that belong to the instruction.
fn vector_opcode(byte: impl Fn(usize) -> u8) -> Option<[u8; 3]> {
    match byte(0) {
        0xc5 => Some([1, byte(1) & 3, byte(2)]),
        0xc4 => Some([byte(1) & 31, byte(2) & 3, byte(3)]),
        0x62 => Some([byte(1) & 7, byte(2) & 3, byte(4)]),
        _ => None,
    }
}

extern "C" fn on_step(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    let Some((multiplier, mut count)) = STATE.get() else { return };
    // SAFETY: the kernel passes the interrupted thread's context, whose RIP points at the next
    // instruction, in readable code.
    let opcode = unsafe {
        let registers = &(*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
        vector_opcode(|at| *(registers[libc::REG_RIP as usize] as *const u8).add(at))
    };
    count.instructions += 1;
    count.multiplications += u64::from(opcode.is_some_and(|opcode| multiplier.is(opcode)));
    STATE.set(Some((multiplier, count)));
}

/// Includes a few instructions of its own, so only differences between counts are exact.
#[inline(never)]
fn count(multiplier: Multiplier, work: &mut dyn FnMut()) -> Count {
    STATE.set(Some((multiplier, Count::default())));
    // SAFETY: the handler touches only its thread's counter. It stays installed, so no trap can
    // find it missing. The blocks change only the trap flag, and leave the stack as it was.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_step as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        assert_eq!(libc::sigaction(libc::SIGTRAP, &action, std::ptr::null_mut()), 0);
        asm!("pushfq", "or qword ptr [rsp], {}", "popfq", const TRAP_FLAG);
        work();
        asm!("pushfq", "and qword ptr [rsp], {}", "popfq", const !TRAP_FLAG);
    }
    STATE.take().expect("set above").1
}

/// What `work(2 * size)` executes beyond `work(size)`.
pub fn extra(multiplier: Multiplier, size: usize, mut work: impl FnMut(usize)) -> Count {
    let [small, large] = [size, 2 * size].map(|size| count(multiplier, &mut || work(size)));
    Count {
        instructions: large.instructions.saturating_sub(small.instructions),
        multiplications: large.multiplications.saturating_sub(small.multiplications),
    }
}

/// Counts a loop whose length we know.
pub fn check(multiplier: Multiplier) -> Result<()> {
    let counted = extra(multiplier, 100, |turns| _ = multiplier.run(turns as u64));
    let multiplications = 100 * PER_TURN as u64;
    let known = Count { instructions: multiplications + 200, multiplications };
    ensure!(counted == known, "the counter gave {counted:?} for a loop of {known:?}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use koblitz::Backend;

    use super::*;

    #[test]
    fn each_multiplier_is_counted_and_no_other() {
        let all: Vec<_> = Backend::available().filter_map(Multiplier::of).collect();
        all.iter().for_each(|&multiplier| check(multiplier).unwrap());
        if let [vector, .., scalar] = all[..] {
            let counted = extra(vector, 10, |turns| _ = scalar.run(turns as u64));
            assert_eq!(counted, Count { instructions: 140, multiplications: 0 });
        }
    }
}
