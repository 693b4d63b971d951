//! Results for a terminal: a line for each side.

use crate::harness::{Measured, Outcome, Peer};
use crate::text::{figure, ratio};

pub const LEGEND: &str = "Times are ns an operation. ct is constant time and vt is variable time. \
    The ratios are the peer's time over koblitz's: of medians, then of minima.";

pub fn skipped(outcomes: &[Outcome]) -> impl Iterator<Item = String> {
    outcomes.iter().filter_map(|outcome| match outcome {
        Outcome::Skipped { name, reason } => Some(format!("SKIPPED {name}: {reason}")),
        Outcome::Measured(_) => None,
    })
}

/// Says plainly when another library wins, by one ratio or by both.
pub fn loss(peer: &Peer) -> Option<&'static str> {
    let word = if peer.higher_ratio() < 1.0 { "slower" } else { "no faster" };
    (peer.is_rival() && peer.lower_ratio() < 1.0).then_some(word)
}

fn line(name: &str, kind: &str, cells: [String; 7], end: &str) -> String {
    let cells = cells.map(|cell| format!("{cell:>11}")).join(" ");
    format!("{name:<28} {kind:<10} {cells}  {end}").trim_end().to_owned() + "\n"
}

fn side(side: &Measured, end: &str) -> String {
    let times = [side.min_ns, side.ns_per_op, side.mean_ns, side.max_ns, 1e9 / side.ns_per_op];
    let [a, b, c, d, e] = times.map(figure);
    let [f, g] = [side.bytes_per_op, side.allocs_per_op].map(|n| n.map_or("-".into(), figure));
    line(&format!("  {}", side.label.library), &side.label.to_string(), [a, b, c, d, e, f, g], end)
}

pub fn render(group: &str, outcomes: &[Outcome]) -> String {
    let records: Vec<_> = outcomes.iter().filter_map(Outcome::record).collect();
    let mut text = String::new();
    for table in records.chunk_by(|a, b| a.table == b.table) {
        text += &format!("\n== {group}: {}\n", table[0].table);
        let heads = ["minimum", "median", "mean", "maximum", "a second", "bytes", "allocs"];
        text += &line("", "", heads.map(String::from), "ratios");
        for record in table {
            text += &format!("{}\n{}", record.name, side(&record.ours, ""));
            for peer in &record.peers {
                let [medians, minima] = [peer.ratio_of_medians, peer.ratio_of_minima].map(ratio);
                let loss = loss(peer).unwrap_or_default().to_uppercase();
                text += &side(&peer.measured, &format!("{medians} {minima} {loss}"));
            }
            if !record.notes.is_empty() {
                text += &format!("  ({})\n", record.notes.join("; "));
            }
        }
    }
    skipped(outcomes).fold(text, |text, line| text + &line + "\n")
}
