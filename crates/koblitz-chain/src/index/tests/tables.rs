use super::lone_files::{Export, without_keys};
use super::*;

#[test]
fn a_table_is_unanchored_and_covers_only_what_it_shows() {
    let (dir, mut writer) = new_index();
    writer.sizes.segment = 5;
    let rows = expected_rows(AfterReorg);
    for _ in 0..2 {
        writer.update(&mut table(&rows), &Job::new().to_height(500), quiet).unwrap();
        let index = Index::open(&dir).unwrap();
        assert_eq!((index.unanchored(), index.network()), (vec![102..=113], None));
        assert_eq!(read_rows(index.source(), &Job::new()).unwrap(), rows);
        assert_pays(&scan(index.source()).unwrap(), AfterReorg);
        assert!(index.files() > 3);
        assert_tidy(&dir);
    }
}

#[test]
fn unknown_amounts_and_rows_without_outputs_survive() {
    let (_dir, mut writer) = new_index();
    let mut rows = expected_rows(AfterReorg);
    let outputs = rows[0].outputs.as_mut().unwrap();
    (outputs[0].vout, outputs[1].value, outputs[2].value) = (None, None, Some(0));
    for row in &mut rows[3..7] {
        (row.prefixes, row.outputs) = (vec![], Some(vec![]));
    }
    writer.update(&mut table(&rows), &Job::new(), quiet).unwrap();
    assert_eq!(read_rows(writer.index().source(), &Job::new()).unwrap(), rows);
}

#[test]
fn a_bad_table_adds_nothing() {
    let (dir, mut writer) = new_index();
    writer.sizes.segment = 5;
    let mut fails = |mut source, kind, words| {
        assert_fails(writer.update(&mut source, &Job::new(), quiet), kind, words);
        assert_eq!(Index::open(&dir).unwrap().heights(), None);
        assert_tidy(&dir);
    };
    let edited = |edit: fn(&mut TestRow)| {
        let mut rows = expected_rows(AfterReorg);
        edit(&mut rows[32]);
        table(&rows)
    };
    fails(edited(|row| row.height = 103), ErrorKind::Mismatch, "sort the table");
    fails(edited(|row| row.height = 1 << 31), ErrorKind::Limit, "is above");
    fails(edited(|row| row.tweak[0] = 5), ErrorKind::Malformed, "not a point");
    let huge = edited(|row| row.outputs.as_mut().unwrap()[0].vout = Some(1 << 31));
    fails(huge, ErrorKind::Limit, "too large to store");
    fails(table(&[]), ErrorKind::Incomplete, "no rows");
    let mut batch = Batch::new();
    let row = expected_rows(AfterReorg).remove(0);
    batch.push(row.txid, None, row.tweak, row.outputs.unwrap());
    fails(Source::from_batches([Ok(batch)]), ErrorKind::Mismatch, "needs heights");
}

#[test]
fn only_the_user_can_say_that_heights_before_a_table_are_empty() {
    let (dir, mut writer) = new_index();
    writer.update(&mut block_files(), &Job::new().to_height(50), quiet).unwrap();
    let rows = expected_rows(AfterReorg);
    let result = writer.update(&mut table(&rows), &Job::new(), quiet);
    assert_fails(result, ErrorKind::Incomplete, "start at height 51");
    let mut notes = vec![];
    let note = |event: IndexEvent| {
        if let IndexEvent::Note(note) = event {
            notes.push(note.to_owned());
        }
    };
    writer.update(&mut table(&rows), &Job::new().from_height(51).to_height(108), note).unwrap();
    assert_eq!(notes, ["heights 51 to 101 are taken to have no rows"]);
    assert_eq!(writer.index().unanchored(), [51..=108]);
    writer.update(&mut table(&rows), &Job::new(), quiet).unwrap();
    assert_eq!(read_rows(writer.index().source(), &Job::new()).unwrap(), rows);
    writer.update(&mut block_files(), &Job::new(), quiet).unwrap();
    assert_complete(&dir, AfterReorg);
}

#[test]
fn a_node_anchors_frigates_rows_and_replaces_their_stale_top() {
    let rows = expected_rows(BeforeReorg);
    for rest in [Rest::Full, Rest::Off] {
        let (dir, mut writer) = new_index();
        writer
            .update(&mut Export::of(&rows, &[64]).source(), &Job::new().from_height(0), quiet)
            .unwrap();
        assert_eq!(writer.index().prefix_rows(), rows.len() as u64);
        let candidates = scan(writer.index().source()).unwrap();
        assert!(!candidates.is_empty() && candidates.iter().all(|found| found.payment.is_none()));

        let replay = Replay::start(AfterReorg, rest);
        sync(&mut writer, &replay).unwrap();
        assert_complete(&dir, AfterReorg);
        // Blocks 11 to 114, and one to see that the table is from this chain.
        assert_eq!(replay.count("/rest/block/") + replay.count("getblock ["), 105);
    }
}

#[test]
fn prefix_rows_and_whole_rows_can_share_a_file() {
    let (dir, mut writer) = new_index();
    let old = rows_at(AfterReorg, 0..=104);
    let new = rows_at(AfterReorg, 105..=114);
    writer.update(&mut Export::of(&old, &[33]).source(), &Job::new(), quiet).unwrap();
    for to in 105..=113 {
        writer.update(&mut table(&new), &Job::new().from_height(105).to_height(to), quiet).unwrap();
    }
    let first = &writer.index().manifest.segments[0];
    assert!(first.prefix_rows > 0 && first.rows > first.prefix_rows);
    let rows = read_rows(writer.index().source(), &Job::new()).unwrap();
    assert_eq!(rows, [without_keys(&old), new].concat());
    let found = scan(writer.index().source()).unwrap();
    assert!(found.iter().all(|found| found.payment.is_some() == (found.height > Some(104))));
    assert_tidy(&dir);
}

#[test]
fn a_table_from_another_chain_is_not_anchored() {
    let (dir, mut writer) = new_index();
    let mut rows = expected_rows(AfterReorg);
    rows.iter_mut().for_each(|row| row.txid.0[0] ^= 1);
    writer.update(&mut table(&rows), &Job::new(), quiet).unwrap();
    let result = writer.update(&mut block_files(), &Job::new(), quiet);
    assert_fails(result, ErrorKind::Mismatch, "another network");
    assert_eq!(read_rows(Index::open(&dir).unwrap().source(), &Job::new()).unwrap(), rows);
}

#[test]
fn a_longer_table_replaces_the_stale_top_of_a_shorter_one() {
    let (dir, mut writer) = new_index();
    let [old, new] = [BeforeReorg, AfterReorg].map(expected_rows);
    for (rows, expected) in [(&old, &old), (&new, &new), (&old, &new), (&new, &new)] {
        writer.update(&mut table(rows), &Job::new(), quiet).unwrap();
        assert_eq!(read_rows(writer.index().source(), &Job::new()).unwrap(), *expected);
        assert_tidy(&dir);
    }
}

#[test]
fn a_block_that_is_split_between_two_tables_is_refused() {
    let rows = expected_rows(AfterReorg);
    let start = rows.iter().position(|row| row.height == 105).unwrap();
    let (_dir, mut writer) = new_index();
    let mut add = |rows| writer.update(&mut table(rows), &Job::new(), quiet);
    add(&rows[..start + 3]).unwrap();
    add(&rows[start..start + 3]).unwrap();
    assert_fails(add(&rows[start + 3..]), ErrorKind::Mismatch, "rewind to height 105");
    add(&rows[start - 1..]).unwrap();
    assert_eq!(read_rows(writer.index().source(), &Job::new()).unwrap(), rows);
}

#[test]
fn a_table_from_another_chain_does_not_extend_an_index() {
    let (_dir, mut writer) = new_index();
    writer.update(&mut block_files(), &Job::new().to_height(105), quiet).unwrap();
    let mut rows = expected_rows(AfterReorg);
    rows.iter_mut().for_each(|row| row.txid.0[0] ^= 1);
    let result = writer.update(&mut table(&rows), &Job::new(), quiet);
    assert_fails(result, ErrorKind::Mismatch, "another network");
    writer.update(&mut table(&expected_rows(AfterReorg)), &Job::new(), quiet).unwrap();
    assert_eq!(writer.index().heights(), Some(0..=113));
}

#[test]
fn a_lone_block_cannot_vouch_for_the_table_below_it() {
    let (dir, mut writer) = new_index();
    let stale = expected_rows(BeforeReorg);
    writer.update(&mut table(&stale), &Job::new().from_height(0), quiet).unwrap();
    let mut next = vec![];
    let keep = |batch: &Batch, _| {
        next.push(Ok(batch.clone()));
        Ok(())
    };
    Job::new().from_height(111).tweaks(&mut block_files(), keep).unwrap();
    let result = writer.update(&mut Source::from_batches(next), &Job::new(), quiet);
    assert_fails(result, ErrorKind::Mismatch, "may be stale");
    writer.update(&mut block_files(), &Job::new(), quiet).unwrap();
    assert_complete(&dir, AfterReorg);
}

#[test]
fn rows_can_be_added_to_a_batch_of_any_source() {
    let rows = expected_rows(AfterReorg);
    let last = &rows[32];
    let job = Job::new().from_height(103).to_height(103);
    let expected = [rows_at(AfterReorg, 103..=103), vec![last.clone()]].concat();
    let prefixes = (Export::of(&rows, &[64]).source(), without_keys(&expected));
    for (mut source, expected) in [(block_files(), expected), prefixes] {
        let mut batch = Batch::new();
        let keep = |given: &Batch, _| {
            if !given.is_empty() {
                batch = given.clone();
            }
            Ok(())
        };
        job.tweaks(&mut source, keep).unwrap();
        batch.push(last.txid, Some(last.height), last.tweak, last.outputs.clone().unwrap());
        let read = read_rows(Source::from_batches([Ok(batch)]), &Job::new().from_height(1));
        assert_eq!(read.unwrap(), expected);
    }
}
