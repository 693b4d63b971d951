//! The scan's first stage: cutting rows and wallets into tiles, and joining their hits.

mod input;
mod planted;
mod tile;

use koblitz::silent_payments::{Hit, Matcher, Outputs, Rows, ScanError, ScanKeys, Scanner};

use crate::Gpu;
use crate::batches::split;
pub(crate) use input::prefix;
pub(crate) use planted::Entrant;
use planted::PLANTED_ROWS;
pub(crate) use tile::Tile;

/// From this many labels, at 7 products each, lifting two outputs a row at 300 each is cheaper.
const LOOK_UP_LABELS: usize = 96;
/// Each wallet of a tile compares with the planted outputs of all.
const MAX_TILE_WALLETS: usize = 256;
const MAX_TILE_LABELS: usize = 1 << 21;
/// A tile's sums with labels, as a multiple of its capacity. This bounds how long it runs.
const MAX_LABEL_SUMS: usize = 1 << 14;
/// How many wallets should share the transfer and decoding of a row.
const WALLETS_PER_ROW: usize = 32;

impl Matcher for Gpu {
    fn find(&self, wallets: &[&ScanKeys], rows: &Rows<'_>) -> Result<Vec<Hit>, ScanError> {
        if wallets.is_empty() {
            return Scanner::new(self.cpu).find(wallets, rows);
        }
        let mut entrants: Vec<_> = wallets.iter().copied().zip(0..).map(Entrant::new).collect();
        // A tile takes as long as its wallet with the most labels.
        entrants.sort_by_key(|entrant| entrant.keys.label_count());

        let (mut hits, mut errors) = (vec![], vec![]);
        for outcome in self.run_all(&tiles(&entrants, rows, self.batch_items)) {
            match outcome {
                Ok(found) => hits.extend(found),
                Err(error) => errors.push(error),
            }
        }
        let place = |error: &ScanError| match error {
            ScanError::InvalidTweak { row } => Some(*row),
            _ => None,
        };
        hits.sort_unstable();
        errors.into_iter().min_by_key(place).map_or(Ok(hits), Err)
    }

    fn prefers_keys(&self, wallets: &[&ScanKeys]) -> bool {
        wallets.iter().any(|keys| keys.label_count() >= LOOK_UP_LABELS)
    }

    fn batch_rows(&self) -> usize {
        self.batch_items - PLANTED_ROWS
    }
}

/// Tiles of at most `capacity` items that cover every pair. `wallets` ascend by label count.
fn tiles<'a>(wallets: &'a [Entrant<'a>], rows: &Rows<'a>, capacity: usize) -> Vec<Tile<'a>> {
    let (_, offsets, outputs) = rows.columns();
    let labels = |wallet: &Entrant| wallet.keys.label_count();
    let adding = match outputs {
        Outputs::Keys(_) => wallets.partition_point(|wallet| labels(wallet) < LOOK_UP_LABELS),
        _ => wallets.len(),
    };
    let fewest_rows = rows.len().min(capacity / WALLETS_PER_ROW).max(1) + PLANTED_ROWS;
    let together = (capacity / fewest_rows).min(MAX_TILE_WALLETS);

    let mut tiles = vec![];
    for (wallets, together, looks_up) in
        [(&wallets[..adding], together, false), (&wallets[adding..], 1, true)]
    {
        for group in split(wallets.len(), together, MAX_TILE_LABELS, |i| labels(&wallets[i])) {
            let wallets = &wallets[group.items];
            let added: usize = if looks_up { 0 } else { wallets.iter().map(labels).sum() };
            let affordable = (capacity.saturating_mul(MAX_LABEL_SUMS) / added.max(1)).max(1);
            let max_rows = affordable.min(capacity / wallets.len() - PLANTED_ROWS);
            let max_outputs = capacity * if looks_up { 2 } else { 8 };
            let outputs = |row: usize| (offsets[row + 1] - offsets[row]) as usize;
            tiles.extend(split(rows.len(), max_rows, max_outputs, outputs).into_iter().map(
                |run| Tile {
                    wallets,
                    rows: *rows,
                    range: run.items,
                    looks_up,
                    fits: run.fits && group.fits,
                },
            ));
        }
    }
    tiles
}
