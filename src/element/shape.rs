//! All that a shape of cell must tell about itself.
//!
//! Nodes and points are given by a *line*: their places along an edge, in `[0,1]`, from which each
//! shape spans its own. `n` is the length of such a line.

use super::{
    Element, Patch, Point, PointSet, Quadrature, Rule, ShapeValues, SubEntity, Tabulation,
};

/// A node's steps from the origin along each direction.
pub type Steps = [usize; 3];

pub(super) trait CellShape: Sync {
    /// The first is the origin, and each axis leads to another at one.
    fn corners(&self) -> Vec<Point>;

    /// Those of one dimension. Faces come in the order of the sides' numbers.
    fn parts(&self, dim: usize) -> Vec<SubEntity>;

    /// The ways to halve the cell along every direction. For each corner of each child, each has a
    /// bit for the corners whose mean it is.
    fn cuts(&self) -> Vec<Vec<Vec<u8>>>;

    /// The tangents of the most regular cell of this shape that has the reference cell's volume.
    fn regular_tangents(&self) -> [Point; 3];

    /// The point itself, or one near it on the cell.
    fn clamp(&self, point: Point) -> Point;

    fn n_points(&self, n: usize) -> usize;

    /// Those of the nodes, with x fastest.
    fn steps(&self, n: usize) -> Vec<Steps>;

    /// Those that a line spans on a part, in the order of the part's own reference cell.
    fn points(&self, part: SubEntity, line: &[f64]) -> PointSet;

    /// Where the points that a line spans in a cube go when that is collapsed onto the cell.
    fn collapsed_points(&self, line: &[f64]) -> PointSet;

    fn rule(&self, quadrature: &Quadrature) -> Rule;

    /// The nodes of the child with these corners.
    fn points_in_child(&self, corners: &[Point], child: &Element) -> PointSet;

    fn shape_values(&self, element: &Element, point: Point) -> ShapeValues;

    /// An element's basis at some points, or its derivative along a direction.
    fn tabulate(&self, element: &Element, points: &PointSet, along: Option<usize>) -> Tabulation;

    /// The nodes on a part, in the order of [`Self::points`].
    fn nodes_on(&self, part: SubEntity, n: usize) -> Vec<usize>;

    /// The nodes on the part with these corners, in the order that a cell with them would have.
    fn nodes_between(&self, corners: Patch, n: usize) -> Vec<usize>;

    /// Where each node goes under a reflection of the cell.
    fn mirrored_nodes(&self, n: usize) -> Vec<usize>;

    /// The exponents of the monomials that span the basis of a degree, the constant first. Empty
    /// if the basis is no polynomial.
    fn monomials(&self, degree: usize) -> Vec<Steps>;

    /// From an element's nodes to the coefficients of the monomials of degree one or two.
    fn to_monomials(&self, element: &Element, degree: usize) -> Tabulation;

    /// The same in place, for the corners of a straight cell.
    fn corners_to_monomials(&self, corners: &mut [f64]);

    /// That of det J along each direction of the collapsed cube, for a map of some degree.
    fn determinant_degree(&self, degree: usize) -> usize;

    /// Bounds on det J from below and above, found quickly from the corners of a straight cell.
    fn determinant_range(&self, corners: &[f64]) -> [f64; 2];
}
