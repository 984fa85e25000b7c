//! Parallel loops over cells: their maps, and the sum of their matrices in blocks of two nodes.

use crate::backend::{EntryStrides, Indices, Reals, Rows, Teams};

include!(concat!(env!("OUT_DIR"), "/operator_loops.rs"));

/// The polynomials of multilinear cells. An item is one monomial of one cell. Its bits, like a
/// corner's, are the exponents.
#[repr(C)]
pub struct MapsFromVertices<'a> {
    /// `[cell][corner]`
    pub table: Indices<'a>,
    pub n_corners: usize,
    /// `[axis][vertex]`
    pub vertices: Reals<'a>,
    pub n_vertices: usize,
    pub dim: usize,
    /// `[cell][monomial][axis]`
    pub coefficients: Reals<'a>,
}

impl MapsFromVertices<'_> {
    fn at(&self, item: usize) {
        let monomial = item % self.n_corners;
        let first = item - monomial;
        for axis in 0..self.dim {
            let origin = self.vertices.get(axis * self.n_vertices + self.table.get(first));
            let mut sum = if monomial == 0 { origin } else { 0.0 };
            for corner in 1..monomial + 1 {
                if corner & monomial == corner {
                    let x =
                        self.vertices.get(axis * self.n_vertices + self.table.get(first + corner));
                    let lacking = monomial ^ corner;
                    let is_odd = (lacking ^ (lacking >> 1) ^ (lacking >> 2)) & 1 == 1;
                    sum += if is_odd { origin - x } else { x - origin };
                }
            }
            self.coefficients.set(item * self.dim + axis, sum);
        }
    }
}

/// Writes a value at every `step`th entry from the first.
#[repr(C)]
pub struct SetEvery<'a> {
    pub values: Reals<'a>,
    pub first: usize,
    pub step: usize,
    pub value: f64,
}

impl SetEvery<'_> {
    fn at(&self, index: usize) {
        self.values.set(self.first + index * self.step, self.value);
    }
}

/// Adds up a node's row in the order of its cells. A team shares out each cell's columns.
#[repr(C)]
pub struct AddCellMatrices<'a> {
    pub teams: Teams,
    pub matrix: Rows<'a>,
    pub values: Reals<'a>,
    pub components: usize,
    /// `[cell][node]`
    pub table: Indices<'a>,
    pub nodes_per_cell: usize,
    /// For each node its cells, and its places in their table.
    pub cells: Rows<'a>,
    pub places: Indices<'a>,
    /// `[column's component][row's node][row's component][cell][column's node]`, for these cells.
    pub cell_matrices: Reals<'a>,
    pub first_cell: usize,
    pub n_cells: usize,
}

impl AddCellMatrices<'_> {
    /// `own` is the row's node in its cell, and `place` the column's among those of these cells.
    fn add_block(&self, entry: usize, own: usize, place: usize) {
        let size = self.components;
        let slice_length = self.n_cells * self.nodes_per_cell;
        for row in 0..size {
            for column in 0..size {
                let slice = (column * self.nodes_per_cell + own) * size + row;
                let value = self.cell_matrices.get(slice * slice_length + place);
                self.values.add((entry * size + row) * size + column, value);
            }
        }
    }

    fn at(&self, item: usize) {
        let node = self.teams.job(item);
        let first = self.cells.offsets.get(node);
        let end = self.cells.offsets.get(node + 1);
        if first == end
            || self.cells.column(end - 1) < self.first_cell
            || self.cells.column(first) >= self.first_cell + self.n_cells
        {
            return;
        }
        let per_cell = self.nodes_per_cell;
        for link in first..end {
            let cell = self.cells.column(link);
            if cell >= self.first_cell && cell < self.first_cell + self.n_cells {
                let own = self.places.get(link) - cell * per_cell;
                for local in self.teams.share(item, per_cell) {
                    let entry = self.matrix.find(node, self.table.get(cell * per_cell + local));
                    self.add_block(entry, own, (cell - self.first_cell) * per_cell + local);
                }
                self.teams.meet(item);
            }
        }
    }
}

/// Zeroes the rows and the columns of the entries that are not free.
#[repr(C)]
pub struct KeepFree<'a> {
    pub matrix: Rows<'a>,
    pub values: Reals<'a>,
    pub components: usize,
    /// One or zero.
    pub free: Reals<'a>,
    pub strides: EntryStrides,
}

impl KeepFree<'_> {
    fn is_held(&self, node: usize, component: usize) -> bool {
        self.free.get(self.strides.entry(node, component)) == 0.0
    }

    /// The pattern is symmetric, and items that meet write the same zero.
    fn at(&self, node: usize) {
        let size = self.components;
        for held in 0..size {
            if !self.is_held(node, held) {
                continue;
            }
            for entry in self.matrix.entries(node) {
                let mirror = self.matrix.find(self.matrix.column(entry), node);
                for other in 0..size {
                    self.values.set((entry * size + held) * size + other, 0.0);
                    self.values.set((mirror * size + other) * size + held, 0.0);
                }
            }
        }
    }
}
