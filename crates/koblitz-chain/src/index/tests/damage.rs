use parquet::file::metadata::ParquetMetaDataReader;

use super::*;
use crate::index::manifest::{Manifest, sha256};

fn verify(dir: impl AsRef<Path>) -> Result<Vec<String>> {
    Index::open(dir)?.verify(&Job::new(), |_| {})
}

fn flip(path: &Path, at: u64) {
    let mut bytes = fs::read(path).unwrap();
    bytes[at as usize] ^= 4;
    fs::write(path, bytes).unwrap();
}

fn edit_manifest(dir: &TempDir, edit: impl FnOnce(&mut Manifest)) {
    let mut manifest = (*Index::open(dir).unwrap().manifest).clone();
    edit(&mut manifest);
    fs::write(dir.path().join("manifest.json"), manifest.to_json()).unwrap();
}

#[test]
fn a_flipped_bit_anywhere_fails_verify_and_never_changes_a_result() {
    let (dir, mut writer) = new_index();
    writer.update(&mut block_files(), &Job::new().from_height(109).to_height(111), quiet).unwrap();
    let job = Job::new().threads(1);
    let rows = || read_rows(Index::open(&dir)?.source(), &job);
    let mut paths = ["rows", "headers", "ledger"].map(|name| files_in(&dir, name)).concat();
    paths.push(dir.path().join("manifest.json"));
    let expected = rows_at(AfterReorg, 109..=111);
    let changes = || spends::changes_of(Index::open(&dir)?.source(), &job);
    let all_changes = changes().unwrap();
    for path in paths {
        for at in (0..path.metadata().unwrap().len()).step_by(7) {
            flip(&path, at);
            let error = verify(&dir).expect_err("damage").to_string();
            assert!(error.contains(path.to_str().unwrap()), "{error}");
            assert!(rows().map_or(true, |rows| rows == expected));
            assert!(changes().map_or(true, |changes| changes == all_changes));
            flip(&path, at);
        }
    }
    assert_eq!(rows().unwrap(), expected);
}

/// Damage that a scan does not notice is damage that it did not read.
#[test]
fn a_scan_reads_only_its_row_groups_and_wide_columns_only_for_hits() {
    let (dir, _writer) = whole_index();
    let path = files_in(&dir, "rows").pop().unwrap();
    let file = fs::File::open(&path).unwrap();
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    let source = || Source::open(dir.path()).unwrap();
    let paid = scan(source()).unwrap();
    let before = Job::new().to_height(106);
    let group = metadata.row_groups().last().unwrap();
    assert!(paid.last().unwrap().height == Some(113) && metadata.num_row_groups() > 5);
    let stranger = |max_label| {
        let key = koblitz::SecretKey::from_secret_bytes([7; 32]).unwrap();
        let spend = koblitz::PublicKey::from_secret_key(&key);
        let wallet = koblitz::silent_payments::Wallet::new(key, spend, 0..=max_label).unwrap();
        Job::new().scan(&mut source(), &[NamedWallet::new("stranger", wallet)], |_, _| Ok(()))
    };
    for column in group.columns() {
        let name = &column.column_path().parts()[0];
        let at = column.byte_range().0 + 9;
        flip(&path, at);
        assert_fails(scan(source()), ErrorKind::Malformed, &format!("column `{name}`"));
        scan_with(source(), &before, 0).unwrap();
        let is_lean = ["tweak_key", "outputs"].contains(&name.as_str());
        assert_eq!(stranger(0).is_err(), is_lean, "{name}");
        assert_eq!(stranger(500).is_err(), is_lean || name == "output_keys", "{name}");
        flip(&path, at);
    }
}

#[test]
fn a_missing_or_short_file_stops_readers_and_writers_until_a_rewind() {
    for (harm, words) in [(Some("PAR1"), "4 bytes in place of"), (None, "missing")] {
        let (dir, mut writer) = new_index();
        writer.update(&mut block_files(), &Job::new().to_height(108), quiet).unwrap();
        let path = &files_in(&dir, "rows")[1];
        harm.map_or_else(|| fs::remove_file(path), |rest| fs::write(path, rest)).unwrap();
        assert_fails(verify(&dir), ErrorKind::Malformed, words);
        assert_fails(scan(writer.index().source()), ErrorKind::Malformed, "0000040-0000079");
        let result = writer.update(&mut block_files(), &Job::new(), quiet);
        assert_fails(result, ErrorKind::Malformed, words);
        let nothing_new = writer.update(&mut block_files(), &Job::new().to_height(108), quiet);
        assert_fails(nothing_new, ErrorKind::Malformed, words);
        writer.rewind(40).unwrap();
        writer.update(&mut block_files(), &Job::new(), quiet).unwrap();
        assert_complete(&dir, AfterReorg);
    }
}

#[test]
fn verify_follows_the_chain_of_hashes_behind_the_checksums() {
    for (at, words) in [(80 * 5 + 70, "block 46"), (4, "block 40"), (80 * 39 + 70, "last block")] {
        let (dir, _writer) = whole_index();
        let path = &files_in(&dir, "headers")[1];
        flip(path, at);
        edit_manifest(&dir, |manifest| {
            let anchor = manifest.segments[1].anchor.as_mut().unwrap();
            anchor.file.sha256 = sha256(&fs::read(path).unwrap());
        });
        assert_fails(verify(&dir), ErrorKind::Malformed, words);
    }
    let (dir, _writer) = whole_index();
    edit_manifest(&dir, |manifest| manifest.set_network(crate::Network::Signet));
    assert_fails(verify(&dir), ErrorKind::Malformed, "genesis");
}

#[test]
fn a_manifest_may_have_no_gap_and_name_no_outside_file() {
    let edits: [fn(&mut Manifest); 3] = [
        |manifest| _ = manifest.segments.remove(1),
        |manifest| manifest.segments[0].file.path = "rows/../../0-0-1.parquet".into(),
        |manifest| manifest.next_serial = 2,
    ];
    for edit in edits {
        let (dir, _writer) = whole_index();
        edit_manifest(&dir, edit);
        assert_fails(Index::open(&dir), ErrorKind::Malformed, "is not valid");
    }
}

#[test]
fn a_newer_format_or_a_lost_manifest_leaves_the_files_alone() {
    let (dir, _) = whole_index();
    let path = dir.path().join("manifest.json");
    let files = files_in(&dir, "rows");
    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, text.replace(r#""version": 2"#, r#""version": 3, "novelty": 1"#)).unwrap();
    assert_fails(Source::open(dir.path()), ErrorKind::Mismatch, "format version 3");
    assert_fails(IndexWriter::open(&dir), ErrorKind::Mismatch, "format version 3");
    fs::write(&path, "").unwrap();
    assert_fails(IndexWriter::open(&dir), ErrorKind::Malformed, "manifest.json");
    fs::remove_file(&path).unwrap();
    assert_fails(IndexWriter::open(&dir), ErrorKind::Mismatch, "no manifest.json");
    assert_eq!(files_in(&dir, "rows"), files);

    // An editor's byte-order mark and line ends are no damage.
    fs::write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    assert_complete(&dir, AfterReorg);
}
