//! Flame graphs, from a timer signal in this process. They need no outside tool.

use anyhow::Result;

use super::Side;

/// The frames from this one down are the suite's own.
#[cfg(unix)]
const ROOT: &str = "harness::side::Work>::run";

#[cfg(unix)]
pub fn flame_graph(title: &str, side: &mut Side) -> Result<Vec<u8>> {
    use std::time::{Duration, Instant};

    use inferno::flamegraph::{Options, from_lines};

    let per_call = super::timing::warm_up(side, super::Mode::Profile)?;
    let profiler = pprof::ProfilerGuardBuilder::default().frequency(997);
    // Unwinding from inside the allocator or the unwinder itself can deadlock.
    let profiler = profiler.blocklist(&["libc", "libgcc", "pthread", "vdso"]).build()?;
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(4) {
        side.work.run((0.01 / per_call).ceil() as usize)?;
    }
    let report = profiler.report().build()?;

    let fold = |(stack, count): (&pprof::Frames, &isize)| {
        let names: Vec<_> = stack.frames.iter().flatten().map(pprof::Symbol::name).collect();
        let ours = names.iter().take_while(|name| !name.contains(ROOT));
        let mut path: Vec<_> = ours.filter_map(|name| short_name(name)).collect();
        path.reverse();
        path.dedup();
        format!("{} {count}", if path.is_empty() { "(inlined)".into() } else { path.join(";") })
    };
    let lines: Vec<_> = report.data.iter().map(fold).collect();
    let mut options = Options::default();
    let mut svg = vec![];
    options.title = title.into();
    (options.image_width, options.min_width, options.deterministic) = (Some(1200), 0.3, true);
    from_lines(&mut options, lines.iter().map(String::as_str), &mut svg)?;
    Ok(svg)
}

#[cfg(not(unix))]
pub fn flame_graph(_: &str, _: &mut Side) -> Result<Vec<u8>> {
    anyhow::bail!("flame graphs need a Unix system")
}

/// The last two parts of a function's path, or `None` for plumbing.
#[cfg(unix)]
fn short_name(symbol: &str) -> Option<String> {
    // In `<Type<T> as Trait>::method`, the type says more than the trait.
    let mut plain = String::new();
    let mut depth = 0;
    let mut in_trait = false;
    for (at, c) in symbol.char_indices().skip(symbol.starts_with('<').into()) {
        in_trait |= depth == 0 && symbol[at..].starts_with(" as ");
        match c {
            '<' => depth += 1,
            '>' if depth > 0 => depth -= 1,
            '>' => in_trait = false,
            _ if depth == 0 && !in_trait => plain.push(c),
            _ => {}
        }
    }
    let parts: Vec<_> =
        plain.split("::").filter(|p| !p.is_empty() && !p.starts_with('{')).collect();
    let is_plumbing = ["core", "std", "alloc", "koblitz_bench"].contains(parts.first()?)
        || parts.contains(&"outline");
    (!is_plumbing).then(|| parts[parts.len().saturating_sub(2)..].join("::").replace(';', ","))
}

#[cfg(all(test, unix))]
mod tests {
    use super::short_name;

    #[test]
    fn names_keep_the_type_and_the_method() {
        let method = "<koblitz::a::Ladder<F> as koblitz::b::Job<T>>::run::{{closure}}";
        assert_eq!(short_name(method).as_deref(), Some("Ladder::run"));
        assert_eq!(short_name("koblitz::a::Xy<F>::add").as_deref(), Some("Xy::add"));
        assert_eq!(short_name("core::ops::function::FnOnce::call_once"), None);
    }
}
