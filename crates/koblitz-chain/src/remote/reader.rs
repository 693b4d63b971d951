//! A server as a source: some blocks of prefixes to a unit, and whole keys on demand.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::mem::take;
use std::ops::RangeInclusive;

use super::block::{FullBlock, ShortBlock};
use super::listing::{Listed, Listing, Wanted};
use super::server::{Server, in_block};
use crate::batch::prefix;
use crate::reader::{Columns, Plan, Read, Reader, Request, SourceKind, Unit};
use crate::retry::Retry;
use crate::watched::{KeySpend, Mentions, Outline, Watched};
use crate::{
    Batch, BlockId, Error, Hash256, Network, OtherOutput, OutPoint, Result, Row, Source, Spend,
};

/// Units end with a block, so they are long enough for their last, short batch not to matter.
const FEWEST_UNIT_ROWS: usize = 8192;

/// Asks the server for its network and its tip.
pub(crate) fn open(url: &str, retry: Retry) -> Result<Source> {
    let server = Server::new(url, retry)?;
    let (network, tip) = server.info()?;
    if tip < network.first_height() {
        let cause = format!("the server is lagging: its tip, height {tip}, is from before taproot");
        return Err(Error::incomplete(cause).in_file(server.url()));
    }
    Ok(Source::new(server.url(), Remote { server: server.clone(), network, tip }))
}

struct Remote {
    server: Server,
    network: Network,
    tip: u32,
}

impl Reader for Remote {
    fn kind(&self) -> SourceKind {
        SourceKind::Remote
    }

    fn network(&self) -> Option<Network> {
        Some(self.network)
    }

    /// The protocol cannot say where a server's index starts.
    fn heights(&self) -> Option<RangeInclusive<u32>> {
        Some(self.network.first_height()..=self.tip)
    }

    fn block_id(&self, height: u32) -> Result<Option<BlockId>> {
        let hash = match height {
            0 => Some(self.network.genesis()),
            _ if height > self.tip => None,
            _ if height == self.tip => Some(self.server.retry(|| self.server.hash(height))?),
            _ => self.server.retry(|| self.server.hash_if_held(height))?,
        };
        Ok(hash.map(|hash| BlockId::new(height, hash, None)))
    }

    fn plan(&mut self, request: &Request) -> Result<Plan> {
        let held = self.heights().expect("it has a tip");
        let first = *held.start();
        // Nobody was paid before taproot.
        let birth = request.birth.map(|birth| birth.max(first));
        let is_behind = request.to.max(request.from.or(birth)) > Some(self.tip);
        let heights = Request { birth, ..request.clone() }.range(held, first).map_err(|error| {
            if is_behind { error.about("the server may be lagging") } else { error }
        })?;
        let wanted = Wanted { spends: request.wants_changes, skip: request.skip };
        let server = self.server.with_cancel(&request.cancel);
        let unit_rows = request.unit_rows.max(FEWEST_UNIT_ROWS);
        let listing =
            Listing::new(server.clone(), self.network, heights.clone(), wanted, unit_rows);
        let units = listing.map(move |listed| Ok(Span::new(server.clone(), listed?)));
        let weight = u64::from(heights.end() - heights.start()) + 1;
        let note = format!(
            "the server's tip is height {}: if it lags behind the network, newer blocks are missing",
            self.tip
        );
        let notes = request.to.is_none().then_some(note).into_iter().collect();
        Ok(Plan { heights: Some(heights), notes, ..Plan::new(units, Some(weight)) })
    }
}

struct Span {
    server: Server,
    parent: Option<Hash256>,
    blocks: Vec<ShortBlock>,
    /// For each block, its whole keys, once they have been needed.
    full: Vec<OnceCell<FullBlock>>,
    /// For each block, the number of rows up to its end.
    ends: Vec<usize>,
}

impl Span {
    fn new(server: Server, Listed { parent, blocks }: Listed) -> Self {
        let ends = blocks.iter().scan(0, |end, block| {
            *end += block.rows.len();
            Some(*end)
        });
        let full = blocks.iter().map(|_| OnceCell::new()).collect();
        Self { server, parent, full, ends: ends.collect(), blocks }
    }

    /// A row of the whole span, with the place of its block.
    fn row(&self, row: usize) -> (usize, Row<'_>) {
        let place = self.ends.partition_point(|&end| end <= row);
        let rows = &self.blocks[place].rows;
        (place, rows.row(row + rows.len() - self.ends[place]))
    }

    fn len(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    /// Fetches those of the blocks at these ascending places that it lacks.
    fn fetch(&self, mut places: Vec<usize>) -> Result<()> {
        places.dedup();
        places.retain(|&place| self.full[place].get().is_none());
        let blocks: Vec<_> = places.iter().map(|&place| &self.blocks[place]).collect();
        for (place, full) in places.into_iter().zip(self.server.full_blocks(&blocks)?) {
            self.full[place].get_or_init(|| full);
        }
        Ok(())
    }

    fn full(&self, place: usize) -> &FullBlock {
        self.full[place].get().expect("it was fetched")
    }
}

impl Unit for Span {
    fn weight(&self) -> u64 {
        self.blocks.len() as u64
    }

    fn read(&mut self, read: &Read) -> Result<Batch> {
        if read.columns != Columns::Prefixes {
            return self.read_rows(&(0..self.len()).collect::<Vec<_>>());
        }
        let mut lean = Batch::new();
        for block in self.blocks.iter().filter(|block| !block.rows.is_empty()) {
            lean.append(&block.rows, 0..block.rows.len());
        }
        lean.txids.clear();
        Ok(lean)
    }

    fn read_rows(&mut self, rows: &[usize]) -> Result<Batch> {
        self.fetch(rows.iter().map(|&row| self.row(row).0).collect())?;
        let mut batch = Batch::new();
        for (place, row) in rows.iter().map(|&row| self.row(row)) {
            let outputs = self.full(place).outputs_of(row)?;
            batch.push(row.txid(), row.height(), row.tweak(), outputs.iter().copied());
        }
        Ok(batch)
    }

    fn last_block(&self) -> Option<BlockId> {
        self.blocks.last().map(ShortBlock::id)
    }

    fn outline(&mut self) -> Option<Box<dyn Outline>> {
        let blocks = take(&mut self.blocks);
        let full = take(&mut self.full);
        let ends = take(&mut self.ends);
        Some(Box::new(Self {
            server: self.server.clone(),
            parent: self.parent,
            blocks,
            full,
            ends,
        }))
    }

    fn locate(&self, row: usize, error: Error) -> Error {
        let (place, row) = self.row(row);
        in_block(error.about(format!("transaction {}", row.txid())), self.blocks[place].height)
    }
}

impl Outline for Span {
    fn parent(&self) -> Option<Hash256> {
        self.parent
    }

    fn blocks(&self) -> Vec<BlockId> {
        self.blocks.iter().map(ShortBlock::id).collect()
    }

    fn mentions(&self, watched: &Watched) -> Result<Mentions> {
        let is_paid = |row: &Row| row.prefixes().any(|prefix| watched.contains(prefix));
        let is_mentioned = |&place: &usize| {
            let block = &self.blocks[place];
            watched.contains_any(&block.spent) || block.rows.rows().any(|row| is_paid(&row))
        };
        let places: Vec<_> = (0..self.blocks.len()).filter(is_mentioned).collect();
        self.fetch(places.clone())?;

        let mut mentions = Mentions::default();
        // A coin may be spent in the span that makes it.
        let mut made = HashMap::new();
        for place in places {
            let block = &self.blocks[place];
            let full = self.full(place);
            for row in block.rows.rows().filter(is_paid) {
                let outputs = full.outputs_of(row)?.iter();
                for output in outputs.filter(|output| watched.contains(prefix(&output.key))) {
                    let outpoint =
                        OutPoint { txid: row.txid(), vout: output.vout.expect("parsed") };
                    made.insert(outpoint, prefix(&output.key));
                    mentions.outputs.push(OtherOutput {
                        outpoint,
                        key: output.key,
                        value: output.value.expect("parsed"),
                        height: Some(block.height),
                        is_coinbase: false,
                    });
                }
            }
            let prefix_of = |outpoint| made.get(&outpoint).copied().or(watched.prefix_of(outpoint));
            add_spends(block, full, watched, prefix_of, &mut mentions);
        }
        Ok(mentions)
    }
}

/// The stream names the key of every spent output, but the full block has the inputs only of
/// transactions with a tweak. A spend of a key that those inputs do not account for has no outpoint.
fn add_spends(
    block: &ShortBlock,
    full: &FullBlock,
    watched: &Watched,
    prefix_of: impl Fn(OutPoint) -> Option<u64>,
    mentions: &mut Mentions,
) {
    let mut unexplained: Vec<u64> =
        block.spent.iter().copied().filter(|&prefix| watched.contains(prefix)).collect();
    for (&txid, transaction) in &full.transactions {
        for &outpoint in &transaction.inputs {
            let Some(prefix) = prefix_of(outpoint) else { continue };
            if let Some(place) = unexplained.iter().position(|&spent| spent == prefix) {
                unexplained.swap_remove(place);
            }
            let height = Some(block.height);
            let txid = Hash256::from_wire(txid);
            mentions.spends.push(Spend { outpoint, prefix, txid, height, coin_height: None });
        }
    }
    let key_spend = |prefix| KeySpend { prefix, height: block.height };
    mentions.key_spends.extend(unexplained.into_iter().map(key_spend));
}
