//! A request's body, which lets a message through to the decoder only once it is counted.
//!
//! Frames are passed on as they are, but cut where a message ends. So the decoder never holds more
//! than one message, and a refusal comes after the messages before it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame};
use hyper::body::Incoming;
use tokio::time::{Instant, Sleep, sleep};
use tonic::Status;

use super::scale::Scale;
use super::{Cargo, RETRY_PERIOD, Rpc, UNCOUNTED_BYTES};
use crate::backend::{Budgets, Reservation};
use crate::error::{Error, Result};
use crate::service::MAX_MESSAGE_BYTES;
use crate::service::status::refused_message;

/// A flag for compression, and the message's length.
const HEADER_BYTES: usize = 5;
/// A health check or a question to reflection holds a name or two.
const MAX_PUBLIC_BYTES: usize = 1 << 10;
/// A stream's decoder is replaced this long after its buffer grew, or sooner if room is short.
const BUFFER_LIFE: Duration = Duration::from_secs(1);
/// How long a stream's message waits for room. It is brief, since the wait takes up a part of the
/// connection's window, which the calls that hold the room may need.
const PATIENCE: Duration = Duration::from_secs(5);

/// What passes from one decoder to the next.
#[derive(Default)]
pub struct Inlet {
    body: tonic::body::Body,
    /// What is left of the last frame.
    rest: Bytes,
    /// Absent for the messages that anyone may send.
    method: Option<&'static Rpc>,
    stall: Duration,
}

pub struct Inbound {
    source: Inlet,
    /// Whether the peer may take its time between messages.
    may_rest: bool,
    header: [u8; HEADER_BYTES],
    /// How much of the present message has been passed on, with its header.
    passed: usize,
    scale: Option<Scale>,
    cargo: Arc<Cargo>,
    budgets: Option<Budgets>,
    /// The decoder's buffer, which keeps the size of the longest message.
    buffer: Option<Reservation>,
    buffer_expiry: Option<Pin<Box<Sleep>>>,
    /// For the decoded form of a stream's present message, so that none waits when it is half in.
    decoded: Option<Reservation>,
    /// Set when the present message first has to be waited for.
    deadline: Option<Pin<Box<Sleep>>>,
    wait_for_room: Option<Wait>,
}

struct Wait {
    began: Instant,
    retry: Pin<Box<Sleep>>,
}

impl Inbound {
    pub fn new(
        body: Incoming,
        method: Option<&'static Rpc>,
        cargo: Arc<Cargo>,
        stall: Duration,
    ) -> Self {
        let body = tonic::body::Body::new(body);
        Self::resume(Inlet { body, rest: Bytes::new(), method, stall }, cargo)
    }

    pub(super) fn resume(source: Inlet, cargo: Arc<Cargo>) -> Self {
        Self {
            may_rest: source.method.is_some_and(|method| method.takes_stream),
            header: [0; HEADER_BYTES],
            passed: 0,
            scale: source.method.map(|method| Scale::new(method.request)),
            budgets: None,
            buffer: None,
            buffer_expiry: None,
            decoded: None,
            deadline: None,
            wait_for_room: None,
            source,
            cargo,
        }
    }

    fn reserve(&mut self, bytes: usize) -> Result<Option<Reservation>> {
        if bytes <= UNCOUNTED_BYTES {
            return Ok(None);
        }
        let budgets = self.budgets.get_or_insert_with(|| self.cargo.share.requests.with_tally());
        budgets.reserve(bytes as u128).map(Some)
    }

    fn length(&self) -> usize {
        let [_, length @ ..] = self.header;
        u32::from_be_bytes(length) as usize
    }

    /// Takes all the room that a message of this length usually needs, or none.
    fn take_room(&mut self, length: usize) -> Result<()> {
        if length <= UNCOUNTED_BYTES {
            return Ok(());
        }
        let decoded = if self.may_rest { self.reserve(length + UNCOUNTED_BYTES)? } else { None };
        if self.buffer.as_ref().is_none_or(|buffer| buffer.amount() < length as u64) {
            self.buffer = None;
            self.buffer = self.reserve(length)?;
            self.buffer_expiry = self.may_rest.then(|| Box::pin(sleep(BUFFER_LIFE)));
        }
        self.decoded = decoded;
        Ok(())
    }

    /// Sets the time of the next try, unless the message has waited long enough.
    fn may_wait(&mut self) -> bool {
        let began = self.wait_for_room.take().map_or_else(Instant::now, |wait| wait.began);
        if self.may_rest && began.elapsed() < PATIENCE.min(self.source.stall) {
            self.wait_for_room = Some(Wait { began, retry: Box::pin(sleep(RETRY_PERIOD)) });
        }
        self.wait_for_room.is_some()
    }

    fn poll_begin_message(&mut self, cx: &mut Context) -> Poll<Result<(), Status>> {
        let length = self.length();
        let most = if self.source.method.is_some() { MAX_MESSAGE_BYTES } else { MAX_PUBLIC_BYTES };
        if length > most {
            let text = format!("the message has {length} bytes; allowed are {most}");
            return Poll::Ready(Err(Status::out_of_range(text)));
        }
        loop {
            if let Some(wait) = &mut self.wait_for_room {
                ready!(wait.retry.as_mut().poll(cx));
            }
            match self.take_room(length) {
                Err(Error::Busy(_)) if self.may_wait() => (),
                outcome => break outcome.map_err(refused_message)?,
            }
        }
        self.wait_for_room = None;
        if let Some(scale) = &mut self.scale {
            scale.begin(length);
        }
        Poll::Ready(Ok(()))
    }

    /// As much of the source's `rest` as belongs to the present message.
    fn poll_pass_on(&mut self, cx: &mut Context) -> Poll<Result<Bytes, Status>> {
        let of_header = HEADER_BYTES.saturating_sub(self.passed).min(self.source.rest.len());
        if of_header > 0 {
            self.header[self.passed..][..of_header].copy_from_slice(&self.source.rest[..of_header]);
            if self.passed + of_header < HEADER_BYTES {
                self.passed += of_header;
                return Poll::Ready(Ok(std::mem::take(&mut self.source.rest)));
            }
            ready!(self.poll_begin_message(cx))?;
            self.passed = HEADER_BYTES;
        }
        let missing = HEADER_BYTES + self.length() - self.passed;
        let part = self.source.rest.split_to(self.source.rest.len().min(of_header + missing));
        let contents = &part[of_header..];
        self.passed += contents.len();
        let decoded_bytes = self.scale.as_mut().map_or(Ok(0), |scale| scale.add(contents));
        let decoded_bytes = decoded_bytes.map_err(refused_message)?;
        if contents.len() == missing {
            self.end_message(decoded_bytes).map_err(refused_message)?;
        }
        Poll::Ready(Ok(part))
    }

    fn end_message(&mut self, decoded_bytes: usize) -> Result<()> {
        let mut request = self.decoded.take().filter(|room| room.amount() >= decoded_bytes as u64);
        if request.is_none() {
            request = self.reserve(decoded_bytes)?;
        }
        *self.cargo.request.lock() = request;
        self.passed = 0;
        if self.may_rest {
            self.deadline = None;
        }
        Ok(())
    }

    fn should_free_buffer(&mut self, cx: &mut Context) -> bool {
        let Some(expiry) = &mut self.buffer_expiry else { return false };
        self.cargo.is_half_full() || expiry.as_mut().poll(cx).is_ready()
    }

    fn poll_stalled(&mut self, cx: &mut Context) -> Poll<Status> {
        if self.may_rest && self.passed == 0 {
            return Poll::Pending;
        }
        let stall = self.source.stall;
        ready!(self.deadline.get_or_insert_with(|| Box::pin(sleep(stall))).as_mut().poll(cx));
        let text = format!("a message was still not whole after {} s", stall.as_secs());
        Poll::Ready(refused_message(Error::TimedOut(text)))
    }
}

impl Body for Inbound {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        // A stream that asks for more is done with its last request, or has taken over the count.
        if self.may_rest && self.passed == 0 {
            self.cargo.take_request();
            if self.should_free_buffer(cx) {
                let source = std::mem::take(&mut self.source);
                *self.cargo.parked.lock() = Some(source);
                return Poll::Ready(Some(Err(Status::internal("the decoder was not replaced"))));
            }
        }
        while self.source.rest.is_empty() {
            match Pin::new(&mut self.source.body).poll_frame(cx) {
                Poll::Pending => return self.poll_stalled(cx).map(|status| Some(Err(status))),
                Poll::Ready(None) => return Poll::Ready(None),
                Poll::Ready(Some(Err(status))) => return Poll::Ready(Some(Err(status))),
                Poll::Ready(Some(Ok(frame))) => match frame.into_data() {
                    Ok(bytes) => self.source.rest = bytes,
                    Err(trailers) => return Poll::Ready(Some(Ok(trailers))),
                },
            }
        }
        self.poll_pass_on(cx).map(|part| Some(part.map(Frame::data)))
    }
}
