//! Times a long command beside sides in this process, by pausing it for their turns.

use std::io::Read;
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::{Label, Measured, Samples, Settings, Side, os, side, timing};

const COMMAND_TURN: Duration = Duration::from_millis(200);
const PEER_TURN: Duration = Duration::from_millis(16);
const MEMORY_INTERVAL: Duration = Duration::from_millis(10);

/// One whole run of a command. Each side has one sample: its mean over all its turns.
pub struct Run {
    pub ours: Measured,
    pub peers: Vec<Measured>,
    pub peak_bytes: Option<u64>,
}

/// A command, and how to check it.
pub struct Task<'a> {
    pub label: Label,
    pub command: Command,
    pub operations: usize,
    /// Encodes its standard output for the comparison.
    pub results: fn(&[u8]) -> Result<Vec<u8>>,
    pub expected: &'a [u8],
}

/// A child that is ended if it is dropped early, so that an error leaves none behind, paused.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub fn spawn(command: &mut Command) -> Result<Child> {
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    child.with_context(|| format!("cannot run {}", command.get_program().display()))
}

/// The standard output of a command that succeeded.
pub fn stdout(Output { status, stdout, stderr }: Output) -> Result<Vec<u8>> {
    ensure!(status.success(), "{status}: {}", String::from_utf8_lossy(&stderr).trim());
    Ok(stdout)
}

pub fn run(mut task: Task, mut peers: Vec<Side>, settings: &Settings) -> Result<Run> {
    let mut calls = vec![];
    for peer in &mut peers {
        calls.push((PEER_TURN.as_secs_f64() / timing::warm_up(peer, settings.mode)?).ceil() as usize);
    }
    let mut samples = vec![Samples::default(); peers.len()];
    let mut peers_turn = || {
        (0..peers.len()).try_for_each(|at| samples[at].take(&mut peers[at], calls[at]).map(drop))
    };
    peers_turn()?;

    let mut time = Duration::ZERO;
    let mut peak_bytes = None;
    let mut turn = Instant::now();
    let mut child = Running(spawn(&mut task.command)?);
    let (mut pipe, (sender, ended)) = (child.0.stdout.take().expect("piped"), channel());
    std::thread::spawn(move || {
        let mut bytes = vec![];
        sender.send(pipe.read_to_end(&mut bytes).map(|_| bytes))
    });
    let output = loop {
        match ended.recv_timeout(MEMORY_INTERVAL) {
            Err(RecvTimeoutError::Timeout) => {
                peak_bytes = peak_bytes.max(os::peak_memory(&child.0))
            }
            output => break output??,
        }
        if turn.elapsed() >= COMMAND_TURN && os::pause(&child.0) {
            time += turn.elapsed();
            peers_turn()?;
            turn = Instant::now();
            os::resume(&child.0);
        }
    };
    let status = child.0.wait()?;
    let mut stderr = vec![];
    time += turn.elapsed();
    child.0.stderr.take().expect("piped").read_to_end(&mut stderr)?;

    let mut results = (task.results)(&stdout(Output { status, stdout: output, stderr })?)?;
    *results.first_mut().context("the command found nothing")? ^= u8::from(settings.plant_error);
    side::same(("the command", &results), ("the reference", task.expected))?;

    let mut measured = vec![];
    for ((peer, mut samples), calls) in peers.iter_mut().zip(samples).zip(calls) {
        peer.work.run(peer.calls.saturating_sub(calls * samples.times.len()))?;
        // The best of many turns would be no match for one sample of a whole run.
        samples.times = vec![samples.times.iter().sum::<f64>() / samples.times.len() as f64];
        measured.push(Measured::new(peer.label.clone(), &samples));
    }
    side::check(peers, false)?;
    let ours = Samples::new(vec![time.as_nanos() as f64 / task.operations as f64]);
    Ok(Run { ours: Measured::new(task.label, &ours), peers: measured, peak_bytes })
}
