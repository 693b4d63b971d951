//! Numbers as people read them.

/// With separators, as in `10,000`.
pub fn count(number: usize) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// A count and its noun, as in `1 row` or `2 rows`.
pub fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// To three digits, or as a whole number if that has more.
pub fn figure(value: f64) -> String {
    match value {
        0.0 => "0".into(),
        ..0.9995 => format!("{value:.3}"),
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        _ => count(value.round() as usize),
    }
}

pub fn time(ns: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let (scale, unit) = units.into_iter().find(|unit| ns >= unit.0).unwrap_or((1.0, "ns"));
    format!("{} {unit}", figure(ns / scale))
}

/// Cut, not rounded, so that no gain is overstated and no loss shows as 1.00.
pub fn ratio(ratio: f64) -> String {
    format!("{:.2}×", (ratio * 100.0 + 1e-9).floor() / 100.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_short_and_never_flatter() {
        assert_eq!([count(999), count(10_000_005)], ["999", "10,000,005"]);
        assert_eq!([time(0.25), time(54_321.0), time(2e9)], ["0.250 ns", "54.3 µs", "2.00 s"]);
        assert_eq!([ratio(0.999), ratio(1.15)], ["0.99×", "1.15×"]);
    }
}
