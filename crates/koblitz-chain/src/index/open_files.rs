//! The files of rows that a snapshot's scans opened last. A server scans in short passes, and
//! decoding a footer anew for each would take as long as a GPU does for the pass.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use super::folder::Folder;
use super::manifest::Segment;
use super::parquet::RowFile;
use crate::Result;

/// Each holds a descriptor, and up to about half a megabyte.
const MAX_FILES: usize = 16;

/// By the first height of each, with the last used at the back.
#[derive(Default)]
pub(super) struct OpenFiles(Mutex<VecDeque<(u32, Arc<RowFile>)>>);

impl OpenFiles {
    /// All calls must be for segments of one manifest.
    pub fn get(&self, folder: &Folder, segment: &Segment) -> Result<Arc<RowFile>> {
        let mut files = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let held = files.iter().position(|&(first, _)| first == segment.first);
        let file = match held.and_then(|at| files.remove(at)) {
            Some((_, file)) => file,
            None => Arc::new(RowFile::of_segment(folder, segment)?),
        };
        if files.len() == MAX_FILES {
            files.pop_front();
        }
        files.push_back((segment.first, file.clone()));
        Ok(file)
    }
}

impl fmt::Debug for OpenFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OpenFiles(..)")
    }
}
