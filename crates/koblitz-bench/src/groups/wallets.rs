//! Many wallets, wallet set-up, and the transaction with the most payments.

use std::rc::Rc;

use anyhow::Result;
use koblitz::silent_payments::{
    Hit, K_MAX, Matcher, Outputs, Rows, ScanKeys, Scanner, Tweaks, Wallet,
};

use crate::data::crowd::{self, Crowd};
use crate::data::workload::{self, Workload};
use crate::data::{numbers, public, secret};
use crate::harness::Timing::{Constant, Variable};
use crate::harness::{Group, Label, Race, Record, Suite};
use crate::peers::scan::{self, label_point};
use crate::peers::{libsecp, ours, secp};
use crate::text::{count, counted};

pub const GROUP: Group = Group {
    name: "wallets",
    about: "many wallets at once, set-up with many labels, and the worst transaction",
    rows,
};

/// A taproot output weighs 172 units, and a block has 4,000,000, some of them for other things.
const BLOCK_OUTPUTS: usize = 23_250;
const ALONE: &str = "koblitz, one at a time";

fn under(row: &mut Record, seconds: f64) {
    row.goal(&format!("under {seconds} s"), row.ours.ns_per_op < seconds * 1e9);
}

fn rows(suite: &mut Suite) -> Result<()> {
    let length = workload::length(suite);
    let workload = || Workload::standard(length);

    suite.table("One row for one wallet");
    for wallets in crowd::SIZES {
        let rows = suite.size(Crowd::rows_for(wallets), 16).min(length);
        suite.race(&counted(wallets, "wallet"), || {
            let race = many_wallets(workload(), wallets, rows);
            Ok(match wallets {
                32 => race
                    .then(|row, _| _ = row.goal_cost(ALONE, 0.5))
                    .chart("Scan for each of 32 wallets"),
                1000 => race.chart("Scan for each of 1,000 wallets"),
                _ => race,
            })
        })?;
    }

    suite.table("A wallet, from its keys to its first scanned row");
    let many = suite.size(100_000, 2000);
    for (labels, seconds) in [(1, 0.02), (10, 0.02), (many, 1.0)] {
        suite.race(&format!("set-up with {}", counted(labels, "label")), || {
            Ok(set_up(workload(), labels).then(move |row, _| under(row, seconds)))
        })?;
    }

    suite.table("One transaction, in the worst order");
    let payments = suite.size(K_MAX as usize, 50);
    let outputs = suite.size(BLOCK_OUTPUTS, 500);
    for (labels, seconds) in [(1, 1.0), (many, 10.0)] {
        let name = format!("{} payments among {} outputs", count(payments), count(outputs));
        suite.race(&format!("{name}, {}", counted(labels, "label")), || {
            let race = most_payments(workload(), payments, outputs, labels as u32)?;
            Ok(race.then(move |row, _| under(row, seconds)))
        })?;
    }
    Ok(())
}

/// All the wallets in one call, on the best back end, and for a few wallets a call for each.
fn many_wallets(workload: &Workload, wallets: usize, rows: usize) -> Race<'_> {
    let crowd = Rc::new(Crowd::new(workload, wallets, rows));
    let side = |label: Label, at_once: usize| {
        let expected = crowd.expected();
        let crowd = crowd.clone();
        let scan_keys = |wallet: &scan::Wallet| {
            ScanKeys::new(&secret(&wallet.scan), &public(&libsecp::serialize(&wallet.spend)), &[])
        };
        let keys: Vec<_> = crowd.wallets.iter().map(scan_keys).collect();
        let find = move |_| {
            let keys = keys.iter().collect::<Vec<_>>();
            let mut found = vec![];
            for (call, keys) in keys.chunks(at_once).enumerate() {
                let hits = Scanner::default().find(keys, &crowd.columns.rows(0..rows))?;
                found
                    .extend(hits.iter().map(|Hit { row, wallet }| [call * at_once + wallet, *row]));
            }
            Ok(found)
        };
        let side = label.batch().chunks(1, 1, find, |all| Ok(Crowd::encode(all.concat())));
        side.weight(wallets * rows).expects(expected)
    };
    let race = Race::new(side(ours(Constant), wallets)).peer(workload.short_baseline());
    match wallets {
        2..=32 => race.peer(side(Label::new(ALONE, Constant), 1)),
        _ => race,
    }
}

/// The row pays the last label, so a wallet that finds it has its labels.
fn set_up(workload: &Workload, labels: usize) -> Race<'_> {
    let scan::Wallet { scan, spend, .. } = workload.wallet;
    let paid = move |labels: usize| {
        [libsecp::x(&libsecp::add(&workload.outputs[0], &label_point(&scan, labels as u32 - 1)))]
    };
    let outputs = paid(labels);
    let run = move |_| {
        let wallet = Wallet::new(secret(&scan), workload.keys.spend_key(), 0..labels as u32)?;
        let tweaks = Tweaks::Raw(&workload.columns.tweaks[..1]);
        let rows = Rows::new(tweaks, &[0, 1], Outputs::Keys(&outputs))?;
        Ok(Scanner::default().find(&[wallet.keys()], &rows)?.len() as u8)
    };
    let ours = ours(Constant).batch().chunks(1, 1, run, |hits| Ok(hits.to_vec()));
    let theirs = move |(): &()| {
        scan::Wallet::new(scan, spend, labels as u32).is_paid(&workload.points[0], &outputs)
    };
    let theirs = secp(Variable).each([()], theirs, |&is_paid| [is_paid.into()]);
    let theirs = if labels > 1000 { theirs.every(2) } else { theirs };
    Race::new(ours.expects(vec![1])).peer(theirs.expects(vec![1]))
}

/// The payments stand last, in falling order of k, and all are labelled. Every other output is on
/// the curve, so a search from the front must try them all for each k.
fn most_payments(
    workload: &Workload,
    payments: usize,
    outputs: usize,
    labels: u32,
) -> Result<Race<'_>> {
    let theirs = &workload.wallet;
    let shared = theirs.shared_secret(&workload.points[0]);
    let label = label_point(&theirs.scan, labels - 1);
    let paid = (0..payments as u32).rev().map(|k| libsecp::add(&theirs.output(&shared, k), &label));
    let others =
        std::iter::successors(Some(workload.points[1]), |key| Some(libsecp::add(key, &label)));
    let keys: Vec<_> =
        others.take(outputs - payments).chain(paid).map(|key| libsecp::x(&key)).collect();

    let wallet = Wallet::new(secret(&theirs.scan), workload.keys.spend_key(), 0..labels)?;
    let run = move |(): &()| {
        let tweaks = Tweaks::Raw(&workload.columns.tweaks[..1]);
        let offsets = [0, outputs as u32];
        let rows = Rows::new(tweaks, &offsets, Outputs::Keys(&keys)).expect("the columns fit");
        wallet.scan(&Scanner::default(), &rows).expect("a valid tweak")
    };
    let ours = ours(Constant).batch().each([()], run, |found| {
        let label = |label: Option<u32>| label.unwrap_or(u32::MAX) as usize;
        numbers(found.iter().flat_map(|(_, p)| [p.output, p.k as usize, label(p.label)]))
    });
    let expected =
        (outputs - payments..outputs).flat_map(|at| [at, outputs - 1 - at, labels as usize - 1]);
    Ok(Race::new(ours.expects(numbers(expected))).note("libsecp256k1 made the outputs"))
}
