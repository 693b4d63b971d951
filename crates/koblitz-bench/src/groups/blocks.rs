//! Tweaks and indexing for a full mainnet block. It needs the outside test data.

use std::cell::LazyCell;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use koblitz::Backend;
use koblitz::silent_payments::{Input, TweakBatch};
use koblitz_chain::{Batch, Hash256, Index, IndexWriter, Job, Source, SourceOptions};
use tempfile::TempDir;

use crate::data::block::{self, Block, Transaction};
use crate::data::tweaks;
use crate::harness::Timing::Variable;
use crate::harness::{Group, Label, Race, Side, Suite, os};
use crate::peers::{ours, secp};
use crate::text::figure;

pub const GROUP: Group =
    Group { name: "blocks", about: "tweaks and indexing for block 866342 (needs test data)", rows };

const TWEAKS: &str = "tweaks for block 866342";
const INDEXING: &str = "indexing blocks like 866342";

fn rows(suite: &mut Suite) -> Result<()> {
    if !Block::is_there() {
        [TWEAKS, INDEXING].iter().for_each(|name| suite.skip(name, block::MISSING));
        return Ok(());
    }
    let block = LazyCell::new(|| Block::load().map(Arc::new));
    let block = || block.as_ref().map_err(|error| anyhow::anyhow!("{error:#}"));

    suite.table("One block, on one core");
    suite.race(TWEAKS, || Ok(tweaks_of(block()?)))?;
    let copies = suite.size(6, 1);
    let _core = os::OneCore::pin()?;
    suite.race(INDEXING, || indexing(block()?, copies))
}

/// From parsed transactions to compressed tweaks.
fn tweaks_of(block: &Block) -> Race<'_> {
    let our_side = |backend: Backend| {
        let run = move |transactions: &Vec<Transaction>| {
            let mut batch = TweakBatch::new();
            let mut inputs = vec![];
            for transaction in transactions {
                inputs.clear();
                let all = transaction.inputs.iter();
                inputs.extend(
                    all.map(|i| Input::new(i.outpoint, i.spent_script, i.script_sig, &i.witness)),
                );
                batch.push(&inputs);
            }
            batch
                .compute(backend)
                .iter()
                .flatten()
                .map(|tweak| tweak.serialize())
                .collect::<Vec<_>>()
        };
        ours(Variable).batch().each([block.candidates()], run, |all| all.concat())
    };
    let theirs = |all: &Vec<Transaction>| all.iter().filter_map(tweaks::tweak).collect::<Vec<_>>();
    let theirs = secp(Variable).each([block.candidates()], theirs, |all| all.concat());
    Race::per_backend(|backend| our_side(backend).expects(block.tweaks.clone()))
        .peer(theirs.expects(block.tweaks.clone()))
        .note("from parsed transactions")
        .goals(&[("ifma512", 4.0)])
        .chart("Tweaks for block 866342")
}

fn build_index(folder: &Path, mut source: Source) -> Result<()> {
    Ok(IndexWriter::open(folder)?.update(&mut source, &Job::new().threads(1), |_| {})?)
}

/// Builds a new index in each call. The last one is read back for the comparison.
fn indexer<'a>(label: Label, copies: usize, source: impl Fn() -> Result<Source> + 'a) -> Side<'a> {
    let run = move |_| {
        let folder = TempDir::new()?;
        build_index(folder.path(), source()?).map(|()| folder)
    };
    let rows = |folders: &[TempDir]| {
        let mut bytes = vec![];
        Job::new().tweaks(&mut Index::open(&folders[0])?.source(), |batch, _| {
            for row in batch.rows() {
                bytes.extend(row.tweak().into_iter().chain(row.txid().to_display()));
                bytes.extend(row.outputs().into_iter().flatten().flat_map(|output| output.key));
            }
            Ok(())
        })?;
        Ok(bytes)
    };
    label.chunks(copies, copies, run, rows)
}

fn their_rows(block: &Block, height: u32) -> Batch {
    let mut batch = Batch::new();
    for transaction in block.candidates() {
        if let Some(tweak) = tweaks::tweak(&transaction) {
            let txid = Hash256::from_display(transaction.txid());
            batch.push(txid, Some(height), tweak, transaction.taproot);
        }
    }
    batch
}

/// koblitz reads a `blocks` folder and checks each block's hashes. The peer parses the same block
/// from memory, checks nothing, and hands its rows to the same writer.
fn indexing(block: &Arc<Block>, copies: usize) -> Result<Race<'static>> {
    // Copies would compress each other, so the size comes from an index of the one real block.
    let chain = TempDir::new()?;
    let lone = TempDir::new()?;
    let raw =
        SourceOptions::new().spent(block::path("spent.zst")).open(block::path("block.zst"))?;
    build_index(lone.path(), raw)?;
    let lone = Index::open(&lone)?;
    let row_bytes = lone.bytes() as f64 / lone.rows() as f64;

    block.write_chain(chain.path(), copies)?;
    let block = block.clone();
    let their_source = move || {
        let block = block.clone();
        Ok(Source::from_batches(
            (1..=copies as u32).map(move |height| Ok(their_rows(&block, height))),
        ))
    };
    Ok(Race::new(indexer(ours(Variable).batch(), copies, move || Ok(Source::open(chain.path())?)))
        .peer(indexer(secp(Variable), copies, their_source))
        .then(move |row, _| {
            let is_fast = row.ours.ns_per_op <= 1e9 / 25.0;
            row.note("with parsing and writing").goal("25 blocks a second", is_fast);
            row.note(format!("{} bytes a row", figure(row_bytes))).goal("160", row_bytes <= 160.0);
        }))
}
