//! What every call goes through: authentication, its span, its deadline and its metrics.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use http::HeaderMap;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tonic::{Code, Request, Response, Status};
use tracing::{Instrument, Span, field};
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::access::Grant;
use super::connection::{Peer, Presence};
use super::server::Shared;
use super::transit::Cargo;
use crate::error::{Error, Result};
use crate::session::{Identity, Objects, Session, Visit};

/// A call in progress.
pub struct Call {
    pub shared: Arc<Shared>,
    pub identity: Identity,
    pub cargo: Arc<Cargo>,
    deadline: Option<Instant>,
    revoked: CancellationToken,
    presence: Presence,
    record: Record,
}

/// Counts and logs a call when it is dropped, so that one whose caller leaves is counted too.
struct Record {
    shared: Arc<Shared>,
    method: &'static str,
    span: Span,
    started: Instant,
    failure: parking_lot::Mutex<Option<Status>>,
    _in_progress: TaskTrackerToken,
}

impl Record {
    fn conclude<T>(&self, outcome: Result<T>) -> Result<T, Status> {
        let outcome = outcome.map_err(Status::from);
        *self.failure.lock() = outcome.as_ref().err().cloned();
        outcome
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let (time, failure) = (self.started.elapsed(), self.failure.get_mut().take());
        let code = failure.as_ref().map_or(Code::Ok, Status::code);
        self.shared.metrics.record_call(self.method, code, time);
        self.span.record("rpc.grpc.status_code", code as i32);
        let (seconds, error) = (time.as_secs_f64(), failure.as_ref().map(Status::message));
        match code {
            Code::Ok => tracing::debug!(parent: &self.span, seconds, "call done"),
            Code::Internal => tracing::error!(parent: &self.span, seconds, error, "call failed"),
            _ => tracing::info!(parent: &self.span, seconds, ?code, error, "call refused"),
        }
    }
}

impl Call {
    /// Learns who calls, from the headers alone.
    pub fn begin(
        shared: &Arc<Shared>,
        peer: &Arc<Peer>,
        method: &'static str,
        headers: &HeaderMap,
    ) -> Result<Self, Status> {
        let span = tracing::info_span!(
            "call",
            otel.name = format!("sumfac.v1.SumfacService/{method}"),
            otel.kind = "server",
            rpc.grpc.status_code = field::Empty,
            identity = field::Empty,
            session = field::Empty,
        );
        // This fails only where no traces are exported.
        let _ = span.set_parent(trace_context(headers));
        let record = Record {
            shared: shared.clone(),
            started: Instant::now(),
            failure: Some(Status::cancelled("the caller left")).into(),
            _in_progress: shared.calls.token(),
            method,
            span,
        };
        let admit = || {
            let grant = shared.access.identify(headers, peer.certificate.as_ref())?;
            record.span.record("identity", &*grant.identity.0);
            Ok((shared.transit.admit(&grant.identity)?, grant))
        };
        let (cargo, Grant { identity, revoked }) =
            admit().or_else(|error| record.conclude(Err(error)))?;
        Ok(Self {
            shared: shared.clone(),
            deadline: timeout(headers).and_then(|timeout| record.started.checked_add(timeout)),
            // A child has a lock of its own, which the token's other calls do not contend for.
            revoked: revoked.child_token(),
            presence: peer.enter(),
            identity,
            cargo,
            record,
        })
    }

    /// The call that the gate has begun for a request.
    pub fn of<T>(request: &Request<T>) -> Arc<Self> {
        request.extensions().get::<Arc<Self>>().expect("every request passes the gate").clone()
    }

    /// For a failure that no handler sees.
    pub fn record_failure(&self, status: &Status) {
        *self.record.failure.lock() = Some(status.clone());
    }

    /// Whether a limit that this call counts against is reached, or for bytes nearly so.
    pub fn is_in_the_way(&self) -> bool {
        self.shared.connections.free() == 0 || self.cargo.is_short_of_room()
    }

    /// Waits until a reply of this size may be made.
    pub async fn room_for_reply(&self, bytes: usize) -> Result<()> {
        self.unless_stalled("other replies went unread", self.cargo.room_for_reply(bytes)).await?
    }

    pub fn visit(&self, session: &str) -> Result<Visit> {
        let visit = self.shared.sessions.visit(&self.identity, session)?;
        self.record.span.record("session", visit.number);
        Ok(visit)
    }

    /// Runs blocking work in a session when its turn comes.
    pub async fn run<T: Send + 'static>(
        &self,
        visit: &Visit,
        work: impl FnOnce(&Session, &mut Objects) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (value, waited) = visit.run(work).await?;
        self.shared.metrics.queue_seconds.observe(waited.as_secs_f64());
        Ok(value)
    }

    /// Waits for the peer, but not for ever.
    pub async fn unless_stalled<T>(&self, what: &str, peer: impl Future<Output = T>) -> Result<T> {
        let stall = self.shared.sessions.limits.stall();
        let outcome = tokio::time::timeout(stall, peer).await;
        outcome.map_err(|_| Error::TimedOut(format!("{what} for {} s", stall.as_secs())))
    }

    /// Does the call's work, for as long as its deadline and its caller's credentials allow.
    pub async fn complete<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T, Status> {
        let panicked = |_| {
            Err(Error::Internal("the call failed unexpectedly; the server's log has more".into()))
        };
        let work =
            AssertUnwindSafe(work).catch_unwind().map(|outcome| outcome.unwrap_or_else(panicked));
        let work = work.instrument(self.record.span.clone());
        let work = async {
            let why = tokio::select! {
                biased;
                () = self.revoked.cancelled() => "the token has been revoked",
                () = self.presence.distrusted() => "the client certificate is no longer trusted",
                outcome = work => return outcome,
            };
            Err(Error::Unauthenticated(why.into()))
        };
        let late = |_| Err(Error::TimedOut("the call passed its deadline".into()));
        self.record.conclude(match self.deadline {
            Some(deadline) => {
                tokio::time::timeout_at(deadline.into(), work).await.unwrap_or_else(late)
            }
            None => work.await,
        })
    }

    /// Completes a call that has one reply, which carries the call's time as metadata.
    pub async fn reply<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<Response<T>, Status> {
        let mut response = Response::new(self.complete(work).await?);
        let timing = format!("total;dur={:.3}", self.record.started.elapsed().as_secs_f64() * 1e3);
        response.metadata_mut().insert("server-timing", timing.parse().expect("plain ASCII"));
        Ok(response)
    }
}

fn text<'a>(metadata: &'a HeaderMap, key: &str) -> Option<&'a str> {
    metadata.get(key)?.to_str().ok()
}

/// The client's W3C trace context.
fn trace_context(metadata: &HeaderMap) -> opentelemetry::Context {
    let header = |key: &str| Some((key.to_owned(), text(metadata, key)?.to_owned()));
    let headers: std::collections::HashMap<_, _> =
        ["traceparent", "tracestate"].into_iter().filter_map(header).collect();
    TraceContextPropagator::new().extract(&headers)
}

/// gRPC writes a timeout as up to eight digits and a unit.
fn timeout(metadata: &HeaderMap) -> Option<Duration> {
    let text = text(metadata, "grpc-timeout")?;
    let (count, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let units = [("H", 3600.0), ("M", 60.0), ("S", 1.0), ("m", 1e-3), ("u", 1e-6), ("n", 1e-9)];
    let (_, seconds) = units.into_iter().find(|(name, _)| *name == unit)?;
    Some(Duration::from_secs_f64(f64::from(count.parse::<u32>().ok()?) * seconds))
}
