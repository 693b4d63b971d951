//! The second stage: every k and label of one transaction, on whole keys.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::ControlFlow;

use super::labels::{ADDITION_COST, LIFT_COST, LOOKUP_COST, entries_with, for_each_prefix};
use super::rows::{lift_outputs, prefix};
use super::{K_MAX, ScanKeys, Scanner};
use crate::arith::Affine;
use crate::{Backend, PublicKey, Scalar};

/// An output that pays a [`ScanKeys`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Match {
    /// The position among the outputs that were given.
    pub output: usize,
    /// The payment's number within its transaction.
    pub k: u32,
    /// The position among the label points.
    pub label_index: Option<usize>,
    /// The hash of the shared secret and k. With a label, it is not the whole spending tweak.
    pub t_k: Scalar,
}

impl Scanner {
    /// Every payment among one transaction's taproot outputs, in the order of k.
    ///
    /// As in BIP-352, each k takes one output: the first that is left and matches, with or without a
    /// label. [`Wallet::payments`](crate::silent_payments::Wallet::payments) adds the outputs that
    /// repeat its key.
    pub fn resolve(&self, keys: &ScanKeys, tweak: &PublicKey, outputs: &[[u8; 32]]) -> Vec<Match> {
        let _steady = crate::ct::SteadyTiming::enter();
        let secret = keys.shared_secret(tweak);
        let mut search = Search::new(self.backend, keys, outputs);
        let next = |k| {
            let (t_k, key) = keys.output(&secret, k)?;
            let (output, label_index) = search.take(&key)?;
            Some(Match { output, k, label_index, t_k })
        };
        (0..K_MAX).take(outputs.len()).map_while(next).collect()
    }

    /// The output keys that would pay the wallet at `k`: without a label, and then with each label.
    /// `None` stands for a key that cannot exist.
    pub fn expected_outputs(
        &self,
        keys: &ScanKeys,
        tweak: &PublicKey,
        k: u32,
    ) -> Vec<Option<[u8; 32]>> {
        let _steady = crate::ct::SteadyTiming::enter();
        let key = keys.output(&keys.shared_secret(tweak), k).map(|(_, key)| key);
        let labelled = (0..keys.label_count()).map(|label| keys.labelled(key.as_ref()?, label));
        [key.map(|key| key.x.to_bytes())].into_iter().chain(labelled).collect()
    }
}

/// An output and its label. The smallest is the one to report.
type PaidOutput = (usize, Option<usize>);

struct Search<'a> {
    backend: Backend,
    keys: &'a ScanKeys,
    outputs: &'a [[u8; 32]],
    by_prefix: Vec<(u64, usize)>,
    taken: Vec<bool>,
    lifted: Option<Vec<Option<Affine>>>,
    /// What look-ups would have saved so far. The outputs are lifted once that pays for it.
    extra_cost: u64,
}

impl<'a> Search<'a> {
    fn new(backend: Backend, keys: &'a ScanKeys, outputs: &'a [[u8; 32]]) -> Self {
        let mut by_prefix: Vec<_> = outputs.iter().map(prefix).zip(0..).collect();
        by_prefix.sort_unstable();
        let taken = vec![false; outputs.len()];
        Self { backend, keys, outputs, by_prefix, taken, lifted: None, extra_cost: 0 }
    }

    /// Removes the first output that is `key`, with or without a label.
    fn take(&mut self, key: &Affine) -> Option<PaidOutput> {
        let labels = self.keys.label_count() as u64;
        let outputs = self.outputs.len() as u64;
        self.extra_cost += (labels * ADDITION_COST).saturating_sub(outputs * LOOKUP_COST);
        if self.lifted.is_none() && self.extra_cost > outputs * LIFT_COST {
            self.lifted = Some(lift_outputs(self.backend, self.outputs));
        }

        let plain = self.first_equal(&key.x.to_bytes());
        let before = plain.unwrap_or(self.outputs.len());
        let labelled = match &self.lifted {
            _ if self.taken[..before].iter().all(|&taken| taken) => None,
            Some(lifted) => self.by_lookup(key, &lifted[..before]),
            None => self.by_addition(key),
        };
        let found = plain.map(|output| (output, None)).into_iter().chain(labelled).min()?;
        self.taken[found.0] = true;
        Some(found)
    }

    fn first_equal(&self, key: &[u8; 32]) -> Option<usize> {
        entries_with(&self.by_prefix, prefix(key))
            .find(|&i| !self.taken[i] && self.outputs[i] == *key)
    }

    fn by_addition(&self, key: &Affine) -> Option<PaidOutput> {
        let mut best: Option<PaidOutput> = None;
        let sums = self.keys.labels.points.iter().map(|label| [key, label]).enumerate();
        for_each_prefix::<_, ()>(self.backend, sums, false, |label, prefix| {
            if entries_with(&self.by_prefix, prefix).next().is_some()
                && let Some(output) =
                    self.keys.labelled(key, label).and_then(|key| self.first_equal(&key))
            {
                best = best.into_iter().chain([(output, Some(label))]).min();
            }
            ControlFlow::Continue(())
        });
        best
    }

    fn by_lookup(&self, key: &Affine, lifted: &[Option<Affine>]) -> Option<PaidOutput> {
        let left = lifted.iter().enumerate().filter(|&(output, _)| !self.taken[output]);
        let pairs = left.filter_map(|(output, point)| Some((output, [key, point.as_ref()?])));
        for_each_prefix(self.backend, pairs, true, |output, prefix| {
            let pays =
                |&label: &usize| self.keys.labelled(key, label) == Some(self.outputs[output]);
            match self.keys.labels.with_prefix(prefix).find(pays) {
                Some(label) => ControlFlow::Break((output, Some(label))),
                None => ControlFlow::Continue(()),
            }
        })
    }
}
