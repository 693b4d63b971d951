//! Messages on standard error.

use std::io::{self, Write};

use koblitz_chain::internals::{hide_secrets, printable};
use koblitz_chain::{Index, NamedWallet, Summary};

/// Prints a line. A closed standard error is no reason to fail.
pub fn say(line: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(line));
}

pub fn note(text: &str) {
    say(&format!("note: {text}"));
}

/// An error's message, without whatever it repeats of an argument that may be a secret.
pub fn without_secrets(message: String) -> String {
    let arguments = std::env::args_os().skip(1);
    arguments.fold(message, |message, given| hide_secrets(&message, &given.to_string_lossy()))
}

/// One note, however many of the files can spend.
pub fn note_spending_keys(wallets: &[NamedWallet]) {
    let mut names = wallets.iter().filter(|named| named.can_spend()).map(NamedWallet::name);
    let Some(first) = names.next() else { return };
    let first = hide_secrets(first, first);
    let subject = match names.count() {
        0 => format!("{first} holds"),
        more => format!("{first} and {} hold", count(more as u64, "more file")),
    };
    note(&format!(
        "{subject} a key that can spend, which is not needed here: a watch-only file is safer"
    ));
}

/// `1234567` as `1,234,567`.
pub fn grouped(n: u64) -> String {
    if n < 1000 { n.to_string() } else { format!("{},{:03}", grouped(n / 1000), n % 1000) }
}

/// A number and a noun with a regular plural.
pub fn count(n: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(n), if n == 1 { "" } else { "s" })
}

/// Exactly what a job has read, as the object of a sentence.
pub fn coverage(summary: &Summary) -> String {
    let rows = count(summary.rows, "tweak row");
    let Some(heights) = &summary.heights else {
        return if summary.rows == 0 { rows } else { format!("{rows} with no heights") };
    };
    let first = *heights.start();
    let last = *heights.end();
    let range = if first == last {
        format!("height {first}")
    } else {
        format!("heights {first} to {last}")
    };
    if !summary.whole_blocks {
        return format!("{rows} at {range}, as listed in the source");
    }
    let network = summary.network.map_or(String::new(), |network| format!("{network} "));
    let blocks = count(u64::from(last - first) + 1, "block");
    let tip = summary.tip.map_or(String::new(), |hash| format!(", ending with {hash}"));
    format!("{network}{range} ({blocks}{tip}; {rows})")
}

/// What an index holds, as the object of a sentence.
pub fn holdings(index: &Index) -> String {
    let mut summary = Summary::default();
    (summary.network, summary.heights, summary.tip) =
        (index.network(), index.heights(), index.tip());
    (summary.rows, summary.whole_blocks) = (index.rows(), true);
    if summary.heights.is_some() { coverage(&summary) } else { "no blocks yet".into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_read_as_english() {
        assert_eq!(
            [0, 1, 1_002_030].map(|n| count(n, "row")),
            ["0 rows", "1 row", "1,002,030 rows"]
        );
    }
}
