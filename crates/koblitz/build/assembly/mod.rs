//! Turns kernels into straight-line x86-64 assembly.
//!
//! The compiler keeps the products of a formula apart and spills badly. So each formula runs here
//! on a word that records its operations (`tape`). They are put in an order that keeps the
//! multiplier busy (`schedule`, after `frugal` for 29-bit limbs), given registers (`registers`) and printed (`emit`).

mod emit;
mod frugal;
mod registers;
mod schedule;
mod tape;

use std::path::Path;
use std::{fs, io};

use emit::Encoding;
use schedule::Machine;
use tape::{Recorded, Recorder, Recording};

use crate::arith::curve::{AddDistinct, Chord, Step, TimesNine, Xy};
use crate::arith::ladder::{AddMasked, Round};
use crate::arith::pending::{Advance, Close, Open};
use crate::arith::table::{Entry, ScanTable, Table};
use crate::backend::ifma::Ifma;
use crate::backend::lanes::Field;
use crate::backend::narrow::Narrow;

struct InstructionSet {
    /// The name of its list in `backend::scheduled`.
    name: &'static str,
    has_ifma: bool,
    encoding: Encoding,
    machine: Machine,
}

/// The latencies are longer than any CPU's, which leaves its own scheduler room.
const IFMA: Machine = Machine { window: 120, multiply_latency: 5, other_latency: 3, others: 1 };
/// A product in 29-bit limbs fills the registers by itself, so little can move.
const NARROW: Machine = Machine { window: 12, multiply_latency: 3, other_latency: 1, others: 2 };

const SETS: [InstructionSet; 5] = [
    InstructionSet { name: "IFMA512", has_ifma: true, encoding: Encoding::Evex512, machine: IFMA },
    InstructionSet {
        name: "IFMA256_EVEX",
        has_ifma: true,
        encoding: Encoding::Evex256,
        machine: IFMA,
    },
    InstructionSet {
        name: "IFMA256_VEX",
        has_ifma: true,
        encoding: Encoding::Vex256,
        machine: Machine { window: 30, ..IFMA },
    },
    InstructionSet {
        name: "AVX512",
        has_ifma: false,
        encoding: Encoding::Evex512,
        machine: NARROW,
    },
    InstructionSet { name: "AVX2", has_ifma: false, encoding: Encoding::Vex256, machine: NARROW },
];

fn record_all<F: Field<Word = Recorded>>(set: &InstructionSet) -> Vec<Recording> {
    let ternary = set.encoding.is_evex();
    let mut kernels = vec![
        tape::record::<F, AddDistinct>(ternary),
        tape::record::<F, Chord>(ternary),
        tape::record::<F, Open>(ternary),
        tape::record::<F, Advance<Xy<F>>>(ternary),
        tape::record::<F, Advance<Entry<F>>>(ternary),
        tape::record::<F, Advance<Table<F>>>(ternary),
        tape::record::<F, Close>(ternary),
    ];
    // A whole round in 29-bit limbs would overflow the instruction cache.
    if set.has_ifma {
        kernels.push(tape::record::<F, TimesNine>(ternary));
        kernels.push(tape::record::<F, Round>(ternary));
    } else {
        kernels.push(tape::record::<F, Step>(ternary));
        kernels.push(tape::record::<F, ScanTable>(ternary));
        kernels.push(tape::record::<F, AddMasked>(ternary));
        for kernel in &mut kernels {
            kernel.wanted_order = frugal::order(kernel);
        }
    }
    kernels
}

/// Writes one kernel's file, and returns the `routine!` that includes it.
fn write_routine(folder: &Path, set: &InstructionSet, kernel: &Recording) -> io::Result<String> {
    let order = schedule::order(kernel, &set.machine);
    let code = emit::emit(kernel, &order, set.encoding);
    let file = format!("{}-{}.s", set.name.to_lowercase(), kernel.name);
    fs::write(folder.join(&file), code.text)?;
    let vector = if set.encoding == Encoding::Evex512 { "Zmm, 8" } else { "Ymm, 4" };
    Ok(format!(
        "routine!({:?}, {file:?}, {vector}, words: {:?}, spills: {}, constants: {:?}),\n",
        kernel.name, kernel.words, code.spills, code.constants,
    ))
}

/// Writes `routines.rs` and the files that it includes. Its lists are empty unless `wanted`.
pub fn write(folder: &Path, wanted: bool) -> io::Result<()> {
    let mut lists = String::new();
    for set in &SETS {
        let kernels = match (wanted, set.has_ifma) {
            (false, _) => Vec::new(),
            (true, true) => record_all::<Ifma<Recorder>>(set),
            (true, false) => record_all::<Narrow<Recorder>>(set),
        };
        lists += &format!("pub const {}: &[Routine] = &[\n", set.name);
        for kernel in &kernels {
            lists += &write_routine(folder, set, kernel)?;
        }
        lists += "];\n";
    }
    fs::write(folder.join("routines.rs"), lists)
}
