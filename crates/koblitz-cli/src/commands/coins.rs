//! `koblitz coins`

use std::time::Instant;

use koblitz_chain::Result;
use koblitz_chain::internals::SourceKind;
use koblitz_wallet::{Coin, Coins};

use super::scan::COLUMNS as SCAN_COLUMNS;
use crate::coin_scan::{CoinArgs, WalletArgs, Wallets, find_coins, report_coverage};
use crate::output::{Cell, Format, Printer};
use crate::summary::{count, grouped, note, say};

/// More would push the balance off the screen. The coins themselves show every label.
const MAX_LABEL_LINES: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    wallets: WalletArgs,
    #[command(flatten)]
    scan: CoinArgs,
    /// List spent coins too
    #[arg(long)]
    all: bool,
    /// How to print the coins
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> Result<()> {
    let started = Instant::now();
    let wallets = args.wallets.load()?;
    let mut source = args.scan.source.open()?;
    let coins =
        find_coins(&args.scan, &wallets.all, |scan, progress| scan.run(&mut source, progress))?;

    let names = wallets.names();
    let spent_width = |width| if args.all { width } else { 0 };
    let mut columns = SCAN_COLUMNS[..7 + usize::from(!names.is_empty())].to_vec();
    columns.extend([("block_hash", 0), ("time", 0), ("spent_txid", 0)]);
    columns.extend([("spent_height", spent_width(12)), ("reused", 6)]);
    if source.kind() == SourceKind::Remote || coins.all.iter().any(Coin::is_uncertain) {
        columns.push(("uncertain", 9));
    }
    let mut printer = Printer::new(args.format, &columns);
    for coin in coins.all.iter().filter(|c| args.all || c.spent.is_none() || c.is_uncertain()) {
        push(&mut printer, coin, names.get(coin.wallet).copied());
    }
    printer.finish()?;

    note_doubts(&coins);
    report_coverage(&coins, started);
    report_balance(&coins, &wallets);
    Ok(())
}

fn push(printer: &mut Printer, coin: &Coin, wallet: Option<&str>) {
    let txid = coin.outpoint.txid.to_display();
    let block_hash = coin.block.hash.to_display();
    let spent_txid = coin.spent.and_then(|spent| spent.txid).map(|txid| txid.to_display());
    let mut cells = vec![
        Cell::Number(coin.block.height.into()),
        Cell::Hex(&txid),
        Cell::Number(coin.outpoint.vout.into()),
        Cell::Hex(&coin.key),
        Cell::Number(coin.value),
        Cell::number(coin.label),
        Cell::Hex(&coin.priv_key_tweak),
    ];
    cells.extend(wallet.map(Cell::Text));
    cells.extend([
        Cell::Hex(&block_hash),
        Cell::number(coin.block.time),
        spent_txid.as_ref().map_or(Cell::Unknown, |txid| Cell::Hex(txid)),
        Cell::number(coin.spent.map(|spent| spent.block.height)),
        Cell::Flag(coin.is_reused),
        Cell::Flag(coin.is_uncertain()),
    ]);
    printer.push(&cells);
}

fn note_doubts(coins: &Coins) {
    let immature = coins.unspent().filter(|coin| coin.is_immature(coins.tip.height));
    if let Some(amount) = amount(immature) {
        note(&format!("the balance has {amount} from coinbases that cannot be spent yet"));
    }
    if let Some(amount) = amount(coins.all.iter().filter(|coin| coin.is_uncertain())) {
        note(&format!("the balance leaves out {amount}, of which this source says some are spent"));
    }
    if coins.all.is_empty() {
        note(
            "if you expected coins, check the passphrase and the account (compare `koblitz \
             address`), the labels (--labels 100000), the network and the birth height",
        );
    }
}

/// `3,000 sat in 2 coins`, if there are any.
fn amount<'a>(coins: impl Iterator<Item = &'a Coin>) -> Option<String> {
    let (number, sum) =
        coins.fold((0, 0u64), |(n, sum), coin| (n + 1, sum.saturating_add(coin.value)));
    (number > 0).then(|| format!("{} sat in {}", grouped(sum), count(number, "coin")))
}

fn report_balance(coins: &Coins, wallets: &Wallets) {
    let balance = amount(coins.unspent()).unwrap_or("0 sat".into());
    say(&format!("Balance: {balance}, as of block {}.", coins.tip.height));
    let by_label = coins.balance_by_label();
    let names = wallets.names();
    for (&(wallet, label), &sum) in by_label.iter().take(MAX_LABEL_LINES) {
        let wallet = names.get(wallet).map_or(String::new(), |name| format!("{name}, "));
        let label = match label {
            None => "no label".into(),
            Some(0) => "label 0 (change)".into(),
            Some(label) => format!("label {label}"),
        };
        say(&format!("  {wallet}{label}: {} sat", grouped(sum)));
    }
    if by_label.len() > MAX_LABEL_LINES {
        let rest = by_label.values().skip(MAX_LABEL_LINES);
        let labels = count(rest.len() as u64, "more label");
        say(&format!("  {labels}: {} sat", grouped(rest.fold(0, |a, b| b.saturating_add(a)))));
    }
}
