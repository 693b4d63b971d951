//! The README's chart: a bar for each headline row, on a linear scale from zero.

use anyhow::{Result, ensure};

use super::results;
use super::svg::{self, GREY, bar, text};
use crate::harness::LIBSECP;
use crate::harness::{Record, Timing};
use crate::text::{ratio, time};

const LEFT: f64 = 320.0;
/// Leaves room for the figures after the longest bar.
const LONGEST: f64 = 350.0;
const TOP: f64 = 92.0;
const PITCH: f64 = 26.0;
const COLOURS: [(&str, &str); 3] =
    [("batch", "#1f6feb"), ("single call", "#79b8ff"), ("slower", "#d1242f")];

/// Draws the headline rows among `records` or, if there are none, all that have a baseline.
pub fn render(records: &[Record]) -> Result<String> {
    let all = records.iter().filter_map(|record| Some((record, record.peer(LIBSECP)?)));
    let has_headlines = all.clone().any(|(record, _)| record.chart.is_some());
    let mut rows: Vec<_> = all.filter(|row| row.0.chart.is_some() || !has_headlines).collect();
    ensure!(!rows.is_empty(), "no row has a ratio to libsecp256k1 to chart");
    rows.sort_by_key(|(record, _)| !record.ours.label.batch);

    let scale = LONGEST / rows.iter().map(|row| row.1.lower_ratio()).fold(1.0, f64::max);
    let bottom = TOP + PITCH * rows.len() as f64;
    let height = bottom + 44.0;
    let title = "koblitz's speed as a multiple of libsecp256k1's, on one thread";
    let commits = results::commits(rows.iter().map(|row| row.0));
    let subtitle = format!(
        "{}, commit {}. The lower of the ratio of medians and the ratio of minima.",
        rows[0].0.cpu,
        commits.join(" and ")
    );
    let mut svg = svg::start(height, title, &subtitle);
    let centred = format!("{GREY} text-anchor=\"middle\"");
    svg += &text(LEFT + scale, TOP - 11.0, &centred, "libsecp256k1 = 1");

    for (at, (record, peer)) in rows.iter().enumerate() {
        let y = TOP + PITCH * at as f64;
        let width = peer.lower_ratio() * scale;
        let kind = if peer.lower_ratio() < 1.0 { 2 } else { usize::from(!record.ours.label.batch) };
        let name = record.chart.as_ref().unwrap_or(&record.name);
        svg += &text(LEFT - 10.0, y + 16.0, "text-anchor=\"end\"", name);
        svg += &bar(LEFT, y + 3.0, width, 18.0, COLOURS[kind].1);
        let x = LEFT + width.max(scale) + 7.0;
        svg += &text(x, y + 16.0, "font-weight=\"bold\"", &ratio(peer.lower_ratio()));
        let is_stricter = (record.ours.label.timing, peer.measured.label.timing)
            == (Timing::Constant, Timing::Variable);
        let [ours, theirs] = [record.ours.ns_per_op, peer.measured.ns_per_op].map(time);
        let mark = if is_stricter { " *" } else { "" };
        svg += &text(x + 50.0, y + 16.0, GREY, &format!("{ours} / {theirs}{mark}"));
    }
    svg += &bar(LEFT + scale - 0.5, TOP - 5.0, 1.0, bottom - TOP + 8.0, "#1f2328");

    for (at, (name, colour)) in COLOURS.into_iter().enumerate() {
        let x = 20.0 + 95.0 * at as f64;
        svg += &(bar(x, bottom + 18.0, 12.0, 12.0, colour)
            + &text(x + 17.0, bottom + 28.0, GREY, name));
    }
    let key = "Median times: koblitz / libsecp256k1. * Constant time against variable time.";
    svg += &text(LEFT, bottom + 28.0, GREY, key);
    Ok(svg + "</svg>\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_are_in_proportion_and_a_loss_is_red() {
        let rows =
            [("a<b", 40.0), ("c", 5.0)].map(|(name, t)| Record::example(name, &[10.0], &[t]));
        let svg = render(&rows).unwrap();
        assert!(svg.contains("a&lt;b") && svg.contains("width=\"350.0\" height=\"18\""));
        assert!(svg.contains("width=\"43.8\" height=\"18\" fill=\"#d1242f\""));
    }
}
