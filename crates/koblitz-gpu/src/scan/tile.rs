//! One batch of a scan: some rows against some wallets. The CPU confirms whatever a device finds.

use std::ops::Range;

use koblitz::Backend;
use koblitz::silent_payments::{Hit, Matcher, Outputs, Rows, ScanError, Scanner, Tweaks};

use super::input::{Input, prefix};
use super::planted::{Entrant, PLANTED_ROWS};
use crate::abi::{STATUS_CANDIDATE, STATUS_EXCEPTIONAL, STATUS_INVALID, STATUS_NO, STATUS_YES};
use crate::error::Fault;
use crate::gpu::Batch;
use crate::pool::Worker;

pub struct Tile<'a> {
    pub wallets: &'a [Entrant<'a>],
    /// All of the call's rows, of which the tile has `range`.
    pub rows: Rows<'a>,
    pub range: Range<usize>,
    /// Whether to look outputs up among the labels. That takes whole keys and a single wallet.
    pub looks_up: bool,
    pub fits: bool,
}

/// A pair that the device did not rule out. The wallet counts within the tile.
struct Flagged {
    wallet: usize,
    row: usize,
    status: u32,
}

impl<'a> Tile<'a> {
    pub fn own_rows(&self) -> Rows<'a> {
        let ((tweaks, offsets, outputs), range) = (self.rows.columns(), self.range.clone());
        let offsets = &offsets[range.start..=range.end];
        let tweaks = match tweaks {
            Tweaks::Compressed(tweaks) => Tweaks::Compressed(&tweaks[range]),
            Tweaks::Raw(tweaks) => Tweaks::Raw(&tweaks[range]),
            _ => unreachable!("the core is of this crate's version, and has no other form"),
        };
        let rows = Rows::new(tweaks, offsets, outputs).expect("a part of valid rows is valid");
        if self.rows.skips_invalid_tweaks() { rows.skip_invalid_tweaks() } else { rows }
    }

    /// Checks the planted rows, and lists the pairs of the others that need the CPU.
    fn flagged(&self, statuses: &[u32]) -> Result<Vec<Flagged>, Fault> {
        let labelled = if self.looks_up { STATUS_CANDIDATE } else { STATUS_YES };
        let mut flagged = vec![];
        for (wallet, statuses) in statuses.chunks(self.range.len() + PLANTED_ROWS).enumerate() {
            let (own, planted) = statuses.split_at(self.range.len());
            Fault::unless(planted == [STATUS_YES, labelled], "it missed a planted match")?;
            let pairs = self.range.clone().zip(own).filter(|&(_, &status)| status != STATUS_NO);
            flagged.extend(pairs.map(|(row, &status)| Flagged { wallet, row, status }));
        }
        Ok(flagged)
    }

    /// The hits among one wallet's flagged pairs, as the CPU finds them.
    fn confirm(&self, worker: &mut Worker, pairs: &[Flagged]) -> Result<Vec<Hit>, Fault> {
        let (all_tweaks, all_offsets, all_outputs) = self.rows.columns();
        let (mut compressed, mut raw) = (vec![], vec![]);
        let (mut offsets, mut keys, mut prefixes) = (vec![0], vec![], vec![]);
        for &Flagged { row, .. } in pairs {
            let span = all_offsets[row] as usize..all_offsets[row + 1] as usize;
            match all_tweaks {
                Tweaks::Compressed(tweaks) => compressed.push(tweaks[row]),
                Tweaks::Raw(tweaks) => raw.push(tweaks[row]),
                _ => {}
            }
            // Given whole keys the CPU may compare more than the device did, so it gets the same.
            match all_outputs {
                Outputs::Keys(all) if self.looks_up => keys.extend(&all[span]),
                Outputs::Keys(all) => prefixes.extend(all[span].iter().map(prefix)),
                Outputs::Prefixes(all) => prefixes.extend(&all[span]),
                _ => {}
            }
            offsets.push((keys.len() + prefixes.len()) as u32);
        }
        let tweaks =
            if raw.is_empty() { Tweaks::Compressed(&compressed) } else { Tweaks::Raw(&raw) };
        let outputs =
            if self.looks_up { Outputs::Keys(&keys) } else { Outputs::Prefixes(&prefixes) };
        let wallet = &self.wallets[pairs[0].wallet];
        let hits = Rows::new(tweaks, &offsets, outputs)
            .and_then(|rows| Scanner::new(worker.cpu).find(&[wallet.keys], &rows))
            .map_err(|_| Fault::Wrong("it accepted a tweak that is off the curve"))?;

        for (i, pair) in pairs.iter().enumerate() {
            let is_hit = hits.binary_search_by_key(&i, |hit| hit.row).is_ok();
            match pair.status {
                STATUS_YES => Fault::unless(is_hit, "it reported a match that is none")?,
                STATUS_CANDIDATE => {}
                STATUS_EXCEPTIONAL => worker.deferred += 1,
                _ => return Err(Fault::Wrong("it skipped a row")),
            }
        }
        Ok(hits.iter().map(|hit| Hit { row: pairs[hit.row].row, wallet: wallet.place }).collect())
    }
}

impl Batch for Tile<'_> {
    type Output = Result<Vec<Hit>, ScanError>;

    fn size(&self) -> Option<usize> {
        self.fits.then_some(self.range.len() * self.wallets.len())
    }

    fn on_device(&self, worker: &mut Worker) -> Result<Self::Output, Fault> {
        let input = Input::new(self);
        let fill = |memory: &mut [u32]| input.write(memory);
        let mut flagged = worker.run(&input.plan, fill, |statuses, _| self.flagged(statuses))?;

        // Only the first wallet's status tells of an invalid tweak, so these ascend.
        let is_invalid = |pair: &&Flagged| pair.wallet == 0 && pair.status == STATUS_INVALID;
        let invalid: Vec<_> = flagged.iter().filter(is_invalid).map(|pair| pair.row).collect();
        for &row in &invalid {
            Fault::unless(self.rows.tweak(row).is_err(), "it refused a valid tweak")?;
            if !self.rows.skips_invalid_tweaks() {
                return Ok(Err(ScanError::InvalidTweak { row }));
            }
        }
        flagged.retain(|pair| invalid.binary_search(&pair.row).is_err());

        let mut hits = vec![];
        for pairs in flagged.chunk_by(|a, b| a.wallet == b.wallet) {
            hits.extend(self.confirm(worker, pairs)?);
        }
        Ok(Ok(hits))
    }

    fn on_cpu(&self, cpu: Backend) -> Self::Output {
        let keys: Vec<_> = self.wallets.iter().map(|wallet| wallet.keys).collect();
        let first = self.range.start;
        let place = |hit: Hit| Hit { row: first + hit.row, wallet: self.wallets[hit.wallet].place };
        match Scanner::new(cpu).find(&keys, &self.own_rows()) {
            Ok(hits) => Ok(hits.into_iter().map(place).collect()),
            Err(ScanError::InvalidTweak { row }) => {
                Err(ScanError::InvalidTweak { row: first + row })
            }
            Err(error) => Err(error),
        }
    }
}
