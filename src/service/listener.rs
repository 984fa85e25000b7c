//! Accepts connections, up to a limit, and serves each until it ends or is sent away.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection::{INTRODUCTION_TIME, Peer, Reception};
use super::gate::{Gate, Purpose};
use super::server::Shared;
use super::{CONNECTION_WINDOW, FRAME_BYTES, KEEPALIVE, STREAM_WINDOW};
use crate::backend::{Budget, Budgets};

/// A failed accept, as when file handles run out, tends to fail again at once.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);
/// Also how long a peer has between being asked to leave and being cut off.
const CHECK_PERIOD: Duration = Duration::from_millis(500);
/// Where there is no room for whole windows, they are this many times smaller.
const NARROWING: u32 = 64;

pub struct Port {
    pub shared: Arc<Shared>,
    pub purpose: Purpose,
    pub gate: Gate,
    pub places: Arc<Budget>,
    pub stop: CancellationToken,
    pub tasks: TaskTracker,
}

impl Port {
    pub async fn listen(self: Arc<Self>, listener: TcpListener) {
        let places = Budgets(vec![self.places.clone()]);
        while let Some(accepted) = self.stop.run_until_cancelled(listener.accept()).await {
            let admitted = accepted.and_then(|(stream, _)| {
                stream.set_nodelay(true)?;
                Ok((stream, places.reserve(1).map_err(std::io::Error::other)?))
            });
            match admitted {
                Ok((stream, place)) => {
                    drop(self.tasks.spawn(self.clone().open(stream).map(|()| drop(place))))
                }
                Err(error) => {
                    tracing::warn!(%error, "a connection was turned away");
                    tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                }
            }
        }
    }

    async fn open(self: Arc<Self>, stream: TcpStream) {
        let stall = self.shared.sessions.limits.stall();
        let Some(tls) = self.shared.access.tls.as_ref().filter(|_| self.purpose == Purpose::Calls)
        else {
            return self.serve(stream, Peer::new(None, stall)).await;
        };
        let handshake = tokio::time::timeout(stall.min(INTRODUCTION_TIME), tls.accept(stream));
        match handshake.await.unwrap_or_else(|late| Err(late.into())) {
            Ok((stream, certificate)) => self.serve(stream, Peer::new(certificate, stall)).await,
            Err(error) => tracing::debug!(%error, "a TLS handshake failed"),
        }
    }

    async fn serve(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: Arc<Peer>,
    ) {
        // What a peer sends and no call has read lies in these windows.
        let windows = Budgets(vec![self.shared.transit.windows.clone()]);
        let window = (self.purpose == Purpose::Calls)
            .then(|| windows.reserve(CONNECTION_WINDOW.into()).ok())
            .flatten();
        let http = self.http(if window.is_some() { 1 } else { NARROWING });
        let service = hyper::service::service_fn(|request| {
            self.gate.answer(&peer, request).map(Ok::<_, Infallible>)
        });
        let mut connection = std::pin::pin!(http.serve_connection(TokioIo::new(stream), service));

        let stop = self.stop.child_token();
        let mut was_asked = false;
        loop {
            let is_stopping = tokio::select! {
                biased;
                outcome = &mut connection => {
                    return outcome.unwrap_or_else(|error| tracing::debug!(%error, "a connection failed"));
                }
                () = stop.cancelled(), if !was_asked => true,
                () = tokio::time::sleep(CHECK_PERIOD) => false,
            };
            let reception = peer.reception(&self.shared.access, self.places.free() == 0);
            if was_asked && reception == Reception::Unwelcome {
                return tracing::debug!("a connection was cut off");
            }
            if !was_asked && (is_stopping || reception != Reception::Welcome) {
                // Calls under way go on, and a gRPC client dials again for its next.
                connection.as_mut().graceful_shutdown();
                was_asked = true;
            }
        }
    }

    fn http(&self, narrowing: u32) -> Builder<TokioExecutor> {
        let mut http = Builder::new(TokioExecutor::new());
        http.http2()
            .timer(TokioTimer::new())
            .initial_stream_window_size(STREAM_WINDOW / narrowing)
            .initial_connection_window_size(CONNECTION_WINDOW / narrowing)
            .max_frame_size(FRAME_BYTES / narrowing)
            // Above the limit on streams, which so refuses a call where this would make it wait.
            .max_concurrent_streams(
                u32::try_from(self.shared.options.limits.max_streams + 1024).ok(),
            )
            // Each call that is refused early may add to this count, on a gateway's one connection.
            .max_local_error_reset_streams(None)
            .keep_alive_interval(KEEPALIVE)
            .keep_alive_timeout(KEEPALIVE);
        match self.purpose {
            Purpose::Calls => http.http2_only(),
            Purpose::Admin => http,
        }
    }
}
