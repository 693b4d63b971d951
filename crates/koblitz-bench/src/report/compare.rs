//! Finds ratios that fell since an earlier run. Ratios, unlike times, survive a busy machine.

use std::fmt;

use anyhow::{Result, ensure};

use crate::harness::Record;
use crate::text::ratio;

/// Code placement alone moves a ratio by this much between builds.
const LEAST_NOISE: f64 = 0.05;

pub struct Verdict {
    compared: usize,
    pub fell: Vec<String>,
}

/// A ratio fell if both its forms did, by more than the noise of the four medians behind it.
pub fn compare(old: &[Record], new: &[Record]) -> Result<Verdict> {
    let mut verdict = Verdict { compared: 0, fell: vec![] };
    for new in new {
        let Some(old) = old.iter().find(|old| (&old.group, &old.name) == (&new.group, &new.name))
        else {
            continue;
        };
        for now in &new.peers {
            let library = &now.measured.label.library;
            let Some(was) = old.peer(library) else { continue };
            let sides = [&old.ours, &was.measured, &new.ours, &now.measured];
            let noise = sides.iter().map(|side| side.noise.powi(2)).sum::<f64>().sqrt();
            let limit = 1.0 + noise.max(LEAST_NOISE);
            verdict.compared += 1;
            if was.ratio_of_medians > now.ratio_of_medians * limit
                && was.ratio_of_minima > now.ratio_of_minima * limit
            {
                let [was, now] = [was, now].map(|peer| ratio(peer.ratio_of_medians));
                let row = format!("{}/{}", new.group, new.name);
                let noise = (limit - 1.0) * 100.0;
                verdict
                    .fell
                    .push(format!("{row}: from {was} to {now} {library} (noise {noise:.0}%)"));
            }
        }
    }
    ensure!(verdict.compared > 0, "the two runs have no ratio in common");
    Ok(verdict)
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fell.iter().try_for_each(|line| writeln!(f, "FELL {line}"))?;
        writeln!(f, "{} of {} ratios fell by more than the noise", self.fell.len(), self.compared)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fall_beyond_the_noise_is_flagged() {
        let old = [Record::example("row", &[10.0; 3], &[30.0; 3])];
        let fell = |ours: &[f64], theirs: f64| {
            compare(&old, &[Record::example("row", ours, &[theirs; 3])]).unwrap().fell.len()
        };
        assert_eq!(fell(&[12.0; 3], 30.0), 1);
        assert_eq!(fell(&[20.0; 3], 60.0), 0, "the whole machine was slower");
        assert_eq!(fell(&[10.3; 3], 30.0), 0);
        assert_eq!(fell(&[11.0, 12.0, 19.0], 30.0), 0, "the samples are too scattered to tell");
        assert!(compare(&old, &[Record::example("other", &[1.0], &[1.0])]).is_err());
    }
}
