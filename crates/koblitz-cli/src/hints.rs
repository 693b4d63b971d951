//! The libraries' hints, in the words of the command line.

use koblitz_chain::Hint;

/// `None` for a hint that names no flag.
pub fn flags(hint: Hint) -> Option<String> {
    Some(match hint {
        Hint::Range => "--from and --to".into(),
        Hint::StartAt(height) => format!("--from {height}"),
        Hint::Rewind(Some(height)) => format!("--rewind {height}"),
        Hint::Rewind(None) => "--rewind".into(),
        Hint::Spent => "--spent".into(),
        Hint::Cookie => "--cookie".into(),
        Hint::Network => "--network".into(),
        Hint::AllowFee(fee) => format!("--max-fee {fee}"),
        Hint::SweepInParts(coins) => format!("--max-coins {coins}"),
        _ => return None,
    })
}
