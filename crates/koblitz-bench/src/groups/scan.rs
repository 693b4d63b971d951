//! The silent-payments scan of rows in memory.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Result;
use koblitz::Backend;
use koblitz::silent_payments::{Hit, Matcher, Outputs, Rows, ScanKeys, Scanner, Tweaks, Wallet};

use crate::data::table::{self, Table};
use crate::data::workload::{self, Columns, Workload, hits, raw};
use crate::data::{numbers, secret};
use crate::harness::Timing::{Constant, Variable};
use crate::harness::{Group, Label, Race, Side, Suite, os};
use crate::peers::scan::{SHARED_SECRET, hash_input, prefix};
use crate::peers::{self, libsecp, ours, secp};
use crate::text::{count, counted};

pub const GROUP: Group = Group {
    name: "scan",
    about: "the standard workload, by back end, labels, batch size, threads and length",
    rows,
};

/// The ratio to libsecp256k1 that each back end aims at.
pub const GOALS: [(&str, f64); 5] =
    [("ifma512", 13.0), ("ifma256", 6.0), ("avx512", 4.0), ("avx2", 3.0), ("portable", 1.5)];
const PASSES: usize = 11;
const NO_LABELS: &str = "koblitz, no labels";

/// The rows in a call, where the row does not say.
pub fn call_rows() -> usize {
    Scanner::default().batch_rows()
}

fn rows(suite: &mut Suite) -> Result<()> {
    let length = workload::length(suite);
    let long = table::length(suite);
    let workload = || Workload::standard(length);
    let short = suite.size(2048, 256).min(length);
    let tiny = suite.size(256, 32).min(length);

    suite.table("One row of the standard workload");
    let name = format!("standard workload, {}", counted(length, "row"));
    suite.race(&name, || standard(workload()))?;
    suite.skip_absent_backends(&name);
    suite.race("beside other Rust libraries", || Ok(rust_libraries(workload(), short, tiny)))?;
    suite.race(&counted(long, "row"), || Ok(long_scan(Table::of(long, workload()), workload())))?;

    suite.table("One row with two outputs");
    for (labels, goal) in [(0, None), (1, None), (10, Some(1.1)), (100_000, Some(1.5))] {
        let labels = suite.size(labels, labels.min(2000));
        suite.race(&counted(labels, "label"), || {
            let race = labelled(workload(), short, labels as u32)?;
            Ok(race.then(move |row, _| _ = goal.map(|goal| row.goal_cost(NO_LABELS, goal))))
        })?;
    }

    suite.table("One row, by rows in a call");
    for size in [1, 2, 4, 8, 16, 64, 256, 1024, 4096] {
        if size <= suite.size(length, short) {
            suite.race(&format!("batch of {}", count(size)), || {
                let ours = workload().side(Backend::best(), size.max(tiny), size);
                Ok(Race::new(ours).peer(workload().baseline(tiny)))
            })?;
        }
    }

    suite.table("One row, with as many threads on each side");
    let powers = (0..).map(|power| 1 << power).take_while(|&threads| threads < os::cores());
    for threads in powers.chain([os::cores()]) {
        suite.race(&counted(threads, "thread"), || Ok(threaded(workload(), threads, short)))?;
    }
    Ok(())
}

fn standard(workload: &'static Workload) -> Result<Race<'static>> {
    let wallet = &workload.wallet;
    let rows = workload.len();
    let x = |tweak: &&libsecp::PublicKey| {
        libsecp::x(&wallet.output(&libsecp::ecdh_point(tweak, &wallet.scan), 0))
    };
    let ours = workload.validation_prefix(Backend::best())?;
    let theirs = workload.prefixes[rows - 1];
    anyhow::ensure!(ours == theirs, "the validation prefixes differ: {ours:016x}, {theirs:016x}");
    let note = format!("validation prefix {ours:016x}, libsecp256k1's {theirs:016x}");
    Ok(Race::per_backend(|backend| workload.side(backend, rows, call_rows()).passes(PASSES))
        .peer(workload.baseline(rows).passes(PASSES))
        .peer(workload.peer(secp(Constant).qualified("ECDH"), workload.points.iter(), x))
        .then(move |row, _| _ = row.note(&note))
        .then(|row, backend| row.chart = backend.map(|b| format!("Silent-payments scan, {b}")))
        .goals(&GOALS))
}

fn rust_libraries(workload: &Workload, rows: usize, peer_rows: usize) -> Race<'_> {
    use k256::ProjectivePoint;
    const HASH: koblitz::hash::TaggedHash = koblitz::hash::TaggedHash::new(SHARED_SECRET);
    let hash = |shared: [u8; 33]| HASH.hash(&[&hash_input(&shared, 0)]);
    let x = |key: [u8; 33]| *key.last_chunk().expect("33 bytes");
    let tweaks = workload.points[..peer_rows].iter().map(libsecp::serialize);
    let scan = &workload.wallet.scan;
    let spend = &libsecp::serialize(&workload.wallet.spend);

    let keys = (peers::k256_scalar(scan), peers::k256_point(spend));
    let with_k256 = move |tweak: &k256::AffinePoint| {
        let shared = peers::k256_bytes(&(ProjectivePoint::from(*tweak) * keys.0).to_affine());
        let offset = ProjectivePoint::mul_by_generator_vartime(&peers::k256_scalar(&hash(shared)));
        x(peers::k256_bytes(&(offset + keys.1).to_affine()))
    };
    let keys = (peers::crrl_scalar(scan), peers::crrl_point(spend));
    let with_crrl = move |tweak: &crrl::secp256k1::Point| {
        let hash = peers::crrl_scalar(&hash((tweak * keys.0).encode_compressed()));
        x((crrl::secp256k1::Point::mulgen(&hash) + keys.1).encode_compressed())
    };
    let k256_tweaks = tweaks.clone().map(|tweak| peers::k256_point(&tweak));
    Race::new(workload.side(Backend::best(), rows, call_rows()))
        .peer(workload.baseline(peer_rows))
        .peer(workload.peer(peers::k256(Constant), k256_tweaks, with_k256))
        .peer(workload.peer(
            peers::crrl(Constant),
            tweaks.map(|t| peers::crrl_point(&t)),
            with_crrl,
        ))
}

/// Every tweak is distinct, so the rows do not fit in a cache.
fn long_scan<'a>(table: &'a Table, workload: &'a Workload) -> Race<'a> {
    let rows = table.tweaks.len();
    let mut columns =
        Columns::new(table.tweaks.iter().map(|key| raw(key.serialize_uncompressed())).collect());
    Table::paid(0..rows).for_each(|row| columns.prefixes[3 * row] = prefix(&table.payment(row)));
    let find = move |range: Range<usize>| {
        Ok(hits(Scanner::default().find(&[&workload.keys], &columns.rows(range.clone()))?, &range))
    };
    let ours =
        ours(Constant).batch().chunks(rows, call_rows(), find, |all| Ok(numbers(all.concat())));
    Race::new(ours.expects(numbers(Table::paid(0..rows))))
        .peer(workload.short_baseline().every(4))
        .note("libsecp256k1 on the standard workload")
}

/// koblitz on rows that have two whole output keys each.
fn with_keys<'a>(
    label: Label,
    keys: ScanKeys,
    tweaks: &'a [[u8; 64]],
    outputs: Vec<[u8; 32]>,
) -> Side<'a> {
    let offsets: Vec<_> = (0..=tweaks.len() as u32).map(|row| 2 * row).collect();
    let find = move |range: Range<usize>| {
        let tweaks = &tweaks[range.clone()];
        let offsets = &offsets[range.start..=range.end];
        let rows = Rows::new(Tweaks::Raw(tweaks), offsets, Outputs::Keys(&outputs))?;
        Ok(hits(Scanner::default().find(&[&keys], &rows)?, &range))
    };
    label.batch().chunks(tweaks.len(), call_rows(), find, |all| Ok(numbers(all.concat())))
}

/// Every 128th row pays the wallet, in turn without a label and with the last one.
fn labelled(workload: &Workload, rows: usize, labels: u32) -> Result<Race<'_>> {
    let peers::scan::Wallet { scan, spend, .. } = workload.wallet;
    let wallet = peers::scan::Wallet::new(scan, spend, labels);
    let others = |row: usize| [1, 2].map(|n| libsecp::x(&workload.points[(row + n) % rows]));
    let mut outputs: Vec<_> = (0..rows).flat_map(others).collect();
    for row in (0..rows).step_by(128) {
        let label = wallet.labels.last().filter(|_| row % 256 != 0);
        let key = label.map_or(workload.outputs[row], |l| libsecp::add(&workload.outputs[row], l));
        outputs[2 * row + 1] = libsecp::x(&key);
    }

    let keys = match labels {
        0 => workload.keys.clone(),
        _ => Wallet::new(secret(&scan), workload.keys.spend_key(), 0..labels)?.keys().clone(),
    };
    let tweaks = &workload.columns.tweaks[..rows];
    let paid = |rows: usize, interval| numbers((0..rows).step_by(interval));
    let their_rows = workload.points.iter().zip(outputs.as_chunks::<2>().0.to_vec()).enumerate();
    let theirs = secp(Variable).each(
        their_rows.take(256),
        move |(row, (tweak, outputs))| wallet.is_paid(tweak, outputs).then_some(*row),
        |row| numbers(*row),
    );
    let race = Race::new(
        with_keys(ours(Constant), keys, tweaks, outputs.clone())
            .expects(paid(rows, 128))
            .passes(21),
    )
    .peer(theirs.expects(paid(rows.min(256), 128)));
    let plain = with_keys(Label::new(NO_LABELS, Constant), workload.keys.clone(), tweaks, outputs);
    Ok(if labels == 0 { race } else { race.peer(plain.expects(paid(rows, 256))) })
}

/// Shares `units` out among threads as they fall free, and returns the results in any order.
pub fn on_threads<T: Send>(
    threads: usize,
    units: usize,
    work: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let take = || Some(next.fetch_add(1, Relaxed)).filter(|&unit| unit < units);
    let drain = || std::iter::from_fn(take).map(&work).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(drain)).collect();
        let mut results = drain();
        results.extend(others.into_iter().flat_map(|other| other.join().expect("no panic")));
        results
    })
}

/// Each unit of work is the same `rows` rows, of which the last pays the wallet.
fn threaded(workload: &Workload, threads: usize, rows: usize) -> Race<'_> {
    let rows = rows.min(call_rows());
    let units = 4 * threads;
    let mut columns = Columns::new(workload.columns.tweaks[..rows].to_vec());
    columns.prefixes[3 * rows - 1] = workload.prefixes[rows - 1];
    let find = move |_| {
        let find = |_| Scanner::default().find(&[&workload.keys], &columns.rows(0..rows));
        Ok(on_threads(threads, units, find).into_iter().collect::<Result<Vec<_>, _>>()?.concat())
    };
    let bytes = |all: &[Vec<Hit>]| Ok(numbers(all[0].iter().map(|hit| hit.row)));
    let ours = ours(Constant).batch().chunks(1, 1, find, bytes).weight(units * rows);

    let rows_each = rows / 4;
    let scan = move |_: &()| {
        let prefix_of = |tweak| prefix(&libsecp::x(&workload.wallet.first_output(tweak)));
        let unit = |_| {
            workload.points[..rows_each]
                .iter()
                .flat_map(|t| prefix_of(t).to_be_bytes())
                .collect::<Vec<_>>()
        };
        on_threads(threads, units, unit).concat()
    };
    let theirs = secp(Variable).each([()], scan, Vec::clone).weight(units * rows_each);
    Race::new(ours.expects(numbers(vec![rows - 1; units])))
        .peer(theirs.expects(workload.expected(rows_each).repeat(units)))
}
