//! Tweak rows in columns: what every source produces and every consumer takes.

use std::ops::Range;

use koblitz::silent_payments::{Outputs, OutputsBuf, RowsBuf, Tweaks, TweaksBuf};
use serde::{Deserialize, Serialize};

use crate::Hash256;

const OTHER_FORM: &str = "this crate puts no other form into a batch";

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

/// Consecutive tweak rows, one for each transaction that can hold a silent payment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Batch {
    /// The tweaks and outputs, as a matcher takes them. The engine checks the tweaks.
    pub(crate) lean: RowsBuf,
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

impl Batch {
    /// An empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// A lean batch of columns that fit each other. Fill in the others to make it a full one.
    pub(crate) fn from_columns(tweaks: TweaksBuf, offsets: Vec<u32>, outputs: OutputsBuf) -> Self {
        let lean = RowsBuf::from_columns(tweaks, offsets, outputs).expect("the columns fit");
        Self { lean, ..Self::default() }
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
        self.push_encoded(txid, height, &tweak, outputs);
    }

    /// As [`push`](Self::push), for a tweak in either form.
    pub(crate) fn push_encoded(
        &mut self,
        txid: Hash256,
        height: Option<u32>,
        tweak: &[u8],
        outputs: impl IntoIterator<Item = Output>,
    ) {
        self.blocks.clear();
        if self.has_keys() {
            let mut keys = vec![];
            for output in outputs {
                keys.push(output.key);
                self.vouts.push(output.vout);
                self.values.push(output.value);
            }
            self.lean.push(tweak, Outputs::Keys(&keys));
        } else {
            let prefixes: Vec<_> = outputs.into_iter().map(|output| prefix(&output.key)).collect();
            self.lean.push(tweak, Outputs::Prefixes(&prefixes));
        }
        self.txids.push(txid);
        self.heights.push(height);
    }

    /// Copies `rows` of `from`, lean or not, to the end. `self` is empty or has the same form.
    pub(crate) fn append(&mut self, from: &Self, rows: Range<usize>) {
        let outputs = from.span(rows.clone());
        self.lean.extend(&from.lean.as_rows().slice(rows.clone()));
        self.heights.extend_from_slice(from.heights.get(rows.clone()).unwrap_or_default());
        if !from.is_lean() {
            self.txids.extend_from_slice(&from.txids[rows]);
            if from.has_keys() {
                self.vouts.extend_from_slice(&from.vouts[outputs.clone()]);
                self.values.extend_from_slice(&from.values[outputs]);
            }
        }
    }

    /// Replaces the tweaks with as many others.
    pub(crate) fn set_tweaks(&mut self, tweaks: TweaksBuf) {
        let (_, offsets, outputs) = std::mem::take(&mut self.lean).into_columns();
        self.lean = Self::from_columns(tweaks, offsets, outputs).lean;
    }

    /// The rows with these ascending numbers.
    pub(crate) fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let mut kept = Self::new();
        rows.into_iter().for_each(|row| kept.append(self, row..row + 1));
        kept
    }

    /// Whether the outputs are whole keys.
    pub(crate) fn has_keys(&self) -> bool {
        matches!(self.outputs(), Outputs::Keys(_))
    }

    pub(crate) fn tweaks(&self) -> Tweaks<'_> {
        self.lean.as_rows().columns().0
    }

    /// Row `i` has the outputs `offsets[i]..offsets[i + 1]`.
    pub(crate) fn offsets(&self) -> &[u32] {
        self.lean.as_rows().columns().1
    }

    pub(crate) fn outputs(&self) -> Outputs<'_> {
        self.lean.as_rows().columns().2
    }

    /// The positions of these rows' outputs.
    fn span(&self, rows: Range<usize>) -> Range<usize> {
        self.offsets()[rows.start] as usize..self.offsets()[rows.end] as usize
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.lean.len()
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
        match self.batch.tweaks() {
            Tweaks::Compressed(tweaks) => tweaks[self.index],
            Tweaks::Raw(tweaks) => {
                let raw = &tweaks[self.index];
                let mut tweak = [2 | (raw[32] & 1); 33];
                tweak[1..].copy_from_slice(&raw[..32]);
                tweak[1..].reverse();
                tweak
            }
            _ => unreachable!("{OTHER_FORM}"),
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
        self.span().map(move |i| match self.batch.outputs() {
            Outputs::Keys(keys) => prefix(&keys[i]),
            Outputs::Prefixes(prefixes) => prefixes[i],
            _ => unreachable!("{OTHER_FORM}"),
        })
    }

    pub(crate) fn keys(self) -> Option<&'a [[u8; 32]]> {
        self.batch.lean.as_rows().keys(self.index)
    }

    fn span(self) -> Range<usize> {
        self.batch.span(self.index..self.index + 1)
    }
}

pub(crate) fn prefix(key: &[u8; 32]) -> u64 {
    u64::from_be_bytes(*key.first_chunk().expect("8 of 32 bytes"))
}
