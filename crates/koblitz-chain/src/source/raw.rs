//! One serialized block, or a counted list of transactions, with a file of spent outputs.

use super::stream::Stream;
use crate::block::{
    Block, Cursor, LEAD, MAX_SPENT, Prevouts, Spent, Transactions, Visitor, coinbase_height,
    starts_like_block, undo_checksum,
};
use crate::reader::{Blocks, Plan, Reader, Request, Source, take_once};
use crate::{Error, Hint, Network, Result, hex};

const MAX_TRANSACTIONS: usize = 64 << 20;

struct File {
    name: String,
    bytes: Vec<u8>,
}

impl File {
    /// Reads binary or hex, as the REST interface and `getblock <hash> 0` give.
    fn read(mut stream: Stream, limit: usize) -> Result<Self> {
        let mut bytes = stream.read_all(limit)?;
        let digits = hex::digits(bytes.trim_ascii());
        if digits.len() > 2 && digits.iter().take(2 * LEAD).all(u8::is_ascii_hexdigit) {
            bytes = hex::bytes(digits).map_err(|error| error.in_file(&stream.name))?;
        }
        Ok(Self { name: stream.name, bytes })
    }
}

/// Whether `head` starts a block, in binary or hex.
pub(crate) fn holds_block(head: &[u8]) -> bool {
    let digits = hex::digits(head.trim_ascii_start()).get(..2 * LEAD);
    starts_like_block(head)
        || digits.and_then(|d| hex::bytes(d).ok()).is_some_and(|lead| starts_like_block(&lead))
}

pub(crate) fn open(block: Stream, spent: Stream) -> Result<Source> {
    let block = File::read(block, MAX_TRANSACTIONS)?;
    let spent = File::read(spent, MAX_SPENT)?;
    let height = coinbase_height(&block.bytes);
    let network = spent.bytes.first_chunk().copied().and_then(Network::from_magic);
    let name = block.name.clone();
    Ok(Source::new(name, Raw { pair: Some(Pair { block, spent, height }), network }))
}

struct Raw {
    pair: Option<Pair>,
    /// Known when the spent outputs are an undo record.
    network: Option<Network>,
}

impl Reader for Raw {
    fn network(&self) -> Option<Network> {
        self.network
    }

    fn plan(&mut self, request: &Request) -> Result<Plan> {
        let pair = take_once(&mut self.pair)?;
        request.admits_row(pair.height)?;
        // Whoever names one block wants it scanned, whatever the wallet's birth height.
        let request = Request { birth: None, ..request.clone() };
        let heights = pair.height.map(|h| request.range(h..=h, h)).transpose()?;
        Ok(Plan { heights, ..Plan::new([Ok(pair)].into_iter(), Some(1)) })
    }
}

struct Pair {
    block: File,
    spent: File,
    height: Option<u32>,
}

impl Pair {
    fn prevouts(&self, list: &Transactions, block: Option<&Block>) -> Result<Prevouts<'_>> {
        let mut record = Cursor::new(&self.spent.bytes);
        let is_undo = record.array().is_ok_and(|&magic| Network::from_magic(magic).is_some());
        let spent = match block {
            Some(block) if is_undo => {
                let len = u32::from_le_bytes(*record.array()?);
                let body = record.take(len as usize)?;
                if *record.array()? != undo_checksum(block.header.previous, body) {
                    let cause = "its checksum fails: it is damaged, or belongs to another block";
                    return Err(Error::malformed(cause));
                }
                record.finish()?;
                Spent::Undo(body)
            }
            _ => Spent::Rest(&self.spent.bytes),
        };
        let prevouts = Prevouts::parse(spent)?;
        prevouts.check_belongs_to(list)?;
        Ok(prevouts)
    }
}

impl Blocks for Pair {
    fn weight(&self) -> u64 {
        1
    }

    fn walk(&mut self, visitor: &mut dyn Visitor) -> Result<()> {
        let in_spent = |error: Error| error.in_file(&self.spent.name);
        if starts_like_block(&self.block.bytes) {
            let block = Block::parse(&self.block.bytes)?;
            let prevouts = self.prevouts(&block.transactions, Some(&block)).map_err(in_spent)?;
            match self.height {
                Some(height) => block.walk(&prevouts, height, visitor).map(drop),
                None => block.transactions.walk(&prevouts, None, visitor),
            }
        } else {
            let list = Transactions::parse(Cursor::new(&self.block.bytes)).map_err(|error| {
                let need =
                    "<hint> needs a raw block or a list of transactions, and this is neither";
                error.about(need).with_hint(Hint::Spent)
            })?;
            list.walk(&self.prevouts(&list, None).map_err(in_spent)?, None, visitor)
        }
    }
}
