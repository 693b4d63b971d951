//! `koblitz scan`

use std::path::PathBuf;
use std::time::Instant;

use koblitz::silent_payments::Scanner;
use koblitz_chain::{Found, NamedWallet, Result};

use crate::args::{LabelArgs, SourceArgs};
use crate::gpu::Accelerator;
use crate::output::{Cell, Column, Format, Printer};
use crate::progress::Bar;
use crate::summary::{count, coverage, grouped, note, note_spending_keys, say};

pub const COLUMNS: &[Column] = &[
    ("height", 7),
    ("txid", 64),
    ("vout", 4),
    ("output_key", 0),
    ("value", 12),
    ("label", 7),
    ("priv_key_tweak", 0),
    ("wallet", 6),
];

#[derive(clap::Args)]
pub struct Args {
    /// A wallet file: sp(...) descriptors, an spscan key, or a wallet's JSON or TOML. May be
    /// repeated, or name a folder of them
    #[arg(long, value_name = "FILE", required = true)]
    wallet: Vec<PathBuf>,
    #[command(flatten)]
    labels: LabelArgs,
    #[command(flatten)]
    source: SourceArgs,
    /// How to print the payments
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Default)]
struct Totals {
    payments: u64,
    satoshis: u64,
    without_value: u64,
    candidates: u64,
}

pub fn run(args: Args) -> Result<()> {
    let started = Instant::now();
    let wallets = args.labels.load_all(&args.wallet)?;
    let names_wallets = args.wallet.len() > 1 || args.wallet[0].is_dir();
    let mut printer = Printer::new(args.format, &COLUMNS[..7 + usize::from(names_wallets)]);
    let mut totals = Totals::default();
    let mut has_prefixes = false;

    let bar = Bar::new();
    let mut source = args.source.open()?;
    let accelerator = Accelerator::open(args.source.hardware(), &bar)?;
    let job = accelerator.attach(args.source.cpu_job());
    let summary = job.scan(&mut source, &wallets, |found, progress| {
        bar.update(progress);
        if progress.prefix_rows > 0 && !std::mem::replace(&mut has_prefixes, true) {
            bar.suspend(|| note_prefix_cost(&args, &wallets));
        }
        if found.is_empty() {
            return Ok(());
        }
        for found in found {
            totals.add(found);
            push(&mut printer, found, &wallets);
        }
        bar.suspend(|| printer.flush())
    })?;
    drop(bar);
    printer.finish()?;

    summary.notes.iter().for_each(|text| note(text));
    if has_prefixes {
        note(&format!(
            "{} had only output prefixes, so a match there is a candidate transaction, with no \
             output, value or label. Confirm it with `koblitz explain` on its block",
            count(summary.prefix_rows, "row"),
        ));
    }
    note_spending_keys(&wallets);
    advise(&args, &wallets, &totals);
    accelerator.report(started.elapsed());
    let seconds = started.elapsed().as_secs_f64();
    say(&format!("Scanned {} in {seconds:.2} s.", coverage(&summary)));
    say(&totals.sentence(has_prefixes, wallets.len()));
    Ok(())
}

/// Says what to try, if payments may have been passed over.
fn advise(args: &Args, wallets: &[NamedWallet], totals: &Totals) {
    let has_labels = wallets.iter().any(|named| named.wallet().labels().len() > 1);
    if totals.payments + totals.candidates == 0 {
        note(
            "if you expected a payment, try --labels 100000, and check the network, the wallet's \
             account (compare `koblitz address`) and the range (--from, the birth height)",
        );
    } else if !has_labels && !args.labels.is_given() {
        note(
            "no label but change was scanned: if labelled addresses were given out, add --labels N",
        );
    }
}

fn note_prefix_cost(args: &Args, wallets: &[NamedWallet]) {
    let keys: Vec<_> = wallets.iter().map(|named| named.wallet().keys()).collect();
    let slowdown = Scanner::new(args.source.backend()).prefix_slowdown(&keys);
    if slowdown >= 1.5 {
        note(&format!(
            "rows with only output prefixes cost an addition for each label: with these labels, \
             about {slowdown:.1} times the time. Block files, a node or an index built from them \
             have whole keys, and avoid this"
        ));
    }
}

fn push(printer: &mut Printer, found: &Found, wallets: &[NamedWallet]) {
    let payment = found.payment.as_ref();
    let tweak = payment.map(|payment| payment.priv_key_tweak.to_be_bytes());
    printer.push(&[
        Cell::number(found.height),
        Cell::Hex(&found.txid.to_display()),
        Cell::number(payment.and_then(|payment| payment.output.vout)),
        payment.map_or(Cell::Unknown, |payment| Cell::Hex(&payment.output.key)),
        Cell::number(payment.and_then(|payment| payment.output.value)),
        Cell::number(payment.and_then(|payment| payment.label)),
        tweak.as_ref().map_or(Cell::Unknown, |tweak| Cell::Hex(tweak)),
        Cell::Text(wallets[found.wallet].name()),
    ]);
}

impl Totals {
    fn add(&mut self, found: &Found) {
        let Some(payment) = &found.payment else {
            self.candidates += 1;
            return;
        };
        self.payments += 1;
        self.satoshis = self.satoshis.saturating_add(payment.output.value.unwrap_or(0));
        self.without_value += u64::from(payment.output.value.is_none());
    }

    fn sentence(&self, has_prefixes: bool, wallets: usize) -> String {
        let mut text = format!("Found {}", count(self.payments, "payment"));
        if self.payments > 0 && self.without_value == 0 {
            text += &format!(" ({} sat, spent or not)", grouped(self.satoshis));
        }
        if has_prefixes {
            text += &format!(" and {}", count(self.candidates, "candidate transaction"));
        }
        if wallets > 1 {
            text += &format!(" for {wallets} wallets");
        }
        text + "."
    }
}
