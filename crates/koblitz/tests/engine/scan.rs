//! Both stages of the scanner.

use koblitz::silent_payments::{Hit, Matcher, Outputs, Rows, ScanError, Scanner, Tweaks};

use crate::backends::backends;
use crate::model::{Receiver, Row, find, ours, points, raw, sha256, times_g, x_only};

/// No point has this x.
const OFF_CURVE: [u8; 32] = {
    let mut key = [0; 32];
    key[31] = 5;
    key
};

fn scanners() -> impl Iterator<Item = Scanner> {
    backends().into_iter().map(Scanner::new)
}

fn hits(rows: impl IntoIterator<Item = usize>) -> Result<Vec<Hit>, ScanError> {
    Ok(rows.into_iter().map(|row| Hit { row, wallet: 0 }).collect())
}

/// Output, k and label of each match.
fn resolve(scanner: Scanner, wallet: &Receiver, row: &Row) -> Vec<(usize, u32, Option<usize>)> {
    let matches = scanner.resolve(&wallet.keys(), &ours(&row.0), &row.1);
    matches.iter().for_each(|found| assert_eq!(found.t_k.to_be_bytes(), wallet.t(&row.0, found.k)));
    matches.iter().map(|found| (found.output, found.k, found.label_index)).collect()
}

#[test]
fn the_standard_workload_gives_its_published_prefixes() {
    let spend = times_g(sha256(&[b"bench_bip352_spend_key"]));
    let keys = Receiver { scan: sha256(&[b"bench_bip352_scan_key"]), spend, labels: vec![] }.keys();
    let seed = sha256(&[b"bench_bip352_seed"]);
    let tweaks = [0_u32, 1, 2, 9999, 3].map(|i| raw(&times_g(sha256(&[&seed, &i.to_be_bytes()]))));
    let prefixes =
        [0x89856d3c1cf8f197, 0xd6a34d40d9011c46, 0xd5f4765de990e385, 0xb63b4601066a6971, 0];
    let rows =
        Rows::new(Tweaks::Raw(&tweaks), &[0, 1, 2, 3, 4, 5], Outputs::Prefixes(&prefixes)).unwrap();
    scanners().for_each(|scanner| assert_eq!(scanner.find(&[&keys], &rows), hits(0..4)));
}

#[test]
fn every_payment_is_found_around_each_boundary() {
    let wallet = Receiver::new("boundaries", 1);
    let pays = |row: &usize| row % 5 != 2;
    let row = |(i, tweak)| {
        let paid = wallet.output(&tweak, u32::from(!pays(&i)), (i % 3 == 0).then_some(0));
        (tweak, [vec![OFF_CURVE; i % 3], vec![paid]].concat())
    };
    let distinct: Vec<Row> = points("rows", 61).into_iter().enumerate().map(row).collect();
    let rows: Vec<Row> = distinct.into_iter().cycle().take(2049).collect();
    for scanner in scanners() {
        for len in [0, 1, 3, 4, 5, 7, 8, 9, 15, 16, 17, 129, 257, 2049] {
            let expected = hits((0..len).filter(|row| pays(&(row % 61))));
            assert_eq!(find(scanner, &[&wallet.keys()], &rows[..len]), expected, "{len} rows");
        }
    }
}

#[test]
fn a_payment_is_found_anywhere_in_a_wide_row() {
    let wallet = Receiver::new("wide", 1);
    let row = |(i, tweak): (usize, _)| {
        let mut outputs: Vec<_> = (0..12 + i).map(|j| sha256(&[&[i as u8, j as u8]])).collect();
        outputs[7 * i % (12 + i)] =
            wallet.output(&tweak, u32::from(i % 3 == 2), (i % 2 == 0).then_some(0));
        (tweak, outputs)
    };
    let rows: Vec<Row> = points("wide", 24).into_iter().enumerate().map(row).collect();
    for scanner in scanners() {
        assert_eq!(find(scanner, &[&wallet.keys()], &rows), hits((0..24).filter(|i| i % 3 != 2)));
    }
}

#[test]
fn many_wallets_equal_separate_scans() {
    let wallets: Vec<_> =
        (0..33).map(|i| Receiver::new(&format!("{i}"), [0, 1, 2, 120][i % 4])).collect();
    let keys: Vec<_> = wallets.iter().map(Receiver::keys).collect();
    let paid = |row: usize| [row % 33, (7 * row + 1) % 33];
    let row = |(row, tweak)| {
        let output = |i: usize| {
            wallets[i].output(&tweak, 0, wallets[i].labels.len().checked_sub(1 + row % 2))
        };
        (tweak, paid(row).map(output).to_vec())
    };
    let rows: Vec<Row> = points("shared", 35).into_iter().enumerate().map(row).collect();
    for scanner in scanners() {
        for count in [0, 2, 4, 33] {
            let pairs =
                (0..rows.len()).flat_map(|row| (0..count).map(move |wallet| Hit { row, wallet }));
            let expected = pairs.filter(|hit| paid(hit.row).contains(&hit.wallet)).collect();
            assert_eq!(
                find(scanner, &keys[..count].iter().collect::<Vec<_>>(), &rows),
                Ok(expected)
            );
        }
    }
}

#[test]
fn wallets_beyond_one_pass_keep_their_numbers() {
    let paid = Receiver::new("paid", 0);
    let other = Receiver::new("other", 0).keys();
    let tweak = points("pass", 1)[0];
    let keys = paid.keys();
    let wallets: Vec<_> = (0..1026).map(|i| if i % 512 == 1 { &keys } else { &other }).collect();
    let tweaks = [raw(&tweak)];
    let outputs = [paid.output(&tweak, 0, None)];
    let rows = Rows::new(Tweaks::Raw(&tweaks), &[0, 1], Outputs::Keys(&outputs)).unwrap();
    let expected = [1, 513, 1025].map(|wallet| Hit { row: 0, wallet });
    assert_eq!(Scanner::new(backends()[0]).find(&wallets, &rows).unwrap(), expected);
}

#[test]
fn a_label_is_added_but_never_subtracted_or_implied() {
    let tweak = points("sign", 1)[0];
    for labels in [1, 200] {
        let wallet = Receiver::new("sign", labels);
        let minus = x_only(&wallet.point(&tweak, 0).combine(&wallet.labels[0].negate()).unwrap());
        let rows =
            [(tweak, vec![minus]), (tweak, vec![OFF_CURVE, wallet.output(&tweak, 0, Some(0))])];
        let bare = Receiver { labels: vec![], ..wallet };
        for scanner in scanners() {
            assert_eq!(find(scanner, &[&wallet.keys()], &rows), hits([1]));
            assert_eq!(resolve(scanner, &wallet, &rows[0]), []);
            assert_eq!(resolve(scanner, &wallet, &rows[1]), [(1, 0, Some(0))]);
            assert_eq!(find(scanner, &[&bare.keys()], &rows), hits([]));
        }
    }
}

#[test]
fn keys_built_to_meet_a_doubling_or_infinity_disturb_nothing() {
    let tweaks = points("edge", 9);
    let base = Receiver::new("edge", 0);
    let t = times_g(base.t(&tweaks[4], 0));
    let key = base.point(&tweaks[4], 0);
    for filler in [0, 100] {
        let labels = |first| [vec![first], points("filler", filler)].concat();
        for (wallet, label, row_four_exists) in [
            (Receiver { spend: t, labels: vec![], ..base }, None, true),
            (Receiver { spend: t.negate(), labels: vec![], ..base }, None, false),
            (Receiver { labels: labels(key), ..base }, Some(0), true),
            (Receiver { labels: labels(key.negate()), ..base }, Some(0), false),
        ] {
            let exists = |row: &usize| *row != 4 || row_four_exists;
            let output =
                |row| if exists(&row) { wallet.output(&tweaks[row], 0, label) } else { [0; 32] };
            let rows: Vec<Row> = (0..9).map(|row| (tweaks[row], vec![output(row)])).collect();
            for scanner in scanners() {
                assert_eq!(find(scanner, &[&wallet.keys()], &rows), hits((0..9).filter(exists)));
                assert_eq!(resolve(scanner, &wallet, &rows[4]).len(), usize::from(row_four_exists));
            }
        }
    }
}

#[test]
fn each_k_takes_the_first_output_however_labels_are_matched() {
    let tweak = points("order", 1)[0];
    // With 40 labels the search changes its method half-way.
    for labels in [2, 40, 400] {
        let wallet = Receiver::new("order", labels);
        let paid =
            [(3, Some(1)), (1, Some(1)), (0, None), (1, None), (0, None), (2, None), (2, Some(0))];
        let mut outputs = paid.map(|(k, label)| wallet.output(&tweak, k, label)).to_vec();
        outputs.extend([OFF_CURVE, [0xff; 32]]);
        outputs.extend((4..16).filter(|&k| k != 14).map(|k| wallet.output(&tweak, k, Some(0))));
        let mut expected = vec![(2, 0, None), (1, 1, Some(1)), (5, 2, None), (0, 3, Some(1))];
        expected.extend((4..14).map(|k| (k as usize + 5, k, Some(0))));
        for scanner in scanners() {
            assert_eq!(
                resolve(scanner, &wallet, &(tweak, outputs.clone())),
                expected,
                "{labels} labels"
            );
        }
    }
}

#[test]
fn a_matching_prefix_is_not_a_payment() {
    let wallet = Receiver::new("prefix", 1);
    let tweak = points("prefix", 1)[0];
    let mut outputs = [None, Some(0)].map(|label| wallet.output(&tweak, 0, label));
    assert_eq!(
        Scanner::default().expected_outputs(&wallet.keys(), &ours(&tweak), 0),
        outputs.map(Some)
    );
    outputs.iter_mut().for_each(|key| key[31] ^= 1);
    scanners()
        .for_each(|scanner| assert_eq!(resolve(scanner, &wallet, &(tweak, outputs.to_vec())), []));
}

#[test]
fn an_invalid_tweak_is_an_error_that_names_its_row() {
    let keys = Receiver::new("invalid", 0).keys();
    let good = points("invalid", 1)[0];
    let find = |scanner: Scanner, tweaks| {
        scanner.find(&[&keys], &Rows::new(tweaks, &[0; 11], Outputs::Prefixes(&[])).unwrap())
    };
    let tagged = |tag: u8, x: [u8; 32]| <[u8; 33]>::try_from([&[tag], &x[..]].concat()).unwrap();
    // x = 1 is on the curve, so only the range check refuses p + 1.
    let mut p_plus_one = [0xff; 32];
    p_plus_one[27..].copy_from_slice(&[0xfe, 0xff, 0xff, 0xfc, 0x30]);
    let compressed =
        [tagged(2, OFF_CURVE), tagged(4, x_only(&good)), tagged(2, p_plus_one), [0; 33]];
    let mut raws = [raw(&good), [0; 64], [0xff; 64]];
    raws[0][40] ^= 1;
    let compressed = compressed.map(|bad| {
        std::array::from_fn::<_, 10, _>(|i| if i >= 8 { bad } else { good.serialize() })
    });
    let raws =
        raws.map(|bad| std::array::from_fn::<_, 10, _>(|i| if i >= 8 { bad } else { raw(&good) }));
    for scanner in scanners() {
        let all = compressed
            .iter()
            .map(|t| Tweaks::Compressed(t))
            .chain(raws.iter().map(|t| Tweaks::Raw(t)));
        all.for_each(|tweaks| {
            assert_eq!(find(scanner, tweaks), Err(ScanError::InvalidTweak { row: 8 }))
        });
    }
}

#[test]
fn offsets_must_fit_the_columns() {
    let rows = |offsets| Rows::new(Tweaks::Raw(&[[0; 64]; 2]), offsets, Outputs::Prefixes(&[1, 2]));
    assert!(rows(&[0, 0, 2]).is_ok());
    for offsets in [&[][..], &[0, 2], &[0, 2, 1], &[0, 1, 3], &[0, 1, 2, 2]] {
        assert_eq!(rows(offsets).err(), Some(ScanError::InvalidOffsets));
    }
}

#[test]
fn a_skipped_tweak_matches_nothing_and_spares_its_neighbours() {
    let wallet = Receiver::new("skip", 0);
    let good = points("skip", 1)[0];
    let mut one = [0; 32];
    one[31] = 1;
    // The generator stands in for the bad tweak inside the engine.
    let outputs = [good, times_g(one), good].map(|tweak| wallet.output(&tweak, 0, None));
    let tweaks = [raw(&good), [0; 64], raw(&good)];
    let rows = Rows::new(Tweaks::Raw(&tweaks), &[0, 1, 2, 3], Outputs::Keys(&outputs)).unwrap();
    for scanner in scanners() {
        assert_eq!(scanner.find(&[&wallet.keys()], &rows.skip_invalid_tweaks()), hits([0, 2]));
    }
}
