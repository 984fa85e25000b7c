//! Cells given by the positions of their geometry nodes.

use rayon::prelude::*;

use crate::element::{MAX_DEGREE, Matrix, Quadrature, TensorProduct, cube, digit};
use crate::error::{Result, invalid, require, require_in};

/// Each cell's map interpolates its nodes at the Gauss-Lobatto points of `degree`.
#[derive(Clone, Debug)]
pub struct CellMaps {
    pub dim: usize,
    pub degree: usize,
    /// `[cell][node][coordinate]`
    pub nodes: Vec<f64>,
}

impl CellMaps {
    /// How many numbers describe one cell.
    pub fn numbers_per_cell(dim: usize, degree: usize) -> Result<usize> {
        require_in("dim", dim, 1..=3)?;
        require_in("geometry_degree", degree, 1..=MAX_DEGREE)?;
        Ok(cube(degree + 1, dim) * dim)
    }

    pub fn count_cells(numbers: usize, per_cell: usize) -> Result<usize> {
        require!(
            numbers > 0 && numbers.is_multiple_of(per_cell),
            "cell_nodes has {numbers} entries; expected a positive multiple of {per_cell} \
             (dim coordinates for each of a cell's (geometry_degree + 1)^dim nodes)"
        );
        Ok(numbers / per_cell)
    }

    pub fn new(dim: usize, degree: usize, nodes: Vec<f64>) -> Result<Self> {
        let per_cell = Self::numbers_per_cell(dim, degree)?;
        Self::count_cells(nodes.len(), per_cell)?;
        if let Some(index) = nodes.par_iter().position_first(|x| !x.is_finite()) {
            return Err(invalid!(
                "cell_nodes[{index}] is {}: node {} of cell {} is at {:?}; coordinates must be finite",
                nodes[index],
                index % per_cell / dim,
                index / per_cell,
                &nodes[index / dim * dim..][..dim],
            ));
        }
        Ok(Self { dim, degree, nodes })
    }

    pub fn n_cells(&self) -> usize {
        self.nodes.len() / self.cell_len()
    }

    pub fn cell(&self, cell: usize) -> &[f64] {
        &self.nodes[cell * self.cell_len()..][..self.cell_len()]
    }

    /// Where the geometry nodes lie along each direction of the reference cell.
    pub fn reference_nodes(&self) -> Vec<f64> {
        Quadrature::lobatto(self.degree + 1).points
    }

    /// A cell's nodes less its first, so that a distant mesh loses no digits in later sums.
    pub fn relative_cell(&self, cell: usize, relative: &mut Vec<f64>) {
        let nodes = self.cell(cell);
        relative.clear();
        for node in nodes.chunks_exact(self.dim) {
            relative.extend(node.iter().zip(nodes).map(|(x, origin)| x - origin));
        }
    }

    /// The lengths of the chords from a cell's first vertex to its neighbours.
    pub fn edge_lengths(&self, cell: usize) -> impl Iterator<Item = f64> {
        let nodes = self.cell(cell);
        (0..self.dim).map(move |direction| {
            let end = &nodes[self.degree * cube(self.degree + 1, direction) * self.dim..];
            (0..self.dim).map(|d| (end[d] - nodes[d]).powi(2)).sum::<f64>().sqrt()
        })
    }

    /// The error that storing a cell's coordinates as doubles may have made.
    pub fn rounding(&self, cell: usize) -> f64 {
        f64::EPSILON * self.cell(cell).iter().fold(0.0, |most, x| x.abs().max(most))
    }

    /// The position of one point of the grid that `points` span in a cell.
    pub fn position(&self, cell: usize, points: &[f64], index: usize) -> Vec<f64> {
        let nodes = self.reference_nodes();
        let row = |d| Matrix::interpolation(&nodes, &[points[digit(index, points.len(), d)]]);
        let rows: Vec<_> = (0..self.dim).map(row).collect();
        TensorProduct::default().apply(&rows, self.cell(cell), self.dim).to_vec()
    }

    fn cell_len(&self) -> usize {
        cube(self.degree + 1, self.dim) * self.dim
    }
}
