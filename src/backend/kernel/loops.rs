//! Parallel loops that are written once, in a small part of Rust which the build also prints as CUDA.
//!
//! A loop is a `repr(C)` struct of numbers and of the views below, with a method
//! `at(&self, item: usize)`, in one of the files that `build/loops.rs` lists. `kernels/loops.cuh` has
//! the same views. Every access is checked: out of range, the host panics and a GPU does nothing.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use crate::backend::{Buffer, ElementType, Profile, VectorLayout};

/// The most that a loop's struct may take.
pub const MAX_LOOP_BYTES: usize = 768;

/// The CUDA text of one file's loops.
pub struct LoopSource {
    pub name: &'static str,
    pub cuda: &'static str,
}

/// Only the build implements this.
pub trait Loop: Sync {
    const SOURCE: &'static LoopSource;
    /// Among its file's loops.
    const NUMBER: usize;

    fn on_host(&self, items: Range<usize>);
}

/// One run of a loop, in the forms that both back ends need.
pub struct LoopArgs<'a> {
    pub n_items: usize,
    /// Each item goes over memory of its own many times.
    pub wants_cache: bool,
    pub source: &'static LoopSource,
    pub number: usize,
    /// The loop's struct.
    pub fields: &'a [u8],
    pub on_host: &'a (dyn Fn(Range<usize>) + Sync),
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Span<'a> {
    address: usize,
    length: usize,
    /// Zero for a GPU's memory, so that the host cannot touch it.
    length_on_host: usize,
    buffer: PhantomData<&'a Buffer>,
}

impl<'a> Span<'a> {
    fn new(buffer: &'a Buffer) -> Self {
        let length_on_host = if buffer.stream.uses_host_memory() { buffer.length } else { 0 };
        Self {
            address: buffer.address as usize,
            length: buffer.length,
            length_on_host,
            buffer: PhantomData,
        }
    }

    /// # Safety
    /// `Atomic` must be an atomic integer of the size of the buffer's numbers.
    #[inline(always)]
    unsafe fn entry<Atomic>(&self, index: usize) -> &Atomic {
        assert!(index < self.length_on_host);
        // SAFETY: the entry is in a live and aligned buffer of the host's.
        unsafe { &*(self.address as *const Atomic).add(index) }
    }
}

/// A buffer of 32-bit integers.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Indices<'a>(Span<'a>);

/// A buffer of bytes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Flags<'a>(Span<'a>);

/// A buffer of real numbers of either precision.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reals<'a> {
    span: Span<'a>,
    bytes_each: usize,
}

/// A sparse matrix's pattern.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rows<'a> {
    pub offsets: Indices<'a>,
    pub columns: Indices<'a>,
}

/// Where a node's components lie in a vector.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct EntryStrides {
    node: usize,
    component: usize,
}

/// Neighbouring items that share one job. On a GPU they run in step, and so read memory together.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Teams {
    /// A team has two to this power of items.
    size_bits: usize,
}

impl Teams {
    pub const OF_ONE: Self = Self { size_bits: 0 };

    /// With an item for each of a job's parts, as far as the device can.
    pub fn new(profile: Profile, n_parts: usize) -> Self {
        let size = if profile.shares_cells { n_parts.min(profile.lanes) } else { 1 };
        Self { size_bits: size.next_power_of_two().ilog2() as usize }
    }

    pub fn n_items(&self, n_jobs: usize) -> usize {
        n_jobs << self.size_bits
    }

    #[inline(always)]
    pub fn job(&self, item: usize) -> usize {
        item >> self.size_bits
    }

    /// An item's own among so many parts.
    #[inline(always)]
    pub fn share(&self, item: usize, n_parts: usize) -> Range<usize> {
        let member = item - (self.job(item) << self.size_bits);
        (member * n_parts) >> self.size_bits..((member + 1) * n_parts) >> self.size_bits
    }

    /// Waits for the others in the item's team, which must all come here.
    #[inline(always)]
    pub fn meet(&self, _item: usize) {}
}

impl Buffer {
    pub fn indices(&self) -> Indices<'_> {
        assert_eq!(self.element, ElementType::U32);
        Indices(Span::new(self))
    }

    pub fn flags(&self) -> Flags<'_> {
        assert_eq!(self.element, ElementType::Byte);
        Flags(Span::new(self))
    }

    pub fn reals(&self) -> Reals<'_> {
        assert!(self.element.is_real());
        Reals { span: Span::new(self), bytes_each: self.element.size() }
    }
}

impl VectorLayout {
    pub fn strides(self) -> EntryStrides {
        EntryStrides { node: self.node_stride(), component: self.component_stride() }
    }
}

impl Indices<'_> {
    #[inline(always)]
    fn entry(&self, index: usize) -> &AtomicU32 {
        // SAFETY: the buffer holds such numbers.
        unsafe { self.0.entry(index) }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> usize {
        self.entry(index).load(Relaxed) as usize
    }

    #[inline(always)]
    pub fn set(&self, index: usize, value: usize) {
        self.entry(index).store(value as u32, Relaxed);
    }

    /// Atomically. Returns what was there.
    #[inline(always)]
    pub fn increment(&self, index: usize) -> usize {
        self.entry(index).fetch_add(1, Relaxed) as usize
    }
}

impl Flags<'_> {
    #[inline(always)]
    fn entry(&self, index: usize) -> &AtomicU8 {
        // SAFETY: the buffer holds such numbers.
        unsafe { self.0.entry(index) }
    }

    #[inline(always)]
    pub fn has(&self, index: usize, flag: usize) -> bool {
        usize::from(self.entry(index).load(Relaxed)) & flag != 0
    }

    #[inline(always)]
    pub fn set(&self, index: usize, flags: usize) {
        self.entry(index).store(flags as u8, Relaxed);
    }
}

impl Reals<'_> {
    #[inline(always)]
    pub fn get(&self, index: usize) -> f64 {
        // SAFETY: the atomic has the numbers' size.
        unsafe {
            if self.bytes_each == 4 {
                f32::from_bits(self.span.entry::<AtomicU32>(index).load(Relaxed)).into()
            } else {
                f64::from_bits(self.span.entry::<AtomicU64>(index).load(Relaxed))
            }
        }
    }

    #[inline(always)]
    pub fn set(&self, index: usize, value: f64) {
        // SAFETY: as in `get`.
        unsafe {
            if self.bytes_each == 4 {
                self.span.entry::<AtomicU32>(index).store((value as f32).to_bits(), Relaxed);
            } else {
                self.span.entry::<AtomicU64>(index).store(value.to_bits(), Relaxed);
            }
        }
    }

    /// For an entry that no other item touches.
    #[inline(always)]
    pub fn add(&self, index: usize, value: f64) {
        self.set(index, self.get(index) + value);
    }
}

impl Rows<'_> {
    #[inline(always)]
    pub fn entries(&self, row: usize) -> Range<usize> {
        self.offsets.get(row)..self.offsets.get(row + 1)
    }

    #[inline(always)]
    pub fn length(&self, row: usize) -> usize {
        self.entries(row).len()
    }

    #[inline(always)]
    pub fn column(&self, entry: usize) -> usize {
        self.columns.get(entry)
    }

    /// The entry of a column that an ascending row has.
    #[inline(always)]
    pub fn find(&self, row: usize, column: usize) -> usize {
        let mut entry = self.offsets.get(row);
        let mut count = self.length(row);
        while count > 1 {
            let middle = entry + count / 2;
            entry = std::hint::select_unpredictable(self.column(middle) <= column, middle, entry);
            count -= count / 2;
        }
        entry
    }
}

impl EntryStrides {
    #[inline(always)]
    pub fn entry(&self, node: usize, component: usize) -> usize {
        node * self.node + component * self.component
    }
}
