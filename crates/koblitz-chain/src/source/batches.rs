//! Batches that the caller supplies.

use super::plan::take_once;
use super::{Plan, Read, Reader, Request, Unit};
use crate::{Batch, Error, Result};

pub(super) struct Batches(pub Option<Box<dyn Iterator<Item = Result<Batch>> + Send>>);

impl Reader for Batches {
    fn plan(&mut self, request: &Request) -> Result<Plan> {
        let request = request.clone();
        let units = take_once(&mut self.0)?
            .map(move |batch| Ok(Given { batch: batch?, request: request.clone(), txids: vec![] }));
        Ok(Plan::new(units, None))
    }
}

struct Given {
    batch: Batch,
    request: Request,
    txids: Vec<crate::Hash256>,
}

impl Unit for Given {
    fn weight(&self) -> u64 {
        self.batch.len() as u64
    }

    fn read(&mut self, _: &Read) -> Result<Batch> {
        let mut batch = std::mem::take(&mut self.batch);
        if self.request.from.or(self.request.to).is_some() {
            let mut kept = Batch::new();
            for row in batch.rows() {
                if self.request.admits_row(row.height())? {
                    let no_keys = || Error::mismatch("rows of prefixes cannot be cut to a range");
                    kept.push(
                        row.txid(),
                        row.height(),
                        row.tweak(),
                        row.outputs().ok_or_else(no_keys)?,
                    );
                }
            }
            kept.blocks = batch.blocks;
            kept.blocks.retain(|block| self.request.admits(block.height));
            batch = kept;
        }
        self.txids.clone_from(&batch.txids);
        Ok(batch)
    }

    fn locate(&self, row: usize, error: Error) -> Error {
        error.about(format!("transaction {}", self.txids[row]))
    }
}
