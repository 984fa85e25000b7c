//! A resident array, whose readers never see a later write.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Lineage, Space};
use crate::backend::{Buffer, ElementType, Queue};
use crate::error::Result;

/// Whoever still holds the buffer when a writer comes keeps the old contents. So a download is
/// never torn, and a call whose output is also one of its inputs is right.
pub struct Array {
    /// The buffer, and how often it has been written.
    state: Mutex<(Arc<Buffer>, u64)>,
    /// With the version that it is true of.
    lineage: Mutex<(Lineage, u64)>,
    /// Likewise. With a space the array is a vector, and without one it is plain.
    space: Mutex<(Option<Arc<Space>>, u64)>,
}

impl Array {
    pub fn new(buffer: impl Into<Arc<Buffer>>) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::new((buffer.into(), 0)),
            lineage: Mutex::default(),
            space: Mutex::default(),
        })
    }

    pub fn length(&self) -> usize {
        self.state.lock().0.length()
    }

    pub fn element(&self) -> ElementType {
        self.state.lock().0.element()
    }

    pub fn version(&self) -> u64 {
        self.state.lock().1
    }

    /// A write ends it, unless the writer sets it anew.
    pub fn lineage(&self) -> Lineage {
        let (lineage, version) = *self.lineage.lock();
        if version == self.version() { lineage } else { Lineage::default() }
    }

    pub fn set_lineage(&self, lineage: Lineage) {
        *self.lineage.lock() = (lineage, self.version());
    }

    /// The space on whose nodes its numbers are. A write ends that too.
    pub fn space(&self) -> Option<Arc<Space>> {
        let (space, version) = self.space.lock().clone();
        space.filter(|_| version == self.version())
    }

    pub fn set_space(&self, space: Option<Arc<Space>>) {
        *self.space.lock() = (space, self.version());
    }

    pub fn read(&self) -> Arc<Buffer> {
        self.state.lock().0.clone()
    }

    /// The buffer with no other holder, for a caller that changes it and puts it back as it was.
    pub fn borrow(&self, queue: &Queue) -> Result<Arc<Buffer>> {
        let buffer = &mut self.state.lock().0;
        if Arc::strong_count(buffer) > 1 {
            *buffer = Arc::new(queue.duplicate(buffer)?);
        }
        Ok(buffer.clone())
    }

    pub fn write(&self, queue: &Queue) -> Result<Arc<Buffer>> {
        self.state.lock().1 += 1;
        self.borrow(queue)
    }

    /// The buffer must have this array's length and type.
    pub fn replace(&self, buffer: Arc<Buffer>) {
        let mut state = self.state.lock();
        assert!(buffer.length() == state.0.length() && buffer.element() == state.0.element());
        *state = (buffer, state.1 + 1);
    }
}
