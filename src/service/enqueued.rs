//! A step between its work and its reply.

use std::sync::Arc;
use std::time::Duration;

use super::proto::Piece;
use super::steps::Done;
use super::transfer::timed;
use crate::backend::{Buffer, Mark, Queue};
use crate::error::Result;

/// An input or a result of up to this size moves on the thread that runs its step, since handing
/// over to another would take longer than the copy.
pub const SMALL_BYTES: usize = 128 << 10;

/// A step that is on the device's queue, between two marks.
pub struct Enqueued {
    pub done: Done,
    pub findings: Piece,
    pub binary: bool,
    pub marks: [Arc<dyn Mark>; 2],
    pub waited: Duration,
    pub copying: Duration,
    /// The whole of a small result.
    pub bytes: Option<Vec<u8>>,
}

impl Enqueued {
    pub fn new(done: Done, binary: bool, marks: [Arc<dyn Mark>; 2]) -> Self {
        let (findings, waited, copying) = Default::default();
        Self { done, findings, binary, marks, waited, copying, bytes: None }
    }

    /// For a client that waits for each reply before it asks again.
    pub fn finish_now(&mut self, queue: &Queue) -> Result<()> {
        if let Done::Sent { buffer, .. } = &self.done
            && buffer.bytes() <= SMALL_BYTES
        {
            let (bytes, time) = read(queue, buffer, 0, SMALL_BYTES)?;
            (self.bytes, self.copying) = (Some(bytes), self.copying + time);
        }
        self.marks[1].wait()
    }
}

pub fn read(
    queue: &Queue,
    source: &Buffer,
    offset: usize,
    most: usize,
) -> Result<(Vec<u8>, Duration)> {
    let mut bytes = vec![0; most.min(source.bytes() - offset)];
    let ((), time) = timed(|| queue.read(source, offset, &mut bytes))?;
    Ok((bytes, time))
}
