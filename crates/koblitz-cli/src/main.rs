//! The `koblitz` command: arguments, progress and printing.

mod args;
mod coin_scan;
mod commands;
mod gpu;
mod hints;
#[cfg(test)]
mod man_page;
mod output;
mod progress;
mod secrets;
mod signals;
mod summary;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use koblitz_chain::ErrorKind;

/// Finds silent payments (BIP-352) in Bitcoin blocks.
#[derive(Parser)]
#[command(name = "koblitz", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the payments to one or more wallets
    Scan(commands::scan::Args),
    /// List a wallet's unspent coins, and its balance
    Coins(commands::coins::Args),
    /// Follow a node or an index, and print an event for each change to a wallet
    Watch(commands::watch::Args),
    /// Print a transaction that moves a wallet's coins to an address
    Sweep(commands::sweep::Args),
    /// Print the watch-only descriptor of a phrase, a master key or a wallet file
    Wallet(commands::wallet::Args),
    /// Print the tweak and the taproot outputs of each transaction that can hold a payment
    Tweaks(commands::tweaks::Args),
    /// Say why a transaction did or did not pay a wallet
    Explain(commands::explain::Args),
    /// Build or extend an index, so that tweaks are computed only once
    Index(commands::index::Args),
    /// Check an index's checksums and its chain of block hashes
    Verify(commands::verify::Args),
    /// Serve an index to wallets over the Electrum and BlindBit protocols
    Serve(Box<commands::serve::Args>),
    /// Print a wallet's address
    Address(commands::address::Args),
    /// Show this machine's back ends and GPUs, or what an index holds
    Info(commands::info::Args),
    /// Print a completion script for a shell
    Completions(commands::completions::Args),
}

/// Exits as clap does, but never repeats a secret.
fn parse_arguments() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| {
        let message = error.render().to_string();
        let safe = summary::without_secrets(message.clone());
        if safe == message {
            error.exit();
        }
        safe.lines().for_each(summary::say);
        std::process::exit(error.exit_code())
    })
}

fn main() -> ExitCode {
    let result = match parse_arguments().command {
        Command::Scan(args) => commands::scan::run(args),
        Command::Coins(args) => commands::coins::run(args),
        Command::Watch(args) => commands::watch::run(args),
        Command::Sweep(args) => commands::sweep::run(args),
        Command::Wallet(args) => commands::wallet::run(args),
        Command::Tweaks(args) => commands::tweaks::run(args),
        Command::Explain(args) => commands::explain::run(args),
        Command::Index(args) => commands::index::run(args),
        Command::Verify(args) => commands::verify::run(args),
        Command::Serve(args) => commands::serve::run(*args),
        Command::Address(args) => commands::address::run(args),
        Command::Info(args) => commands::info::run(args),
        Command::Completions(args) => commands::completions::run(args, Cli::command()),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // Our reader has left, as `head` does. Shells report the same for a death by SIGPIPE.
        Err(error) if error.kind() == ErrorKind::Io(io::ErrorKind::BrokenPipe) => {
            ExitCode::from(141)
        }
        Err(error) => {
            let message = summary::without_secrets(error.describe(hints::flags));
            summary::say(&format!("error: {message}"));
            ExitCode::FAILURE
        }
    }
}
