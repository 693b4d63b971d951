//! Runs the real `koblitz` command, for the groups that measure it end to end.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use koblitz::Backend;
use koblitz_chain::{Job, NamedWallet, Source};
use tempfile::TempDir;

use crate::data::block::column;
use crate::data::workload::Workload;
use crate::harness::Timing::Constant;
use crate::harness::process::{self, Task};
use crate::harness::{Label, Mode, Record, Side, Suite};
use crate::peers::{libsecp, ours};
use crate::text::figure;

/// The folder that Cargo builds into.
pub fn target_folder() -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    Ok(program.ancestors().nth(2).context("this program is not in a target folder")?.into())
}

/// Builds a package with the release profile and whatever flags the environment holds.
pub fn cargo_build(manifest: &Path, package: &str, target: &Path) -> Result<()> {
    cargo_build_with(manifest, package, target, &[])
}

/// The same, with these variables added to the environment.
pub fn cargo_build_with(
    manifest: &Path,
    package: &str,
    target: &Path,
    variables: &[(&str, &str)],
) -> Result<()> {
    eprintln!("Building {package}");
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.envs(variables.iter().copied());
    cargo.args(["build", "--release", "--quiet", "-p", package, "--manifest-path"]).arg(manifest);
    let output = process::spawn(cargo.arg("--target-dir").arg(target))?.wait_with_output()?;
    process::stdout(output).map(drop).with_context(|| format!("cannot build {package}"))
}

fn output_keys(csv: &[u8]) -> Result<Vec<u8>> {
    column(csv, "output_key")
}

/// The binary, and a scratch folder with the standard wallet in it.
pub struct Binary {
    pub program: PathBuf,
    folder: TempDir,
    is_profiled: bool,
}

/// One `koblitz scan`.
#[derive(Clone)]
pub struct Scan {
    pub source: PathBuf,
    pub threads: usize,
    pub backend: Backend,
    pub heights: Option<(u32, u32)>,
}

impl Scan {
    pub fn new(source: PathBuf, threads: usize) -> Self {
        Self { source, threads, backend: Backend::best(), heights: None }
    }
}

impl Binary {
    /// `None` if no row is wanted, or if the rows had to be skipped.
    pub fn find(suite: &mut Suite, rows: &[String]) -> Result<Option<Self>> {
        if !rows.iter().any(|row| suite.wants(row)) {
            return Ok(None);
        }
        let name = format!("release/koblitz{}", std::env::consts::EXE_SUFFIX);
        let program = suite.settings.binary.clone().unwrap_or(target_folder()?.join(name));
        match (&suite.settings.binary, suite.settings.mode) {
            (None, Mode::Full) => {
                cargo_build(
                    &crate::files::workspace().join("Cargo.toml"),
                    "koblitz-cli",
                    &target_folder()?,
                )?;
            }
            (None, Mode::Quick) if !program.exists() => {
                let reason =
                    "--quick builds nothing: run `cargo build --release`, or give --binary";
                rows.iter().for_each(|row| suite.skip(row, reason));
                return Ok(None);
            }
            _ => {}
        }
        let is_profiled = suite.settings.mode == Mode::Profile;
        let binary = Self { program, folder: TempDir::new()?, is_profiled };
        let wallet = &Workload::standard(crate::data::workload::length(suite)).wallet;
        let json = serde_json::json!({
            "scan_priv_key": const_hex::encode(wallet.scan),
            "spend_pub_key": const_hex::encode(libsecp::serialize(&wallet.spend)),
        });
        crate::files::write(&binary.path("wallet.json"), json.to_string())?;
        Ok(Some(binary))
    }

    /// A place in the scratch folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self, scan: &Scan) -> Command {
        let mut command = Command::new(&self.program);
        command.args(["scan", "--format", "csv", "--backend", scan.backend.name(), "--wallet"]);
        command.arg(self.path("wallet.json")).arg(&scan.source);
        command.arg(format!("--threads={}", scan.threads));
        if let Some((from, to)) = scan.heights {
            command.args([format!("--from={from}"), format!("--to={to}")]);
        }
        command
    }

    /// The library call behind the command, where the profiler can see it.
    fn scan_here(&self, scan: &Scan) -> Result<Vec<u8>> {
        let mut job = Job::new().threads(scan.threads).backend(scan.backend);
        if let Some((from, to)) = scan.heights {
            job = job.from_height(from).to_height(to);
        }
        let wallet = NamedWallet::from_file(self.path("wallet.json"), [])?;
        job.scan(&mut Source::open(&scan.source)?, &[wallet], |_, _| Ok(()))?;
        Ok(vec![])
    }

    /// Runs the scans at once, each in its own process. Together they cover `rows` rows.
    pub fn side(&self, label: Label, scans: Vec<Scan>, rows: usize, expected: Vec<u8>) -> Side<'_> {
        let run = move |_| {
            if self.is_profiled {
                return Ok(vec![self.scan_here(&scans[0])?]);
            }
            let children = scans.iter().map(|scan| process::spawn(&mut self.command(scan)));
            let children = children.collect::<Result<Vec<_>>>()?.into_iter();
            children.map(|child| process::stdout(child.wait_with_output()?)).collect()
        };
        let keys = |all: &[Vec<Vec<u8>>]| {
            Ok(all[0].iter().map(|csv| output_keys(csv)).collect::<Result<Vec<_>>>()?.concat())
        };
        label.batch().chunks(rows, rows, run, keys).expects(expected).outside()
    }

    /// One long run beside the peers, with its peak memory against a goal in megabytes.
    pub fn long_run(
        &self,
        suite: &mut Suite,
        name: &str,
        (scan, rows, expected): (Scan, usize, Vec<u8>),
        peers: Vec<Side>,
        megabytes: f64,
    ) -> Result<Option<Record>> {
        suite.step(name, |suite| {
            if self.is_profiled {
                let side = self.side(ours(Constant), vec![scan], rows, expected);
                return suite.measure(name, vec![side]).map(|_| None);
            }
            let label = ours(Constant).batch();
            let command = self.command(&scan);
            let task = Task {
                label,
                command,
                operations: rows,
                results: output_keys,
                expected: &expected,
            };
            let run = process::run(task, peers, &suite.settings)?;
            let mut record = Record::new(name, run.ours, &run.peers);
            if let Some(peak) = run.peak_bytes.map(|bytes| bytes as f64 / 1e6) {
                record.note(format!("peak memory {} MB", figure(peak)));
                record.goal(&format!("under {megabytes} MB"), peak < megabytes);
            }
            Ok(Some(record))
        })
    }
}
