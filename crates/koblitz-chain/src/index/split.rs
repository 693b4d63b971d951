//! Cutting a scan of an index into parts for separate processes.

use std::ops::RangeInclusive;

use super::Index;
use crate::reader::Reader;
use crate::{Job, NamedWallet, Result};

/// The heights that `job` would scan for `wallets`, in about `parts` ranges of as many rows each,
/// and the notes of that scan.
///
/// Ranges end with row groups, so there may be fewer. None is empty, and they leave no gap.
pub fn split(
    job: &Job,
    index: &Index,
    wallets: &[&NamedWallet],
    parts: u64,
) -> Result<(Vec<RangeInclusive<u32>>, Vec<String>)> {
    let request = job.request(1).for_wallets(wallets);
    let plan = index.clone().plan(&request);
    let plan = plan.map_err(|error| error.in_file(index.folder.root().display()))?;
    let heights = plan.heights.expect("an index vouches for its range");
    let share = plan.weight.unwrap_or(0) / parts.max(1);

    let mut ranges = vec![];
    let mut start = *heights.start();
    let mut rows = 0;
    for segment in index.manifest.overlapping(&heights) {
        let file = index.open_rows(segment)?;
        for group in 0..file.groups() {
            let end = file.group_heights(group).map(|heights| *heights.end());
            let Some(end) = end.filter(|end| (start..*heights.end()).contains(end)) else {
                continue;
            };
            rows += file.group_rows(group) as u64;
            if rows >= share {
                ranges.push(start..=end);
                (start, rows) = (end + 1, 0);
            }
        }
    }
    ranges.push(start..=*heights.end());
    Ok((ranges, plan.notes))
}
