//! One batch of a scan: some rows against some wallets.

use std::ops::Range;

use koblitz::silent_payments::{Outputs, Rows, Tweaks};

use super::planted::TileWallet;

pub struct Tile<'a> {
    pub wallets: &'a [TileWallet<'a>],
    pub rows: Rows<'a>,
    /// The place of its rows among those of the call.
    pub first_row: usize,
    /// Whether to look outputs up among the labels. That takes whole keys and a single wallet.
    pub looks_up: bool,
    /// The same rows. `None` leaves the tile to the CPU.
    pub columns: Option<Columns<'a>>,
}

/// Rows in the forms that the kernels read. The core's list of forms may grow, and these may not
/// grow without the kernels, so every match on them is exhaustive.
#[derive(Clone, Copy)]
pub struct Columns<'a> {
    pub tweaks: TweakColumn<'a>,
    /// Positions in `outputs`. The first need not be zero.
    pub offsets: &'a [u32],
    pub outputs: OutputColumn<'a>,
}

#[derive(Clone, Copy)]
pub enum TweakColumn<'a> {
    Compressed(&'a [[u8; 33]]),
    Raw(&'a [[u8; 64]]),
}

#[derive(Clone, Copy)]
pub enum OutputColumn<'a> {
    Keys(&'a [[u8; 32]]),
    Prefixes(&'a [u64]),
}

impl Columns<'_> {
    /// `None` for a form that no kernel reads.
    pub fn of<'a>(rows: &Rows<'a>) -> Option<Columns<'a>> {
        let (tweaks, offsets, outputs) = rows.columns();
        let tweaks = match tweaks {
            Tweaks::Compressed(tweaks) => TweakColumn::Compressed(tweaks),
            Tweaks::Raw(tweaks) => TweakColumn::Raw(tweaks),
            _ => return None,
        };
        let outputs = match outputs {
            Outputs::Keys(keys) => OutputColumn::Keys(keys),
            Outputs::Prefixes(prefixes) => OutputColumn::Prefixes(prefixes),
            _ => return None,
        };
        Some(Columns { tweaks, offsets, outputs })
    }

    /// The positions of these rows' outputs.
    pub fn span(&self, rows: Range<usize>) -> Range<usize> {
        self.offsets[rows.start] as usize..self.offsets[rows.end] as usize
    }

    pub fn tweak(&self, row: usize) -> &[u8] {
        match self.tweaks {
            TweakColumn::Compressed(tweaks) => &tweaks[row],
            TweakColumn::Raw(tweaks) => &tweaks[row],
        }
    }
}

/// The first eight bytes of a key.
pub fn prefix(key: &[u8; 32]) -> u64 {
    u64::from_be_bytes(key.as_chunks().0[0])
}
