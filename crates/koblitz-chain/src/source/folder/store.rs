//! A folder's files, with each block file's undo records found once.

use std::sync::OnceLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::files::Files;
use super::records::Kind;
use super::tree::Place;
use super::undo::Pairing;
use crate::block::Header;
use crate::{Error, Result};

/// Twice the distance by which a node stores blocks out of order.
const DISORDER: u32 = 2048;

/// What the worker threads share.
pub(super) struct Store {
    pub files: Files,
    /// For each block file, made by the first thread that needs it.
    pairings: Vec<OnceLock<Result<Pairing>>>,
}

impl Store {
    pub fn new(files: Files) -> Self {
        let pairings = files.blocks.iter().map(|_| OnceLock::new()).collect();
        Self { files, pairings }
    }

    pub fn pairing(&self, number: u32) -> Result<&Pairing> {
        let index = self.files.blocks.binary_search(&number).expect("a listed file");
        let pairing = self.pairings[index].get_or_init(|| Pairing::new(&self.files, number));
        pairing.as_ref().map_err(Error::clone)
    }

    pub fn header(&self, place: Place) -> Result<[u8; 80]> {
        let bytes = self.files.file(Kind::Blocks, place.file)?.read_start(place.record, 80)?;
        Ok(bytes.try_into().expect("80 bytes"))
    }

    /// How many of the oldest files probably hold nothing from `height` on.
    pub fn files_below(&self, height: u32) -> Result<usize> {
        for index in 0..self.files.blocks.len() {
            if self.may_reach(index, height)? {
                return Ok(index.saturating_sub(1));
            }
        }
        Ok(self.files.blocks.len().saturating_sub(2))
    }

    /// As `files_below` without opening the old files, if heights rise from file to file. They do
    /// not where a node started from a UTXO snapshot, and fetched the older blocks later.
    pub fn files_below_if_ordered(&self, height: u32) -> Result<usize> {
        if height > DISORDER {
            for index in (0..self.files.blocks.len().saturating_sub(1)).rev() {
                if !self.may_reach(index, height)? {
                    return Ok(index);
                }
            }
        }
        Ok(0)
    }

    /// Whether a file starts near `height` or above it.
    fn may_reach(&self, index: usize, height: u32) -> Result<bool> {
        let first = || self.files.stated_height(self.files.blocks[index], 0);
        Ok(height <= DISORDER || first()? >= Some(height - DISORDER))
    }

    /// Whether the block is under a day old, which is how a node tells that it has caught up.
    pub fn is_recent(&self, place: Place) -> Result<bool> {
        let time = Header::parse(&self.header(place)?).time;
        Ok(SystemTime::now() < UNIX_EPOCH + Duration::from_secs(u64::from(time) + 24 * 3600))
    }
}
