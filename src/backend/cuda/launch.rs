//! Launches the map and row kernels, and has what all launches share.

use std::sync::Arc;

use super::arguments::{Action, MapLaunch, RowLaunch};
use super::context::Module;
use super::source::{self, MAP_ENTRIES_PER_THREAD, MAP_THREADS};
use super::stream::{CudaStream, Grid};
use crate::backend::{
    Buffer, ElementType, Kept, MapArgs, MapKernel, MapSpec, RowAction, RowArgs, RowKernel, Stream,
};
use crate::error::Result;
use crate::form::Program;

/// Other sessions' kernels start only between launches.
pub const LONGEST_LAUNCH_SECONDS: f64 = 1.5e-3;

pub fn address(buffer: Option<&Buffer>) -> u64 {
    buffer.map_or(0, |buffer| buffer.address)
}

/// The results that the host computes for a program.
pub struct Uniforms(pub Vec<usize>);

impl Uniforms {
    pub fn words(&self, program: &Program, parameters: &[f64]) -> impl Iterator<Item = u64> {
        let values =
            if self.0.is_empty() { Vec::new() } else { program.uniform_values(parameters) };
        self.0.iter().map(move |&op| values[op].to_bits())
    }
}

/// Device memory for a kernel's own use. Its size is bounded by the card's, not by any request.
pub struct GlobalScratch {
    stream: Arc<CudaStream>,
    pub address: u64,
    bytes: usize,
}

impl GlobalScratch {
    pub fn new(stream: &Arc<CudaStream>, bytes: usize) -> Result<Option<Self>> {
        let allocate =
            || Ok(Self { address: stream.allocate(bytes)?, stream: stream.clone(), bytes });
        (bytes > 0).then(allocate).transpose()
    }
}

impl Drop for GlobalScratch {
    fn drop(&mut self) {
        // SAFETY: this stream allocated it, and frees it after the launches that use it.
        unsafe { self.stream.free(self.address, self.bytes) }
    }
}

pub fn as_bytes(numbers: &[f64], precision: ElementType) -> Vec<u8> {
    match precision {
        ElementType::F32 => {
            numbers.iter().flat_map(|&number| (number as f32).to_le_bytes()).collect()
        }
        _ => bytemuck::cast_slice(numbers).to_vec(),
    }
}

pub struct CudaMapKernel {
    stream: Arc<CudaStream>,
    module: Arc<Module>,
    spec: MapSpec,
    uniforms: Uniforms,
    max_blocks: usize,
    /// A count of finished blocks, then each block's partial results.
    partials: Option<GlobalScratch>,
}

impl CudaMapKernel {
    pub fn new(stream: Arc<CudaStream>, spec: &MapSpec) -> Result<Self> {
        let gpu = stream.device.gpu;
        let (max_blocks, partial_bytes) = match spec.reductions.len() {
            0 => (i32::MAX as usize, 0),
            n => (16 * gpu.multiprocessors, 8 + 8 * n * 16 * gpu.multiprocessors),
        };
        Ok(Self {
            module: stream.device.module(&gpu.map_source(spec), 0)?,
            uniforms: Uniforms(source::uniforms(&spec.program)),
            partials: GlobalScratch::new(&stream, partial_bytes)?,
            spec: spec.clone(),
            max_blocks,
            stream,
        })
    }
}

impl MapKernel for CudaMapKernel {
    fn run(&self, args: &MapArgs) -> Result<()> {
        self.spec.check(args);
        let partials = self.partials.as_ref().map_or(0, |scratch| scratch.address);
        let [results, scalars] = [args.results, args.scalars]
            .map(|place| place.map_or(0, |(buffer, first)| buffer.address + 8 * first as u64));
        let launch = MapLaunch {
            n_entries: args.n_entries as u64,
            finished_blocks: partials,
            partials: partials + 8,
            results,
            scalars,
        };
        let words = launch.with_arrays(
            args.inputs.iter().map(|buffer| buffer.address),
            args.written.iter().map(|buffer| buffer.address),
            self.uniforms.words(&self.spec.program, args.parameters),
        );
        let blocks =
            args.n_entries.div_ceil(MAP_THREADS * MAP_ENTRIES_PER_THREAD).clamp(1, self.max_blocks);
        let bytes = args.inputs.iter().chain(args.written).map(|buffer| buffer.bytes()).sum();
        let seconds = self.stream.device.gpu.seconds_to_move(bytes);
        let grid = Grid { blocks, threads: MAP_THREADS, shared_bytes: 0 };
        // SAFETY: the kernel's source declares these arguments, and `check` has passed.
        unsafe { self.stream.launch(&self.module, grid, &[bytemuck::cast_slice(&words)], seconds) }
    }
}

pub struct CudaRowKernel {
    stream: Arc<CudaStream>,
    module: Arc<Module>,
    precision: ElementType,
}

impl CudaRowKernel {
    pub fn new(stream: Arc<CudaStream>, precision: ElementType) -> Result<Self> {
        let module = stream.device.module(&stream.device.gpu.row_source(precision), 0)?;
        Ok(Self { stream, module, precision })
    }
}

impl RowKernel for CudaRowKernel {
    fn run(&self, args: &RowArgs) -> Result<()> {
        const THREADS: usize = 128;
        args.check(self.precision);
        let matrix = args.matrix;
        if matrix.n_rows() == 0 {
            return Ok(());
        }
        let (action, kept, constants) = match args.action {
            RowAction::Fill => (Action::Fill, None, None),
            RowAction::Assign { constants } => (Action::Assign, None, constants),
            RowAction::Add => (Action::Add, None, None),
            RowAction::AddSquared => (Action::AddSquared, None, None),
            RowAction::BeforeApply(kept) => (Action::BeforeApply, Some(kept), None),
            RowAction::AfterApply(kept) => (Action::AfterApply, Some(kept), None),
        };
        // About eight entries for each thread.
        let threads_per_row = match args.action {
            RowAction::Fill | RowAction::AfterApply(_) => 1,
            _ => (matrix.n_entries / matrix.n_rows() / 10)
                .next_power_of_two()
                .min(super::shape::WARP),
        };
        let second_half =
            |kept: Kept| kept.buffer.address + (matrix.n_rows() * self.precision.size()) as u64;
        let launch = RowLaunch {
            n_rows: matrix.n_rows() as u64,
            threads_per_row: threads_per_row as u64,
            spans: address(Some(&matrix.spans).filter(|spans| spans.length() > 0)),
            rows: matrix.rows.address,
            columns: matrix.columns.address,
            weights: matrix.weights.address,
            x: args.x.address,
            y: args.y.address,
            kept_x: address(kept.map(|kept| kept.buffer)),
            kept_y: kept.filter(|kept| !kept.y_is_zero).map_or(0, second_half),
            constants: address(constants),
            scale: args.scale,
            action: action as u64,
        };
        let grid = Grid {
            blocks: (matrix.n_rows() * threads_per_row).div_ceil(THREADS),
            threads: THREADS,
            shared_bytes: 0,
        };
        let seconds =
            self.stream.device.gpu.seconds_to_move(4 * matrix.bytes() + 8 * matrix.n_entries);
        // SAFETY: the kernel's source declares these arguments, and `check` has passed.
        unsafe { self.stream.launch(&self.module, grid, &[bytemuck::bytes_of(&launch)], seconds) }
    }
}
