//! A folder's files, with each block file's undo records found once.

use std::sync::OnceLock;

use super::files::{Files, Kind};
use super::tree::Place;
use super::undo::Pairing;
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
        let floor = Some(height.saturating_sub(DISORDER));
        for (index, &number) in self.files.blocks.iter().enumerate() {
            if height <= DISORDER || self.files.stated_height(number, 0)? >= floor {
                return Ok(index.saturating_sub(1));
            }
        }
        Ok(self.files.blocks.len().saturating_sub(2))
    }
}
