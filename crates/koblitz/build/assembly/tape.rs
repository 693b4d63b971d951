//! A word that records what is done to it, and computes nothing but constants.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::backend::ifma::MultiplyAdd;
use crate::backend::kernel::{Kernel, words};
use crate::backend::lanes::{Field, MAX_LANES, Routine, Target, Word};
use crate::backend::limbs::U256;
use crate::backend::narrow::Multiplier;

/// An operation's position on the tape, which also names its result.
pub type Value = usize;

/// A word of one of the kernel's four arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub argument: usize,
    pub word: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Constant(u64),
    /// What the place held when the kernel began.
    Input(Place),
    Store(Place),
    Add,
    Sub,
    And,
    Or,
    Xor,
    Equals,
    ShiftLeft(u32),
    ShiftRight(u32),
    Multiply,
    MultiplyAddLow,
    MultiplyAddHigh,
    /// Any function of three bits. Bit 4a + 2b + c of the table is its result.
    Logic(u8),
    /// The second operand where the first is all ones, and the third where it is zero.
    Blend,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Operation {
    pub kind: Kind,
    pub operands: Vec<Value>,
}

pub struct Recording {
    pub name: &'static str,
    pub words: [usize; 4],
    pub operations: Vec<Operation>,
    /// The instructions that the stores depend on, in the order that the formula asks for.
    pub wanted_order: Vec<Value>,
}

#[derive(Default)]
struct Tape {
    operations: Vec<Operation>,
    /// Each operation's place in time: its position, unless `interleave` moved it.
    times: Vec<f64>,
    /// Finds an operation that has been done before.
    known: HashMap<Operation, Value>,
    has_ternary_logic: bool,
}

thread_local!(static TAPE: RefCell<Tape> = RefCell::default());

#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Recorded(Value);

fn push(kind: Kind, operands: &[Recorded]) -> Recorded {
    let operation = Operation { kind, operands: operands.iter().map(|word| word.0).collect() };
    TAPE.with_borrow_mut(|Tape { operations, times, known, .. }| {
        Recorded(*known.entry(operation.clone()).or_insert_with(|| {
            times.push(operations.len() as f64);
            operations.push(operation);
            operations.len() - 1
        }))
    })
}

impl Recorded {
    fn operation(self) -> Operation {
        TAPE.with_borrow(|tape| tape.operations[self.0].clone())
    }

    fn constant(self) -> Option<u64> {
        if let Kind::Constant(value) = self.operation().kind { Some(value) } else { None }
    }

    fn binary(self, other: Self, kind: Kind, fold: fn(u64, u64) -> u64) -> Self {
        match (kind, self.constant(), other.constant()) {
            (_, Some(a), Some(b)) => Self::splat(fold(a, b)),
            (Kind::Add | Kind::Or | Kind::Xor, Some(0), _) => other,
            (Kind::Add | Kind::Sub | Kind::Or | Kind::Xor, _, Some(0)) => self,
            _ => push(kind, &[self, other]),
        }
    }
}

fn has_ternary_logic() -> bool {
    TAPE.with_borrow(|tape| tape.has_ternary_logic)
}

fn not_in_kernels() -> ! {
    panic!("a kernel may not read lanes, or move values between them")
}

impl Word for Recorded {
    const LANES: usize = 1;

    fn splat(value: u64) -> Self {
        push(Kind::Constant(value), &[])
    }

    fn add(self, other: Self) -> Self {
        // A negation and the bias that follows it are one subtraction.
        if let (Operation { kind: Kind::Sub, operands }, Some(bias)) =
            (self.operation(), other.constant())
            && let Some(minuend) = Self(operands[0]).constant()
        {
            return Self::splat(minuend.wrapping_add(bias)).sub(Self(operands[1]));
        }
        self.binary(other, Kind::Add, u64::wrapping_add)
    }

    fn sub(self, other: Self) -> Self {
        self.binary(other, Kind::Sub, u64::wrapping_sub)
    }

    fn and(self, other: Self) -> Self {
        self.binary(other, Kind::And, |a, b| a & b)
    }

    fn or(self, other: Self) -> Self {
        self.binary(other, Kind::Or, |a, b| a | b)
    }

    fn xor(self, other: Self) -> Self {
        self.binary(other, Kind::Xor, |a, b| a ^ b)
    }

    fn shl(self, bits: u32) -> Self {
        match (self.constant(), bits) {
            (Some(value), _) => Self::splat(value << bits),
            (None, 0) => self,
            // More ports add than shift.
            (None, 1) => self.add(self),
            (None, _) => push(Kind::ShiftLeft(bits), &[self]),
        }
    }

    fn shr(self, bits: u32) -> Self {
        match (self.constant(), bits) {
            (Some(value), _) => Self::splat(value >> bits),
            (None, 0) => self,
            (None, _) => push(Kind::ShiftRight(bits), &[self]),
        }
    }

    fn equals(self, value: u64) -> Self {
        push(Kind::Equals, &[self, Self::splat(value)])
    }

    fn select(self, a: Self, b: Self) -> Self {
        if has_ternary_logic() {
            push(Kind::Logic(0b1100_1010), &[self, a, b])
        } else {
            push(Kind::Blend, &[self, a, b])
        }
    }

    fn merge_if(self, mask: Self, value: Self) -> Self {
        if self.constant() == Some(0) {
            value.and(mask)
        } else if has_ternary_logic() {
            push(Kind::Logic(0b1111_1000), &[self, mask, value])
        } else {
            mask.select(value, self)
        }
    }

    fn interleave<R>(first: impl FnOnce(), second: impl FnOnce() -> R) -> R {
        let position = || TAPE.with_borrow(|tape| tape.operations.len());
        let start = position();
        first();
        let middle = position();
        let result = second();
        TAPE.with_borrow_mut(|tape| {
            let moved = &mut tape.times[middle..];
            let spacing = (middle - start) as f64 / moved.len() as f64;
            for (i, time) in moved.iter_mut().enumerate() {
                *time = start as f64 + i as f64 * spacing;
            }
        });
        result
    }

    fn gather(_: impl Fn(usize) -> U256) -> [Self; 4] {
        not_in_kernels()
    }

    fn from_slice(_: &[u64]) -> Self {
        not_in_kernels()
    }

    fn to_array(self) -> [u64; MAX_LANES] {
        not_in_kernels()
    }

    fn shr_each(self, _: Self) -> Self {
        not_in_kernels()
    }

    fn transpose(_: &mut [Self; MAX_LANES]) {
        not_in_kernels()
    }

    fn permute(self, _: [Self; 2]) -> Self {
        not_in_kernels()
    }
}

/// The instruction set of [`Recorded`]. It has no routines, so kernels that call others record them.
#[derive(Clone, Copy)]
pub struct Recorder;

impl Target for Recorder {
    type Word = Recorded;

    const ROUTINES: &'static [Routine] = &[];

    fn call<A, B, C, R>(a: A, b: B, c: C, body: impl FnOnce(A, B, C) -> R) -> R {
        body(a, b, c)
    }
}

impl MultiplyAdd for Recorder {
    fn low(sum: Recorded, a: Recorded, b: Recorded) -> Recorded {
        push(Kind::MultiplyAddLow, &[sum, a, b])
    }

    fn high(sum: Recorded, a: Recorded, b: Recorded) -> Recorded {
        push(Kind::MultiplyAddHigh, &[sum, a, b])
    }
}

impl Multiplier for Recorder {
    fn mul(a: Recorded, b: Recorded) -> Recorded {
        push(Kind::Multiply, &[a, b])
    }
}

/// Runs a kernel's formula, and records a store for each word that it changed.
pub fn record<F: Field<Word = Recorded>, K: Kernel<F>>(has_ternary_logic: bool) -> Recording {
    TAPE.set(Tape { has_ternary_logic, ..Tape::default() });
    let words = words::<F, K>();
    let input = |argument, word| push(Kind::Input(Place { argument, word }), &[]);
    let mut arguments: [Vec<Recorded>; 4] =
        std::array::from_fn(|argument| (0..words[argument]).map(|i| input(argument, i)).collect());
    let [state, shared, first, second] = &mut arguments;
    // SAFETY: by the contract of `Kernel`, each argument is exactly so many words.
    unsafe {
        K::formula(
            &mut *state.as_mut_ptr().cast(),
            &mut *shared.as_mut_ptr().cast(),
            &*first.as_ptr().cast(),
            &*second.as_ptr().cast(),
        );
    }
    for (argument, results) in arguments.iter().enumerate() {
        for (word, &result) in results.iter().enumerate() {
            if result != input(argument, word) {
                let store = push(Kind::Store(Place { argument, word }), &[result]);
                // Storing early frees the register.
                TAPE.with_borrow_mut(|tape| tape.times[store.0] = tape.times[result.0]);
            }
        }
    }
    let Tape { operations, times, .. } = TAPE.take();
    let mut wanted_order = needed_instructions(&operations);
    wanted_order.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
    Recording { name: K::NAME, words, operations, wanted_order }
}

/// The operations that lead to a store. Constants and inputs are in memory, and need none.
fn needed_instructions(operations: &[Operation]) -> Vec<Value> {
    let mut needed = vec![false; operations.len()];
    for (value, operation) in operations.iter().enumerate().rev() {
        needed[value] |= matches!(operation.kind, Kind::Store(_));
        if needed[value] {
            operation.operands.iter().for_each(|&operand| needed[operand] = true);
        }
    }
    let is_instruction = |&value: &Value| needed[value] && !operations[value].operands.is_empty();
    (0..operations.len()).filter(is_instruction).collect()
}
