//! The parallel loops of smoothed aggregation. An item is a node, unless a loop says otherwise.

use crate::backend::{EntryStrides, Flags, Indices, Reals, Rows};

include!(concat!(env!("OUT_DIR"), "/multigrid_loops.rs"));

const FAR: f64 = 1e300;

/// An energy below this share of the diagonal's is taken for rounding.
pub const NO_ENERGY: f64 = 1e-11;

/// An entry takes part in smoothing the prolongation. Products read this flag as their mask.
const SMOOTHS: usize = 1;
/// Its column is near as its row sees it.
const NEAR: usize = 2;
/// And the other way round.
const MUTUAL: usize = 4;
/// Its row of the prolongation is not smoothed.
const PLAIN: usize = 8;

/// The least and the greatest state in the search for roots. Undecided nodes lie between.
const ROOT: usize = 0;
const NO_ROOT: usize = 0xFFFF_FFFF;

/// Differs between any two nodes below 2^31, and looks random.
fn priority(node: usize) -> usize {
    let first = node.wrapping_mul(0x2C1B_3C6D) & 0x7FFF_FFFF;
    let second = (first ^ (first >> 15)).wrapping_mul(0x297A_2D39) & 0x7FFF_FFFF;
    1 + (second ^ (second >> 14))
}

/// A square matrix of blocks.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Blocks<'a> {
    pub rows: Rows<'a>,
    pub values: Reals<'a>,
    pub size: usize,
    /// `[node][component]`, and zero for what is no unknown.
    pub diagonal: Reals<'a>,
}

impl Blocks<'_> {
    fn get(&self, entry: usize, row: usize, column: usize) -> f64 {
        self.values.get((entry * self.size + row) * self.size + column)
    }

    fn is_unknown(&self, node: usize, component: usize) -> bool {
        self.diagonal.get(node * self.size + component) > 0.0
    }
}

/// The nodes of a level with their couplings.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Neighbours<'a> {
    pub rows: Rows<'a>,
    pub flags: Flags<'a>,
    /// `[node][axis]`, with three axes.
    pub positions: Reals<'a>,
    /// The largest diagonal entry; negative for a hub, which has far more neighbours than others.
    pub stiffness: Reals<'a>,
    /// Nodes whose stiffness differs by more than this lie in different materials.
    pub contrast: f64,
}

impl Neighbours<'_> {
    fn squared_distance(&self, node: usize, other: usize) -> f64 {
        let mut sum = 0.0;
        for axis in 0..3 {
            let gap = self.positions.get(3 * node + axis) - self.positions.get(3 * other + axis);
            sum += gap * gap;
        }
        sum
    }

    fn are_alike(&self, node: usize, other: usize) -> bool {
        let own = self.stiffness.get(node);
        let theirs = self.stiffness.get(other);
        node != other && own.min(theirs) > 0.0 && own.max(theirs) < self.contrast * own.min(theirs)
    }

    fn is_mutual(&self, entry: usize) -> bool {
        self.flags.has(entry, MUTUAL)
    }
}

/// The positions relative to a corner of the mesh, and some affine motions there.
#[repr(C)]
pub struct PlaceNodes<'a> {
    pub coordinates: Reals<'a>,
    pub strides: EntryStrides,
    pub dim: usize,
    pub corner: Reals<'a>,
    /// `[component][mode]`, each a value and three slopes.
    pub motions: Reals<'a>,
    pub values_per_node: usize,
    pub positions: Reals<'a>,
    pub modes: Reals<'a>,
}

impl PlaceNodes<'_> {
    fn at(&self, node: usize) {
        for axis in 0..self.dim {
            let coordinate = self.coordinates.get(self.strides.entry(node, axis));
            self.positions.set(3 * node + axis, coordinate - self.corner.get(axis));
        }
        for k in 0..self.values_per_node {
            let mut value = self.motions.get(4 * k);
            for axis in 0..self.dim {
                value += self.motions.get(4 * k + 1 + axis) * self.positions.get(3 * node + axis);
            }
            self.modes.set(node * self.values_per_node + k, value);
        }
    }
}

#[repr(C)]
pub struct FindDiagonal<'a> {
    pub matrix: Blocks<'a>,
}

impl FindDiagonal<'_> {
    fn at(&self, node: usize) {
        let matrix = self.matrix;
        if matrix.rows.length(node) == 0 {
            return;
        }
        let entry = matrix.rows.find(node, node);
        if matrix.rows.column(entry) == node {
            for c in 0..matrix.size {
                matrix.diagonal.set(node * matrix.size + c, matrix.get(entry, c, c));
            }
        }
    }
}

/// From `[node][component]` to a vector's layout. An item is an entry of the first.
#[repr(C)]
pub struct PlaceEntries<'a> {
    pub from: Reals<'a>,
    pub to: Reals<'a>,
    pub strides: EntryStrides,
    pub size: usize,
}

impl PlaceEntries<'_> {
    fn at(&self, item: usize) {
        self.to.set(self.strides.entry(item / self.size, item % self.size), self.from.get(item));
    }
}

/// A free body that fills one aggregate leaves rows of nothing but rounding errors. An item is one
/// mode of one aggregate.
#[repr(C)]
pub struct DropRounding<'a> {
    pub diagonal: Reals<'a>,
    pub n_modes: usize,
    pub restriction: Rows<'a>,
    pub weights: Reals<'a>,
    pub fine_diagonal: Reals<'a>,
    pub fine_size: usize,
}

impl DropRounding<'_> {
    fn at(&self, item: usize) {
        let mode = item % self.n_modes;
        let mut size = 0.0;
        for entry in self.restriction.entries(item / self.n_modes) {
            let first = self.restriction.column(entry) * self.fine_size;
            for c in 0..self.fine_size {
                let weight = self.weights.get((entry * self.n_modes + mode) * self.fine_size + c);
                size += weight * weight * self.fine_diagonal.get(first + c);
            }
        }
        if self.diagonal.get(item).abs() < NO_ENERGY * size {
            self.diagonal.set(item, 0.0);
        }
    }
}

#[repr(C)]
pub struct FindStiffness<'a> {
    pub matrix: Blocks<'a>,
    pub stiffness: Reals<'a>,
    pub longest_row: usize,
}

impl FindStiffness<'_> {
    fn at(&self, node: usize) {
        let mut most = 0.0_f64;
        for c in 0..self.matrix.size {
            most = most.max(self.matrix.diagonal.get(node * self.matrix.size + c));
        }
        let is_hub = self.matrix.rows.length(node) > self.longest_row;
        self.stiffness.set(node, if is_hub { -most } else { most });
    }
}

#[repr(C)]
pub struct FindReach<'a> {
    pub graph: Neighbours<'a>,
    /// Times the square of the distance to the nearest neighbour.
    pub factor: f64,
    pub reach: Reals<'a>,
}

impl FindReach<'_> {
    fn at(&self, node: usize) {
        let mut nearest = FAR;
        for entry in self.graph.rows.entries(node) {
            let other = self.graph.rows.column(entry);
            if self.graph.are_alike(node, other) {
                nearest = nearest.min(self.graph.squared_distance(node, other));
            }
        }
        self.reach.set(node, self.factor * nearest);
    }
}

#[repr(C)]
pub struct FlagEntries<'a> {
    pub graph: Neighbours<'a>,
    pub reach: Reals<'a>,
    /// For one mode, far entries can move onto the diagonal, which keeps the levels sparse.
    pub n_modes: usize,
    /// A row is not smoothed if it has this many entries for each near one. Zero for no such rule.
    pub thin_ratio: usize,
}

impl FlagEntries<'_> {
    fn at(&self, node: usize) {
        let graph = self.graph;
        let stiffness = graph.stiffness.get(node);
        if stiffness == 0.0 {
            return;
        }
        let mut n_near = 0;
        for entry in graph.rows.entries(node) {
            let other = graph.rows.column(entry);
            let mut flags = if other == node || self.n_modes > 1 { SMOOTHS } else { 0 };
            if graph.are_alike(node, other) {
                let distance = graph.squared_distance(node, other);
                if distance <= self.reach.get(node) {
                    let mutual = if distance <= self.reach.get(other) { MUTUAL } else { 0 };
                    flags = SMOOTHS | NEAR | mutual;
                    n_near += 1;
                }
            }
            graph.flags.set(entry, flags);
        }
        let is_thin = n_near > 0 && self.thin_ratio * n_near < graph.rows.length(node);
        if stiffness > 0.0 && (self.thin_ratio == 0 || !is_thin) {
            return;
        }
        for entry in graph.rows.entries(node) {
            let near = if graph.flags.has(entry, NEAR) { NEAR } else { 0 };
            let mutual = if graph.is_mutual(entry) { MUTUAL } else { 0 };
            let own = if graph.rows.column(entry) == node { SMOOTHS } else { 0 };
            graph.flags.set(entry, PLAIN | near | mutual | own);
        }
    }
}

/// A search for roots such that no two are within two steps. It finds what
/// taking them one by one in the order of their priorities would.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Search<'a> {
    pub graph: Neighbours<'a>,
    /// One more than the root of each node's aggregate, or zero.
    pub roots: Indices<'a>,
    pub states: Indices<'a>,
    /// The least state within one step.
    pub least: Indices<'a>,
}

impl Search<'_> {
    fn least_around(&self, node: usize, values: Indices) -> usize {
        let mut least = values.get(node);
        for entry in self.graph.rows.entries(node) {
            if self.graph.is_mutual(entry) {
                least = least.min(values.get(self.graph.rows.column(entry)));
            }
        }
        least
    }
}

#[repr(C)]
pub struct StartSearch<'a> {
    pub search: Search<'a>,
}

impl StartSearch<'_> {
    fn at(&self, node: usize) {
        let search = self.search;
        search.least.set(node, NO_ROOT);
        search.states.set(node, NO_ROOT);
        for entry in search.graph.rows.entries(node) {
            if search.graph.is_mutual(entry) {
                search.states.set(node, priority(node));
                break;
            }
        }
    }
}

#[repr(C)]
pub struct SpreadStates<'a> {
    pub search: Search<'a>,
}

impl SpreadStates<'_> {
    fn at(&self, node: usize) {
        let search = self.search;
        if search.least.get(node) != ROOT {
            search.least.set(node, search.least_around(node, search.states));
        }
    }
}

#[repr(C)]
pub struct DecideRoots<'a> {
    pub search: Search<'a>,
    /// Set to `round` if some node stays undecided.
    pub last_open_round: Indices<'a>,
    pub round: usize,
}

impl DecideRoots<'_> {
    fn at(&self, node: usize) {
        let search = self.search;
        let state = search.states.get(node);
        if state == ROOT || state == NO_ROOT {
            return;
        }
        let own = search.least.get(node);
        let least = if own == ROOT { ROOT } else { search.least_around(node, search.least) };
        if least == ROOT {
            search.states.set(node, NO_ROOT);
        } else if least == state {
            search.states.set(node, ROOT);
        } else if self.last_open_round.get(0) != self.round {
            self.last_open_round.set(0, self.round);
        }
    }
}

/// Each root takes its neighbours.
#[repr(C)]
pub struct ClaimNeighbours<'a> {
    pub search: Search<'a>,
}

impl ClaimNeighbours<'_> {
    fn at(&self, node: usize) {
        let search = self.search;
        if search.states.get(node) != ROOT {
            return;
        }
        search.roots.set(node, node + 1);
        for entry in search.graph.rows.entries(node) {
            if search.graph.is_mutual(entry) {
                search.roots.set(search.graph.rows.column(entry), node + 1);
            }
        }
    }
}

/// A node with no aggregate joins that of its nearest neighbour.
#[repr(C)]
pub struct JoinNearest<'a> {
    pub graph: Neighbours<'a>,
    pub before: Indices<'a>,
    pub roots: Indices<'a>,
}

impl JoinNearest<'_> {
    fn at(&self, node: usize) {
        if self.before.get(node) > 0 {
            return;
        }
        let mut nearest = FAR;
        for entry in self.graph.rows.entries(node) {
            let other = self.graph.rows.column(entry);
            if self.graph.flags.has(entry, NEAR) && self.before.get(other) > 0 {
                let distance = self.graph.squared_distance(node, other);
                if distance < nearest {
                    nearest = distance;
                    self.roots.set(node, self.before.get(other));
                }
            }
        }
    }
}

/// A node that is still alone becomes an aggregate, unless its diagonal so outweighs its couplings
/// that smoothing takes care of it. Writes ones for the roots, and for the nodes with an aggregate.
#[repr(C)]
pub struct CountAggregates<'a> {
    pub matrix: Blocks<'a>,
    pub roots: Indices<'a>,
    pub is_root: Indices<'a>,
    pub is_placed: Indices<'a>,
}

impl CountAggregates<'_> {
    fn is_coupled(&self, node: usize) -> bool {
        let matrix = self.matrix;
        let mut is_coupled = false;
        for row in 0..matrix.size {
            let mut couplings = 0.0_f64;
            for entry in matrix.rows.entries(node) {
                if matrix.rows.column(entry) == node {
                    continue;
                }
                for column in 0..matrix.size {
                    couplings += matrix.get(entry, row, column).abs();
                }
            }
            let diagonal = matrix.diagonal.get(node * matrix.size + row);
            is_coupled = is_coupled || diagonal > 0.0 && couplings > 0.25 * diagonal;
        }
        is_coupled
    }

    fn at(&self, node: usize) {
        if self.roots.get(node) == 0 && self.is_coupled(node) {
            self.roots.set(node, node + 1);
        }
        self.is_root.set(node, (self.roots.get(node) == node + 1) as usize);
        self.is_placed.set(node, (self.roots.get(node) > 0) as usize);
    }
}

#[repr(C)]
pub struct NumberAggregates<'a> {
    pub roots: Indices<'a>,
    /// The roots before each node.
    pub numbers: Indices<'a>,
    /// From each node to its aggregate, if it has one.
    pub aggregates: Rows<'a>,
}

impl NumberAggregates<'_> {
    fn at(&self, node: usize) {
        for entry in self.aggregates.entries(node) {
            self.aggregates.columns.set(entry, self.numbers.get(self.roots.get(node) - 1));
        }
    }
}

/// Copies the modes at the unknowns. An item is one component of one node.
#[repr(C)]
pub struct CopyModes<'a> {
    pub diagonal: Reals<'a>,
    pub n_modes: usize,
    pub modes: Reals<'a>,
    pub q: Reals<'a>,
}

impl CopyModes<'_> {
    fn at(&self, row: usize) {
        if self.diagonal.get(row) > 0.0 {
            for index in row * self.n_modes..(row + 1) * self.n_modes {
                self.q.set(index, self.modes.get(index));
            }
        }
    }
}

/// An item is one coordinate of one aggregate.
#[repr(C)]
pub struct FindCentres<'a> {
    pub members: Rows<'a>,
    pub positions: Reals<'a>,
    pub centres: Reals<'a>,
}

impl FindCentres<'_> {
    fn at(&self, item: usize) {
        let mut sum = 0.0;
        for member in self.members.entries(item / 3) {
            sum += self.positions.get(3 * self.members.column(member) + item % 3);
        }
        self.centres.set(item, sum / self.members.length(item / 3) as f64);
    }
}

/// The Gram-Schmidt process at one column, which factors the modes on each aggregate as Q R.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct GramSchmidt<'a> {
    pub members: Rows<'a>,
    pub aggregates: Rows<'a>,
    pub size: usize,
    pub n_modes: usize,
    pub column: usize,
    /// `[node][component][mode]`, and `[aggregate][mode][mode]`.
    pub q: Reals<'a>,
    pub r: Reals<'a>,
    /// `[aggregate][mode]`: what the next update takes of each earlier column, or of this one.
    pub shares: Reals<'a>,
}

impl GramSchmidt<'_> {
    fn dot(&self, aggregate: usize, other: usize) -> f64 {
        let mut sum = 0.0;
        for member in self.members.entries(aggregate) {
            let first = self.members.column(member) * self.size;
            for row in first..first + self.size {
                let start = row * self.n_modes;
                sum += self.q.get(start + other) * self.q.get(start + self.column);
            }
        }
        sum
    }

    fn place_in_r(&self, aggregate: usize, row: usize) -> usize {
        (aggregate * self.n_modes + row) * self.n_modes + self.column
    }
}

/// An item is one earlier column of one aggregate.
#[repr(C)]
pub struct FindShares<'a> {
    pub process: GramSchmidt<'a>,
}

impl FindShares<'_> {
    fn at(&self, item: usize) {
        let process = self.process;
        let aggregate = item / process.column;
        let earlier = item % process.column;
        let share = process.dot(aggregate, earlier);
        process.r.add(process.place_in_r(aggregate, earlier), share);
        process.shares.set(aggregate * process.n_modes + earlier, -share);
        process.shares.set(aggregate * process.n_modes + process.column, 1.0);
    }
}

/// A column that depends on the earlier ones becomes zero. An item is an aggregate.
#[repr(C)]
pub struct FindLength<'a> {
    pub process: GramSchmidt<'a>,
}

impl FindLength<'_> {
    fn at(&self, aggregate: usize) {
        let process = self.process;
        let length = process.dot(aggregate, process.column).sqrt();
        let mut taken = 0.0_f64;
        for earlier in 0..process.column {
            taken = taken.max(process.r.get(process.place_in_r(aggregate, earlier)).abs());
            process.shares.set(aggregate * process.n_modes + earlier, 0.0);
        }
        let is_independent = length > 1e-9 * taken;
        let place = process.place_in_r(aggregate, process.column);
        process.r.set(place, if is_independent { length } else { 0.0 });
        let scale = if is_independent { 1.0 / length } else { 0.0 };
        process.shares.set(aggregate * process.n_modes + process.column, scale);
    }
}

#[repr(C)]
pub struct UpdateColumn<'a> {
    pub process: GramSchmidt<'a>,
}

impl UpdateColumn<'_> {
    fn at(&self, node: usize) {
        let process = self.process;
        for entry in process.aggregates.entries(node) {
            let first = process.aggregates.column(entry) * process.n_modes;
            for row in node * process.size..(node + 1) * process.size {
                let start = row * process.n_modes;
                let mut sum = 0.0;
                for k in 0..process.column + 1 {
                    sum += process.shares.get(first + k) * process.q.get(start + k);
                }
                process.q.set(start + process.column, sum);
            }
        }
    }
}

/// One damped Jacobi step on the aggregates' modes. An item is one component of one node.
#[repr(C)]
pub struct SmoothProlongation<'a> {
    pub matrix: Blocks<'a>,
    pub flags: Flags<'a>,
    pub aggregates: Rows<'a>,
    pub n_modes: usize,
    pub modes: Reals<'a>,
    pub q: Reals<'a>,
    pub damping: f64,
    pub prolongation: Rows<'a>,
    pub values: Reals<'a>,
}

impl SmoothProlongation<'_> {
    /// Where one row of the block for another node's aggregate starts.
    fn place(&self, node: usize, row: usize, other: usize) -> usize {
        let aggregate = self.aggregates.column(self.aggregates.offsets.get(other));
        (self.prolongation.find(node, aggregate) * self.matrix.size + row) * self.n_modes
    }

    fn at(&self, item: usize) {
        let matrix = self.matrix;
        let node = item / matrix.size;
        let row = item % matrix.size;
        if !matrix.is_unknown(node, row) {
            return;
        }
        let scale = -self.damping / matrix.diagonal.get(item);
        let mut own = 1.0;
        for entry in matrix.rows.entries(node) {
            let other = matrix.rows.column(entry);
            if self.flags.has(entry, PLAIN) {
                break;
            } else if !self.flags.has(entry, SMOOTHS) {
                own +=
                    scale * matrix.get(entry, 0, 0) * self.modes.get(other) / self.modes.get(node);
            } else if self.aggregates.length(other) > 0 {
                let place = self.place(node, row, other);
                for mode in 0..self.n_modes {
                    let mut sum = 0.0;
                    for c in 0..matrix.size {
                        let value = self.q.get((other * matrix.size + c) * self.n_modes + mode);
                        sum += matrix.get(entry, row, c) * value;
                    }
                    self.values.add(place + mode, scale * sum);
                }
            }
        }
        if self.aggregates.length(node) > 0 {
            let place = self.place(node, row, node);
            for mode in 0..self.n_modes {
                self.values.add(place + mode, own * self.q.get(item * self.n_modes + mode));
            }
        }
    }
}

/// Between a level's vector and the scaled one of a direct solver, whose nodes are in `order`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Permutation<'a> {
    pub order: Indices<'a>,
    pub scales: Reals<'a>,
    pub size: usize,
    pub strides: EntryStrides,
}

impl Permutation<'_> {
    fn entry(&self, item: usize) -> usize {
        self.strides.entry(self.order.get(item / self.size), item % self.size)
    }
}

/// An item is an entry of the direct solver's vector.
#[repr(C)]
pub struct PermuteIn<'a> {
    pub permutation: Permutation<'a>,
    pub from: Reals<'a>,
    pub to: Reals<'a>,
}

impl PermuteIn<'_> {
    fn at(&self, item: usize) {
        let value = self.from.get(self.permutation.entry(item));
        self.to.set(item, self.permutation.scales.get(item) * value);
    }
}

/// Likewise, where that vector starts at `first`.
#[repr(C)]
pub struct PermuteOut<'a> {
    pub permutation: Permutation<'a>,
    pub from: Reals<'a>,
    pub first: usize,
    pub to: Reals<'a>,
}

impl PermuteOut<'_> {
    fn at(&self, item: usize) {
        let value = self.permutation.scales.get(item) * self.from.get(self.first + item);
        self.to.set(self.permutation.entry(item), value);
    }
}
