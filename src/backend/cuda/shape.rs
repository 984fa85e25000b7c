//! How a cell kernel is laid out on a GPU: threads, tiles and registers.

use std::collections::HashMap;
use std::sync::LazyLock;

use parking_lot::Mutex;

use crate::backend::*;
use crate::fem::cube;
use crate::form::{Leaf, Rate};

pub const WARP: usize = 32;
const REGISTERS_PER_MULTIPROCESSOR: usize = 64 << 10;
/// A point function is unrolled along a line while that stays below this many multiply-adds.
const MAX_UNROLLED_OPERATIONS: usize = 4_000;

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
        Profile { double_ops_per_byte, single_ops_per_byte, lanes: WARP, is_gpu: true }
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

/// Distances within the tiles, in numbers.
#[derive(Clone, Copy, Debug)]
pub struct Strides {
    pub y: usize,
    pub z: usize,
    pub tile: usize,
    pub cell: usize,
}

#[derive(Clone, Debug)]
pub struct Shape {
    pub across_cells: bool,
    pub unroll_cell: bool,
    pub unroll_points: bool,
    pub cells_per_block: usize,
    pub threads: usize,
    /// The blocks that must fit on a multiprocessor, which caps the registers.
    pub min_blocks: usize,
    pub tiles_per_component: usize,
    pub strides: Strides,
    pub tiles_in_shared: bool,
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
        let (staged, staged_size) = staged_arrays(spec);

        let cell_values = cube(extent, dim) * components.max(1);
        let across_cells = dim == 1
            || extent == 1
            || spec.mapping == Mapping::AcrossCells && cell_values <= MAX_ACROSS_VALUES;
        let lines = if across_cells { 1 } else { cube(extent, dim - 1) };
        let tiling = |cells| Tiling { dim, nodes, points, tiles, cells, banks: 128 / size };
        let shared_bytes = |cells, tiles_in_shared| {
            let tiles = if tiles_in_shared { tiling(cells).strides().cell } else { 0 };
            cells * (staged_size + tiles) * size
        };
        let tiles_in_shared = !across_cells && shared_bytes(1, true) <= gpu.shared_bytes;

        // Leave room for a second block, to run while the first waits at a barrier.
        let mut cells = (128 / lines).max(1);
        while cells > 1 && shared_bytes(cells, tiles_in_shared) > gpu.shared_bytes / 2 {
            cells = cells * 3 / 4;
        }
        let threads = (cells * lines).next_multiple_of(WARP);
        let shared_bytes = shared_bytes(cells, tiles_in_shared);

        let point_operations = spec.program.cost(Rate::Point..=Rate::Field) as usize;
        let registers = wanted_registers(spec, components, across_cells);
        let limits = [
            REGISTERS_PER_MULTIPROCESSOR / (threads * registers),
            gpu.shared_bytes / shared_bytes.max(1),
            gpu.threads_per_multiprocessor / threads,
            16,
        ];
        Self {
            across_cells,
            unroll_cell: cell_values <= 100
                && cube(points, dim) * point_operations <= MAX_UNROLLED_OPERATIONS,
            unroll_points: points * point_operations <= MAX_UNROLLED_OPERATIONS,
            cells_per_block: cells,
            threads,
            min_blocks: limits.into_iter().min().unwrap_or(1).max(1),
            tiles_per_component,
            strides: if tiles_in_shared {
                tiling(cells).strides()
            } else {
                tiling(cells).padded(0, 0, 0)
            },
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

/// The registers that a thread needs to work without spilling much.
fn wanted_registers(spec: &CellSpec, components: usize, across_cells: bool) -> usize {
    const USEFUL_CAPS: [usize; 6] = [48, 64, 80, 96, 128, 168];
    let (points, words) = (spec.rule.n_points(), spec.precision.size() / 4);
    let (source, target) = (spec.source_needs(), spec.target_needs());
    let lines_held = match spec.output {
        CellOutput::Diagonal(..) => (used_pairs(spec).count_ones() as usize).div_ceil(2),
        _ => {
            components
                * [source, target]
                    .map(|needs| 1 + usize::from(needs.values && needs.gradients))
                    .into_iter()
                    .max()
                    .unwrap_or(1)
        }
    };
    let lines_per_thread = if across_cells { cube(points, spec.dim - 1) * spec.dim } else { 1 };
    let is_stored = |leaf: &Leaf| matches!(leaf, Leaf::Array { rate: Rate::Point, .. });
    let temporaries =
        if source.gradients || target.gradients { 4 * spec.dim + 5 * components - 7 } else { 3 };
    // Fitted to sweeps over the benchmark problems on an H100.
    let numbers = lines_held * lines_per_thread * points
        + temporaries
        + spec.program.exports(Rate::Cell..=Rate::Line).len() * 4 / 5
        + spec.program.leaves().filter(is_stored).count().min(12);
    USEFUL_CAPS.into_iter().find(|&cap| cap >= 25 + numbers * words).unwrap_or(255)
}

/// The tiles of one block, and the sweeps over them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Tiling {
    dim: usize,
    nodes: usize,
    points: usize,
    tiles: usize,
    cells: usize,
    /// How many numbers shared memory serves at once, if they lie in different banks.
    banks: usize,
}

impl Tiling {
    fn padded(self, row: usize, plane: usize, cell: usize) -> Strides {
        let extent = self.nodes.max(self.points);
        let y = extent + row;
        let z = y * extent + plane;
        let tile = [extent, y * extent, z * extent][self.dim - 1];
        Strides { y, z, tile, cell: tile * self.tiles + cell }
    }

    /// The padding with the fewest bank conflicts, where each 1% more memory must save 0.5%.
    fn strides(self) -> Strides {
        static SEARCHED: LazyLock<Mutex<HashMap<Tiling, Strides>>> = LazyLock::new(Mutex::default);
        if let Some(strides) = SEARCHED.lock().get(&self) {
            return *strides;
        }
        let planes = if self.dim == 3 { self.banks } else { 1 };
        let cells = if self.cells > 1 { self.banks } else { 1 };
        let candidate = |k: usize| self.padded(k / cells / planes, k / cells % planes, k % cells);
        let cost =
            |strides: &Strides| self.passes(strides) as f64 * (1.0 + strides.cell as f64).sqrt();
        let costs = (0..4 * planes * cells).map(candidate).map(|strides| (cost(&strides), strides));
        let best = costs.min_by(|a, b| a.0.total_cmp(&b.0)).expect("a candidate").1;
        SEARCHED.lock().insert(self, best);
        best
    }

    /// The passes through shared memory of a typical apply.
    fn passes(self, strides: &Strides) -> usize {
        let (p, q) = (self.nodes, self.points);
        let Strides { y, z, .. } = *strides;
        // For each sweep: the lines and the stride in the two directions across it, and its accesses.
        let sweeps = match self.dim {
            2 => {
                [((p, 1), (1, 0), 2), ((p, y), (1, 0), 4), ((q, 1), (1, 0), 6), ((q, y), (1, 0), 4)]
                    .to_vec()
            }
            _ => vec![
                ((p, 1), (p, z), 2),
                ((q, y), (p, z), 4),
                ((q, 1), (q, y), 9),
                ((q, y), (q, z), 4),
                ((q, 1), (q, z), 4),
            ],
        };
        let mut passes = 0;
        for ((na, step_a), (nb, step_b), accesses) in sweeps {
            let line = |k| k / (na * nb) * strides.cell + k % na * step_a + k / na % nb * step_b;
            let threads = self.cells * na * nb;
            for first in (0..threads).step_by(self.banks) {
                let mut hits = [0; WARP];
                (first..threads.min(first + self.banks))
                    .for_each(|k| hits[line(k) % self.banks] += 1);
                passes += accesses * hits.into_iter().max().unwrap_or(0);
            }
        }
        passes
    }
}
