//! The CUDA back end. The driver and NVRTC are loaded at run time, so the binary needs neither.

mod cache;
mod compiler;
mod context;
mod contraction;
mod launch;
mod shape;
mod source;
mod stream;
mod tiling;

use std::sync::Arc;

use cudarc::driver::{result as driver, sys};

use self::cache::KernelCache;
pub use self::compiler::{CompiledKernel, Compiler};
use self::context::{Context, Module};
pub use self::shape::Gpu;
use self::stream::{CudaStream, PinnedPool};
use super::{BackendOptions, Counters, Device, Profile, Stream};
use crate::error::{Error, Result};

/// Kernel arguments above 4 KiB came with CUDA 12.1.
const OLDEST_DRIVER: i32 = 12_010;

fn count_gpus() -> Result<i32> {
    let unusable = |why: String| Error::Unavailable(format!("no usable NVIDIA GPU: {why}"));
    // SAFETY: this only tries to load the driver's library.
    if !unsafe { sys::is_culib_present() } {
        return Err(unusable("the driver's libcuda was not found".into()));
    }
    match driver::init().and_then(|()| driver::device::get_count()) {
        Ok(0) => Err(unusable("the driver sees no device".into())),
        Ok(count) => Ok(count),
        Err(error) => Err(unusable(format!("the driver did not start ({:?})", error.0))),
    }
}

pub fn has_gpu() -> bool {
    count_gpus().inspect_err(|error| tracing::info!("using the CPU; {error}")).is_ok()
}

pub fn open(options: &BackendOptions) -> Result<Vec<Arc<dyn Device>>> {
    let count = count_gpus()?;
    let compiler = Arc::new(Compiler::new(options.max_compilations.get())?);
    let mut driver_version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&mut driver_version) };
    check_versions(driver_version, compiler.version())?;
    tracing::info!(driver = driver_version, nvrtc = ?compiler.version(), "loaded CUDA");
    let cache_dir = options.cache_dir.clone().or_else(|| Some(dirs::cache_dir()?.join("sumfac")));
    let open_device = |ordinal| {
        let context = Context::open(ordinal)?;
        let device = CudaDevice {
            gpu: if options.small_card { context.gpu()?.as_small_card() } else { context.gpu()? },
            name: context.name()?,
            // The rest is for kernels' code and local memory, which lie outside the pool.
            capacity: context.free_bytes()? / 10 * 9,
            compiler: compiler.clone(),
            cache: KernelCache::new(cache_dir.clone(), options.max_cache_bytes),
            pinned: PinnedPool::default(),
            counters: Counters::default(),
            max_local_bytes: options.max_local_bytes as usize,
            context,
        };
        Ok(Arc::new(device) as Arc<dyn Device>)
    };
    (0..count).map(open_device).collect()
}

fn check_versions(driver: i32, (major, minor): (i32, i32)) -> Result<()> {
    let needed = OLDEST_DRIVER.max(1000 * major);
    if driver >= needed {
        return Ok(());
    }
    let [has, needs] = [driver, needed].map(|v| format!("{}.{}", v / 1000, v % 1000 / 10));
    Err(Error::Unavailable(format!(
        "the NVIDIA driver supports CUDA {has}, but kernels from NVRTC {major}.{minor} need CUDA \
         {needs}: upgrade the driver, or use an older NVRTC (12.1 at the oldest)"
    )))
}

struct CudaDevice {
    context: Arc<Context>,
    gpu: Gpu,
    name: String,
    capacity: u64,
    compiler: Arc<Compiler>,
    cache: KernelCache<Module>,
    pinned: PinnedPool,
    counters: Counters,
    max_local_bytes: usize,
}

impl CudaDevice {
    fn module(&self, source: &str, shared_bytes: usize) -> Result<Arc<Module>> {
        let module = self.cache.get(
            &self.compiler.fingerprint(source, &self.gpu),
            &self.counters,
            || Ok(self.compiler.compile(source, &self.gpu)?.cubin),
            |cubin| Module::load(&self.context, cubin, shared_bytes),
        )?;
        if module.local_bytes > self.max_local_bytes {
            return Err(Error::TooLarge(format!(
                "the kernel needs {} bytes of local memory for each thread; allowed are {}",
                module.local_bytes, self.max_local_bytes
            )));
        }
        Ok(module)
    }
}

impl Device for CudaDevice {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn profile(&self) -> Profile {
        self.gpu.profile()
    }

    fn capacity(&self) -> u64 {
        self.capacity
    }

    fn counters(&self) -> &Counters {
        &self.counters
    }

    fn fault(&self) -> Option<String> {
        self.context.fault()
    }

    fn stream(self: Arc<Self>) -> Result<Arc<dyn Stream>> {
        Ok(Arc::new(CudaStream::new(self)?))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_old_driver_is_named_with_the_compiler() {
        let text = super::check_versions(12_080, (13, 0)).unwrap_err().to_string();
        assert!(text.contains("CUDA 12.8") && text.contains("NVRTC 13.0"), "{text}");
        assert!(super::check_versions(12_020, (12, 9)).is_ok());
    }
}
