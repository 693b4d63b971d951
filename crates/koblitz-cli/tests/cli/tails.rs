//! The ends of block files: what a healthy node leaves there, and what damage does.

use koblitz_chain::{Job, Source};

use crate::node_files::*;
use crate::support::*;

fn joined(blocks: &[Stored], part: fn(&Stored) -> &Vec<u8>) -> Vec<u8> {
    blocks.iter().flat_map(part).copied().collect()
}

/// A folder of one pair of files, with this much preallocated space.
fn write(scratch: &Scratch, [blk, rev]: [&[u8]; 2], key: &[u8], spare: usize) {
    scratch.write("xor.dat", key);
    for (name, bytes) in [("blk00000.dat", blk), ("rev00000.dat", rev)] {
        scratch.write(name, [xor(bytes, key), vec![0; spare]].concat());
    }
}

/// The heights, rows and notes from height 112 on. There are too many cases to start the binary.
fn read(scratch: &Scratch) -> koblitz_chain::Result<String> {
    let mut rows = vec![];
    let job = Job::new().threads(1).from_height(112);
    let summary = job.tweaks(&mut Source::open(scratch.path())?, |batch, _| {
        let outputs = |row: koblitz_chain::Row| Vec::from_iter(row.outputs().unwrap());
        rows.extend(batch.rows().map(|row| (row.height(), row.txid(), row.tweak(), outputs(row))));
        Ok(())
    })?;
    Ok(format!("{:?} {:?} {rows:?}", summary.heights, summary.notes))
}

#[test]
fn a_real_nodes_folders() {
    let run = scan(awkward("reindexed-blocks")).ok();
    assert_eq!(run.payments().len(), 37);
    assert!(!run.err.contains("damaged"), "{}", run.err);
    scan(awkward("damaged-tip")).fails(&["blk00000.dat", "proof of work"]);

    // An index that has all blocks before the damaged one is not up to date.
    let index = Scratch::new();
    let update = || koblitz("index --into").arg(index.path()).arg(awkward("damaged-tip"));
    update().words("--to 11").ok();
    update().fails(&["proof of work"]);
}

#[test]
fn a_flipped_bit_in_the_last_records_gives_all_rows_or_an_error() {
    let all = bundled();
    let scratch = Scratch::new();
    // Block 113 has a payment, and 114 only a coinbase. Without a key, zeros look unwritten.
    for (tip, key, spare) in [(113, [0; 8], 3000), (113, KEY, 0), (114, KEY, 3000)] {
        let blocks = &all[at(&all, 111)..=at(&all, tip)];
        let clean = [joined(blocks, |stored| &stored.block), joined(blocks, |stored| &stored.undo)];
        write(&scratch, [&clean[0], &clean[1]], &key, spare);
        let whole = read(&scratch).unwrap();
        assert!(whole.starts_with(&format!("Some(112..={tip}) [] [(")), "{whole}");

        let mut errors = 0;
        for (file, part) in
            [|s: &Stored| s.block.len(), |s: &Stored| s.undo.len()].iter().enumerate()
        {
            let mut end = clean[file].len();
            for len in blocks.iter().rev().take(2).map(part) {
                end -= len;
                // Each bit of a frame does something else.
                let bits = (0..64).chain((8..len).map(|byte| 8 * byte + byte % 8));
                for bit in bits {
                    let mut files = clean.clone();
                    files[file][end + bit / 8] ^= 1 << (bit % 8);
                    write(&scratch, [&files[0], &files[1]], &key, spare);
                    match read(&scratch) {
                        Ok(found) => assert_eq!(found, whole, "file {file}, {end}, bit {bit}"),
                        Err(_) => errors += 1,
                    }
                }
            }
        }
        assert!(errors > 500, "{errors}");
    }
}

#[test]
fn a_cut_record_gives_way_to_its_whole_copy() {
    let all = bundled();
    let scratch = Scratch::new();
    let blocks = &all[at(&all, 111)..];
    let clean = [joined(blocks, |stored| &stored.block), joined(blocks, |stored| &stored.undo)];
    write(&scratch, [&clean[0], &clean[1]], &KEY, 100);
    let whole = read(&scratch).unwrap();
    let rows = |text: &str| text.split_once("] [").unwrap().1.to_owned();
    for height in [113, 114] {
        let index = at(blocks, height);
        for (file, record) in [&blocks[index].block, &blocks[index].undo].into_iter().enumerate() {
            let start = clean[file].windows(record.len()).position(|w| w == record).unwrap();
            for cut in (1..record.len()).filter(|cut| *cut < 12 || cut % 9 == 0) {
                // The copy follows at once, or after the space that the record was to take.
                for room in [cut, record.len()] {
                    let unwritten = (start + cut..start + room).map(|offset| KEY[offset % 8]);
                    let mut files = clean.clone();
                    files[file]
                        .splice(start..start, record[..cut].iter().copied().chain(unwritten));
                    write(&scratch, [&files[0], &files[1]], &KEY, 100);
                    let case = format!("height {height}, file {file}, {cut} of {room}");
                    let found = read(&scratch).unwrap_or_else(|error| panic!("{case}: {error}"));
                    assert!(found.starts_with("Some(112..=114)"), "{case}: {found}");
                    assert_eq!(rows(&found), rows(&whole), "{case}");
                }
            }
        }
    }
}

/// The start of a record, and the rest of its space unwritten, in a folder without a key.
fn cut_short(record: &[u8]) -> Vec<u8> {
    [&record[..20], &vec![0; record.len() - 20]].concat()
}

fn read_without_key(blocks: &[Stored]) -> koblitz_chain::Result<String> {
    let scratch = Scratch::new();
    let files = [joined(blocks, |stored| &stored.block), joined(blocks, |stored| &stored.undo)];
    write(&scratch, [&files[0], &files[1]], &[0; 8], 100);
    read(&scratch)
}

#[test]
fn a_cut_undo_record_after_its_whole_copy_is_damage() {
    let mut blocks = bundled().split_off(113);
    let place = at(&blocks, 113);
    let record = blocks[place].undo.clone();
    blocks[place].undo = [cut_short(&record), record.clone()].concat();
    assert!(read_without_key(&blocks).unwrap().starts_with("Some(112..=114)"));
    blocks[place].undo = [record.clone(), cut_short(&record)].concat();
    let error = read_without_key(&blocks).unwrap_err().to_string();
    assert!(error.contains("matches no block"), "{error}");
}

/// The search stops at so many, so what follows them may be a connected block's.
#[test]
fn thirty_two_cut_undo_records_are_damage_even_with_their_copies() {
    let with_cuts = |count: usize| {
        let mut blocks = bundled().split_off(113);
        for (height, count) in [(113, count - 1), (114, 1)] {
            let place = at(&blocks, height);
            let undo = &mut blocks[place].undo;
            *undo = [cut_short(undo).repeat(count), undo.clone()].concat();
        }
        read_without_key(&blocks)
    };
    assert!(with_cuts(31).unwrap().starts_with("Some(112..=114)"));
    for count in [32, 33] {
        let error = with_cuts(count).unwrap_err().to_string();
        assert!(error.contains("matches no block"), "{error}");
    }
}

/// No more are kept, so a later one may be what is left of the last block's undo record.
#[test]
fn thirty_two_scraps_between_undo_records_are_damage() {
    let with_scraps = |count: usize| {
        let mut blocks = bundled().split_off(113);
        for _ in 0..count {
            let mut child = blocks[blocks.len() - 1].child(1, None);
            child.undo = [&MAGIC[..3], &child.undo].concat();
            blocks.push(child);
        }
        blocks.push(Stored { undo: vec![], ..blocks[blocks.len() - 1].child(1, None) });
        read_without_key(&blocks)
    };
    let found = with_scraps(31).unwrap();
    assert!(found.starts_with("Some(112..=145) [\"left out 1 block stored"), "{found}");
    let error = with_scraps(32).unwrap_err().to_string();
    assert!(error.contains("no record starts here"), "{error}");
}

#[test]
fn old_undo_data_after_a_reindex_is_no_damage_and_hides_none() {
    let all = bundled();
    let scratch = Scratch::new();
    let mut blocks = all[at(&all, 108)..].to_vec();
    let old = joined(&blocks, |stored| &stored.undo);
    blocks.iter_mut().filter(|stored| stored.is_stale).for_each(|stored| stored.undo.clear());
    let new = joined(&blocks, |stored| &stored.undo);
    // A block that is stored and not yet connected could be what the old bytes were for.
    blocks.push(blocks[blocks.len() - 1].child(1, None));
    let blk = joined(&blocks, |stored| &stored.block);
    write(&scratch, [&blk, &new], &KEY, 100);
    let whole = read(&scratch).unwrap();
    assert!(whole.starts_with("Some(112..=114) [\"left out 1 block stored"), "{whole}");

    let tip = new.len() - all[all.len() - 1].undo.len();
    let old_main = new.len() - all[at(&all, 108)].undo.len();
    for left in (1..old_main).filter(|left| *left < 90 || left % 7 == 0) {
        let mut rev = [&new[..], &old[old.len() - left..]].concat();
        write(&scratch, [&blk, &rev], &KEY, 100);
        assert_eq!(read(&scratch).unwrap_or_else(|error| panic!("{left}: {error}")), whole);
        rev[tip + left % 8] ^= 4;
        write(&scratch, [&blk, &rev], &KEY, 100);
        assert!(read(&scratch).map_or(true, |found| found == whole), "{left}");
    }
    let overwritten = [&new[..tip], &[0x55; 41]].concat();
    write(&scratch, [&blk, &overwritten], &KEY, 100);
    assert!(read(&scratch).unwrap_err().to_string().contains("damaged"));
}

#[test]
fn a_damaged_tip_in_an_earlier_file_is_noticed() {
    let mut blocks = bundled();
    let mut tip = blocks.pop().unwrap();
    tip.block[8 + 75] ^= 0x20;
    blocks.insert(50, tip);
    let folder = folder(&blocks, 100);
    scan(folder.path()).fails(&["blk00000.dat", "proof of work"]);
    scan(folder.path()).words("--to 114").fails(&["proof of work"]);
    scan(folder.path()).words("--to 113").ok();
}

#[test]
fn damage_to_a_stale_block_is_noted_and_not_taken_for_a_half_written_tail() {
    let all = bundled();
    let spare = Stored { undo: vec![], ..all[100].child(1, None) };
    let mut no_work = spare.clone();
    no_work.block[8 + 75] ^= 0x20;
    let mut cut = no_work.clone();
    cut.block[8 + 80..].fill(0);
    let stub = Stored { block: vec![1; 3], ..spare };
    for (place, damaged) in [(all.len(), no_work), (101, stub), (101, cut)] {
        let mut blocks = all.clone();
        blocks.insert(place, damaged);
        let scratch = Scratch::new();
        let files = [joined(&blocks, |s| &s.block), joined(&blocks, |s| &s.undo)];
        write(&scratch, [&files[0], &files[1]], &[0; 8], 100);
        scan(scratch.path()).ok().says(&["damaged; no scanned block is affected"]);
    }
}

#[test]
fn a_damaged_coinbase_does_not_shift_the_heights() {
    let mut blocks = bundled().split_off(100);
    let tip = &mut blocks.last_mut().unwrap().block;
    let height =
        tip.windows(6).position(|bytes| bytes[..4] == [0xff; 4] && bytes[5] == 1).unwrap() + 6;
    assert_eq!(tip[height], 114);
    tip[height] ^= 1;
    let run = scan(folder(&blocks, 200).path()).words("--from 105 --to 112").ok();
    assert_eq!(run.payments(), expected_within(105, 112));
}
