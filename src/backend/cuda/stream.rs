//! A CUDA stream: pooled memory, transfers through pinned buffers, and bounded work in flight.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::{result as driver, sys};
use parking_lot::{Mutex, MutexGuard};

use super::CudaDevice;
use super::cells::CudaCellKernel;
use super::compiler::Slots;
use super::context::{Event, Handle, Module};
use super::fixed::FixedKernel;
use super::graph::{self, GraphNode};
use super::launch::{CudaMapKernel, CudaRowKernel};
use crate::backend::cpu::run_on_bytes;
use crate::backend::{
    CellKernel, CellSpec, ContractionKernel, ContractionSpec, ElementType, LoopArgs, LoopSource,
    MapKernel, MapSpec, Mark, Recording, RowKernel, SparseKernels, Stream,
};
use crate::error::Result;

const PINNED_BYTES: usize = 1 << 20;

/// Of the buffers that a device lends to one long transfer at a time, which several cores fill.
const LARGE_PINNED_BYTES: usize = 4 << 20;
/// The queue's work is cut into stretches of about this many seconds, and two may wait.
const STRETCH_SECONDS: f64 = 1e-3;
const LAUNCH_SECONDS: f64 = 4e-6;
/// The cell kernels that one stream may have compiling, which leaves slots for other sessions.
const MOST_PENDING: usize = 12;
/// A solver's next launches wait for what it reads, and a thread that sleeps takes long to wake.
const READ_SPIN: Duration = Duration::from_millis(1);

/// Page-locked host memory, and the last transfer that used it.
pub struct Pinned {
    memory: Handle<u8>,
    bytes: usize,
    idle: Event,
}

/// Pinning is slow and unpinning stalls the device, so closed streams leave their buffers here.
pub type PinnedPool = Mutex<Vec<Pinned>>;

/// Two pinned buffers, so that one is filled while the other is on the bus.
pub type Staging = Mutex<Vec<Pinned>>;

#[derive(Default)]
struct Pace {
    seconds: f64,
    stretches: VecDeque<Event>,
}

#[derive(Clone, Copy)]
pub struct Grid {
    pub blocks: usize,
    pub threads: usize,
    pub shared_bytes: usize,
}

impl Grid {
    /// Enough blocks of `threads` for `count` threads in all.
    pub fn of(count: usize, threads: usize) -> Self {
        Self { blocks: count.div_ceil(threads), threads, shared_bytes: 0 }
    }
}

/// On several cores, since one is far slower than the bus.
fn copy_on_host(from: &[u8], to: &mut [u8]) {
    if from.len() <= PINNED_BYTES {
        return to.copy_from_slice(from);
    }
    let target = to[..from.len()].as_mut_ptr() as usize;
    run_on_bytes(from.len(), |piece| {
        let to = (target + piece.start) as *mut u8;
        // SAFETY: the pieces lie in `to`, and do not overlap.
        unsafe { to.copy_from_nonoverlapping(from[piece.clone()].as_ptr(), piece.len()) }
    });
}

/// When a kernel may start, relative to the one before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    AfterEnd,
    /// As soon as all of that one's blocks have started, so that no multiprocessor runs dry.
    Early,
}

pub struct CudaStream {
    pub(super) device: Arc<CudaDevice>,
    pub(super) handle: Handle<sys::CUstream_st>,
    uploads: Staging,
    downloads: Staging,
    pace: Mutex<Pace>,
    pub(super) pending: Arc<Slots>,
}

impl CudaStream {
    pub(super) fn new(device: Arc<CudaDevice>) -> Result<Self> {
        let handle = device
            .context
            .call(|| driver::stream::create(driver::stream::StreamKind::NonBlocking))?;
        Ok(Self {
            device,
            handle: Handle(handle),
            uploads: Staging::default(),
            downloads: Staging::default(),
            pace: Mutex::default(),
            pending: Slots::new(MOST_PENDING),
        })
    }

    /// Launches a kernel expected to take `seconds`.
    ///
    /// # Safety
    /// `arguments` must be the kernel's, and name only memory that stays allocated in stream order.
    pub unsafe fn launch(
        &self,
        module: &Arc<Module>,
        grid: Grid,
        arguments: &[&[u8]],
        seconds: f64,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_after(module, grid, arguments, seconds, Start::AfterEnd) }
    }

    /// # Safety
    /// As for `launch`. An early kernel must itself wait before it touches what the last one writes.
    pub unsafe fn launch_after(
        &self,
        module: &Arc<Module>,
        grid: Grid,
        arguments: &[&[u8]],
        seconds: f64,
        start: Start,
    ) -> Result<()> {
        let node = || GraphNode::Kernel {
            module: module.clone(),
            arguments: arguments.iter().map(|bytes| bytes.to_vec()).collect(),
            grid,
        };
        if graph::noted(seconds, node) {
            return Ok(());
        }
        let mut pointers: Vec<_> =
            arguments.iter().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect();
        let mut early = sys::CUlaunchAttribute {
            id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            pad: [0; 4],
            value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
        };
        let config = sys::CUlaunchConfig {
            gridDimX: grid.blocks as u32,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: grid.threads as u32,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: grid.shared_bytes as u32,
            hStream: self.handle.0,
            attrs: &raw mut early,
            numAttrs: (start == Start::Early).into(),
        };
        // SAFETY: the caller's promise; the driver copies the arguments before it returns.
        self.device.context.call(|| unsafe {
            sys::cuLaunchKernelEx(
                &config,
                module.function.0,
                pointers.as_mut_ptr(),
                std::ptr::null_mut(),
            )
            .result()
        })?;
        self.keep_pace(seconds + LAUNCH_SECONDS)
    }

    /// Streams share the hardware's queues, so one with a long backlog would delay the others.
    pub(super) fn keep_pace(&self, seconds: f64) -> Result<()> {
        let mut pace = self.pace.lock();
        pace.seconds += seconds;
        if pace.seconds < STRETCH_SECONDS {
            return Ok(());
        }
        pace.seconds = 0.0;
        let end = Event::new(&self.device.context, false)?;
        end.record(self.handle)?;
        pace.stretches.push_back(end);
        let overdue = pace.stretches.len() > 2;
        pace.stretches.pop_front_if(|_| overdue).map_or(Ok(()), |oldest| oldest.wait())
    }

    /// # Safety
    /// As for `zero`.
    unsafe fn zero_now(&self, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        let zero = || unsafe { driver::memset_d8_async(address, 0, bytes, self.handle.0) };
        self.device.context.call(zero)?;
        self.keep_pace(self.device.gpu.seconds_to_move(bytes))
    }

    /// Two buffers for a transfer of so many bytes: the stream's `own`, or the device's large ones.
    fn staging<'a>(
        &'a self,
        own: &'a Staging,
        total: usize,
    ) -> Result<MutexGuard<'a, Vec<Pinned>>> {
        graph::spoil_notes();
        let large = (total >= LARGE_PINNED_BYTES).then(|| self.device.large_pinned.try_lock());
        let (mut staging, bytes) = match large.flatten() {
            Some(large) => (large, LARGE_PINNED_BYTES),
            None => (own.lock(), PINNED_BYTES),
        };
        let context = &self.device.context;
        while staging.len() < 2 {
            let spare = (bytes == PINNED_BYTES).then(|| self.device.pinned.lock().pop());
            staging.push(match spare.flatten() {
                Some(pinned) => pinned,
                None => Pinned {
                    idle: Event::new(context, false)?,
                    // SAFETY: no flags, so the memory is cached and quick to read back.
                    memory: Handle(
                        context.call(|| unsafe { driver::malloc_host(bytes, 0) })?.cast(),
                    ),
                    bytes,
                },
            });
        }
        Ok(staging)
    }
}

impl Stream for CudaStream {
    fn allocate(&self, bytes: usize) -> Result<u64> {
        graph::spoil_notes();
        // SAFETY: the stream is live, and the new memory is zeroed before any other use.
        unsafe {
            let address = self.device.context.allocate(bytes.max(1), self.handle)?;
            self.zero_now(address, bytes).map(|()| address)
        }
    }

    unsafe fn free(&self, address: u64, _bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.device.context.free(address, self.handle) };
    }

    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        let seconds = self.device.gpu.seconds_to_move(bytes);
        if bytes == 0 || graph::noted(seconds, || GraphNode::Zero { address, bytes }) {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.zero_now(address, bytes) }
    }

    unsafe fn copy(&self, from: u64, to: u64, bytes: usize) -> Result<()> {
        graph::spoil_notes();
        // SAFETY: the caller's promise.
        let copy = || unsafe { driver::memcpy_dtod_async(to, from, bytes, self.handle.0) };
        self.device.context.call(copy)?;
        self.keep_pace(self.device.gpu.seconds_to_move(2 * bytes))
    }

    unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        let mut staging = self.staging(&self.uploads, bytes.len())?;
        let each = staging[0].bytes;
        for (index, piece) in bytes.chunks(each).enumerate() {
            staging.swap(0, 1);
            let pinned = &staging[0];
            pinned.idle.wait()?;
            // SAFETY: the pinned buffer is idle and long enough; the address is the caller's promise.
            self.device.context.call(|| unsafe {
                let staged = std::slice::from_raw_parts_mut(pinned.memory.0, piece.len());
                copy_on_host(piece, staged);
                driver::memcpy_htod_async(address + (index * each) as u64, staged, self.handle.0)
            })?;
            pinned.idle.record(self.handle)?;
        }
        Ok(())
    }

    unsafe fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let staging = self.staging(&self.downloads, bytes.len())?;
        let each = staging[0].bytes;
        // Another stream's upload may still be reading the large ones.
        if each == LARGE_PINNED_BYTES {
            staging.iter().try_for_each(|pinned| pinned.idle.wait())?;
        }
        let total = bytes.len();
        let request = |index: usize| {
            let (pinned, offset) = (&staging[index % 2], index * each);
            if offset >= total {
                return Ok(());
            }
            // SAFETY: the piece last in this buffer has been copied out; the address is the
            // caller's promise.
            self.device.context.call(|| unsafe {
                let staged =
                    std::slice::from_raw_parts_mut(pinned.memory.0, each.min(total - offset));
                driver::memcpy_dtoh_async(staged, address + offset as u64, self.handle.0)
            })?;
            pinned.idle.record(self.handle)
        };
        request(0)?;
        for (index, piece) in bytes.chunks_mut(each).enumerate() {
            request(index + 1)?;
            let pinned = &staging[index % 2];
            pinned.idle.wait_spinning(READ_SPIN)?;
            // SAFETY: the transfer of this many bytes into the buffer is done.
            copy_on_host(
                unsafe { std::slice::from_raw_parts(pinned.memory.0, piece.len()) },
                piece,
            );
        }
        Ok(())
    }

    fn mark(&self) -> Result<Box<dyn Mark>> {
        let event = Event::new(&self.device.context, true)?;
        event.record(self.handle)?;
        Ok(Box::new(event))
    }

    fn cell_kernel(self: Arc<Self>, spec: &CellSpec) -> Result<Box<dyn CellKernel>> {
        Ok(Box::new(CudaCellKernel::new(self, spec)?))
    }

    fn map_kernel(self: Arc<Self>, spec: &MapSpec) -> Result<Box<dyn MapKernel>> {
        Ok(Box::new(CudaMapKernel::new(self, spec)?))
    }

    fn sparse_kernels(&self) -> &dyn SparseKernels {
        self
    }

    fn run_loop(&self, args: &LoopArgs) -> Result<()> {
        self.launch_loop(args)
    }

    fn compile_loops(&self, sources: &[&'static LoopSource]) {
        let loops = sources.iter().copied().map(FixedKernel::Loops);
        self.device.load_fixed(loops.chain(FixedKernel::SPARSE));
    }

    fn record(
        self: Arc<Self>,
        work: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Option<Box<dyn Recording>>> {
        graph::record(self, work)
    }

    fn row_kernel(self: Arc<Self>, precision: ElementType) -> Result<Box<dyn RowKernel>> {
        Ok(Box::new(CudaRowKernel::new(self, precision)?))
    }

    fn contraction_kernel(
        self: Arc<Self>,
        spec: &ContractionSpec,
    ) -> Result<Box<dyn ContractionKernel>> {
        super::contraction::build(self, spec)
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        // Uploads may still be on their way; the next owner must find its buffers idle.
        let mut staged = std::mem::take(self.uploads.get_mut());
        staged.append(self.downloads.get_mut());
        staged.retain(|pinned| pinned.idle.wait().is_ok());
        self.device.pinned.lock().append(&mut staged);
        // SAFETY: nothing else owns the stream; the driver finishes its work first.
        self.device.context.release(|| unsafe { driver::stream::destroy(self.handle.0) });
    }
}
