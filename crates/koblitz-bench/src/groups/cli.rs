//! The `koblitz` command on CSV tables, from its start to its exit.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use koblitz::Backend;

use super::binary::{Binary, Scan};
use super::scan::GOALS;
use crate::data::table::{self, Table};
use crate::data::workload::{self, Workload};
use crate::harness::Timing::Constant;
use crate::harness::{Group, Label, Race, Suite, os};
use crate::peers::ours;
use crate::text::counted;

pub const GROUP: Group = Group {
    name: "cli",
    about: "the binary on CSV tables: start-up, a million rows, threads against processes (slow)",
    rows,
};

const START_UP: &str = "start-up: a whole scan of one row";
/// The part of a back end's goal in memory that it should keep end to end.
const KEPT: f64 = 0.75;

fn rows(suite: &mut Suite) -> Result<()> {
    let long = table::length(suite);
    let cores = os::cores();
    let long_name = |backend| format!("table of {}, {backend}", counted(long, "row"));
    let sizes = [5000, 50_000].into_iter().filter(|&rows| rows <= long);
    let threads_name = |rows| format!("{} on {}", counted(rows, "row"), counted(cores, "thread"));
    let mut names = vec![START_UP.into()];
    names.extend(Backend::available().map(long_name).chain(sizes.clone().map(threads_name)));
    let Some(binary) = Binary::find(suite, &names)? else { return Ok(()) };

    let workload = Workload::standard(workload::length(suite));
    let table = Table::of(long, workload);
    let csv = |range: Range<usize>| -> Result<PathBuf> {
        let path = binary.path(&format!("{}-{}.csv", range.start, range.end));
        if !path.exists() {
            table.write_csv(&path, range)?;
        }
        Ok(path)
    };
    // The table is cut into `parts`, and each part gets a process.
    let side = |label, rows: usize, parts: usize, threads| {
        let scan =
            |part| Ok(Scan::new(csv(rows * part / parts..rows * (part + 1) / parts)?, threads));
        let scans = (0..parts).map(scan).collect::<Result<_>>()?;
        anyhow::Ok(binary.side(label, scans, rows, table.expected(0..rows)))
    };

    suite.table("One process");
    suite.race(START_UP, || {
        let race = Race::new(side(ours(Constant), 1, 1, cores)?);
        Ok(race.then(|row, _| _ = row.goal("under 20 ms", row.ours.ns_per_op < 20e6)))
    })?;

    suite.table("One row, pinned to one core");
    for backend in Backend::available().filter(|&b| suite.wants(&long_name(b))).collect::<Vec<_>>()
    {
        let name = long_name(backend);
        let _core = os::OneCore::pin()?;
        let job = (Scan { backend, ..Scan::new(csv(0..long)?, 1) }, long, table.expected(0..long));
        let peers = vec![workload.short_baseline()];
        let Some(mut row) = binary.long_run(suite, &name, job, peers, 200.0)? else {
            return Ok(());
        };
        if let Some((_, goal)) = GOALS.iter().find(|goal| goal.0 == backend.name()) {
            row.goal_ratio(goal * KEPT);
        }
        row.chart = (backend == Backend::best())
            .then(|| format!("Scan of a CSV file, end to end, {backend}"));
        suite.add(row);
    }
    suite.skip_absent_backends(&format!("table of {}", counted(long, "row")));

    suite.table("One row, on all cores");
    for rows in sizes {
        suite.race(&threads_name(rows), || {
            let label = |how| Label::new(format!("koblitz, {how}"), Constant);
            Ok(Race::new(side(ours(Constant), rows, 1, cores)?.passes(if rows < 10_000 {
                21
            } else {
                1
            }))
            .peer(side(label("a process a core"), rows, cores, 1)?)
            .peer(side(label("one thread"), rows, 1, 1)?))
        })?;
    }
    Ok(())
}
