//! A reference cell with nodes, and the Lagrange basis on those.

use std::sync::Arc;

use super::{
    Basis, Gradients, MAX_CORNERS, Patch, Point, PointSet, Quadrature, ReferenceCell, ShapeValues,
    SubEntity, Tabulation,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Element {
    reference: ReferenceCell,
    line: Arc<[f64]>,
    n_nodes: usize,
    corner_nodes: [usize; MAX_CORNERS],
}

impl Element {
    /// `line` has the places of the nodes along an edge.
    pub fn new(reference: ReferenceCell, line: &[f64]) -> Self {
        let mut corner_nodes = [0; MAX_CORNERS];
        for (node, &vertex) in corner_nodes.iter_mut().zip(reference.parts(0)) {
            *node = reference.shape().nodes_on(vertex, line.len())[0];
        }
        Self { reference, line: line.into(), n_nodes: reference.n_points(line.len()), corner_nodes }
    }

    pub fn lobatto(reference: ReferenceCell, degree: usize) -> Self {
        Self::new(reference, &Quadrature::lobatto(degree + 1).points)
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

    /// So many points that the largest value at them is, to a percent, the largest in the cell.
    pub fn dense_points(&self) -> PointSet {
        let steps = 16 * self.degree().pow(2).min(16);
        self.reference.points(&Vec::from_iter((0..=steps).map(|k| k as f64 / steps as f64)))
    }

    /// The nodes of one of the cell's children.
    pub fn nodes_of_child(&self, child: usize) -> PointSet {
        self.reference.shape().points_in_child(child, &self.line)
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

    /// The nodes that are spanned by those `picks` of the line.
    pub fn picked_nodes(&self, picks: &[usize]) -> Vec<usize> {
        self.reference.shape().picked_nodes(self.line.len(), picks)
    }

    /// The basis at a rule's points, as the kernels take it.
    pub fn basis(&self, points: &[f64]) -> Basis {
        Basis::new(&self.line, points)
    }

    pub fn values_at(&self, points: &PointSet) -> Tabulation {
        self.reference.shape().tabulate(&self.line, points, None)
    }

    pub fn gradients_at(&self, points: &PointSet) -> Gradients {
        let along = |d| self.reference.shape().tabulate(&self.line, points, Some(d));
        Gradients((0..self.dim()).map(along).collect())
    }

    pub fn at(&self, point: Point) -> ShapeValues {
        self.reference.shape().shape_values(&self.line, point)
    }

    /// From nodal values to the coefficients of the monomials of degree one or two.
    pub fn to_monomials(&self, degree: usize) -> Tabulation {
        self.reference.shape().to_monomials(&self.line, degree)
    }

    /// From nodal values to Bernstein coefficients. A polynomial is nowhere below the least.
    pub fn to_bernstein(&self) -> Tabulation {
        self.reference.shape().to_bernstein(&self.line)
    }

    /// A closer bound from below, found by cutting the cell.
    pub fn lower_bound(&self, bernstein: Vec<f64>) -> f64 {
        self.reference.shape().lower_bound(bernstein, self.line.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::{Scratch, difference, dot, length};

    fn cells() -> impl Iterator<Item = ReferenceCell> {
        (1..=3).map(ReferenceCell::hypercube)
    }

    #[test]
    fn the_nodes_on_a_side_lie_where_its_trace_puts_them() {
        for reference in cells() {
            let element = Element::lobatto(reference, 3);
            for (side, &part) in (0..).zip(reference.sides()) {
                let own = element.trace(part).nodes();
                assert_eq!(element.nodes_on(part), element.nodes_between(part.patch()));
                for (k, node) in element.nodes_on(part).into_iter().enumerate() {
                    let place = reference.place_on(part.patch(), own.get(k));
                    assert_eq!(place, element.nodes().get(node));
                    let offset = difference(place, reference.centre());
                    assert!(dot(offset, reference.outward_normal(side)) > 0.0);
                }
            }
        }
    }

    #[test]
    fn children_have_their_corners_at_the_centres_of_parts() {
        for reference in cells() {
            let linear = Element::lobatto(reference, 1);
            for (child, parts) in reference.children().iter().enumerate() {
                for (corner, part) in linear.nodes_of_child(child).iter().zip(parts) {
                    let offsets = part.corners().map(|k| difference(reference.corner(k), corner));
                    let sum = offsets.fold([0.0; 3], difference);
                    assert_eq!(length(sum), 0.0);
                }
            }
        }
    }

    #[test]
    fn the_basis_reproduces_the_coordinates() {
        for reference in cells() {
            let element = Element::lobatto(reference, 2);
            let dim = element.dim();
            let nodes: Vec<_> = element.nodes().iter().flat_map(|x| x[..dim].to_vec()).collect();
            let points = reference.points(&[0.1, 0.7]);
            let mut scratch = Scratch::default();
            let found = element.values_at(&points).apply(&mut scratch, &nodes, dim);
            for (found, point) in found.chunks(dim).zip(points.iter()) {
                let (position, tangents) = element.at(point).evaluate(&nodes, dim);
                for d in 0..dim {
                    assert!((found[d] - point[d]).abs() + (position[d] - point[d]).abs() < 1e-14);
                    assert!((tangents[d][d] - 1.0).abs() < 1e-14);
                }
            }
        }
    }
}
