//! Format 2: spends, other outputs, which outputs are spent, and upgrades.

use std::collections::HashSet;
use std::sync::Arc;

use koblitz::SecretKey;

use super::fault::{self, Fault};
use super::lone_files::Export;
use super::*;
use crate::index::spent::RowFilter;
use crate::internals::{MadeUpTransaction, made_up_chain};
use crate::{Changes, Hint, OutPoint};

/// A line for each thing that the blocks change, whatever units they came in.
pub(super) fn changes_of(mut source: Source, job: &Job) -> Result<Vec<String>> {
    let mut lists = [vec![], vec![], vec![], vec![]];
    job.changes(&mut source, |changes: &Changes, _| {
        lists[0].extend(changes.blocks().iter().map(|block| block.hash.to_string()));
        lists[1].extend(changes.rows.rows().map(|row| {
            let outputs: Vec<_> = row.outputs().unwrap().collect();
            format!("{:?}", (row.height(), row.txid(), row.tweak(), outputs))
        }));
        lists[2].extend(changes.others.iter().map(|other| format!("{other:?}")));
        let spends = changes.spends.iter();
        lists[3].extend(spends.map(|s| format!("{:?}", (s.height, s.outpoint, s.prefix, s.txid))));
        Ok(())
    })?;
    Ok(lists.concat())
}

/// Checks what the index calls spent against its own lists of spends, as of each of `heights`.
#[track_caller]
pub(super) fn assert_marks_spent(index: &Index, heights: impl IntoIterator<Item = u32>) {
    let first = *index.heights().unwrap().start();
    for last in heights {
        let mut reader = index.block_reader();
        let spends = reader.spends(first..=last).unwrap();
        let spent: HashSet<_> = spends.iter().map(|spend| spend.outpoint).collect();
        let marked = index.spent_outputs(first..=last).unwrap();
        let numbered = reader.rows(first.midpoint(last)..=last).unwrap();
        for dust in [0, 600] {
            let naive = numbered.rows.rows().map(|row| {
                row.outputs().unwrap().any(|output| {
                    let outpoint = OutPoint { txid: row.txid(), vout: output.vout.unwrap() };
                    !spent.contains(&outpoint) && output.value >= Some(dust)
                })
            });
            let filter = RowFilter { spent: Some(&marked), dust };
            let kept =
                filter.keeps(numbered.rows.offsets(), &numbered.rows.values, numbered.first_output);
            assert_eq!(kept, naive.collect::<Vec<_>>(), "as of {last}");
        }
    }
}

#[track_caller]
fn assert_has_all_changes(dir: impl AsRef<Path>) {
    assert_complete(&dir, AfterReorg);
    let index = Index::open(dir).unwrap();
    assert_eq!((index.format_version(), index.without_spends()), (2, None));
    let expected = changes_of(block_files(), &Job::new()).unwrap();
    assert_eq!(changes_of(index.source(), &Job::new()).unwrap(), expected);
    assert_marks_spent(&index, 100..=114);
}

#[track_caller]
fn assert_needs_upgrade(index: &Index) {
    let error = changes_of(index.source(), &Job::new()).unwrap_err();
    assert_eq!(error.hint(), Some(Hint::Upgrade));
    assert!(error.to_string().contains("koblitz index --upgrade"), "{error}");
    assert_fails(index.spent_outputs(index.heights().unwrap()), ErrorKind::Mismatch, "no spends");
}

#[test]
fn an_index_gives_back_what_its_blocks_changed_also_after_a_reorg() {
    let (dir, mut writer) = new_index();
    for stage in [BeforeReorg, AfterReorg] {
        sync(&mut writer, &Replay::start(stage, Rest::Full)).unwrap();
    }
    assert_has_all_changes(&dir);
    let mut reader = writer.index().block_reader();
    assert_fails(reader.spends(114..=115), ErrorKind::Incomplete, "115 is not indexed");
}

/// Blocks that spend at random: young and old coins, their own, and those without a tweak.
#[derive(Clone, Default)]
struct RandomChain {
    blocks: Vec<(u32, Vec<MadeUpTransaction>)>,
    seed: u64,
}

impl RandomChain {
    fn below(&mut self, limit: usize) -> usize {
        self.seed = self.seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.seed >> 33) as usize % limit
    }

    fn mine(&mut self) {
        let all = || self.blocks.iter().flat_map(|(_, transactions)| transactions);
        let spent: HashSet<_> = all().flat_map(|tx| &tx.spends).map(|spend| spend.0).collect();
        let coins = |tx: &MadeUpTransaction| {
            let coin = |(vout, (key, _))| (OutPoint { txid: tx.txid, vout }, key);
            (0..).zip(tx.outputs.clone()).map(coin).collect::<Vec<_>>()
        };
        let mut unspent: Vec<_> = all().flat_map(coins).collect();
        unspent.retain(|(outpoint, _)| !spent.contains(outpoint));
        let tweak = SecretKey::from_secret_bytes([7; 32]).unwrap().public_key();
        let mut transactions = vec![];
        for _ in 0..self.below(12) {
            let txid = Hash256::of(&[&self.seed.to_le_bytes()]);
            let mut tx = MadeUpTransaction { txid, ..MadeUpTransaction::default() };
            tx.tweak = (self.below(5) > 0).then_some(tweak);
            for _ in 0..self.below(3).min(unspent.len()) {
                tx.spends.push(unspent.swap_remove(self.below(unspent.len())));
            }
            for _ in 0..self.below(4) {
                let value = self.below(1200) as u64;
                tx.outputs.push((Hash256::of(&[&self.seed.to_be_bytes()]).0, value));
            }
            unspent.extend(coins(&tx));
            transactions.push(tx);
        }
        let nonce = self.below(1 << 30) as u32;
        self.blocks.push((nonce, transactions));
    }

    fn source(&self) -> Source {
        let blocks = Arc::new(self.blocks.clone());
        let nonces = self.blocks.iter().map(|(nonce, _)| *nonce);
        made_up_chain(nonces, move |height| blocks[height as usize - 1].1.clone())
    }
}

#[test]
fn spent_outputs_stay_right_through_random_merges_and_reorgs() {
    let (dir, mut writer) = new_index();
    writer.sizes = Sizes { group_rows: 50, ..TINY };
    let mut chain = RandomChain::default();
    for _ in 0..45 {
        let mut returning = vec![];
        if chain.blocks.len() > 9 && chain.below(4) == 0 {
            let kept = chain.blocks.len() - 1 - chain.below(8);
            returning = chain.blocks.split_off(kept);
            // The same transactions come back later, so their outputs get other numbers.
            let nonce = chain.below(1 << 30) as u32;
            chain.blocks.push((nonce, vec![]));
            returning.truncate(chain.below(3));
        }
        chain.blocks.extend(returning);
        (0..=chain.below(6)).for_each(|_| chain.mine());
        writer.update(&mut chain.source(), &Job::new().threads(1), quiet).unwrap();
        let tip = chain.blocks.len() as u32;
        assert_marks_spent(writer.index(), [tip, chain.below(tip as usize) as u32]);
    }
    let expected = changes_of(chain.source(), &Job::new()).unwrap();
    assert_eq!(changes_of(writer.index().source(), &Job::new()).unwrap(), expected);
    assert!(writer.index().manifest.lookup.iter().any(|run| run.entries > 256));
    assert_tidy(&dir);
}

fn without_spends(dir: impl AsRef<Path>) -> IndexWriter {
    open_tiny(dir).unwrap().without_spends()
}

#[test]
fn a_format_1_index_stays_one_until_an_upgrade_which_also_settles_a_reorg() {
    let dir = TempDir::new().unwrap();
    let before = Replay::start(BeforeReorg, Rest::Full);
    without_spends(&dir).update(&mut block_files(), &Job::new().to_height(104), quiet).unwrap();
    let mut writer = open_tiny(&dir).unwrap();
    sync(&mut writer, &before).unwrap();
    assert_eq!(writer.index().format_version(), 1);
    assert_needs_upgrade(writer.index());

    let rows = files_in(&dir, "rows");
    let table = writer.upgrade(&mut table(&expected_rows(AfterReorg)), &Job::new(), quiet);
    assert_fails(table, ErrorKind::Mismatch, "an upgrade needs");
    writer.upgrade(&mut block_files(), &Job::new(), quiet).unwrap();
    assert_eq!(files_in(&dir, "rows")[..2], rows[..2]);
    writer.update(&mut block_files(), &Job::new(), quiet).unwrap();
    assert_has_all_changes(&dir);
}

#[test]
fn an_upgrade_gives_frigates_rows_whole_keys_and_computes_no_tweak_again() {
    let mut rows = rows_at(AfterReorg, 0..=106);
    // Only a tweak that is copied can come out as this one.
    rows[0].tweak = rows[1].tweak;
    let (dir, mut writer) = new_index();
    let mut export = Export::of(&rows, &[64]).source();
    writer.update(&mut export, &Job::new().from_height(0), quiet).unwrap();
    let headers = block_files().reader.headers(0..=106).unwrap().unwrap();
    // With headers, the table's last 100 blocks are not read anew.
    let mut draft = writer.draft();
    for at in 0..draft.manifest.segments.len() {
        let (first, last) = draft.manifest.segments[at].heights().into_inner();
        draft.anchor(at, &headers[first as usize..=last as usize]).unwrap();
    }
    writer.commit(&mut draft, &mut |_| {}).unwrap();
    assert_eq!(writer.index().prefix_rows(), rows.len() as u64);

    writer.upgrade(&mut block_files(), &Job::new(), quiet).unwrap();
    assert_eq!((writer.index().prefix_rows(), writer.index().without_spends()), (0, None));
    assert_eq!(read_rows(writer.index().source(), &Job::new()).unwrap(), rows);
    assert_tidy(&dir);
}

#[test]
fn an_upgrade_that_fails_at_any_step_resumes() {
    let original = TempDir::new().unwrap();
    without_spends(&original).update(&mut block_files(), &Job::new(), quiet).unwrap();
    let mut lacking = HashSet::new();
    for steps in fault::steps() {
        let dir = copy_of(original.path());
        let mut writer = open_tiny(&dir).unwrap();
        fault::plan(Fault::FullDisk, steps);
        let result = writer.upgrade(&mut block_files(), &Job::new(), quiet);
        fault::clear();
        drop(writer);
        let mut writer = open_tiny(&dir).unwrap();
        assert_complete(&dir, AfterReorg);
        lacking.insert(writer.index().without_spends());
        writer.upgrade(&mut block_files(), &Job::new(), quiet).unwrap();
        assert_has_all_changes(&dir);
        if result.is_ok() {
            return assert!(lacking.len() >= 4, "{lacking:?}");
        }
    }
}

/// The fixtures are never written again: every later release must read and extend them.
#[test]
fn the_version_1_fixture_is_upgraded_and_the_version_2_fixture_is_extended() {
    let old = copy_of(&fixture("index-v1"));
    let mut writer = open_tiny(&old).unwrap();
    assert_needs_upgrade(writer.index());
    writer.upgrade(&mut block_files(), &Job::new(), quiet).unwrap();
    writer.update(&mut block_files(), &Job::new(), quiet).unwrap();
    assert_has_all_changes(&old);

    let index = Index::open(fixture("index-v2")).unwrap();
    assert_eq!(index.verify(&Job::new(), |_| {}).unwrap(), [""; 0]);
    let expected = changes_of(block_files(), &Job::new().to_height(109)).unwrap();
    assert_eq!(changes_of(index.source(), &Job::new()).unwrap(), expected);
    let new = copy_of(&fixture("index-v2"));
    open_tiny(&new).unwrap().update(&mut block_files(), &Job::new(), quiet).unwrap();
    assert_has_all_changes(&new);
}
