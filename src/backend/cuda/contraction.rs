//! Contractions on a GPU: whole tiles in shared memory where they fit, else a direction at a time.

use std::sync::Arc;

use super::Gpu;
use super::arguments::{SweepLaunch, TileLaunch};
use super::context::Module;
use super::launch::{GlobalScratch, LONGEST_LAUNCH_SECONDS, as_bytes};
use super::source::{constants, flags, kernel_file, preamble};
use super::stream::{CudaStream, Grid};
use crate::backend::{Buffer, Contraction, ContractionKernel, ContractionSpec, Stream};
use crate::element::hypercube::cube;
use crate::error::Result;

const THREADS: usize = 256;
/// The constant cache, which a matrix must not overflow.
const CONSTANT_BYTES: usize = 2048;
/// Longer lines do not fit a thread's registers.
const LONGEST_LINE: usize = 32;
/// The numbers that the general path takes at once, which bounds its scratch memory.
const BATCH: usize = 1 << 21;

/// How a block keeps its tiles.
struct ContractionShape {
    tiles_per_block: usize,
    /// The rows of the matrix that are a kernel argument.
    constant_rows: usize,
    stride_y: usize,
    stride_z: usize,
    tile_size: usize,
    write_directly: bool,
    shared_bytes: usize,
}

impl ContractionShape {
    /// `None` where only the general path will do.
    fn new(spec: &ContractionSpec, gpu: &Gpu) -> Option<Self> {
        let (dim, size, rows, columns) =
            (spec.dim, spec.precision.size(), spec.matrix.rows, spec.matrix.columns);
        let extent = rows.max(columns);
        // This saves room where it is scarce; elsewhere the copy's longer runs are worth more.
        let write_directly = spec.operation == Contraction::Interpolate && dim == 3 && rows >= 4;
        let constant_rows = if rows * columns * size <= CONSTANT_BYTES {
            rows
        } else {
            CONSTANT_BYTES * 3 / 4 / (columns * size)
        };
        let last_extent = if write_directly { columns } else { extent };
        // An odd row keeps the threads of a sweep along x in different banks.
        let stride_y = extent | 1;
        let tile_size =
            [stride_y, stride_y * last_extent, stride_y * extent * last_extent][dim - 1];
        // A block that copies part of the matrix needs more work to pay for that.
        let block_bytes = if constant_rows < rows { 48 << 10 } else { 24 << 10 };
        let tiles_per_block = (block_bytes / (tile_size * size)).max(1);
        let shared_bytes = (tiles_per_block * tile_size + (rows - constant_rows) * columns) * size;
        let shape = Self {
            constant_rows,
            tiles_per_block,
            stride_y,
            stride_z: stride_y * extent,
            tile_size,
            write_directly,
            shared_bytes,
        };
        (extent <= LONGEST_LINE && shared_bytes <= gpu.shared_bytes).then_some(shape)
    }
}

impl Gpu {
    pub fn contraction_source(&self, spec: &ContractionSpec) -> String {
        let Some(shape) = ContractionShape::new(spec, self) else {
            return preamble(spec.precision)
                + SweepLaunch::DECLARATION
                + kernel_file!("contract_any.cu");
        };
        let registers = 32 + spec.precision.size() / 4 * spec.matrix.columns * 3 / 2;
        let blocks = [
            self.shared_bytes / shape.shared_bytes,
            self.threads_per_multiprocessor / THREADS,
            256 / registers,
        ];
        [
            preamble(spec.precision),
            constants(&[
                ("OPERATION", spec.operation as usize),
                ("DIM", spec.dim),
                ("M", spec.matrix.rows),
                ("N", spec.matrix.columns),
                ("CONSTANT_ROWS", shape.constant_rows),
                ("THREADS", THREADS),
                ("MIN_BLOCKS", blocks.into_iter().min().unwrap_or(1)),
                ("TILES_PER_BLOCK", shape.tiles_per_block),
                ("STRIDE_Y", shape.stride_y),
                ("STRIDE_Z", shape.stride_z),
                ("TILE_SIZE", shape.tile_size),
            ]),
            flags("", &[("WRITE_DIRECTLY", shape.write_directly)]),
            kernel_file!("line.cuh").into(),
            TileLaunch::DECLARATION.into(),
            kernel_file!("contract.cu").into(),
        ]
        .concat()
    }
}

pub fn build(
    stream: Arc<CudaStream>,
    spec: &ContractionSpec,
) -> Result<Box<dyn ContractionKernel>> {
    let gpu = stream.device.gpu;
    let shape = ContractionShape::new(spec, &gpu);
    let shared_bytes = shape.as_ref().map_or(0, |shape| shape.shared_bytes);
    Ok(Box::new(CudaContractionKernel {
        module: stream.device.module(&gpu.contraction_source(spec), shared_bytes)?,
        matrix: as_bytes(&spec.matrix.entries, spec.precision),
        spec: spec.clone(),
        stream,
        shape,
    }))
}

struct CudaContractionKernel {
    stream: Arc<CudaStream>,
    module: Arc<Module>,
    spec: ContractionSpec,
    matrix: Vec<u8>,
    shape: Option<ContractionShape>,
}

impl ContractionKernel for CudaContractionKernel {
    fn run(&self, input: &Buffer, output: &Buffer) -> Result<()> {
        let n_tiles = self.spec.count_tiles(input, output);
        let Some(shape) = &self.shape else { return self.run_by_direction(input, output, n_tiles) };
        let other_rows =
            &self.matrix[shape.constant_rows * self.spec.matrix.columns * input.element().size()..];
        let scratch = self.scratch(other_rows, 0)?;
        let other_rows = scratch.as_ref().map_or(0, |scratch| scratch.address);
        let seconds_per_tile =
            self.stream.device.gpu.seconds_to_move(input.bytes() + output.bytes()) / n_tiles as f64;
        let per_launch = ((LONGEST_LAUNCH_SECONDS / seconds_per_tile) as usize + 1)
            .next_multiple_of(shape.tiles_per_block);
        let (size_in, size_out) = self.spec.tile_sizes();
        for first in (0..n_tiles).step_by(per_launch) {
            let count = per_launch.min(n_tiles - first);
            let launch = TileLaunch {
                other_rows,
                input: at(input, first * size_in),
                output: at(output, first * size_out),
                n_tiles: count as u64,
                direction_stride: (n_tiles * size_in) as u64,
            };
            let grid = Grid {
                blocks: count.div_ceil(shape.tiles_per_block),
                threads: THREADS,
                shared_bytes: shape.shared_bytes,
            };
            let arguments = [bytemuck::bytes_of(&launch), &self.matrix[..]];
            // SAFETY: the kernel's source declares these arguments, and `count_tiles` has passed.
            unsafe {
                self.stream.launch(
                    &self.module,
                    grid,
                    &arguments,
                    count as f64 * seconds_per_tile,
                )?
            };
        }
        Ok(())
    }
}

fn at(buffer: &Buffer, index: usize) -> u64 {
    buffer.address + (index * buffer.element().size()) as u64
}

impl CudaContractionKernel {
    /// Device memory that begins with `contents`.
    fn scratch(&self, contents: &[u8], more_bytes: usize) -> Result<Option<GlobalScratch>> {
        let scratch = GlobalScratch::new(&self.stream, contents.len() + more_bytes)?;
        if let Some(scratch) = &scratch {
            // SAFETY: the scratch has room for the contents.
            unsafe { self.stream.write(scratch.address, contents)? };
        }
        Ok(scratch)
    }

    fn run_by_direction(&self, input: &Buffer, output: &Buffer, n_tiles: usize) -> Result<()> {
        let ContractionSpec { operation, dim, ref matrix, precision } = self.spec;
        let (size_in, size_out) = self.spec.tile_sizes();
        let batch = (BATCH / size_in.max(size_out)).min(n_tiles);
        let between = if operation == Contraction::Interpolate {
            batch * size_in.max(size_out) * precision.size()
        } else {
            0
        };
        let scratch =
            self.scratch(&self.matrix, (dim - 1) * between)?.expect("a matrix has entries");
        let spare = |k: usize| scratch.address + (self.matrix.len() + k * between) as u64;

        for (first, d) in
            (0..n_tiles).step_by(batch).flat_map(|first| (0..dim).map(move |d| (first, d)))
        {
            let (whole_in, whole_out) = (at(input, first * size_in), at(output, first * size_out));
            let (from, to) = match operation {
                Contraction::Interpolate => (
                    if d == 0 { whole_in } else { spare(d - 1) },
                    if d + 1 == dim { whole_out } else { spare(d) },
                ),
                Contraction::Gradient => (whole_in, at(output, (d * n_tiles + first) * size_out)),
                Contraction::Divergence => (at(input, (d * n_tiles + first) * size_in), whole_out),
            };
            let inner = cube(matrix.rows, d);
            let count = batch.min(n_tiles - first)
                * cube(matrix.columns, dim - 1 - d)
                * matrix.rows
                * inner;
            let add = operation == Contraction::Divergence && d > 0;
            let launch = SweepLaunch {
                matrix: scratch.address,
                input: from,
                output: to,
                count: count as u64,
                rows: matrix.rows as u64,
                columns: matrix.columns as u64,
                inner: inner as u64,
                add: add.into(),
            };
            let grid = Grid { blocks: count.div_ceil(THREADS), threads: THREADS, shared_bytes: 0 };
            let seconds =
                self.stream.device.gpu.seconds_to_compute((4 * count * matrix.columns) as f64);
            // SAFETY: the kernel's source declares these arguments, and `count_tiles` has passed.
            unsafe {
                self.stream.launch(&self.module, grid, &[bytemuck::bytes_of(&launch)], seconds)?
            };
        }
        Ok(())
    }
}
