//! Makes this thread's nth change on disk go wrong.

use std::cell::Cell;
use std::io;

pub const KILLED: i32 = 77;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// The process ends there, and no destructor runs.
    Kill,
    /// That change alone fails.
    Error,
    /// That change and all later ones fail.
    FullDisk,
}

thread_local! {
    static PLANNED: Cell<Option<(Fault, u32)>> = const { Cell::new(None) };
}

/// The steps to fail at. All of them take minutes, so that is left to CI.
pub fn steps() -> impl Iterator<Item = u32> {
    (0..).step_by(if std::env::var_os("KOBLITZ_TEST_EVERY_STEP").is_some() { 1 } else { 7 })
}

pub fn plan(fault: Fault, after_steps: u32) {
    PLANNED.set(Some((fault, after_steps)));
}

pub fn clear() {
    PLANNED.set(None);
}

pub fn step() -> io::Result<()> {
    match PLANNED.get() {
        None => return Ok(()),
        Some((fault, steps @ 1..)) => {
            plan(fault, steps - 1);
            return Ok(());
        }
        Some((Fault::Kill, 0)) => std::process::exit(KILLED),
        Some((Fault::Error, 0)) => clear(),
        Some((Fault::FullDisk, 0)) => {}
    }
    Err(io::ErrorKind::StorageFull.into())
}
