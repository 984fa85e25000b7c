//! The points and weights that a quadrature has on one reference cell.
//!
//! Like a [`PointSet`] they are a product of factors: on a hypercube the same line along each
//! direction, and on any other shape one list.

use super::{Point, PointSet, Quadrature, ReferenceCell, length, padded};

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    pub reference: ReferenceCell,
    /// Of one factor: places along a line, or else `[point][direction]`.
    pub points: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Rule {
    /// For a shape that is no hypercube.
    pub fn listed(reference: ReferenceCell, points: Vec<(Point, f64)>) -> Self {
        let coordinates = points.iter().flat_map(|(point, _)| &point[..reference.dim()]);
        Self {
            reference,
            points: coordinates.copied().collect(),
            weights: points.iter().map(|&(_, weight)| weight).collect(),
        }
    }

    /// For such a shape too: a side's own rule, with its points in the cell.
    pub fn on_side(reference: ReferenceCell, side: u8, quadrature: &Quadrature) -> Self {
        let corners = reference.side(side).patch();
        let own = corners.reference().rule(quadrature);
        let scale = length(reference.outward_normal(side));
        let places = own.point_set();
        let place = |k| (reference.place_on(corners, places.get(k)), scale * own.weight(k));
        Self::listed(reference, (0..own.count()).map(place).collect())
    }

    pub fn is_product(&self) -> bool {
        self.reference.is_hypercube()
    }

    /// Those of one factor.
    pub fn n_points(&self) -> usize {
        self.weights.len()
    }

    /// The points in all.
    pub fn count(&self) -> usize {
        self.in_all_factors(self.n_points())
    }

    /// How many nodes or points a cell has if each factor has `n`.
    pub fn in_all_factors(&self, n: usize) -> usize {
        n.pow(self.n_factors() as u32)
    }

    pub fn n_factors(&self) -> usize {
        if self.is_product() { self.reference.dim() } else { 1 }
    }

    pub fn point_set(&self) -> PointSet {
        if self.is_product() {
            return self.reference.points(&self.points);
        }
        PointSet::listed(self.points.chunks(self.reference.dim()).map(padded))
    }

    pub fn weight(&self, point: usize) -> f64 {
        let n = self.n_points();
        (0..self.n_factors() as u32).map(|factor| self.weights[point / n.pow(factor) % n]).product()
    }

    pub fn has_unit_weights(&self) -> bool {
        self.weights.iter().all(|&weight| weight == 1.0)
    }
}
