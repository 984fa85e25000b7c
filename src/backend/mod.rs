//! Where the work runs: a CUDA device, or the host's cores.
//!
//! A [`Device`] hands out [`Queue`]s. A queue owns [`Buffer`]s and runs kernels on them in the
//! order of the calls, which may return before the work is done. Callers keep a buffer from being
//! used by two threads while one of them writes to it.

#![allow(unsafe_code)]

mod budget;
mod buffer;
mod cpu;
mod cuda;
mod kernel;
mod queue;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use clap::Parser;
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate};

pub use budget::{Budget, Budgets, Charged, Reservation};
pub use buffer::{Buffer, ElementType, Scalar};
pub use cuda::{CompiledKernel, Compiler, CudaVersion, FixedKernel, Gpu, Toolkit};
pub use kernel::{
    ArraySpec, BlockMatrix, BlockVector, CellArgs, CellKernel, CellOutput, CellSpec, Contraction,
    ContractionKernel, ContractionSpec, EntryStrides, Factors, FieldArgs, FieldSpec, Flags,
    Indices, Kept, Layout, Loop, LoopArgs, LoopSource, MAX_ACROSS_VALUES, MAX_BLOCK,
    MAX_LOOP_BYTES, MapArgs, MapKernel, MapSpec, Mapping, MatrixArgs, Needs, NodeSource, Reach,
    Reals, Reduction, RowAction, RowArgs, RowKernel, RowMatrix, Rows, Scatter, SparseKernels,
    SparseRows, Sparsity, Teams, VectorLayout, Vertices, slot_pairs,
};
pub use queue::{Mark, Queue, Recording, Stream};

use crate::error::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum BackendChoice {
    /// CUDA where there is a GPU, else the CPU.
    #[default]
    Auto,
    Cuda,
    Cpu,
}

#[derive(Clone, Debug, Parser)]
#[command(next_help_heading = "Back end", about = None, long_about = None)]
pub struct BackendOptions {
    /// Where the work runs. With cuda, a machine with no usable GPU is an error.
    #[arg(long, env = "SUMFAC_BACKEND", value_enum, default_value_t)]
    pub backend: BackendChoice,
    /// Where to look for NVRTC first: its folder, or a folder of Python packages that has its wheel.
    #[arg(long, env = "SUMFAC_NVRTC_PATH", value_delimiter = ':', value_name = "FOLDERS")]
    pub nvrtc_path: Vec<OsString>,
    /// Where compiled kernels are kept between runs [default: sumfac in the user's cache folder].
    #[arg(long, env = "SUMFAC_CACHE_DIR")]
    pub cache_dir: Option<PathBuf>,
    /// The size of the compiled kernels kept on disk, and again of those kept in memory.
    #[arg(long, env = "SUMFAC_MAX_CACHE_BYTES", default_value = "512MiB", value_parser = parse_bytes)]
    pub max_cache_bytes: u64,
    /// Kernels that are compiled at the same time.
    #[arg(long, env = "SUMFAC_MAX_COMPILATIONS", default_value = "16")]
    pub max_compilations: NonZeroUsize,
    /// The local memory of one GPU thread, which the driver reserves for every thread at once.
    #[arg(long, env = "SUMFAC_MAX_LOCAL_BYTES", default_value = "12KiB", value_parser = parse_bytes)]
    pub max_local_bytes: u64,
    /// Plan as for a card with 48 KiB of shared memory and slow double precision, to test that.
    #[arg(long, env = "SUMFAC_SMALL_CARD", hide = true)]
    pub small_card: bool,
    /// Allocate as on a virtual GPU that has no memory pools, to test that.
    #[arg(long, env = "SUMFAC_NO_MEMORY_POOL", hide = true)]
    pub no_memory_pool: bool,
}

impl Default for BackendOptions {
    /// The defaults above, or what the environment sets.
    fn default() -> Self {
        Self::parse_from(["sumfac"])
    }
}

/// Reads a size such as `1000`, `40GB` or `512MiB`.
pub fn parse_bytes(text: &str) -> Result<u64, String> {
    text.parse().map(|size: bytesize::ByteSize| size.as_u64())
}

/// What the planner needs to know about a device.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// How many double-precision multiply-adds take as long as reading one more byte.
    pub double_ops_per_byte: f64,
    pub single_ops_per_byte: f64,
    /// How many cells go through one instruction together when working across cells.
    pub lanes: usize,
    /// Whether one launch runs all cells side by side, and they scatter with atomics. Otherwise each
    /// range of cells is a task, which must wait for the earlier ones that share a node.
    pub scatters_with_atomics: bool,
    /// Whether several threads can work on one cell.
    pub shares_cells: bool,
    /// Whether a cell kernel can zero its result just ahead of the cells that add to it.
    pub clears_ahead: bool,
    /// Whether cells of degree one are faster with their vertices than with their polynomials.
    pub gathers_vertices: bool,
    /// Whether a matrix of degree one multiplies faster than its cells do.
    pub prefers_matrices: bool,
    /// Whether the host runs ahead of the kernels, so that each look at a result stalls the device.
    pub is_asynchronous: bool,
    /// Whether making a kernel takes a compiler's time.
    pub compiles_kernels: bool,
    /// Whether a kernel stops midway, with part of its result written, when its caller has left.
    pub stops_midway: bool,
    /// How many values an apply gets through in the time that waking a thread takes.
    pub values_at_once: usize,
}

/// What a device has done since it was opened.
#[derive(Debug, Default)]
pub struct Counters {
    pub allocations: AtomicU64,
    pub compilations: AtomicU64,
    pub memory_cache_hits: AtomicU64,
    pub disk_cache_hits: AtomicU64,
}

pub trait Device: Send + Sync {
    fn name(&self) -> String;

    /// The back end, as `--backend` names it.
    fn backend(&self) -> &'static str;

    fn profile(&self) -> Profile;

    /// The bytes that all queues together may hold.
    fn capacity(&self) -> u64;

    fn counters(&self) -> &Counters;

    /// Why the device can no longer be used, if it cannot.
    fn fault(&self) -> Option<String> {
        None
    }

    fn stream(self: Arc<Self>) -> Result<Arc<dyn Stream>>;
}

/// Opens every usable device of the chosen back end.
pub fn open(options: &BackendOptions) -> Result<Vec<Arc<dyn Device>>> {
    let gpus = match options.backend {
        BackendChoice::Auto | BackendChoice::Cuda => cuda::open(options)?,
        BackendChoice::Cpu => Vec::new(),
    };
    Ok(if gpus.is_empty() { vec![Arc::new(cpu::Cpu::new(options))] } else { gpus })
}

/// Skips the devices that failed, with a warning. It is an error if none is left.
pub fn usable_devices(
    outcomes: impl Iterator<Item = Result<Arc<dyn Device>>>,
) -> Result<Vec<Arc<dyn Device>>> {
    let mut usable = Vec::new();
    let mut failures = Vec::new();
    for outcome in outcomes {
        match outcome {
            Ok(device) => usable.push(device),
            Err(error) => failures.push(error.to_string()),
        }
    }
    if usable.is_empty() {
        return Err(cuda::suggest_cpu(failures.join("; ")));
    }
    for failure in failures {
        tracing::warn!("a GPU is left out: {failure}");
    }
    Ok(usable)
}

/// The memory that this process may use: in a container, a batch job or a systemd unit, less than
/// the machine's.
pub fn host_memory() -> u64 {
    let mut system = sysinfo::System::new().expect("the system can be queried");
    system.refresh_memory();
    let pid = sysinfo::Pid::from_u32(std::process::id());
    let only_this = ProcessesToUpdate::Some(&[pid]);
    system.refresh_processes_specifics(only_this, false, ProcessRefreshKind::nothing());
    // A group with no memory controller of its own reports nothing, yet its container's limit holds.
    let limits = [system.process(pid).and_then(Process::cgroup_limits), system.cgroup_limits()];
    limits.iter().flatten().map(|limits| limits.total_memory).fold(system.total_memory(), u64::min)
}
