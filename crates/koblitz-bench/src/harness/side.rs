//! One library's way to do a row's work.

use std::fmt;
use std::hint::black_box;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

/// Whether the time depends on the secret inputs, by the library's own account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Timing {
    Constant,
    Variable,
}

/// Who does the work, and in what way. Its methods make a [`Side`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub library: String,
    pub timing: Timing,
    /// Whether one call does many operations.
    pub batch: bool,
}

impl Label {
    pub fn new(library: impl Into<String>, timing: Timing) -> Self {
        Self { library: library.into(), timing, batch: false }
    }

    pub fn batch(self) -> Self {
        Self { batch: true, ..self }
    }

    /// The same under another name, such as `libsecp256k1, ECDH`.
    pub fn qualified(self, how: &str) -> Self {
        Self { library: format!("{}, {how}", self.library), ..self }
    }

    /// Times `run` on each input in turn. `bytes` encodes a result for the comparison, untimed.
    pub fn each<'a, I: 'a, O: 'a, B: AsRef<[u8]>>(
        self,
        inputs: impl IntoIterator<Item = I>,
        mut run: impl FnMut(&I) -> O + 'a,
        bytes: impl Fn(&O) -> B + 'a,
    ) -> Side<'a> {
        let inputs: Vec<_> = inputs.into_iter().collect();
        self.chunks(
            inputs.len(),
            1,
            move |range| Ok(run(black_box(&inputs[range.start]))),
            move |results| Ok(results.iter().flat_map(|o| bytes(o).as_ref().to_vec()).collect()),
        )
    }

    /// Times `run` on `total` operations, `size` a call. `bytes` encodes all the calls' results.
    pub fn chunks<'a, O: 'a>(
        self,
        total: usize,
        size: usize,
        run: impl FnMut(Range<usize>) -> Result<O> + 'a,
        bytes: impl FnOnce(&[O]) -> Result<Vec<u8>> + 'a,
    ) -> Side<'a> {
        let calls = total.div_ceil(size);
        let results = Vec::with_capacity(calls);
        let work = Box::new(Cycle { total, size, calls, next: 0, results, run, bytes });
        Side { label: self, work, calls, weight: 1, passes: 1, rest: 1, expected: None, heap: true }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let timing = if self.timing == Timing::Constant { "ct" } else { "vt" };
        f.pad(&format!("{timing}, {}", if self.batch { "batch" } else { "single" }))
    }
}

pub(super) trait Work {
    /// Makes this many calls, going round the inputs, and returns the number of operations.
    fn run(&mut self, calls: usize) -> Result<usize>;

    /// What the latest call on each input returned.
    fn results(self: Box<Self>) -> Result<Vec<u8>>;
}

struct Cycle<O, R, B> {
    total: usize,
    size: usize,
    calls: usize,
    next: usize,
    results: Vec<O>,
    run: R,
    bytes: B,
}

impl<O, R, B> Work for Cycle<O, R, B>
where
    R: FnMut(Range<usize>) -> Result<O>,
    B: FnOnce(&[O]) -> Result<Vec<u8>>,
{
    #[inline(never)]
    fn run(&mut self, calls: usize) -> Result<usize> {
        let mut operations = 0;
        for _ in 0..calls {
            let range = self.next * self.size..self.total.min((self.next + 1) * self.size);
            operations += range.len();
            let result = (self.run)(range)?;
            match self.results.get_mut(self.next) {
                Some(slot) => *slot = result,
                None => self.results.push(result),
            }
            self.next = if self.next + 1 == self.calls { 0 } else { self.next + 1 };
        }
        Ok(operations)
    }

    fn results(self: Box<Self>) -> Result<Vec<u8>> {
        ensure!(self.results.len() == self.calls, "some inputs were never used");
        (self.bytes)(&self.results)
    }
}

/// Work to time, which keeps the results of the timed calls.
pub struct Side<'a> {
    pub label: Label,
    pub(super) work: Box<dyn Work + 'a>,
    /// The calls in one pass over the inputs.
    pub(super) calls: usize,
    pub(super) weight: usize,
    pub(super) passes: usize,
    pub(super) rest: usize,
    pub(super) expected: Option<Vec<u8>>,
    pub(super) heap: bool,
}

impl Side<'_> {
    /// Counts each operation as this many.
    pub fn weight(self, weight: usize) -> Self {
        Self { weight, ..self }
    }

    /// Times at least this many passes over the inputs, after a quarter as many to warm up.
    pub fn passes(self, passes: usize) -> Self {
        Self { passes, ..self }
    }

    /// Takes part in only one round in this many, beside a side with far more inputs.
    pub fn every(self, rounds: usize) -> Self {
        Self { rest: rounds, ..self }
    }

    /// Checks the results against these, for a side whose job differs from the others'.
    pub fn expects(self, results: Vec<u8>) -> Self {
        Self { expected: Some(results), ..self }
    }

    /// The work happens in another process, whose allocations we cannot count.
    pub fn outside(self) -> Self {
        Self { heap: false, ..self }
    }

    /// Makes one untimed pass and returns the results, for another side to expect.
    pub fn answers(mut self) -> Result<Vec<u8>> {
        self.work.run(self.calls)?;
        self.work.results()
    }
}

/// Fails unless each side has the results that it expects, or else those of the other sides.
pub(super) fn check(sides: Vec<Side>, plant_error: bool) -> Result<()> {
    let mut common = vec![];
    for (at, Side { label: Label { library, .. }, work, expected, .. }) in (0..).zip(sides) {
        let mut results = work.results().context(library.clone())?;
        ensure!(!results.is_empty(), "{library} has no results to check");
        results[0] ^= u8::from(plant_error && at == 0);
        match expected {
            Some(expected) => same((&library, &results), ("the reference", &expected))?,
            None => common.push((library, results)),
        }
    }
    match &common[..] {
        [(library, _)] => bail!("nothing checks the results of {library}"),
        all => all.windows(2).try_for_each(|w| same((&w[0].0, &w[0].1), (&w[1].0, &w[1].1))),
    }
}

pub(super) fn same((a, left): (&str, &[u8]), (b, right): (&str, &[u8])) -> Result<()> {
    let at = left.iter().zip(right).take_while(|(l, r)| l == r).count();
    let excerpt = |bytes: &[u8]| match &bytes[at..bytes.len().min(at + 8)] {
        [] => "nothing".into(),
        bytes => const_hex::encode(bytes),
    };
    ensure!(
        left == right,
        "the results differ at byte {at}: {a} has {}, {b} has {}",
        excerpt(left),
        excerpt(right)
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harness::{Mode, interleave};

    fn side(name: &str, run: fn(&u8) -> u8) -> Side<'static> {
        Label::new(name, Timing::Variable).each(0..100, run, |&byte| [byte])
    }

    fn verdict(mut sides: Vec<Side>) -> Result<(), String> {
        interleave(&mut sides, Mode::Quick).unwrap();
        check(sides, false).map_err(|error| error.to_string())
    }

    #[test]
    fn one_wrong_result_fails_the_row() {
        assert_eq!(verdict(vec![side("a", |n| n * 2), side("b", |n| n + n)]), Ok(()));
        let wrong = side("b", |&n| if n == 99 { 0 } else { n * 2 });
        let message = "the results differ at byte 99: a has c6, b has 00";
        assert_eq!(verdict(vec![side("a", |n| n * 2), wrong]), Err(message.into()));
    }

    #[test]
    fn a_side_is_never_left_unchecked() {
        assert!(verdict(vec![side("a", |&n| n)]).unwrap_err().contains("nothing checks"));
        assert_eq!(verdict(vec![side("a", |&n| n).expects((0..100).collect())]), Ok(()));
        assert!(verdict(vec![side("a", |&n| n).expects((0..99).collect())]).is_err());
    }
}
