//! Starts the NVIDIA driver, and tells a machine with no GPU from one whose driver is broken.

use std::path::Path;

use cudarc::driver::sys::CUresult;
use cudarc::driver::{DriverError, result as driver, sys};

use super::nvrtc::{CudaVersion, load_library};
use crate::error::{Error, Result};

const LIBRARY: &str = "libcuda.so.1";

pub enum Driver {
    Started {
        version: CudaVersion,
        gpus: i32,
    },
    /// Why the machine has no GPU.
    Absent(&'static str),
}

pub fn start() -> Result<Driver> {
    let not_installed = Driver::Absent("the driver's libcuda was not found");
    let broken = |why| Error::Unavailable(format!("the NVIDIA driver did not start ({why})"));
    let installed = match load_library(Path::new(LIBRARY)) {
        Ok(library) => Some(library),
        // The loader's complaint starts with the bare name only where it found no such file.
        Err(error) if error.to_string().starts_with(LIBRARY) => None,
        Err(error) => return Err(broken(error.to_string())),
    };
    // SAFETY: this only tries to load the driver's library, under each of its names.
    if !unsafe { sys::is_culib_present() } {
        return Ok(not_installed);
    }
    match driver::init().and_then(|()| driver::device::get_count()) {
        Ok(0) | Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => {
            Ok(Driver::Absent("the driver sees no device"))
        }
        Ok(gpus) => Ok(Driver::Started { version: version(), gpus }),
        // A toolkit's stand-in for linking, with no driver behind it.
        Err(DriverError(CUresult::CUDA_ERROR_STUB_LIBRARY)) if installed.is_none() => {
            Ok(not_installed)
        }
        Err(DriverError(code)) => Err(broken(format!("{code:?}"))),
    }
}

fn version() -> CudaVersion {
    let mut number = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&mut number) };
    CudaVersion { major: number / 1000, minor: number % 1000 / 10 }
}
