//! The CPU back end: SIMD across eight cells, and rayon across ranges of cells.
//!
//! A call returns when its work is done. Arithmetic is always in double precision; a
//! single-precision operator only keeps its vectors and stored data as such.

mod arrays;
mod batch;
mod bytecode;
mod cells;
mod contraction;
mod execute;
mod fuse;
mod map;
mod native;
mod patterns;
mod rows;
mod sparse;
mod stop;
mod sweep;
mod threads;
mod tiles;
mod view;

use std::alloc::Layout;
use std::ops::Range;
use std::ptr::copy_nonoverlapping;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use self::stop::Stop;
pub(super) use self::threads::run_on_bytes;
use self::threads::{n_threads, run_tasks};
use super::{
    BackendOptions, CellKernel, CellSpec, ContractionKernel, ContractionSpec, Counters, Device,
    ElementType, LoopArgs, MapKernel, MapSpec, Mark, Profile, RowKernel, SparseKernels, Stream,
};
use crate::error::{Error, Result};

const LANES: usize = 8;

/// One number from each of eight cells or entries.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Lanes([f64; LANES]);

pub struct Cpu {
    small_card: bool,
    capacity: u64,
    counters: Counters,
}

impl Cpu {
    pub fn new(options: &BackendOptions) -> Self {
        // The other half is for set-ups while they are built.
        let capacity = super::host_memory() / 2;
        Self { small_card: options.small_card, capacity, counters: Counters::default() }
    }
}

impl Device for Cpu {
    fn name(&self) -> String {
        format!("CPU, {} threads", n_threads())
    }

    fn backend(&self) -> &'static str {
        "cpu"
    }

    fn profile(&self) -> Profile {
        // A number costs the same to read in either precision, as a float must be widened.
        let [double, single] = if self.small_card { [0.1; 2] } else { [1.5, 3.0] };
        Profile {
            double_ops_per_byte: double,
            single_ops_per_byte: single,
            lanes: LANES,
            scatters_with_atomics: false,
            shares_cells: false,
            clears_ahead: false,
            gathers_vertices: false,
            prefers_matrices: true,
            is_asynchronous: false,
            compiles_kernels: false,
            stops_midway: true,
            values_at_once: 1 << 12,
        }
    }

    fn capacity(&self) -> u64 {
        self.capacity
    }

    fn counters(&self) -> &Counters {
        &self.counters
    }

    fn stream(self: Arc<Self>) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(CpuStream::default()))
    }
}

#[derive(Default)]
struct CpuStream {
    unwanted: Mutex<Option<CancellationToken>>,
}

impl CpuStream {
    fn stop(&self) -> Stop {
        Stop::new(self.unwanted.lock().clone())
    }

    /// Cuts `items` into tasks, and stops between them if the caller leaves.
    fn run_ranges(
        &self,
        items: Range<usize>,
        per_task: usize,
        task: impl Fn(Range<usize>) + Sync,
    ) -> Result<()> {
        let stop = self.stop();
        run_tasks(items.len().div_ceil(per_task), |index| {
            let first = items.start + index * per_task;
            if !stop.is_due() {
                task(first..items.end.min(first + per_task));
            }
        });
        stop.outcome()
    }
}

fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes.max(1), align_of::<Lanes>()).expect("budgets bound every size")
}

impl Stream for CpuStream {
    fn allocate(&self, bytes: usize) -> Result<u64> {
        // SAFETY: the size is not zero.
        match unsafe { std::alloc::alloc_zeroed(layout(bytes)) }.expose_provenance() {
            0 => Err(Error::Busy("the host is out of memory".into())),
            address => Ok(address as u64),
        }
    }

    unsafe fn free(&self, address: u64, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { std::alloc::dealloc(address as *mut u8, layout(bytes)) }
    }

    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        run_on_bytes(bytes, |piece| {
            // SAFETY: the caller's promise; the pieces do not overlap.
            unsafe { (address as *mut u8).add(piece.start).write_bytes(0, piece.len()) }
        });
        Ok(())
    }

    unsafe fn copy(&self, from: u64, to: u64, bytes: usize) -> Result<()> {
        run_on_bytes(bytes, |piece| {
            let [from, to] = [from, to].map(|address| address as usize + piece.start);
            // SAFETY: as in `zero`.
            unsafe { copy_nonoverlapping(from as *const u8, to as *mut u8, piece.len()) }
        });
        Ok(())
    }

    // Transfers stay on this thread, so that they never wait behind another session's kernel.
    unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { copy_nonoverlapping(bytes.as_ptr(), address as *mut u8, bytes.len()) };
        Ok(())
    }

    unsafe fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { copy_nonoverlapping(address as *const u8, bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    fn mark(&self) -> Result<Box<dyn Mark>> {
        Ok(Box::new(Instant::now()))
    }

    fn interrupt_by(&self, unwanted: Option<CancellationToken>) {
        *self.unwanted.lock() = unwanted;
    }

    fn cell_kernel(self: Arc<Self>, spec: &CellSpec) -> Result<Box<dyn CellKernel>> {
        Ok(Box::new(cells::CpuCellKernel::new(self, spec)))
    }

    fn map_kernel(self: Arc<Self>, spec: &MapSpec) -> Result<Box<dyn MapKernel>> {
        Ok(Box::new(map::CpuMapKernel::new(self, spec)))
    }

    fn sparse_kernels(&self) -> &dyn SparseKernels {
        self
    }

    fn run_loop(&self, args: &LoopArgs) -> Result<()> {
        let per_task = (args.n_items / 64).clamp(256, 1 << 14);
        self.run_ranges(0..args.n_items, per_task, args.on_host)
    }

    fn uses_host_memory(&self) -> bool {
        true
    }

    fn row_kernel(self: Arc<Self>, precision: ElementType) -> Result<Box<dyn RowKernel>> {
        Ok(Box::new(rows::CpuRowKernel(precision)))
    }

    fn contraction_kernel(
        self: Arc<Self>,
        spec: &ContractionSpec,
    ) -> Result<Box<dyn ContractionKernel>> {
        Ok(Box::new(contraction::CpuContractionKernel::new(self, spec)))
    }
}

impl Mark for Instant {
    fn is_reached(&self) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }

    fn since(&self, earlier: &dyn Mark) -> Result<Duration> {
        let earlier = (earlier as &dyn std::any::Any).downcast_ref().expect("a CPU mark");
        Ok(self.duration_since(*earlier))
    }
}
