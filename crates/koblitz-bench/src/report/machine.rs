//! Where and how the figures were taken.

use std::fmt;
use std::process::Command;

use koblitz::Backend;

use crate::harness::os;

pub struct Machine {
    pub cpu: String,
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

impl Machine {
    pub fn describe(is_quick: bool) -> Self {
        // A distribution's suffix can name the host, and tells a reader nothing.
        let system = output_of("uname", &["-sr"]).unwrap_or(std::env::consts::OS.into());
        let system = system.split(['-', '+']).next().unwrap_or_default().into();
        Self { cpu: cpu().unwrap_or(std::env::consts::ARCH.into()), system, is_quick }
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let features: Vec<_> = Backend::cpu_features().filter(|f| f.1).map(|f| f.0).collect();
        let cores = super::text::counted(os::cores(), "logical core");
        write!(f, "{} ({cores}; {}), {}. ", self.cpu, features.join(" "), self.system)?;
        write!(f, "Built by {}. Peers: {}.", env!("BENCH_BUILD"), env!("BENCH_PEERS"))?;
        if self.is_quick || cfg!(debug_assertions) {
            f.write_str(" THIS IS A QUICK OR DEBUG RUN: ITS TIMES MEAN LITTLE.")?;
        }
        Ok(())
    }
}
