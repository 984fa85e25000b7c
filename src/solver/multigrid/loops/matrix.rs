//! What aggregation needs to know of a matrix and its nodes.

use crate::backend::{EntryStrides, Reals, Rows};

/// An energy below this share of the diagonal's is taken for rounding.
pub const NO_ENERGY: f64 = 1e-11;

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
    pub(super) fn get(&self, entry: usize, row: usize, column: usize) -> f64 {
        self.values.get((entry * self.size + row) * self.size + column)
    }

    pub(super) fn is_unknown(&self, node: usize, component: usize) -> bool {
        self.diagonal.get(node * self.size + component) > 0.0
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
    pub(super) fn at(&self, node: usize) {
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
    pub(super) fn at(&self, node: usize) {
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
    pub(super) fn at(&self, item: usize) {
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
    pub(super) fn at(&self, item: usize) {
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
