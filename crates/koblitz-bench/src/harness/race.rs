//! The sides of one row, or of a row on each back end.

use anyhow::Result;
use koblitz::Backend;

use super::{Record, Side};

type Annotate<'a> = Box<dyn Fn(&mut Record, Option<Backend>) + 'a>;

/// Sides that are timed together. Each of koblitz's becomes a row beside all the peers.
pub struct Race<'a> {
    pub(super) ours: Vec<(Option<Backend>, Side<'a>)>,
    pub(super) peers: Vec<Side<'a>>,
    pub(super) annotations: Vec<Annotate<'a>>,
}

impl<'a> Race<'a> {
    pub fn new(ours: Side<'a>) -> Self {
        Self { ours: vec![(None, ours)], peers: vec![], annotations: vec![] }
    }

    /// A row for each back end that this CPU has.
    pub fn per_backend(ours: impl Fn(Backend) -> Side<'a>) -> Self {
        let ours = Backend::available().map(|backend| (Some(backend), ours(backend))).collect();
        Self { ours, peers: vec![], annotations: vec![] }
    }

    pub fn peer(mut self, side: Side<'a>) -> Self {
        self.peers.push(side);
        self
    }

    /// Checks koblitz against these results, where no peer does exactly its job.
    pub fn checked_by(mut self, reference: Side) -> Result<Self> {
        let answers = reference.answers()?;
        self.ours.iter_mut().for_each(|(_, side)| side.expected = Some(answers.clone()));
        Ok(self)
    }

    /// Lets `annotate` add to each row once it is measured and checked.
    pub fn then(mut self, annotate: impl Fn(&mut Record, Option<Backend>) + 'a) -> Self {
        self.annotations.push(Box::new(annotate));
        self
    }

    pub fn note(self, note: &'a str) -> Self {
        self.then(move |record, _| _ = record.note(note))
    }

    /// The ratio to libsecp256k1 that each named back end aims at.
    pub fn goals(self, goals: &'a [(&str, f64)]) -> Self {
        self.then(move |record, backend| {
            let name = backend.unwrap_or_default().name();
            for (_, ratio) in goals.iter().filter(|goal| goal.0 == name) {
                record.goal_ratio(*ratio);
            }
        })
    }

    /// Puts the best back end's row in the chart, under this name.
    pub fn chart(self, name: &'a str) -> Self {
        self.then(move |record, backend| match backend {
            None => record.chart = Some(name.into()),
            Some(best) if best == Backend::best() => record.chart = Some(format!("{name}, {best}")),
            Some(_) => {}
        })
    }
}
