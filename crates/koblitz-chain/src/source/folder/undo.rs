//! Pairing the blocks of one file with their undo records.
//!
//! A node writes undo data when it connects a block, so the pairing also shows which blocks have
//! been validated. A record names no block: its checksum covers the hash of the block's parent.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::files::{DataFile, Files, Kind, Record};
use super::tree::{Id, id};
use crate::block::{Block, Cursor, Header, Prevouts, Spent, undo_checksum};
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
    /// Damage that may hide a connected block.
    pub fault: Option<Error>,
    /// The last undo record is for a block that is not stored in full, as in a copy of a folder
    /// that was made while the node ran.
    pub is_ahead: bool,
}

struct Stored {
    record: Record,
    hash: Hash256,
    family: Family,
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
        let (mut rev, mut records) = (files.file(Kind::Undo, number)?, vec![]);
        let rev_damage = rev.walk(|record, lead| {
            records.push((record, Cursor::new(lead).compact_size().unwrap_or(0).saturating_add(1)));
        })?;
        if let Some(&(last, _)) = records.last()
            && rev.is_half_written(last)?
        {
            records.pop();
        }
        let (mut blk, mut blocks, mut seen) =
            (files.file(Kind::Blocks, number)?, vec![], HashSet::new());
        let blk_damage = blk.walk(|record, lead| {
            let (header, rest) = lead.split_first_chunk().expect("a block has over 80 bytes");
            let (header, count) = (Header::parse(header), Cursor::new(rest).compact_size());
            if header.previous != Hash256::default() && seen.insert(header.hash) {
                let family = (header.previous.0, count.unwrap_or(0));
                blocks.push(Stored { record, hash: header.hash, family });
            }
        })?;

        let (found, strays) = find_families(&mut rev, &records, &blocks)?;
        let mut families = ByFamily::new();
        for block in &blocks {
            families.entry(block.family).or_default().push(block);
        }
        let is_damaged = !strays.is_empty() || rev_damage.is_some() || blk_damage.is_some();
        let mut pairing = Self::default();
        for (family, records) in &found {
            let (siblings, before) = (&families[family][..], pairing.pairs.len());
            if let ([only], &[record]) = (siblings, &records[..]) {
                pairing.add(only, record, true);
            } else if pairing.share(siblings, records, &mut blk, &mut rev)?
                && siblings.len() != records.len()
                && is_damaged
            {
                // One of them may be what was damaged, and then their order says nothing.
                pairing.pairs.truncate(before);
                pairing.fault = pairing.fault.or(blk_damage.clone());
            }
        }
        pairing.pairs.sort_unstable_by_key(|pair| pair.0);

        let any_unpaired = pairing.pairs.len() < blocks.len();
        pairing.is_ahead = !any_unpaired
            && blk_damage.is_none()
            && matches!((&strays[..], records.last()), ([stray], Some((last, _))) if stray == last);
        let stray = strays.first().filter(|_| !pairing.is_ahead).map(|stray| {
            let cause = format!(
                "this undo record's checksum matches no block in blk{number:05}.dat, \
                 so one of the two files is damaged or cut short"
            );
            blk_damage.unwrap_or_else(|| rev.at(stray.offset, Error::malformed(cause)))
        });
        pairing.fault = pairing.fault.or(stray).or(rev_damage.filter(|_| any_unpaired));
        Ok(pairing)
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
        let (mut damage, mut is_by_order) = (None, false);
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

/// Sorts records into the families whose checksum they have. Also returns those that have none.
fn find_families(
    rev: &mut DataFile,
    records: &[(Record, u64)],
    blocks: &[Stored],
) -> Result<(ByFamily<Record>, Vec<Record>)> {
    // Blocks are stored in nearly the order of connection, so the first one waiting nearly
    // always fits.
    let mut by_count = HashMap::<u64, (BTreeSet<usize>, Vec<usize>)>::new();
    for (index, block) in blocks.iter().enumerate() {
        by_count.entry(block.family.1).or_default().0.insert(index);
    }
    let (mut found, mut strays) = (ByFamily::new(), vec![]);
    for &(record, count) in records {
        let bytes = rev.read(record)?;
        let (body, checksum) = bytes.split_at(record.len as usize);
        let (waiting, done) = by_count.entry(count).or_default();
        let fits =
            |&index: &usize| undo_checksum(Hash256(blocks[index].family.0), body) == checksum;
        match waiting.iter().chain(done.iter().rev()).copied().find(fits) {
            Some(index) => {
                if waiting.remove(&index) {
                    done.push(index);
                }
                found.entry(blocks[index].family).or_default().push(record);
            }
            None if strays.len() == MAX_STRAYS => break,
            None => strays.push(record),
        }
    }
    Ok((found, strays))
}
