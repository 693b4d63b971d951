//! Block folders as nodes leave them, and damaged ones.

use std::fs;

use koblitz::{PublicKey, SecretKey};
use koblitz_chain::{Job, Source};

use crate::node_files::*;
use crate::support::*;

fn remove(folder: &Scratch, stems: &[&str], number: u32) {
    for stem in stems {
        fs::remove_file(folder.path().join(format!("{stem}{number:05}.dat"))).unwrap();
    }
}

fn offset(blocks: &[Stored], index: usize, part: fn(&Stored) -> &Vec<u8>) -> String {
    format!("offset {}:", blocks[..index].iter().map(|stored| part(stored).len()).sum::<usize>())
}

fn key(seed: u8) -> [u8; 32] {
    let secret: SecretKey = format!("{seed:064x}").parse().unwrap();
    *PublicKey::from_secret_key(&secret).serialize().last_chunk().unwrap()
}

#[test]
fn any_split_into_files_gives_the_same_payments() {
    let mut blocks = bundled();
    for per_file in [1, 7, 110, 200] {
        assert_eq!(scan(folder(&blocks, per_file).path()).ok().payments(), expected_payments());
    }
    blocks[1..].reverse();
    assert_eq!(scan(folder(&blocks, 10).path()).ok().payments(), expected_payments());
}

#[test]
fn a_data_folder_leads_to_its_one_network_and_the_key_is_optional() {
    let blocks = bundled();
    let data = Scratch::new();
    let blk: Vec<_> = blocks.iter().flat_map(|stored| stored.block.clone()).collect();
    let rev: Vec<_> = blocks.iter().flat_map(|stored| stored.undo.clone()).collect();
    let file = data.write("regtest/blocks/blk00000.dat", &blk);
    data.write("regtest/blocks/rev00000.dat", rev);
    assert_eq!(scan(data.path()).ok().payments(), expected_payments());
    scan(file).fails(&["give the folder"]);
    data.write("signet/blocks/blk00000.dat", &blk);
    scan(data.path()).fails(&["signet, regtest"]);
}

#[test]
fn a_wrong_key_is_named() {
    let folder = folder(&bundled(), 200);
    folder.write("xor.dat", [1, 2, 3]);
    scan(folder.path()).fails(&["xor.dat", "8 bytes"]);
    fs::remove_file(folder.path().join("xor.dat")).unwrap();
    scan(folder.path()).fails(&["blk00000.dat", "xor.dat is missing"]);
}

#[test]
fn a_half_written_tail_is_no_error() {
    let blocks = bundled();
    let next = blocks.last().unwrap().child(1, Some(key(1)));
    let half_block = [2, 6, 8, 30, 87, 100, 250].map(|len| (len, 0));
    for (block_len, undo_len) in
        half_block.into_iter().chain([3, 8, 20, 60].map(|len| (usize::MAX, len)))
    {
        let mut cut = next.clone();
        cut.block.truncate(block_len);
        cut.undo.truncate(undo_len);
        let folder = folder(&[&blocks[..], &[cut]].concat(), 200);
        for is_preallocated in [true, false] {
            for name in ["blk00000.dat", "rev00000.dat"].iter().filter(|_| !is_preallocated) {
                let bytes = fs::read(folder.path().join(name)).unwrap();
                folder.write(name, &bytes[..bytes.len() - 3001]);
            }
            let run = scan(folder.path()).ok().says(&["heights 0 to 114"]);
            assert!(!run.err.contains("damaged"), "{block_len} {undo_len}: {}", run.err);
            assert_eq!(run.payments(), expected_payments());
        }
    }
}

#[test]
fn blocks_beyond_the_tip_are_reported_and_left_out() {
    let mut blocks = bundled();
    let first = at(&blocks, 112);
    let hole = at(&blocks, 113);
    blocks[first..].iter_mut().for_each(|stored| stored.undo.clear());
    let run = scan(folder(&blocks, 50).path()).ok().says(&["0 to 111", "left out 3 blocks"]);
    assert_eq!(run.payments(), expected_within(0, 111));
    scan(folder(&blocks, 50).path()).words("--to 113").fails(&["0 to 111"]);
    // As during a first download, when later blocks arrive early.
    blocks.remove(hole);
    scan(folder(&blocks, 50).path()).ok().says(&["0 to 111", "left out 2 blocks"]);
}

#[test]
fn missing_undo_data_is_an_error_within_the_range() {
    let mut blocks = bundled();
    let index = at(&blocks, 105);
    blocks[index].undo.clear();
    let one = folder(&blocks, 200);
    scan(one.path()).fails(&["rev00000.dat", "height 105 is missing"]);
    assert_eq!(scan(one.path()).words("--from 106").ok().payments(), expected_within(106, 114));
    remove(&one, &["rev"], 0);
    scan(one.path()).fails(&["no block has undo data"]);
}

#[test]
fn a_gap_is_an_error_unless_the_range_starts_after_it() {
    let lost = folder(&bundled(), 8);
    remove(&lost, &["blk", "rev"], 12);
    scan(lost.path()).fails(&["gap", "height 103 is missing", "--from 104"]);
    for number in 0..12 {
        remove(&lost, &["blk", "rev"], number);
    }
    scan(lost.path()).fails(&["pruned", "--from 104"]);
    scan(lost.path()).words("--from 103").fails(&["gap"]);
    assert_eq!(scan(lost.path()).words("--from 104").ok().payments(), expected_within(104, 114));
}

#[test]
fn a_gap_is_noticed_below_blocks_that_state_no_height() {
    let all = bundled();
    // Blocks of version 1 are from before coinbases had heights.
    let mut beyond = all[5].child(1, None);
    beyond.block[8..12].copy_from_slice(&1u32.to_le_bytes());
    while beyond.hash()[31] >= 0x7f {
        beyond.block[8 + 76] += 1;
    }
    let mut blocks = [&all[..3], &[beyond]].concat();
    let gapped = folder(&blocks, 200);
    scan(gapped.path()).fails(&["gap, with connected blocks beyond it"]);
    scan(gapped.path()).words("--to 2").ok();
    blocks[3].undo.clear();
    scan(folder(&blocks, 200).path()).ok().says(&["0 to 2"]);
}

#[test]
fn blocks_lost_from_the_end_show_in_the_undo_files() {
    let mut blocks = bundled();
    let last_file = folder(&blocks, 114);
    remove(&last_file, &["blk"], 1);
    scan(last_file.path()).fails(&["blk00001.dat", "missing"]);
    blocks[116].block.clear();
    scan(folder(&blocks, 200).path()).ok().says(&["0 to 113", "not stored in full"]);
    let mut foreign = blocks.clone();
    foreign[116].undo[20] ^= 1;
    scan(folder(&foreign, 200).path()).fails(&["rev00000.dat", "matches no block"]);
    blocks[115].block.clear();
    let cut = folder(&blocks, 200);
    scan(cut.path()).fails(&["rev00000.dat", "cut short"]);
    scan(cut.path()).words("--to 112").ok();
}

#[test]
fn undo_data_is_not_taken_to_be_ahead_while_a_stored_block_has_none() {
    let mut blocks = bundled();
    blocks[116].block.clear();
    blocks.iter_mut().rfind(|stored| stored.is_stale).unwrap().undo.clear();
    scan(folder(&blocks, 200).path()).fails(&["rev00000.dat", "matches no block"]);
}

#[test]
fn a_length_that_covers_the_tip_does_not_leave_an_index_up_to_date() {
    let mut blocks = bundled();
    let index = Scratch::new();
    let update = |blocks: &Scratch| koblitz("index --into").arg(index.path()).arg(blocks.path());
    update(&folder(&blocks, 200)).words("--to 113").ok();
    let both = blocks[115].block.len() - 8 + blocks[116].block.len();
    blocks[115].block[4..8].copy_from_slice(&(both as u32).to_le_bytes());
    update(&folder(&blocks, 200)).fails(&["rev00000.dat", "matches no block"]);
}

#[test]
fn damage_is_reported_with_its_file_and_offset() {
    let clean = bundled();
    let index = at(&clean, 112);
    let len = clean[index].block.len();
    for (byte, cause) in [(0, "no record starts"), (140, "block 35ed4c26"), (len - 10, "witnesses")]
    {
        let mut blocks = clean.clone();
        blocks[index].block[byte] ^= 0x10;
        let place = offset(&blocks, index, |stored| &stored.block);
        scan(folder(&blocks, 200).path()).fails(&["blk00000.dat", &place, cause]);
    }
    for (index, byte) in [(index, 0), (index, 20), (116, 0), (116, 20)] {
        let mut blocks = clean.clone();
        blocks[index].undo[byte] ^= 0x10;
        let place = offset(&blocks, index, |stored| &stored.undo);
        scan(folder(&blocks, 200).path()).fails(&["rev00000.dat", &place]);
    }
}

/// Whatever one bit does, a scan that succeeds has every payment up to the height that it names.
#[test]
fn no_flipped_bit_loses_a_payment_in_silence() {
    let clean = &bundled()[100..];
    let mut failures = 0;
    for index in [9, 11, 15] {
        let block_len = clean[index].block.len();
        let undo_len = clean[index].undo.len();
        let in_block = (0..12).chain((12..block_len).step_by(23)).map(|byte| (true, byte));
        let in_undo = (0..10).chain((10..undo_len).step_by(11)).map(|byte| (false, byte));
        for (is_block, byte) in in_block.chain(in_undo) {
            let mut blocks = clean.to_vec();
            let Stored { block, undo, .. } = &mut blocks[index];
            (if is_block { block } else { undo })[byte] ^= 1 << (byte % 8);
            let run = scan(folder(&blocks, 200).path()).words("--from 109").run();
            match run.code {
                Some(0) => assert_eq!(
                    run.payments(),
                    expected_within(109, 114),
                    "{index} {byte}: {}",
                    run.err
                ),
                Some(1) => failures += 1,
                _ => panic!("{index} {byte}: {}", run.err),
            }
        }
    }
    assert!(failures > 100, "{failures}");
}

#[test]
fn a_block_that_was_stored_twice_counts_once() {
    let mut blocks = bundled();
    let index = at(&blocks, 106);
    let copy = Stored { undo: vec![], ..blocks[index].clone() };
    blocks.insert(3, copy.clone());
    blocks.push(copy);
    for per_file in [5, 20, 200] {
        assert_eq!(scan(folder(&blocks, per_file).path()).ok().payments(), expected_payments());
    }
}

#[test]
fn a_siblings_undo_data_from_before_a_reindex_does_not_make_it_the_tip() {
    let base = &bundled()[..3];
    let first = base[2].child(1, Some(key(1)));
    let mut second = base[2].child(2, Some(key(2)));
    let rows = |tail: &[Stored]| tweaks(folder(&[base, tail].concat(), 200).path()).ok().out;
    let of_first = rows(std::slice::from_ref(&first));
    assert_ne!(rows(&[first.clone(), second.clone()]), of_first);
    // The earlier content shows again from within its copy of the first one's record.
    second.undo = [&first.undo[20..], &second.undo].concat();
    assert_eq!(rows(&[first, second]), of_first);
}

#[test]
fn siblings_of_one_shape_each_get_their_own_undo_data() {
    let base = &bundled()[..3];
    let stale = base[2].child(1, Some(key(1)));
    let winner = base[2].child(2, Some(key(2)));
    let top = winner.child(3, None);
    let rows = |tail: &[&Stored]| {
        let blocks: Vec<_> = base.iter().chain(tail.iter().copied()).cloned().collect();
        tweaks(folder(&blocks, 200).path()).ok().out
    };
    let of_winner = rows(&[&winner]);
    let of_stale = rows(&[&stale]);
    assert_eq!(of_winner.lines().count(), 2);
    assert_ne!(select(&of_winner, "tweak"), select(&of_stale, "tweak"));

    let unconnected = |stored: &Stored| Stored { undo: vec![], ..stored.clone() };
    assert_eq!(rows(&[&stale, &winner, &top]), of_winner);
    assert_eq!(rows(&[&winner, &stale, &top]), of_winner);
    assert_eq!(rows(&[&unconnected(&stale), &winner, &top]), of_winner);
    assert_eq!(rows(&[&stale, &unconnected(&winner)]), of_stale, "the first seen stays the tip");
    assert_eq!(rows(&[&stale, &winner]), of_winner, "the last connected is the tip");

    // With a sibling or a record damaged, the other record must not be taken on trust.
    for (victim, is_block, byte) in [(3, true, 0), (4, false, 0), (4, false, 20), (3, false, 20)] {
        let mut blocks = [base, &[stale.clone(), winner.clone(), top.clone()]].concat();
        let Stored { block, undo, .. } = &mut blocks[victim];
        (if is_block { block } else { undo })[byte] ^= 1;
        tweaks(folder(&blocks, 200).path()).words("--to 4").fails(&["height 3", "damaged"]);
    }
    // Nor may the tip fall back to the stale one.
    let mut damaged = winner.clone();
    *damaged.block.last_mut().unwrap() ^= 1;
    tweaks(folder(&[base, &[stale, damaged]].concat(), 200).path()).fails(&["blk00000.dat"]);
}

#[test]
fn a_file_that_changes_while_it_is_read_is_refused() {
    let base = &bundled()[..3];
    let tip = base[2].child(1, Some(key(1)));
    let other = base[2].child(2, Some(key(2)));
    let mut changed_undo = tip.clone();
    changed_undo.undo[20] ^= 1;
    for changed in [Stored { block: other.block, ..tip.clone() }, changed_undo] {
        let first = folder(&[base, std::slice::from_ref(&tip)].concat(), 200);
        let mut source = Source::open(first.path()).unwrap();
        Job::new().tweaks(&mut source, |_, _| Ok(())).unwrap();
        let second = folder(&[base, &[changed]].concat(), 200);
        for name in ["blk00000.dat", "rev00000.dat"] {
            first.write(name, fs::read(second.path().join(name)).unwrap());
        }
        let error = Job::new().tweaks(&mut source, |_, _| Ok(())).unwrap_err();
        assert!(error.to_string().contains("changed while it was read"), "{error}");
    }
}

#[test]
fn a_late_start_does_not_read_old_files() {
    let mut blocks = bundled()[..1].to_vec();
    for height in 1..=3000 {
        blocks.push(blocks[height - 1].child(0, (height == 2900).then(|| key(1))));
    }
    let folder = folder(&blocks, 100);
    let whole = tweaks(folder.path()).ok().says(&["heights 0 to 3000", "1 tweak row"]);
    // Damage in a file that is read gives a note at least.
    let name = "blk00002.dat";
    folder.write(name, [fs::read(folder.path().join(name)).unwrap(), vec![1; 99]].concat());
    tweaks(folder.path()).ok().says(&["note", name]);
    let late = tweaks(folder.path()).words("--from 2800").ok().says(&["heights 2800 to 3000"]);
    assert_eq!((late.out, late.err.contains(name)), (whole.out, false));
}

fn empty_blocks(tip: usize) -> Vec<Stored> {
    let mut blocks = bundled()[..1].to_vec();
    (0..tip).for_each(|parent| blocks.push(blocks[parent].child(0, None)));
    blocks
}

#[test]
fn an_update_opens_no_old_file_and_still_takes_a_reorg() {
    let mut blocks = empty_blocks(3600);
    let index = Scratch::new();
    let update = |from: &Scratch| koblitz("index --into").arg(index.path()).arg(from.path()).ok();
    update(&folder(&blocks, 100));
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as u32;
    blocks.push(blocks[3597].child(1, None));
    (0..3).for_each(|_| blocks.push(blocks[blocks.len() - 1].child_at(now, 1, None)));
    let longer = folder(&blocks, 100);
    remove(&longer, &["blk"], 2);
    fs::create_dir(longer.path().join("blk00002.dat")).unwrap();
    tweaks(longer.path()).fails(&["blk00002.dat"]);
    update(&longer);
    let mut tip = blocks[blocks.len() - 1].hash();
    tip.reverse();
    koblitz("info").arg(index.path()).ok().prints(&["0 to 3601", &const_hex::encode(tip)]);
    koblitz("verify").arg(index.path()).ok();
}

/// A node that starts from a UTXO snapshot fetches the blocks below it last.
#[test]
fn the_tip_is_found_in_old_files_too() {
    let mut blocks = empty_blocks(2999);
    blocks.rotate_right(200);
    tweaks(folder(&blocks, 100).path()).words("--from 2700").ok().says(&["2700 to 2999"]);
}
