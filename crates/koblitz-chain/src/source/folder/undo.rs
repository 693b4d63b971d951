//! Pairing the blocks of one file with their undo records.
//!
//! A node writes undo data when it connects a block, so the pairing also shows which blocks have
//! been validated. A record names no block: its checksum covers the hash of the block's parent.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::block_file::{BlockFile, Stored, is_whole, transactions_undone};
use super::files::Files;
use super::leftovers::{Evidence, Sound, Verdict};
use super::records::{DataFile, Kind, MAX_DEBRIS, Record};
use super::tree::{Id, id};
use crate::block::{Block, Prevouts, Spent, undo_checksum};
use crate::{Error, Hash256, Result};

/// Each record without a block is tried against every block, so they cannot be unlimited.
const MAX_STRAYS: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Undo {
    pub record: Record,
    /// False if the record fits a sibling too, which was stored first. It is then this block's
    /// only if something else shows that this block was connected.
    pub is_certain: bool,
}

#[derive(Default)]
pub(super) struct Pairing {
    /// Sorted by block.
    pairs: Vec<(Id, Undo)>,
    /// The records that fit no block.
    strays: Vec<Record>,
    /// Damage that may hide a connected block.
    pub fault: Option<Error>,
    /// Damage that may be the undo record of a block that has none.
    pub debris: Option<Error>,
    /// The last undo record is for a block of which nothing is stored, as in a copy of a folder
    /// that was made while the node ran.
    pub is_ahead: bool,
}

/// Blocks with one parent and one number of transactions, which checksums cannot tell apart.
type Family = ([u8; 32], u64);
type ByFamily<T> = BTreeMap<Family, Vec<T>>;

impl Pairing {
    pub fn undo(&self, block: Id) -> Option<Undo> {
        self.pairs.binary_search_by_key(&block, |pair| pair.0).ok().map(|at| self.pairs[at].1)
    }

    pub fn new(files: &Files, number: u32) -> Result<Self> {
        if files.undo.binary_search(&number).is_err() {
            return Ok(Self::default());
        }
        // Undo data first: a running node has then stored the block of every record that we see.
        let mut rev = files.file(Kind::Undo, number)?;
        let mut records = vec![];
        let debris = rev.walk(|record, lead| records.push((record, transactions_undone(lead))))?;
        let mut blk = files.file(Kind::Blocks, number)?;
        let stored = BlockFile::read(&mut blk)?;
        let Sorted { mut families, sound, strays } = sort(&mut rev, &records, &stored.blocks)?;

        let mut pairing = Self::default();
        let mut evidence = Evidence { rev: &mut rev, sound: &sound, blocks: &stored.blocks };
        for &stray in &strays {
            if strays.len() == MAX_STRAYS || !evidence.excuses(stray)? {
                pairing.strays.push(stray);
            }
        }
        for &place in &debris {
            match evidence.judge(place)? {
                Verdict::Harmless if debris.len() < MAX_DEBRIS => {}
                Verdict::Old => families.values_mut().for_each(|list| drop_old(list, place.offset)),
                _ => drop(pairing.debris.get_or_insert(place.damage(evidence.rev))),
            }
        }
        pairing.pair(&families, &stored, &mut blk, &mut rev)?;

        let Some(&stray) = pairing.strays.first() else { return Ok(pairing) };
        pairing.is_ahead = records.last().is_some_and(|&(last, _)| last == stray)
            && pairing.is_next_block(&stored, &mut blk, &mut rev)?;
        if !pairing.is_ahead {
            let cause = format!(
                "this undo record's checksum matches no block in blk{number:05}.dat, \
                 so one of the two files is damaged or cut short"
            );
            let fault = stored.damage.or(stored.tail);
            let fault = fault.unwrap_or_else(|| rev.at(stray.offset, Error::malformed(cause)));
            pairing.fault.get_or_insert(fault);
        }
        Ok(pairing)
    }

    /// Whether a record that fits no block is for a child of `parent`.
    pub fn has_lost_child(&self, rev: &mut DataFile, parent: Hash256) -> Result<bool> {
        for &stray in &self.strays {
            let bytes = rev.read(stray)?;
            let (body, checksum) = bytes.split_at(stray.len as usize);
            if undo_checksum(parent, body) == checksum {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the block file is sound, and ends just before the block of the only stray record.
    fn is_next_block(
        &self,
        stored: &BlockFile,
        blk: &mut DataFile,
        rev: &mut DataFile,
    ) -> Result<bool> {
        let has_undo = |block: &Stored| {
            block.previous == Hash256::default() || self.undo(id(block.hash)).is_some()
        };
        if !stored.is_regular() || !stored.blocks.iter().all(has_undo) {
            return Ok(false);
        }
        let Some(last) = stored.blocks.last() else { return Ok(true) };
        // A damaged length in the last record could cover the block.
        Ok(is_whole(blk, last.record)? && self.has_lost_child(rev, last.hash)?)
    }

    fn pair(
        &mut self,
        records: &ByFamily<Record>,
        stored: &BlockFile,
        blk: &mut DataFile,
        rev: &mut DataFile,
    ) -> Result<()> {
        let mut blocks = ByFamily::new();
        for block in &stored.blocks {
            blocks.entry(family(block)).or_default().push(block);
        }
        let is_damaged =
            !self.strays.is_empty() || self.debris.is_some() || stored.damage.is_some();
        for (family, records) in records {
            let siblings = &blocks[family][..];
            let before = self.pairs.len();
            if let ([only], &[record]) = (siblings, &records[..]) {
                self.add(only, record, true);
            } else if self.share(siblings, records, blk, rev)?
                && siblings.len() != records.len()
                && is_damaged
            {
                // One of them may be what was damaged, and then their order says nothing.
                self.pairs.truncate(before);
                self.fault = self.fault.take().or(stored.damage.clone());
            }
        }
        self.pairs.sort_unstable_by_key(|pair| pair.0);
        Ok(())
    }

    fn add(&mut self, block: &Stored, record: Record, is_certain: bool) {
        self.pairs.push((id(block.hash), Undo { record, is_certain }));
    }

    /// Pairs siblings by their inputs, and else by order: a node connects the one it saw first.
    /// Returns whether order had to decide.
    fn share(
        &mut self,
        siblings: &[&Stored],
        records: &[Record],
        blk: &mut DataFile,
        rev: &mut DataFile,
    ) -> Result<bool> {
        let mut taken = vec![false; records.len()];
        let mut damage = None;
        let mut is_by_order = false;
        for sibling in siblings {
            let bytes = blk.read(sibling.record)?;
            let block = match Block::parse(&bytes) {
                Ok(block) => block,
                Err(error) => {
                    damage = Some(blk.at(sibling.record.offset, error));
                    continue;
                }
            };
            let mut fitting = vec![];
            for (index, &record) in records.iter().enumerate() {
                let body = rev.read_start(record, record.len as usize)?;
                let prevouts = Prevouts::parse(Spent::Undo(&body));
                if prevouts.and_then(|p| p.check_belongs_to(&block.transactions)).is_ok() {
                    fitting.push(index);
                }
            }
            let free = fitting.iter().find(|&&index| !taken[index]);
            if let Some(&index) = free.or(fitting.last()) {
                self.add(sibling, records[index], free.is_some());
                is_by_order |= fitting.len() > 1 || taken[index];
                taken[index] = true;
            }
        }
        // A half-written sibling is harmless, unless a record is left that would have been its.
        if taken.contains(&false) {
            self.fault = self.fault.take().or(damage);
        }
        Ok(is_by_order)
    }
}

fn family(block: &Stored) -> Family {
    (block.previous.0, block.transactions)
}

/// Where a family's records were written anew, the old ones would upset their order.
fn drop_old(records: &mut Vec<Record>, old_from: u64) {
    let new = records.partition_point(|record| u64::from(record.offset) < old_from);
    if new > 0 {
        records.truncate(new);
    }
}

/// An undo file's records, each list in the file's order.
#[derive(Default)]
struct Sorted {
    families: ByFamily<Record>,
    sound: Vec<Sound>,
    strays: Vec<Record>,
}

/// Sorts records into the families whose checksum they have.
fn sort(rev: &mut DataFile, records: &[(Record, u64)], blocks: &[Stored]) -> Result<Sorted> {
    // Blocks are stored in nearly the order of connection, so the first one waiting nearly
    // always fits.
    let mut by_count = HashMap::<u64, (BTreeSet<usize>, Vec<usize>)>::new();
    for (index, block) in blocks.iter().enumerate() {
        if block.previous != Hash256::default() {
            by_count.entry(block.transactions).or_default().0.insert(index);
        }
    }
    let mut sorted = Sorted::default();
    for &(record, count) in records {
        let bytes = rev.read(record)?;
        let (body, &checksum) = bytes.split_last_chunk().expect("a record has a checksum");
        let (waiting, done) = by_count.entry(count).or_default();
        let fits = |&index: &usize| undo_checksum(blocks[index].previous, body) == checksum;
        match waiting.iter().chain(done.iter().rev()).copied().find(fits) {
            Some(index) => {
                if waiting.remove(&index) {
                    done.push(index);
                }
                sorted.families.entry(family(&blocks[index])).or_default().push(record);
                sorted.sound.push(Sound { record, checksum });
            }
            None if sorted.strays.len() == MAX_STRAYS => break,
            None => sorted.strays.push(record),
        }
    }
    Ok(sorted)
}
