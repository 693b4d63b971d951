//! Tests of the index and the node client. They sit in the crate to shrink its sizes and to
//! reach the fault hook, which exists in no other build.

mod building;
mod crashes;
mod damage;
pub(super) mod fault;
mod lone_files;
mod nodes;
mod reading;
#[path = "../../../tests/support/replay.rs"]
mod replay;
mod spends;
mod tables;
mod whole_columns;

use std::collections::HashMap;
use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use super::draft::Sizes;
use crate::{
    Batch, Error, ErrorKind, Found, Hash256, Index, IndexEvent, IndexWriter, Job, NamedWallet,
    Node, NodeOptions, Output, Result, Source,
};
use replay::Stage::{self, AfterReorg, BeforeReorg};
use replay::{Replay, Reply, Rest, regtest};

/// Sizes at which the bundled chain has many row groups, full segments and merges.
const TINY: Sizes = Sizes { group_rows: 3, segment: 640, merge: 3 };

#[derive(Clone, Debug, PartialEq)]
struct TestRow {
    height: u32,
    txid: Hash256,
    tweak: [u8; 33],
    prefixes: Vec<u64>,
    outputs: Option<Vec<Output>>,
}

fn csv(name: &str) -> Vec<HashMap<String, String>> {
    let text = fs::read_to_string(regtest(name)).unwrap();
    let mut lines = text.lines().map(|line| line.split(',').map(String::from));
    let names = lines.next().unwrap();
    lines.map(|fields| names.clone().zip(fields).collect()).collect()
}

/// The records of a bundled table that are on the best chain at `stage`.
fn records(name: &str, stage: Stage) -> impl Iterator<Item = HashMap<String, String>> {
    csv(name).into_iter().filter(move |record| match stage {
        BeforeReorg => {
            record["branch"] == "stale" || record["height"].parse::<u32>().unwrap() < 109
        }
        AfterReorg => record["branch"] == "main",
    })
}

fn expected_rows(stage: Stage) -> Vec<TestRow> {
    let output = |text: &str| {
        let [vout, key, value] = text.split(':').collect::<Vec<_>>()[..] else { panic!() };
        let key = const_hex::decode_to_array(key).unwrap();
        Output { vout: vout.parse().ok(), key, value: value.parse().ok() }
    };
    let row = |record: HashMap<String, String>| {
        let outputs: Vec<_> = record["taproot_outputs"].split(' ').map(output).collect();
        TestRow {
            height: record["height"].parse().unwrap(),
            txid: record["txid"].parse().unwrap(),
            tweak: const_hex::decode_to_array(&record["tweak"]).unwrap(),
            prefixes: outputs.iter().map(|output| crate::batch::prefix(&output.key)).collect(),
            outputs: Some(outputs),
        }
    };
    records("tweaks.csv", stage).map(row).collect()
}

fn rows_at(stage: Stage, heights: RangeInclusive<u32>) -> Vec<TestRow> {
    expected_rows(stage).into_iter().filter(|row| heights.contains(&row.height)).collect()
}

fn read_rows(mut source: Source, job: &Job) -> Result<Vec<TestRow>> {
    let mut rows = vec![];
    job.tweaks(&mut source, |batch, _| {
        rows.extend(batch.rows().map(|row| TestRow {
            height: row.height().unwrap_or(0),
            txid: row.txid(),
            tweak: row.tweak(),
            prefixes: row.prefixes().collect(),
            outputs: row.outputs().map(Iterator::collect),
        }));
        Ok(())
    })?;
    Ok(rows)
}

/// Rows with whole keys, as a table.
fn table(rows: &[TestRow]) -> Source {
    let batches = rows.chunks(4).map(|rows| {
        let mut batch = Batch::new();
        for row in rows {
            batch.push(row.txid, Some(row.height), row.tweak, row.outputs.clone().unwrap());
        }
        Ok(batch)
    });
    Source::from_batches(batches.collect::<Vec<_>>())
}

fn scan_with(mut source: Source, job: &Job, max_label: u32) -> Result<Vec<Found>> {
    let wallet = NamedWallet::from_file(regtest("wallet.json"), 0..=max_label).unwrap();
    let mut all = vec![];
    job.scan(&mut source, &[wallet], |found, _| {
        all.extend_from_slice(found);
        Ok(())
    })?;
    Ok(all)
}

fn scan(source: Source) -> Result<Vec<Found>> {
    scan_with(source, &Job::new(), 0)
}

#[track_caller]
fn assert_pays(found: &[Found], stage: Stage) {
    let describe = |found: &Found| {
        let output = found.payment.as_ref().expect("a payment, not a candidate").output;
        let height = found.height.unwrap();
        let vout = output.vout.unwrap();
        format!("{height} {} {vout} {}", found.txid, output.value.unwrap())
    };
    let expected = records("matches.csv", stage)
        .map(|r| format!("{} {} {} {}", r["height"], r["txid"], r["vout"], r["value"]));
    let (mut found, mut expected): (Vec<_>, Vec<_>) =
        (found.iter().map(describe).collect(), expected.collect());
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
}

/// Checks that `index` is sound and holds exactly its heights of the chain at `stage`.
fn holds_part_of(index: &Index, stage: Stage) -> bool {
    index.verify(&Job::new(), |_| {}).unwrap();
    let Some(heights) = index.heights() else { return true };
    if index.without_spends().is_none() {
        spends::assert_marks_spent(index, [*heights.end()]);
    }
    let hashes = records("chain.csv", stage).map(|block| block["block_hash"].parse().unwrap());
    let hashes = hashes.zip(0..).filter(|(_, height)| heights.contains(height));
    let blocks = index.blocks(heights.clone()).unwrap().unwrap();
    blocks.iter().map(|block| (block.hash, block.height)).eq(hashes)
        && read_rows(index.source(), &Job::new()).unwrap() == rows_at(stage, heights)
}

/// Checks the whole chain at `stage`, and that nothing else is left in sight or in staging.
#[track_caller]
fn assert_complete(dir: impl AsRef<Path>, stage: Stage) {
    let index = Index::open(&dir).unwrap();
    assert_eq!(index.heights(), Some(0..=if stage == AfterReorg { 114 } else { 110 }));
    assert!(holds_part_of(&index, stage));
    assert_tidy(dir);
}

#[track_caller]
fn assert_tidy(dir: impl AsRef<Path>) {
    let strays = Index::open(&dir).unwrap().verify(&Job::new(), |_| {}).unwrap();
    assert_eq!(strays, [""; 0]);
    assert_eq!(files_in(dir, "staging").len(), 0);
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &str) -> Error {
    let Err(error) = result else { panic!("expected an error about {words:?}") };
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    error
}

fn files_in(dir: impl AsRef<Path>, folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir.as_ref().join(folder)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn copy_of(index: &Path) -> TempDir {
    let copy = TempDir::new().unwrap();
    fs::copy(index.join("manifest.json"), copy.path().join("manifest.json")).unwrap();
    for file in Index::open(index).unwrap().manifest.files() {
        let path = copy.path().join(&file.path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::copy(index.join(&file.path), path).unwrap();
    }
    copy
}

fn open_tiny(dir: impl AsRef<Path>) -> Result<IndexWriter> {
    let mut writer = IndexWriter::open(dir)?;
    writer.sizes = TINY;
    Ok(writer)
}

fn new_index() -> (TempDir, IndexWriter) {
    let dir = TempDir::new().unwrap();
    let writer = open_tiny(&dir).unwrap();
    (dir, writer)
}

fn block_files() -> Source {
    Source::open(regtest("blocks")).unwrap()
}

fn whole_index() -> (TempDir, IndexWriter) {
    let (dir, mut writer) = new_index();
    writer.update(&mut block_files(), &Job::new(), quiet).unwrap();
    (dir, writer)
}

fn node_at(url: &str) -> Node {
    Node::new(url, NodeOptions::new().password("user", "password")).unwrap()
}

fn sync(writer: &mut IndexWriter, replay: &Replay) -> Result<()> {
    writer.sync(&node_at(&replay.url()), &Job::new(), quiet)
}

/// Gives up at the first fault.
fn impatient(replay: &Replay) -> Node {
    Node::new(&replay.url(), NodeOptions::new().patience(Duration::ZERO)).unwrap()
}

fn quiet(_: IndexEvent) {}
