//! The two ways to match labels, and the choice between them.
//!
//! *Addition* computes P + L for each label L and looks for it among the outputs. *Look-up*
//! computes ±output - P and looks for it among the labels, so it needs whole output keys.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::ControlFlow;

use crate::Backend;
use crate::arith::{Affine, batch};

// Costs, in field multiplications.
pub const ROW_COST: u64 = 1500;
pub const ADDITION_COST: u64 = 7;
pub const LOOKUP_COST: u64 = 11;
pub const LIFT_COST: u64 = 205;

/// Whether look-up beats addition for k = 0 on rows with this many outputs in all.
pub fn lookup_pays(labels: usize, rows: usize, outputs: usize) -> bool {
    labels as u64 * rows as u64 * ADDITION_COST > outputs as u64 * (LIFT_COST + LOOKUP_COST)
}

/// Label points, searchable by the prefix of their x.
#[derive(Clone)]
pub struct Labels {
    pub points: Vec<Affine>,
    sorted: Vec<(u64, usize)>,
    /// Four bits of one word for each label's prefix. Nearly all searches end here.
    filter: Vec<u64>,
}

impl Labels {
    pub fn new(points: Vec<Affine>) -> Self {
        let mut sorted: Vec<_> =
            points.iter().map(|point| point.x.to_limbs()[3]).zip(0..).collect();
        sorted.sort_unstable();
        let mut filter = vec![0; (points.len() / 4).next_power_of_two()];
        for &(prefix, _) in &sorted {
            let (word, bits) = position(&filter, prefix);
            filter[word] |= bits;
        }
        Self { points, sorted, filter }
    }

    /// The labels L for which L or -L may have this prefix.
    #[inline]
    pub fn with_prefix(&self, prefix: u64) -> impl Iterator<Item = usize> {
        let (word, bits) = position(&self.filter, prefix);
        entries_with(if self.filter[word] & bits == bits { &self.sorted } else { &[] }, prefix)
    }
}

#[inline]
fn position(filter: &[u64], prefix: u64) -> (usize, u64) {
    let bits = [0, 6, 12, 18].iter().fold(0, |bits, shift| bits | 1 << (prefix >> shift & 63));
    ((prefix >> 24) as usize & (filter.len() - 1), bits)
}

/// The values filed under `prefix`, in ascending order.
#[inline]
pub fn entries_with(sorted: &[(u64, usize)], prefix: u64) -> impl Iterator<Item = usize> {
    let from = sorted.partition_point(|entry| entry.0 < prefix);
    sorted[from..].iter().take_while(move |entry| entry.0 == prefix).map(|entry| entry.1)
}

/// Visits each tag with the prefix of its pair's sum and, if `differences` is set, then with that of
/// its difference. Infinity is left out. The pairs go through the lanes a bounded number at a time.
pub fn for_each_prefix<'a, T: Copy, B>(
    backend: Backend,
    mut items: impl Iterator<Item = (T, [&'a Affine; 2])>,
    differences: bool,
    mut visit: impl FnMut(T, u64) -> ControlFlow<B>,
) -> Option<B> {
    const AT_ONCE: usize = 1024;
    let mut tags = Vec::new();
    let mut pairs = Vec::new();
    loop {
        tags.clear();
        pairs.clear();
        for (tag, pair) in items.by_ref().take(AT_ONCE) {
            tags.push(tag);
            pairs.push(pair);
        }
        if pairs.is_empty() {
            return None;
        }
        let prefixes = batch::sum_prefixes_vartime(backend, &pairs, differences);
        for (&tag, prefixes) in tags.iter().zip(prefixes) {
            for prefix in prefixes.into_iter().flatten() {
                if let ControlFlow::Break(found) = visit(tag, prefix) {
                    return Some(found);
                }
            }
        }
    }
}
