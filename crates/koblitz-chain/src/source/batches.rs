//! Batches that the caller supplies.

use crate::reader::{Plan, Read, Reader, Request, Unit, take_once};
use crate::{Batch, Error, Result};

pub(crate) struct Batches(pub Option<Box<dyn Iterator<Item = Result<Batch>> + Send>>);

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
            let mut admitted = vec![];
            for (row, &height) in batch.heights.iter().enumerate() {
                admitted.extend(self.request.admits_row(height)?.then_some(row));
            }
            let mut kept = batch.select(admitted);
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
