//! A basis tabulated at one factor of a rule's points, and the short cuts that the pair allows.

use super::hypercube::bernstein_from_samples;
use super::quadrature::require_unit_interval;
use super::{Matrix, Rule, Symmetry};
use crate::error::{Result, require};

/// Collocation may magnify rounding errors this many times more than direct differentiation does.
const MAX_AMPLIFICATION: f64 = 64.0;

#[derive(Clone, Debug)]
pub struct Basis {
    /// The shape functions (columns) at the points (rows).
    pub values: Matrix,
    /// Their derivatives along each direction that the factor has.
    pub derivatives: Vec<Matrix>,
    /// Differentiation of values that are already at the points, where it is as good.
    pub collocation: Option<Matrix>,
    /// The points are the nodes, so that interpolation does nothing.
    pub identity: bool,
    /// On a whole cell: the nodes, with those inside one edge or face together, as their numbers are.
    pub nodes_by_part: Vec<usize>,
    symmetric: bool,
}

impl Basis {
    /// Along a line.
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
            derivatives: vec![derivatives],
            nodes_by_part: Vec::new(),
        }
    }

    /// On a whole cell.
    pub(super) fn dense(values: Matrix, derivatives: Vec<Matrix>) -> Self {
        let is_unit = |(k, &entry): (usize, &f64)| entry == f64::from(k % (values.rows + 1) == 0);
        let identity =
            values.rows == values.columns && values.entries.iter().enumerate().all(is_unit);
        let nodes_by_part = (0..values.columns).collect();
        Self { values, derivatives, collocation: None, identity, nodes_by_part, symmetric: false }
    }

    /// Its values for slot 0, and its derivatives along d for slot `1 + d`.
    pub fn slot(&self, slot: usize) -> &Matrix {
        slot.checked_sub(1).map_or(&self.values, |d| &self.derivatives[d])
    }

    /// For a basis on a whole cell, and integrals of products of some slots with constant factors.
    /// Those come out the same if an orthonormal basis of the slots' functions takes the place of
    /// the points, and that has far fewer members. The other slots become zero.
    pub fn on_modes(&self, rule: &Rule, slots: &[usize]) -> (Rule, Self) {
        const ROUNDING: f64 = 1e-11;
        let n = self.n_nodes();
        let weighted = Matrix::from_fn(rule.count(), slots.len() * n, |point, k| {
            rule.weights[point].sqrt() * self.slot(slots[k / n])[(point, k % n)]
        });
        let modes = weighted.reduced_rows(ROUNDING);
        let of_slot = |slot: usize| {
            let place = slots.iter().position(|&used| used == slot);
            Matrix::from_fn(modes.rows, n, |mode, k| {
                place.map_or(0.0, |s| modes[(mode, s * n + k)])
            })
        };
        let basis = Self::dense(of_slot(0), (1..=self.derivatives.len()).map(of_slot).collect());
        let basis = Self { nodes_by_part: self.nodes_by_part.clone(), ..basis };
        (Rule::listed(rule.reference, vec![([0.0; 3], 1.0); modes.rows]), basis)
    }

    /// The one function that is constant on a cell: integrating against it sums over the points.
    pub fn constant(rule: &Rule) -> Self {
        if rule.is_product() {
            return Self::new(&[0.5], &rule.points);
        }
        let all = |value: f64| Matrix::from_fn(rule.count(), 1, |_, _| value);
        Self::dense(all(1.0), vec![all(0.0); rule.reference.dim()])
    }

    /// Functions on symmetric points, against which integrating gives Bernstein coefficients.
    pub fn to_bernstein(points: &[f64]) -> Self {
        let values = bernstein_from_samples(points).transposed();
        Self { values, identity: false, ..Self::new(points, points) }
    }

    /// Those of one factor.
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
        let factor = |k| if k < derivatives { &self.derivatives[0] } else { &self.values };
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
