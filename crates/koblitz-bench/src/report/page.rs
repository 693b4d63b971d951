//! Keeps the generated parts of `docs/benchmarks.md`, and the files beside it, current.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Machine, chart, json, markdown, read_records};
use crate::harness::{Outcome, Record};
use crate::{groups, workspace, write};

/// A file that the page links to.
pub fn asset(name: &str) -> PathBuf {
    workspace().join("docs/benchmarks").join(name)
}

/// Replaces what stands between `<!-- begin NAME ...-->` and `<!-- end NAME -->`, and no more.
fn replace_section(page: &str, name: &str, body: &str) -> Option<String> {
    let marker = page.find(&format!("<!-- begin {name} "))?;
    let start = marker + page[marker..].find("-->")? + "-->".len();
    let end = start + page[start..].find(&format!("<!-- end {name} -->"))?;
    Some(format!("{}\n\n{body}\n{}", &page[..start], &page[end..]))
}

/// Rewrites one group's section. The chart takes other groups' rows from their last runs.
pub fn update(group: &str, outcomes: &[Outcome], machine: &Machine) -> Result<()> {
    let path = workspace().join("docs/benchmarks.md");
    let page = std::fs::read_to_string(&path).with_context(|| path.display().to_string())?;
    let page =
        replace_section(&page, group, &markdown::render(outcomes, machine)).with_context(|| {
            format!("{} lacks <!-- begin {group} --> and <!-- end {group} -->", path.display())
        })?;

    let results = asset("results.json");
    let mut records = if results.exists() { read_records(&results)? } else { vec![] };
    records.retain(|record| record.group != group);
    records.extend(outcomes.iter().filter_map(Outcome::record).cloned());
    records.sort_by_key(|record| groups::ALL.iter().position(|group| group.name == record.group));
    std::fs::create_dir_all(asset(""))?;
    write(&results, json(&records, machine)?)?;
    write(&path, page)?;

    // The chart names one CPU, so it leaves out rows that another one measured.
    let is_charted = |record: &Record| {
        record.chart.is_some()
            && (record.machine.is_empty() || record.machine.starts_with(&machine.cpu))
    };
    records.retain(is_charted);
    if records.iter().any(|record| record.group == group) {
        write(&asset("chart.svg"), chart::render(&records, &machine.cpu)?)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_section_changes() {
        let page = "a <!-- begin ab -->x<!-- end ab --> <!-- begin a (by z) -->y<!-- end a --> b";
        let expected = page.replace("-->y<", "-->\n\nnew\n\n<");
        assert_eq!(replace_section(page, "a", "new\n"), Some(expected));
        assert_eq!(replace_section("<!-- begin a --> and no end", "a", ""), None);
    }

    #[test]
    fn the_page_has_a_section_for_every_group() {
        let page = std::fs::read_to_string(workspace().join("docs/benchmarks.md")).unwrap();
        for group in groups::ALL {
            assert!(replace_section(&page, group.name, "").is_some(), "{}", group.name);
        }
    }
}
