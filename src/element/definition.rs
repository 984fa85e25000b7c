//! A reference cell with nodes, and the Lagrange basis on those.

use std::sync::{Arc, OnceLock};

use super::{
    Basis, ChildCell, Figure, Gradients, MAX_CORNERS, Matrix, Patch, Point, PointSet, Quadrature,
    ReferenceCell, Rule, ShapeValues, SubEntity, Tabulation,
};

#[derive(Clone, Debug)]
pub struct Element {
    reference: ReferenceCell,
    line: Arc<[f64]>,
    n_nodes: usize,
    corner_nodes: [usize; MAX_CORNERS],
    /// Of the basis in terms of another, for the shapes that need them. Clones share them.
    coefficients: Arc<OnceLock<Matrix>>,
}

impl PartialEq for Element {
    fn eq(&self, other: &Self) -> bool {
        self.reference == other.reference && self.line == other.line
    }
}

impl Element {
    /// `line` has the places of the nodes along an edge.
    pub fn new(reference: ReferenceCell, line: &[f64]) -> Self {
        let mut corner_nodes = [0; MAX_CORNERS];
        for (node, &vertex) in corner_nodes.iter_mut().zip(reference.parts(0)) {
            *node = reference.shape().nodes_on(vertex, line.len())[0];
        }
        let n_nodes = reference.n_points(line.len());
        Self { reference, line: line.into(), n_nodes, corner_nodes, coefficients: Arc::default() }
    }

    pub fn lobatto(reference: ReferenceCell, degree: usize) -> Self {
        const KEPT: usize = super::MAX_DEGREE + 1;
        static KNOWN: [[OnceLock<Element>; KEPT]; Figure::ALL.len()] =
            [const { [const { OnceLock::new() }; KEPT] }; Figure::ALL.len()];
        let new = || Self::new(reference, &Quadrature::lobatto(degree + 1).points);
        let known = KNOWN[reference.figure() as usize].get(degree);
        known.map_or_else(new, |known| known.get_or_init(new).clone())
    }

    pub(super) fn coefficients(&self) -> &OnceLock<Matrix> {
        &self.coefficients
    }

    /// The Gauss-Lobatto element of any degree on the same cell.
    pub fn of_degree(&self, degree: usize) -> Self {
        Self::lobatto(self.reference, degree)
    }

    #[inline]
    pub fn reference(&self) -> ReferenceCell {
        self.reference
    }

    #[inline]
    pub fn dim(&self) -> usize {
        self.reference.dim()
    }

    #[inline]
    pub fn degree(&self) -> usize {
        self.line.len() - 1
    }

    #[inline]
    pub fn n_nodes(&self) -> usize {
        self.n_nodes
    }

    /// The places of the nodes along an edge.
    pub fn line(&self) -> &[f64] {
        &self.line
    }

    pub fn nodes(&self) -> PointSet {
        self.reference.points(&self.line)
    }

    /// The most that a function can be in the cell, if its nodal values are at most one.
    pub fn largest_value(&self) -> f64 {
        let (points, margin) = self.dense_points();
        margin * self.values_at(&points).norm()
    }

    /// Likewise its derivative along an axis.
    pub fn largest_slope(&self) -> f64 {
        let (points, margin) = self.dense_points();
        margin * self.gradients_at(&points).norm()
    }

    /// Many points, and by what factor the largest value at them may fall short of the cell's.
    fn dense_points(&self) -> (PointSet, f64) {
        let (steps, margin) = match self.reference.is_hypercube() {
            true => (16 * self.degree().pow(2).min(16), 1.1),
            false => (3 * self.degree(), 1.5),
        };
        let line = Vec::from_iter((0..=steps).map(|k| k as f64 / steps as f64));
        (self.reference.points(&line), margin)
    }

    /// The nodes that one of the cell's children has at this degree.
    pub fn nodes_of_child(&self, child: &ChildCell) -> PointSet {
        let centre = |&part| self.reference.centre_of(part);
        let corners: Vec<_> = child.corners.iter().map(centre).collect();
        let own = Self::new(child.figure.reference(), &self.line);
        self.reference.shape().points_in_child(&corners, &own)
    }

    /// Whether the values on a face depend only on the nodes that lie on it.
    pub fn has_nodes_on_faces(&self) -> bool {
        self.line.first() == Some(&0.0) && self.line.last() == Some(&1.0)
    }

    /// The node at each corner.
    #[inline]
    pub fn corner_nodes(&self) -> &[usize] {
        &self.corner_nodes[..self.reference.n_corners()]
    }

    /// The element that its functions have on a part.
    pub fn trace(&self, part: SubEntity) -> Self {
        Self::new(self.reference.reference_of(part), &self.line)
    }

    /// In the order of [`Self::trace`].
    pub fn nodes_on(&self, part: SubEntity) -> Vec<usize> {
        self.reference.shape().nodes_on(part, self.line.len())
    }

    /// For each side, the nodes on it.
    pub fn side_nodes(&self) -> Vec<Vec<usize>> {
        self.reference.sides().iter().map(|&side| self.nodes_on(side)).collect()
    }

    /// The nodes of a vertex, edge or face, as its trace lists them if it has the corners in this
    /// order.
    pub fn nodes_between(&self, corners: Patch) -> Vec<usize> {
        self.reference.shape().nodes_between(corners, self.line.len())
    }

    /// The nodes that lie on no side.
    pub fn inner_nodes(&self) -> Vec<usize> {
        let mut is_inner = vec![true; self.n_nodes];
        if self.dim() > 0 {
            self.side_nodes().into_iter().flatten().for_each(|node| is_inner[node] = false);
        }
        (0..self.n_nodes).filter(|&node| is_inner[node]).collect()
    }

    /// Where each node goes under a reflection of the cell.
    pub fn mirrored_nodes(&self) -> Vec<usize> {
        self.reference.shape().mirrored_nodes(self.line.len())
    }

    /// The nodes that lie on a part and on none of that part's own.
    pub fn nodes_inside(&self, part: SubEntity) -> Vec<usize> {
        let all = self.nodes_on(part);
        self.trace(part).inner_nodes().into_iter().map(|k| all[k]).collect()
    }

    /// The basis at a rule's points, as the kernels take it.
    pub fn basis(&self, rule: &Rule) -> Basis {
        if rule.is_product() {
            return Basis::new(&self.line, &rule.points);
        }
        let points = rule.point_set();
        let slopes = self.gradients_at(&points).0.into_iter().map(Tabulation::into_factor);
        let mut basis = Basis::dense(self.values_at(&points).into_factor(), slopes.collect());
        let mut parts: Vec<_> =
            self.reference().all_parts().map(|part| self.nodes_inside(part)).collect();
        // The longest runs come first, and so begin where a kernel's loads do.
        parts.sort_by_key(|nodes| std::cmp::Reverse(nodes.len()));
        basis.nodes_by_part = parts.concat();
        basis
    }

    pub fn values_at(&self, points: &PointSet) -> Tabulation {
        self.reference.shape().tabulate(self, points, None)
    }

    pub fn gradients_at(&self, points: &PointSet) -> Gradients {
        let along = |d| self.reference.shape().tabulate(self, points, Some(d));
        Gradients((0..self.dim()).map(along).collect())
    }

    pub fn at(&self, point: Point) -> ShapeValues {
        self.reference.shape().shape_values(self, point)
    }

    /// From nodal values to the coefficients of the monomials of degree one or two.
    pub fn to_monomials(&self, degree: usize) -> Tabulation {
        self.reference.shape().to_monomials(self, degree)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::{Scratch, determinant, difference, dot, length};

    fn cells() -> impl Iterator<Item = ReferenceCell> {
        Figure::ALL[1..].iter().map(|figure| figure.reference())
    }

    #[test]
    fn the_nodes_on_a_side_lie_where_its_trace_puts_them_in_every_orientation() {
        for reference in cells() {
            let element = Element::lobatto(reference, 5);
            for (side, &part) in (0..).zip(reference.sides()) {
                let own = element.trace(part).nodes();
                assert_eq!(element.nodes_on(part), element.nodes_between(part.patch()));
                for order in part.patch().possible_orders() {
                    let corners = order.pick(part.patch().corners());
                    for (k, node) in element.nodes_between(corners).into_iter().enumerate() {
                        let place = reference.place_on(corners, own.get(k));
                        assert!(length(difference(place, element.nodes().get(node))) < 1e-15);
                        let offset = difference(place, reference.centre());
                        assert!(dot(offset, reference.outward_normal(side)) > 0.0);
                    }
                }
            }
        }
    }

    #[test]
    fn children_are_right_handed_and_fill_their_cell() {
        for reference in cells() {
            for cut in reference.cuts() {
                let mut volume = 0.0;
                for child in cut {
                    let (own, dim) =
                        (Element::lobatto(child.figure.reference(), 1), reference.dim());
                    let corners = Element::lobatto(reference, 1).nodes_of_child(child);
                    for (corner, &part) in corners.iter().zip(&child.corners) {
                        assert_eq!(corner, reference.centre_of(part));
                    }
                    let nodes: Vec<_> = corners.iter().flat_map(|x| x[..dim].to_vec()).collect();
                    let det = determinant(own.at(own.reference().centre()).evaluate(&nodes, dim).1);
                    assert!(det > 0.0, "{child:?}");
                    volume += det * own.reference().volume();
                }
                assert!((volume - reference.volume()).abs() < 1e-14, "{reference:?}");
            }
        }
    }

    #[test]
    fn the_basis_reproduces_polynomials_of_its_degree() {
        for reference in cells() {
            for degree in [1, 2, reference.figure().max_degree().min(8)] {
                let element = Element::lobatto(reference, degree);
                let slope = [0.5, -0.3, 0.4];
                let linear = |x: Point| 0.6 + dot(slope, x);
                let values: Vec<_> =
                    element.nodes().iter().map(|x| linear(x).powi(degree as i32)).collect();
                let points = reference.points(&[0.0, 0.37, 1.0]);
                let mut scratch = Scratch::default();
                let found = element.values_at(&points).apply(&mut scratch, &values, 1);
                for (found, point) in found.iter().zip(points.iter()) {
                    assert!((found - linear(point).powi(degree as i32)).abs() < 1e-12);
                    let outer = degree as f64 * linear(point).powi(degree as i32 - 1);
                    for (d, slope) in slope.iter().enumerate().take(reference.dim()) {
                        let terms = element.at(point).weights.into_iter().zip(&values);
                        let found: f64 = terms.map(|(weights, value)| weights[1 + d] * value).sum();
                        assert!((found - outer * slope).abs() < 1e-10, "{element:?} at {point:?}");
                    }
                }
                assert!(element.largest_value() < 200.0, "{element:?}");
            }
        }
    }

    #[test]
    fn gauss_rules_are_positive_and_exact_to_their_degree() {
        for reference in cells() {
            for n in 1..=10 {
                let integral = |n_points: usize| {
                    let rule = reference.rule(&Quadrature::gauss(n_points));
                    let term = |(k, point): (usize, Point)| {
                        assert!(rule.weight(k) > 0.0 && reference.clamp(point) == point);
                        rule.weight(k) * (0.3 + dot([1.0, -0.7, 0.45], point)).powi(2 * n - 1)
                    };
                    rule.point_set().iter().enumerate().map(term).sum::<f64>()
                };
                let (own, fine) = (integral(n as usize), integral(20));
                assert!((own / fine - 1.0).abs() < 1e-12, "{reference:?}, {n}: {own} for {fine}");
            }
        }
        let volumes: Vec<_> = cells().map(|reference| reference.volume().recip().round()).collect();
        assert_eq!(volumes, [1.0, 2.0, 1.0, 6.0, 3.0, 2.0, 1.0]);
        let tetrahedron = Figure::Tetrahedron.reference();
        let counts = [3, 4, 5, 6].map(|n| tetrahedron.rule(&Quadrature::gauss(n)).count());
        assert_eq!(counts, [14, 35, 61, 216]);
    }
}
