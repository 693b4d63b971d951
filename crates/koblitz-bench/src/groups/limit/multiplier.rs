//! Loops that do nothing but independent multiplications.
#![allow(unsafe_code)]

use std::arch::asm;

use koblitz::Backend;

/// Multiplications in one turn of a loop: enough to hide the latency on two ports.
pub const PER_TURN: usize = 12;
const FACTORS: [u64; 2] = [40_503, 65_521];

/// The instruction that a back end multiplies with. A value exists only if the CPU has it.
#[derive(Clone, Copy)]
pub struct Multiplier(Kind);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Ifma512,
    Ifma256Evex,
    Ifma256Vex,
    Avx512,
    Avx2,
    Mulx,
}

/// Runs `$op` into each of the registers 0 to 11, from 14 and 15, and returns a lane of the last.
macro_rules! vector_loop {
    ($turns:ident, $op:literal, $register:literal) => {{
        let result: u64;
        // SAFETY: a `Multiplier` shows that the CPU has the instruction. The block touches no
        // memory, and only registers that it declares.
        unsafe {
            asm!(
                "vzeroall",
                "vmovq xmm14, rsi",
                "vmovq xmm15, rdx",
                "2:",
                ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11",
                concat!($op, " ", $register, "\\n, ", $register, "14, ", $register, "15"),
                ".endr",
                "dec rcx",
                "jnz 2b",
                "vmovq rax, xmm11",
                "vzeroupper",
                in("rsi") FACTORS[0], in("rdx") FACTORS[1], in("rcx") $turns,
                lateout("rax") result,
                clobber_abi("C"),
                options(nomem, nostack),
            )
        };
        result
    }};
}

impl Multiplier {
    /// `None` for the portable back end on a CPU without MULX and ADX.
    pub fn of(backend: Backend) -> Option<Self> {
        let has = |name| Backend::cpu_features().any(|feature| feature == (name, true));
        Some(Self(match backend.name() {
            "ifma512" => Kind::Ifma512,
            "ifma256" if has("avx512ifma") && has("avx512vl") => Kind::Ifma256Evex,
            "ifma256" => Kind::Ifma256Vex,
            "avx512" => Kind::Avx512,
            "avx2" => Kind::Avx2,
            _ if has("bmi2") && has("adx") => Kind::Mulx,
            _ => return None,
        }))
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            Kind::Ifma512 => "vpmadd52 on 512 bits",
            Kind::Ifma256Evex | Kind::Ifma256Vex => "vpmadd52 on 256 bits",
            Kind::Avx512 => "vpmuludq on 512 bits",
            Kind::Avx2 => "vpmuludq on 256 bits",
            Kind::Mulx => "mulx",
        }
    }

    /// Whether the instruction with this opcode map, mandatory prefix and opcode is one of its kind.
    pub fn is(self, opcode: [u8; 3]) -> bool {
        match self.0 {
            Kind::Avx512 | Kind::Avx2 => opcode == [1, 1, 0xf4],
            Kind::Mulx => opcode == [2, 3, 0xf6],
            _ => matches!(opcode, [2, 1, 0xb4 | 0xb5]),
        }
    }

    /// What [`run`](Self::run) must return. IFMA adds each product to the last.
    pub fn expected(self, turns: u64) -> u64 {
        let adds = matches!(self.0, Kind::Ifma512 | Kind::Ifma256Evex | Kind::Ifma256Vex);
        FACTORS[0] * FACTORS[1] * if adds { turns } else { 1 }
    }

    /// Executes `turns` times [`PER_TURN`] multiplications.
    pub fn run(self, turns: u64) -> u64 {
        assert!(turns > 0);
        match self.0 {
            Kind::Ifma512 => vector_loop!(turns, "vpmadd52luq", "zmm"),
            Kind::Ifma256Evex => vector_loop!(turns, "{{evex}} vpmadd52luq", "ymm"),
            Kind::Ifma256Vex => vector_loop!(turns, "{{vex}} vpmadd52luq", "ymm"),
            Kind::Avx512 => vector_loop!(turns, "vpmuludq", "zmm"),
            Kind::Avx2 => vector_loop!(turns, "vpmuludq", "ymm"),
            Kind::Mulx => {
                let result: u64;
                // SAFETY: as in `vector_loop`.
                unsafe {
                    asm!(
                        "2:", ".rept 12", "mulx r8, rax, rsi", ".endr", "dec rcx", "jnz 2b",
                        in("rsi") FACTORS[0], in("rdx") FACTORS[1], in("rcx") turns,
                        lateout("rax") result,
                        clobber_abi("C"),
                        options(nomem, nostack),
                    )
                };
                result
            }
        }
    }
}
