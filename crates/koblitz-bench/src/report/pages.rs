//! The pages and pictures in `docs` that are made from the saved results.

use std::path::PathBuf;

use anyhow::{Context, Result};
use koblitz::Backend;

use super::markdown::{self, line};
use super::results::{self, Cpu, Rated, file_stem};
use super::{chart, cost_chart};
use crate::files::{workspace, write};
use crate::groups;
use crate::text::ratio;

/// The rows of the summary table, by their names in the chart.
const HEADLINES: [&str; 8] = [
    "Silent-payments scan",
    "Scan for each of 32 wallets",
    "Scan for each of 1,000 wallets",
    "Batch ECDSA verification",
    "Batch Schnorr verification",
    "Schnorr batch with one verdict",
    "ECDSA verification",
    "ECDSA signing",
];

fn asset(name: &str) -> PathBuf {
    workspace().join("docs/benchmarks").join(name)
}

pub fn flame_graph(cpu: &str) -> PathBuf {
    asset(&format!("{}-flames.svg", file_stem(cpu)))
}

/// Replaces what stands between `<!-- begin NAME ...-->` and `<!-- end NAME -->`, and no more.
fn replace_section(page: &str, name: &str, body: &str) -> Option<String> {
    let marker = page.find(&format!("<!-- begin {name} "))?;
    let start = marker + page[marker..].find("-->")? + "-->".len();
    let end = start + page[start..].find(&format!("<!-- end {name} -->"))?;
    Some(format!("{}\n\n{body}\n{}", &page[..start], &page[end..]))
}

/// A column for each CPU. `folder` leads from the page that holds the table to the CPUs' pages.
fn headlines(cpus: &[Cpu], folder: &str) -> String {
    let row = |head: &str, cell: &dyn Fn(&Cpu) -> String| {
        line(&[head.to_owned()].into_iter().chain(cpus.iter().map(cell)).collect::<Vec<_>>())
    };
    let link = |cpu: &Cpu| format!("[{}]({folder}/{}.md)", cpu.name, file_stem(&cpu.name));
    let mut table = row("Speed over libsecp256k1", &link) + "|---" + &"|--:".repeat(cpus.len());
    table += "|\n";
    for name in HEADLINES {
        table += &row(name, &|cpu| cpu.headline(name).map_or("–".into(), |row| ratio(row.1)));
    }
    let backend = |(scan, _): Rated| {
        let backend = Backend::NAMES.iter().find(|name| scan.name.ends_with(*name))?;
        Some(format!("`{backend}`"))
    };
    table += &row("Back end", &|cpu| cpu.scan(1).and_then(backend).unwrap_or("–".into()));
    let commits = |cpu: &Cpu| {
        let rows = HEADLINES.iter().filter_map(|name| cpu.headline(name));
        results::commits(rows.map(|row| row.0)).join(", ")
    };
    table + &row("Commit", &commits)
}

fn cpu_page(cpu: &Cpu) -> String {
    let stem = file_stem(&cpu.name);
    let mut page = format!(
        "# Benchmarks on {}\n\n\
         This page is made from [the results file](results/{stem}.json). \
         [The method](method.md) says how to read it.\n\n\
         ![koblitz's speed as a multiple of libsecp256k1's]({stem}.svg)\n",
        cpu.name
    );
    for group in groups::ALL {
        let rows: Vec<_> = cpu.records.iter().filter(|row| row.group == group.name).collect();
        if rows.is_empty() {
            continue;
        }
        page += &format!("\n## {0}\n\n[What is measured](method.md#{0})\n\n", group.name);
        page += &markdown::render(&rows);
        if group.name == "scan" && flame_graph(&cpu.name).exists() {
            page += &format!("\n![A flame graph of the scan]({stem}-flames.svg)\n");
        }
    }
    page
}

/// Each file that the results decide, and what it should hold.
fn generated() -> Result<Vec<(PathBuf, String)>> {
    let cpus = results::load()?;
    let mut files = vec![(asset("wallets.svg"), cost_chart::render(&cpus))];
    for cpu in &cpus {
        let stem = file_stem(&cpu.name);
        files.push((asset(&format!("{stem}.md")), cpu_page(cpu)));
        files.push((asset(&format!("{stem}.svg")), chart::render(&cpu.records)?));
    }
    let leader = file_stem(&cpus.first().context("there are no results files")?.name);
    for (page, folder) in [("README.md", "docs/benchmarks"), ("docs/benchmarks.md", "benchmarks")] {
        let path = workspace().join(page);
        let text = std::fs::read_to_string(&path).with_context(|| path.display().to_string())?;
        let summary = format!(
            "![koblitz's speed as a multiple of libsecp256k1's]({folder}/{leader}.svg)\n\n{}\n\
             ![The cost for each wallet, by the number of wallets]({folder}/wallets.svg)\n",
            headlines(&cpus, folder)
        );
        let text = replace_section(&text, "headlines", &summary).with_context(|| {
            format!("{page} lacks <!-- begin headlines --> and <!-- end headlines -->")
        })?;
        files.push((path, text));
    }
    Ok(files)
}

pub fn rewrite() -> Result<()> {
    generated()?.into_iter().try_for_each(|(path, text)| write(&path, text))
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
    fn the_pages_say_what_the_results_files_say() {
        for (path, text) in generated().unwrap() {
            let saved = std::fs::read_to_string(&path).unwrap_or_default();
            assert!(saved == text, "{} is stale: run koblitz-bench --pages", path.display());
        }
    }

    #[test]
    fn the_method_has_a_section_for_every_group() {
        let page = std::fs::read_to_string(asset("method.md")).unwrap();
        for group in groups::ALL {
            assert!(page.contains(&format!("\n## {}\n", group.name)), "{}", group.name);
        }
    }
}
