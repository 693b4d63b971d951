//! The `koblitz` command on long indexes, beside the same scan in memory.

use std::path::PathBuf;

use anyhow::Result;
use koblitz::silent_payments::{Matcher, Scanner, Wallet};
use koblitz_chain::{Index, IndexWriter, Job, Source};

use super::binary::{Binary, Scan};
use super::scan::{call_rows, on_threads};
use crate::data::numbers;
use crate::data::table::{self, Table};
use crate::data::workload::{self, Columns, Workload};
use crate::harness::Timing::Constant;
use crate::harness::{Group, Label, Race, Side, Suite, os};
use crate::peers::ours;
use crate::text::{counted, figure};

pub const GROUP: Group = Group {
    name: "index",
    about: "the binary on indexes of one and ten million rows (slow; 1.7 GB of scratch space)",
    rows,
};

const IN_MEMORY: &str = "koblitz, in memory";

fn build(table: &'static Table, folder: PathBuf, rows: usize) -> Result<Index> {
    let batch = move |start| Ok(table.batch(start..rows.min(start + 4096)));
    let mut source = Source::from_batches((0..rows).step_by(4096).map(batch));
    IndexWriter::open(&folder)?.update(&mut source, &Job::new(), |_| {})?;
    Ok(Index::open(folder)?)
}

/// The first stage alone, with the change label as the command has it, on parsed rows.
fn in_memory(workload: &Workload, threads: usize) -> Result<Side<'_>> {
    let keys = &workload.keys;
    let wallet = Wallet::new(keys.scan_key().clone(), keys.spend_key(), [])?;
    let rows = call_rows().min(workload.len());
    let units = 2 * threads;
    let mut columns = Columns::new(workload.columns.tweaks[..rows].to_vec());
    columns.prefixes[0] = workload.prefixes[0];
    let run = move |(): &()| {
        on_threads(threads, units, |_| {
            Scanner::default().find(&[wallet.keys()], &columns.rows(0..rows))
        })
    };
    let side = Label::new(IN_MEMORY, Constant)
        .batch()
        .each([()], run, |all| numbers(all.iter().flatten().flatten().map(|hit| hit.row)));
    Ok(side.weight(units * rows).expects(numbers(vec![0; units])))
}

fn rows(suite: &mut Suite) -> Result<()> {
    let short = table::length(suite);
    let cores = os::cores();
    let name = |rows| format!("index of {}", counted(rows, "row"));
    let range_name = format!("ten heights of the {}", name(10 * short));
    let Some(binary) = Binary::find(suite, &[name(short), name(10 * short), range_name.clone()])?
    else {
        return Ok(());
    };
    let workload = Workload::standard(workload::length(suite));
    let table = Table::of(short, workload);
    let index = |rows: usize| {
        let folder = binary.path(&format!("index-{rows}"));
        let index = if folder.exists() {
            Index::open(&folder)?
        } else {
            build(table, folder.clone(), rows)?
        };
        anyhow::Ok((Scan::new(folder, cores), index.bytes() as f64 / rows as f64))
    };

    suite.table("One row, on all cores");
    let mut short_time = None;
    for rows in [short, 10 * short] {
        if !suite.wants(&name(rows)) {
            continue;
        }
        let (scan, row_bytes) = suite.step(&name(rows), |_| index(rows))?;
        let job = (scan, rows, table.expected(0..rows));
        let peers = vec![in_memory(workload, cores)?];
        let Some(mut row) = binary.long_run(suite, &name(rows), job, peers, 300.0)? else {
            return Ok(());
        };
        row.goal_cost(IN_MEMORY, 1.1).note(format!("{} bytes a row", figure(row_bytes)));
        let time = row.ours.ns_per_op * rows as f64;
        if let Some(before) = short_time.replace(time) {
            row.note(format!("ten times the rows took {} times as long", figure(time / before)));
        }
        suite.add(row);
    }
    suite.race(&range_name, || {
        let from = Table::height(5 * short);
        let scan = index(10 * short)?.0;
        let rows = Table::rows_at(from..from + 10);
        let scan = Scan { heights: Some((from, from + 9)), ..scan };
        let ours = binary.side(ours(Constant), vec![scan], rows.len(), table.expected(rows));
        Ok(Race::new(ours).peer(in_memory(workload, cores)?).note("with start-up"))
    })
}
