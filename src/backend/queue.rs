//! An ordered stream of work on one device, with the memory that it owns.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{
    Budgets, Buffer, CellKernel, CellSpec, ContractionKernel, ContractionSpec, Device, ElementType,
    Loop, LoopArgs, LoopSource, MAX_LOOP_BYTES, MapKernel, MapSpec, Profile, RowKernel, Scalar,
    SparseKernels,
};
use crate::error::{Error, Result};

/// A point in a queue.
pub trait Mark: Send + Sync + std::any::Any {
    /// Whether everything before the mark is done.
    fn is_reached(&self) -> Result<bool>;

    fn wait(&self) -> Result<()>;

    /// The device's time between an earlier mark of the same queue and this one, both reached.
    fn since(&self, earlier: &dyn Mark) -> Result<Duration>;
}

/// Kernels that are launched as one.
pub trait Recording: Send {
    /// Every buffer that they use must still be there.
    fn run(&self) -> Result<()>;
}

/// What a back end implements. Addresses are the device's.
pub trait Stream: Send + Sync {
    /// The memory is zeroed, so that it tells nothing of its last owner.
    fn allocate(&self, bytes: usize) -> Result<u64>;

    /// # Safety
    /// The address and size must be those of a live allocation of this stream.
    unsafe fn free(&self, address: u64, bytes: usize);

    /// # Safety
    /// The bytes must lie in a live allocation of this stream.
    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()>;

    /// # Safety
    /// As for `zero`, and the two ranges must not overlap.
    unsafe fn copy(&self, from: u64, to: u64, bytes: usize) -> Result<()>;

    /// # Safety
    /// As for `zero`.
    unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<()>;

    /// Waits for the work before it.
    ///
    /// # Safety
    /// As for `zero`.
    unsafe fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()>;

    fn mark(&self) -> Result<Box<dyn Mark>>;

    /// A back end whose kernels can stop midway has them fail once this is cancelled, with their
    /// output half written. Copies and row kernels always finish, so that they can tidy up.
    fn interrupt_by(&self, _unwanted: Option<CancellationToken>) {}

    fn cell_kernel(self: Arc<Self>, spec: &CellSpec) -> Result<Box<dyn CellKernel>>;

    fn map_kernel(self: Arc<Self>, spec: &MapSpec) -> Result<Box<dyn MapKernel>>;

    fn sparse_kernels(&self) -> &dyn SparseKernels;

    fn run_loop(&self, args: &LoopArgs) -> Result<()>;

    /// Compiles the sparse kernels and these loops ahead of their use.
    fn compile_loops(&self, _sources: &[&'static LoopSource]) {}

    /// Whether its addresses are the host's.
    fn uses_host_memory(&self) -> bool {
        false
    }

    /// Notes down the kernels that `work` launches on this thread, in place of running them.
    /// Gives nothing where that would not pay, or if the work does anything else.
    fn record(
        self: Arc<Self>,
        _work: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Option<Box<dyn Recording>>> {
        Ok(None)
    }

    fn row_kernel(self: Arc<Self>, precision: ElementType) -> Result<Box<dyn RowKernel>>;

    fn contraction_kernel(
        self: Arc<Self>,
        spec: &ContractionSpec,
    ) -> Result<Box<dyn ContractionKernel>>;
}

#[derive(Clone)]
pub struct Queue {
    device: Arc<dyn Device>,
    stream: Arc<dyn Stream>,
    /// Charged for every buffer.
    pub device_bytes: Budgets,
    /// For callers to charge with the host memory that they use on this queue's behalf.
    pub host_bytes: Budgets,
    /// Cancelled when the caller of the work that has the queue leaves.
    wanted: Arc<Mutex<CancellationToken>>,
}

impl Queue {
    pub fn new(
        device: Arc<dyn Device>,
        device_bytes: Budgets,
        host_bytes: Budgets,
    ) -> Result<Self> {
        Ok(Self {
            stream: device.clone().stream()?,
            device,
            device_bytes: device_bytes.with_tally(),
            host_bytes: host_bytes.with_tally(),
            wanted: Arc::default(),
        })
    }

    /// For a request that takes buffers while others have their turns.
    pub fn with_own_tally(&self) -> Self {
        Self { device_bytes: self.device_bytes.with_tally(), ..self.clone() }
    }

    /// What is reserved from now on is one request's, as are `device_bytes` that it has already.
    pub fn begin_request(&self, device_bytes: u64) {
        self.device_bytes.begin_request(device_bytes);
        self.host_bytes.begin_request(0);
    }

    pub fn work_until(&self, unwanted: CancellationToken) {
        self.stream.interrupt_by(Some(unwanted.clone()));
        *self.wanted.lock() = unwanted;
    }

    /// Runs work whose kernels must all finish.
    pub fn uninterrupted<T>(&self, work: impl FnOnce() -> T) -> T {
        self.stream.interrupt_by(None);
        let outcome = work();
        self.stream.interrupt_by(Some(self.wanted.lock().clone()));
        outcome
    }

    /// Long work calls this between its stages.
    pub fn check_wanted(&self) -> Result<()> {
        if self.wanted.lock().is_cancelled() {
            Err(Error::Cancelled("the caller left".into()))
        } else {
            Ok(())
        }
    }

    pub fn profile(&self) -> Profile {
        self.device.profile()
    }

    pub fn zeros(&self, length: usize, element: ElementType) -> Result<Buffer> {
        let _reservation = self.device_bytes.reserve(length as u128 * element.size() as u128)?;
        let address = self.stream.allocate(length * element.size())?;
        self.device.counters().allocations.fetch_add(1, Relaxed);
        Ok(Buffer { address, length, element, stream: self.stream.clone(), _reservation })
    }

    pub fn upload<T: Scalar>(&self, values: &[T]) -> Result<Buffer> {
        let buffer = self.zeros(values.len(), T::TYPE)?;
        self.write(&buffer, 0, bytemuck::cast_slice(values))?;
        Ok(buffer)
    }

    pub fn download<T: Scalar>(&self, buffer: &Buffer) -> Result<Vec<T>> {
        assert_eq!(buffer.element, T::TYPE);
        let mut values = bytemuck::allocation::zeroed_vec(buffer.length);
        self.read(buffer, 0, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    pub fn duplicate(&self, buffer: &Buffer) -> Result<Buffer> {
        let copy = self.zeros(buffer.length, buffer.element)?;
        self.copy(buffer, &copy).map(|()| copy)
    }

    pub fn copy(&self, from: &Buffer, to: &Buffer) -> Result<()> {
        let bytes = from.bytes();
        assert!(!std::ptr::eq(from, to));
        // SAFETY: `own` checks the ranges, which lie in different buffers.
        unsafe { self.stream.copy(self.own(from, 0, bytes), self.own(to, 0, bytes), bytes) }
    }

    pub fn zero(&self, buffer: &Buffer) -> Result<()> {
        // SAFETY: `own` checks the range.
        unsafe { self.stream.zero(self.own(buffer, 0, buffer.bytes()), buffer.bytes()) }
    }

    /// `offset` is in bytes.
    pub fn write(&self, buffer: &Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: `own` checks the range.
        unsafe { self.stream.write(self.own(buffer, offset, bytes.len()), bytes) }
    }

    /// `offset` is in bytes. Waits for the work before it.
    pub fn read(&self, buffer: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: `own` checks the range.
        unsafe { self.stream.read(self.own(buffer, offset, bytes.len()), bytes) }
    }

    pub fn mark(&self) -> Result<Box<dyn Mark>> {
        self.stream.mark()
    }

    pub fn cell_kernel(&self, spec: &CellSpec) -> Result<Box<dyn CellKernel>> {
        self.stream.clone().cell_kernel(spec)
    }

    pub fn map_kernel(&self, spec: &MapSpec) -> Result<Box<dyn MapKernel>> {
        self.stream.clone().map_kernel(spec)
    }

    pub fn sparse(&self) -> &dyn SparseKernels {
        self.stream.sparse_kernels()
    }

    /// Runs a loop's body for each item below `n_items`, in any order and many at once.
    pub fn for_each<L: Loop>(&self, n_items: usize, body: &L) -> Result<()> {
        self.run_loop(n_items, body, false)
    }

    /// Likewise where each item sums into a row of a matrix. A GPU then runs only as many at once
    /// as its caches hold.
    pub fn for_each_row<L: Loop>(&self, n_items: usize, body: &L) -> Result<()> {
        self.run_loop(n_items, body, true)
    }

    fn run_loop<L: Loop>(&self, n_items: usize, body: &L, wants_cache: bool) -> Result<()> {
        const { assert!(size_of::<L>() <= MAX_LOOP_BYTES) };
        // SAFETY: the build allows a loop only fields of whole words, which leave no padding.
        let fields =
            unsafe { std::slice::from_raw_parts((&raw const *body).cast(), size_of::<L>()) };
        let on_host = &|items| body.on_host(items);
        let (source, number) = (L::SOURCE, L::NUMBER);
        self.stream.run_loop(&LoopArgs { n_items, wants_cache, source, number, fields, on_host })
    }

    /// See [`Stream::compile_loops`].
    pub fn compile_loops(&self, sources: &[&'static LoopSource]) {
        self.stream.compile_loops(sources);
    }

    /// See [`Stream::record`].
    pub fn record(
        &self,
        mut work: impl FnMut() -> Result<()>,
    ) -> Result<Option<Box<dyn Recording>>> {
        self.stream.clone().record(&mut work)
    }

    pub fn row_kernel(&self, precision: ElementType) -> Result<Box<dyn RowKernel>> {
        self.stream.clone().row_kernel(precision)
    }

    pub fn contraction_kernel(&self, spec: &ContractionSpec) -> Result<Box<dyn ContractionKernel>> {
        self.stream.clone().contraction_kernel(spec)
    }

    /// The address of some bytes in one of this queue's buffers.
    fn own(&self, buffer: &Buffer, offset: usize, bytes: usize) -> u64 {
        assert!(Arc::ptr_eq(&buffer.stream, &self.stream), "the buffer is another queue's");
        assert!(offset <= buffer.bytes() && bytes <= buffer.bytes() - offset);
        buffer.address + offset as u64
    }
}
