//! Where each value is: in a register, in memory, or both.
//!
//! When the registers run out, the value that is needed last gives up its own (Belady's rule).

use super::tape::{Kind, Place, Recording, Value};

pub type Register = usize;

#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    Argument(Place),
    Constant(u64),
    Spill(usize),
}

pub struct Registers {
    holders: Vec<Option<Value>>,
    /// Each value's copy in memory.
    pub homes: Vec<Option<Memory>>,
    /// The steps that still read each value, the next one last.
    uses: Vec<Vec<usize>>,
    free_spills: Vec<usize>,
    /// How many words of stack have been needed at once.
    pub spills: usize,
    step: usize,
}

impl Registers {
    pub fn new(kernel: &Recording, order: &[Value], count: usize) -> Self {
        let mut uses = vec![Vec::new(); kernel.operations.len()];
        for (step, &value) in order.iter().enumerate().rev() {
            kernel.operations[value].operands.iter().for_each(|&operand| uses[operand].push(step));
        }
        let homes = kernel.operations.iter().map(|operation| match operation.kind {
            Kind::Constant(value) => Some(Memory::Constant(value)),
            Kind::Input(place) => Some(Memory::Argument(place)),
            _ => None,
        });
        let holders = vec![None; count];
        let homes = homes.collect();
        Self { holders, homes, uses, free_spills: Vec::new(), spills: 0, step: 0 }
    }

    pub fn register(&self, value: Value) -> Option<Register> {
        self.holders.iter().position(|&holder| holder == Some(value))
    }

    /// The first step after this one that reads the value.
    pub fn later_use(&self, value: Value) -> Option<usize> {
        self.uses[value].iter().rev().copied().find(|&step| step > self.step)
    }

    /// How often the value is read in the next `steps` steps.
    pub fn uses_within(&self, value: Value, steps: usize) -> usize {
        self.uses[value].iter().rev().take_while(|&&step| step < self.step + steps).count()
    }

    /// The value at this place, if it has yet to be read.
    pub fn needed_at(&self, memory: Memory) -> Option<Value> {
        let value = self.homes.iter().position(|&home| home == Some(memory))?;
        self.later_use(value).map(|_| value)
    }

    /// Empties a register that holds none of `pinned`. Its value must first be stored in the memory
    /// that is returned, if any.
    pub fn vacate(&mut self, pinned: &[Value]) -> (Register, Option<Memory>) {
        if let Some(free) = self.holders.iter().position(Option::is_none) {
            return (free, None);
        }
        // A value that is in memory too costs no store, so it counts as further away.
        let distance = |&value: &Value| {
            let steps = self.later_use(value).map_or(0, |step| step - self.step);
            if self.homes[value].is_some() { 3 * steps } else { steps }
        };
        let candidates = self.holders.iter().flatten().copied();
        let victim = candidates.filter(|value| !pinned.contains(value)).max_by_key(distance);
        let victim = victim.expect("there are more registers than operands");
        let register = self.register(victim).expect("it was found in one");
        self.holders[register] = None;
        if self.homes[victim].is_some() {
            return (register, None);
        }
        let slot = self.free_spills.pop().unwrap_or(self.spills);
        self.spills = self.spills.max(slot + 1);
        self.homes[victim] = Some(Memory::Spill(slot));
        (register, self.homes[victim])
    }

    pub fn assign(&mut self, register: Register, value: Value) {
        self.holders[register] = Some(value);
    }

    /// Ends a step, and frees what the operands held if nothing will read them again.
    pub fn finish_step(&mut self, operands: &[Value]) {
        for &operand in operands {
            self.uses[operand].pop();
            if self.uses[operand].is_empty() {
                if let Some(register) = self.register(operand) {
                    self.holders[register] = None;
                }
                if let Some(Memory::Spill(slot)) = self.homes[operand].take() {
                    self.free_spills.push(slot);
                }
            }
        }
        self.step += 1;
    }
}
