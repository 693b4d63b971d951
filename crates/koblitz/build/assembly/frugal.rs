//! An order of a kernel's instructions that keeps few values alive.
//!
//! A formula finishes all limbs of one sum before it starts the next, and nine limbs of two
//! elements already overflow the registers. Here the multiplications keep their order, and any other
//! instruction waits until one of them needs it, unless it can free a register sooner.

use super::tape::{Kind, Recording, Value};

struct Progress<'a> {
    kernel: &'a Recording,
    /// The instructions that read each value.
    readers: Vec<Vec<Value>>,
    is_done: Vec<bool>,
    order: Vec<Value>,
}

impl Progress<'_> {
    /// Places an instruction after all that it needs, and then all that this makes worth doing.
    fn place(&mut self, value: Value) {
        let operands = &self.kernel.operations[value].operands;
        if !self.is_done[value] {
            operands.iter().for_each(|&operand| self.place(operand));
        }
        // Placing its last operand may have placed it too.
        if self.is_done[value] {
            return;
        }
        self.is_done[value] = true;
        self.order.push(value);
        for &source in [value].iter().chain(operands) {
            for reader in self.readers[source].clone() {
                if !self.is_done[reader] && self.is_worth_doing(reader) {
                    self.place(reader);
                }
            }
        }
    }

    fn is_worth_doing(&self, value: Value) -> bool {
        let operation = &self.kernel.operations[value];
        // Inputs and constants are in memory, and have no register to free.
        let is_computed = |operand: Value| !self.kernel.operations[operand].operands.is_empty();
        let ends_here = |&operand: &Value| {
            let is_past = |&reader: &Value| reader == value || self.is_done[reader];
            is_computed(operand) && self.readers[operand].iter().all(is_past)
        };
        let is_ready = operation.operands.iter().all(|&operand| self.is_done[operand]);
        is_ready
            && match operation.kind {
                Kind::Multiply => false,
                Kind::Store(_) => true,
                // The two halves of a carry free their operand between them.
                Kind::And | Kind::ShiftRight(_) => is_computed(operation.operands[0]),
                _ => operation.operands.iter().any(ends_here),
            }
    }
}

pub fn order(kernel: &Recording) -> Vec<Value> {
    let mut readers = vec![Vec::new(); kernel.operations.len()];
    let mut is_done = vec![true; kernel.operations.len()];
    for &value in &kernel.wanted_order {
        is_done[value] = false;
        for &operand in &kernel.operations[value].operands {
            readers[operand].push(value);
        }
    }
    let mut progress = Progress { kernel, readers, is_done, order: Vec::new() };
    let is_product = |value: &&Value| kernel.operations[**value].kind == Kind::Multiply;
    for &value in kernel.wanted_order.iter().filter(is_product).chain(&kernel.wanted_order) {
        progress.place(value);
    }
    progress.order
}
