//! Sessions: their objects, leases and budgets, and the order in which their work runs.

mod catalogue;
mod lease;
mod limits;
mod objects;
mod pools;
mod registry;

use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub use self::catalogue::Catalogue;
pub use self::lease::Lease;
pub use self::limits::Limits;
pub use self::objects::{Object, Objects, Retry, SharedOperator};
pub use self::registry::{DeviceShare, Identity, OpenOptions, Sessions, is_replica_name};
use crate::backend::{Budget, Budgets, Queue, Reservation};
use crate::error::{Error, Result};
use crate::space::Algebra;

pub struct Session {
    pub id: String,
    /// Stands for the session in logs, as its id is a secret.
    pub number: u64,
    /// An index into [`Sessions::devices`].
    pub device: usize,
    pub queue: Queue,
    pub algebra: Algebra,
    pub limits: Arc<Limits>,
    /// The session's own device memory.
    pub device_bytes: Arc<Budget>,
    pub catalogue: Arc<Catalogue>,
    owner: Identity,
    request_id: String,
    lease: Lease,
    /// Whoever holds this has the turn. It is fair, so work runs in the order of its arrival.
    objects: Arc<tokio::sync::Mutex<Objects>>,
    streams: Budgets,
    queued_work: Budgets,
    ended: CancellationToken,
    /// Why the session ended, once it has; until then, its place among the sessions.
    standing: Mutex<Result<Reservation>>,
}

/// Runs blocking work off the async threads. A panic in it becomes this one call's error.
pub async fn unblock<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let span = tracing::Span::current();
    let outcome = tokio::task::spawn_blocking(move || span.in_scope(work)).await;
    outcome.unwrap_or_else(|_| {
        Err(Error::Internal("the call failed unexpectedly; the server's log has more".into()))
    })
}

impl Session {
    pub fn lease(&self) -> Duration {
        self.lease.duration
    }

    /// Counts a stream against the limits while the reservation lives.
    pub fn admit_stream(&self) -> Result<Reservation> {
        self.streams.reserve(1)
    }

    /// Whether another stream would be refused.
    pub fn has_all_streams(&self) -> bool {
        self.streams.free() == 0
    }

    /// Waits until the session is closed, and tells why it was.
    pub async fn ended(&self) -> Error {
        self.ended.cancelled().await;
        self.standing.lock().as_ref().expect_err("the reason is set first").clone()
    }

    /// Frees the objects as soon as the work that has the turn is done.
    async fn end(&self, reason: Error) {
        *self.standing.lock() = Err(reason);
        self.ended.cancel();
        let mut objects = self.objects.clone().lock_owned().await;
        let freed = unblock(move || {
            objects.clear();
            Ok(())
        });
        drop(freed.await);
    }
}

/// A call's hold on a session, which does not expire while there is one.
pub struct Visit(Arc<Session>);

impl Visit {
    fn new(session: Arc<Session>) -> Self {
        session.lease.enter();
        Self(session)
    }

    /// The turn, if no other work has it or waits for it, for work too short to hand to a thread.
    pub fn turn_now(&self) -> Option<tokio::sync::MutexGuard<'_, Objects>> {
        let objects = self.objects.try_lock().ok().filter(|_| !self.ended.is_cancelled())?;
        self.queue.work_until(self.ended.clone());
        Some(objects)
    }

    /// Runs work on a thread of its own when the session's earlier work is done, and also returns
    /// how long that took. Work whose caller leaves never starts, or stops at its next check.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Session, &mut Objects) -> Result<T> + Send + 'static,
    ) -> Result<(T, Duration)> {
        self.run_light(|session, objects| pools::in_own_pool(|| work(session, objects))).await
    }

    /// As [`Self::run`], for work with no long loops on the host. It saves a hand-over of threads.
    pub async fn run_light<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Session, &mut Objects) -> Result<T> + Send + 'static,
    ) -> Result<(T, Duration)> {
        let (arrival, queued) = (Instant::now(), self.queued_work.reserve(1)?);
        let mut objects = tokio::select! {
            biased;
            reason = self.ended() => return Err(reason),
            objects = self.objects.clone().lock_owned() => objects,
        };
        let (visit, waited) = (self.clone(), arrival.elapsed());
        let unwanted = self.ended.child_token();
        self.queue.work_until(unwanted.clone());
        self.queue.begin_request(0);
        let _stop_it_if_dropped = unwanted.drop_guard();
        let outcome = unblock(move || {
            let _queued = queued;
            Ok((work(&visit, &mut objects)?, waited))
        });
        match outcome.await {
            Err(Error::Cancelled(_)) => Err(self.ended().await),
            outcome => outcome,
        }
    }
}

impl Clone for Visit {
    fn clone(&self) -> Self {
        Self::new(self.0.clone())
    }
}

impl Deref for Visit {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.0
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.0.lease.leave();
    }
}
