//! Compiles kernels, with a limit on how many compilations run at once.

use std::num::NonZeroUsize;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use sha2::{Digest, Sha256};

use super::Gpu;
use super::nvrtc::{CompiledKernel, CudaVersion, Nvrtc};
use crate::error::{Error, Result};

/// The compilations that may still start, for all cards together.
pub struct Slots {
    free: Mutex<usize>,
    freed: Condvar,
}

impl Slots {
    pub fn new(count: NonZeroUsize) -> Self {
        Self { free: Mutex::new(count.get()), freed: Condvar::new() }
    }

    fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut free = self.free.lock();
        self.freed.wait_while(&mut free, |free| *free == 0);
        *free -= 1;
        drop(free);
        let outcome = work();
        *self.free.lock() += 1;
        self.freed.notify_one();
        outcome
    }
}

pub struct Compiler {
    nvrtc: Nvrtc,
    slots: Arc<Slots>,
}

impl Compiler {
    pub(super) fn new(nvrtc: Nvrtc, slots: Arc<Slots>) -> Self {
        Self { nvrtc, slots }
    }

    pub fn version(&self) -> CudaVersion {
        self.nvrtc.version
    }

    /// Differs whenever the result of `compile` may.
    pub fn fingerprint(&self, source: &str, gpu: &Gpu) -> String {
        let settings = format!("{} {:?}", self.version(), options(gpu));
        hex::encode(Sha256::new().chain_update(settings).chain_update(source).finalize())
    }

    pub fn compile(&self, source: &str, gpu: &Gpu) -> Result<CompiledKernel> {
        self.slots.run(|| {
            let started = std::time::Instant::now();
            let kernel = self.nvrtc.compile(source, &options(gpu))?;
            if kernel.cubin.is_empty() {
                let head: String = kernel.log.chars().take(2000).collect();
                return Err(Error::Internal(format!("a kernel did not compile: {head}")));
            }
            let seconds = started.elapsed().as_secs_f64();
            tracing::debug!(seconds, kernel.log, "compiled a kernel");
            Ok(kernel)
        })
    }
}

fn options(gpu: &Gpu) -> Vec<String> {
    let fixed = ["--std=c++17", "--device-as-default-execution-space", "--ptxas-options=-v", "-w"];
    let architecture = format!("--gpu-architecture=sm_{}", gpu.architecture);
    fixed.into_iter().map(String::from).chain([architecture]).collect()
}
