//! `koblitz completions`

use clap::CommandFactory;
use clap_complete::Shell;
use koblitz_chain::Result;

use crate::output::print;

#[derive(clap::Args)]
pub struct Args {
    /// The shell to write for
    shell: Shell,
}

pub fn run(args: Args) -> Result<()> {
    let mut script = vec![];
    clap_complete::generate(args.shell, &mut crate::Cli::command(), "koblitz", &mut script);
    print(&String::from_utf8_lossy(&script))
}
