//! What a kind of source implements: it cuts a range into units that worker threads decode.

use std::any::Any;
use std::fmt;
use std::ops::RangeInclusive;

use koblitz::Backend;
use serde::{Deserialize, Serialize};

use crate::block::{ChangeBuilder, Header, Visitor};
use crate::watched::Outline;
use crate::{Batch, BlockId, Cancel, Changes, Error, Hash256, Hint, NamedWallet, Network, Result};

/// Something that tweak rows can be read from. A [`Job`](crate::Job) reads it.
///
/// Files and standard input are streams, and serve one job each.
pub struct Source {
    pub(crate) name: String,
    pub(crate) reader: Box<dyn Reader>,
}

impl Source {
    pub(crate) fn new(name: impl fmt::Display, reader: impl Reader + 'static) -> Self {
        Self { name: name.to_string(), reader: Box::new(reader) }
    }

    /// The network, if the data says.
    pub fn network(&self) -> Option<Network> {
        self.reader.network()
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.name).finish()
    }
}

/// The sorts of source, as far as they differ in what they can tell a wallet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceKind {
    /// A folder of block files, or a stream.
    Files,
    /// A node.
    Node,
    /// An index.
    Index,
    /// A server of tweaks. It has no mempool, and tells only some reuses of keys and outpoints.
    Remote,
}

/// The transactions that a source may pass over: those without an output that counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Skip {
    /// Outputs that are spent up to this height do not count.
    pub spent_by: Option<u32>,
    /// Nor do those of fewer satoshis than this.
    pub dust: u64,
}

/// One kind of source, opened.
pub(crate) trait Reader: Any + Send {
    fn kind(&self) -> SourceKind {
        SourceKind::Files
    }

    /// The network, if the data says.
    fn network(&self) -> Option<Network> {
        None
    }

    /// Does whatever slow work `heights` and `header` need, on the request's threads. From then
    /// on, `heights` may leave out those below `lowest`. Fails if damage may hide blocks that the
    /// request asks for, and gives the notes that a plan would.
    fn survey(&self, _request: &Request, _lowest: u32) -> Result<Vec<String>> {
        Ok(vec![])
    }

    /// The heights that the source holds without a gap, if it knows before it is read.
    fn heights(&self) -> Option<RangeInclusive<u32>> {
        None
    }

    /// The header of the source's block at `height`, if it can tell without being read.
    fn header(&self, _height: u32) -> Result<Option<[u8; 80]>> {
        Ok(None)
    }

    /// As `header`, which a source that has only hashes leaves out.
    fn block_id(&self, height: u32) -> Result<Option<BlockId>> {
        Ok(self.header(height)?.map(|header| (&Header::parse(&header).at_height(height)).into()))
    }

    /// The headers at all of these heights, or `None` if it cannot tell one of them.
    fn headers(&self, heights: RangeInclusive<u32>) -> Result<Option<Vec<[u8; 80]>>> {
        heights.map(|height| self.header(height)).collect()
    }

    /// Whether it gives whole blocks, but learns their heights only as it is read.
    fn streams_blocks(&self) -> bool {
        false
    }

    /// Whether [`Unit::changes`], where it gives anything, leaves out no output and no spend.
    fn has_all_changes(&self) -> bool {
        true
    }

    /// Shows `visitor` this transaction if it is unconfirmed. `None` if there is no mempool.
    fn search_mempool(&self, _: Hash256, _: &Cancel, _: &mut dyn Visitor) -> Option<Result<()>> {
        None
    }

    /// Cuts the request into units. A stream can be planned only once.
    fn plan(&mut self, request: &Request) -> Result<Plan>;

    /// Whether only [`finish`](Self::finish) shows that a row held all of its transaction.
    fn is_table(&self) -> bool {
        false
    }

    /// The checks that need every unit to have been read.
    fn finish(&self) -> Result<()> {
        Ok(())
    }
}

/// Which rows are wanted, and how they will be worked on.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    /// The first height. The source must cover it.
    pub from: Option<u32>,
    /// The last height. The source must cover it.
    pub to: Option<u32>,
    /// No wallet was paid below this height, so a source may start here when `from` is not given.
    pub birth: Option<u32>,
    /// The lowest birth height that any wallet states, though others may state none.
    pub lowest_birth: Option<u32>,
    pub threads: usize,
    /// The number of rows that a unit should have, roughly.
    pub unit_rows: usize,
    /// Whether [`Unit::changes`] will be called, so that units must hold whole blocks.
    pub wants_changes: bool,
    /// The rows that are not needed. A source may give them all the same.
    pub skip: Skip,
    pub cancel: Cancel,
}

impl Request {
    /// Takes the birth heights from `wallets`.
    pub fn for_wallets(self, wallets: &[&NamedWallet]) -> Self {
        let births = || wallets.iter().map(|named| named.birth_height());
        Self { birth: births().min().flatten(), lowest_birth: births().flatten().min(), ..self }
    }

    /// Drops a birth height below taproot's activation, where a scan starts anyway.
    pub fn on(self, network: Option<Network>) -> Self {
        let first = network.map_or(0, Network::first_height);
        let is_later = |birth: &u32| *birth >= first || self.to.is_some_and(|to| to < first);
        Self { birth: self.birth.filter(is_later), ..self }
    }

    /// The heights to read from a source that holds `held` and would start at `default_from`.
    /// Fails unless all of them are there.
    pub fn range(
        &self,
        held: RangeInclusive<u32>,
        default_from: u32,
    ) -> Result<RangeInclusive<u32>> {
        let (first, last) = held.into_inner();
        let to = self.to.unwrap_or(last);
        // A default start beyond the end would leave nothing to read.
        let default_from = if default_from > to { first.min(to) } else { default_from };
        let from = self.from.or(self.birth).unwrap_or(default_from);
        let lacks = |height: u32, what: &str| {
            Err(Error::incomplete(format!(
                "it holds heights {first} to {last}, which leaves out {what} {height}; \
                 choose a range within them with <hint>"
            ))
            .with_hint(Hint::Range))
        };
        let start =
            if self.from.or(self.birth) == self.from { "height" } else { "the birth height" };
        if !(first..=last).contains(&to) {
            lacks(to, "height")
        } else if !(first..=last).contains(&from) {
            lacks(from, start)
        } else if from > to {
            Err(Error::mismatch(format!(
                "the range starts at {start} {from}, after its end at {to}"
            )))
        } else {
            Ok(from..=to)
        }
    }

    /// Whether `from` and `to` admit `height`.
    pub fn admits(&self, height: u32) -> bool {
        self.from.is_none_or(|from| from <= height) && self.to.is_none_or(|to| height <= to)
    }

    /// As `admits`, for a row that may have no height.
    pub fn admits_row(&self, height: Option<u32>) -> Result<bool> {
        match height {
            Some(height) => Ok(self.admits(height)),
            None if self.from.or(self.to).is_none() => Ok(true),
            None => Err(Error::mismatch("<hint> need heights, and there is none here")
                .with_hint(Hint::Range)),
        }
    }

    /// The rows for each unit when there are about `total`: every thread gets an equal share.
    pub fn share(&self, total: u64) -> usize {
        const FEWEST: u64 = 64;
        let threads = self.threads.max(1) as u64;
        let rounds = total.div_ceil(threads * self.unit_rows.max(1) as u64).max(1);
        total.div_ceil(rounds * threads).max(FEWEST) as usize
    }
}

/// The units of a request, in chain order.
pub(crate) struct Plan {
    /// Advanced under a lock, so it should only cut: decoding belongs in [`Unit::read`].
    pub units: Box<dyn Iterator<Item = Result<Box<dyn Unit>>> + Send>,
    /// The sum of the units' weights, if known.
    pub weight: Option<u64>,
    /// The heights that the units cover in full, if the source vouches for that.
    pub heights: Option<RangeInclusive<u32>>,
    /// What the user should know, such as blocks that were left out.
    pub notes: Vec<String>,
}

impl Plan {
    /// A plan that vouches for no range.
    pub fn new<U: Unit + 'static>(
        units: impl Iterator<Item = Result<U>> + Send + 'static,
        weight: Option<u64>,
    ) -> Self {
        let units = units.map(|unit| unit.map(|unit| Box::new(unit) as Box<dyn Unit>));
        Self { units: Box::new(units), weight, heights: None, notes: vec![] }
    }
}

/// The columns that a consumer needs. A source may give more.
///
/// For `Prefixes` and `Keys` it may give a lean batch, with tweaks and outputs alone. It is then
/// asked for the rest of the rows that hit, through [`Unit::read_rows`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Columns {
    Prefixes,
    /// Whole keys, where the source has them.
    Keys,
    All,
}

/// How to decode a unit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Read {
    pub columns: Columns,
    /// Computes tweaks.
    pub backend: Backend,
}

/// A piece of a source that one thread decodes.
pub(crate) trait Unit: Send {
    /// Its share of [`Plan::weight`].
    fn weight(&self) -> u64;

    /// Its rows. A unit is decoded once, by this, `changes` or `walk`, unless that finds nothing.
    fn read(&mut self, read: &Read) -> Result<Batch>;

    /// Its rows, other taproot outputs and spends, or `None` if it has only rows.
    fn changes(&mut self, _backend: Backend) -> Result<Option<Changes>> {
        Ok(None)
    }

    /// Its last block, if it has only the hash of that, which a batch has no place for.
    fn last_block(&self) -> Option<BlockId> {
        None
    }

    /// In place of `changes`: what else it can tell of its blocks, once it has been `read`.
    fn outline(&mut self) -> Option<Box<dyn Outline>> {
        None
    }

    /// Shows `visitor` its whole transactions. False if it has only what they changed.
    fn walk(&mut self, _visitor: &mut dyn Visitor) -> Result<bool> {
        Ok(false)
    }

    /// All columns of these rows (ascending) of the lean batch that `read` gave.
    fn read_rows(&mut self, _rows: &[usize]) -> Result<Batch> {
        unreachable!("a source that gives lean batches implements `read_rows`")
    }

    /// Whether `read_rows` gives whole keys, though a lean batch had only prefixes.
    fn has_keys(&self) -> bool {
        true
    }

    /// Adds the place of a row of that batch to an error about it.
    fn locate(&self, _row: usize, error: Error) -> Error {
        error
    }
}

/// A unit that holds whole transactions, from which all else is derived.
pub(crate) trait Blocks: Send {
    /// Its share of [`Plan::weight`].
    fn weight(&self) -> u64;

    fn walk(&mut self, visitor: &mut dyn Visitor) -> Result<()>;
}

impl<T: Blocks> Unit for T {
    fn weight(&self) -> u64 {
        Blocks::weight(self)
    }

    fn read(&mut self, read: &Read) -> Result<Batch> {
        let mut builder = ChangeBuilder::rows_only();
        Blocks::walk(self, &mut builder)?;
        Ok(builder.finish(read.backend).rows)
    }

    fn changes(&mut self, backend: Backend) -> Result<Option<Changes>> {
        let mut builder = ChangeBuilder::default();
        Blocks::walk(self, &mut builder)?;
        Ok(Some(builder.finish(backend)))
    }

    fn walk(&mut self, visitor: &mut dyn Visitor) -> Result<bool> {
        Blocks::walk(self, visitor).map(|()| true)
    }
}

/// Takes the content of a source that can be read only once.
pub(crate) fn take_once<T>(slot: &mut Option<T>) -> Result<T> {
    slot.take().ok_or_else(|| Error::mismatch("it has been read already: open it again"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_birth_height_before_taproot_does_not_lower_the_start() {
        let start = |birth, to| {
            let request = Request { birth: Some(birth), to, ..crate::Job::new().request(1) };
            *request.on(Some(Network::Mainnet)).range(0..=900_000, 709_632).unwrap().start()
        };
        assert_eq!(
            [0, 709_631, 709_633].map(|birth| start(birth, None)),
            [709_632, 709_632, 709_633]
        );
        assert_eq!(start(5, Some(100)), 5);
    }
}
