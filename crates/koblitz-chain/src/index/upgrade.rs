//! Adds the ledgers that an index lacks, from the lowest segment up, with a commit for each.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use koblitz::silent_payments::Tweaks;

use super::manifest::Segment;
use super::parquet::with_raw_tweaks;
use super::update::UNIT_ROWS;
use super::{IndexEvent, IndexWriter};
use crate::block::ChangeBuilder;
use crate::reader::{Columns, Request, Unit};
use crate::summary::Seen;
use crate::{Changes, Error, Hash256, Hint, Job, Progress, Result, Source};

impl IndexWriter {
    /// Reads from `source` the blocks for which the index has no spends, and adds those. Rows
    /// with only prefixes get their whole keys. No tweak in the index is computed again.
    ///
    /// It commits as it goes, so another call resumes. The job's heights are ignored.
    pub fn upgrade(
        &mut self,
        source: &mut Source,
        job: &Job,
        mut events: impl FnMut(IndexEvent),
    ) -> Result<()> {
        let name = source.name.clone();
        self.guarded(|writer| writer.add_ledgers(source, job, &mut events))
            .map_err(|error| error.in_file(name))
    }

    fn add_ledgers(
        &mut self,
        source: &mut Source,
        job: &Job,
        events: &mut dyn FnMut(IndexEvent),
    ) -> Result<()> {
        let Some(lacking) = self.index.without_spends() else { return Ok(()) };
        source.reader.survey(&job.request(UNIT_ROWS), 0)?;
        let held = source.reader.heights().filter(|_| source.reader.has_all_changes());
        let held = held.ok_or_else(|| {
            Error::mismatch(
                "an upgrade needs a node, a folder of block files or an index with spends",
            )
        })?;
        if !held.contains(lacking.start()) {
            let ((first, last), needed) = (held.into_inner(), lacking.start());
            return Err(Error::incomplete(format!(
                "it holds heights {first} to {last}, but the upgrade needs the blocks from {needed} on"
            )));
        }
        // This settles a reorg, and gives imported rows their headers.
        let to = *lacking.end().min(held.end());
        self.extend(source, &Job { from: None, to: Some(to), ..job.clone() }, events)?;

        let total = self.index.without_spends().map(|heights| heights.count() as u64);
        let mut progress = Progress { total, ..Progress::default() };
        while let Some(segment) = self.next_without_ledger() {
            self.add_ledger(&segment, source, job, &mut progress, events)?;
        }
        Ok(())
    }

    fn next_without_ledger(&self) -> Option<Segment> {
        let manifest = &self.index.manifest;
        manifest.segments.get(manifest.with_ledger().len()).cloned()
    }

    fn add_ledger(
        &mut self,
        segment: &Segment,
        source: &mut Source,
        job: &Job,
        progress: &mut Progress,
        events: &mut dyn FnMut(IndexEvent),
    ) -> Result<()> {
        let first = segment.first;
        let last = segment.last;
        let Some(anchor) = &segment.anchor else {
            return Err(Error::incomplete(format!("it lacks blocks between {first} and {last}")));
        };
        let headers = self.index.read_headers(anchor)?;
        let known = Arc::new(self.tweaks_of(segment)?);
        let decode = |unit: &mut dyn Unit| {
            let mut builder = ChangeBuilder::knowing(known.clone());
            let changes = match unit.walk(&mut builder)? {
                true => Some(builder.finish(job.backend)),
                false => unit.changes(job.backend)?,
            };
            let mut changes = changes.ok_or_else(|| Error::mismatch("it holds no spends"))?;
            let seen = Seen::new(&changes.rows, unit);
            changes.rows = with_raw_tweaks(changes.rows, unit, job.backend)?;
            let met = changes.rows.txids.iter().filter(|txid| known.contains_key(txid)).count();
            Ok(((changes, met), seen))
        };

        let mut draft = self.draft();
        let mut open = draft.open_with_ledger(first)?;
        let mut unmet = known.len();
        let from = Some(first);
        let to = Some(last);
        let request = Request { from, to, wants_changes: true, ..job.request(UNIT_ROWS) };
        job.drive(source, request, decode, |(changes, met): (Changes, usize), _| {
            for block in changes.blocks() {
                if headers[(block.height - first) as usize] != block.header {
                    let height = block.height;
                    let cause =
                        format!("the index has another block at height {height}: use <hint>");
                    return Err(Error::mismatch(cause).with_hint(Hint::Rewind(Some(height))));
                }
                open.push_blocks(&changes, block.height..=block.height)?;
            }
            unmet = unmet.saturating_sub(met);
            progress.done += changes.blocks().len() as u64;
            progress.rows += changes.rows.len() as u64;
            events(IndexEvent::Progress(*progress));
            Ok(ControlFlow::Continue(()))
        })?;
        if unmet > 0 {
            let note = format!(
                "{unmet} imported rows at heights {first} to {last} are in none of those blocks, \
                 and were dropped"
            );
            events(IndexEvent::Note(&note));
        }
        draft.close_upgraded(open)?;
        self.commit(&mut draft, events)?;
        let note = format!("added the spends of heights {first} to {last}");
        events(IndexEvent::Note(&note));
        Ok(())
    }

    fn tweaks_of(&self, segment: &Segment) -> Result<HashMap<Hash256, [u8; 64]>> {
        let file = self.index.open_rows(segment)?;
        let mut known = HashMap::with_capacity(segment.rows as usize);
        for group in 0..file.groups() {
            let batch = file.read_group(group, Columns::All)?;
            if let Tweaks::Raw(tweaks) = batch.tweaks() {
                known.extend(batch.txids.iter().copied().zip(tweaks.iter().copied()));
            }
        }
        Ok(known)
    }
}
