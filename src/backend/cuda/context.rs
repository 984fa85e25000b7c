//! Owners for the driver's handles, and the one place where its errors are classed.

use std::ffi::c_void;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

use cudarc::driver::{DriverError, result as driver, sys};
use parking_lot::Mutex;
use sys::{CUdevice_attribute::*, CUfunction_attribute::*, CUresult};

use super::Gpu;
use crate::backend::Mark;
use crate::error::{Error, Result};

/// A handle of the driver's.
#[derive(Clone, Copy)]
pub struct Handle<T>(pub *mut T);

// SAFETY: the driver's handles may be used from any thread on which their context is current.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above; the driver does its own locking.
unsafe impl<T> Sync for Handle<T> {}

/// A device's primary context, kept until the process ends.
pub struct Context {
    device: sys::CUdevice,
    handle: Handle<sys::CUctx_st>,
    /// Some virtual GPUs have none.
    pool: Option<Handle<sys::CUmemPoolHandle_st>>,
    fault: OnceLock<String>,
    /// Untimed and timed ones. Making an event costs more than recording it.
    spare_events: [Mutex<Vec<Handle<sys::CUevent_st>>>; 2],
}

impl Context {
    pub fn open(ordinal: i32, wants_pool: bool) -> Result<Arc<Self>> {
        // SAFETY: each handle comes from the call before it.
        let open = || unsafe {
            let device = driver::device::get(ordinal)?;
            let handle = Handle(driver::primary_ctx::retain(device)?);
            let pool = if wants_pool { default_pool(device)? } else { None };
            Ok(Arc::new(Self {
                device,
                handle,
                pool,
                fault: OnceLock::new(),
                spare_events: Default::default(),
            }))
        };
        open().map_err(|error: DriverError| {
            Error::Unavailable(format!("GPU {ordinal} could not be opened ({:?})", error.0))
        })
    }

    /// Makes driver calls with this context current.
    pub fn call<T>(&self, calls: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        // SAFETY: the context is never released.
        let bound = unsafe { driver::ctx::set_current(self.handle.0) };
        bound.and_then(|()| calls()).map_err(|error| self.classify(error))
    }

    /// For destructors, which have nobody to tell.
    pub fn release(&self, calls: impl FnOnce() -> Result<(), DriverError>) {
        if let Err(error) = self.call(calls) {
            tracing::debug!(%error, "a CUDA handle could not be released");
        }
    }

    fn classify(&self, error: DriverError) -> Error {
        // A fault spoils the context for good, so that every later call fails too.
        if let Err(fault) = driver::ctx::synchronize() {
            let fault = self.fault.get_or_init(|| format!("the GPU has faulted ({:?})", fault.0));
            return Error::Unavailable(fault.clone());
        }
        if error.0 != CUresult::CUDA_ERROR_OUT_OF_MEMORY {
            return Error::Internal(format!("a CUDA call failed ({:?})", error.0));
        }
        // A failed allocation leaves the pool holding all that it could get.
        if let Some(pool) = self.pool {
            // SAFETY: the pool is the device's own.
            let _ = unsafe { driver::mem_pool::trim_to(pool.0, 0) };
        }
        Error::Busy("the GPU is out of memory".into())
    }

    /// # Safety
    /// The stream must be live. The memory is not initialised.
    pub unsafe fn allocate(&self, bytes: usize, stream: Handle<sys::CUstream_st>) -> Result<u64> {
        // SAFETY: the caller's promise.
        let allocate = || unsafe {
            match self.pool {
                Some(_) => driver::malloc_async(stream.0, bytes),
                None => driver::malloc_sync(bytes),
            }
        };
        // The first failure empties the pool, whose free pieces may all have been too small.
        self.call(allocate).or_else(|_| self.call(allocate))
    }

    /// # Safety
    /// Only work that is already on the stream may still use the memory.
    pub unsafe fn free(&self, address: u64, stream: Handle<sys::CUstream_st>) {
        // SAFETY: the caller's promise.
        self.release(|| unsafe {
            match self.pool {
                Some(_) => driver::free_async(address, stream.0),
                None => {
                    driver::stream::synchronize(stream.0)?;
                    driver::free_sync(address)
                }
            }
        });
    }

    pub fn fault(&self) -> Option<String> {
        self.fault.get().cloned()
    }

    pub fn name(&self) -> Result<String> {
        self.call(|| driver::device::get_name(self.device))
    }

    pub fn free_bytes(&self) -> Result<u64> {
        Ok(self.call(driver::mem_get_info)?.0 as u64)
    }

    pub fn gpu(&self) -> Result<Gpu> {
        let get = |attribute| {
            // SAFETY: the device came from the driver.
            self.call(|| unsafe { driver::device::get_attribute(self.device, attribute) })
                .map(|value| value as usize)
        };
        Ok(Gpu {
            architecture: 10 * get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            multiprocessors: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            threads_per_multiprocessor: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            shared_bytes: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            double_slowdown: get(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?,
        })
    }
}

fn default_pool(
    device: sys::CUdevice,
) -> Result<Option<Handle<sys::CUmemPoolHandle_st>>, DriverError> {
    // SAFETY: the pool comes from the driver, which checks the device; the threshold is a live u64.
    unsafe {
        if driver::device::get_attribute(device, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? == 0 {
            return Ok(None);
        }
        let pool = driver::device::get_default_mem_pool(device)?;
        // By default the pool gives its memory back at every synchronisation.
        let mut threshold = u64::MAX;
        let attribute = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        driver::mem_pool::set_attribute(pool, attribute, (&raw mut threshold).cast())?;
        Ok(Some(Handle(pool)))
    }
}

/// A loaded kernel. Every source names its entry point `run`.
pub struct Module {
    context: Arc<Context>,
    handle: Handle<sys::CUmod_st>,
    pub function: Handle<sys::CUfunc_st>,
    pub local_bytes: usize,
}

impl Module {
    pub fn load(context: &Arc<Context>, cubin: &[u8], shared_bytes: usize) -> Result<Self> {
        // SAFETY: the image is NVRTC's own output, and each handle comes from the call before it.
        context.call(|| unsafe {
            let handle = Handle(driver::module::load_data(cubin.as_ptr().cast())?);
            let function = Handle(driver::module::get_function(handle.0, c"run".into())?);
            let shared = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            driver::function::set_function_attribute(function.0, shared, shared_bytes as i32)?;
            let local = CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES;
            let local_bytes = driver::function::get_function_attribute(function.0, local)? as usize;
            Ok(Self { context: context.clone(), handle, function, local_bytes })
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        self.context.release(|| {
            driver::ctx::synchronize()?;
            // SAFETY: nothing holds the module any more, and its launches are done.
            unsafe { driver::module::unload(self.handle.0) }
        });
    }
}

pub struct Event {
    context: Arc<Context>,
    handle: Handle<sys::CUevent_st>,
    timed: bool,
}

impl Event {
    /// A wait shorter than this is cheaper spinning than asleep.
    const SPIN: Duration = Duration::from_micros(100);

    pub fn new(context: &Arc<Context>, timed: bool) -> Result<Self> {
        use sys::CUevent_flags::{CU_EVENT_BLOCKING_SYNC, CU_EVENT_DISABLE_TIMING};
        let flags =
            CU_EVENT_BLOCKING_SYNC as u32 | if timed { 0 } else { CU_EVENT_DISABLE_TIMING as u32 };
        let spare = context.spare_events[usize::from(timed)].lock().pop();
        let mut handle = spare.unwrap_or(Handle(std::ptr::null_mut()));
        if handle.0.is_null() {
            // SAFETY: the pointer is to a live handle.
            context.call(|| unsafe { sys::cuEventCreate(&mut handle.0, flags) }.result())?;
        }
        Ok(Self { context: context.clone(), handle, timed })
    }

    pub fn record(&self, stream: Handle<sys::CUstream_st>) -> Result<()> {
        // SAFETY: the event is live, and callers own the stream.
        self.context.call(|| unsafe { driver::event::record(self.handle.0, stream.0) })
    }

    /// Sleeps only once `spin` has passed.
    pub fn wait_spinning(&self, spin: Duration) -> Result<()> {
        let start = Instant::now();
        while start.elapsed() < spin {
            if self.is_reached()? {
                return Ok(());
            }
        }
        // SAFETY: the event is live.
        self.context.call(|| unsafe { driver::event::synchronize(self.handle.0) })
    }
}

impl Mark for Event {
    fn is_reached(&self) -> Result<bool> {
        // SAFETY: the event is live.
        self.context.call(|| match unsafe { driver::event::query(self.handle.0) } {
            Err(DriverError(CUresult::CUDA_ERROR_NOT_READY)) => Ok(false),
            outcome => outcome.map(|()| true),
        })
    }

    fn wait(&self) -> Result<()> {
        self.wait_spinning(Self::SPIN)
    }

    fn since(&self, earlier: &dyn Mark) -> Result<Duration> {
        type ElapsedTime = unsafe extern "C" fn(*mut f32, *mut c_void, *mut c_void) -> CUresult;
        let earlier: &Self = (earlier as &dyn std::any::Any).downcast_ref().expect("a CUDA mark");
        let mut milliseconds = 0.0;
        // cudarc binds a newer symbol for this, which drivers before CUDA 12.8 lack.
        // SAFETY: this is the documented signature.
        static ELAPSED: LazyLock<Option<ElapsedTime>> = LazyLock::new(|| unsafe {
            sys::culib().get(&b"cuEventElapsedTime\0"[..]).ok().map(|symbol| *symbol)
        });
        // SAFETY: both events are live.
        self.context.call(|| unsafe {
            let elapsed = ELAPSED.ok_or(DriverError(CUresult::CUDA_ERROR_NOT_FOUND))?;
            elapsed(&mut milliseconds, earlier.handle.0.cast(), self.handle.0.cast()).result()
        })?;
        Ok(Duration::from_secs_f32(milliseconds.max(0.0) / 1e3))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        self.context.spare_events[usize::from(self.timed)].lock().push(self.handle);
    }
}
