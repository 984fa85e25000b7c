//! What every call goes through: authentication, its span, its deadline and its metrics.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tonic::metadata::MetadataMap;
use tonic::{Code, Request, Response, Status};
use tracing::{Instrument, Span, field};
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::server::Shared;
use crate::error::{Error, Result};
use crate::session::{Identity, Objects, Session, Visit};

/// A call in progress.
pub struct Call {
    pub shared: Arc<Shared>,
    pub identity: Identity,
    deadline: Option<Instant>,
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
    pub fn begin<T>(
        shared: &Arc<Shared>,
        method: &'static str,
        request: &Request<T>,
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
        let _ = span.set_parent(trace_context(request.metadata()));
        let record = Record {
            shared: shared.clone(),
            started: Instant::now(),
            failure: Some(Status::cancelled("the caller left")).into(),
            _in_progress: shared.calls.token(),
            method,
            span,
        };
        let identity = match shared.access.identify(request) {
            Ok(identity) => identity,
            Err(error) => return record.conclude(Err(error)),
        };
        record.span.record("identity", &*identity.0);
        let deadline =
            timeout(request.metadata()).and_then(|timeout| record.started.checked_add(timeout));
        Ok(Self { shared: shared.clone(), identity, deadline, record })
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
        let seconds = self.shared.sessions.limits.max_stall_seconds;
        let outcome = tokio::time::timeout(Duration::from_secs(seconds.into()), peer).await;
        outcome.map_err(|_| Error::TimedOut(format!("{what} for {seconds} s")))
    }

    /// Does the call's work within its deadline, which tonic enforces only until a reply begins.
    pub async fn complete<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T, Status> {
        let panicked = |_| {
            Err(Error::Internal("the call failed unexpectedly; the server's log has more".into()))
        };
        let work =
            AssertUnwindSafe(work).catch_unwind().map(|outcome| outcome.unwrap_or_else(panicked));
        let work = work.instrument(self.record.span.clone());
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

fn text<'a>(metadata: &'a MetadataMap, key: &str) -> Option<&'a str> {
    metadata.get(key)?.to_str().ok()
}

/// The client's W3C trace context.
fn trace_context(metadata: &MetadataMap) -> opentelemetry::Context {
    let header = |key: &str| Some((key.to_owned(), text(metadata, key)?.to_owned()));
    let headers: std::collections::HashMap<_, _> =
        ["traceparent", "tracestate"].into_iter().filter_map(header).collect();
    TraceContextPropagator::new().extract(&headers)
}

/// gRPC writes a timeout as up to eight digits and a unit.
fn timeout(metadata: &MetadataMap) -> Option<Duration> {
    let text = text(metadata, "grpc-timeout")?;
    let (count, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let units = [("H", 3600.0), ("M", 60.0), ("S", 1.0), ("m", 1e-3), ("u", 1e-6), ("n", 1e-9)];
    let (_, seconds) = units.into_iter().find(|(name, _)| *name == unit)?;
    Some(Duration::from_secs_f64(f64::from(count.parse::<u32>().ok()?) * seconds))
}
