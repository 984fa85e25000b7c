//! Moving chunks between a stream and a buffer, and the buffers that a stream reuses for that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::backend::{Buffer, ElementType, Queue};
use crate::error::{Result, require};
use crate::session::unblock;

/// Two buffers that a stream uses in turn, so that one moves while the other is worked on.
#[derive(Clone)]
pub struct Spares {
    free: Arc<Mutex<Vec<Arc<Buffer>>>>,
    turns: Arc<Semaphore>,
}

impl Default for Spares {
    fn default() -> Self {
        Self { free: Arc::default(), turns: Arc::new(Semaphore::new(2)) }
    }
}

impl Spares {
    pub async fn take(&self) -> Slot {
        let turn = self.turns.clone().acquire_owned().await.expect("the semaphore is never closed");
        Slot { buffer: self.free.lock().pop(), free: self.free.clone(), _turn: turn }
    }
}

/// The right to one of the spare buffers, which goes back when this is dropped.
pub struct Slot {
    buffer: Option<Arc<Buffer>>,
    free: Arc<Mutex<Vec<Arc<Buffer>>>>,
    _turn: OwnedSemaphorePermit,
}

impl Slot {
    /// Allocates only if the last use was of another length or type.
    pub fn fit(
        &mut self,
        queue: &Queue,
        length: usize,
        element: ElementType,
    ) -> Result<Arc<Buffer>> {
        let fitting = self
            .buffer
            .take()
            .filter(|buffer| buffer.length() == length && buffer.element() == element);
        let buffer = fitting.map_or_else(|| queue.zeros(length, element).map(Arc::new), Ok)?;
        Ok(self.buffer.insert(buffer).clone())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.free.lock().extend(self.buffer.take());
    }
}

/// Fills a buffer from chunks.
pub struct Upload {
    queue: Queue,
    pub buffer: Arc<Buffer>,
    received: usize,
    /// Spent copying.
    pub time: Duration,
}

impl Upload {
    pub fn new(queue: &Queue, buffer: Arc<Buffer>) -> Self {
        Self { queue: queue.clone(), buffer, received: 0, time: Duration::ZERO }
    }

    pub fn is_complete(&self) -> bool {
        self.received == self.buffer.bytes()
    }

    pub async fn push(&mut self, chunk: Bytes) -> Result<()> {
        let (offset, declared) = (self.received, self.buffer.bytes());
        self.received += chunk.len();
        require!(
            self.received <= declared,
            "{} bytes have come, but only {declared} were declared",
            self.received
        );
        if !chunk.is_empty() {
            let (queue, buffer) = (self.queue.clone(), self.buffer.clone());
            self.time += unblock(move || timed(|| queue.write(&buffer, offset, &chunk))).await?.1;
        }
        Ok(())
    }

    /// A cancelled stream looks like one that has ended, so only the count tells them apart.
    pub fn require_complete(&self) -> Result<()> {
        let (received, declared) = (self.received, self.buffer.bytes());
        require!(
            self.is_complete(),
            "the upload ended after {received} of the {declared} bytes declared"
        );
        Ok(())
    }
}

pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed()))
}
