//! Telling damage in an undo file from what a healthy node leaves there.
//!
//! A node that stops leaves a record half-written, and may write it again after the cut. With
//! `-reindex` it writes the file anew over the old one, whose end then follows the last record.

use super::block_file::{Stored, transactions_undone};
use super::records::{DataFile, Debris, FRAME, Record};
use crate::Result;
use crate::block::{MAX_SPENT, undo_checksum, undo_len};

const CHECKSUM: usize = 32;

/// A record whose checksum fits a stored block.
pub(super) struct Sound {
    pub record: Record,
    pub checksum: [u8; CHECKSUM],
}

pub(super) enum Verdict {
    /// No record is lost here.
    Harmless,
    /// The file's earlier content starts here.
    Old,
    Damage,
}

/// An undo file, with what is sound in it and in its block file.
pub(super) struct Evidence<'a> {
    pub rev: &'a mut DataFile,
    pub sound: &'a [Sound],
    pub blocks: &'a [Stored],
}

impl Evidence<'_> {
    /// Whether a record that fits no block is the file's half-written last, or the start of one
    /// that follows in full.
    pub fn excuses(&mut self, stray: Record) -> Result<bool> {
        let offset = stray.offset.into();
        let (next, end) = self.rev.find_frame(offset)?;
        if next.is_none() {
            return Ok(self.rev.is_half_written(stray)? && !self.was_whole(offset, end)?);
        }
        // Anything beyond the record's own end makes it differ from every copy.
        let len =
            ((end - offset) as usize).min(2 * (FRAME as usize + CHECKSUM) + stray.len as usize);
        let written = self.rev.read_some(offset, len)?;
        for Sound { record, .. } in self.sound {
            if record.offset > stray.offset
                && record.len == stray.len
                && self.rev.read_some(record.offset.into(), len)? == written
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn judge(&mut self, debris: Debris) -> Result<Verdict> {
        Ok(if self.was_whole(debris.offset, debris.end)? {
            Verdict::Damage
        } else if self.is_old(debris)? {
            Verdict::Old
        } else if debris.looks_half_written() || debris.end - debris.offset < CHECKSUM as u64 {
            Verdict::Harmless
        } else {
            Verdict::Damage
        })
    }

    /// Whether a block's undo data and checksum follow the frame at `offset`, whatever that says.
    fn was_whole(&mut self, offset: u64, written_end: u64) -> Result<bool> {
        let len = (written_end - offset).min(MAX_SPENT as u64) as usize + CHECKSUM;
        let bytes = self.rev.read_some(offset + FRAME, len)?;
        let Some((body, rest)) = undo_len(&bytes).map(|len| bytes.split_at(len)) else {
            return Ok(false);
        };
        let count = transactions_undone(body);
        let mut fitting = self.blocks.iter().filter(|block| block.transactions == count);
        Ok(fitting.any(|block| rest.starts_with(&undo_checksum(block.previous, body))))
    }

    /// Whether the debris ends as an earlier record does, or an earlier record comes again after it.
    fn is_old(&mut self, debris: Debris) -> Result<bool> {
        let from = debris.end.saturating_sub(CHECKSUM as u64).max(debris.offset);
        let end = self.rev.read_some(from, CHECKSUM + FRAME as usize)?;
        let next = self.sound.iter().find(|sound| Some(sound.record.offset.into()) == debris.next);
        let mut earlier =
            self.sound.iter().take_while(|sound| u64::from(sound.record.offset) < debris.offset);
        Ok(earlier.any(|Sound { checksum, .. }| {
            end.windows(CHECKSUM).any(|window| window == checksum)
                || next.is_some_and(|next| next.checksum == *checksum)
        }))
    }
}
