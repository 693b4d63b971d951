//! `koblitz sweep`

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use koblitz::SecretKey;
use koblitz_chain::{NamedWallet, OutPoint, Result};
use koblitz_wallet::{Destination, Draft, Sweep};

use crate::args::LabelArgs;
use crate::coin_scan::{CoinArgs, find_coins, report_coverage};
use crate::output::print;
use crate::secrets::{self, PhraseArgs};
use crate::summary::{count, grouped, note, note_spending_keys, say};

#[derive(clap::Args)]
#[command(mut_arg("passphrase", |arg| arg.requires("sign")))]
#[command(mut_arg("account", |arg| {
    arg.requires("sign").help("The phrase's account [default: the wallet file's, or 0]")
}))]
pub struct Args {
    /// Where to send the coins: an address of any standard kind, or a silent-payment one
    address: String,
    /// A wallet file: sp(...) descriptors, an spscan key, or a wallet's JSON or TOML
    #[arg(long, value_name = "FILE")]
    wallet: PathBuf,
    #[command(flatten)]
    labels: LabelArgs,
    #[command(flatten)]
    scan: CoinArgs,
    /// The fee for each virtual byte, such as 2.5
    #[arg(long, value_name = "SAT_PER_VB")]
    fee_rate: f64,
    /// Spend only this coin. May be repeated
    #[arg(long, value_name = "TXID:VOUT")]
    coin: Vec<OutPoint>,
    /// Spend at most N coins, the largest first
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_coins: Option<u32>,
    /// Allow any fee up to this [default: up to 1,000 sat/vB and a tenth of the amount]
    #[arg(long, value_name = "SAT")]
    max_fee: Option<u64>,
    /// Print the signed transaction in place of a PSBT. The file holds a phrase, a master xprv or
    /// a wallet with the spend key; `-` is standard input
    #[arg(long, value_name = "FILE")]
    sign: Option<PathBuf>,
    #[command(flatten)]
    extras: PhraseArgs,
}

pub fn run(args: Args) -> Result<()> {
    let started = Instant::now();
    // All that can be refused without the coins is refused before the scan.
    let sweep = args.sweep()?;
    let wallet = args.labels.load(&args.wallet)?;
    if args.sign.is_none() {
        note_spending_keys(std::slice::from_ref(&wallet));
    }
    let spend_key = args.spend_key(&wallet)?;
    let mut source = args.scan.source.open()?;
    sweep.check_network(&wallet, source.network())?;

    let wallet = Arc::new(wallet);
    let coins = find_coins(&args.scan, std::slice::from_ref(&wallet), |scan, progress| {
        scan.spendable(&mut source, progress)
    })?;
    report_coverage(&coins, started);
    say(&format!("Covered {}.", labels(&wallet)));
    let draft = sweep.prepare(&coins, &wallet, args.scan.source.node()?.as_ref())?;
    let signed = spend_key.map(|key| draft.sign(&key)).transpose()?;
    let text = signed.as_ref().map_or_else(|| draft.psbt(), |tx| const_hex::encode(&tx.bytes));
    print(&(text + "\n"))?;

    report(&draft, &args.address);
    match signed {
        Some(signed) => say(&format!("Signed {}. It has not been broadcast.", signed.txid)),
        None => say("The PSBT is unsigned."),
    }
    Ok(())
}

impl Args {
    fn sweep(&self) -> Result<Sweep> {
        let mut sweep = Sweep::new(self.address.parse::<Destination>()?, self.fee_rate)?;
        if !self.coin.is_empty() {
            sweep = sweep.only(self.coin.iter().copied());
        }
        let sweep = self.max_coins.into_iter().fold(sweep, |sweep, n| sweep.max_coins(n as usize));
        Ok(self.max_fee.into_iter().fold(sweep, Sweep::max_fee))
    }

    fn spend_key(&self, wallet: &NamedWallet) -> Result<Option<SecretKey>> {
        let Some(path) = &self.sign else { return Ok(None) };
        let key = self.extras.read_keys(path)?.spend_key(wallet, self.extras.account);
        key.map(Some).map_err(|error| error.in_file(secrets::name(path)))
    }
}

fn labels(wallet: &NamedWallet) -> String {
    let labels = wallet.wallet().labels();
    let highest = u64::from(labels[labels.len() - 1]);
    match labels.len() as u64 {
        1 => "no label but change".into(),
        number if number == highest + 1 => format!("labels 0 to {}", grouped(highest)),
        number => format!("{} from 0 to {}", count(number, "label"), grouped(highest)),
    }
}

fn report(draft: &Draft, address: &str) {
    draft.notes().iter().for_each(|text| note(text));
    for (coin, reason) in draft.left_out() {
        say(&format!("Left out {} ({} sat): {reason}.", coin.outpoint, grouped(coin.value)));
    }
    let coins = count(draft.inputs().len() as u64, "coin");
    say(&format!("Amount: {} sat from {coins}, to {}.", grouped(draft.amount()), address.trim()));
    let rate = draft.fee() as f64 / draft.vsize() as f64;
    let fee = grouped(draft.fee());
    let vsize = grouped(draft.vsize());
    say(&format!("Fee: {fee} sat for {vsize} vB ({rate:.2} sat/vB)."));
}
