//! Instructions in Intel syntax. Every address is a fixed offset from one of six pointers, and
//! there is no branch.

use super::registers::{Memory, Register, Registers};
use super::tape::{Kind, Operation, Place, Recording, Value};

/// These match the operands of `routine!` in `backend::scheduled`.
const ARGUMENTS: [&str; 4] = ["rdi", "rsi", "rdx", "rcx"];
const CONSTANTS: &str = "r8";
const SPILLS: &str = "rax";

/// With 32 registers, a value that is read so often in so few steps is loaded once. Zen 4 takes as
/// long to load 512 bits as to multiply them.
const REUSES: usize = 3;
const REUSE_STEPS: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Vex256,
    Evex256,
    Evex512,
}

impl Encoding {
    pub fn is_evex(self) -> bool {
        self != Self::Vex256
    }
}

pub struct Code {
    pub text: String,
    /// Each fills one word of the constants' memory.
    pub constants: Vec<u64>,
    pub spills: usize,
}

struct Emitter {
    encoding: Encoding,
    registers: Registers,
    text: String,
    constants: Vec<u64>,
}

/// The truth table of a ternary function whose operands `a` and `b` have changed places.
fn swap_in_table(table: u8, a: usize, b: usize) -> u8 {
    let a = 2 - a;
    let b = 2 - b;
    let source =
        |row: usize| if row >> a & 1 == row >> b & 1 { row } else { row ^ 1 << a ^ 1 << b };
    (0..8).fold(0, |swapped, row| swapped | (table >> source(row) & 1) << row)
}

impl Emitter {
    fn line(&mut self, mnemonic: &str, operands: &[&str]) {
        self.text += &format!("{mnemonic} {}\n", operands.join(", "));
    }

    fn name(&self, register: Register) -> String {
        format!("{}mm{register}", if self.encoding == Encoding::Evex512 { 'z' } else { 'y' })
    }

    fn address(&mut self, memory: Memory) -> String {
        let (base, word) = match memory {
            Memory::Argument(Place { argument, word }) => (ARGUMENTS[argument], word),
            Memory::Spill(slot) => (SPILLS, slot),
            Memory::Constant(value) => {
                if !self.constants.contains(&value) {
                    self.constants.push(value);
                }
                (CONSTANTS, self.constants.iter().take_while(|&&other| other != value).count())
            }
        };
        format!("[{base} + {}]", word * if self.encoding == Encoding::Evex512 { 64 } else { 32 })
    }

    fn copy(&mut self, to: &str, from: &str) {
        self.line(if self.encoding.is_evex() { "vmovdqa64" } else { "vmovdqa" }, &[to, from]);
    }

    /// A value as an instruction's last operand, which may be in memory.
    fn anywhere(&mut self, value: Value) -> String {
        match self.registers.register(value) {
            Some(register) => self.name(register),
            None => self.address(self.registers.homes[value].expect("a live value is somewhere")),
        }
    }

    fn vacate(&mut self, pinned: &[Value]) -> Register {
        let (register, spill) = self.registers.vacate(pinned);
        if let Some(spill) = spill {
            let address = self.address(spill);
            self.copy(&address, &self.name(register));
        }
        register
    }

    /// Another register with the same value.
    fn duplicate(&mut self, value: Value, pinned: &[Value]) -> Register {
        let register = self.vacate(pinned);
        if self.registers.homes[value] == Some(Memory::Constant(0)) {
            let name = self.name(register);
            // The short form clears the whole register, but reaches only the first 16.
            let (mnemonic, name) =
                if register < 16 { ("vpxor", format!("xmm{register}")) } else { ("vpxorq", name) };
            self.line(mnemonic, &[&name, &name, &name]);
        } else {
            let source = self.anywhere(value);
            self.copy(&self.name(register), &source);
        }
        register
    }

    fn in_register(&mut self, value: Value, pinned: &[Value]) -> String {
        let register = self.registers.register(value).unwrap_or_else(|| {
            let register = self.duplicate(value, pinned);
            self.registers.assign(register, value);
            register
        });
        self.name(register)
    }

    fn load_reused(&mut self, Operation { kind, operands }: &Operation) {
        // A sum is overwritten, so it is copied in any case.
        let has_sum = matches!(kind, Kind::MultiplyAddLow | Kind::MultiplyAddHigh);
        for &operand in &operands[usize::from(has_sum)..] {
            if self.registers.uses_within(operand, REUSE_STEPS) >= REUSES {
                self.in_register(operand, operands);
            }
        }
    }

    /// The value's register, if this step is the last to need it.
    fn dying(&self, value: Value) -> Option<Register> {
        self.registers.register(value).filter(|_| self.registers.later_use(value).is_none())
    }

    /// Whether `a` rather than `b` should be the operand that may stay in memory.
    fn stays_in_memory(&self, a: Value, b: Value) -> bool {
        let rank = |value| {
            let next_use = self.registers.later_use(value).unwrap_or(usize::MAX);
            (self.registers.register(value).is_none(), next_use)
        };
        rank(a) > rank(b)
    }

    fn store(&mut self, place: Place, value: Value) {
        let memory = Memory::Argument(place);
        if let Some(old) = self.registers.needed_at(memory) {
            self.in_register(old, &[value]);
            self.registers.homes[old] = None;
        }
        let address = self.address(memory);
        let source = self.in_register(value, &[]);
        self.copy(&address, &source);
        // No place is stored to twice.
        self.registers.homes[value].get_or_insert(memory);
    }

    /// An instruction that writes a register of its own.
    fn plain(&mut self, kind: Kind, operands: &[Value]) -> Register {
        let mut operands = operands.to_vec();
        if kind != Kind::Sub
            && operands.len() == 2
            && self.stays_in_memory(operands[0], operands[1])
        {
            operands.reverse();
        }
        let first = self.in_register(operands[0], &operands);
        let second = match kind {
            Kind::ShiftLeft(bits) | Kind::ShiftRight(bits) => bits.to_string(),
            _ => self.anywhere(operands[1]),
        };
        let reused = operands.iter().find_map(|&operand| self.dying(operand));
        let register = reused.unwrap_or_else(|| self.vacate(&operands));
        let result = self.name(register);
        let mnemonic = match (kind, self.encoding.is_evex()) {
            (Kind::Equals, true) => {
                self.line("vpcmpeqq", &["k1", &first, &second]);
                self.line(
                    "vpternlogq",
                    &[&format!("{result} {{k1}} {{z}}"), &first, &first, "255"],
                );
                return register;
            }
            (Kind::Equals, false) => "vpcmpeqq",
            (Kind::Add, _) => "vpaddq",
            (Kind::Sub, _) => "vpsubq",
            (Kind::And, true) => "vpandq",
            (Kind::And, false) => "vpand",
            (Kind::Or, true) => "vporq",
            (Kind::Or, false) => "vpor",
            (Kind::Xor, true) => "vpxorq",
            (Kind::Xor, false) => "vpxor",
            (Kind::ShiftLeft(_), _) => "vpsllq",
            (Kind::ShiftRight(_), _) => "vpsrlq",
            (Kind::Multiply, _) => "vpmuludq",
            _ => unreachable!("it has one or two operands"),
        };
        self.line(mnemonic, &[&result, &first, &second]);
        register
    }

    /// Only `chosen` may be in memory, and it is read whatever the mask holds.
    fn blend(&mut self, operands @ [mask, chosen, other]: [Value; 3]) -> Register {
        let mask = self.in_register(mask, &operands);
        let other = self.in_register(other, &operands);
        let chosen = self.anywhere(chosen);
        let reused = operands.iter().find_map(|&operand| self.dying(operand));
        let register = reused.unwrap_or_else(|| self.vacate(&operands));
        self.line("vpblendvb", &[&self.name(register), &other, &chosen, &mask]);
        register
    }

    /// An instruction that overwrites the first of its three operands.
    fn in_place(&mut self, mut kind: Kind, mut operands: [Value; 3]) -> Register {
        if let Kind::Logic(table) = &mut kind
            && let Some(dying) = operands.iter().position(|&operand| self.dying(operand).is_some())
        {
            *table = swap_in_table(*table, 0, dying);
            operands.swap(0, dying);
        }
        if self.stays_in_memory(operands[1], operands[2]) {
            if let Kind::Logic(table) = &mut kind {
                *table = swap_in_table(*table, 1, 2);
            }
            operands.swap(1, 2);
        }
        let second = self.in_register(operands[1], &operands);
        let register =
            self.dying(operands[0]).unwrap_or_else(|| self.duplicate(operands[0], &operands));
        let first = self.name(register);
        let third = self.anywhere(operands[2]);
        let prefix = if self.encoding.is_evex() { "" } else { "{vex} " };
        match kind {
            Kind::Logic(table) => {
                self.line("vpternlogq", &[&first, &second, &third, &table.to_string()]);
            }
            Kind::MultiplyAddLow => {
                self.line(&format!("{prefix}vpmadd52luq"), &[&first, &second, &third]);
            }
            Kind::MultiplyAddHigh => {
                self.line(&format!("{prefix}vpmadd52huq"), &[&first, &second, &third]);
            }
            _ => unreachable!("it has three operands"),
        }
        register
    }
}

/// The kernel's instructions in this order, with the moves that its registers need.
pub fn emit(kernel: &Recording, order: &[Value], encoding: Encoding) -> Code {
    let registers = Registers::new(kernel, order, if encoding.is_evex() { 32 } else { 16 });
    let mut emitter = Emitter { encoding, registers, text: String::new(), constants: Vec::new() };
    for &value in order {
        let operation @ Operation { kind, operands } = &kernel.operations[value];
        if encoding.is_evex() {
            emitter.load_reused(operation);
        }
        let result = match (*kind, &operands[..]) {
            (Kind::Store(place), &[stored]) => {
                emitter.store(place, stored);
                None
            }
            (Kind::Blend, &[a, b, c]) => Some(emitter.blend([a, b, c])),
            (kind, &[a, b, c]) => Some(emitter.in_place(kind, [a, b, c])),
            (kind, _) => Some(emitter.plain(kind, operands)),
        };
        emitter.registers.finish_step(operands);
        if let Some(register) = result {
            emitter.registers.assign(register, value);
        }
    }
    Code { text: emitter.text, constants: emitter.constants, spills: emitter.registers.spills }
}
