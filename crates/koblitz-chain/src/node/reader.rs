//! A node as a source: one block to a unit.

use std::ops::RangeInclusive;

use super::Node;
use super::queries::Fetched;
use crate::block::{JsonBlock, Spent, Visitor, walk_bytes};
use crate::reader::{Blocks, Plan, Reader, Request, SourceKind};
use crate::{Cancel, Error, Hash256, Network, Result, Source};

impl Node {
    /// The node's best chain, up to its present tip.
    pub fn source(&self) -> Result<Source> {
        Ok(Source::new(self.client.url(), NodeReader::open(self)?))
    }
}

struct NodeReader {
    node: Node,
    network: Network,
    /// The blocks whose data the node has. It has headers below them too.
    held: RangeInclusive<u32>,
    is_syncing: bool,
}

impl NodeReader {
    fn open(node: &Node) -> Result<Self> {
        let info = node.chain_info()?;
        let network = info.chain.parse().map_err(|error: Error| {
            error.about("the node is on an unknown network").in_file(node.client.url())
        })?;
        let held = info.pruneheight.unwrap_or(0)..=info.blocks;
        Ok(Self { node: node.clone(), network, held, is_syncing: info.is_syncing() })
    }
}

impl Reader for NodeReader {
    fn kind(&self) -> SourceKind {
        SourceKind::Node
    }

    fn network(&self) -> Option<Network> {
        Some(self.network)
    }

    fn heights(&self) -> Option<RangeInclusive<u32>> {
        Some(self.held.clone())
    }

    fn header(&self, height: u32) -> Result<Option<[u8; 80]>> {
        Ok(self.headers(height..=height)?.map(|headers| headers[0]))
    }

    fn headers(&self, heights: RangeInclusive<u32>) -> Result<Option<Vec<[u8; 80]>>> {
        (heights.end() <= self.held.end()).then(|| self.node.headers(heights)).transpose()
    }

    fn search_mempool(
        &self,
        txid: Hash256,
        cancel: &Cancel,
        visitor: &mut dyn Visitor,
    ) -> Option<Result<()>> {
        Some(self.node.with_cancel(cancel).walk_unconfirmed(txid, visitor))
    }

    fn plan(&mut self, request: &Request) -> Result<Plan> {
        let pruned = *self.held.start() > 0;
        let heights = request
            .range(self.held.clone(), self.network.first_height())
            .map_err(|error| if pruned { error.about("the node is pruned") } else { error })?;
        let node = self.node.with_cancel(&request.cancel);
        let units = heights.clone().map(move |height| Ok(Block { node: node.clone(), height }));
        let weight = u64::from(heights.end() - heights.start()) + 1;
        let mut notes = vec![];
        if self.is_syncing && request.to.is_none() {
            notes.push(format!(
                "the node is still syncing: it has reached height {}",
                heights.end()
            ));
        }
        Ok(Plan { heights: Some(heights), notes, ..Plan::new(units, Some(weight)) })
    }
}

struct Block {
    node: Node,
    height: u32,
}

impl Blocks for Block {
    fn weight(&self) -> u64 {
        1
    }

    fn walk(&mut self, visitor: &mut dyn Visitor) -> Result<()> {
        let (hash, fetched) = self.node.block(self.height)?;
        let added = match &fetched {
            Fetched::Rest { block, spent } => {
                walk_bytes(block, Spent::Rest(spent), Some(self.height), visitor)
            }
            Fetched::Json(block) => {
                JsonBlock::parse(block.get().as_bytes(), 1).and_then(|block| block.walk(visitor))
            }
        };
        match added {
            Ok(block) if (block.height, block.hash) == (self.height, hash) => Ok(()),
            Ok(block) => Err(Error::malformed(format!("the node sent {} instead", block.hash))),
            Err(error) => Err(error),
        }
        .map_err(|error| error.about(format!("block {}", self.height)))
    }
}
