//! A Parquet file outside an index, as a source. It is a table: nothing says what it leaves out.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::{RowFile, Units};
use crate::Result;
use crate::reader::{Plan, Reader, Request};

pub(crate) struct LoneFile(Arc<RowFile>);

impl LoneFile {
    /// `None` unless `path` is a plain file that starts as Parquet does.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let Some(Ok(mut file)) = path.is_file().then(|| File::open(path)) else { return Ok(None) };
        let mut magic = [0; 4];
        if file.read_exact(&mut magic).is_err() || magic != *b"PAR1" {
            return Ok(None);
        }
        Ok(Some(Self(Arc::new(RowFile::open(file, path.display().to_string(), None)?))))
    }
}

impl Reader for LoneFile {
    fn plan(&mut self, request: &Request) -> Result<Plan> {
        let bounded = request.from.is_some() || request.to.is_some();
        let heights = bounded.then(|| request.from.unwrap_or(0)..=request.to.unwrap_or(u32::MAX));
        let mut units = Units { heights, unit_rows: 0 };
        let weight = units.weight(&self.0);
        units.unit_rows = request.share(weight);
        Ok(Plan {
            units: Box::new(units.of(self.0.clone()).map(Ok)),
            weight: Some(weight),
            heights: None,
            notes: vec![],
        })
    }
}
