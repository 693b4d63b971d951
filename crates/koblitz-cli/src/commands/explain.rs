//! `koblitz explain`

use std::path::PathBuf;

use const_hex::encode;
use koblitz::silent_payments::Eligibility;
use koblitz_chain::{Expected, Explanation, Hash256, Output, Result};

use crate::args::{LabelArgs, SourceArgs};
use crate::output::print;
use crate::progress::Bar;
use crate::summary::{count, grouped, note_spending_keys};

/// A wallet may have 100,000 labels.
const MOST_EXPECTED: usize = 12;

#[derive(clap::Args)]
pub struct Args {
    /// The transaction's id
    txid: Hash256,
    /// A wallet file: sp(...) descriptors, an spscan key, or a wallet's JSON or TOML
    #[arg(long, value_name = "FILE")]
    wallet: PathBuf,
    #[command(flatten)]
    labels: LabelArgs,
    #[command(flatten)]
    source: SourceArgs,
}

pub fn run(args: Args) -> Result<()> {
    let wallet = args.labels.load(&args.wallet)?;
    note_spending_keys(std::slice::from_ref(&wallet));
    let bar = Bar::new();
    let job = args.source.job();
    let tx = job.explain(&mut args.source.open()?, &wallet, args.txid, |p| bar.update(p))?;
    drop(bar);

    let place = match tx.height {
        Some(height) => format!(" at height {height}"),
        None if tx.is_unconfirmed => " in the mempool, not yet confirmed".into(),
        None => String::new(),
    };
    let mut lines = vec![format!("Transaction {}{place}", args.txid)];
    lines.extend(inputs(&tx));
    lines.push(match &tx.tweak {
        Ok(tweak) => format!("\nTweak: {}", encode(tweak.serialize())),
        Err(reason) => format!("\nTweak: none ({reason})"),
    });
    lines.extend(outputs(&tx));
    lines.extend(expected(&tx));
    lines.push(format!("\n{}", verdict(&tx)));
    if let (Some(height), Some(birth)) = (tx.height, wallet.birth_height())
        && height < birth
    {
        lines.push(format!(
            "It is below the wallet's birth height, {birth}, so `scan` needs --from to see it."
        ));
    }
    print(&(lines.join("\n") + "\n"))
}

fn inputs(tx: &Explanation) -> Vec<String> {
    let inputs = match tx.inputs.as_deref() {
        None => return vec!["\nInputs: unknown, as the source holds only tweak rows".into()],
        Some([]) => return vec!["\nInputs: none, as this is a coinbase".into()],
        Some(inputs) => inputs,
    };
    let lines = inputs.iter().enumerate().map(|(index, input)| {
        let verdict = match &input.eligibility {
            Eligibility::Key(key) => format!("counts, with the key {}", encode(key.serialize())),
            Eligibility::Skipped(reason) => format!("does not count: {reason}"),
            other => other.to_string(),
        };
        format!("  {index:<4} {}:{}\n       {verdict}", input.txid, input.vout)
    });
    ["\nInputs:".into()].into_iter().chain(lines).collect()
}

fn outputs(tx: &Explanation) -> Vec<String> {
    if !tx.prefixes.is_empty() {
        let lines = tx.prefixes.iter().map(|prefix| format!("  {prefix:016x}"));
        return ["\nTaproot outputs (the source has only prefixes):".into()]
            .into_iter()
            .chain(lines)
            .collect();
    }
    let line = |output: &Output| {
        let vout = output.vout.map_or("-".into(), |vout| vout.to_string());
        let value = output.value.map_or(String::new(), |value| format!("  {} sat", grouped(value)));
        let verdict = match tx.payments.iter().find(|payment| payment.output == *output) {
            Some(payment) => format!("pays the wallet: {}", slot(payment.k, payment.label)),
            None => "does not pay the wallet".into(),
        };
        format!("  {vout:<4} {}{value}\n       {verdict}", encode(output.key))
    };
    let title =
        if tx.outputs.is_empty() { "\nTaproot outputs: none" } else { "\nTaproot outputs:" };
    [title.into()].into_iter().chain(tx.outputs.iter().map(line)).collect()
}

fn slot(k: u32, label: Option<u32>) -> String {
    match label {
        None => format!("k = {k}, no label"),
        Some(0) => format!("k = {k}, label 0 (change)"),
        Some(label) => format!("k = {k}, label {label}"),
    }
}

fn expected(tx: &Explanation) -> Vec<String> {
    if tx.expected.is_empty() {
        return vec![];
    }
    let payment = if tx.payments.is_empty() { "A payment" } else { "A further payment" };
    let mut lines = vec![format!("\n{payment} was expected at one of these keys:")];
    let shown = tx.expected.iter().take(MOST_EXPECTED);
    lines.extend(shown.map(|next| format!("  {}  {}", encode(next.key), slot(next.k, next.label))));
    if tx.expected.len() > MOST_EXPECTED {
        let more = (tx.expected.len() - MOST_EXPECTED) as u64;
        lines.push(format!("  and those for {}", count(more, "more label")));
    }
    lines
}

fn verdict(tx: &Explanation) -> String {
    let is_listed =
        |next: &&Expected| tx.prefixes.iter().any(|p| next.key.starts_with(&p.to_be_bytes()));
    if let Some(next) = tx.expected.iter().find(is_listed) {
        return format!(
            "It is a candidate: a prefix fits {}. Confirm it on its block, which has whole keys.",
            slot(next.k, next.label)
        );
    }
    if !tx.payments.is_empty() {
        return format!("It pays the wallet with {}.", count(tx.payments.len() as u64, "output"));
    }
    let reason = match &tx.tweak {
        _ if tx.outputs.is_empty() && tx.prefixes.is_empty() => "it has no taproot output".into(),
        Err(reason) => reason.to_string(),
        Ok(_) => {
            "no output has an expected key. If it was sent to another label, try --labels N".into()
        }
    };
    format!("It does not pay the wallet: {reason}.")
}
