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

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use clap::Parser;

pub use budget::{Budget, Budgets, Reservation};
pub use buffer::{Buffer, Element, ElementType};
pub use cuda::{CompiledKernel, Compiler, Gpu};
pub use kernel::*;
pub use queue::{Mark, Queue, Stream};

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
    /// Where compiled kernels are kept between runs [default: sumfac in the user's cache folder].
    #[arg(long, env = "SUMFAC_CACHE_DIR")]
    pub cache_dir: Option<PathBuf>,
    /// The size of the compiled kernels kept on disk, and again of those kept in memory.
    #[arg(long, env = "SUMFAC_MAX_CACHE_BYTES", default_value = "512MiB", value_parser = parse_bytes)]
    pub max_cache_bytes: u64,
    /// Kernels that are compiled at the same time.
    #[arg(long, env = "SUMFAC_MAX_COMPILATIONS", default_value = "8")]
    pub max_compilations: NonZeroUsize,
    /// The local memory of one GPU thread, which the driver reserves for every thread at once.
    #[arg(long, env = "SUMFAC_MAX_LOCAL_BYTES", default_value = "12KiB", value_parser = parse_bytes)]
    pub max_local_bytes: u64,
    /// Plan as for a card with 48 KiB of shared memory and slow double precision, to test that.
    #[arg(long, env = "SUMFAC_SMALL_CARD", hide = true)]
    pub small_card: bool,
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
    /// Whether cells run on a GPU's threads, which scatter with atomics. Otherwise each range of
    /// cells is a task for one core, and must wait for the earlier ones that share a node.
    pub is_gpu: bool,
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

/// Opens every device of the chosen back end.
pub fn open(options: &BackendOptions) -> Result<Vec<Arc<dyn Device>>> {
    match options.backend {
        BackendChoice::Cuda => cuda::open(options),
        BackendChoice::Auto if cuda::has_gpu() => cuda::open(options),
        BackendChoice::Auto | BackendChoice::Cpu => Ok(vec![Arc::new(cpu::Cpu::new(options))]),
    }
}

/// The memory that this process may use, which in a container is less than the machine's.
pub fn host_memory() -> u64 {
    let mut system = sysinfo::System::new().expect("the system can be queried");
    system.refresh_memory();
    system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
}
