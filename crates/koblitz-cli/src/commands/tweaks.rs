//! `koblitz tweaks`

use koblitz_chain::Result;

use crate::args::SourceArgs;
use crate::output::{Cell, Column, Format, Printer};
use crate::progress::Bar;
use crate::summary::{count, coverage, note, say};

const COLUMNS: &[Column] = &[("height", 7), ("txid", 64), ("tweak", 66), ("taproot_outputs", 15)];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// How to print the rows. `scan` reads the CSV
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args) -> Result<()> {
    let mut printer = Printer::new(args.format, COLUMNS);
    let bar = Bar::new();
    let summary = args.source.job().tweaks(&mut args.source.open()?, |batch, progress| {
        bar.update(progress);
        for row in batch.rows() {
            printer.push(&[
                Cell::number(row.height()),
                Cell::Hex(&row.txid().to_display()),
                Cell::Hex(&row.tweak()),
                Cell::Outputs(row),
            ]);
        }
        bar.suspend(|| printer.flush())
    })?;
    drop(bar);
    printer.finish()?;

    summary.notes.iter().for_each(|text| note(text));
    if summary.prefix_rows > 0 {
        note(&format!("{} had only 8-byte output prefixes", count(summary.prefix_rows, "row")));
    }
    say(&format!("Read {}.", coverage(&summary)));
    Ok(())
}
