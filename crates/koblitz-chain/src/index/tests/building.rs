use super::*;
use crate::{Cancel, Network};

#[test]
fn block_files_rest_and_rpc_give_one_index() {
    let (dir, writer) = whole_index();
    assert_complete(&dir, AfterReorg);
    assert_eq!((writer.index().network(), writer.index().rows()), (Some(Network::Regtest), 33));
    let found = scan(Source::open(dir.path()).unwrap()).unwrap();
    assert_eq!(found.len(), 37);
    assert_pays(&found, AfterReorg);

    for rest in [Rest::Full, Rest::NoSpentOutputs, Rest::Off] {
        let (replay, (dir, mut writer)) = (Replay::start(BeforeReorg, rest), new_index());
        sync(&mut writer, &replay).unwrap();
        assert_complete(&dir, BeforeReorg);
        assert_pays(&scan(writer.index().source()).unwrap(), BeforeReorg);

        // The reorg happens while no writer runs.
        drop(writer);
        replay.settings().stage = AfterReorg;
        let mut writer = open_tiny(&dir).unwrap();
        let mut replaced = vec![];
        let note = |event: IndexEvent| {
            if let IndexEvent::Committed { replaced_from, .. } = event {
                replaced.extend(replaced_from);
            }
        };
        writer.sync(&node_at(&replay.url()), &Job::new(), note).unwrap();
        assert_eq!(replaced, [109]);
        assert_complete(&dir, AfterReorg);
        assert_eq!(scan(writer.index().source()).unwrap(), found);
        let fetched = (replay.count("/rest/block/"), replay.count("getblock ["));
        assert_eq!(fetched, if rest == Rest::Full { (117, 0) } else { (0, 117) });
    }
}

#[test]
fn a_tip_replaced_at_equal_height_is_noticed() {
    let (dir, mut writer) = new_index();
    sync(&mut writer, &Replay::start(BeforeReorg, Rest::Full)).unwrap();
    writer.update(&mut block_files(), &Job::new().to_height(110), quiet).unwrap();
    assert_eq!(writer.index().heights(), Some(0..=110));
    assert!(holds_part_of(&Index::open(&dir).unwrap(), AfterReorg));
}

#[test]
fn running_again_or_from_a_lagging_source_changes_nothing() {
    let (dir, mut writer) = whole_index();
    let before = writer.index().pin();
    writer.update(&mut block_files(), &Job::new(), quiet).unwrap();
    writer.update(&mut block_files(), &Job::new().from_height(0).to_height(104), quiet).unwrap();
    writer.update(&mut table(&expected_rows(AfterReorg)), &Job::new(), quiet).unwrap();
    let lagging = Replay::start(AfterReorg, Rest::Full);
    lagging.hook(|_, reply, _| reply.replace(r#""blocks":114"#, r#""blocks":104"#));
    sync(&mut writer, &lagging).unwrap();
    assert_eq!(Index::open(&dir).unwrap().pin(), before);
}

#[test]
fn small_files_are_merged() {
    let dir = TempDir::new().unwrap();
    let mut writer = IndexWriter::open(&dir).unwrap();
    let mut source = block_files();
    let mut most = 0;
    for to in 0..=114 {
        writer.update(&mut source, &Job::new().to_height(to), quiet).unwrap();
        most = most.max(files_in(&dir, "rows").len());
    }
    assert!((7..=12).contains(&most), "{most} files");
    assert_complete(&dir, AfterReorg);
}

#[test]
fn an_index_neither_grows_downwards_nor_skips_blocks() {
    let (_dir, mut writer) = new_index();
    let mut update = |job: Job| writer.update(&mut block_files(), &job, quiet);
    assert_fails(
        update(Job::new().from_height(9).to_height(3)),
        ErrorKind::Mismatch,
        "after its end",
    );
    assert_fails(update(Job::new().to_height(115)), ErrorKind::Incomplete, "leaves out height 115");
    update(Job::new().from_height(103).to_height(105)).unwrap();
    assert_fails(update(Job::new().from_height(102)), ErrorKind::Mismatch, "only upwards");
    assert_fails(update(Job::new().from_height(107)), ErrorKind::Incomplete, "needs block 106");
    update(Job::new().from_height(103)).unwrap();
    assert_eq!(writer.index().heights(), Some(103..=114));
    assert!(holds_part_of(writer.index(), AfterReorg));
}

#[test]
fn lone_blocks_must_continue_the_chain() {
    let (dir, mut writer) = new_index();
    let replay = Replay::start(AfterReorg, Rest::Off);
    let mut add = |branch: &str, height: &str| {
        let blocks = csv("chain.csv");
        let block = blocks.iter().find(|b| b["branch"] == branch && b["height"] == height).unwrap();
        let params = [block["block_hash"].as_str().into(), 3.into()];
        let json: serde_json::Value = node_at(&replay.url()).call("getblock", &params)?.unwrap();
        let mut source = Source::from_reader("block", std::io::Cursor::new(json.to_string()))?;
        writer.update(&mut source, &Job::new(), quiet)
    };
    add("main", "108").unwrap();
    assert_fails(add("main", "110"), ErrorKind::Incomplete, "needs block 109");
    add("main", "109").unwrap();
    add("main", "109").unwrap();
    assert_fails(add("stale", "109"), ErrorKind::Mismatch, "another block at height 109");
    assert_fails(add("stale", "110"), ErrorKind::Mismatch, "not a child");
    let index = Index::open(&dir).unwrap();
    assert!(index.heights() == Some(108..=109) && holds_part_of(&index, AfterReorg));
}

#[test]
fn an_index_is_a_source_for_another() {
    let (_original, mut writer) = new_index();
    let (copy, mut copier) = new_index();
    for stage in [BeforeReorg, AfterReorg] {
        sync(&mut writer, &Replay::start(stage, Rest::Full)).unwrap();
        copier.update(&mut writer.index().source(), &Job::new(), quiet).unwrap();
        assert_complete(&copy, stage);
    }
}

#[test]
fn cancelling_keeps_the_blocks_so_far() {
    let (replay, (dir, mut writer)) = (Replay::start(AfterReorg, Rest::Full), new_index());
    let cancel = Cancel::new();
    let result =
        writer.sync(&node_at(&replay.url()), &Job::new().cancel(cancel.clone()), |event| {
            if matches!(event, IndexEvent::Progress(progress) if progress.done == 105) {
                cancel.cancel();
            }
        });
    assert_fails(result, ErrorKind::Cancelled, "cancelled");
    assert_eq!(Index::open(&dir).unwrap().heights(), Some(0..=104));
    assert_tidy(&dir);
}

#[test]
fn a_second_writer_is_refused() {
    let (dir, writer) = whole_index();
    assert_fails(IndexWriter::open(&dir), ErrorKind::Unavailable, "another writer");
    drop(writer);
    IndexWriter::open(&dir).unwrap();
    assert_complete(&dir, AfterReorg);
}

#[test]
fn other_peoples_files_are_left_alone() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("notes.txt"), "mine").unwrap();
    assert_fails(IndexWriter::open(&dir), ErrorKind::Mismatch, "neither empty nor an index");
    assert_fails(Index::open(&dir), ErrorKind::Mismatch, "not an index");
    assert_eq!(files_in(&dir, "").len(), 1);

    let (dir, mut writer) = whole_index();
    fs::write(dir.path().join("rows/mine.parquet"), "mine").unwrap();
    writer.rewind(50).unwrap();
    assert_eq!(writer.index().verify(&Job::new(), |_| {}).unwrap(), ["rows/mine.parquet"]);
}

/// A made-up chain of `blocks` empty blocks, which shares the first `shared` with all others.
struct Branch(Vec<[u8; 80]>);

impl Branch {
    fn source(blocks: u32, shared: u32, mark: u8) -> Source {
        let mut parent = Hash256::default();
        let header = |height| {
            let mut header = [if height < shared { 0 } else { mark }; 80];
            header[4..36].copy_from_slice(&parent.0);
            parent = Hash256::of(&[&header]);
            header
        };
        Source::new("branch", Self((0..blocks).map(header).collect()))
    }
}

impl crate::reader::Reader for Branch {
    fn heights(&self) -> Option<RangeInclusive<u32>> {
        Some(0..=self.0.len() as u32 - 1)
    }

    fn header(&self, height: u32) -> Result<Option<[u8; 80]>> {
        Ok(self.0.get(height as usize).copied())
    }

    fn plan(&mut self, request: &crate::reader::Request) -> Result<crate::reader::Plan> {
        let heights = Some(request.range(self.heights().unwrap(), 0)?);
        let units = Box::new(std::iter::empty());
        Ok(crate::reader::Plan { units, weight: None, heights, notes: vec![] })
    }
}

#[test]
fn a_reorg_may_be_a_thousand_blocks_deep_and_no_more() {
    let (_dir, mut writer) = new_index();
    let mut update = |mut source| {
        writer.update(&mut source, &Job::new(), quiet).map(|()| writer.index().tip().unwrap())
    };
    let first = update(Branch::source(1100, 0, 0)).unwrap();
    assert_fails(update(Branch::source(1100, 99, 1)), ErrorKind::Mismatch, "over 1000 blocks");
    assert_eq!(update(Branch::source(1100, 0, 0)).unwrap(), first);
    assert_ne!(update(Branch::source(1100, 100, 1)).unwrap(), first);
}
