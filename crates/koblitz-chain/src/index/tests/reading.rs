use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use koblitz::Backend;

use super::*;
use crate::index::folder::RETENTION;
use crate::reader::{Columns, Read, Request};

#[test]
fn every_range_gives_its_own_rows() {
    let (_dir, writer) = whole_index();
    for from in 101..=114 {
        for to in from..=114 {
            let rows =
                read_rows(writer.index().source(), &Job::new().from_height(from).to_height(to));
            assert_eq!(rows.unwrap(), rows_at(AfterReorg, from..=to));
        }
    }
}

#[test]
fn units_split_and_join_row_groups() {
    let dir = TempDir::new().unwrap();
    let mut writer = IndexWriter::open(&dir).unwrap();
    writer.sizes.group_rows = 100;
    let mut rows: Vec<_> = expected_rows(AfterReorg).into_iter().cycle().take(1000).collect();
    rows.iter_mut().zip(0u32..).for_each(|(row, at)| row.height = at / 7);
    writer.update(&mut table(&rows), &Job::new(), quiet).unwrap();
    let wanted: Vec<_> = rows.iter().filter(|row| (20..=120).contains(&row.height)).collect();

    for (unit_rows, count) in [(64, 13), (100, 8), (270, 3), (5000, 1)] {
        let request = Request {
            unit_rows,
            ..Job::new().from_height(20).to_height(120).threads(1).request(1)
        };
        let plan = writer.index().source().reader.plan(&request).unwrap();
        let read = Read { columns: Columns::Prefixes, backend: Backend::best() };
        let mut expected = wanted.iter();
        let mut weights = vec![];
        for mut unit in plan.units.map(Result::unwrap) {
            weights.push(unit.weight());
            let lean = unit.read(&read).unwrap();
            let rows: Vec<_> = expected.by_ref().take(lean.len()).collect();
            assert!(lean.rows().map(|row| row.tweak()).eq(rows.iter().map(|row| row.tweak)));
            let hits: Vec<_> = (0..lean.len()).step_by(11).collect();
            let fetched = unit.read_rows(&hits).unwrap();
            let fetched = fetched.rows().map(|row| (row.height().unwrap(), row.txid()));
            assert!(fetched.eq(hits.iter().map(|&hit| (rows[hit].height, rows[hit].txid))));
        }
        assert_eq!((expected.len(), weights.len()), (0, count));
        assert_eq!((weights.iter().sum::<u64>(), plan.weight), (800, Some(800)));
    }
}

#[test]
fn rows_are_estimated_from_the_manifest() {
    let (_dir, writer) = whole_index();
    let estimates = [0..=114, 0..=79, 200..=300].map(|range| writer.index().estimate_rows(range));
    assert_eq!(estimates, [33, 0, 0]);
}

#[test]
fn empty_heights_differ_from_unindexed_ones() {
    let (_dir, mut writer) = new_index();
    assert_fails(scan(writer.index().source()), ErrorKind::Incomplete, "still empty");
    writer.update(&mut block_files(), &Job::new().from_height(100).to_height(108), quiet).unwrap();
    let summary = |job: Job| job.tweaks(&mut writer.index().source(), |_, _| Ok(()));
    let empty = summary(Job::new().from_height(108)).unwrap();
    assert_eq!((empty.rows, empty.heights, empty.whole_blocks), (0, Some(108..=108), true));
    assert_eq!(empty.tip, writer.index().tip());
    assert_fails(summary(Job::new().to_height(109)), ErrorKind::Incomplete, "109");
    assert_fails(summary(Job::new().from_height(99)), ErrorKind::Incomplete, "99");
    assert_eq!(summary(Job::new()).unwrap().notes, ["heights below 100 are not indexed"]);
    assert_eq!(writer.index().blocks(99..=100).unwrap(), None);
}

#[test]
fn many_labels_find_the_same_payments_and_no_row_counts_as_a_prefix_row() {
    let (_dir, writer) = whole_index();
    assert_pays(&scan_with(writer.index().source(), &Job::new(), 500).unwrap(), AfterReorg);
    let wallet = NamedWallet::from_file(regtest("wallet.json"), []).unwrap();
    let summary = Job::new().scan(&mut writer.index().source(), &[wallet], |_, _| Ok(())).unwrap();
    assert_eq!((summary.rows, summary.prefix_rows), (33, 0));
}

#[test]
fn a_snapshot_outlives_a_reorg_until_its_files_expire() {
    let (dir, mut writer) = new_index();
    sync(&mut writer, &Replay::start(BeforeReorg, Rest::Full)).unwrap();
    let old = Index::open_pinned(&dir, &writer.index().pin()).unwrap();
    // Retention counts from retirement, however old a file is.
    let age = |folder| {
        for path in files_in(&dir, folder) {
            let file = fs::File::options().write(true).open(path).unwrap();
            file.set_modified(SystemTime::now() - RETENTION - Duration::from_secs(60)).unwrap();
        }
    };
    age("rows");
    writer.update(&mut block_files(), &Job::new(), quiet).unwrap();
    drop(writer);
    drop(open_tiny(&dir).unwrap());
    assert_complete(&dir, AfterReorg);
    assert!(old.retired_bytes() > 0);
    assert_pays(&scan(old.source()).unwrap(), BeforeReorg);

    age("retired");
    drop(open_tiny(&dir).unwrap());
    assert_eq!(old.retired_bytes(), 0);
    assert_fails(scan(old.source()), ErrorKind::Unavailable, "expired");
}

#[test]
fn readers_see_whole_snapshots_while_a_writer_works() {
    let (dir, mut writer) = new_index();
    let replays = [BeforeReorg, AfterReorg].map(|stage| Replay::start(stage, Rest::Full));
    writer.sync(&node_at(&replays[0].url()), &Job::new().from_height(100), quiet).unwrap();
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let writing = scope.spawn(|| {
            for replay in replays.iter().cycle().take_while(|_| !done.load(Ordering::Relaxed)) {
                sync(&mut writer, replay).unwrap();
            }
        });
        let reading = scope.spawn(move || {
            let mut pins = std::collections::HashSet::new();
            while pins.len() < 20 && !writing.is_finished() {
                let index = Index::open(&dir).unwrap();
                assert!(holds_part_of(&index, BeforeReorg) || holds_part_of(&index, AfterReorg));
                pins.insert(index.pin());
            }
            dir
        });
        let dir = reading.join();
        done.store(true, Ordering::Relaxed);
        dir.unwrap()
    });
}

/// `tests/fixtures/index-v1` is never written again: every later release must read and extend it.
#[test]
fn the_version_1_fixture_opens() {
    let fixture = fixture("index-v1");
    let index = Index::open(&fixture).unwrap();
    assert_eq!(index.verify(&Job::new(), |_| {}).unwrap(), [""; 0]);
    assert_eq!((index.heights(), index.unanchored()), (Some(0..=113), vec![107..=113]));
    let block = index.blocks(105..=105).unwrap().unwrap()[0];
    assert_eq!((block.hash.to_string().split_at(8).0, block.time), ("57c5dc25", 1_767_288_600));
    let mut expected = expected_rows(AfterReorg);
    expected.iter_mut().filter(|row| row.height >= 107).for_each(|row| row.outputs = None);
    assert_eq!(read_rows(index.source(), &Job::new()).unwrap(), expected);

    let copy = copy_of(&fixture);
    open_tiny(&copy).unwrap().update(&mut block_files(), &Job::new(), quiet).unwrap();
    assert_complete(&copy, AfterReorg);
}

#[test]
#[ignore = "needs the real blocks in KOBLITZ_TEST_DATA"]
fn rows_of_a_real_block_take_at_most_160_bytes() {
    let default = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data");
    let data = std::env::var("KOBLITZ_TEST_DATA").unwrap_or(default.into());
    let file = |kind| format!("{data}/blocks/mainnet-866342.{kind}");
    let block = || crate::SourceOptions::new().spent(file("spent.zst")).open(file("block.zst"));
    let dir = TempDir::new().unwrap();
    let mut writer = IndexWriter::open(&dir).unwrap();
    writer.update(&mut block().unwrap(), &Job::new(), quiet).unwrap();
    let index = writer.index();
    assert_eq!((index.rows(), index.heights()), (2241, Some(866_342..=866_342)));
    let bytes = index.manifest.segments[0].file.bytes;
    assert!(bytes <= 160 * 2241, "{bytes} bytes");
    let rows = |source| read_rows(source, &Job::new()).unwrap();
    assert_eq!(rows(index.source()), rows(block().unwrap()));
    let changes = |source| spends::changes_of(source, &Job::new()).unwrap();
    assert_eq!(changes(index.source()), changes(block().unwrap()));
    spends::assert_marks_spent(index, [866_342]);
}
