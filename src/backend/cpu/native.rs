//! The processor's own vectors, each of which holds all of a tile's entry or a part of it.
//!
//! Work with many values in flight takes one part at a time, so that they fit the registers.

use fearless_simd::{Simd, prelude::*};

use super::{LANES, Lanes};

pub type Native<S> = <S as Simd>::f64s;

/// Some of an entry's lanes.
#[derive(Clone, Copy)]
pub struct Part<S> {
    pub simd: S,
    first: usize,
}

impl<S: Simd> Part<S> {
    const WIDTH: usize = Native::<S>::LEN;

    #[inline(always)]
    pub fn all(simd: S) -> impl Iterator<Item = Self> {
        const { assert!(LANES.is_multiple_of(Self::WIDTH)) };
        (0..LANES / Self::WIDTH).map(move |part| Self { simd, first: part * Self::WIDTH })
    }

    /// # Safety
    /// `entry` must be valid to read.
    #[inline(always)]
    pub unsafe fn load(self, entry: *const Lanes) -> Native<S> {
        // SAFETY: the caller's promise, and a part lies within its entry.
        let lanes = unsafe { (*entry).0.get_unchecked(self.first..self.first + Self::WIDTH) };
        Native::<S>::from_slice(self.simd, lanes)
    }

    /// # Safety
    /// `entry` must be valid to write.
    #[inline(always)]
    pub unsafe fn store(self, entry: *mut Lanes, value: Native<S>) {
        // SAFETY: as in `load`.
        let lanes = unsafe { (*entry).0.get_unchecked_mut(self.first..self.first + Self::WIDTH) };
        value.store_slice(lanes);
    }
}
