//! Checked access to a buffer's numbers as doubles, from several threads at once.

use std::marker::PhantomData;

use super::{LANES, Lanes};
use crate::backend::{Buffer, ElementType, Scalar};

/// A type of number that a vector may hold.
pub trait Real: Scalar + Into<f64> {
    fn rounded(value: f64) -> Self;
}

impl Real for f64 {
    #[inline(always)]
    fn rounded(value: f64) -> Self {
        value
    }
}

impl Real for f32 {
    #[inline(always)]
    fn rounded(value: f64) -> Self {
        value as f32
    }
}

/// Tasks that run together never touch an entry that one of them writes: the set-up's schedule
/// sees to that for cells, and entries and rows are dealt out in disjoint ranges.
#[derive(Clone, Copy)]
pub struct View<'a> {
    address: usize,
    length: usize,
    single: bool,
    buffer: PhantomData<&'a Buffer>,
}

impl<'a> View<'a> {
    pub fn new(buffer: &'a Buffer) -> Self {
        assert!(buffer.element.is_real());
        let single = buffer.element == ElementType::F32;
        Self {
            address: buffer.address as usize,
            length: buffer.length,
            single,
            buffer: PhantomData,
        }
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> f64 {
        assert!(index < self.length);
        // SAFETY: the index is in the live buffer, whose type is this one.
        unsafe {
            match self.single {
                true => (self.address as *const f32).add(index).read().into(),
                false => (self.address as *const f64).add(index).read(),
            }
        }
    }

    #[inline(always)]
    pub fn set(self, index: usize, value: f64) {
        assert!(index < self.length);
        // SAFETY: as in `get`.
        unsafe {
            match self.single {
                true => (self.address as *mut f32).add(index).write(value as f32),
                false => (self.address as *mut f64).add(index).write(value),
            }
        }
    }

    /// Entry `first`, having checked that the buffer goes on for `steps` strides after it.
    #[inline(always)]
    pub fn strided<T: Real>(self, first: usize, stride: usize, steps: usize) -> *mut T {
        assert!(self.single == (T::TYPE == ElementType::F32));
        assert!(steps.saturating_mul(stride).saturating_add(first) < self.length);
        (self.address as *mut T).wrapping_add(first)
    }

    /// A hint that an entry will soon be used. Any index is harmless.
    #[inline(always)]
    pub fn prefetch(self, index: usize) {
        let _address = self.address.wrapping_add(index << if self.single { 2 } else { 3 });
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has the instruction, and it never faults.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T1>(_address as *const i8);
        }
    }

    /// Fills `lanes` from consecutive entries; past the buffer's end, with zeros.
    #[inline(always)]
    pub fn load(self, first: usize, lanes: &mut [Lanes]) {
        if first + lanes.len() * LANES > self.length {
            let entry = |index| if index < self.length { self.get(index) } else { 0.0 };
            let numbers = lanes.iter_mut().flat_map(|lanes| &mut lanes.0);
            return numbers.enumerate().for_each(|(k, number)| *number = entry(first + k));
        }
        for (k, lanes) in lanes.iter_mut().enumerate() {
            let index = first + k * LANES;
            // SAFETY: all eight entries are in the live buffer, whose type is this one.
            lanes.0 = unsafe {
                match self.single {
                    true => (self.address as *const f32)
                        .add(index)
                        .cast::<[f32; LANES]>()
                        .read()
                        .map(f64::from),
                    false => (self.address as *const f64).add(index).cast::<[f64; LANES]>().read(),
                }
            };
        }
    }

    /// Writes the first `count` lanes to consecutive entries.
    #[inline(always)]
    pub fn store(self, first: usize, lanes: &Lanes, count: usize) {
        if count < LANES || self.single {
            return lanes.0[..count].iter().enumerate().for_each(|(k, &x)| self.set(first + k, x));
        }
        assert!(first + LANES <= self.length);
        // SAFETY: all eight entries are in the live buffer of doubles.
        unsafe { (self.address as *mut f64).add(first).cast::<[f64; LANES]>().write(lanes.0) }
    }
}

/// The contents of a buffer that the running kernel does not write to.
pub fn contents<T: Scalar>(buffer: &Buffer) -> &[T] {
    assert_eq!(buffer.element, T::TYPE);
    // SAFETY: the buffer is live, aligned and of this type and length.
    unsafe { std::slice::from_raw_parts(buffer.address as *const T, buffer.length) }
}

/// # Safety
/// Nothing else may touch these entries while the slice lives.
#[allow(clippy::mut_from_ref, reason = "tasks share a buffer, and each writes its own part")]
pub unsafe fn part_mut<T: Scalar>(buffer: &Buffer, entries: std::ops::Range<usize>) -> &mut [T] {
    assert!(
        buffer.element == T::TYPE && entries.start <= entries.end && entries.end <= buffer.length
    );
    // SAFETY: the entries lie in the live buffer, and the caller has them to itself.
    unsafe {
        std::slice::from_raw_parts_mut((buffer.address as *mut T).add(entries.start), entries.len())
    }
}

pub fn indices(buffer: &Buffer) -> &[u32] {
    contents(buffer)
}
