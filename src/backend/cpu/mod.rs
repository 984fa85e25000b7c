//! The CPU back end: SIMD across eight cells, and rayon across ranges of cells.
//!
//! A call returns when its work is done. Arithmetic is always in double precision; a
//! single-precision operator only keeps its vectors and stored data as such.

mod bytecode;
mod cells;
mod contraction;
mod map;
mod matrix;
mod rows;
mod sweep;
mod tiles;
mod view;

use std::alloc::Layout;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::{
    BackendOptions, CellKernel, CellSpec, Counters, Device, ElementType, MapKernel, MapSpec,
};
use super::{ContractionKernel, ContractionSpec, Mark, MatrixKernel, Profile, RowKernel, Stream};
use crate::error::{Error, Result};

const LANES: usize = 8;

/// One number from each of eight cells or entries.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Lanes([f64; LANES]);

/// Kernels have threads of their own, so that they never wait behind another session's set-up.
static POOL: LazyLock<rayon::ThreadPool> = LazyLock::new(|| {
    let builder = rayon::ThreadPoolBuilder::new().thread_name(|i| format!("sumfac-cpu-{i}"));
    builder.build().expect("threads can be started")
});

/// Runs tasks in parallel, or on this thread where waking another would take longer than they do.
fn run_tasks<T: Send>(n_tasks: usize, task: impl Fn(usize) -> T + Send + Sync) -> Vec<T> {
    if n_tasks <= 1 || POOL.current_num_threads() == 1 {
        return (0..n_tasks).map(task).collect();
    }
    POOL.install(|| (0..n_tasks).into_par_iter().map(task).collect())
}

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
        format!("CPU, {} threads", POOL.current_num_threads())
    }

    fn profile(&self) -> Profile {
        let ops_per_byte = if self.small_card { 0.1 } else { 3.0 };
        Profile {
            double_ops_per_byte: ops_per_byte,
            single_ops_per_byte: ops_per_byte,
            lanes: LANES,
            is_gpu: false,
        }
    }

    fn capacity(&self) -> u64 {
        self.capacity
    }

    fn counters(&self) -> &Counters {
        &self.counters
    }

    fn stream(self: Arc<Self>) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(CpuStream))
    }
}

struct CpuStream;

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
        const PIECE: usize = 1 << 20;
        run_tasks(bytes.div_ceil(PIECE), |piece| {
            let offset = piece * PIECE;
            // SAFETY: the caller's promise; the pieces do not overlap.
            unsafe { (address as *mut u8).add(offset).write_bytes(0, PIECE.min(bytes - offset)) }
        });
        Ok(())
    }

    unsafe fn copy(&self, from: u64, to: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { std::ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, bytes) };
        Ok(())
    }

    unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.copy(bytes.as_ptr() as u64, address, bytes.len()) }
    }

    unsafe fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.copy(address, bytes.as_mut_ptr() as u64, bytes.len()) }
    }

    fn mark(&self) -> Result<Box<dyn Mark>> {
        Ok(Box::new(Instant::now()))
    }

    fn cell_kernel(self: Arc<Self>, spec: &CellSpec) -> Result<Box<dyn CellKernel>> {
        Ok(Box::new(cells::CpuCellKernel::new(spec)))
    }

    fn map_kernel(self: Arc<Self>, spec: &MapSpec) -> Result<Box<dyn MapKernel>> {
        Ok(Box::new(map::CpuMapKernel::new(spec)))
    }

    fn matrix_kernel(self: Arc<Self>) -> Result<Box<dyn MatrixKernel>> {
        Ok(Box::new(matrix::CpuMatrixKernel))
    }

    fn row_kernel(self: Arc<Self>, precision: ElementType) -> Result<Box<dyn RowKernel>> {
        Ok(Box::new(rows::CpuRowKernel(precision)))
    }

    fn contraction_kernel(
        self: Arc<Self>,
        spec: &ContractionSpec,
    ) -> Result<Box<dyn ContractionKernel>> {
        Ok(Box::new(contraction::CpuContractionKernel::new(spec)))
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
