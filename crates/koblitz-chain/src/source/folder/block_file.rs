//! The blocks that one file stores.

use std::collections::hash_map::{Entry, HashMap};

use super::records::{DataFile, FRAME, Record};
use crate::block::{Block, Cursor, Header};
use crate::{Error, Hash256, Result};

/// A record whose header has its proof of work. The rest may be half-written or damaged.
pub(super) struct Stored {
    pub record: Record,
    pub hash: Hash256,
    pub previous: Hash256,
    pub work: u128,
    pub transactions: u64,
}

pub(super) struct BlockFile {
    /// In the file's order. Of a block's copies, the first whole one stands for all.
    pub blocks: Vec<Stored>,
    /// The first place that holds neither a block nor a half-written one.
    pub damage: Option<Error>,
    /// What to say of a half-written tail, should something show that it was once whole.
    pub tail: Option<Error>,
}

impl BlockFile {
    pub fn read(file: &mut DataFile) -> Result<Self> {
        let mut all = vec![];
        let mut unsound = None;
        let debris = file.walk(|record, lead| {
            let (header, rest) = lead.split_first_chunk().expect("a block has over 80 bytes");
            let header @ Header { hash, previous, .. } = Header::parse(header);
            let transactions = Cursor::new(rest).compact_size().unwrap_or(0);
            match header.work() {
                Some(work) => all.push(Stored { record, hash, previous, work, transactions }),
                None => unsound = unsound.or(Some(u64::from(record.offset))),
            }
        })?;

        let mut this = Self { blocks: one_copy_each(all, file)?, damage: None, tail: None };
        for debris in debris {
            this.note(debris.looks_half_written(), debris.damage(file));
        }
        if let Some(offset) = unsound {
            let (next, end) = file.find_frame(offset)?;
            let cause = "the block's header fails its proof of work, so it is damaged";
            let ends_in_header = next.is_none() && end <= offset + FRAME + 80;
            this.note(ends_in_header, file.at(offset, Error::malformed(cause)));
        }
        Ok(this)
    }

    fn note(&mut self, looks_half_written: bool, error: Error) {
        let slot = if looks_half_written { &mut self.tail } else { &mut self.damage };
        slot.get_or_insert(error);
    }

    /// Whether the file holds nothing but blocks.
    pub fn is_regular(&self) -> bool {
        self.damage.is_none() && self.tail.is_none()
    }
}

/// Whether the record holds exactly one block, which agrees with its commitments.
pub(super) fn is_whole(file: &mut DataFile, record: Record) -> Result<bool> {
    Ok(Block::parse(&file.read(record)?).is_ok())
}

/// The number of transactions in the block that an undo record is for. It leaves out the coinbase.
pub(super) fn transactions_undone(body: &[u8]) -> u64 {
    Cursor::new(body).compact_size().unwrap_or(0).saturating_add(1)
}

fn one_copy_each(all: Vec<Stored>, file: &mut DataFile) -> Result<Vec<Stored>> {
    let mut places = HashMap::with_capacity(all.len());
    let mut kept: Vec<Stored> = Vec::with_capacity(all.len());
    for block in all {
        match places.entry(block.hash) {
            Entry::Vacant(place) => {
                place.insert(kept.len());
                kept.push(block);
            }
            Entry::Occupied(place) if is_whole(file, kept[*place.get()].record)? => {}
            Entry::Occupied(place) => kept[*place.get()] = block,
        }
    }
    Ok(kept)
}
