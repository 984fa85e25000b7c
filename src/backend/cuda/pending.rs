//! A kernel that compiles on a thread of its own, so that all those of one job compile side by side.

use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

use parking_lot::Mutex;

use super::context::Module;
use super::stream::CudaStream;
use crate::error::{Error, Result};

pub struct PendingModule {
    outcome: OnceLock<Result<Arc<Module>>>,
    thread: Mutex<Option<JoinHandle<Result<Arc<Module>>>>>,
}

impl PendingModule {
    pub fn start(stream: &CudaStream, source: String, shared_bytes: usize) -> Self {
        let device = &stream.device;
        let key = device.compiler.fingerprint(&source, &device.gpu);
        if device.cache.has_loaded(&key) {
            let outcome = device.module_with_key(&key, &source, shared_bytes).into();
            return Self { outcome, thread: Mutex::default() };
        }
        let (device, span) = (device.clone(), tracing::Span::current());
        let slot = stream.pending.take();
        let load = move || {
            let _slot = slot;
            span.in_scope(|| device.module_with_key(&key, &source, shared_bytes))
        };
        Self { outcome: OnceLock::new(), thread: Some(std::thread::spawn(load)).into() }
    }

    pub fn has_been_waited_for(&self) -> bool {
        self.outcome.get().is_some()
    }

    pub fn wait(&self) -> Result<&Arc<Module>> {
        let join = || {
            let thread = self.thread.lock().take().expect("it is joined once");
            thread.join().unwrap_or_else(|_| Err(Error::Internal("compiling hit a bug".into())))
        };
        self.outcome.get_or_init(join).as_ref().map_err(Error::clone)
    }
}

impl Drop for PendingModule {
    /// The process must not end while the compiler runs.
    fn drop(&mut self) {
        let _ = self.wait();
    }
}
