//! What a matcher gets from an index, and which files that opens.

use std::sync::{Arc, Mutex};

use koblitz::silent_payments::{Hit, Matcher, Rows, RowsBuf, ScanError, ScanKeys};

use super::*;

/// Keeps all rows, which it asks for in batches of this size, and finds nothing.
struct Keeper(usize, Mutex<RowsBuf>);

impl Matcher for Keeper {
    fn find(&self, _: &[&ScanKeys], rows: &Rows) -> Result<Vec<Hit>, ScanError> {
        self.1.lock().unwrap().extend(rows);
        Ok(vec![])
    }

    fn batch_rows(&self) -> usize {
        self.0
    }
}

fn given_to_matcher(index: &Index, job: Job, size: usize) -> Result<Vec<([u8; 33], Vec<u64>)>> {
    let keeper = Arc::new(Keeper(size, Mutex::default()));
    scan_with(index.source(), &job.threads(1).matcher(keeper.clone()), 0)?;
    let batch = Batch { lean: keeper.1.lock().unwrap().clone(), ..Batch::new() };
    assert!(!batch.has_keys());
    Ok(batch.rows().map(|row| (row.tweak(), row.prefixes().collect())).collect())
}

fn lean(rows: &[TestRow]) -> Vec<([u8; 33], Vec<u64>)> {
    rows.iter().map(|row| (row.tweak, row.prefixes.clone())).collect()
}

#[test]
fn batches_of_any_size_hold_exactly_the_rows() {
    let (_dir, writer) = whole_index();
    let old = Index::open(fixture("index-v1")).unwrap();
    for size in [1, 2, 3, 7, 1000] {
        for index in [writer.index(), &old] {
            let job = Job::new().from_height(106).to_height(112);
            let rows = given_to_matcher(index, job, size).unwrap();
            assert_eq!(rows, lean(&rows_at(AfterReorg, 106..=112)));
        }
    }
}

#[test]
fn rows_without_outputs_and_rows_over_several_pages_keep_their_places() {
    let mut rows = expected_rows(AfterReorg);
    for (row, width) in [(0, 0), (2, 0), (3, 0), (4, 0), (5, 0), (7, 150_000)] {
        let key = |i: u64| koblitz::hash::sha256(&i.to_le_bytes());
        rows[row].prefixes = (0..width).map(|i| crate::batch::prefix(&key(i))).collect();
        rows[row].outputs = Some((0..width).map(|i| Output::new(key(i), None, None)).collect());
    }
    let (_dir, mut writer) = new_index();
    writer.update(&mut table(&rows), &Job::new(), quiet).unwrap();
    assert_eq!(given_to_matcher(writer.index(), Job::new(), 1000).unwrap(), lean(&rows));
}

#[cfg(unix)]
#[test]
fn a_snapshot_keeps_its_files_open_and_the_next_has_its_own() {
    let (dir, mut writer) = new_index();
    let rows = |index: &Index| given_to_matcher(index, Job::new(), 1000);
    for last in 105..=114 {
        writer.update(&mut block_files(), &Job::new().to_height(last), quiet).unwrap();
        assert_eq!(rows(writer.index()).unwrap(), lean(&rows_at(AfterReorg, 0..=last)));
    }
    let unused = Index::open(&dir).unwrap();
    fs::remove_dir_all(dir.path().join("rows")).unwrap();
    assert!(rows(&unused).is_err());
    assert_eq!(rows(&writer.index().clone()).unwrap(), lean(&expected_rows(AfterReorg)));
}
