//! `koblitz info`

use std::path::PathBuf;

use koblitz::Backend;
use koblitz_chain::{Index, Result};

use crate::output::print;
use crate::summary::{count, grouped};

#[derive(clap::Args)]
pub struct Args {
    /// An index to describe
    #[arg(value_hint = clap::ValueHint::DirPath)]
    dir: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    match args.dir {
        Some(dir) => print(&contents(&Index::open(dir)?)),
        None => print(&machine()),
    }
}

fn contents(index: &Index) -> String {
    let range = |(first, last): (u32, u32)| format!("{first} to {last}");
    let unanchored: Vec<_> =
        index.unanchored().into_iter().map(|r| range(r.into_inner())).collect();
    let bytes = count(index.bytes(), "byte");
    let files = count(index.files() as u64, "Parquet file");
    let lines = [
        ("Format", Some(format!("version {}", index.format_version()))),
        ("Network", Some(index.network().map_or("unknown", |network| network.name()).into())),
        ("Heights", Some(index.heights().map_or("none".into(), |r| range(r.into_inner())))),
        ("Last block", index.tip().map(|hash| hash.to_string())),
        ("Unanchored", (!unanchored.is_empty()).then(|| unanchored.join(", "))),
        ("No spends", index.without_spends().map(|r| range(r.into_inner()))),
        ("Rows", Some(grouped(index.rows()))),
        ("Prefix rows", Some(index.prefix_rows()).filter(|&n| n > 0).map(grouped)),
        ("Size", Some(format!("{bytes}, {files}"))),
        ("Retired", Some(index.retired_bytes()).filter(|&n| n > 0).map(|n| count(n, "byte"))),
    ];
    let line = |(name, value): (&str, Option<String>)| {
        Some(format!("{:13}{}\n", format!("{name}:"), value?))
    };
    lines.into_iter().filter_map(line).collect()
}

fn machine() -> String {
    let features = |present: bool| {
        let names = Backend::cpu_features().filter(|feature| feature.1 == present).map(|f| f.0);
        Some(names.collect::<Vec<_>>().join(" "))
            .filter(|list| !list.is_empty())
            .unwrap_or("none".into())
    };
    let mut lines = vec![
        format!("koblitz {} on {}", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH),
        format!(
            "Cores:             {}",
            std::thread::available_parallelism().map_or(1, usize::from)
        ),
        format!("CPU features:      {}", features(true)),
        format!("Missing features:  {}", features(false)),
        "Back ends:".into(),
    ];
    lines.extend(Backend::NAMES.iter().map(|name| match name.parse::<Backend>() {
        Ok(backend) => {
            let default = if backend == Backend::best() { " (default)" } else { "" };
            format!("  {name:10}{}{default}", count(backend.lanes() as u64, "lane"))
        }
        Err(_) => format!("  {name:10}not on this CPU"),
    }));
    let devices = koblitz_gpu::devices();
    lines.push(if devices.is_empty() { "Devices:           none" } else { "Devices:" }.into());
    lines.extend(devices.iter().map(|device| {
        let kind = if device.is_gpu() { "" } else { " (not a GPU)" };
        format!("  {:10}{}{kind}", device.api(), device.name())
    }));
    lines.join("\n") + "\n"
}
