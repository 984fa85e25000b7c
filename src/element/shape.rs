//! All that a shape of cell must tell about itself.
//!
//! Nodes and points are given by a *line*: their places along an edge, in `[0,1]`, from which each
//! shape spans its own. `n` is the length of such a line.

use super::{Patch, Point, PointSet, ReferenceCell, ShapeValues, SubEntity, Tabulation};

pub(super) trait CellShape: Sync {
    fn dim(&self) -> usize;

    /// The first is the origin, and each axis leads to another at one.
    fn corners(&self) -> Vec<Point>;

    /// Those of one dimension. Faces come in the order of the sides' numbers.
    fn parts(&self, dim: usize) -> Vec<SubEntity>;

    fn reference_of(&self, part: SubEntity) -> ReferenceCell;

    /// For each corner of each child, the part whose centre it is. Those at the corners come first.
    fn children(&self) -> Vec<Vec<SubEntity>>;

    /// The nearest point of the cell.
    fn clamp(&self, point: Point) -> Point;

    fn n_points(&self, n: usize) -> usize;

    /// Those that a line spans on a part, in the order of the part's own reference cell.
    fn points(&self, part: SubEntity, line: &[f64]) -> PointSet;

    fn points_in_child(&self, child: usize, line: &[f64]) -> PointSet;

    fn shape_values(&self, line: &[f64], point: Point) -> ShapeValues;

    /// The Lagrange basis of a line at some points, or its derivative along a direction.
    fn tabulate(&self, line: &[f64], points: &PointSet, along: Option<usize>) -> Tabulation;

    /// The nodes on a part, in the order of [`Self::points`].
    fn nodes_on(&self, part: SubEntity, n: usize) -> Vec<usize>;

    /// The nodes on the part with these corners, in the order that a cell with them would have.
    fn nodes_between(&self, corners: Patch, n: usize) -> Vec<usize>;

    /// Where each node goes under a reflection of the cell.
    fn mirrored_nodes(&self, n: usize) -> Vec<usize>;

    /// The nodes that are spanned by those `picks` of the line.
    fn picked_nodes(&self, n: usize, picks: &[usize]) -> Vec<usize>;

    /// The exponents of the monomials that span the basis of a degree, the constant first.
    fn monomials(&self, degree: usize) -> Vec<[usize; 3]>;

    /// From the nodes of a line to the coefficients of the monomials of degree one or two.
    fn to_monomials(&self, line: &[f64], degree: usize) -> Tabulation;

    /// The same in place, for the corners of a straight cell.
    fn corners_to_monomials(&self, corners: &mut [f64]);

    /// That of det J, for a map of some degree.
    fn determinant_degree(&self, degree: usize) -> usize;

    /// From the nodes of a line to Bernstein coefficients, which bound a polynomial.
    fn to_bernstein(&self, line: &[f64]) -> Tabulation;

    /// A close bound from below on the polynomial with these Bernstein coefficients.
    fn lower_bound(&self, coefficients: Vec<f64>, n: usize) -> f64;

    /// Bounds on det J from below and above, found quickly from the corners of a straight cell.
    fn determinant_range(&self, corners: &[f64]) -> [f64; 2];
}
