//! The simplest description that reproduces every cell of a mesh, as the kernels read it.

use rayon::prelude::*;

use super::CellMaps;
use crate::element::{Matrix, Quadrature, TensorProduct, cube, digit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GeometryClass {
    /// Parallelepipeds: one Jacobian per cell.
    Affine,
    /// Straight edges.
    Multilinear,
    Quadratic,
    /// Of the given degree, above two.
    Curved(usize),
}

impl GeometryClass {
    /// Finds the simplest shape that every cell has to rounding, whatever degree the mesh declares.
    pub fn of(maps: &CellMaps) -> Self {
        [Self::Affine, Self::Multilinear, Self::Quadratic]
            .into_iter()
            .find(|shape| shape.fits(maps))
            .unwrap_or(Self::Curved(maps.degree))
    }

    pub fn degree(self) -> usize {
        match self {
            Self::Affine | Self::Multilinear => 1,
            Self::Quadratic => 2,
            Self::Curved(degree) => degree,
        }
    }

    /// The monomials kept per cell, as indices into a cube of exponents. The first is the
    /// constant one, and for curved cells the only one.
    pub fn monomials(self, dim: usize) -> Vec<usize> {
        match self {
            Self::Affine => std::iter::once(0).chain((0..dim).map(|d| 1 << d)).collect(),
            Self::Multilinear | Self::Quadratic => (0..cube(self.degree() + 1, dim)).collect(),
            Self::Curved(_) => vec![0],
        }
    }

    /// Takes a cell's nodes along one direction to the coefficients of this shape's polynomial.
    fn to_monomials(self, maps: &CellMaps) -> Matrix {
        let n = self.degree().min(2) + 1;
        let entries = match n {
            2 => vec![1.0, 0.0, -1.0, 1.0],
            _ => vec![1.0, 0.0, 0.0, -3.0, 4.0, -1.0, 2.0, -4.0, 2.0],
        };
        let samples =
            Matrix::interpolation(&maps.reference_nodes(), &Quadrature::lobatto(n).points);
        Matrix { rows: n, columns: n, entries }.times(&samples)
    }

    fn fits(self, maps: &CellMaps) -> bool {
        if self != Self::Affine && self.degree() >= maps.degree {
            return true;
        }
        let (dim, nodes) = (maps.dim, maps.reference_nodes());
        let own_nodes = Quadrature::lobatto(self.degree() + 1).points;
        let there_and_back = Matrix::interpolation(&own_nodes, &nodes)
            .times(&Matrix::interpolation(&nodes, &own_nodes));
        let buffers = || (TensorProduct::default(), Vec::new());
        let cell_fits = |(product, relative): &mut (TensorProduct, Vec<f64>), cell| {
            maps.relative_cell(cell, relative);
            let shortest = maps.edge_lengths(cell).fold(f64::INFINITY, f64::min);
            let tolerance = (16.0 * maps.rounding(cell)).min(1e-13 * shortest);
            let agrees =
                |(index, simple): (usize, f64)| (relative[index] - simple).abs() <= tolerance;
            if self != Self::Affine {
                let simple = product.apply_all(&there_and_back, dim, relative, dim);
                return simple.iter().copied().enumerate().all(agrees);
            }
            let along_edges = |index: usize| {
                let term = |d| {
                    let edge = relative[maps.degree * cube(nodes.len(), d) * dim + index % dim];
                    edge * nodes[digit(index / dim, nodes.len(), d)]
                };
                (index, (0..dim).map(term).sum())
            };
            (0..relative.len()).map(along_edges).all(agrees)
        };
        (0..maps.n_cells()).into_par_iter().map_init(buffers, cell_fits).all(|fits| fits)
    }
}

pub struct Geometry {
    /// `[cell][monomial][coordinate]`, for the monomials of [`GeometryClass::monomials`].
    pub coefficients: Vec<f64>,
    /// For curved cells, `[coordinate][cell][node]`: the nodes less the cell's first.
    pub offsets: Vec<f64>,
}

impl Geometry {
    /// Describes the cells that `order` lists, in that order.
    pub fn new(maps: &CellMaps, shape: GeometryClass, order: &[u32]) -> Self {
        let dim = maps.dim;
        let monomials = shape.monomials(dim);
        let to_monomials = shape.to_monomials(maps);
        let mut coefficients = vec![0.0; order.len() * monomials.len() * dim];
        coefficients.par_chunks_mut(monomials.len() * dim).zip(order).for_each_init(
            || (TensorProduct::default(), Vec::new()),
            |(product, relative), (kept, &cell)| {
                if monomials.len() > 1 {
                    maps.relative_cell(cell as usize, relative);
                    let all = product.apply_all(&to_monomials, dim, relative, dim);
                    for (kept, monomial) in kept.chunks_exact_mut(dim).zip(&monomials) {
                        kept.copy_from_slice(&all[monomial * dim..][..dim]);
                    }
                }
                kept[..dim].copy_from_slice(&maps.cell(cell as usize)[..dim]);
            },
        );
        let mut offsets = Vec::new();
        if let GeometryClass::Curved(degree) = shape {
            offsets = vec![0.0; maps.nodes.len()];
            let cells = offsets.par_chunks_mut(cube(degree + 1, dim));
            cells.enumerate().for_each(|(index, offsets)| {
                let nodes = &maps.cell(order[index % order.len()] as usize)[index / order.len()..];
                for (offset, x) in offsets.iter_mut().zip(nodes.iter().step_by(dim)) {
                    *offset = x - nodes[0];
                }
            });
        }
        Self { coefficients, offsets }
    }

    /// The mesh that this describes, where `positions` gives each of its cells' place here.
    pub fn to_maps(&self, dim: usize, shape: GeometryClass, positions: &[u32]) -> CellMaps {
        let (n, monomials) = (shape.degree() + 1, shape.monomials(dim));
        let points = Quadrature::lobatto(n).points;
        let power = |node: usize, monomial: usize| {
            (0..dim).map(|d| points[digit(node, n, d)].powi(digit(monomial, n, d) as i32)).product()
        };
        let powers =
            Matrix::from_fn(cube(n, dim), monomials.len(), |node, k| power(node, monomials[k]));
        let mut nodes = vec![0.0; positions.len() * powers.rows * dim];
        nodes.par_chunks_mut(powers.rows * dim).zip(positions).for_each(|(nodes, &cell)| {
            let coefficients = &self.coefficients[cell as usize * monomials.len() * dim..];
            for (index, x) in nodes.iter_mut().enumerate() {
                let (node, axis) = (index / dim, index % dim);
                let offset =
                    self.offsets.get((axis * positions.len() + cell as usize) * powers.rows + node);
                // The constant term comes last, so that a distant mesh is rounded only once.
                let terms = (0..monomials.len())
                    .rev()
                    .map(|k| powers[(node, k)] * coefficients[k * dim + axis]);
                *x = terms.fold(offset.copied().unwrap_or(0.0), |sum, term| sum + term);
            }
        });
        CellMaps { dim, degree: shape.degree(), nodes }
    }
}
