//! The progress bar. It is drawn on standard error, and only if that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use koblitz_chain::Progress;

use crate::summary::{grouped, say};

/// Cleared when dropped.
pub struct Bar(ProgressBar);

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a constant template")
}

impl Bar {
    pub fn new() -> Self {
        let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
        bar.set_style(style("{spinner} {msg}, {elapsed} so far"));
        bar.set_message("reading the source");
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Self(bar)
    }

    pub fn update(&self, progress: Progress) {
        let bar = &self.0;
        if bar.is_hidden() {
            return;
        }
        if let (None, Some(total)) = (bar.length(), progress.total) {
            bar.set_length(total);
            bar.set_style(style("{wide_bar} {percent:>3}% {msg}, {eta} left"));
            bar.reset_eta();
        }
        let rate = (progress.rows as f64 / bar.elapsed().as_secs_f64()) as u64;
        bar.set_message(format!("{} rows, {} rows/s", grouped(progress.rows), grouped(rate)));
        bar.set_position(progress.done);
    }

    /// Prints warnings from any thread, without keeping the bar alive.
    pub fn warner(&self) -> impl Fn(&str) + Send + Sync + 'static {
        let bar = self.0.downgrade();
        move |text| {
            let print = || say(&format!("warning: {text}"));
            bar.upgrade().map_or_else(print, |bar| bar.suspend(print));
        }
    }

    /// Lets `print` have the terminal.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }
}
