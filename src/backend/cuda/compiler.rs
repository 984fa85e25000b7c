//! NVRTC, with a limit on how many compilations run at once.

use std::ffi::{CStr, CString};

use cudarc::nvrtc::result::{self as nvrtc, NvrtcError};
use cudarc::nvrtc::sys;
use parking_lot::{Condvar, Mutex};
use sha2::{Digest, Sha256};

use super::Gpu;
use crate::error::{Error, Result};

pub struct CompiledKernel {
    pub cubin: Vec<u8>,
    /// Includes the assembler's count of registers and spills.
    pub log: String,
}

pub struct Compiler {
    version: (i32, i32),
    free_slots: Mutex<usize>,
    slot_freed: Condvar,
}

impl Compiler {
    pub fn new(max_compilations: usize) -> Result<Self> {
        // SAFETY: this only tries to load the library.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::Unavailable(
                "the CUDA back end needs NVRTC, and libnvrtc was not found: install it and put its \
                 folder on LD_LIBRARY_PATH, or choose --backend cpu"
                    .into(),
            ));
        }
        let mut version = (0, 0);
        // SAFETY: the pointers are to live integers.
        unsafe { sys::nvrtcVersion(&mut version.0, &mut version.1) };
        Ok(Self { version, free_slots: Mutex::new(max_compilations), slot_freed: Condvar::new() })
    }

    pub fn version(&self) -> (i32, i32) {
        self.version
    }

    /// Differs whenever the result of `compile` may.
    pub fn fingerprint(&self, source: &str, gpu: &Gpu) -> String {
        let settings = format!("{:?} {:?}", self.version, options(gpu));
        hex::encode(Sha256::new().chain_update(settings).chain_update(source).finalize())
    }

    pub fn compile(&self, source: &str, gpu: &Gpu) -> Result<CompiledKernel> {
        let source = CString::new(source).expect("generated text has no NUL");
        let mut free_slots = self.free_slots.lock();
        self.slot_freed.wait_while(&mut free_slots, |free| *free == 0);
        *free_slots -= 1;
        drop(free_slots);
        let started = std::time::Instant::now();
        let outcome = run_nvrtc(&source, &options(gpu));
        *self.free_slots.lock() += 1;
        self.slot_freed.notify_one();
        match outcome {
            Ok(kernel) if !kernel.cubin.is_empty() => {
                tracing::debug!(
                    seconds = started.elapsed().as_secs_f64(),
                    kernel.log,
                    "compiled a kernel"
                );
                Ok(kernel)
            }
            Ok(CompiledKernel { log, .. }) => {
                let head: String = log.chars().take(2000).collect();
                Err(Error::Internal(format!("a kernel did not compile: {head}")))
            }
            Err(error) => Err(Error::Internal(format!("NVRTC failed ({:?})", error.0))),
        }
    }
}

fn options(gpu: &Gpu) -> Vec<String> {
    let fixed = ["--std=c++17", "--device-as-default-execution-space", "--ptxas-options=-v", "-w"];
    let architecture = format!("--gpu-architecture=sm_{}", gpu.architecture);
    fixed.into_iter().map(String::from).chain([architecture]).collect()
}

/// The cubin is empty where the source was refused.
fn run_nvrtc(source: &CStr, options: &[String]) -> Result<CompiledKernel, NvrtcError> {
    let program = nvrtc::create_program(source, Some(c"sumfac.cu"))?;
    // SAFETY: the program is live, and the cubin's buffer has the size that NVRTC asked for.
    let compile = || unsafe {
        let mut cubin = Vec::new();
        if nvrtc::compile_program(program, options).is_ok() {
            let mut size = 0;
            sys::nvrtcGetCUBINSize(program, &mut size).result()?;
            cubin.resize(size, 0u8);
            sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()).result()?;
        }
        let log = nvrtc::get_program_log(program)?;
        Ok(CompiledKernel {
            cubin,
            log: CStr::from_ptr(log.as_ptr()).to_string_lossy().into_owned(),
        })
    };
    let outcome = compile();
    // SAFETY: nothing uses the program after this.
    unsafe { nvrtc::destroy_program(program)? };
    outcome
}
