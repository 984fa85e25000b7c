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
use tokio::time::Sleep;
use tonic::Status;

use super::scale::Scale;
use super::{Cargo, Method, UNCOUNTED_BYTES};
use crate::backend::{Budgets, Reservation};
use crate::error::{Error, Result};
use crate::service::MAX_MESSAGE_BYTES;
use crate::service::status::refused_message;

/// A flag for compression, and the message's length.
const HEADER_BYTES: usize = 5;
/// A health check or a question to reflection holds a name or two.
const MAX_PUBLIC_BYTES: usize = 1 << 10;

pub struct Inbound {
    body: Incoming,
    /// What is left of the last frame.
    rest: Bytes,
    /// Whether the peer may take its time between messages.
    may_rest: bool,
    max_bytes: usize,
    header: [u8; HEADER_BYTES],
    /// How much of the present message has been passed on, with its header.
    passed: usize,
    /// Absent for the messages that anyone may send.
    scale: Option<Scale>,
    cargo: Arc<Cargo>,
    budgets: Option<Budgets>,
    /// The decoder's buffer, which keeps the size of the longest message.
    buffer: Option<Reservation>,
    stall: Duration,
    /// Set when the present message first has to be waited for.
    deadline: Option<Pin<Box<Sleep>>>,
}

impl Inbound {
    pub fn new(
        body: Incoming,
        method: Option<&Method>,
        cargo: Arc<Cargo>,
        stall: Duration,
    ) -> Self {
        Self {
            rest: Bytes::new(),
            may_rest: method.is_some_and(|method| method.takes_stream),
            max_bytes: if method.is_some() { MAX_MESSAGE_BYTES } else { MAX_PUBLIC_BYTES },
            header: [0; HEADER_BYTES],
            passed: 0,
            scale: method.map(|method| Scale::new(method.request)),
            budgets: None,
            buffer: None,
            deadline: None,
            body,
            cargo,
            stall,
        }
    }

    fn reserve(&mut self, bytes: usize) -> Result<Option<Reservation>, Status> {
        if bytes <= UNCOUNTED_BYTES {
            return Ok(None);
        }
        let budgets = self.budgets.get_or_insert_with(|| self.cargo.share.requests.with_tally());
        budgets.reserve(bytes as u128).map(Some).map_err(refused_message)
    }

    fn length(&self) -> usize {
        let [_, length @ ..] = self.header;
        u32::from_be_bytes(length) as usize
    }

    fn begin_message(&mut self) -> Result<(), Status> {
        let length = self.length();
        if length > self.max_bytes {
            let text = format!("the message has {length} bytes; allowed are {}", self.max_bytes);
            return Err(Status::out_of_range(text));
        }
        if self.buffer.as_ref().is_none_or(|buffer| buffer.amount() < length as u64) {
            self.buffer = None;
            self.buffer = self.reserve(length)?;
        }
        if let Some(scale) = &mut self.scale {
            scale.begin(length);
        }
        Ok(())
    }

    /// As much of `rest` as belongs to the present message.
    fn pass_on(&mut self) -> Result<Bytes, Status> {
        let of_header = HEADER_BYTES.saturating_sub(self.passed).min(self.rest.len());
        if of_header > 0 {
            self.header[self.passed..][..of_header].copy_from_slice(&self.rest[..of_header]);
            self.passed += of_header;
            if self.passed < HEADER_BYTES {
                return Ok(std::mem::take(&mut self.rest));
            }
            self.begin_message()?;
        }
        let missing = HEADER_BYTES + self.length() - self.passed;
        let part = self.rest.split_to(self.rest.len().min(of_header + missing));
        let contents = &part[of_header..];
        self.passed += contents.len();
        let decoded_bytes = self.scale.as_mut().map_or(Ok(0), |scale| scale.add(contents));
        let decoded_bytes = decoded_bytes.map_err(refused_message)?;
        if contents.len() == missing {
            let request = self.reserve(decoded_bytes)?;
            *self.cargo.request.lock() = request;
            self.passed = 0;
            if self.may_rest {
                self.deadline = None;
            }
        }
        Ok(part)
    }

    fn poll_stalled(&mut self, cx: &mut Context) -> Poll<Status> {
        if self.may_rest && self.passed == 0 {
            return Poll::Pending;
        }
        let stall = self.stall;
        ready!(
            self.deadline
                .get_or_insert_with(|| Box::pin(tokio::time::sleep(stall)))
                .as_mut()
                .poll(cx)
        );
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
        }
        while self.rest.is_empty() {
            match Pin::new(&mut self.body).poll_frame(cx) {
                Poll::Pending => return self.poll_stalled(cx).map(|status| Some(Err(status))),
                Poll::Ready(None) => return Poll::Ready(None),
                Poll::Ready(Some(Err(error))) => {
                    return Poll::Ready(Some(Err(Status::from_error(error.into()))));
                }
                Poll::Ready(Some(Ok(frame))) => match frame.into_data() {
                    Ok(bytes) => self.rest = bytes,
                    Err(trailers) => return Poll::Ready(Some(Ok(trailers))),
                },
            }
        }
        Poll::Ready(Some(self.pass_on().map(Frame::data)))
    }
}
