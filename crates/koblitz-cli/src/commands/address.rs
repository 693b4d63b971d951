//! `koblitz address`

use std::ops::RangeInclusive;
use std::path::PathBuf;

use koblitz::silent_payments::Network;
use koblitz_chain::{Error, ErrorKind, NamedWallet, Result};

use crate::output::print;
use crate::summary::{note, note_spending_keys};

#[derive(clap::Args)]
pub struct Args {
    /// A wallet file: sp(...) descriptors, an spscan key, or a wallet's JSON or TOML
    #[arg(long, value_name = "FILE")]
    wallet: PathBuf,
    /// Print the address with this label
    #[arg(long, value_name = "N")]
    label: Option<u32>,
    /// Print the addresses with the labels A to B, one to a line
    #[arg(long, value_name = "A-B", value_parser = parse_range, conflicts_with = "label")]
    labels: Option<RangeInclusive<u32>>,
    /// mainnet, testnet3, testnet4, signet or regtest [default: the wallet file's]
    #[arg(long, value_name = "NAME")]
    network: Option<koblitz_chain::Network>,
    /// Print a regtest address that starts with sprt, as Sparrow does, instead of tsp
    #[arg(long)]
    sprt: bool,
}

pub fn run(args: Args) -> Result<()> {
    let labels = args.label.map(|label| label..=label).or(args.labels);
    let named = NamedWallet::from_file(&args.wallet, labels.clone().into_iter().flatten())?;
    note_spending_keys(std::slice::from_ref(&named));
    let network = match (args.sprt, args.network) {
        (true, None | Some(koblitz_chain::Network::Regtest)) => Some(Network::Regtest),
        (true, Some(other)) => {
            let cause = format!("--sprt is for regtest, not {other}");
            return Err(Error::new(ErrorKind::Mismatch, cause));
        }
        (false, chosen) => chosen.map(koblitz_chain::Network::addresses).or(named.network()),
    };
    let network = network.unwrap_or_else(|| {
        note("the wallet file names no network, so this address is for mainnet; see --network");
        Network::Mainnet
    });
    let is_main = |network| network == Network::Mainnet;
    if named.network().is_some_and(|own| is_main(own) != is_main(network)) {
        note("the wallet file is for another network than this address");
    }
    let Some(labels) = labels else {
        return print(&format!("{}\n", named.wallet().address(network)));
    };

    let (first, last) = labels.clone().into_inner();
    if first == 0 {
        note("label 0 marks change: never give its address to anyone");
    }
    if named.has_added_labels() {
        let (lacking, these) = match first == last {
            true => (format!("label {last}. Add it"), "this address"),
            false => (format!("some of the labels {first} to {last}. Add them"), "their addresses"),
        };
        note(&format!(
            "the wallet file lacks {lacking} there, or scan with --labels {last}: else payments to \
             {these} are not found"
        ));
    }
    labels.into_iter().try_for_each(|label| {
        let address = named.wallet().labelled_address(network, label);
        print(&format!("{}\n", address.map_err(|error| Error::new(ErrorKind::Malformed, error))?))
    })
}

fn parse_range(text: &str) -> Result<RangeInclusive<u32>, &'static str> {
    let bounds = text.split_once('-').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
    let range = bounds.map(|(first, last)| first..=last).filter(|range| !range.is_empty());
    range.ok_or("expected the first and the last label, as in 1-5000")
}
