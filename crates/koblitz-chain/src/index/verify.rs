//! Checks an index against its manifest, and the manifest against the block headers.

use std::io::Read;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::Index;
use super::draft::check_links;
use super::folder::{at, names_in};
use super::manifest::{FileKind, Segment, Stored, damaged};
use super::parquet::{FlatFile, RowFile};
use super::spent;
use crate::block::Header;
use crate::reader::Columns;
use crate::{Error, ErrorKind, Hash256, Job, OtherOutput, Progress, Result, Spend, pipeline};

impl Index {
    /// Reads everything: checks each checksum, the order of the rows, each tweak against the
    /// curve, and the chain of block hashes wherever there are headers.
    ///
    /// Fails at the lowest fault. Otherwise it returns the Parquet files in the folder that are
    /// not part of this snapshot, since other tools would read them as rows. A writer leaves some
    /// for a moment during a commit, and after a crash until it next runs.
    pub fn verify(&self, job: &Job, mut progress: impl FnMut(Progress)) -> Result<Vec<String>> {
        let segments = &self.manifest.segments;
        let mut so_far = Progress { total: Some(self.rows()), ..Progress::default() };
        pipeline::ordered(
            (0..segments.len()).map(Ok),
            job.threads,
            &job.cancel,
            |at| {
                let segment = &segments[at];
                let parent = segments[..at].last();
                self.verify_rows(segment, job)?;
                self.verify_headers(segment, parent.and_then(Segment::last_hash))?;
                self.verify_ledger(segment, job)?;
                Ok(segment.rows)
            },
            |rows| {
                (so_far.done, so_far.rows) = (so_far.done + rows, so_far.rows + rows);
                progress(so_far);
                Ok(())
            },
        )?;
        for run in &self.manifest.lookup {
            match self.verify_checksum(&run.file) {
                // A writer has merged it since, and no reader needs it.
                Err(error) if error.kind() == ErrorKind::Unavailable => {}
                result => result?,
            }
        }
        let mut strays = vec![];
        find_parquet(self.folder.root(), "", &mut strays)?;
        strays.retain(|path| segments.iter().all(|segment| segment.file.path != *path));
        strays.sort();
        Ok(strays)
    }

    /// The quick check that a writer makes before it adds anything.
    pub(super) fn check_sizes(&self) -> Result<()> {
        self.manifest.files().try_for_each(|file| self.folder.open(file).map(drop))
    }

    fn verify_rows(&self, segment: &Segment, job: &Job) -> Result<()> {
        let path = self.folder.path(&segment.file.path);
        let fault = |cause| damaged(cause).in_file(path.display());
        self.verify_checksum(&segment.file)?;
        let mut outputs = 0;
        let file = RowFile::of_segment(&self.folder, segment)?;
        let mut floor = Some(segment.first);
        for group in 0..file.groups() {
            job.cancel.check()?;
            let batch = file.read_group(group, Columns::All)?;
            let (Some(&lowest), Some(&highest)) = (batch.heights.first(), batch.heights.last())
            else {
                continue;
            };
            let stated = file.group_heights(group).map(|heights| heights.into_inner());
            if !batch.heights.is_sorted()
                || ![floor, lowest, highest, Some(segment.last)].is_sorted()
                || stated != lowest.zip(highest)
            {
                return Err(fault("its heights are out of order or out of range"));
            }
            floor = highest;
            outputs += batch.offsets()[batch.len()];
            let points = batch.tweaks().validate(job.backend);
            points.map_err(|_| fault("a tweak is not a point on the curve"))?;
        }
        match &segment.ledger {
            Some(ledger) if ledger.end_output - ledger.first_output != outputs => {
                Err(fault("it has not as many outputs as the manifest says"))
            }
            _ => Ok(()),
        }
    }

    fn verify_ledger(&self, segment: &Segment, job: &Job) -> Result<()> {
        let Some(ledger) = &segment.ledger else { return Ok(()) };
        ledger.files().try_for_each(|file| self.verify_checksum(file))?;
        job.cancel.check()?;
        if let Some(table) = &ledger.others {
            FlatFile::<OtherOutput>::open(&self.folder, table)?.verify(segment.heights())?;
        }
        if let Some(table) = &ledger.spends {
            FlatFile::<Spend>::open(&self.folder, table)?.verify(segment.heights())?;
        }
        spent::verify(&self.folder, ledger)
    }

    fn verify_checksum(&self, stored: &Stored) -> Result<()> {
        if self.sha256(stored)? == stored.sha256 {
            return Ok(());
        }
        Err(damaged("its checksum does not match")
            .in_file(self.folder.path(&stored.path).display()))
    }

    fn verify_headers(&self, segment: &Segment, parent: Option<Hash256>) -> Result<()> {
        let Some(anchor) = &segment.anchor else { return Ok(()) };
        let place = |error: Error| error.in_file(self.folder.path(&anchor.file.path).display());
        let headers = self.read_headers(anchor)?;
        check_links(parent, segment.heights(), &headers).map_err(|error| place(damaged(error)))?;
        let first = Header::parse(&headers[0]);
        let last = Header::parse(&headers[headers.len() - 1]);
        if (Some(last.hash), last.time) != (segment.last_hash(), anchor.last_time) {
            return Err(place(damaged("its last block is not the one that the manifest names")));
        }
        match self.network() {
            Some(network) if segment.first == 0 && first.hash != network.genesis() => {
                Err(place(damaged(format!("block 0 is not the genesis block of {network}"))))
            }
            _ => Ok(()),
        }
    }

    fn sha256(&self, stored: &Stored) -> Result<String> {
        let path = self.folder.path(&stored.path);
        let mut file = self.folder.open(stored)?;
        let mut hasher = Sha256::new();
        let mut buffer = vec![0; 1 << 16];
        loop {
            match file.read(&mut buffer).map_err(at(&path))? {
                0 => return Ok(const_hex::encode(hasher.finalize())),
                read => hasher.update(&buffer[..read]),
            }
        }
    }
}

/// Follows no link, unless it stands in for the folder of rows, and passes over unreadable folders.
fn find_parquet(folder: &Path, prefix: &str, found: &mut Vec<String>) -> Result<()> {
    for name in names_in(folder)? {
        let path = folder.join(&name);
        let name = format!("{prefix}{name}");
        if path.is_dir() && (!path.is_symlink() || name == FileKind::Rows.folder()) {
            let _ = find_parquet(&path, &format!("{name}/"), found);
        } else if name.ends_with(".parquet") {
            found.push(name);
        }
    }
    Ok(())
}
