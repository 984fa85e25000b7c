//! How a long kernel learns that nobody wants its result.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};

/// Asking the token takes a lock that all threads share, so a short kernel never does.
const SHORT: Duration = Duration::from_millis(5);

/// Made for one run of a kernel.
pub struct Stop {
    unwanted: Option<CancellationToken>,
    started: Instant,
    stopped: AtomicBool,
}

impl Stop {
    pub fn new(unwanted: Option<CancellationToken>) -> Self {
        Self { unwanted, started: Instant::now(), stopped: AtomicBool::new(false) }
    }

    /// Whether to leave out the next piece of work.
    pub fn is_due(&self) -> bool {
        let is_due = |unwanted: &CancellationToken| {
            self.started.elapsed() > SHORT && unwanted.is_cancelled()
        };
        let is_due = self.unwanted.as_ref().is_some_and(is_due);
        if is_due {
            self.stopped.store(true, Relaxed);
        }
        is_due
    }

    /// An error if any piece was left out.
    pub fn outcome(self) -> Result<()> {
        if self.stopped.into_inner() {
            Err(Error::Cancelled("the caller left".into()))
        } else {
            Ok(())
        }
    }
}
