//! Compiles kernels, with a limit on how many compilations run at once.

use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use sha2::{Digest, Sha256};

use super::Gpu;
use super::nvrtc::{CompiledKernel, CudaVersion, Nvrtc};
use crate::error::{Error, Result};

/// The compilations that may still start.
pub struct Slots {
    free: Mutex<usize>,
    freed: Condvar,
}

pub struct TakenSlot(Arc<Slots>);

impl Slots {
    pub fn new(count: usize) -> Arc<Self> {
        Arc::new(Self { free: Mutex::new(count), freed: Condvar::new() })
    }

    /// Waits until one is free.
    pub fn take(self: &Arc<Self>) -> TakenSlot {
        let mut free = self.free.lock();
        self.freed.wait_while(&mut free, |free| *free == 0);
        *free -= 1;
        TakenSlot(self.clone())
    }
}

impl Drop for TakenSlot {
    fn drop(&mut self) {
        *self.0.free.lock() += 1;
        self.0.freed.notify_one();
    }
}

pub struct Compiler {
    nvrtc: Nvrtc,
    /// For all cards together.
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
        let _slot = self.slots.take();
        let started = std::time::Instant::now();
        let kernel = self.nvrtc.compile(source, &options(gpu))?;
        if kernel.cubin.is_empty() {
            let head: String = kernel.log.chars().take(2000).collect();
            return Err(Error::Internal(format!("a kernel did not compile: {head}")));
        }
        let seconds = started.elapsed().as_secs_f64();
        tracing::debug!(seconds, kernel.log, "compiled a kernel");
        Ok(kernel)
    }
}

fn options(gpu: &Gpu) -> Vec<String> {
    let fixed = ["--std=c++17", "--device-as-default-execution-space", "--ptxas-options=-v", "-w"];
    let architecture = format!("--gpu-architecture=sm_{}", gpu.architecture);
    fixed.into_iter().map(String::from).chain([architecture]).collect()
}
