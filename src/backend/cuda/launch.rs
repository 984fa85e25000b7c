//! Launches the cell, map and row kernels.

use std::ops::Range;
use std::sync::Arc;

use super::arguments::{Action, CellLaunch, FieldView, MapLaunch, RowLaunch};
use super::context::Module;
use super::pending::PendingModule;
use super::shape::{Shape, Slopes};
use super::source::{self, MAP_ENTRIES_PER_THREAD, MAP_THREADS};
use super::stream::{CudaStream, Grid, Start};
use crate::backend::{
    Buffer, CellArgs, CellKernel, CellOutput, CellSpec, ElementType, FieldArgs, FieldSpec, Kept,
    MapArgs, MapKernel, MapSpec, NodeSource, RowAction, RowArgs, RowKernel, Stream,
};
use crate::element::Basis;
use crate::error::Result;
use crate::form::{Program, Rate};

/// Other sessions' kernels start only between launches.
pub const LONGEST_LAUNCH_SECONDS: f64 = 1.5e-3;

/// How much of its target a launch zeroes for the next.
const CLEARED_BYTES: usize = 24 << 20;
/// About how much of what was last written the L2 cache keeps.
const CACHED_BYTES: usize = 12 << 20;

pub fn address(buffer: Option<&Buffer>) -> u64 {
    buffer.map_or(0, |buffer| buffer.address)
}

/// The results that the host computes for a program.
struct Uniforms(Vec<usize>);

impl Uniforms {
    fn words(&self, program: &Program, parameters: &[f64]) -> impl Iterator<Item = u64> {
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

pub struct CudaCellKernel {
    stream: Arc<CudaStream>,
    module: PendingModule,
    spec: CellSpec,
    shape: Shape,
    tables: Vec<u8>,
    uniforms: Uniforms,
    seconds_per_cell: f64,
}

impl CudaCellKernel {
    pub fn new(stream: Arc<CudaStream>, spec: &CellSpec) -> Result<Self> {
        let gpu = stream.device.gpu;
        let shape = Shape::new(spec, &gpu);
        let components = spec.target().or(spec.source.as_ref()).map_or(0, |field| field.components);
        let contractions = (40 + 4 * spec.rule.n_points()) * components;
        let per_point = spec.program.cost(Rate::Point..=Rate::Field) + contractions as f64;
        Ok(Self {
            module: PendingModule::start(
                &stream,
                source::cell_source(spec, &shape),
                shape.shared_bytes,
            ),
            tables: tables(spec),
            uniforms: Uniforms(source::uniforms(&spec.program)),
            seconds_per_cell: gpu
                .seconds_to_compute((per_point + 10.0) * spec.points_per_cell() as f64),
            spec: spec.clone(),
            stream,
            shape,
        })
    }
}

impl CudaCellKernel {
    /// The very first come last, so that they are still in the L2 cache when the cells get there.
    fn zero_first_nodes(&self, field: &FieldArgs, n_nodes: usize) -> Result<()> {
        let (layout, size) = (field.layout, field.values.element().size());
        let zero = |entries: Range<usize>| {
            // SAFETY: `check` has found the buffer to hold the layout, and the nodes to be in it.
            unsafe {
                self.stream.zero(
                    field.values.address + (entries.start * size) as u64,
                    entries.len() * size,
                )
            }
        };
        let cached = CACHED_BYTES / (size * layout.components);
        if n_nodes == layout.n_nodes && n_nodes <= 2 * cached {
            return zero(0..layout.n_entries());
        }
        let (blocks, stride) = (layout.components / layout.node_stride(), layout.node_stride());
        for nodes in
            [cached..n_nodes, 0..cached.min(n_nodes)].into_iter().filter(|nodes| !nodes.is_empty())
        {
            for first in (0..blocks).map(|block| block * layout.n_nodes) {
                zero(first + nodes.start * stride..first + nodes.end * stride)?;
            }
        }
        Ok(())
    }
}

/// The kernel's `Tables`.
fn tables(spec: &CellSpec) -> Vec<u8> {
    let mut numbers = [&spec.rule.points[..], &spec.rule.weights].concat();
    if let CellOutput::Diagonal(FieldSpec { basis, .. }, _) = &spec.output {
        numbers.extend((0..3).flat_map(|order| basis.squares(order).packed(basis.symmetry(order))));
    } else {
        let absent = Basis::constant(&spec.rule.points);
        let fields =
            [(spec.source.as_ref(), spec.source_needs()), (spec.target(), spec.target_needs())];
        for (transposed, (field, needs)) in [false, true].into_iter().zip(fields) {
            let basis = field.map_or(&absent, |field| &field.basis);
            let collocation = basis
                .collocation
                .as_ref()
                .filter(|_| Slopes::of(field, needs) == Slopes::Collocated);
            for (order, matrix) in
                [&basis.values, collocation.unwrap_or(&basis.derivatives)].into_iter().enumerate()
            {
                let matrix = if transposed { matrix.transposed() } else { matrix.clone() };
                numbers.extend(matrix.packed(basis.symmetry(order)));
            }
        }
    }
    as_bytes(&numbers, spec.precision)
}

pub fn as_bytes(numbers: &[f64], precision: ElementType) -> Vec<u8> {
    match precision {
        ElementType::F32 => {
            numbers.iter().flat_map(|&number| (number as f32).to_le_bytes()).collect()
        }
        _ => bytemuck::cast_slice(numbers).to_vec(),
    }
}

impl CellKernel for CudaCellKernel {
    fn needs_polynomials(&self) -> bool {
        self.spec.program.reads_array(0) && !self.shape.from_vertices
    }

    fn is_ready(&self) -> bool {
        self.module.has_been_waited_for()
    }

    fn wait_for_compiler(&self) -> Result<()> {
        self.module.wait().map(drop)
    }

    fn run(&self, args: &CellArgs, ranges: &[Range<usize>]) -> Result<()> {
        self.spec.check(args, ranges);
        assert!(!self.needs_polynomials() || args.arrays[0].is_some());
        let module = self.module.wait()?;
        let Shape { cells_per_block, threads, shared_bytes, min_blocks, .. } = self.shape;
        let wave = cells_per_block * min_blocks.min(2) * self.stream.device.gpu.multiprocessors;
        let longest =
            ranges.iter().map(Range::len).max().unwrap_or(0).next_multiple_of(cells_per_block);
        let scratch_per_cell = self.shape.scratch_per_cell() * self.spec.precision.size();
        let scratch = GlobalScratch::new(&self.stream, scratch_per_cell * wave.min(longest))?;
        let target = &args.target;
        // GlobalScratch is shared between launches, and only a scatter waits for the launch before it.
        let may_overlap = self.stream.device.gpu.overlaps_launches()
            && scratch.is_none()
            && target.shares_nodes();
        let reach = args.clear.filter(|_| self.shape.clears_ahead);
        let mut cells_per_launch = (LONGEST_LAUNCH_SECONDS / self.seconds_per_cell) as usize + 1;
        if reach.is_some() {
            let bytes_per_cell = target.values.bytes().div_ceil(args.client_cells.length());
            cells_per_launch = cells_per_launch.min(CLEARED_BYTES.div_ceil(bytes_per_cell));
        }
        let cells_per_launch =
            if scratch.is_some() { wave } else { cells_per_launch.next_multiple_of(wave) };
        let view = |field: &FieldArgs| {
            let (table, order) = match field.nodes {
                NodeSource::Table(table) => (table.address, 0),
                NodeSource::Blocks => (0, 0),
                NodeSource::ClientBlocks => (0, args.client_cells.address),
            };
            let [node_stride, component_stride] =
                [field.layout.node_stride(), field.layout.component_stride()]
                    .map(|stride| stride * field.values.element().size());
            let skipped = field.first_node * node_stride;
            FieldView {
                values: field.values.address + skipped as u64,
                node_bytes: node_stride as u64,
                component_bytes: component_stride as u64,
                table,
                order,
            }
        };
        let vertices = args.vertices.as_ref();
        let shared = CellLaunch {
            cell_list: address(args.cell_list),
            client_cells: args.client_cells.address,
            corners: vertices.map_or(0, |vertices| vertices.table.address),
            vertices: vertices.map_or(0, |vertices| vertices.positions.address),
            n_vertices: vertices.map_or(0, |all| (all.positions.length() / self.spec.dim) as u64),
            source: args.source.as_ref().map(view).unwrap_or_default(),
            target: view(&args.target),
            scratch: scratch.as_ref().map_or(0, |scratch| scratch.address),
            scale: args.scale,
            ..CellLaunch::default()
        };
        let mut words = shared.with_arrays(
            args.arrays[..self.spec.arrays.len()].iter().copied().map(address),
            self.uniforms.words(&self.spec.program, args.parameters),
        );

        let mut follows = args.continues;
        for range in ranges {
            // The nodes that must be zero when the launch that begins with a cell ends.
            let needed = |first: usize| match reach {
                Some(reach) if first + cells_per_launch < range.end => {
                    reach.of(first + cells_per_launch)
                }
                _ => target.layout.n_nodes,
            };
            if args.clear.is_some() {
                self.zero_first_nodes(target, needed(0))?;
            }
            for first in range.clone().step_by(cells_per_launch) {
                let count = cells_per_launch.min(range.end - first);
                let launch = CellLaunch {
                    first_item: first as u64,
                    n_items: count as u64,
                    clear_from: needed(first) as u64,
                    clear_to: needed(first + count) as u64,
                    end_of_items: range.end as u64,
                    ..shared
                };
                bytemuck::cast_slice_mut(&mut words)[..size_of::<CellLaunch>()]
                    .copy_from_slice(bytemuck::bytes_of(&launch));
                let grid = Grid { blocks: count.div_ceil(cells_per_block), threads, shared_bytes };
                let arguments = [bytemuck::cast_slice(&words), &self.tables[..]];
                let start = if may_overlap && follows { Start::Early } else { Start::AfterEnd };
                let seconds = count as f64 * self.seconds_per_cell;
                // SAFETY: the kernel's source declares these arguments, and `check` has passed.
                unsafe { self.stream.launch_after(module, grid, &arguments, seconds, start)? };
                follows = true;
            }
        }
        Ok(())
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
