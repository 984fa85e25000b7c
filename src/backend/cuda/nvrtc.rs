//! One NVRTC library, loaded by its path. cudarc would load the first that the system's loader
//! finds, whether or not it suits the driver and the card.

use std::error::Error as _;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use libloading::Library;

use crate::error::{Error, Result};

type Program = *mut c_void;
/// Zero is success.
type Status = c_int;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> Status;
type GetBytes = unsafe extern "C" fn(Program, *mut u8) -> Status;
type Create = unsafe extern "C" fn(
    program: *mut Program,
    source: *const c_char,
    name: *const c_char,
    n_headers: c_int,
    headers: *const *const c_char,
    header_names: *const *const c_char,
) -> Status;

/// A release of CUDA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CudaVersion {
    pub major: i32,
    pub minor: i32,
}

impl std::fmt::Display for CudaVersion {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}.{}", self.major, self.minor)
    }
}

pub struct CompiledKernel {
    /// Empty where the source was refused.
    pub cubin: Vec<u8>,
    /// Includes the assembler's count of registers and spills.
    pub log: String,
}

pub struct Nvrtc {
    pub version: CudaVersion,
    /// What it compiles for: 90 is compute capability 9.0.
    pub architectures: Vec<usize>,
    create: Create,
    compile: unsafe extern "C" fn(Program, c_int, *const *const c_char) -> Status,
    cubin: (GetSize, GetBytes),
    log: (GetSize, GetBytes),
    destroy: unsafe extern "C" fn(*mut Program) -> Status,
    /// What the functions above point into.
    libraries: Vec<Library>,
}

impl Nvrtc {
    /// A bare file name is left to the system's loader.
    pub fn load(path: &Path) -> Result<Self> {
        let library = load_library(path)?;
        // SAFETY: each type is the function's documented signature.
        unsafe {
            Ok(Self {
                version: version(&library)?,
                architectures: architectures(&library)?,
                create: function(&library, "nvrtcCreateProgram")?,
                compile: function(&library, "nvrtcCompileProgram")?,
                cubin: (
                    function(&library, "nvrtcGetCUBINSize")?,
                    function(&library, "nvrtcGetCUBIN")?,
                ),
                log: (
                    function(&library, "nvrtcGetProgramLogSize")?,
                    function(&library, "nvrtcGetProgramLog")?,
                ),
                destroy: function(&library, "nvrtcDestroyProgram")?,
                libraries: vec![library],
            })
        }
    }

    /// NVRTC asks the loader for these by name, which outside the library path finds only what is
    /// loaded already.
    pub fn load_builtins(&mut self, folder: &Path) -> Result<()> {
        let name = format!("libnvrtc-builtins.so.{}", self.version);
        self.libraries.push(load_library(&folder.join(name))?);
        Ok(())
    }

    /// Threads that have compiled may run the library's destructors at any later time.
    pub fn never_unload(&mut self) {
        std::mem::forget(std::mem::take(&mut self.libraries));
    }

    pub fn compile(&self, source: &str, options: &[String]) -> Result<CompiledKernel> {
        let terminated = |text: &str| CString::new(text).expect("generated text has no NUL");
        let source = terminated(source);
        let options: Vec<_> = options.iter().map(|option| terminated(option)).collect();
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the texts outlive the calls, and the program is not used once it is destroyed.
        unsafe {
            let name = c"sumfac.cu".as_ptr();
            check((self.create)(&mut program, source.as_ptr(), name, 0, null(), null()))?;
            let refused = (self.compile)(program, options.len() as c_int, options.as_ptr()) != 0;
            let cubin = if refused { Ok(Vec::new()) } else { read(program, self.cubin) };
            let log = read(program, self.log);
            check((self.destroy)(&mut program))?;
            let log = CStr::from_bytes_until_nul(&log?).unwrap_or_default().to_owned();
            Ok(CompiledKernel { cubin: cubin?, log: log.to_string_lossy().into_owned() })
        }
    }
}

/// The error is the loader's own text.
pub fn load_library(path: &Path) -> Result<Library> {
    // SAFETY: NVIDIA's libraries ask nothing of the program that loads or unloads them.
    unsafe { Library::new(path) }.map_err(loader_error)
}

fn loader_error(error: libloading::Error) -> Error {
    Error::Unavailable(error.source().unwrap_or(&error).to_string())
}

fn check(status: Status) -> Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(Error::Internal(format!("NVRTC failed (error {status})"))),
    }
}

/// # Safety
/// `F` must be the function's type, and must not be called once the library is unloaded.
unsafe fn function<F: Copy>(library: &Library, name: &str) -> Result<F> {
    // SAFETY: the caller's promise.
    unsafe { library.get::<F>(name) }.map(|symbol| *symbol).map_err(loader_error)
}

fn version(library: &Library) -> Result<CudaVersion> {
    type Get = unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status;
    let mut version = CudaVersion { major: 0, minor: 0 };
    // SAFETY: this is the documented signature, and the pointers are to live integers.
    check(unsafe {
        function::<Get>(library, "nvrtcVersion")?(&mut version.major, &mut version.minor)
    })?;
    Ok(version)
}

fn architectures(library: &Library) -> Result<Vec<usize>> {
    type Get = unsafe extern "C" fn(*mut c_int) -> Status;
    let mut count = 0;
    // SAFETY: this is the documented signature, and the pointer is to a live integer.
    check(unsafe { function::<Get>(library, "nvrtcGetNumSupportedArchs")?(&mut count) })?;
    let mut found = vec![0; count as usize];
    // SAFETY: likewise, and the list has the length that NVRTC asked for.
    check(unsafe { function::<Get>(library, "nvrtcGetSupportedArchs")?(found.as_mut_ptr()) })?;
    Ok(found.into_iter().map(|architecture| architecture as usize).collect())
}

/// # Safety
/// The program must be live.
unsafe fn read(program: Program, (get_size, get_bytes): (GetSize, GetBytes)) -> Result<Vec<u8>> {
    let mut size = 0;
    // SAFETY: the caller's promise.
    check(unsafe { get_size(program, &mut size) })?;
    let mut bytes = vec![0; size];
    // SAFETY: likewise, and the buffer has the size that NVRTC asked for.
    check(unsafe { get_bytes(program, bytes.as_mut_ptr()) })?;
    Ok(bytes)
}
