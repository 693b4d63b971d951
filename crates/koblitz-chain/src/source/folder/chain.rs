//! Choosing the chain: the most work among the blocks that the node has connected.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use super::block_file::is_whole;
use super::records::Kind;
use super::store::Store;
use super::tree::{Place, Tree, id};
use crate::block::Header;
use crate::{Cancel, Error, Result};

/// The unbroken run of blocks that ends at the node's tip.
pub(super) struct Chain {
    pub first: u32,
    /// From `first` on.
    pub blocks: Vec<Place>,
    /// Why the true tip may be higher.
    doubt: Option<Error>,
    /// Damage that may be why the chain does not start lower.
    pub damage: Option<Error>,
    pub notes: Vec<String>,
}

/// The blocks that descend from one root.
struct Segment<'a> {
    /// By falling work.
    nodes: &'a [usize],
    /// The root's height, if a block states it.
    base: Option<u32>,
    top: Option<u32>,
}

struct Search<'a> {
    store: &'a Store,
    tree: &'a Tree,
    doubt: Option<Error>,
}

impl Chain {
    pub fn heights(&self) -> RangeInclusive<u32> {
        self.first..=self.first + (self.blocks.len() as u32 - 1)
    }

    /// Fails if a range that ends at `to`, or else at the tip, may go on in blocks that are lost.
    pub fn check_reaches(&self, to: Option<u32>) -> Result<()> {
        let goes_on = to.is_none_or(|to| to > *self.heights().end());
        self.doubt.clone().filter(|_| goes_on).map_or(Ok(()), Err)
    }

    /// Reads the block files from the one at index `skip` on. To this, the others are as if pruned.
    pub fn survey(store: &Store, skip: usize, threads: usize, cancel: &Cancel) -> Result<Self> {
        let tree = Tree::read(&store.files, &store.files.blocks[skip..], threads, cancel)?;
        let mut order: Vec<_> = tree.blocks().collect();
        order.sort_unstable_by_key(|&n| (tree.nodes[n].root, Reverse(tree.nodes[n].work)));
        let mut search = Search { store, tree: &tree, doubt: None };
        let segments = order.chunk_by(|&a, &b| tree.nodes[a].root == tree.nodes[b].root);
        let mut segments =
            segments.map(|nodes| search.segment(nodes)).collect::<Result<Vec<_>>>()?;
        // Work cannot be compared across a gap, so between segments the height decides.
        segments.sort_by_key(|segment| Reverse(segment.top));

        let mut best = None;
        for segment in &segments {
            let best_height = best.map(|(height, _)| height);
            let Some(base) = segment.base else {
                let is_from_genesis =
                    best.is_some_and(|(h, n): (u32, usize)| h == tree.nodes[n].depth);
                if is_from_genesis && search.tip(segment)?.is_some() {
                    let cause = "the chain has a gap, with connected blocks beyond it";
                    search.doubt.get_or_insert(Error::incomplete(cause));
                }
                continue;
            };
            if segment.top > best_height
                && let Some(tip) = search.tip(segment)?
            {
                best = best.max(Some((base + tree.nodes[tip].depth, tip)));
            }
        }
        let Some((height, tip)) = best.filter(|&(height, _)| height > 0 || order.len() == 1) else {
            let cause =
                "no block has undo data (rev*.dat), and tweaks cannot be computed without it";
            return Err(search.doubt.or(tree.damage.clone()).unwrap_or(Error::incomplete(cause)));
        };

        let mut notes = vec![];
        let beyond = |segment: &Segment| {
            let is_beyond = |node: &&usize| match &tree.nodes[**node] {
                node if node.root == tree.nodes[tip].root => node.work > tree.nodes[tip].work,
                node => segment.base.is_some_and(|base| base + node.depth > height),
            };
            segment.nodes.iter().filter(is_beyond).count()
        };
        match segments.iter().map(beyond).sum() {
            0 => {}
            1 => notes
                .push(format!("left out 1 block stored beyond height {height} without undo data")),
            n => notes.push(format!(
                "left out {n} blocks stored beyond height {height} without undo data"
            )),
        }
        search.check_files_before(tree.nodes[tip].place)?;
        if search.check_files_from(tree.nodes[tip].place.file)? {
            notes.push(format!(
                "left out a block beyond height {height} that is not stored in full"
            ));
        }
        notes.extend(
            tree.damage.iter().map(|damage| format!("{damage}; no scanned block is affected")),
        );

        let mut blocks = vec![];
        for node in std::iter::successors(Some(tip), |&node| tree.parent(node)) {
            blocks.push(search.connected_copy(node)?);
        }
        blocks.reverse();
        let first = height - tree.nodes[tip].depth;
        let doubt = search.doubt;
        Ok(Self { first, blocks, doubt, damage: tree.damage, notes })
    }
}

impl Search<'_> {
    fn segment<'a>(&self, nodes: &'a [usize]) -> Result<Segment<'a>> {
        let all = &self.tree.nodes;
        let files = &self.store.files;
        let root = &all[all[nodes[0]].root as usize];
        let mut base = (root.place.id == id(files.network.genesis())).then_some(0);
        // The root may be too old to state its height, and any block may be half-written or
        // damaged. The word of such a block counts only if no whole one states a height.
        let mut hearsay = None;
        for node in nodes.iter().take(2).map(|&node| &all[node]).chain([root]) {
            if base.is_none() {
                let Place { file, record, .. } = node.place;
                let stated = files.stated_height(file, record.offset)?;
                let stated = stated.and_then(|height| height.checked_sub(node.depth));
                hearsay = hearsay.or(stated);
                if stated.is_some() && is_whole(&mut files.file(Kind::Blocks, file)?, record)? {
                    base = stated;
                }
            }
        }
        let base = base.or(hearsay);
        let depth = nodes.iter().map(|&node| all[node].depth).max().unwrap_or(0);
        Ok(Segment { nodes, base, top: base.map(|base| base + depth) })
    }

    /// The connected block with the most work. Of equals, the node left the earlier for the later.
    fn tip(&mut self, segment: &Segment) -> Result<Option<usize>> {
        let all = &self.tree.nodes;
        for equals in segment.nodes.chunk_by(|&a, &b| all[a].work == all[b].work) {
            let mut latest = None;
            for &node in equals {
                if segment.base == Some(0) && all[node].depth == 0 {
                    return Ok(Some(node));
                }
                let place = self.connected_copy(node)?;
                let pairing = self.store.pairing(place.file)?;
                self.doubt = self.doubt.take().or(pairing.fault.clone());
                let undo = pairing.undo(place.id).filter(|undo| undo.is_certain);
                if undo.is_none() {
                    self.doubt = self.doubt.take().or(pairing.debris.clone());
                }
                latest = latest.max(undo.map(|undo| (place.file, undo.record, node)));
            }
            if let Some((_, _, node)) = latest {
                return Ok(Some(node));
            }
        }
        Ok(None)
    }

    /// A crash can make a node store a block again. Its undo data is beside one of the copies.
    fn connected_copy(&self, node: usize) -> Result<Place> {
        let all = &self.tree.nodes;
        let place = all[node].place;
        if node > 0 && all[node - 1].place.id == place.id {
            for copy in self.tree.copies(place.id).rev().map(|copy| all[copy].place) {
                if self.store.pairing(copy.file)?.undo(copy.id).is_some() {
                    return Ok(copy);
                }
            }
        }
        Ok(place)
    }

    /// Blocks are stored out of order, so damage in an earlier file may hide the tip's child.
    fn check_files_before(&mut self, tip: Place) -> Result<()> {
        let hash = Header::parse(&self.store.header(tip)?).hash;
        for &number in self.tree.irregular.iter().filter(|&&number| number < tip.file) {
            let pairing = self.store.pairing(number)?;
            if pairing.fault.is_some()
                && pairing.has_lost_child(&mut self.store.files.file(Kind::Undo, number)?, hash)?
            {
                self.doubt = self.doubt.take().or(pairing.fault.clone());
            }
        }
        Ok(())
    }

    /// Looks for undo data of blocks that are lost from the tip's file or a later one. Returns
    /// whether a file is one block behind its undo data.
    fn check_files_from(&mut self, first: u32) -> Result<bool> {
        /// More files than this follow the tip only while a node fills in older blocks.
        const NEAR: usize = 32;
        let files = &self.store.files;
        let mut is_ahead = false;
        for &number in files.undo.iter().filter(|&&number| number >= first).take(NEAR) {
            let fault = if files.blocks.binary_search(&number).is_ok() {
                let pairing = self.store.pairing(number)?;
                is_ahead |= pairing.is_ahead;
                pairing.fault.clone()
            } else {
                let error = Error::incomplete("the file is missing, though its undo file is there");
                Some(error.in_file(files.name(Kind::Blocks, number).display()))
            };
            self.doubt = self.doubt.take().or(fault);
        }
        Ok(is_ahead)
    }
}
