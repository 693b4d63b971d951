//! What a row measured. These types are also the format of `--json`.

use serde::{Deserialize, Serialize};

use super::{Label, Samples};

/// The name of the headline baseline.
pub const LIBSECP: &str = "libsecp256k1";

/// One side's figures.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measured {
    #[serde(flatten)]
    pub label: Label,
    /// The median.
    pub ns_per_op: f64,
    pub min_ns: f64,
    pub mean_ns: f64,
    pub max_ns: f64,
    pub samples: usize,
    /// About two standard errors of the median, as a part of it.
    pub noise: f64,
    pub allocs_per_op: Option<f64>,
    pub bytes_per_op: Option<f64>,
}

/// Keeps five digits, which is more than any figure deserves.
fn rounded(value: f64) -> f64 {
    format!("{value:.4e}").parse().unwrap_or(value)
}

impl Measured {
    pub fn new(label: Label, samples: &Samples) -> Self {
        let mut times = samples.times.clone();
        times.sort_by(f64::total_cmp);
        let last = times.len() - 1;
        let quantile = |quarters: usize| {
            (times[last * quarters / 4] + times[(last * quarters).div_ceil(4)]) / 2.0
        };
        let count = times.len() as f64;
        let median = quantile(2);
        let heap = |i: usize| Some(rounded(samples.heap?[i] as f64 / samples.operations as f64));
        Self {
            label,
            ns_per_op: rounded(median),
            min_ns: rounded(times[0]),
            mean_ns: rounded(times.iter().sum::<f64>() / count),
            max_ns: rounded(times[last]),
            samples: times.len(),
            noise: rounded(2.0 * (quantile(3) - quantile(1)) / median / count.sqrt()),
            allocs_per_op: heap(0),
            bytes_per_op: heap(1),
        }
    }
}

/// Another side's figures. A ratio above 1 means that koblitz is faster.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Peer {
    #[serde(flatten)]
    pub measured: Measured,
    pub ratio_of_medians: f64,
    pub ratio_of_minima: f64,
}

impl Peer {
    /// The ratio that a claim may rest on.
    pub fn lower_ratio(&self) -> f64 {
        self.ratio_of_medians.min(self.ratio_of_minima)
    }

    pub fn higher_ratio(&self) -> f64 {
        self.ratio_of_medians.max(self.ratio_of_minima)
    }

    /// Whether it is another library, and not koblitz in another setting.
    pub fn is_rival(&self) -> bool {
        !self.measured.label.library.starts_with("koblitz")
    }
}

/// One row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub group: String,
    pub name: String,
    /// The heading of its table within the group.
    pub table: String,
    #[serde(flatten)]
    pub ours: Measured,
    pub libsecp_ns_per_op: Option<f64>,
    pub peers: Vec<Peer>,
    pub notes: Vec<String>,
    /// Its name in the chart, if it is a headline row.
    pub chart: Option<String>,
    /// The CPU's short name. This field and the next two are filled in when the row is written out.
    #[serde(default)]
    pub cpu: String,
    /// The commit that was measured.
    #[serde(default)]
    pub commit: String,
    /// Where and how it was measured.
    #[serde(default)]
    pub machine: String,
}

impl Record {
    /// The suite fills in the group and the table.
    pub fn new(name: impl Into<String>, ours: Measured, peers: &[Measured]) -> Self {
        let peer = |measured: &Measured| Peer {
            ratio_of_medians: rounded(measured.ns_per_op / ours.ns_per_op),
            ratio_of_minima: rounded(measured.min_ns / ours.min_ns),
            measured: measured.clone(),
        };
        let libsecp = peers.iter().find(|peer| peer.label.library == LIBSECP);
        Self {
            group: String::new(),
            name: name.into(),
            table: String::new(),
            libsecp_ns_per_op: libsecp.map(|peer| peer.ns_per_op),
            peers: peers.iter().map(peer).collect(),
            ours,
            notes: vec![],
            chart: None,
            cpu: String::new(),
            commit: String::new(),
            machine: String::new(),
        }
    }

    pub fn peer(&self, library: &str) -> Option<&Peer> {
        self.peers.iter().find(|peer| peer.measured.label.library == library)
    }

    pub fn note(&mut self, note: impl Into<String>) -> &mut Self {
        self.notes.push(note.into());
        self
    }

    /// Notes what the row aims at, and whether it got there.
    pub fn goal(&mut self, goal: &str, is_met: bool) -> &mut Self {
        self.note(format!("goal {goal}: {}", if is_met { "met" } else { "MISSED" }))
    }

    /// A goal for the lower of the two ratios to libsecp256k1.
    pub fn goal_ratio(&mut self, ratio: f64) -> &mut Self {
        self.goal_over(LIBSECP, ratio)
    }

    /// A goal for the lower of the two ratios to a peer.
    pub fn goal_over(&mut self, library: &str, ratio: f64) -> &mut Self {
        let is_met = self.peer(library).is_some_and(|peer| peer.lower_ratio() >= ratio);
        self.goal(&format!("{}×", rounded(ratio)), is_met)
    }

    /// Notes the cost as a multiple of a peer's, by the worse ratio, against a goal.
    pub fn goal_cost(&mut self, library: &str, most: f64) -> &mut Self {
        let cost = self.peer(library).map_or(f64::NAN, |peer| peer.lower_ratio().recip());
        self.note(format!("{cost:.2} times the cost"));
        self.goal(&format!("{most} at most"), cost <= most)
    }
}

/// A row, or the reason why it did not run.
#[derive(Clone, Debug)]
pub enum Outcome {
    Measured(Box<Record>),
    Skipped { name: String, reason: String },
}

impl Outcome {
    pub fn record(&self) -> Option<&Record> {
        if let Self::Measured(record) = self { Some(record) } else { None }
    }
}

#[cfg(test)]
impl Record {
    /// A row with these samples for koblitz and libsecp256k1.
    pub fn example(name: &str, ours: &[f64], theirs: &[f64]) -> Self {
        let measured = |library, times: &[f64]| {
            Measured::new(Label::new(library, super::Timing::Constant), &Samples::new(times.into()))
        };
        Self::new(name, measured("koblitz", ours), &[measured(LIBSECP, theirs)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_goal_holds_for_the_lower_ratio() {
        let mut record = Record::example("row", &[9.0, 1.0, 4.0, 2.0], &[12.0, 2.0, 13.0]);
        let Measured { min_ns, ns_per_op, mean_ns, max_ns, .. } = record.ours;
        assert_eq!([min_ns, ns_per_op, mean_ns, max_ns], [1.0, 3.0, 4.0, 9.0]);
        let peer = &record.peers[0];
        assert_eq!((peer.ratio_of_medians, peer.ratio_of_minima), (4.0, 2.0));
        record.goal_ratio(2.0).goal_ratio(3.0);
        assert_eq!(record.notes, ["goal 2×: met", "goal 3×: MISSED"]);
    }
}
