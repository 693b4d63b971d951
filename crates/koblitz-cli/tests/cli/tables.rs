//! Tweak tables as people save them, and broken ones.

use crate::support::*;

fn each_line(text: &str, change: impl Fn(Vec<&str>) -> String) -> String {
    text.lines().map(|line| change(line.split(',').collect()) + "\n").collect()
}

/// The clean table with one cell replaced.
fn with_cell(line: usize, column: usize, cell: &str) -> String {
    let table = table();
    let mut rows: Vec<Vec<_>> = table.lines().map(|line| line.split(',').collect()).collect();
    rows[line - 1][column] = cell;
    rows.iter().map(|row| row.join(",") + "\n").collect()
}

/// x = 5 is not on the curve.
fn off_curve() -> String {
    format!("02{:064x}", 5)
}

#[test]
fn oddly_saved_tables_give_the_same_payments() {
    let clean = table();
    let (header, body) = clean.split_once('\n').unwrap();
    let prefixed = each_line(body, |c| format!("{},0x{},0X{},{}", c[0], c[1], c[2], c[3]));
    let variants: Vec<(&str, Vec<u8>)> = vec![
        ("clean", clean.clone().into()),
        ("no last newline", clean.trim_end().into()),
        ("BOM and CRLF", format!("\u{feff}{}", clean.replace('\n', "\r\n")).into()),
        ("CR", clean.replace('\n', "\r").into()),
        ("semicolons", format!("sep=;\n{}", clean.replace(',', ";")).into()),
        ("tabs in UTF-16", utf16(&clean.replace(',', "\t"))),
        ("upper case", clean.to_uppercase().into()),
        ("0x", format!("{header}\n{prefixed}").into()),
        ("blank and empty rows", clean.replace('\n', "\n\n,,,\n , ,\"\",\n").into()),
        ("title", format!("\"Export, of txid and tweak\n[1];x\n\n{clean}").into()),
        ("padding", clean.replace(',', " ,\u{a0} ").into()),
        ("no-break spaces", clean.replace(' ', "\u{a0}").into()),
        ("quotes", each_line(&clean, |c| format!("\"{}\"", c.join("\",\""))).into()),
        ("reordered", each_line(&clean, |c| [c[3], "x", c[2], c[0], c[1], ""].join(",")).into()),
        (
            "notes",
            each_line(&clean, |c| format!("5\" disk,\"a,\"\"b\"\"\nc\",{}", c.join(","))).into(),
        ),
        ("header again", clean.replacen("\n109", &format!("\n\u{feff}{header}\n109"), 1).into()),
        ("zstd", zstd::encode_all(clean.as_bytes(), 1).unwrap()),
    ];
    for (name, bytes) in variants {
        let run = scan("-").input(bytes).run();
        assert_eq!(run.code, Some(0), "{name}: {}", run.err);
        assert_eq!(run.payments(), expected_payments(), "{name}");
    }
}

#[test]
fn unknown_values_stay_empty() {
    let keys = |cell: &str| {
        let keys = cell.split(' ').map(|entry| entry.split(':').nth(1).unwrap_or(entry));
        keys.collect::<Vec<_>>().join(" ")
    };
    let bare = each_line(&table(), |c| [c[1], c[2], &keys(c[3])].join(","));
    let run = scan("-").input(&*bare).ok().says(&["no heights"]);
    assert_eq!(select(&run.out, "height,vout,value"), [",,"; 37]);
    let keys = expected_payments().into_iter().map(|row| row.split(',').nth(3).unwrap().to_owned());
    assert_eq!(select(&run.out, "output_key"), keys.collect::<Vec<_>>());
    scan("-").input(bare).words("--from 5").fails(&["`height` column"]);
}

#[test]
fn a_range_filters_rows() {
    let run = scan("-").input(table()).words("--from 104 --to 108").ok();
    assert_eq!(run.says(&["heights 104 to 107, as listed"]).payments(), expected_within(104, 108));
    scan("-").input(with_cell(4, 0, "")).words("--to 108").fails(&["line 4", "need heights"]);
}

#[test]
fn a_bad_cell_is_reported_with_its_line() {
    let key = "ab".repeat(32);
    let cases = [
        (2, off_curve(), "not a point on the curve"),
        (2, format!("02{}", "ff".repeat(32)), "not a point on the curve"),
        (2, format!("04{key}"), "02 or 03"),
        (2, key.clone(), "expected 66 hex digits, found 64"),
        (2, String::new(), "tweak"),
        (1, format!("{}zz", &key[2..]), "txid: character 63"),
        (1, "1.2E+63".into(), "txid"),
        (0, "-1".into(), "height"),
        (3, String::new(), "empty"),
        (3, format!("0:{key}:1 1:{}:1", &key[..16]), "entry 2: key"),
        (3, format!("{key} {}", &key[..16]), "entry 2: key"),
        (3, format!("0:{key}:0.5"), "satoshis"),
        (3, format!("0:{key}:1,000"), "5 cells"),
        (3, format!("\"0:{key}:1"), "never closed"),
    ];
    let scratch = Scratch::new();
    for (column, cell, cause) in cases {
        let path = scratch.write("bad.csv", with_cell(20, column, &cell));
        scan(&path).fails(&["bad.csv: line 20", cause]);
        tweaks(&path).fails(&["bad.csv: line 20", cause]);
    }
}

#[test]
fn rows_are_never_dropped_in_silence() {
    let clean = table();
    let (header, body) = clean.split_once('\n').unwrap();
    scan("-").input(body).fails(&["no header"]);
    scan("-").input(format!("{body}{header}\n")).fails(&["no header"]);
    scan("-").input(clean.replacen("tweak", "key", 1)).fails(&["line 1", "no `tweak` column"]);
    scan("-").input(clean.replacen("height", "txid", 1)).fails(&["two `txid`"]);
    let stray_quotes = format!("{header},note\n{}", each_line(body, |c| c.join(",") + ",\""));
    scan("-").input(stray_quotes).fails(&["line 2", "runs on"]);
    let bare_key = |cells: Vec<&str>| {
        format!("{},{},\"", cells[..3].join(","), cells[3].split(':').nth(1).unwrap())
    };
    scan("-").input(format!("{header},note\n{}", each_line(body, bare_key))).fails(&["runs on"]);
    let packed = zstd::encode_all(clean.as_bytes(), 1).unwrap();
    scan("-").input(&packed[..packed.len() - 9]).fails(&["cannot be decoded"]);
    scan("-").input(format!("{header}\n{}", "a".repeat(5 << 20))).fails(&["line 2", "4 MiB"]);
    scan("-").input(header).ok().says(&["0 tweak rows"]);
}

#[test]
fn long_tables_keep_their_order_and_line_numbers() {
    const COPIES: usize = 60;
    let clean = table();
    let (header, body) = clean.split_once('\n').unwrap();
    let body = each_line(body, |c| c.join(",") + ",\"two\nlines\"");
    let long = format!("{header},note\n{}", body.repeat(COPIES));
    let scratch = Scratch::new();
    let path = scratch.write("long.csv", &long);
    for threads in ["--threads 1", "--threads 2", "--threads 16"] {
        assert_eq!(
            scan(&path).words(threads).ok().payments(),
            vec![expected_payments(); COPIES].concat()
        );
        assert_eq!(
            tweaks("-").input(&*long).words(threads).ok().out.lines().count(),
            1 + 33 * COPIES
        );
    }

    let broken = format!("{long}1,{0},{1},0:{0}:1\n{body}", "ab".repeat(32), off_curve());
    let line = format!("line {}:", 2 + 2 * 33 * COPIES);
    let call = koblitz("scan - --threads 4 --format json --wallet").arg(regtest("wallet.json"));
    let run = call.input(broken).fails(&[&line]);
    assert!(run.out.starts_with('[') && !run.out.contains(']'), "partial JSON must not parse");
}

/// The bundled table with one row for each output, and each row's `vout`.
fn row_for_each_output() -> (String, Vec<(u32, String)>) {
    let table = table();
    let (header, body) = table.split_once('\n').unwrap();
    let rows = body.lines().flat_map(|line| {
        let (start, outputs) = line.rsplit_once(',').unwrap();
        let vout = |output: &str| output.split(':').next().unwrap().parse().unwrap();
        outputs.split(' ').map(move |output| (vout(output), format!("{start},{output}\n")))
    });
    (format!("{header}\n"), rows.collect())
}

fn text_of(header: &str, rows: &[(u32, String)]) -> String {
    rows.iter().fold(header.into(), |text, (_, row)| text + row)
}

#[test]
fn a_transaction_on_several_rows_is_joined() {
    let found = scan(awkward("one-output-a-row.csv")).ok().payments();
    assert_eq!(found.len(), 3);
    let one_height = text(awkward("one-output-a-row.csv")).replacen("\n105,", "\n,", 3);
    assert_eq!(scan("-").input(one_height).words("--from 100").ok().payments(), found);
    let (header, mut rows) = row_for_each_output();
    rows.chunk_by_mut(|a, b| a.1[..70] == b.1[..70]).for_each(<[_]>::reverse);
    // So many copies of each row that parts of the table lie wholly within one transaction.
    for (copies, threads) in [(1, 1), (2, 2), (150, 1), (150, 5)] {
        let copied: Vec<_> = rows.iter().map(|(vout, row)| (*vout, row.repeat(copies))).collect();
        let text = text_of(&header, &copied);
        let threads = format!("--threads {threads}");
        assert_eq!(scan("-").input(&*text).words(&threads).ok().payments(), expected_payments());
        assert_eq!(tweaks("-").input(text).words(&threads).ok().out, table());
    }
}

#[test]
fn parts_that_are_not_neighbours_are_refused() {
    let (header, mut rows) = row_for_each_output();
    rows.sort_by_key(|(vout, _)| *vout);
    let scratch = Scratch::new();
    let advice = "sort the table by height and then by txid";
    let path = scratch.write("by-vout.csv", text_of(&header, &rows));
    scan(&path).fails(&["by-vout.csv", advice]);
    tweaks(&path).fails(&[advice]);
    let txid = rows[0].1.split(',').nth(1).unwrap();
    koblitz("explain --wallet").arg(regtest("wallet.json")).arg(txid).arg(&path).fails(&[advice]);

    rows.sort_by_key(|(_, row)| row[..3].to_owned());
    let path = scratch.write("by-height.csv", text_of(&header, &rows));
    let index = scratch.path().join("index");
    koblitz("index --into").arg(&index).arg(path).fails(&[advice]);
    scan(index).fails(&["empty"]);
}

#[test]
fn parts_that_contradict_each_other_are_refused() {
    let split = text(awkward("one-output-a-row.csv"));
    scan("-").input(split.replace(",2:", ",1:")).fails(&["line 4", "output 1 is listed twice"]);
    scan("-").input(split.replacen("\n105,", "\n104,", 1)).fails(&["differ in height"]);
    let (start, last) = split.trim_end().rsplit_once(',').unwrap();
    scan("-").input(format!("{start},{}", &last[2..18])).fails(&["line 5", "only prefixes"]);
    let again = split.lines().last().unwrap().replace(":4863311", ":1");
    scan("-").input(split + &again).fails(&["line 6", "output 3 is listed twice"]);
}

#[test]
fn a_repeated_output_counts_once_and_another_tweak_stays_apart() {
    let clean = table();
    let (header, body) = clean.split_once('\n').unwrap();
    let without_value = |outputs: &str| outputs.rsplit_once(':').unwrap().0.to_owned();
    let repeated =
        each_line(body, |c| format!("{},{} {}", c[..3].join(","), without_value(c[3]), c[3]));
    assert_eq!(
        scan("-").input(format!("{header}\n{repeated}")).ok().payments(),
        expected_payments()
    );

    let negated =
        |tweak: &str| format!("0{}{}", if &tweak[..2] == "02" { 3 } else { 2 }, &tweak[2..]);
    let doubled =
        each_line(body, |c| [c[0], c[1], &negated(c[2]), c[3]].join(",") + "\n" + &c.join(","));
    assert_eq!(
        scan("-").input(format!("{header}\n{doubled}")).ok().payments(),
        expected_payments()
    );
}

#[test]
fn keys_and_prefixes_may_not_take_turns_without_end() {
    let tweak = table().lines().nth(1).unwrap().split(',').nth(2).unwrap().to_owned();
    let row = |n: usize| format!("{n:064x},{tweak},{}\n", "ab".repeat([8, 32][n % 2]));
    let rows: String = (0..2000).map(row).collect();
    scan("-").input(format!("txid,tweak,taproot_outputs\n{rows}")).fails(&["take turns"]);
}

#[test]
fn prefixes_give_candidates_and_leave_whole_keys_whole() {
    let prefixes = text(awkward("prefixes.csv"));
    let run = scan("-").input(&*prefixes).ok().says(&["8 candidate"]);
    assert_eq!(select(&run.out, "txid"), select(&prefixes, "txid"));
    let printed = tweaks("-").input(&*prefixes).ok().out;
    assert_eq!(scan("-").input(printed).ok().out, run.out);

    let mixed = each_line(&table(), |cells| match cells[0] {
        "105" | "111" => {
            let keys = cells[3].split(' ').map(|output| &output.split(':').nth(1).unwrap()[..16]);
            format!("{},{}", cells[..3].join(","), keys.collect::<Vec<_>>().join(" "))
        }
        _ => cells.join(","),
    });
    let as_found = |row: String| match &row[..4] {
        "105," | "111," => format!("{},,,,", &row[..68]),
        _ => row,
    };
    let mut expected: Vec<_> = expected_payments().into_iter().map(as_found).collect();
    expected.dedup();
    assert_eq!(scan("-").input(mixed).ok().payments(), expected);
}
