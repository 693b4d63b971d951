//! The rows of the `limit` group.

use anyhow::{Result, ensure};
use koblitz::Backend;
use koblitz::silent_payments::{Matcher, Scanner};

use super::counter;
use super::multiplier::{Multiplier, PER_TURN};
use crate::data::workload::{self, Workload};
use crate::groups::scan::call_rows;
use crate::harness::Timing::Constant;
use crate::harness::{Label, Race, Record, Side, Suite};
use crate::text::{figure, time};

const TURNS: u64 = 10_000;

fn throughput(multiplier: Multiplier) -> Side<'static> {
    let run = move |turns: &u64| multiplier.run(*turns);
    let side = Label::new("this CPU", Constant).each([TURNS], run, |result| result.to_be_bytes());
    side.weight(TURNS as usize * PER_TURN).expects(multiplier.expected(TURNS).to_be_bytes().into())
}

pub fn rows(suite: &mut Suite) -> Result<()> {
    suite.table("One instruction");
    for backend in Backend::available() {
        let Some(multiplier) = Multiplier::of(backend) else { continue };
        suite.race(&format!("{}, the multiplier of {backend}", multiplier.name()), || {
            counter::check(multiplier)?;
            Ok(Race::new(throughput(multiplier)))
        })?;
    }

    let name = format!("scan against the limit, {}", Backend::best());
    suite.table("One row");
    match Multiplier::of(Backend::best()) {
        None => suite.skip(&name, "this CPU has none of IFMA, AVX2 and MULX"),
        Some(_) if suite.is_quick() => suite.skip(&name, "counting is too slow for --quick"),
        Some(multiplier) if suite.wants(&name) => {
            suite.step(&name, |s| scan(s, &name, multiplier))?
        }
        Some(_) => {}
    }
    Ok(())
}

fn scan(suite: &mut Suite, name: &str, multiplier: Multiplier) -> Result<()> {
    let workload = Workload::standard(workload::length(suite));
    let backend = Backend::best();
    let rows = call_rows().min(workload.len());
    let sides = vec![workload.side(backend, rows, rows).passes(31), throughput(multiplier)];
    let Some(measured) = suite.measure(name, sides)? else { return Ok(()) };

    // A second vector of rows adds a row's own work, without what a whole batch does once.
    counter::check(multiplier)?;
    let lanes = backend.lanes();
    let count = counter::extra(multiplier, lanes, |rows| {
        std::hint::black_box(
            Scanner::default().find(&[&workload.keys], &workload.columns.rows(0..rows)).ok(),
        );
    });
    ensure!(count.multiplications > 0, "the scan executed no {}", multiplier.name());
    let [all, multiplications] =
        [count.instructions, count.multiplications].map(|n| n as f64 / lanes as f64);

    let (scan, instruction) = (&measured[0], &measured[1]);
    let limit = multiplications * instruction.ns_per_op;
    let mut record = Record::new(name, scan.clone(), &[]);
    record.note(format!(
        "{} instructions, of which {} multiply",
        figure(all),
        figure(multiplications)
    ));
    record.note(format!("at {} each, the limit is {}", time(instruction.ns_per_op), time(limit)));
    record.note(format!("the scan runs at {:.0}% of it", 100.0 * limit / scan.ns_per_op));
    suite.add(record);
    Ok(())
}
