//! Results as Markdown: a line for each row, and a column for each peer.

use super::table;
use crate::harness::{Peer, Record};
use crate::text::{figure, ratio, time};

pub fn line(cells: &[String]) -> String {
    format!("| {} |\n", cells.join(" | "))
}

/// Keeps a figure and its unit on one line.
fn unbroken(text: String) -> String {
    text.replace(' ', "\u{a0}")
}

fn peer_cell(peer: &Peer) -> String {
    let ratios = unbroken([peer.ratio_of_medians, peer.ratio_of_minima].map(ratio).join(" / "));
    let loss = table::loss(peer).map_or(String::new(), |word| format!(" {word}"));
    let time = unbroken(time(peer.measured.ns_per_op));
    let label = &peer.measured.label;
    format!("{time} <sub>{}</sub><br>**{ratios}{loss}**", unbroken(label.to_string()))
}

fn render_table(records: &[&Record]) -> String {
    let mut peers: Vec<&str> = vec![];
    for peer in records.iter().flat_map(|record| &record.peers) {
        if !peers.contains(&&*peer.measured.label.library) {
            peers.push(&peer.measured.label.library);
        }
    }
    let has_notes = records.iter().any(|record| !record.notes.is_empty());
    let mut heads = vec![&*records[0].table, "koblitz", "A second", "Bytes / allocations"];
    heads.extend(peers.iter().copied().chain(has_notes.then_some("Notes")));
    let heads: Vec<_> = heads.into_iter().map(String::from).collect();
    let mut text = line(&heads) + &"|---".repeat(heads.len()) + "|\n";

    for record in records {
        let ours = &record.ours;
        let [median, min, mean, max] =
            [ours.ns_per_op, ours.min_ns, ours.mean_ns, ours.max_ns].map(|ns| unbroken(time(ns)));
        let spread =
            if ours.samples > 1 { format!("{min}, {mean}, {max}") } else { "one run".into() };
        let heap = ours.bytes_per_op.zip(ours.allocs_per_op);
        let label = unbroken(ours.label.to_string());
        let mut cells = vec![
            record.name.clone(),
            format!("**{median}** <sub>{label}</sub><br><sub>{spread}</sub>"),
            figure(1e9 / ours.ns_per_op),
            heap.map_or("–".into(), |heap| format!("{} / {}", figure(heap.0), figure(heap.1))),
        ];
        cells.extend(peers.iter().map(|name| record.peer(name).map_or("–".into(), peer_cell)));
        cells.extend(has_notes.then(|| record.notes.join("; ").replace("MISSED", "**missed**")));
        text += &line(&cells);
    }
    text + "\n"
}

/// One group's tables, and under them the commit and machine of its first row.
pub fn render(records: &[&Record]) -> String {
    let tables: String = records.chunk_by(|a, b| a.table == b.table).map(render_table).collect();
    let origin = |row: &&Record| format!("<sub>Commit {}. {}</sub>\n", row.commit, row.machine);
    tables + &records.first().map(origin).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loss_is_as_plain_as_a_win() {
        let cell = |theirs: &[f64]| peer_cell(&Record::example("", &[10.0], theirs).peers[0]);
        assert!(cell(&[20.0]).ends_with("2.00×**"));
        assert!(cell(&[5.0]).ends_with("0.50× slower**"));
        assert!(cell(&[9.0, 11.0, 12.0]).ends_with("0.90× no faster**"));
    }
}
