//! The scan in a separate crate that has Cargo's default release profile and none of our settings.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use koblitz::Backend;

use super::binary::{cargo_build, target_folder};
use super::scan::call_rows;
use crate::data::workload::{self, Workload};
use crate::harness::Timing::Constant;
use crate::harness::process::{Running, spawn};
use crate::harness::{Group, Label, Mode, Race, Side, Suite, os};
use crate::peers::{libsecp, ours};
use crate::{workspace, write};

pub const GROUP: Group = Group {
    name: "consumer",
    about: "the scan in a crate outside the workspace (slow: it builds koblitz again)",
    rows,
};

const NAME: &str = "standard workload in a separate crate";
const SUITE: &str = "koblitz, in this suite";

/// Builds `examples/consumer.rs` as a package of its own.
fn build() -> Result<PathBuf> {
    let quoted = |path: &str| serde_json::to_string(&workspace().join(path));
    let (source, core) =
        (quoted("crates/koblitz-bench/examples/consumer.rs")?, quoted("crates/koblitz")?);
    let folder = target_folder()?.join("consumer");
    let manifest = format!(
        "[package]\nname = \"consumer\"\nedition = \"2024\"\n\n[workspace]\n\n\
         [[bin]]\nname = \"consumer\"\npath = {source}\n\n\
         [dependencies]\nkoblitz = {{ path = {core} }}\n"
    );
    std::fs::create_dir_all(&folder)?;
    write(&folder.join("Cargo.toml"), manifest)?;
    std::fs::copy(workspace().join("Cargo.lock"), folder.join("Cargo.lock"))?;
    cargo_build(&folder.join("Cargo.toml"), "consumer", &folder)?;
    Ok(folder.join("release/consumer"))
}

/// Each call asks the other process for one batch. The last row of each batch is made to hit.
fn remote(program: PathBuf, workload: &Workload, rows: usize, size: usize) -> Result<Side<'_>> {
    let mut child = Running(spawn(Command::new(program).stdin(Stdio::piped()))?);
    let mut requests = child.0.stdin.take().expect("piped");
    let mut replies = BufReader::new(child.0.stdout.take().expect("piped")).lines();
    let mut prefixes = workload.columns.prefixes.clone();
    let paid = (size - 1..rows).step_by(size);
    paid.clone().for_each(|row| prefixes[3 * row] = workload.prefixes[row]);

    requests.write_all(&workload.wallet.scan)?;
    requests.write_all(&libsecp::serialize(&workload.wallet.spend))?;
    requests.write_all(&(rows as u32).to_le_bytes())?;
    requests.write_all(workload.columns.tweaks[..rows].as_flattened())?;
    requests.write_all(
        &prefixes[..3 * rows].iter().flat_map(|p| p.to_le_bytes()).collect::<Vec<_>>(),
    )?;

    let run = move |range: std::ops::Range<usize>| {
        let _alive = &child;
        requests
            .write_all([range.start, range.end].map(|n| (n as u32).to_le_bytes()).as_flattened())?;
        Ok(replies.next().context("the consumer ended")??)
    };
    let side = ours(Constant).batch().chunks(rows, size, run, |all| Ok(all.concat().into()));
    Ok(side.expects(paid.map(|row| format!("{row} ")).collect::<String>().into()).outside())
}

fn rows(suite: &mut Suite) -> Result<()> {
    if suite.is_quick() {
        suite.skip(NAME, "--quick builds nothing");
        return Ok(());
    }
    let (length, is_profiled) = (workload::length(suite), suite.settings.mode == Mode::Profile);
    let mut core = None;
    suite.table("One row, pinned to one core");
    suite.race(NAME, || {
        let (workload, size) = (Workload::standard(length), call_rows().min(length));
        let mut here = workload.side(Backend::best(), length, size);
        if is_profiled {
            return Ok(Race::new(here));
        }
        here.label = Label::new(SUITE, Constant).batch();
        let program = build()?;
        core = Some(os::OneCore::pin()?);
        Ok(Race::new(remote(program, workload, length, size)?.passes(11))
            .peer(workload.short_baseline())
            .peer(here)
            .then(|row, _| _ = row.goal_cost(SUITE, 1.05)))
    })
}
