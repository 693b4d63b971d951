//! Tweak rows in columns: what every source produces and every consumer takes.

use std::ops::Range;

use koblitz::silent_payments::{Outputs, Rows, Tweaks};
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Hash256, Result};

/// A block that a source has read, whether or not it gave any rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlockInfo {
    /// The height.
    pub height: u32,
    /// The block's hash.
    pub hash: Hash256,
    /// Its parent's hash; zero for block 0.
    pub previous: Hash256,
    /// The header's time, in seconds since 1970.
    pub time: u32,
    /// The header as it is serialized.
    pub header: [u8; 80],
}

/// What every source of spends can say of a block, even one that has no headers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlockId {
    /// The height.
    pub height: u32,
    /// The block's hash.
    pub hash: Hash256,
    /// The header's time, in seconds since 1970, if known.
    pub time: Option<u32>,
}

impl BlockId {
    /// The block with this hash, at this height.
    pub fn new(height: u32, hash: Hash256, time: Option<u32>) -> Self {
        Self { height, hash, time }
    }
}

impl From<&BlockInfo> for BlockId {
    fn from(block: &BlockInfo) -> Self {
        Self::new(block.height, block.hash, Some(block.time))
    }
}

/// A taproot output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// Its index in the transaction, if known.
    pub vout: Option<u32>,
    /// The x-only key. It need not be on the curve.
    pub key: [u8; 32],
    /// The amount in satoshis, if known.
    pub value: Option<u64>,
}

impl Output {
    /// An output with this key, and whatever else is known of it.
    pub fn new(key: [u8; 32], vout: Option<u32>, value: Option<u64>) -> Self {
        Self { vout, key, value }
    }
}

/// Unvalidated tweaks: the engine checks them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum TweakColumn {
    Compressed(Vec<[u8; 33]>),
    /// x, then y, each little-endian.
    Raw(Vec<[u8; 64]>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum OutputColumn {
    Keys(Vec<[u8; 32]>),
    /// The first eight bytes of each key, big-endian.
    Prefixes(Vec<u64>),
}

/// Consecutive tweak rows, one for each transaction that can hold a silent payment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    pub(crate) tweaks: TweakColumn,
    /// Row `i` has the outputs `offsets[i]..offsets[i + 1]`.
    pub(crate) offsets: Vec<u32>,
    pub(crate) outputs: OutputColumn,
    /// One for each row. Empty in a lean batch: see `Columns` in `reader.rs`.
    pub(crate) txids: Vec<Hash256>,
    /// One for each row. A lean batch may have none.
    pub(crate) heights: Vec<Option<u32>>,
    /// One for each output. Empty in a lean batch, and with prefixes.
    pub(crate) vouts: Vec<Option<u32>>,
    /// As `vouts`.
    pub(crate) values: Vec<Option<u64>>,
    /// The blocks that these rows came from, ascending, each in full. Empty for tables.
    pub(crate) blocks: Vec<BlockInfo>,
}

impl Default for Batch {
    fn default() -> Self {
        Self::from_columns(TweakColumn::Compressed(vec![]), vec![0], OutputColumn::Keys(vec![]))
    }
}

impl Batch {
    /// An empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// A lean batch. Fill in the other columns to make it a full one.
    pub(crate) fn from_columns(
        tweaks: TweakColumn,
        offsets: Vec<u32>,
        outputs: OutputColumn,
    ) -> Self {
        Self {
            tweaks,
            offsets,
            outputs,
            txids: vec![],
            heights: vec![],
            vouts: vec![],
            values: vec![],
            blocks: vec![],
        }
    }

    /// Appends a row. The tweak is a compressed point, which is checked when it is used.
    ///
    /// A batch from a source becomes a plain table, which vouches for no block. If it has only
    /// prefixes, the new row keeps only those too.
    pub fn push(
        &mut self,
        txid: Hash256,
        height: Option<u32>,
        tweak: [u8; 33],
        outputs: impl IntoIterator<Item = Output>,
    ) {
        self.blocks.clear();
        match &mut self.tweaks {
            TweakColumn::Compressed(tweaks) => tweaks.push(tweak),
            TweakColumn::Raw(_) => {
                let tweaks = self.rows().map(Row::tweak).chain([tweak]).collect();
                self.tweaks = TweakColumn::Compressed(tweaks);
            }
        }
        let end = match &mut self.outputs {
            OutputColumn::Keys(keys) => {
                for output in outputs {
                    keys.push(output.key);
                    self.vouts.push(output.vout);
                    self.values.push(output.value);
                }
                keys.len()
            }
            OutputColumn::Prefixes(prefixes) => {
                prefixes.extend(outputs.into_iter().map(|output| prefix(&output.key)));
                prefixes.len()
            }
        };
        self.offsets.push(u32::try_from(end).expect("under 2^32 outputs in a batch"));
        self.txids.push(txid);
        self.heights.push(height);
    }

    /// Copies `rows` of `from`, lean or not, to the end. `self` is empty or has the same form.
    pub(crate) fn append(&mut self, from: &Self, rows: Range<usize>) {
        use OutputColumn::{Keys, Prefixes};
        use TweakColumn::{Compressed, Raw};

        let outputs = from.offsets[rows.start] as usize..from.offsets[rows.end] as usize;
        let (old_start, new_start) = (from.offsets[rows.start], self.offsets[self.len()]);
        let was_empty = self.is_empty();
        match (&mut self.tweaks, &from.tweaks) {
            (Raw(to), Raw(from)) => to.extend_from_slice(&from[rows.clone()]),
            (Compressed(to), Compressed(from)) => to.extend_from_slice(&from[rows.clone()]),
            _ if !was_empty => unreachable!("two forms of tweak in one batch"),
            (to, Raw(from)) => *to = Raw(from[rows.clone()].to_vec()),
            (to, Compressed(from)) => *to = Compressed(from[rows.clone()].to_vec()),
        }
        match (&mut self.outputs, &from.outputs) {
            (Keys(to), Keys(from)) => to.extend_from_slice(&from[outputs.clone()]),
            (Prefixes(to), Prefixes(from)) => to.extend_from_slice(&from[outputs.clone()]),
            // Parquet does not tell the form of a row group without outputs.
            _ if outputs.is_empty() && !was_empty => {}
            _ if new_start > 0 => unreachable!("two forms of output in one batch"),
            (to, Keys(from)) => *to = Keys(from[outputs.clone()].to_vec()),
            (to, Prefixes(from)) => *to = Prefixes(from[outputs.clone()].to_vec()),
        }
        let ends = &from.offsets[rows.start + 1..=rows.end];
        self.offsets.extend(ends.iter().map(|end| end - old_start + new_start));
        self.heights.extend_from_slice(from.heights.get(rows.clone()).unwrap_or_default());
        if !from.is_lean() {
            self.txids.extend_from_slice(&from.txids[rows]);
            if from.has_keys() {
                self.vouts.extend_from_slice(&from.vouts[outputs.clone()]);
                self.values.extend_from_slice(&from.values[outputs]);
            }
        }
    }

    /// The rows with these ascending numbers.
    pub(crate) fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let mut kept = Self::new();
        rows.into_iter().for_each(|row| kept.append(self, row..row + 1));
        kept
    }

    /// Whether the outputs are whole keys.
    pub(crate) fn has_keys(&self) -> bool {
        matches!(self.outputs, OutputColumn::Keys(_))
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The rows, in order.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        (0..self.len()).map(|index| self.row(index))
    }

    pub(crate) fn row(&self, index: usize) -> Row<'_> {
        Row { batch: self, index }
    }

    /// Whether only the tweaks and outputs were read.
    pub(crate) fn is_lean(&self) -> bool {
        self.txids.len() != self.len()
    }

    pub(crate) fn engine_tweaks(&self) -> Tweaks<'_> {
        match &self.tweaks {
            TweakColumn::Compressed(tweaks) => Tweaks::Compressed(tweaks),
            TweakColumn::Raw(tweaks) => Tweaks::Raw(tweaks),
        }
    }

    /// The view that a matcher takes.
    pub(crate) fn engine_rows(&self) -> Result<Rows<'_>> {
        let outputs = match &self.outputs {
            OutputColumn::Keys(keys) => Outputs::Keys(keys),
            OutputColumn::Prefixes(prefixes) => Outputs::Prefixes(prefixes),
        };
        Rows::new(self.engine_tweaks(), &self.offsets, outputs)
            .map_err(|error| Error::new(ErrorKind::Malformed, error))
    }
}

/// One row of a [`Batch`].
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    batch: &'a Batch,
    index: usize,
}

impl<'a> Row<'a> {
    /// The transaction's id.
    pub fn txid(self) -> Hash256 {
        self.batch.txids[self.index]
    }

    /// The height of its block, if known.
    pub fn height(self) -> Option<u32> {
        self.batch.heights[self.index]
    }

    /// The tweak, compressed.
    pub fn tweak(self) -> [u8; 33] {
        match &self.batch.tweaks {
            TweakColumn::Compressed(tweaks) => tweaks[self.index],
            TweakColumn::Raw(tweaks) => {
                let raw = &tweaks[self.index];
                let mut tweak = [2 | (raw[32] & 1); 33];
                tweak[1..].copy_from_slice(&raw[..32]);
                tweak[1..].reverse();
                tweak
            }
        }
    }

    /// The taproot outputs, or `None` if the source keeps only their prefixes.
    pub fn outputs(self) -> Option<impl ExactSizeIterator<Item = Output> + 'a> {
        let batch = self.batch;
        let outputs = self.keys()?.iter().zip(self.span());
        Some(outputs.map(|(&key, i)| Output { vout: batch.vouts[i], key, value: batch.values[i] }))
    }

    /// The first eight bytes of each taproot output's key, read as a big-endian number.
    pub fn prefixes(self) -> impl ExactSizeIterator<Item = u64> + 'a {
        self.span().map(move |i| match &self.batch.outputs {
            OutputColumn::Keys(keys) => prefix(&keys[i]),
            OutputColumn::Prefixes(prefixes) => prefixes[i],
        })
    }

    pub(crate) fn keys(self) -> Option<&'a [[u8; 32]]> {
        match &self.batch.outputs {
            OutputColumn::Keys(keys) => Some(&keys[self.span()]),
            OutputColumn::Prefixes(_) => None,
        }
    }

    fn span(self) -> Range<usize> {
        self.batch.offsets[self.index] as usize..self.batch.offsets[self.index + 1] as usize
    }
}

pub(crate) fn prefix(key: &[u8; 32]) -> u64 {
    u64::from_be_bytes(*key.first_chunk().expect("8 of 32 bytes"))
}
