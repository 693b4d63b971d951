//! The portable back end's products with MULX, ADCX and ADOX: two carry chains at once.
//!
//! Each kernel is straight-line code that reads only fixed offsets of its arguments.

use core::arch::asm;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::lanes::FOLD;
use super::limbs::{U256, opaque};

cpufeatures::new!(has_adx, "adx", "bmi2");

/// Set by the first product, if the CPU has the instructions. Each product tests it, which costs
/// less than a second copy of all formulas would.
// The taint check sets it in the binary, which holds no bytes for zeroed statics.
#[cfg_attr(koblitz_taint, unsafe(link_section = ".data"))]
static CONFIRMED: AtomicBool = AtomicBool::new(false);

/// Proof that the CPU has ADX and BMI2.
#[derive(Clone, Copy)]
struct Adx(());

/// `plain` computes the same on any CPU.
#[inline(always)]
pub fn product(a: &U256, b: &U256, plain: impl FnOnce() -> U256) -> U256 {
    match Adx::confirmed() {
        Some(cpu) => cpu.product(a, b),
        None => without_adx(plain),
    }
}

#[inline(always)]
pub fn self_product(a: &U256, plain: impl FnOnce() -> U256) -> U256 {
    match Adx::confirmed() {
        Some(cpu) => cpu.self_product(a),
        None => without_adx(plain),
    }
}

#[inline(always)]
fn without_adx(plain: impl FnOnce() -> U256) -> U256 {
    #[cold]
    #[inline(never)]
    fn call(plain: impl FnOnce() -> U256) -> U256 {
        if has_adx::get() {
            CONFIRMED.store(true, Relaxed);
        }
        plain()
    }
    // Both paths must meet in registers. Meeting in memory, wide copies wait for narrow stores.
    let [a, b, c, d] = call(plain);
    [opaque(a), opaque(b), opaque(c), opaque(d)]
}

/// Adds `rdx · source` to the limbs `low` and `high`, on the overflow and carry chains.
#[rustfmt::skip]
macro_rules! accumulate {
    ($source:literal, $low:literal, $high:literal) => {
        concat!(
            "mulx {hi}, {lo}, ", $source, "\n",
            "adox {", $low, "}, {lo}\n",
            "adcx {", $high, "}, {hi}\n",
        )
    };
}

/// Adds `rdx · b` to four limbs and writes a fifth.
#[rustfmt::skip]
macro_rules! row {
    ($r0:literal, $r1:literal, $r2:literal, $r3:literal, $top:literal) => {
        concat!(
            "xor {", $top, ":e}, {", $top, ":e}\n",
            accumulate!("[{b}]", $r0, $r1),
            accumulate!("[{b} + 8]", $r1, $r2),
            accumulate!("[{b} + 16]", $r2, $r3),
            "mulx {hi}, {lo}, [{b} + 24]\n",
            "adox {", $r3, "}, {lo}\n",
            "adcx {hi}, {", $top, "}\n",
            "adox {", $top, "}, {hi}\n",
        )
    };
}

/// Folds r4..r7 into r0..r3, as `portable::reduce` does. `b` serves as zero.
#[rustfmt::skip]
macro_rules! reduce {
    () => {
        concat!(
            "mov rdx, {fold}\n",
            "xor {b:e}, {b:e}\n",
            accumulate!("{r4}", "r0", "r1"),
            accumulate!("{r5}", "r1", "r2"),
            accumulate!("{r6}", "r2", "r3"),
            "mulx {r4}, {lo}, {r7}\n",
            "adox {r3}, {lo}\n",
            "adcx {r4}, {b}\n",
            "adox {r4}, {b}\n",
            // r4 is now the fifth limb, below 2^33, so this product is below 2^66.
            "mulx {hi}, {lo}, {r4}\n",
            "add {r0}, {lo}\n",
            "adc {r1}, {hi}\n",
            "adc {r2}, {b}\n",
            "adc {r3}, {b}\n",
            // After a carry the sum is below 2^66, so one more FOLD stops at the second limb.
            "cmovnc rdx, {b}\n",
            "add {r0}, rdx\n",
            "adc {r1}, {b}\n",
        )
    };
}

/// Runs `lines`, which leave a 512-bit product in r0..r7, and reduces it.
/// On entry r7 points to the first operand and `b` to the second.
macro_rules! kernel {
    ($a:expr, $b:expr, $($lines:expr),* $(,)?) => {{
        let (r0, r1, r2, r3);
        // SAFETY: `Adx` proves the instructions exist. The code reads 32 bytes behind each of two
        // references, writes no memory, and declares every register that it changes.
        unsafe {
            asm!(
                $($lines),*, reduce!(),
                fold = const FOLD,
                r0 = out(reg) r0, r1 = out(reg) r1, r2 = out(reg) r2, r3 = out(reg) r3,
                r4 = out(reg) _, r5 = out(reg) _, r6 = out(reg) _,
                r7 = inout(reg) $a.as_ptr() => _, b = inout(reg) $b.as_ptr() => _,
                lo = out(reg) _, hi = out(reg) _, out("rdx") _,
                options(pure, readonly, nostack),
            );
        }
        [r0, r1, r2, r3]
    }};
}

impl Adx {
    #[inline(always)]
    fn confirmed() -> Option<Self> {
        CONFIRMED.load(Relaxed).then_some(Self(()))
    }

    #[inline(always)]
    fn product(self, a: &U256, b: &U256) -> U256 {
        kernel!(
            a,
            b,
            "mov rdx, [{r7}]",
            "mulx {r1}, {r0}, [{b}]",
            "mulx {r2}, {lo}, [{b} + 8]",
            "add {r1}, {lo}",
            "mulx {r3}, {lo}, [{b} + 16]",
            "adc {r2}, {lo}",
            "mulx {r4}, {lo}, [{b} + 24]",
            "adc {r3}, {lo}",
            "adc {r4}, 0",
            "mov rdx, [{r7} + 8]",
            row!("r1", "r2", "r3", "r4", "r5"),
            "mov rdx, [{r7} + 16]",
            row!("r2", "r3", "r4", "r5", "r6"),
            "mov rdx, [{r7} + 24]",
            row!("r3", "r4", "r5", "r6", "r7"),
        )
    }

    #[inline(always)]
    fn self_product(self, a: &U256) -> U256 {
        kernel!(
            a,
            a,
            // The six products off the diagonal, into r1..r6.
            "mov rdx, [{b}]",
            "mulx {r2}, {r1}, [{b} + 8]",
            "mulx {r3}, {lo}, [{b} + 16]",
            "mulx {r4}, {hi}, [{b} + 24]",
            "xor {r7:e}, {r7:e}",
            "adcx {r2}, {lo}",
            "adcx {r3}, {hi}",
            "mov rdx, [{b} + 8]",
            accumulate!("[{b} + 16]", "r3", "r4"),
            "mulx {r5}, {lo}, [{b} + 24]",
            "adox {r4}, {lo}",
            "mov rdx, [{b} + 16]",
            "mulx {r6}, {lo}, [{b} + 24]",
            "adcx {r5}, {r7}",
            "adox {r5}, {lo}",
            "adox {r6}, {r7}",
            // Double them on the carry chain, and add the squares on the overflow chain.
            "mov rdx, [{b}]",
            "mulx {hi}, {r0}, rdx",
            "xor {r7:e}, {r7:e}",
            "adcx {r1}, {r1}",
            "adox {r1}, {hi}",
            "mov rdx, [{b} + 8]",
            "mulx {hi}, {lo}, rdx",
            "adcx {r2}, {r2}",
            "adox {r2}, {lo}",
            "adcx {r3}, {r3}",
            "adox {r3}, {hi}",
            "mov rdx, [{b} + 16]",
            "mulx {hi}, {lo}, rdx",
            "adcx {r4}, {r4}",
            "adox {r4}, {lo}",
            "adcx {r5}, {r5}",
            "adox {r5}, {hi}",
            "mov rdx, [{b} + 24]",
            "mulx {hi}, {lo}, rdx",
            "adcx {r6}, {r6}",
            "adox {r6}, {lo}",
            "adcx {r7}, {r7}",
            "adox {r7}, {hi}",
        )
    }
}
