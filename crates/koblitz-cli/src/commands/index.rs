//! `koblitz index`

use std::path::PathBuf;

use koblitz_chain::{Error, ErrorKind, Index, IndexEvent, IndexWriter, Result, Source};

use crate::args::SourceArgs;
use crate::progress::Bar;
use crate::signals::cancel_on_signal;
use crate::summary::{count, holdings, note, say};

#[derive(clap::Args)]
pub struct Args {
    /// The index's folder. A new or empty one becomes an index
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    into: PathBuf,
    /// Keep up with the node's tip until interrupted
    #[arg(long, conflicts_with = "to")]
    follow: bool,
    /// First drop this height and all above it, so that they are indexed again
    #[arg(long, value_name = "H")]
    rewind: Option<u32>,
    /// First add the spends, and whole output keys, where the index lacks them
    #[arg(long)]
    upgrade: bool,
    #[command(flatten)]
    source: SourceArgs,
}

pub fn run(args: Args) -> Result<()> {
    let cancel = cancel_on_signal()?;
    let job = args.source.job().cancel(cancel.clone());
    // A mistyped source should neither make a folder nor rewind one.
    let writer = |source: &mut Source, events: &mut dyn FnMut(IndexEvent)| {
        if args.upgrade {
            Index::open(&args.into)?;
        }
        let mut writer = IndexWriter::open(&args.into)?;
        if let Some(height) = args.rewind {
            writer.rewind_for(height, source, &job)?;
        }
        if args.upgrade {
            writer.upgrade(source, &job, events)?;
        }
        Ok::<_, Error>(writer)
    };
    let mut report = Report::default();
    let events = &mut |event: IndexEvent| report.event(event);
    let node = args.source.node()?.map(|node| node.with_cancel(&cancel));
    let run = || match (node, args.follow) {
        (Some(node), true) if args.rewind.is_none() && !args.upgrade => {
            IndexWriter::open(&args.into)?.follow(&node, &job, events)
        }
        (Some(node), true) => writer(&mut node.source()?, events)?.follow(&node, &job, events),
        (Some(node), false) => writer(&mut node.source()?, events)?.sync(&node, &job, events),
        (None, true) => Err(Error::new(ErrorKind::Mismatch, "--follow needs a node's URL")),
        (None, false) => {
            let mut source = args.source.open()?;
            writer(&mut source, events)?.update(&mut source, &job, events)
        }
    };
    run().map_err(|error| match (error.kind(), args.rewind) {
        (kind @ ErrorKind::Cancelled, None) => {
            Error::new(kind, "interrupted; the same command resumes")
        }
        (kind @ ErrorKind::Cancelled, Some(_)) => {
            Error::new(kind, "interrupted; the same command resumes, without --rewind")
        }
        _ => error,
    })?;
    match args.source.first_height() {
        Some(height) if !args.follow && Index::open(&args.into)?.heights().is_none() => {
            let cause = format!("the source ends below height {height}, so nothing was indexed");
            Err(Error::new(ErrorKind::Incomplete, cause))
        }
        _ => Ok(()),
    }
}

/// Tells what is new. A follower repeats its events twice a second.
#[derive(Default)]
struct Report {
    bar: Option<Bar>,
    last_state: String,
    has_told_of_prefixes: bool,
}

impl Report {
    fn event(&mut self, event: IndexEvent) {
        match event {
            IndexEvent::Progress(progress) => {
                self.bar.get_or_insert_with(Bar::new).update(progress)
            }
            IndexEvent::Committed { index, replaced_from, .. } => {
                if let Some(height) = replaced_from {
                    self.print(&format!("Replaced the blocks from height {height} on."));
                }
                self.state(format!("The index holds {}.", holdings(index)));
            }
            IndexEvent::CaughtUp(index) => {
                self.bar = None;
                self.state(format!("The index holds {}.", holdings(index)));
                if index.prefix_rows() > 0
                    && !std::mem::replace(&mut self.has_told_of_prefixes, true)
                {
                    let rows = count(index.prefix_rows(), "row");
                    note(&format!("a scan finds only candidates in the {rows} without whole keys"));
                }
            }
            IndexEvent::Waiting(fault) => {
                self.bar = None;
                self.state(format!("Waiting for the node: {fault}"));
            }
            IndexEvent::Note(text) => self.print(&format!("note: {text}")),
            _ => {}
        }
    }

    fn state(&mut self, line: String) {
        if line != self.last_state {
            self.print(&line);
            self.last_state = line;
        }
    }

    fn print(&self, line: &str) {
        self.bar.as_ref().map_or_else(|| say(line), |bar| bar.suspend(|| say(line)));
    }
}
