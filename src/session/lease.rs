//! How long a session, a stream or a connection may go unused.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

pub struct Lease {
    pub duration: Duration,
    /// The calls in progress, and when the last one left.
    activity: Mutex<(usize, Instant)>,
}

impl Lease {
    pub fn new(duration: Duration) -> Self {
        Self { duration, activity: Mutex::new((0, Instant::now())) }
    }

    pub fn enter(&self) {
        self.activity.lock().0 += 1;
    }

    pub fn leave(&self) {
        let mut activity = self.activity.lock();
        *activity = (activity.0 - 1, Instant::now());
    }

    pub fn has_expired(&self) -> bool {
        let (calls, last_left) = *self.activity.lock();
        calls == 0 && last_left.elapsed() > self.duration
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn time_counts_only_after_the_last_call_has_left() {
        let lease = Lease::new(Duration::from_secs(10));
        lease.enter();
        tokio::time::advance(Duration::from_secs(60)).await;
        assert!(!lease.has_expired());
        lease.leave();
        tokio::time::advance(Duration::from_secs(9)).await;
        assert!(!lease.has_expired());
        tokio::time::advance(Duration::from_secs(2)).await;
        assert!(lease.has_expired());
    }
}
