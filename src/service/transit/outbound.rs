//! A response's body, whose bytes stay counted until the socket has them.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::Response;
use http_body::{Frame, SizeHint};
use tonic::Status;
use tonic::body::Body;

use super::{Cargo, UNCOUNTED_BYTES};
use crate::backend::Reservation;

pub struct Outbound {
    body: Body,
    cargo: Arc<Cargo>,
}

struct Counted {
    bytes: Bytes,
    _room: Vec<Reservation>,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Outbound {
    pub fn wrap(response: Response<Body>, cargo: Arc<Cargo>) -> Response<Body> {
        response.map(|body| Body::new(Self { body, cargo }))
    }

    /// Ties encoded replies to the room that was reserved for them.
    fn count(&self, bytes: Bytes) -> Bytes {
        if bytes.len() <= UNCOUNTED_BYTES {
            return bytes;
        }
        let mut replies = self.cargo.replies.lock();
        let mut left = bytes.len() as u64;
        let mut room = Vec::new();
        while let Some(reply) = replies.pop_front_if(|reply| reply.amount() <= left) {
            left -= reply.amount();
            room.push(reply);
        }
        Bytes::from_owner(Counted { bytes, _room: room })
    }
}

impl http_body::Body for Outbound {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        Pin::new(&mut self.body)
            .poll_frame(cx)
            .map_ok(|frame| frame.map_data(|bytes| self.count(bytes)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
