//! Fills a buffer from front to back, so that what it holds never lies whole on the host.

use crate::backend::{Buffer, ElementType, Queue};
use crate::error::Result;
use crate::mesh::parallel::stream_rows;

pub(super) struct BufferWriter<'a> {
    queue: &'a Queue,
    buffer: Buffer,
    n_written: usize,
}

impl<'a> BufferWriter<'a> {
    pub fn new(queue: &'a Queue, length: usize, element: ElementType) -> Result<Self> {
        Ok(Self { queue, buffer: queue.zeros(length, element)?, n_written: 0 })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.queue.check_wanted()?;
        self.queue.write(&self.buffer, self.n_written, bytes)?;
        self.n_written += bytes.len();
        Ok(())
    }

    /// `count` rows of `width` doubles, worked out on all cores.
    pub fn write_rows<B: Default>(
        &mut self,
        count: usize,
        width: usize,
        fill: impl Fn(&mut B, usize, &mut [f64]) + Sync,
    ) -> Result<()> {
        stream_rows(count, width, fill, |piece| self.write(bytemuck::cast_slice(piece)))
    }

    pub fn finish(self) -> Buffer {
        assert_eq!(self.n_written, self.buffer.bytes());
        self.buffer
    }
}
