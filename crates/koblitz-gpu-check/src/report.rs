//! What a run found: as JSON to keep, and as Markdown for the terminal and the benchmark pages.

use std::fmt::Write as _;
use std::fs;
use std::io::{Write, stdout};
use std::path::Path;
use std::time::{Duration, Instant};

use koblitz::Backend;
use koblitz::silent_payments::Matcher;
use koblitz_gpu::Gpu;
use serde::{Deserialize, Serialize};

use crate::outcome::Outcome;

#[derive(Serialize, Deserialize)]
pub struct Report {
    koblitz_version: String,
    /// The operating system, and the CPU's architecture, back end and threads.
    host: String,
    opened: Option<Opened>,
    tests_passed: Vec<String>,
    tables: Vec<Table>,
    /// Absent if the run was cut off.
    end: Option<End>,
}

#[derive(Serialize, Deserialize)]
struct Opened {
    devices: Vec<String>,
    seconds: f64,
    batch_rows: usize,
}

#[derive(Serialize, Deserialize)]
struct End {
    seconds: f64,
    error: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Table {
    /// It names the unit.
    title: String,
    rows: Vec<Row>,
    conclusion: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Row {
    name: String,
    /// Absent if there was no time left.
    figure: Option<Figure>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Figure {
    pub median: f64,
    pub best: f64,
    /// The items of one timed call.
    pub items: usize,
}

impl Report {
    pub fn read(path: &Path) -> Outcome<Self> {
        let read = || Outcome::Ok(serde_json::from_slice(&fs::read(path)?)?);
        read().map_err(|error| format!("{} is no report: {error}", path.display()).into())
    }

    pub fn markdown(&self) -> String {
        let cut_off = if self.end.is_none() { "\n**The run was cut off here.**\n" } else { "" };
        self.so_far() + cut_off
    }

    /// Each entry only adds to the end of this text.
    fn so_far(&self) -> String {
        let mut text = format!("koblitz {} on {}.\n", self.koblitz_version, self.host);
        if let Some(Opened { devices, seconds, batch_rows }) = &self.opened {
            let _ =
                writeln!(text, "Opened in {seconds:.1} s, with batches of {batch_rows} rows:\n");
            devices.iter().for_each(|device| text += &format!("- {device}\n"));
        }
        if !self.tests_passed.is_empty() {
            text += "\nResults equal the CPU's in these tests:\n\n";
            self.tests_passed.iter().for_each(|name| text += &format!("- ok: {name}\n"));
        }
        for Table { title, rows, conclusion } in &self.tables {
            let _ = writeln!(text, "\n| {title:52} |   Median |     Best | Items a call |");
            let _ = writeln!(text, "|{:-<54}|---------:|---------:|-------------:|", "");
            for Row { name, figure } in rows {
                let _ = match figure {
                    Some(Figure { median, best, items }) => {
                        writeln!(text, "| {name:52} | {median:8.3} | {best:8.3} | {items:12} |")
                    }
                    None => writeln!(text, "| {name:52} |          |          |  out of time |"),
                };
            }
            conclusion.iter().for_each(|line| text += &format!("\n{line}\n"));
        }
        let _ = match &self.end {
            Some(End { error: Some(error), .. }) => writeln!(text, "\n**The run failed:** {error}"),
            Some(End { seconds, .. }) => writeln!(text, "\nFinished in {seconds:.0} s."),
            None => Ok(()),
        };
        // A report travels, and a driver's words are in it.
        text.replace(|c: char| c.is_control() && c != '\n', " ")
    }
}

/// Prints and saves each entry at once, so that a crash in a driver loses only what follows.
pub struct Recorder<'a> {
    report: Report,
    path: Option<&'a Path>,
    printed: usize,
}

impl<'a> Recorder<'a> {
    /// Runs `steps`, and records how they end.
    pub fn run(path: Option<&'a Path>, steps: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let started = Instant::now();
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let system = std::env::consts::OS;
        let architecture = std::env::consts::ARCH;
        let report = Report {
            koblitz_version: env!("CARGO_PKG_VERSION").into(),
            host: format!("{system}, {architecture}, {threads} threads of {}", Backend::best()),
            opened: None,
            tests_passed: vec![],
            tables: vec![],
            end: None,
        };
        let mut recorder = Self { report, path, printed: 0 };
        recorder.flush()?;
        let outcome = steps(&mut recorder);
        let error = outcome.as_ref().err().map(ToString::to_string);
        recorder.report.end = Some(End { seconds: started.elapsed().as_secs_f64(), error });
        let flushed = recorder.flush();
        if let Some(path) = path.filter(|_| flushed.is_ok()) {
            eprintln!("The report is in {}.", path.display());
        }
        outcome.and(flushed)
    }

    fn flush(&mut self) -> Outcome {
        if let Some(path) = self.path {
            fs::write(path, serde_json::to_string_pretty(&self.report)? + "\n")
                .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
        let text = self.report.so_far();
        stdout().write_all(&text.as_bytes()[self.printed..])?;
        self.printed = text.len();
        Ok(())
    }

    pub fn opened(&mut self, gpu: &Gpu, took: Duration) -> Outcome {
        let describe = |device: &koblitz_gpu::Device| match device.is_gpu() {
            true => device.to_string(),
            false => format!("{device}, which is not a GPU"),
        };
        let devices = gpu.devices().iter().map(describe).collect();
        let seconds = took.as_secs_f64();
        self.report.opened = Some(Opened { devices, seconds, batch_rows: gpu.batch_rows() });
        self.flush()
    }

    pub fn passed(&mut self, test: &str) -> Outcome {
        self.report.tests_passed.push(test.into());
        self.flush()
    }

    /// Starts the table that `row` and `conclude` add to.
    pub fn table(&mut self, title: &str) -> Outcome {
        self.report.tables.push(Table { title: title.into(), rows: vec![], conclusion: None });
        self.flush()
    }

    pub fn row(&mut self, name: &str, figure: Option<Figure>) -> Outcome {
        self.last_table().rows.push(Row { name: name.into(), figure });
        self.flush()
    }

    pub fn conclude(&mut self, line: String) -> Outcome {
        self.last_table().conclusion = Some(line);
        self.flush()
    }

    fn last_table(&mut self) -> &mut Table {
        self.report.tables.last_mut().expect("a table was started")
    }
}
