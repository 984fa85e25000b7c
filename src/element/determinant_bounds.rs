//! Bounds on det J throughout a cell, from its values at some points.
//!
//! On the cube that is collapsed onto the cell, det J is a polynomial in each direction. That is
//! nowhere below the least of its Bernstein coefficients.

use super::hypercube::{bernstein_from_samples, lower_bound};
use super::{PointSet, Quadrature, ReferenceCell, Scratch, Tabulation};

pub struct DeterminantBounds {
    /// The places of the samples along each direction of the cube.
    pub line: Vec<f64>,
    pub points: PointSet,
    to_bernstein: Tabulation,
    dim: usize,
}

impl DeterminantBounds {
    /// For a map of some degree.
    pub fn new(reference: ReferenceCell, degree: usize) -> Self {
        let line = Quadrature::lobatto(reference.determinant_degree(degree).max(1) + 1).points;
        let factors = std::iter::repeat_n(bernstein_from_samples(&line), reference.dim());
        Self {
            points: reference.shape().collapsed_points(&line),
            to_bernstein: Tabulation::of_factors(factors),
            dim: reference.dim(),
            line,
        }
    }

    pub fn coefficients<'s>(&self, scratch: &'s mut Scratch, samples: &[f64]) -> &'s [f64] {
        self.to_bernstein.apply(scratch, samples, 1)
    }

    /// A closer bound than the least coefficient, found by cutting the cell.
    pub fn lower_bound(&self, scratch: &mut Scratch, samples: &[f64]) -> f64 {
        lower_bound(self.coefficients(scratch, samples).to_vec(), self.line.len(), self.dim)
    }
}
