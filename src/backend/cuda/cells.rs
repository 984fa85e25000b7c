//! Launches the cell kernels.

use std::ops::Range;
use std::sync::Arc;

use super::arguments::{CellLaunch, FieldView};
use super::pending::PendingModule;
use super::shape::{Shape, Slopes};
use super::source::{self};
use super::stream::{CudaStream, Grid, Start};
use crate::backend::{
    CellArgs, CellKernel, CellOutput, CellSpec, FieldArgs, FieldSpec, NodeSource, Stream,
};
use crate::element::Basis;
use crate::error::Result;
use crate::form::Rate;

use super::dense;
use super::launch::{GlobalScratch, LONGEST_LAUNCH_SECONDS, Uniforms, address, as_bytes};
use super::shape::Gpu;

/// How much of its target a launch zeroes for the next.
const CLEARED_BYTES: usize = 24 << 20;
/// About how much of what was last written the L2 cache keeps.
const CACHED_BYTES: usize = 12 << 20;

/// What the launches need to know of a kernel of either family.
#[derive(Default)]
pub struct KernelText {
    pub source: String,
    /// Its second argument, if it has one.
    pub tables: Vec<u8>,
    /// What it reads from global memory instead.
    pub numbers: Vec<u8>,
    pub threads: usize,
    pub cells_per_block: usize,
    pub min_blocks: usize,
    /// The blocks loop over the cells, so that no more are needed than the card holds at once.
    pub is_persistent: bool,
    pub shared_bytes: usize,
    pub scratch_per_cell: usize,
    pub clears_ahead: bool,
    pub from_vertices: bool,
    /// For one point, in multiply-adds.
    pub contractions: usize,
}

impl Gpu {
    fn cell_text(&self, spec: &CellSpec) -> KernelText {
        if !spec.rule.is_product() {
            return dense::text(spec, self);
        }
        let shape = Shape::new(spec, self);
        let components = spec.target().or(spec.source.as_ref()).map_or(0, |field| field.components);
        KernelText {
            source: source::cell_source(spec, &shape),
            tables: tables(spec),
            threads: shape.threads,
            cells_per_block: shape.cells_per_block,
            min_blocks: shape.min_blocks,
            shared_bytes: shape.shared_bytes,
            scratch_per_cell: shape.scratch_per_cell(),
            clears_ahead: shape.clears_ahead,
            from_vertices: shape.from_vertices,
            contractions: (40 + 4 * spec.rule.n_points()) * components,
            ..KernelText::default()
        }
    }

    pub fn cell_source(&self, spec: &CellSpec) -> String {
        self.cell_text(spec).source
    }
}

pub struct CudaCellKernel {
    stream: Arc<CudaStream>,
    module: PendingModule,
    spec: CellSpec,
    text: KernelText,
    numbers: Option<GlobalScratch>,
    uniforms: Uniforms,
    seconds_per_cell: f64,
}

impl CudaCellKernel {
    pub fn new(stream: Arc<CudaStream>, spec: &CellSpec) -> Result<Self> {
        let gpu = stream.device.gpu;
        let mut text = gpu.cell_text(spec);
        let rates = if spec.rule.is_product() { Rate::Point } else { Rate::Line }..=Rate::Field;
        let per_point = spec.program.cost(rates) + text.contractions as f64;
        let bytes = std::mem::take(&mut text.numbers);
        let numbers = GlobalScratch::new(&stream, bytes.len())?;
        if let Some(numbers) = &numbers {
            // SAFETY: it has just been allocated with this size.
            unsafe { stream.write(numbers.address, &bytes)? };
        }
        Ok(Self {
            module: PendingModule::start(
                &stream,
                std::mem::take(&mut text.source),
                text.shared_bytes,
            ),
            numbers,
            uniforms: Uniforms(source::uniforms(&spec.program)),
            seconds_per_cell: gpu
                .seconds_to_compute((per_point + 10.0) * spec.points_per_cell() as f64),
            spec: spec.clone(),
            stream,
            text,
        })
    }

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
        let absent = Basis::constant(&spec.rule);
        let fields =
            [(spec.source.as_ref(), spec.source_needs()), (spec.target(), spec.target_needs())];
        for (transposed, (field, needs)) in [false, true].into_iter().zip(fields) {
            let basis = field.map_or(&absent, |field| &field.basis);
            let collocation = basis
                .collocation
                .as_ref()
                .filter(|_| Slopes::of(field, needs) == Slopes::Collocated);
            for (order, matrix) in
                [&basis.values, collocation.unwrap_or(basis.slot(1))].into_iter().enumerate()
            {
                let matrix = if transposed { matrix.transposed() } else { matrix.clone() };
                numbers.extend(matrix.packed(basis.symmetry(order)));
            }
        }
    }
    as_bytes(&numbers, spec.precision)
}

impl CellKernel for CudaCellKernel {
    fn needs_polynomials(&self) -> bool {
        self.spec.program.reads_array(0) && !self.text.from_vertices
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
        let KernelText { cells_per_block, threads, shared_bytes, min_blocks, .. } = self.text;
        let in_flight = min_blocks * self.stream.device.gpu.multiprocessors;
        let most_blocks = if self.text.is_persistent { in_flight } else { usize::MAX };
        let wave = cells_per_block * min_blocks.min(2) * self.stream.device.gpu.multiprocessors;
        let longest =
            ranges.iter().map(Range::len).max().unwrap_or(0).next_multiple_of(cells_per_block);
        let scratch_per_cell = self.text.scratch_per_cell * self.spec.precision.size();
        let scratch = GlobalScratch::new(&self.stream, scratch_per_cell * wave.min(longest))?;
        let target = &args.target;
        // GlobalScratch is shared between launches, and only a scatter waits for the launch before it.
        let may_overlap = self.stream.device.gpu.overlaps_launches()
            && self.spec.rule.is_product()
            && scratch.is_none()
            && target.shares_nodes();
        let reach = args.clear.filter(|_| self.text.clears_ahead);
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
            numbers: self.numbers.as_ref().map_or(0, |numbers| numbers.address),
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
                let blocks = count.div_ceil(cells_per_block).min(most_blocks);
                let grid = Grid { blocks, threads, shared_bytes };
                let arguments = [bytemuck::cast_slice(&words), &self.text.tables[..]];
                let arguments = &arguments[..if self.text.tables.is_empty() { 1 } else { 2 }];
                let start = if may_overlap && follows { Start::Early } else { Start::AfterEnd };
                let seconds = count as f64 * self.seconds_per_cell;
                // SAFETY: the kernel's source declares these arguments, and `check` has passed.
                unsafe { self.stream.launch_after(module, grid, arguments, seconds, start)? };
                follows = true;
            }
        }
        Ok(())
    }
}
