//! Cells of no higher a degree than the field on them.
//!
//! A displacement holds a rotation or a constant strain only if it can hold the positions too.

use rayon::prelude::*;

use super::CellMaps;
use crate::element::{Matrix, Quadrature, TensorProduct, cube};

impl CellMaps {
    /// Whether a field may be the displacement of a solid, and of too low a degree for these cells.
    pub fn is_too_curved_for(&self, degree: usize, components: usize) -> bool {
        self.dim > 1 && components == self.dim && degree < self.degree
    }

    /// The cells of `degree` that have their nodes on these.
    pub fn interpolated(&self, degree: usize) -> Self {
        let dim = self.dim;
        let to_nodes =
            Matrix::interpolation(&self.reference_nodes(), &Quadrature::lobatto(degree + 1).points);
        let per_cell = dim * cube(degree + 1, dim);
        let mut nodes = vec![0.0; self.n_cells() * per_cell];
        let cells = nodes.par_chunks_mut(per_cell).enumerate();
        cells.for_each_init(TensorProduct::default, |product, (cell, nodes)| {
            nodes.copy_from_slice(product.apply_all(&to_nodes, dim, self.cell(cell), dim));
        });
        Self { dim, degree, nodes }
    }
}
