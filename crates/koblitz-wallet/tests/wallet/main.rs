//! The crate as a caller uses it, on made-up chains whose coins a naive model knows.

mod events;
mod keys;
mod model;
mod states;
mod sweeps;

use koblitz_chain::Result;

#[track_caller]
fn assert_fails<T>(result: Result<T>, words: &str) {
    let Err(error) = result else { panic!("expected an error about {words:?}") };
    assert!(error.to_string().contains(words), "{error}");
}
