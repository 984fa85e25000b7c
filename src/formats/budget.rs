//! The memory that reading one file may take.

use crate::error::{Error, Result};

pub(super) struct Budget {
    allowed: u64,
    taken: u64,
}

impl Budget {
    pub fn new(allowed: u64) -> Self {
        Self { allowed, taken: 0 }
    }

    /// Comes before the allocation. Nothing is given back, so this bounds the work as well.
    pub fn take(&mut self, count: usize, bytes_each: usize, what: &str) -> Result<()> {
        let needed = u128::from(self.taken) + count as u128 * bytes_each as u128;
        if needed > u128::from(self.allowed) {
            return Err(Error::TooLarge(format!(
                "reading the mesh needs at least {needed} bytes for its {what}; {} are allowed",
                self.allowed
            )));
        }
        self.taken = needed as u64;
        Ok(())
    }

    /// For the entries of a vector or map that doubles as it grows, and is copied when it does.
    pub fn grow<T>(&mut self, count: usize, what: &str) -> Result<()> {
        self.take(count, 3 * size_of::<T>(), what)
    }
}
