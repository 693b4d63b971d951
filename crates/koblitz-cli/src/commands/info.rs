//! `koblitz info`

use koblitz::Backend;
use koblitz_chain::Result;

use crate::output::print;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<()> {
    print(&machine())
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
            format!("  {name:10}{}{default}", crate::summary::count(backend.lanes() as u64, "lane"))
        }
        Err(_) => format!("  {name:10}not on this CPU"),
    }));
    lines.join("\n") + "\n"
}
