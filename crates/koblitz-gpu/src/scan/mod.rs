//! The scan's first stage: cutting rows and wallets into tiles, and joining their hits.

mod confirm;
mod input;
mod planted;
mod tile;

use koblitz::silent_payments::{Hit, Matcher, Outputs, Rows, ScanError, ScanKeys, Scanner};

use crate::abi::LABEL_GROUP;
use crate::batches::split;
use crate::dispatch::Dispatcher;
pub use planted::{PLANTED_ROWS, TileWallet};
pub use tile::{Columns, Tile, prefix};

/// From this many labels, at 7 products each, lifting two outputs a row at 300 each is cheaper.
pub const LOOK_UP_LABELS: usize = 96;
/// Each wallet of a tile compares with the planted outputs of all.
const MAX_TILE_WALLETS: usize = 256;
const MAX_TILE_LABELS: usize = 1 << 21;
/// A tile's sums with labels, as a multiple of its capacity. This bounds how long it runs.
const MAX_LABEL_SUMS: usize = 1 << 14;
/// How many wallets should share the transfer and decoding of a row.
const WALLETS_PER_ROW: usize = 32;

/// [`Columns::of`], unless a test plays a form of rows that the core does not have yet.
type ReadColumns = for<'a> fn(&Rows<'a>) -> Option<Columns<'a>>;

/// As [`Matcher::find`].
pub fn find(
    dispatcher: &Dispatcher,
    wallets: &[&ScanKeys],
    rows: &Rows<'_>,
    read: ReadColumns,
) -> Result<Vec<Hit>, ScanError> {
    if wallets.is_empty() {
        return Scanner::new(dispatcher.cpu).find(wallets, rows);
    }
    let mut wallets: Vec<_> =
        wallets.iter().zip(0..).map(|(keys, place)| TileWallet::new(keys, place)).collect();
    // A tile takes as long as its wallet with the most labels.
    wallets.sort_by_key(|wallet| wallet.keys.label_count());

    let mut hits = vec![];
    let mut errors = vec![];
    for outcome in dispatcher.run_all(&tiles(&wallets, rows, dispatcher.batch_items, read)) {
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

/// Tiles of at most `capacity` items that cover every pair. `wallets` ascend by label count.
fn tiles<'a>(
    wallets: &'a [TileWallet<'a>],
    rows: &Rows<'a>,
    capacity: usize,
    read: ReadColumns,
) -> Vec<Tile<'a>> {
    let (_, offsets, outputs) = rows.columns();
    let labels = |wallet: &TileWallet| wallet.keys.label_count();
    let adding = match outputs {
        Outputs::Keys(_) => wallets.partition_point(|wallet| labels(wallet) < LOOK_UP_LABELS),
        _ => wallets.len(),
    };
    let fewest_rows = rows.len().min(capacity / WALLETS_PER_ROW).max(1) + PLANTED_ROWS;
    let together = (capacity / fewest_rows).min(MAX_TILE_WALLETS);

    let mut tiles = vec![];
    // Each pass over a group of labels runs on all pairs of a tile, so wallets share one only if
    // their numbers of passes are within a factor of two.
    let class = |wallet: &TileWallet| labels(wallet).div_ceil(LABEL_GROUP).next_power_of_two();
    let alike = wallets[..adding].chunk_by(|a, b| class(a) == class(b));
    let sets = alike.map(|wallets| (wallets, together, false));
    for (wallets, together, looks_up) in sets.chain([(&wallets[adding..], 1, true)]) {
        for group in split(wallets.len(), together, MAX_TILE_LABELS, |i| labels(&wallets[i])) {
            let wallets = &wallets[group.items];
            let added: usize = if looks_up { 0 } else { wallets.iter().map(labels).sum() };
            let affordable = (capacity.saturating_mul(MAX_LABEL_SUMS) / added.max(1)).max(1);
            let max_rows = affordable.min(capacity / wallets.len() - PLANTED_ROWS);
            let max_outputs = capacity * if looks_up { 2 } else { 8 };
            let outputs = |row: usize| (offsets[row + 1] - offsets[row]) as usize;
            for run in split(rows.len(), max_rows, max_outputs, outputs) {
                let first_row = run.items.start;
                let rows = rows.slice(run.items);
                let columns = read(&rows).filter(|_| run.fits && group.fits);
                tiles.push(Tile { wallets, rows, first_row, looks_up, columns });
            }
        }
    }
    tiles
}
