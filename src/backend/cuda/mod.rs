//! The CUDA back end. The driver and NVRTC are loaded at run time, so the binary needs neither.

mod arguments;
mod cache;
mod cells;
mod compiler;
mod context;
mod contraction;
mod dense;
mod driver;
mod fixed;
mod graph;
mod launch;
mod nvrtc;
mod pending;
mod search;
mod shape;
mod source;
mod sparse;
mod stream;
mod tiling;
mod toolkit;

use std::sync::Arc;

use self::cache::KernelCache;
pub use self::compiler::Compiler;
use self::context::{Context, Module};
use self::driver::Driver;
pub use self::fixed::FixedKernel;
use self::fixed::FixedModules;
pub use self::nvrtc::{CompiledKernel, CudaVersion};
pub use self::shape::Gpu;
use self::stream::{CudaStream, PinnedPool, Staging};
pub use self::toolkit::Toolkit;
use super::{BackendChoice, BackendOptions, Counters, Device, Profile, Stream, usable_devices};
use crate::error::{Error, Result};

/// Opens every card that can be used. There are none only where `auto` finds no driver or no card.
pub fn open(options: &BackendOptions) -> Result<Vec<Arc<dyn Device>>> {
    match driver::start().map_err(suggest_cpu)? {
        Driver::Absent(why) if options.backend == BackendChoice::Auto => {
            tracing::info!("using the CPU; {why}");
            Ok(Vec::new())
        }
        Driver::Absent(why) => Err(Error::Unavailable(format!("no usable NVIDIA GPU: {why}"))),
        Driver::Started { version, gpus } => {
            let toolkit = Toolkit::new(version, options).map_err(suggest_cpu)?;
            let open = |ordinal| CudaDevice::open(ordinal, &toolkit, options);
            usable_devices((0..gpus).map(open))
        }
    }
}

pub(super) fn suggest_cpu(why: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("{why}; to work without a GPU, choose --backend cpu"))
}

pub struct CudaDevice {
    context: Arc<Context>,
    gpu: Gpu,
    name: String,
    capacity: u64,
    compiler: Compiler,
    cache: KernelCache<Module>,
    fixed: FixedModules,
    pinned: PinnedPool,
    large_pinned: Staging,
    counters: Counters,
    max_local_bytes: usize,
}

impl CudaDevice {
    fn open(ordinal: i32, toolkit: &Toolkit, options: &BackendOptions) -> Result<Arc<dyn Device>> {
        let context = Context::open(ordinal, !options.no_memory_pool)?;
        let name = context.name()?;
        let gpu = context.gpu()?;
        let compiler = toolkit
            .compiler(gpu.architecture)
            .map_err(|why| Error::Unavailable(format!("GPU {ordinal}, {name}: {why}")))?;
        let cache_dir =
            options.cache_dir.clone().or_else(|| Some(dirs::cache_dir()?.join("sumfac")));
        Ok(Arc::new(Self {
            gpu: if options.small_card { gpu.as_small_card() } else { gpu },
            name,
            // The rest is for kernels' code and local memory, which lie outside the pool.
            capacity: context.free_bytes()? / 10 * 9,
            compiler,
            cache: KernelCache::new(cache_dir, options.max_cache_bytes),
            fixed: FixedModules::default(),
            pinned: PinnedPool::default(),
            large_pinned: Staging::default(),
            counters: Counters::default(),
            max_local_bytes: options.max_local_bytes as usize,
            context,
        }))
    }

    fn module(&self, source: &str, shared_bytes: usize) -> Result<Arc<Module>> {
        self.module_with_key(&self.compiler.fingerprint(source, &self.gpu), source, shared_bytes)
    }

    fn module_with_key(&self, key: &str, source: &str, shared_bytes: usize) -> Result<Arc<Module>> {
        let module = self.cache.get(
            key,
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

    fn backend(&self) -> &'static str {
        "cuda"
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
