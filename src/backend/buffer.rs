//! A typed block of a device's memory.

use std::fmt;
use std::sync::Arc;

use super::{Reservation, Stream};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ElementType {
    F64,
    F32,
    U32,
    /// The contents of a file.
    Byte,
}

impl ElementType {
    pub fn size(self) -> usize {
        match self {
            Self::F64 => 8,
            Self::F32 | Self::U32 => 4,
            Self::Byte => 1,
        }
    }

    pub fn is_real(self) -> bool {
        matches!(self, Self::F64 | Self::F32)
    }

    /// Refuses a type that cannot hold real numbers.
    pub fn require_real(self, field: &str) -> crate::Result<()> {
        crate::error::require!(self.is_real(), "{field} holds {self}; it must hold real numbers");
        Ok(())
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::F64 => "float64",
            Self::F32 => "float32",
            Self::U32 => "uint32",
            Self::Byte => "bytes",
        })
    }
}

pub trait Scalar: bytemuck::Pod {
    const TYPE: ElementType;
}

impl Scalar for f64 {
    const TYPE: ElementType = ElementType::F64;
}

impl Scalar for f32 {
    const TYPE: ElementType = ElementType::F32;
}

impl Scalar for u8 {
    const TYPE: ElementType = ElementType::Byte;
}

impl Scalar for u32 {
    const TYPE: ElementType = ElementType::U32;
}

/// Dropping a buffer frees it once the work already in its queue is done.
pub struct Buffer {
    pub(super) address: u64,
    pub(super) length: usize,
    pub(super) element: ElementType,
    pub(super) stream: Arc<dyn Stream>,
    pub(super) _reservation: Reservation,
}

impl Buffer {
    pub fn length(&self) -> usize {
        self.length
    }

    pub fn element(&self) -> ElementType {
        self.element
    }

    pub fn bytes(&self) -> usize {
        self.length * self.element.size()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: this stream allocated the address with this size, and nothing else owns it.
        unsafe { self.stream.free(self.address, self.bytes()) }
    }
}
