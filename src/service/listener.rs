//! Accepts connections, up to a limit, and adds TLS with whatever certificate is current.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_stream::wrappers::TcpListenerStream;
use tonic::transport::server::{Connected, TcpConnectInfo};

use super::access::Access;
use crate::backend::{Budgets, Reservation};

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// A failed accept, as when file handles run out, tends to fail again at once.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

/// A connection that counts against the limit while it is open.
pub struct Connection {
    stream: TcpStream,
    _place: Reservation,
}

pub fn plain(listener: TcpListener, places: Budgets) -> impl Stream<Item = io::Result<Connection>> {
    TcpListenerStream::new(listener).filter_map(move |accepted| {
        let connection = accepted.and_then(|stream| {
            stream.set_nodelay(true)?;
            Ok(Connection { stream, _place: places.reserve(1).map_err(io::Error::other)? })
        });
        async move {
            if let Err(error) = &connection {
                tracing::warn!(%error, "a connection was turned away");
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
            connection.ok().map(Ok)
        }
    })
}

/// Handshakes run side by side, so that a silent peer delays nobody.
pub fn with_tls(
    connections: impl Stream<Item = io::Result<Connection>>,
    access: Arc<Access>,
) -> impl Stream<Item = io::Result<TlsStream<Connection>>> {
    let handshake = move |connection: io::Result<Connection>| {
        let acceptor = TlsAcceptor::from(access.tls().expect("TLS is on from the start"));
        async move { tokio::time::timeout(HANDSHAKE_TIME, acceptor.accept(connection?)).await? }
    };
    connections.map(handshake).buffer_unordered(usize::MAX).filter(|outcome| {
        if let Err(error) = outcome {
            tracing::debug!(%error, "a TLS handshake failed");
        }
        std::future::ready(outcome.is_ok())
    })
}

impl Connected for Connection {
    type ConnectInfo = TcpConnectInfo;

    fn connect_info(&self) -> TcpConnectInfo {
        self.stream.connect_info()
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[io::IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
