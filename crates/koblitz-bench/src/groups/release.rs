//! The scan beside two other builds of koblitz: the release, and this tree without its assembly.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use koblitz::Backend;

use super::binary::target_folder;
use super::outside::Consumer;
use crate::data::crowd::{Crowd, SIZES};
use crate::data::workload::{self, Workload};
use crate::files::workspace;
use crate::harness::Timing::Constant;
use crate::harness::{Group, Label, Mode, Race, Suite, os, process};
use crate::peers::ours;
use crate::text::counted;

pub const GROUP: Group = Group {
    name: "release",
    about: "the scan beside the release, and without assembly (slow: it builds koblitz three times)",
    rows,
};

const COMMIT: &str = "f581e64";
/// The release's name as a peer.
pub const RELEASE: &str = "koblitz f581e64";
const PLAIN: &str = "koblitz, no assembly";

/// The speed over the release that a back end aims at, for each of [`SIZES`].
fn goals(backend: &str) -> [Option<f64>; 5] {
    match backend {
        "ifma512" => [Some(1.3), Some(1.6), Some(1.45), None, Some(1.85)],
        "avx512" => [Some(2.0), None, Some(2.0), None, Some(2.0)],
        "avx2" => [Some(1.2), Some(1.3), Some(1.2), None, Some(1.5)],
        _ => [None; 5],
    }
}

/// The release's source, from this checkout's history.
pub fn checkout() -> Result<PathBuf> {
    let folder = target_folder()?.join(format!("source-{COMMIT}"));
    let run = |git: &mut Command| {
        let output = process::spawn(git)?.wait_with_output()?;
        process::stdout(output).with_context(|| format!("cannot check out {COMMIT}"))
    };
    if !folder.exists() {
        run(Command::new("git").args(["clone", "-q", "-n"]).arg(workspace()).arg(&folder))?;
    }
    run(Command::new("git").current_dir(&folder).args(["checkout", "-q", COMMIT]))?;
    Ok(folder)
}

struct Builds {
    current: Consumer,
    plain: Consumer,
    release: Consumer,
}

impl Builds {
    fn new() -> Result<Self> {
        let plain = [("KOBLITZ_PLAIN_KERNELS", "1")];
        Ok(Self {
            current: Consumer::build("consumer", workspace(), &[])?,
            plain: Consumer::build("consumer-plain", workspace(), &plain)?,
            release: Consumer::build("consumer-release", &checkout()?, &[])?,
        })
    }

    fn race<'a>(&self, backend: &str, crowd: &Crowd) -> Result<Race<'a>> {
        // The release runs `avx2` on the CPUs that `avx512` is for.
        let old_backend = if backend == "avx512" { "avx2" } else { backend };
        let rows = crowd.rows();
        let label = |name| Label::new(name, Constant);
        Ok(Race::new(self.current.side(ours(Constant), backend, crowd, rows)?.passes(15))
            .peer(self.release.side(label(RELEASE), old_backend, crowd, rows)?)
            .peer(self.plain.side(label(PLAIN), backend, crowd, rows)?))
    }
}

fn rows(suite: &mut Suite) -> Result<()> {
    if suite.settings.mode != Mode::Full {
        suite.skip("every row", "only a full run builds the other sides");
        return Ok(());
    }
    let length = workload::length(suite);
    let mut builds = None;
    suite.table("One row for one wallet, pinned to one core");
    for backend in Backend::available().map(Backend::name).filter(|&name| name != "portable") {
        for (wallets, goal) in SIZES.into_iter().zip(goals(backend)) {
            let name = format!("{backend} for {}", counted(wallets, "wallet"));
            if !suite.wants(&name) {
                continue;
            }
            let builds = match &builds {
                Some(builds) => builds,
                None => &*builds.insert(Builds::new()?),
            };
            let _core = os::OneCore::pin()?;
            let rows = Crowd::rows_for(wallets).min(length);
            let crowd = Crowd::new(Workload::standard(length), wallets, rows);
            suite.race(&name, || {
                let race = builds.race(backend, &crowd)?;
                Ok(race.then(move |row, _| _ = goal.map(|goal| row.goal_over(RELEASE, goal))))
            })?;
        }
    }
    Ok(())
}
