//! A 1D Lagrange basis tabulated at a rule's points, and the short cuts that the pair allows.

use super::hypercube::bernstein_from_samples;
use super::quadrature::require_unit_interval;
use super::{Matrix, Symmetry};
use crate::error::{Result, require};

/// Collocation may magnify rounding errors this many times more than direct differentiation does.
const MAX_AMPLIFICATION: f64 = 64.0;

#[derive(Clone, Debug)]
pub struct Basis {
    /// The shape functions (columns) at the points (rows).
    pub values: Matrix,
    /// Their derivatives.
    pub derivatives: Matrix,
    /// Differentiation of values that are already at the points, where it is as good.
    pub collocation: Option<Matrix>,
    /// The points are the nodes, so that interpolation does nothing.
    pub identity: bool,
    symmetric: bool,
}

impl Basis {
    pub fn new(nodes: &[f64], points: &[f64]) -> Self {
        let values = Matrix::interpolation(nodes, points);
        let derivatives = Matrix::derivative(nodes, points);
        let at_points = Matrix::derivative(points, points);
        let miss = at_points.times(&values).entrywise(&derivatives, |a, b| a - b).norm();
        let collocates = points.len() >= nodes.len()
            && at_points.norm() <= MAX_AMPLIFICATION * derivatives.norm()
            && miss <= 1e-13 * derivatives.norm();
        let coincide = |a: f64, b: f64| (a - b).abs() <= f64::EPSILON;
        let mirrored = |x: &[f64]| x.iter().zip(x.iter().rev()).all(|(a, b)| coincide(1.0 - a, *b));
        Self {
            identity: collocates
                && nodes.len() == points.len()
                && nodes.iter().zip(points).all(|(a, b)| coincide(*a, *b)),
            symmetric: nodes.len() > 1 && points.len() > 1 && mirrored(nodes) && mirrored(points),
            collocation: collocates.then_some(at_points),
            values,
            derivatives,
        }
    }

    /// The one function that is constant on a cell: integrating against it sums over the points.
    pub fn constant(points: &[f64]) -> Self {
        Self::new(&[0.5], points)
    }

    /// Functions on symmetric points, against which integrating gives Bernstein coefficients.
    pub fn to_bernstein(points: &[f64]) -> Self {
        let values = bernstein_from_samples(points).transposed();
        Self { values, identity: false, ..Self::new(points, points) }
    }

    pub fn n_nodes(&self) -> usize {
        self.values.columns
    }

    /// The symmetry of a matrix of this basis that holds `derivatives` derivatives in all.
    pub fn symmetry(&self, derivatives: usize) -> Symmetry {
        match (self.symmetric, derivatives % 2) {
            (false, _) => Symmetry::None,
            (true, 0) => Symmetry::Even,
            (true, _) => Symmetry::Odd,
        }
    }

    /// Each shape function times itself at the points (columns), with zero, one or two of the
    /// factors differentiated. The diagonal of an operator is a contraction with these.
    pub fn squares(&self, derivatives: usize) -> Matrix {
        let factor = |k| if k < derivatives { &self.derivatives } else { &self.values };
        factor(0).entrywise(factor(1), |a, b| a * b).transposed()
    }
}

/// Refuses nodes that define no usable basis.
pub fn check_nodes(field: &str, nodes: &[f64]) -> Result<()> {
    require_unit_interval(field, nodes)?;
    for (i, node) in nodes.iter().enumerate() {
        for (j, other) in nodes[..i].iter().enumerate() {
            require!(
                (node - other).abs() > 1e-9,
                "{field}[{j}] and {field}[{i}] coincide; nodes must be distinct"
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::{MAX_DEGREE, Quadrature};

    #[test]
    fn usual_rules_take_the_fast_paths() {
        for n in 2..=MAX_DEGREE + 1 {
            let nodes = Quadrature::lobatto(n).points;
            for points in [n, n + 1] {
                let basis = Basis::new(&nodes, &Quadrature::gauss(points).points);
                assert!(basis.collocation.is_some() && basis.symmetric && !basis.identity);
            }
            assert!(Basis::new(&nodes, &nodes).identity);
        }
    }

    #[test]
    fn too_few_repeated_or_clustered_points_do_not_collocate() {
        for points in [&[0.2, 0.8][..], &[0.1, 0.5, 0.5, 0.9], &[0.1, 0.5, 0.500_001, 0.9]] {
            assert!(Basis::new(&[0.0, 0.5, 1.0], points).collocation.is_none(), "{points:?}");
        }
    }
}
