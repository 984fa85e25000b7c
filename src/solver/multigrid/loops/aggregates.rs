//! Which nodes are neighbours, and the aggregates that they form.

use super::matrix::Blocks;
use crate::backend::{Flags, Indices, Reals, Rows};

const FAR: f64 = 1e300;

/// An entry takes part in smoothing the prolongation. Products read this flag as their mask.
pub(super) const SMOOTHS: usize = 1;
/// Its column is near as its row sees it.
const NEAR: usize = 2;
/// And the other way round.
const MUTUAL: usize = 4;
/// Its row of the prolongation is not smoothed.
pub(super) const PLAIN: usize = 8;

/// The least and the greatest state in the search for roots. Undecided nodes lie between.
const ROOT: usize = 0;
const NO_ROOT: usize = 0xFFFF_FFFF;

/// Differs between any two nodes below 2^31, and looks random.
fn priority(node: usize) -> usize {
    let first = node.wrapping_mul(0x2C1B_3C6D) & 0x7FFF_FFFF;
    let second = (first ^ (first >> 15)).wrapping_mul(0x297A_2D39) & 0x7FFF_FFFF;
    1 + (second ^ (second >> 14))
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

#[repr(C)]
pub struct FindStiffness<'a> {
    pub matrix: Blocks<'a>,
    pub stiffness: Reals<'a>,
    pub longest_row: usize,
}

impl FindStiffness<'_> {
    pub(super) fn at(&self, node: usize) {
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
    pub(super) fn at(&self, node: usize) {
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
    pub(super) fn at(&self, node: usize) {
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

/// Writes a one where over a third of the neighbours, then or now, are not both.
#[repr(C)]
pub struct CompareNeighbours<'a> {
    pub graph: Neighbours<'a>,
    pub before: Flags<'a>,
    pub changed: Reals<'a>,
}

impl CompareNeighbours<'_> {
    pub(super) fn at(&self, node: usize) {
        let mut either = 0;
        let mut both = 0;
        for entry in self.graph.rows.entries(node) {
            let was_near = self.before.has(entry, NEAR);
            let is_near = self.graph.flags.has(entry, NEAR);
            either += (was_near || is_near) as usize;
            both += (was_near && is_near) as usize;
        }
        self.changed.set(node, if 3 * both < 2 * either { 1.0 } else { 0.0 });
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
    pub(super) fn at(&self, node: usize) {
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
    pub(super) fn at(&self, node: usize) {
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
    pub(super) fn at(&self, node: usize) {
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
    pub(super) fn at(&self, node: usize) {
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
    pub(super) fn at(&self, node: usize) {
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

    pub(super) fn at(&self, node: usize) {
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
    pub(super) fn at(&self, node: usize) {
        for entry in self.aggregates.entries(node) {
            self.aggregates.columns.set(entry, self.numbers.get(self.roots.get(node) - 1));
        }
    }
}
