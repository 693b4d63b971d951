//! Running a tile. The CPU confirms whatever a device finds.

use koblitz::Backend;
use koblitz::silent_payments::{Hit, Matcher, Outputs, RowsBuf, ScanError, Scanner};

use super::input::Input;
use super::planted::PLANTED_ROWS;
use super::tile::{Columns, OutputColumn, Tile, prefix};
use crate::abi::{STATUS_CANDIDATE, STATUS_EXCEPTIONAL, STATUS_INVALID, STATUS_NO, STATUS_YES};
use crate::fault::DeviceFault;
use crate::worker::{Task, Worker};

/// A pair that the device did not rule out. Both count within the tile.
struct Flagged {
    wallet: usize,
    row: usize,
    status: u32,
}

impl Tile<'_> {
    /// Checks the planted rows, and lists the pairs of the others that need the CPU.
    fn flagged(&self, statuses: &[u32]) -> Result<Vec<Flagged>, DeviceFault> {
        let labelled = if self.looks_up { STATUS_CANDIDATE } else { STATUS_YES };
        let mut flagged = vec![];
        for (wallet, statuses) in statuses.chunks(self.rows.len() + PLANTED_ROWS).enumerate() {
            let (own, planted) = statuses.split_at(self.rows.len());
            DeviceFault::unless(planted == [STATUS_YES, labelled], "it missed a planted match")?;
            let pairs = own.iter().enumerate().filter(|&(_, &status)| status != STATUS_NO);
            flagged.extend(pairs.map(|(row, &status)| Flagged { wallet, row, status }));
        }
        Ok(flagged)
    }

    /// The pairs' rows. Given whole keys the CPU may compare more than the device did, so it gets
    /// them only if the device did.
    fn gather(&self, columns: &Columns, pairs: &[Flagged]) -> RowsBuf {
        let mut rows = RowsBuf::new();
        for &Flagged { row, .. } in pairs {
            match columns.outputs {
                OutputColumn::Keys(keys) if !self.looks_up => {
                    let prefixes =
                        Vec::from_iter(keys[columns.span(row..row + 1)].iter().map(prefix));
                    rows.push(columns.tweak(row), Outputs::Prefixes(&prefixes));
                }
                _ => rows.extend(&self.rows.slice(row..row + 1)),
            }
        }
        rows
    }

    /// The hits among one wallet's flagged pairs, as the CPU finds them.
    fn confirm(
        &self,
        worker: &mut Worker,
        columns: &Columns,
        pairs: &[Flagged],
    ) -> Result<Vec<Hit>, DeviceFault> {
        let wallet = pairs[0].wallet;
        let hits = Scanner::new(worker.cpu)
            .find(&[self.wallets[wallet].keys], &self.gather(columns, pairs).as_rows())
            .map_err(|_| DeviceFault::Wrong("it accepted a tweak that is off the curve"))?;

        for (i, pair) in pairs.iter().enumerate() {
            let is_hit = hits.binary_search_by_key(&i, |hit| hit.row).is_ok();
            match pair.status {
                STATUS_YES => DeviceFault::unless(is_hit, "it reported a match that is none")?,
                STATUS_CANDIDATE => {}
                STATUS_EXCEPTIONAL => worker.deferred += 1,
                _ => return Err(DeviceFault::Wrong("it skipped a row")),
            }
        }
        Ok(hits.iter().map(|hit| self.in_call(Hit { row: pairs[hit.row].row, wallet })).collect())
    }

    /// Renumbers a hit of the tile for the caller.
    fn in_call(&self, hit: Hit) -> Hit {
        Hit { row: self.first_row + hit.row, wallet: self.wallets[hit.wallet].place }
    }
}

impl Task for Tile<'_> {
    type Output = Result<Vec<Hit>, ScanError>;

    fn size(&self) -> Option<usize> {
        self.columns.map(|_| self.rows.len() * self.wallets.len())
    }

    fn on_device(&self, worker: &mut Worker) -> Result<Self::Output, DeviceFault> {
        let columns = self.columns.ok_or(DeviceFault::NoRoom)?;
        let input = Input::new(self, columns);
        let fill = |memory: &mut [u32]| input.write(memory);
        let mut flagged = worker.run(&input.plan(), fill, |statuses, _| self.flagged(statuses))?;

        // Only the first wallet's status tells of an invalid tweak, so these ascend.
        let is_invalid = |pair: &&Flagged| pair.wallet == 0 && pair.status == STATUS_INVALID;
        let invalid: Vec<_> = flagged.iter().filter(is_invalid).map(|pair| pair.row).collect();
        for &row in &invalid {
            DeviceFault::unless(self.rows.tweak(row).is_err(), "it refused a valid tweak")?;
            if !self.rows.skips_invalid_tweaks() {
                return Ok(Err(ScanError::InvalidTweak { row: self.first_row + row }));
            }
        }
        flagged.retain(|pair| invalid.binary_search(&pair.row).is_err());

        let mut hits = vec![];
        for pairs in flagged.chunk_by(|a, b| a.wallet == b.wallet) {
            hits.extend(self.confirm(worker, &columns, pairs)?);
        }
        Ok(Ok(hits))
    }

    fn on_cpu(&self, cpu: Backend) -> Self::Output {
        let keys: Vec<_> = self.wallets.iter().map(|wallet| wallet.keys).collect();
        match Scanner::new(cpu).find(&keys, &self.rows) {
            Ok(hits) => Ok(hits.into_iter().map(|hit| self.in_call(hit)).collect()),
            Err(ScanError::InvalidTweak { row }) => {
                Err(ScanError::InvalidTweak { row: self.first_row + row })
            }
            Err(error) => Err(error),
        }
    }
}
