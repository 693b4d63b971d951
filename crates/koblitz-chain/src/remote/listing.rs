//! Every block of a range, in order and from one chain, however often the stream breaks.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use bytes::Bytes;
use tonic::Streaming;

use super::block::ShortBlock;
use super::messages::RangeRequest;
use super::server::{Server, in_block, lagging, replaced};
use crate::reader::Skip;
use crate::retry::{Attempt, Failure};
use crate::{Error, ErrorKind, Hash256, Hint, Network, Result};

const UNIT_BLOCKS: usize = 1000;
/// Reorgs are taken to stay within this many blocks of the tip.
const REORG_DEPTH: u32 = 100;

/// With the last height that it was asked for.
type OpenStream = (Streaming<Bytes>, u32);

/// What to ask for.
#[derive(Clone, Copy, Default)]
pub(super) struct Wanted {
    pub spends: bool,
    pub skip: Skip,
}

/// Consecutive blocks.
pub(super) struct Listed {
    /// The hash of the block below them, if the server has it.
    pub parent: Option<Hash256>,
    pub blocks: Vec<ShortBlock>,
}

/// Yields consecutive blocks that have about `unit_rows` rows together.
///
/// Blocks do not name their parents here, and a server may go on streaming through a reorg. But
/// while the last block of the range keeps its hash, nothing below it has changed.
pub(super) struct Listing {
    server: Server,
    network: Network,
    heights: RangeInclusive<u32>,
    wanted: Wanted,
    unit_rows: usize,
    next: u32,
    /// The most that one stream is asked for. It shrinks until the server accepts it.
    stream_blocks: u32,
    stream: Option<OpenStream>,
    /// The hash at the end of the range, when it was last asked for.
    last_hash: Option<Hash256>,
    /// The latest blocks that have arrived.
    recent: VecDeque<(u32, Hash256)>,
}

impl Listing {
    pub fn new(
        server: Server,
        network: Network,
        heights: RangeInclusive<u32>,
        wanted: Wanted,
        unit_rows: usize,
    ) -> Self {
        let next = *heights.start();
        let recent = VecDeque::new();
        Self {
            server,
            network,
            heights,
            wanted,
            unit_rows,
            next,
            stream_blocks: u32::MAX,
            stream: None,
            last_hash: None,
            recent,
        }
    }

    fn unit(&mut self) -> Result<Listed> {
        let server = self.server.clone();
        let mut parent = None;
        let mut blocks = vec![];
        let mut records = 0;
        while !self.is_done() && records < self.unit_rows && blocks.len() < UNIT_BLOCKS {
            let block = server.retry(|| self.receive())?;
            if blocks.is_empty() {
                parent = self.recent.back().map(|(_, hash)| *hash);
            }
            if self.recent.len() == REORG_DEPTH as usize {
                self.recent.pop_front();
            }
            self.recent.push_back((block.height, block.hash));
            self.next += 1;
            // A prefix is a tenth of a row in memory.
            let prefixes = block.rows.offsets()[block.rows.len()] as usize + block.spent.len();
            records += block.rows.len() + prefixes / 10;
            blocks.push(block);
        }
        // Before these blocks are used, since a wallet may save them at once.
        if self.next + REORG_DEPTH > *self.heights.end() && *self.heights.end() > 0 {
            server.retry(|| self.check_chain())?;
        }
        Ok(Listed { parent, blocks })
    }

    fn is_done(&self) -> bool {
        self.next > *self.heights.end()
    }

    /// The next block. After a failure there is no stream, and the next attempt resumes.
    fn receive(&mut self) -> Attempt<ShortBlock> {
        let height = self.next;
        if height == 0 {
            // Servers do not index the genesis block, which has no taproot output.
            return Ok(ShortBlock::empty(0, self.network.genesis()));
        }
        let (message, open) = match self.stream.take().filter(|(_, last)| height <= *last) {
            Some(mut open) => (self.server.next_in(&mut open.0)?.unwrap_or_default(), open),
            None => self.open()?,
        };
        let block = ShortBlock::parse(message, height).map_err(|error| in_block(error, height))?;
        let block = block.ok_or_else(|| lagging(height))?;
        self.stream = Some(open);
        Ok(block)
    }

    /// A stream from the next height on, and its first message.
    fn open(&mut self) -> Attempt<(Bytes, OpenStream)> {
        self.check_chain()?;
        let (start, Wanted { spends, skip }) = (self.next, self.wanted);
        if start == *self.heights.start().max(&1) {
            self.find_start()?;
        } else if self.recent.back() != Some(&(start - 1, self.server.hash(start - 1)?)) {
            // The last stream came from a replica on another branch.
            return Err(replaced(start - 1).into());
        }
        let method = if spends { "StreamBlockScanDataShort" } else { "StreamComputeIndex" };
        loop {
            let last = start.saturating_add(self.stream_blocks - 1).min(*self.heights.end());
            let range = RangeRequest {
                start: start.into(),
                end: last.into(),
                dustlimit: skip.dust,
                cut_through: self.wanted.skip.spent_by.is_some(),
            };
            match self.server.stream(method, range) {
                Err(Failure::Lasting(error))
                    if error.kind() == ErrorKind::Limit && start < last =>
                {
                    self.stream_blocks = (last - start).div_ceil(2);
                }
                Ok(Some(_)) if self.cuts_through_too_late()? => self.wanted.skip.spent_by = None,
                opened => {
                    let (first, stream) = opened?.ok_or_else(|| lagging(last))?;
                    return Ok((first, (stream, last)));
                }
            }
        }
    }

    /// A server cuts through as of its own tip. If that is past the block that was asked for, it
    /// would hide coins that were unspent there, and that a reorg could bring back unnoticed.
    fn cuts_through_too_late(&self) -> Attempt<bool> {
        let Some(height) = self.wanted.skip.spent_by else { return Ok(false) };
        Ok(self.server.hash_if_held(height + 1)?.is_some())
    }

    /// Fails at once if the server starts higher, and learns the first block's parent.
    fn find_start(&mut self) -> Attempt<()> {
        let start = self.next;
        if self.server.hash_if_held(start)?.is_none() {
            let cause =
                format!("the server starts above height {start}: choose a range with <hint>");
            return Err(Error::incomplete(cause).with_hint(Hint::Range).into());
        }
        let parent = match start - 1 {
            0 => Some(self.network.genesis()),
            below if below < self.network.first_height() => None,
            below => self.server.hash_if_held(below)?,
        };
        self.recent = parent.map(|hash| (start - 1, hash)).into_iter().collect();
        Ok(())
    }

    /// Fails if a block that has arrived is no longer in the server's chain.
    fn check_chain(&mut self) -> Attempt<()> {
        let end = *self.heights.end();
        let now = self.server.hash(end)?;
        let is_stale = |&(height, hash): &(u32, Hash256)| height == end && hash != now;
        if self.last_hash.is_some_and(|hash| hash != now)
            || self.recent.back().is_some_and(is_stale)
        {
            // What is on its way may be from the old branch.
            self.stream = None;
            for &(height, hash) in self.recent.iter().filter(|(height, _)| *height > 0) {
                if self.server.hash(height)? != hash {
                    return Err(replaced(height).into());
                }
            }
        }
        self.last_hash = Some(now);
        Ok(())
    }
}

impl Iterator for Listing {
    type Item = Result<Listed>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.is_done()).then(|| self.unit())
    }
}
