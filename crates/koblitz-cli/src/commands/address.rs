//! `koblitz address`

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
    /// mainnet, testnet3, testnet4, signet or regtest [default: the wallet file's]
    #[arg(long, value_name = "NAME")]
    network: Option<koblitz_chain::Network>,
    /// Print a regtest address that starts with sprt, as Sparrow does, instead of tsp
    #[arg(long)]
    sprt: bool,
}

pub fn run(args: Args) -> Result<()> {
    let named = NamedWallet::from_file(&args.wallet, args.label)?;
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
    let Some(label) = args.label else {
        return print(&format!("{}\n", named.wallet().address(network)));
    };

    if label == 0 {
        note("label 0 marks change: never give this address to anyone");
    } else if named.has_added_labels() {
        note(&format!(
            "the wallet file lacks label {label}. Add it there, or scan with --labels {label}: \
             else payments to this address are not found"
        ));
    }
    let address = named.wallet().labelled_address(network, label);
    let address = address.map_err(|error| Error::new(ErrorKind::Malformed, error))?;
    print(&format!("{address}\n"))
}
