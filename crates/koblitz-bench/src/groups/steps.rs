//! Where a row's time goes. koblitz's figures come from a clock inside its real pipeline.

use std::cell::RefCell;
use std::time::Instant;

use anyhow::Result;
use koblitz::Backend;
use koblitz::internals::{STAGES, find_in_stages};
use koblitz::silent_payments::{Rows, Scanner};

use crate::data::workload::{self, TARGETS, Workload};
use crate::harness::Timing::{Constant, Variable};
use crate::harness::{Group, Measured, Record, Samples, Side, Suite, Timing};
use crate::peers::scan::{SHARED_SECRET, hash_input, prefix};
use crate::peers::{libsecp, ours, secp};
use crate::text::time;

pub const GROUP: Group =
    Group { name: "steps", about: "the steps of a scanned row, and their sum", rows };

const POINTS: usize = 1000;
/// Each of koblitz's stages, with the steps of libsecp256k1 that it does in one go.
const STEPS: [(&str, Timing, &[&str]); STAGES.len()] = [
    ("curve check", Variable, &[]),
    ("k·P", Constant, &["k·P"]),
    ("first serialisation and tagged hash", Constant, &["serialisation", "hash"]),
    ("k·G and addition", Variable, &["k·G", "addition"]),
    ("second serialisation and prefix match", Variable, &["serialisation", "match"]),
];
const SUM: &str = "sum of the steps";
const WHOLE: &str = "whole row";

/// libsecp256k1's seven steps. Each runs on the results of the one before, and must give the
/// inputs of the one after; the last gives the published prefixes.
fn their_steps(workload: &Workload, points: usize) -> Vec<Side<'_>> {
    fn step<'a, I: Clone + 'a, O: 'a, B: AsRef<[u8]>>(
        sides: &mut Vec<Side<'a>>,
        timing: Timing,
        inputs: &[I],
        run: impl Fn(&I) -> O + 'a,
        bytes: impl Fn(&O) -> B + 'a,
    ) -> Vec<O> {
        let outputs: Vec<_> = inputs.iter().map(&run).collect();
        let expected = outputs.iter().flat_map(|output| bytes(output).as_ref().to_vec()).collect();
        sides.push(secp(timing).each(inputs.to_vec(), run, bytes).expects(expected));
        outputs
    }
    let wallet = &workload.wallet;
    let mut all = vec![];
    let sides = &mut all;
    let key = libsecp::serialize;
    let multiply = |tweak: &_| libsecp::tweak_mul(tweak, &wallet.scan);
    let shared = step(sides, Variable, &workload.points[..points], multiply, key);
    let shared = step(sides, Variable, &shared, key, |bytes| *bytes);
    let hash = |shared: &_| libsecp::tagged_hash(SHARED_SECRET, &hash_input(shared, 0));
    let hashes = step(sides, Constant, &shared, hash, |hash| *hash);
    let offsets = step(sides, Constant, &hashes, libsecp::public_key, key);
    let keys = step(sides, Constant, &offsets, |offset| libsecp::add(offset, &wallet.spend), key);
    let keys = step(sides, Variable, &keys, key, |bytes| *bytes);
    let compare = |key: &[u8; 33]| Some(prefix(&key[1..])).filter(|p| !TARGETS.contains(p));
    let last = secp(Variable).each(keys, compare, |miss| miss.unwrap_or(0).to_be_bytes());
    all.push(last.expects(workload.expected(points)));
    all
}

/// Adds each statistic up.
fn sum(parts: &[Measured]) -> Measured {
    let total = |field: fn(&Measured) -> f64| parts.iter().map(field).sum();
    Measured {
        ns_per_op: total(|part| part.ns_per_op),
        min_ns: total(|part| part.min_ns),
        mean_ns: total(|part| part.mean_ns),
        max_ns: total(|part| part.max_ns),
        ..parts[0].clone()
    }
}

fn rows(suite: &mut Suite) -> Result<()> {
    let mut names = STEPS.iter().map(|step| step.0).chain([SUM, WHOLE]);
    let Some(name) = names.find(|name| suite.wants(name)) else { return Ok(()) };
    suite.table("One row, on the best back end");
    suite.step(name, measure)
}

fn measure(suite: &mut Suite) -> Result<()> {
    let workload = Workload::standard(workload::length(suite));
    let points = POINTS.min(workload.len());
    let stages = RefCell::new(vec![vec![]; STAGES.len()]);
    let clocked = |rows: &Rows| {
        let mut times = [0.0; STAGES.len()];
        let mut last = Instant::now();
        let hits = find_in_stages(&Scanner::default(), &[&workload.keys], rows, &mut |stage| {
            let at = STAGES.iter().position(|&name| name == stage).expect("a listed stage");
            times[at] += last.elapsed().as_nanos() as f64 / points as f64;
            last = Instant::now();
        })?;
        if hits.is_empty() {
            stages.borrow_mut().iter_mut().zip(times).for_each(|(all, time)| all.push(time));
        }
        Ok(hits)
    };
    let mut sides = vec![
        workload.side(Backend::best(), points, points).passes(21),
        workload.baseline(points),
        workload.side_with(ours(Constant).batch(), points, points, clocked),
    ];
    sides.extend(their_steps(workload, points));
    let Some(measured) = suite.measure(WHOLE, sides)? else { return Ok(()) };
    let ([whole, their_whole, _], their_steps) = measured.split_first_chunk().expect("ten sides");

    let mut records = vec![];
    let mut our_steps = vec![];
    let mut theirs = their_steps;
    for ((name, timing, parts), times) in STEPS.into_iter().zip(stages.take()) {
        let step = Measured::new(ours(timing).batch(), &Samples::new(times));
        let peers = theirs.split_off(..parts.len()).expect("seven steps");
        let peer = (!peers.is_empty()).then(|| sum(peers));
        let mut record = Record::new(name, step.clone(), peer.as_slice());
        if parts.len() > 1 {
            let part = |at: usize| format!("{} {}", parts[at], time(peers[at].ns_per_op));
            record.note(format!("libsecp256k1: {}, {}", part(0), part(1)));
        }
        records.push(record);
        our_steps.push(step);
    }
    let ours = Measured { label: whole.label.clone(), ..sum(&our_steps) };
    let theirs = sum(their_steps);
    let gap = |sum: &Measured, whole: &Measured| (sum.ns_per_op / whole.ns_per_op - 1.0) * 100.0;
    let our_gap = gap(&ours, whole);
    let their_gap = gap(&theirs, their_whole);
    let mut total = Record::new(SUM, ours, &[theirs]);
    total.note(format!("from the whole: koblitz {our_gap:+.1}%, libsecp256k1 {their_gap:+.1}%"));
    records.extend([total, Record::new(WHOLE, whole.clone(), std::slice::from_ref(their_whole))]);
    records.retain(|record| suite.wants(&record.name));
    records.into_iter().for_each(|record| suite.add(record));
    Ok(())
}
