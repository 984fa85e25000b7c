//! How a cell kernel is laid out on a GPU: threads, tiles and registers.

use super::tiling::{Strides, TileSweep, Tiling};
use crate::backend::{
    CellOutput, CellSpec, FieldSpec, Layout, MAX_ACROSS_VALUES, Mapping, Needs, Profile, slot_pairs,
};
use crate::element::hypercube::cube;
use crate::form::{Leaf, Rate};

pub const WARP: usize = 32;
pub const REGISTERS_PER_MULTIPROCESSOR: usize = 64 << 10;
/// A point function is unrolled along a line while that stays below this many multiply-adds.
pub const MAX_UNROLLED_OPERATIONS: usize = 4_000;

/// What matters of a card.
#[derive(Clone, Copy, Debug)]
pub struct Gpu {
    /// 90 for compute capability 9.0.
    pub architecture: usize,
    pub multiprocessors: usize,
    pub threads_per_multiprocessor: usize,
    /// The most shared memory that one block may have.
    pub shared_bytes: usize,
    /// How many times slower double precision is than single.
    pub double_slowdown: usize,
}

impl Gpu {
    pub const H100: Self = Self {
        architecture: 90,
        multiprocessors: 132,
        threads_per_multiprocessor: 2048,
        shared_bytes: 227 << 10,
        double_slowdown: 2,
    };

    pub fn as_small_card(self) -> Self {
        Self { shared_bytes: 48 << 10, double_slowdown: 64, ..self }
    }

    pub fn profile(&self) -> Profile {
        // Fitted to the times of stored and recomputed geometry on an H100.
        let single_ops_per_byte = 7.0;
        let double_ops_per_byte = single_ops_per_byte / self.double_slowdown as f64;
        Profile {
            double_ops_per_byte,
            single_ops_per_byte,
            lanes: WARP,
            scatters_with_atomics: true,
            shares_cells: true,
            clears_ahead: true,
            gathers_vertices: true,
            prefers_matrices: false,
            is_asynchronous: true,
            compiles_kernels: true,
            stops_midway: false,
            values_at_once: 1 << 20,
        }
    }

    /// Whether it has tensor cores that are fast in double precision.
    pub fn has_double_tensor_cores(&self) -> bool {
        self.architecture >= 80 && self.double_slowdown <= 2
    }

    /// Whether a kernel can start before the one ahead of it has ended.
    pub fn overlaps_launches(&self) -> bool {
        self.architecture >= 90
    }

    /// A rough figure, for pacing only.
    pub fn seconds_to_move(&self, bytes: usize) -> f64 {
        bytes as f64 / (2e10 * self.multiprocessors as f64)
    }

    /// Likewise.
    pub fn seconds_to_compute(&self, multiply_adds: f64) -> f64 {
        multiply_adds * self.double_slowdown as f64 / (1.6e11 * self.multiprocessors as f64)
    }
}

/// How a field's derivatives reach the points.
#[derive(Clone, Copy, PartialEq)]
pub enum Slopes {
    Unused,
    Collocated,
    Direct,
}

impl Slopes {
    pub fn of(field: Option<&FieldSpec>, needs: Needs) -> Self {
        match field {
            Some(field) if needs.gradients && field.basis.collocation.is_some() => Self::Collocated,
            Some(_) if needs.gradients => Self::Direct,
            _ => Self::Unused,
        }
    }

    fn tiles(self, dim: usize) -> usize {
        match self {
            Self::Unused => 1,
            Self::Collocated => dim - 1,
            Self::Direct => dim,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Shape {
    pub across_cells: bool,
    /// Each thread works out its cell's polynomials from the vertices, and stages them in registers.
    pub from_vertices: bool,
    /// The kernel has memory cycles to spare, so it zeroes its own target, a launch ahead.
    pub clears_ahead: bool,
    /// How many the whole card works on at once.
    pub cells_in_flight: usize,
    pub unroll_cell: bool,
    pub unroll_points: bool,
    pub cells_per_block: usize,
    pub threads: usize,
    /// The blocks that must fit on a multiprocessor, which caps the registers.
    pub min_blocks: usize,
    pub tiles_per_component: usize,
    pub strides: Strides,
    pub tiles_in_shared: bool,
    /// For some sweeps, where each thread's line starts.
    pub dealt: Vec<(TileSweep, Vec<u16>)>,
    /// The per-cell arrays that are copied to shared memory, with their offsets there.
    pub staged: Vec<(usize, usize)>,
    pub staged_size: usize,
    pub shared_bytes: usize,
}

impl Shape {
    pub fn new(spec: &CellSpec, gpu: &Gpu) -> Self {
        let (dim, points, size) = (spec.dim, spec.rule.n_points(), spec.precision.size());
        let fields = || spec.source.iter().chain(spec.target());
        let nodes = fields().map(|field| field.basis.n_nodes()).max().unwrap_or(1);
        let extent = nodes.max(points);
        let components = fields().map(|field| field.components).max().unwrap_or(0);
        let (tiles_per_component, tiles) = count_tiles(spec, components);

        let cell_values = cube(extent, dim) * components.max(1);
        let across_cells = dim == 1
            || extent == 1
            || spec.mapping == Mapping::AcrossCells && cell_values <= MAX_ACROSS_VALUES;

        let from_vertices = across_cells && spec.has_vertices && spec.program.reads_array(0);
        let (staged, staged_size) =
            if from_vertices { (vec![(0, 0)], dim << dim) } else { staged_arrays(spec) };
        let lines = if across_cells { 1 } else { cube(extent, dim - 1) };
        let is_diagonal = matches!(spec.output, CellOutput::Diagonal(..));
        let (identity, gradients) = (
            fields().all(|field| field.basis.identity) && !is_diagonal,
            spec.source_needs().gradients || spec.target_needs().gradients,
        );
        let tiling = |cells| Tiling {
            dim,
            nodes,
            points,
            tiles,
            cells,
            banks: 128 / size,
            identity,
            gradients,
        };
        let shared_bytes = |cells, tiles_in_shared| {
            let tiles = if tiles_in_shared { tiling(cells).strides().cell } else { 0 };
            cells * (if from_vertices { 0 } else { staged_size } + tiles) * size
        };
        let tiles_in_shared = !across_cells && shared_bytes(1, true) <= gpu.shared_bytes;

        // Four warps are best, unless five are far fuller.
        let fullness =
            |cells: usize| (cells * lines) as f64 / (cells * lines).next_multiple_of(WARP) as f64;
        let [usual, larger] = [4, 5].map(|warps| (warps * WARP / lines).max(1));
        let mut cells = if fullness(larger) > 1.15 * fullness(usual) { larger } else { usual };
        // Leave room for a second block, to run while the first waits at a barrier.
        while cells > 1 && shared_bytes(cells, tiles_in_shared) > gpu.shared_bytes / 2 {
            cells = cells * 3 / 4;
        }
        let threads = (cells * lines).next_multiple_of(WARP);
        let shared_bytes = shared_bytes(cells, tiles_in_shared);

        let point_operations = spec.program.cost(Rate::Point..=Rate::Field) as usize;
        // A diagonal has a copy of the point function for each component.
        let copies = if is_diagonal { components } else { 1 };
        let registers = wanted_registers(spec, components, across_cells, from_vertices);
        let tiling = tiling(cells);
        let strides = if tiles_in_shared { tiling.strides() } else { tiling.padded(0, 0, 0) };
        let sweeps = tiling.free_sweeps().into_iter().filter(|_| tiles_in_shared);
        let limits = [
            REGISTERS_PER_MULTIPROCESSOR / (threads * registers),
            gpu.shared_bytes / shared_bytes.max(1),
            gpu.threads_per_multiprocessor / threads,
            16,
        ];
        let min_blocks = limits.into_iter().min().unwrap_or(1).max(1);
        Self {
            across_cells,
            from_vertices,
            unroll_cell: cell_values <= 100
                && copies * cube(points, dim) * point_operations <= MAX_UNROLLED_OPERATIONS,
            unroll_points: points * point_operations <= MAX_UNROLLED_OPERATIONS,
            cells_per_block: cells,
            threads,
            min_blocks,
            cells_in_flight: cells * min_blocks * gpu.multiprocessors,
            clears_ahead: dim == 3
                && (is_diagonal || gradients && !identity)
                && gpu.overlaps_launches()
                && (tiles_in_shared || across_cells),
            tiles_per_component,
            strides,
            dealt: sweeps.map(|sweep| (sweep, tiling.deal(sweep, &strides, threads))).collect(),
            tiles_in_shared,
            staged,
            staged_size,
            shared_bytes,
        }
    }

    /// The numbers of global scratch that each cell of a launch needs.
    pub fn scratch_per_cell(&self) -> usize {
        if self.across_cells || self.tiles_in_shared { 0 } else { self.strides.cell }
    }
}

/// The tiles for each component, and in all.
fn count_tiles(spec: &CellSpec, components: usize) -> (usize, usize) {
    if let CellOutput::Diagonal(..) = spec.output {
        // The components take turns with the tiles.
        let values_only = used_pairs(spec) == 1;
        let tiles = if values_only { 1 } else { spec.dim * (spec.dim + 1) / 2 };
        return (tiles, tiles);
    }
    let source = Slopes::of(spec.source.as_ref(), spec.source_needs());
    let target = Slopes::of(spec.target(), spec.target_needs());
    let each = source.tiles(spec.dim).max(target.tiles(spec.dim));
    (each, each * components)
}

/// A bit for each pair of slots that has a term in a diagonal.
pub fn used_pairs(spec: &CellSpec) -> usize {
    let n_pairs = slot_pairs(spec.dim).count();
    spec.nonzero_outputs().fold(0, |bits, output| bits | 1 << (output % n_pairs))
}

fn staged_arrays(spec: &CellSpec) -> (Vec<(usize, usize)>, usize) {
    /// Wider data is read where it lies, so that a block's share always fits.
    const MAX_STAGED: usize = 128;
    let (mut staged, mut size) = (Vec::new(), 0);
    for (index, array) in spec.arrays.iter().enumerate() {
        if array.layout == Layout::Cell
            && spec.program.reads_array(index)
            && size + array.width <= MAX_STAGED
        {
            staged.push((index, size));
            size += array.width;
        }
    }
    // An odd size puts different cells' numbers in different banks.
    (staged, if size > 0 { size | 1 } else { 0 })
}

/// The registers that a thread needs to work without spilling much, as fitted to sweeps over the
/// benchmark problems on an H100.
fn wanted_registers(
    spec: &CellSpec,
    components: usize,
    across_cells: bool,
    from_vertices: bool,
) -> usize {
    const USEFUL_CAPS: [usize; 6] = [48, 64, 80, 96, 128, 168];
    let (points, words) = (spec.rule.n_points(), spec.precision.size() / 4);
    let (source, target) = (spec.source_needs(), spec.target_needs());
    let (is_diagonal, gradients) =
        (matches!(spec.output, CellOutput::Diagonal(..)), source.gradients || target.gradients);
    let lines_held = match is_diagonal {
        true => (used_pairs(spec).count_ones() as usize).div_ceil(2),
        false if !gradients && !across_cells => 2 * components,
        false => {
            components
                << u8::from([source, target].iter().any(|needs| needs.values && needs.gradients))
        }
    };
    let lines_per_thread = if across_cells { cube(points, spec.dim - 1) * spec.dim } else { 1 };
    let temporaries = match is_diagonal {
        true => {
            3 + ((spec.program.cost(Rate::Point..=Rate::Field) as usize).saturating_sub(100) / 10)
                .min(36)
        }
        false if gradients => 4 * spec.dim + 5 * components - 7,
        false => 3,
    };
    // A kernel that does little but read wants all of a point's loads in flight.
    let is_stored = |leaf: &Leaf| matches!(leaf, Leaf::Array { rate: Rate::Point, .. });
    let loads = match spec.program.leaves().filter(is_stored).count() {
        many @ 40.. => many,
        few => few.min(12),
    };
    let numbers = lines_held * lines_per_thread * points
        + temporaries
        + loads
        + spec.program.exports(Rate::Cell..=Rate::Line).len() * 4 / 5
        + if from_vertices { 16 } else { 0 };
    let indices = match &spec.source {
        Some(field) if components == 1 && !across_cells => {
            if field.basis.identity {
                30
            } else {
                16
            }
        }
        _ => 25,
    };
    USEFUL_CAPS.into_iter().find(|&cap| cap >= indices + numbers * words).unwrap_or(255)
}
