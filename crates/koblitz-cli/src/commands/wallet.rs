//! `koblitz wallet`

use std::path::PathBuf;

use koblitz_chain::{Network, Result};
use koblitz_wallet::WatchOnlyOptions;

use crate::output::print;
use crate::secrets::PhraseArgs;
use crate::summary::{grouped, note, say};

#[derive(clap::Args)]
pub struct Args {
    /// A file with a BIP-39 phrase; `-` is standard input, without echo on a terminal
    #[arg(long, value_name = "FILE", required_unless_present = "from_wallet")]
    phrase: Option<PathBuf>,
    /// In place of a phrase: any wallet file, or a file with a master xprv
    #[arg(long, value_name = "FILE", conflicts_with = "phrase")]
    from_wallet: Option<PathBuf>,
    #[command(flatten)]
    extras: PhraseArgs,
    /// mainnet, testnet3, testnet4, signet or regtest [default: the file's, or mainnet]
    #[arg(long, value_name = "NAME")]
    network: Option<Network>,
    /// A height below which the wallet was never paid, so that scans can start there
    #[arg(long, value_name = "H")]
    birth: Option<u32>,
    /// Look for labels 0 to N [default: a wallet file's highest, or 100000]
    #[arg(long, value_name = "N")]
    labels: Option<u32>,
}

pub fn run(args: Args) -> Result<()> {
    let keys = match (&args.phrase, &args.from_wallet) {
        (Some(path), _) => args.extras.read_phrase(path)?,
        (None, path) => args.extras.read_keys(path.as_deref().expect("clap requires one"))?,
    };
    let mut options = WatchOnlyOptions::default();
    options.account = args.extras.account;
    options.network = args.network;
    options.birth_height = args.birth;
    options.max_label = args.labels;
    let wallet = keys.watch_only(&options)?;
    print(&wallet.descriptor)?;
    print("\n")?;

    wallet.notes.iter().for_each(|text| note(text));
    if let Some(fingerprint) = wallet.fingerprint {
        say(&format!("Fingerprint: {}", const_hex::encode(fingerprint)));
    }
    say(&format!("Address: {}", wallet.address));
    say(&format!("Labels: 0 to {}", grouped(wallet.max_label.into())));
    if args.phrase.is_some() {
        say(
            "Any passphrase and any account give a valid wallet: check that this address is yours.",
        );
    }
    Ok(())
}
