//! Trying a request to a node or a server again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::{Cancel, Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Why one attempt failed.
pub(crate) enum Failure {
    /// Worth another try.
    Passing(Error),
    Lasting(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Lasting(error)
    }
}

pub(crate) type Attempt<T> = Result<T, Failure>;

type RetryHook = Arc<dyn Fn(&Error) + Send + Sync>;

/// How long to wait, and how long to keep trying.
#[derive(Clone)]
pub(crate) struct Retry {
    /// The longest silence during one attempt.
    pub timeout: Duration,
    pub patience: Duration,
    /// Called with the first fault of a request.
    pub on_retry: Option<RetryHook>,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(60),
            patience: Duration::from_secs(120),
            on_retry: None,
        }
    }
}

impl Retry {
    /// Repeats `attempt` through passing faults, until patience runs out. Errors cite `url`.
    pub fn run<T>(
        &self,
        url: &str,
        cancel: &Cancel,
        mut attempt: impl FnMut() -> Attempt<T>,
    ) -> Result<T> {
        let mut first_failure = None;
        let mut pause = FIRST_PAUSE;
        loop {
            cancel.check()?;
            let error = match attempt() {
                Ok(value) => return Ok(value),
                Err(Failure::Lasting(error)) => return Err(error.in_file(url)),
                Err(Failure::Passing(error)) => error.in_file(url),
            };
            let since = first_failure.get_or_insert_with(|| {
                self.on_retry.iter().for_each(|hook| hook(&error));
                Instant::now()
            });
            if since.elapsed() >= self.patience {
                return Err(error.about(format!("gave up after {:?}", self.patience)));
            }
            cancel.sleep(pause)?;
            pause = (2 * pause).min(LONGEST_PAUSE);
        }
    }
}
