//! The memory that reading one file takes.

use crate::error::{Error, Result};

/// Is told the bytes that a read needs in all, before it takes them. An error ends the read.
pub(super) type Reserve<'r> = &'r mut (dyn FnMut(u128) -> Result<()> + Sync);

/// Memory is reserved in steps, so that an element costs only an addition.
const STEP: u128 = 1 << 16;

pub(super) struct ReadBudget<'r> {
    reserve: Reserve<'r>,
    reserved: u128,
    taken: u128,
}

impl<'r> ReadBudget<'r> {
    pub fn new(reserve: Reserve<'r>) -> Self {
        Self { reserve, reserved: 0, taken: 0 }
    }

    /// Comes before the allocation. Nothing is given back, so this bounds the work as well.
    pub fn take(&mut self, count: usize, bytes_each: usize, what: &str) -> Result<()> {
        self.taken += count as u128 * bytes_each as u128;
        if self.taken <= self.reserved {
            return Ok(());
        }
        self.reserved = self.taken.next_multiple_of(STEP);
        self.renew().map_err(|error| match error {
            Error::TooLarge(text) => Error::TooLarge(format!("reading the mesh's {what}: {text}")),
            other => other,
        })
    }

    /// For the entries of a vector or map that doubles as it grows, and is copied when it does.
    pub fn grow<T>(&mut self, count: usize, what: &str) -> Result<()> {
        self.take(count, 3 * size_of::<T>(), what)
    }

    /// Gives the caller a chance to end a read whose memory is already reserved.
    pub fn renew(&mut self) -> Result<()> {
        (self.reserve)(self.reserved)
    }
}
