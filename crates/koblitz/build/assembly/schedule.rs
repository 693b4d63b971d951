//! List scheduling: in each cycle of an imagined CPU, start the earliest instructions that can.

use std::collections::VecDeque;

use super::tape::{Kind, Recording, Value};

/// The imagined CPU. It starts one multiplication a cycle.
pub struct Machine {
    /// How many waiting instructions are considered. More hide latency, and need more registers.
    pub window: usize,
    pub multiply_latency: usize,
    pub other_latency: usize,
    /// How many other instructions start in a cycle.
    pub others: usize,
}

/// The kernel's instructions, each after its operands.
pub fn order(kernel: &Recording, machine: &Machine) -> Vec<Value> {
    let operations = &kernel.operations;
    let mut ready_at = vec![0; operations.len()];
    kernel.wanted_order.iter().for_each(|&value| ready_at[value] = usize::MAX);
    let mut waiting = VecDeque::from(kernel.wanted_order.clone());
    let mut order = Vec::new();
    let mut cycle = 0;
    let mut idle = 0;
    while !waiting.is_empty() {
        let mut multiplies = 1;
        let mut others = machine.others;
        // `interleave` can put an instruction ahead of its operand, so an idle window grows.
        let window = machine.window + if idle > machine.multiply_latency { idle } else { 0 };
        idle += 1;
        let mut i = 0;
        while i < waiting.len().min(window) && multiplies + others > 0 {
            let operation = &operations[waiting[i]];
            let (slots, latency) = match operation.kind {
                Kind::Multiply | Kind::MultiplyAddLow | Kind::MultiplyAddHigh => {
                    (&mut multiplies, machine.multiply_latency)
                }
                Kind::Store(_) => (&mut 1, 0),
                _ => (&mut others, machine.other_latency),
            };
            if *slots > 0 && operation.operands.iter().all(|&operand| ready_at[operand] <= cycle) {
                *slots -= 1;
                ready_at[waiting[i]] = cycle + latency;
                order.extend(waiting.remove(i));
                idle = 0;
            } else {
                i += 1;
            }
        }
        cycle += 1;
    }
    order
}
