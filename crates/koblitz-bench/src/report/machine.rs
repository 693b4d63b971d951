//! Where and how the figures were taken.

use std::fmt;
use std::process::Command;

use koblitz::Backend;

use crate::harness::{Record, os};

pub struct Machine {
    /// The CPU's name in results, which tells it from all others.
    pub cpu: String,
    /// What the CPU calls itself.
    model: String,
    commit: String,
    system: String,
    is_quick: bool,
}

fn output_of(program: &str, args: &[&str]) -> Option<String> {
    let output = Command::new(program).args(args).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

fn cpu() -> Option<String> {
    let Ok(info) = std::fs::read_to_string("/proc/cpuinfo") else {
        return output_of("sysctl", &["-n", "machdep.cpu.brand_string"]);
    };
    let (_, name) = info.lines().find(|line| line.starts_with("model name"))?.split_once(':')?;
    Some(name.trim().into())
}

/// The checkout's commit, with a mark if its code has changed since.
fn commit() -> Option<String> {
    let root = crate::files::workspace().to_str()?;
    let commit = output_of("git", &["-C", root, "rev-parse", "--short=7", "HEAD"])?;
    let changes = output_of("git", &["-C", root, "status", "--short", "crates", "Cargo.lock"])?;
    Some(if changes.is_empty() { commit } else { commit + " with changes" })
}

impl Machine {
    pub fn describe(name: Option<String>, is_quick: bool) -> Self {
        // A distribution's suffix can name the host, and tells a reader nothing.
        let system = output_of("uname", &["-sr"]).unwrap_or(std::env::consts::OS.into());
        let system = system.split(['-', '+']).next().unwrap_or_default().into();
        let model = cpu().unwrap_or(std::env::consts::ARCH.into());
        let commit = commit().unwrap_or("unknown".into());
        Self { cpu: name.unwrap_or(model.clone()), model, commit, system, is_quick }
    }

    /// Marks a row as measured here.
    pub fn sign(&self, record: &mut Record) {
        record.cpu = self.cpu.clone();
        record.commit = self.commit.clone();
        record.machine = self.to_string();
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let features: Vec<_> = Backend::cpu_features().filter(|f| f.1).map(|f| f.0).collect();
        let cores = crate::text::counted(os::cores(), "logical core");
        write!(f, "{} ({cores}; {}), {}. ", self.model, features.join(" "), self.system)?;
        write!(f, "Built by {}. Peers: {}.", env!("BENCH_BUILD"), env!("BENCH_PEERS"))?;
        if self.is_quick || cfg!(debug_assertions) {
            f.write_str(" THIS IS A QUICK OR DEBUG RUN: ITS TIMES MEAN LITTLE.")?;
        }
        Ok(())
    }
}
