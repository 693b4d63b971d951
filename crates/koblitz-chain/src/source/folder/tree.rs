//! The headers in a set of block files, linked to their parents.

use super::block_file::{BlockFile, Stored};
use super::files::Files;
use super::records::{Kind, Record};
use crate::pipeline::ordered;
use crate::{Cancel, Error, Hash256, Result};

/// The random end of a block hash, which keeps a million headers in 64 MB.
pub(super) type Id = [u8; 12];

pub(super) fn id(hash: Hash256) -> Id {
    *hash.0.first_chunk().expect("12 of 32 bytes")
}

/// A stored block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub id: Id,
    pub file: u32,
    pub record: Record,
}

pub(super) struct Node {
    pub place: Place,
    parent: Id,
    /// The oldest ancestor that is stored. Blocks with one root form a segment.
    pub root: u32,
    /// Counted from the root.
    pub depth: u32,
    /// Summed from the root.
    pub work: u128,
}

const UNLINKED: u32 = u32::MAX;

pub(super) struct Tree {
    /// Sorted by place. A block that two files store appears twice, and the last copy is linked.
    pub nodes: Vec<Node>,
    /// The first place where the files hold something that is not a block.
    pub damage: Option<Error>,
    /// The files that hold such a thing, or end in a half-written block.
    pub irregular: Vec<u32>,
}

impl Tree {
    pub fn read(files: &Files, numbers: &[u32], threads: usize, cancel: &Cancel) -> Result<Self> {
        let mut tree = Self { nodes: vec![], damage: None, irregular: vec![] };
        let read_file = |&number| Self::read_file(files, number);
        ordered(numbers.iter().map(Ok), threads, cancel, read_file, |part| {
            tree.nodes.extend(part.nodes);
            tree.damage = tree.damage.take().or(part.damage);
            tree.irregular.extend(part.irregular);
            Ok(())
        })?;
        tree.nodes.sort_unstable_by_key(|node| node.place);
        tree.link()?;
        Ok(tree)
    }

    fn read_file(files: &Files, number: u32) -> Result<Self> {
        let file = BlockFile::read(&mut files.file(Kind::Blocks, number)?)?;
        let node = |&Stored { record, hash, previous, work, .. }: &Stored| {
            let place = Place { id: id(hash), file: number, record };
            Node { place, parent: id(previous), root: UNLINKED, depth: 0, work }
        };
        let irregular = if file.is_regular() { vec![] } else { vec![number] };
        Ok(Self { nodes: file.blocks.iter().map(node).collect(), damage: file.damage, irregular })
    }

    /// The copies of a block, oldest first.
    pub fn copies(&self, id: Id) -> std::ops::Range<usize> {
        let start = self.nodes.partition_point(|node| node.place.id < id);
        start..start + self.nodes[start..].iter().take_while(|node| node.place.id == id).count()
    }

    pub fn parent(&self, node: usize) -> Option<usize> {
        self.copies(self.nodes[node].parent).last()
    }

    /// Each block once.
    pub fn blocks(&self) -> impl Iterator<Item = usize> + use<'_> {
        (0..self.nodes.len()).filter(|&node| self.nodes[node].root != UNLINKED)
    }

    fn link(&mut self) -> Result<()> {
        let mut path = vec![];
        for start in 0..self.nodes.len() {
            let id = self.nodes[start].place.id;
            if self.nodes.get(start + 1).is_some_and(|next| next.place.id == id) {
                continue;
            }
            let mut above = Some(start);
            while let Some(node) = above.filter(|&node| self.nodes[node].root == UNLINKED) {
                if path.len() == self.nodes.len() {
                    return Err(Error::malformed("the blocks' parents form a loop"));
                }
                path.push(node);
                above = self.parent(node);
            }
            while let Some(node) = path.pop() {
                let (root, depth, work) = match above.map(|parent| &self.nodes[parent]) {
                    Some(parent) => (parent.root, parent.depth + 1, parent.work),
                    None => (node as u32, 0, 0),
                };
                let linked = &mut self.nodes[node];
                (linked.root, linked.depth) = (root, depth);
                linked.work = linked.work.saturating_add(work);
                above = Some(node);
            }
        }
        Ok(())
    }
}
