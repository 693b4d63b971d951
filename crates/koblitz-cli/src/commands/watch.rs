//! `koblitz watch`

use koblitz_chain::{ErrorKind, Result};
use koblitz_wallet::Notice;

use crate::coin_scan::{CoinArgs, WalletArgs};
use crate::gpu::Accelerator;
use crate::output::print;
use crate::progress::Bar;
use crate::signals::cancel_on_signal;
use crate::summary::note;

#[derive(clap::Args)]
#[command(mut_arg("state", |arg| arg.required(true)))]
pub struct Args {
    #[command(flatten)]
    wallets: WalletArgs,
    #[command(flatten)]
    scan: CoinArgs,
    /// First replay the events from number N + 1 on [default: print only new ones]
    #[arg(long, value_name = "N")]
    after: Option<u64>,
}

pub fn run(args: Args) -> Result<()> {
    match follow(&args) {
        Err(error) if error.kind() == ErrorKind::Cancelled => Ok(()),
        result => result,
    }
}

fn follow(args: &Args) -> Result<()> {
    let cancel = cancel_on_signal()?;
    let wallets = args.wallets.load()?;
    let source = &args.scan.source;
    // It shows the first scan, which may be long.
    let bar = Bar::new();
    let job = Accelerator::open(source.hardware(), &bar)?.attach(source.cpu_job()).cancel(cancel);
    let scan = args.scan.scan(job, &wallets.all);
    let mut watch = scan.watch(&source.options(), source.location(), args.after)?;
    let mut events = watch.poll(|notice| match notice {
        Notice::Progress(progress) => bar.update(progress),
        Notice::Note(text) => bar.suspend(|| note(text)),
        _ => {}
    })?;
    drop(bar);

    let names = wallets.names();
    loop {
        // A line at a time, since a pipe takes a short write whole or not at all.
        events.iter().try_for_each(|event| print(&(event.to_json(&names) + "\n")))?;
        events = watch.wait(|notice| {
            if let Notice::Note(text) = notice {
                note(text);
            }
        })?;
        if events.is_empty() {
            return Ok(());
        }
    }
}
