//! The scan in a separate crate that has Cargo's default release profile and none of our settings.

use anyhow::Result;
use koblitz::Backend;

use super::outside::Consumer;
use super::scan::call_rows;
use crate::data::crowd::Crowd;
use crate::data::workload::{self, Workload};
use crate::files::workspace;
use crate::harness::Timing::Constant;
use crate::harness::{Group, Label, Mode, Race, Suite, os};
use crate::peers::ours;

pub const GROUP: Group = Group {
    name: "consumer",
    about: "the scan in a crate outside the workspace (slow: it builds koblitz again)",
    rows,
};

const NAME: &str = "standard workload in a separate crate";
const SUITE: &str = "koblitz, in this suite";

fn rows(suite: &mut Suite) -> Result<()> {
    if suite.is_quick() {
        suite.skip(NAME, "--quick builds nothing");
        return Ok(());
    }
    let length = workload::length(suite);
    let is_profiled = suite.settings.mode == Mode::Profile;
    let mut core = None;
    suite.table("One row, pinned to one core");
    suite.race(NAME, || {
        let workload = Workload::standard(length);
        let size = call_rows().min(length);
        let mut here = workload.side(Backend::best(), length, size);
        if is_profiled {
            return Ok(Race::new(here));
        }
        here.label = Label::new(SUITE, Constant).batch();
        let consumer = Consumer::build("consumer", workspace(), &[])?;
        core = Some(os::OneCore::pin()?);
        let crowd = Crowd::new(workload, 1, length);
        let there = consumer.side(ours(Constant), Backend::best().name(), &crowd, size)?;
        Ok(Race::new(there.passes(11))
            .peer(workload.short_baseline())
            .peer(here)
            .then(|row, _| _ = row.goal_cost(SUITE, 1.05)))
    })
}
