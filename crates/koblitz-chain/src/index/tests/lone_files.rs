use std::io::Write;
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, Int32Type, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::*;

type ExportRow = (Option<Vec<u8>>, Option<i32>, Option<Vec<u8>>, Option<Vec<Option<i64>>>);

/// Frigate's table as DuckDB writes it: everything optional, with dictionaries and Snappy.
pub struct Export {
    rows: Vec<ExportRow>,
    schema: String,
    group_rows: usize,
}

impl Export {
    /// The tweaks take these lengths in turn.
    pub fn of(rows: &[TestRow], lengths: &[usize]) -> Self {
        let rows = rows.iter().zip(lengths.iter().cycle()).map(|(row, &length)| {
            let point =
                koblitz::PublicKey::from_slice(&row.tweak).unwrap().serialize_uncompressed();
            let raw = point[1..].chunks(32).flat_map(|half| half.iter().rev().copied()).collect();
            let tweak = if length == 33 { row.tweak.to_vec() } else { raw };
            let outputs = row.prefixes.iter().map(|&prefix| Some(prefix as i64)).collect();
            (
                Some(row.txid.to_display().into()),
                Some(row.height as i32),
                Some(tweak),
                Some(outputs),
            )
        });
        let schema = "message duckdb_schema {
            optional binary txid; optional int32 height; optional binary tweak_key;
            optional group outputs (LIST) { repeated group list { optional int64 element; } } }";
        Self { rows: rows.collect(), schema: schema.into(), group_rows: 10 }
    }

    fn bytes(&self) -> Vec<u8> {
        let schema = Arc::new(parse_message_type(&self.schema).unwrap());
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let mut file = SerializedFileWriter::new(vec![], schema, Arc::new(properties)).unwrap();
        for rows in self.rows.chunks(self.group_rows) {
            let mut group = file.next_row_group().unwrap();
            macro_rules! write {
                ($type:ty, $cells:expr, $repetitions:expr) => {
                    let (levels, values): (Vec<i16>, Vec<_>) = $cells.unzip();
                    let values: Vec<_> = values.into_iter().flatten().collect();
                    let mut column = group.next_column().unwrap().unwrap();
                    column
                        .typed::<$type>()
                        .write_batch(&values, Some(&levels), $repetitions)
                        .unwrap();
                    column.close().unwrap();
                };
            }
            let blob =
                |b: &Option<Vec<u8>>| (i16::from(b.is_some()), b.clone().map(ByteArray::from));
            write!(ByteArrayType, rows.iter().map(|row| blob(&row.0)), None);
            write!(Int32Type, rows.iter().map(|row| (i16::from(row.1.is_some()), row.1)), None);
            write!(ByteArrayType, rows.iter().map(|row| blob(&row.2)), None);
            let lists = rows.iter().map(|row| match row.3.as_deref() {
                None => vec![(0, None)],
                Some([]) => vec![(1, None)],
                Some(list) => list.iter().map(|&n| (2 + i16::from(n.is_some()), n)).collect(),
            });
            let starts = lists.clone().flat_map(|list| (0..list.len()).map(|at| i16::from(at > 0)));
            write!(Int64Type, lists.flatten(), Some(&starts.collect::<Vec<_>>()));
            group.close().unwrap();
        }
        file.into_inner().unwrap()
    }

    pub fn source(&self) -> Source {
        open(&self.bytes()).unwrap()
    }
}

fn open(bytes: &[u8]) -> Result<Source> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    Source::open(file.path())
}

pub fn without_keys(rows: &[TestRow]) -> Vec<TestRow> {
    rows.iter().map(|row| TestRow { outputs: None, ..row.clone() }).collect()
}

#[test]
fn an_export_gives_candidates_with_tweaks_of_either_length() {
    let rows = expected_rows(AfterReorg);
    let mut paid: Vec<_> = records("matches.csv", AfterReorg).map(|r| r["txid"].clone()).collect();
    paid.dedup();
    for lengths in [&[33][..], &[64], &[33, 64, 64]] {
        let export = Export::of(&rows, lengths);
        assert_eq!(read_rows(export.source(), &Job::new()).unwrap(), without_keys(&rows));
        let found = scan(export.source()).unwrap();
        assert!(found.iter().all(|found| found.payment.is_none()));
        assert_eq!(found.iter().map(|found| found.txid.to_string()).collect::<Vec<_>>(), paid);
    }
}

#[test]
fn a_scan_says_which_heights_an_export_listed() {
    let mut source = Export::of(&expected_rows(AfterReorg), &[64]).source();
    let wallet = NamedWallet::from_file(regtest("wallet.json"), []).unwrap();
    let summary = Job::new().scan(&mut source, &[wallet], |_, _| Ok(())).unwrap();
    assert_eq!((summary.heights, summary.whole_blocks), (Some(102..=113), false));
    assert_eq!(summary.prefix_rows, 33);
}

#[test]
fn a_range_applies_to_unsorted_rows() {
    let mut rows = expected_rows(AfterReorg);
    rows.sort_by_key(|row| row.txid.0);
    let read =
        read_rows(Export::of(&rows, &[64]).source(), &Job::new().from_height(104).to_height(106));
    rows.retain(|row| (104..=106).contains(&row.height));
    assert_eq!(read.unwrap(), without_keys(&rows));
}

#[test]
fn a_range_takes_the_row_groups_at_both_its_ends() {
    let export = Export { group_rows: 1, ..Export::of(&expected_rows(AfterReorg), &[64]) };
    let read = read_rows(export.source(), &Job::new().from_height(104).to_height(106));
    assert_eq!(read.unwrap(), without_keys(&rows_at(AfterReorg, 104..=106)));
}

#[test]
fn a_footer_that_miscounts_the_rows_is_refused() {
    let rows = &expected_rows(AfterReorg)[..21];
    let bytes = Export { group_rows: 21, ..Export::of(rows, &[64]) }.bytes();
    // In Thrift, a 64-bit field after the one before it, and twice its value. The file's count
    // comes first, and its row group's last.
    let places = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(&[0x16, 2 * 21]));
    let footer = u32::from_le_bytes(bytes[bytes.len() - 8..][..4].try_into().unwrap()) as usize;
    let places = Vec::from_iter(places.filter(|&at| at >= bytes.len() - 8 - footer));
    let both = [places[0], places[places.len() - 1]];
    for (changed, count) in [(&both[..1], 22), (&both[..], 20), (&both[..], 22)] {
        let mut bytes = bytes.clone();
        changed.iter().for_each(|at| bytes[at + 1] = 2 * count);
        let result = open(&bytes).and_then(|source| read_rows(source, &Job::new()));
        assert_fails(result, ErrorKind::Malformed, "footer");
    }
}

#[test]
fn a_file_of_an_index_stands_alone() {
    let (dir, _writer) = whole_index();
    let path = files_in(&dir, "rows").pop().unwrap();
    assert_pays(&scan(Source::open(path).unwrap()).unwrap(), AfterReorg);
}

#[test]
fn checksums_do_not_hold_for_a_file_that_another_tool_has_rewritten() {
    let (dir, _writer) = whole_index();
    let mut bytes = fs::read(files_in(&dir, "rows").pop().unwrap()).unwrap();
    let read = |bytes: &[u8]| read_rows(open(bytes)?, &Job::new());
    let mut rows = read(&bytes).unwrap();
    let mut replace = |old: &[u8], new: &[u8]| {
        let at = memchr::memmem::find(&bytes, old).unwrap();
        bytes[at..][..old.len()].copy_from_slice(new);
        read(&bytes)
    };
    let txid = std::mem::replace(&mut rows[0].txid, Hash256([7; 32]));
    assert_fails(replace(&txid.to_display(), &[7; 32]), ErrorKind::Malformed, "checksum");
    assert_eq!(replace(b"koblitz version", b"another version").unwrap(), rows);
}

#[test]
fn nulls_count_as_they_do_in_frigate() {
    let mut rows = without_keys(&expected_rows(AfterReorg));
    let mut export = Export::of(&rows, &[64]);
    export.rows[0].3.as_mut().unwrap().insert(1, None);
    (export.rows[1].3, export.rows[2].3, export.rows[3].1) = (None, Some(vec![]), None);
    (rows[1].prefixes, rows[2].prefixes, rows[3].height) = (vec![], vec![], 0);
    assert_eq!(read_rows(export.source(), &Job::new()).unwrap(), rows);
    let result = read_rows(export.source(), &Job::new().from_height(110));
    assert_fails(result, ErrorKind::Mismatch, "row 4: from_height and to_height need heights");
}

#[test]
fn a_bad_row_is_named() {
    type Edit = fn(&mut ExportRow);
    let edits: [(Edit, &str); 7] = [
        (|row| row.2 = Some(vec![]), "expected 33 or 64 bytes, found 0"),
        (|row| row.2 = Some(vec![2; 63]), "expected 33 or 64 bytes, found 63"),
        (|row| row.2 = Some(vec![1; 64]), "the tweak is not a point"),
        (|row| row.2 = None, "the value is null"),
        (|row| row.0 = None, "the value is null"),
        (|row| row.0 = Some(vec![b'a'; 64]), "expected 32 bytes, found 64"),
        (|row| row.1 = Some(-1), "-1 is out of range"),
    ];
    for (edit, words) in edits {
        for lengths in [&[64][..], &[33, 64]] {
            let mut export = Export::of(&expected_rows(AfterReorg), lengths);
            edit(&mut export.rows[24]);
            let result = read_rows(export.source(), &Job::new());
            assert_fails(result, ErrorKind::Malformed, &format!("row 25: {words}"));
        }
    }
}

#[test]
fn a_wrong_schema_or_a_cut_file_is_refused() {
    let mut export = Export::of(&expected_rows(AfterReorg), &[64]);
    let bytes = export.bytes();
    for length in [4, 11, bytes.len() / 2, bytes.len() - 1] {
        assert_fails(open(&bytes[..length]), ErrorKind::Malformed, "Parquet footer");
    }
    let piped = Source::from_reader("pipe", std::io::Cursor::new(bytes));
    assert_fails(piped, ErrorKind::Malformed, "Parquet");
    export.schema = export.schema.replace("tweak_key", "point");
    assert_fails(open(&export.bytes()), ErrorKind::Malformed, "no column `tweak_key`");
    export.schema = export.schema.replace("height", "tweak_key");
    assert_fails(open(&export.bytes()), ErrorKind::Malformed, "`tweak_key`, of type BLOB");
}

/// One row for each prefix.
fn split(rows: &[TestRow]) -> Vec<TestRow> {
    let parts = |row: &TestRow| {
        let part = |&prefix| TestRow { prefixes: vec![prefix], ..row.clone() };
        row.prefixes.iter().map(part).collect::<Vec<_>>()
    };
    rows.iter().flat_map(parts).collect()
}

#[test]
fn a_transaction_is_joined_across_row_groups_and_parts_of_them() {
    let rows = without_keys(&expected_rows(AfterReorg));
    let repeated: Vec<_> = split(&rows).into_iter().flat_map(|row| vec![row; 40]).collect();
    for (parts, group_rows) in [(split(&rows), 1), (split(&rows), 3), (repeated, 1000)] {
        let export = Export { group_rows, ..Export::of(&parts, &[33, 64]) };
        for threads in [1, 64] {
            assert_eq!(read_rows(export.source(), &Job::new().threads(threads)).unwrap(), rows);
        }
    }
}

#[test]
fn a_transaction_is_joined_up_to_a_hundred_thousand_outputs() {
    let model = &expected_rows(AfterReorg)[0];
    let read = |outputs: u64| {
        let parts = [0..50_000, 50_000..outputs];
        let rows = parts.map(|part| TestRow { prefixes: part.collect(), ..model.clone() });
        read_rows(Export::of(&rows, &[64]).source(), &Job::new())
    };
    let joined = read(100_000).unwrap();
    assert_eq!((joined.len(), joined[0].prefixes.len()), (1, 100_000));
    let words = "row 2: the rows of this transaction have over 100000 outputs";
    assert_fails(read(100_001), ErrorKind::Limit, words);
}

#[test]
fn rows_with_very_many_outputs_are_decoded_one_at_a_time() {
    let mut rows = expected_rows(AfterReorg)[..2].to_vec();
    rows.iter_mut().for_each(|row| row.prefixes = vec![1; 270_000]);
    let mut sizes = vec![];
    let summary = Job::new().tweaks(&mut Export::of(&rows, &[64]).source(), |batch, _| {
        sizes.push(batch.len());
        Ok(())
    });
    assert_eq!((summary.unwrap().rows, sizes.into_iter().max()), (2, Some(1)));
}

#[test]
fn a_part_far_from_the_others_is_found() {
    // So many that their fingerprints go to a file, as buckets are small in tests.
    let model = &without_keys(&expected_rows(AfterReorg))[0];
    let row = |n: u32| TestRow { txid: Hash256::of(&[&n.to_le_bytes()]), ..model.clone() };
    let mut rows: Vec<_> = (0..6000).chain([5]).map(row).collect();
    let read = |rows: &[TestRow]| {
        read_rows(Export { group_rows: 2500, ..Export::of(rows, &[64]) }.source(), &Job::new())
    };
    assert_eq!(read(&rows).unwrap(), rows);
    rows[6000].prefixes[0] ^= 1;
    let words = format!("starts with {:.8} are on rows that are not", rows[5].txid.to_string());
    assert_fails(read(&rows), ErrorKind::Incomplete, &words);
    rows[6000].prefixes = [&rows[5].prefixes[..], &[1]].concat();
    assert_fails(
        read(&[rows[5].clone(), rows[6].clone(), rows[6000].clone()]),
        ErrorKind::Incomplete,
        &words,
    );
}
