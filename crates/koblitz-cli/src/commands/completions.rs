//! `koblitz completions`

use clap_complete::Shell;
use koblitz_chain::Result;

use crate::output::print;

#[derive(clap::Args)]
pub struct Args {
    /// The shell to write for
    shell: Shell,
}

pub fn run(args: Args, mut command: clap::Command) -> Result<()> {
    let mut script = vec![];
    clap_complete::generate(args.shell, &mut command, "koblitz", &mut script);
    print(&String::from_utf8_lossy(&script))
}
