//! The corners, edges, faces and children of a cell of any shape.

use std::fmt;

use super::Matrix;
use super::shape::{CellShape, Steps};
use super::{
    Figure, Patch, Point, PointSet, Quadrature, Rule, cross, difference, dot, point::axis,
};

/// The most that a cell of any shape has.
pub const MAX_CORNERS: usize = 8;

/// A vertex, an edge or a face of a reference cell, or the cell itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubEntity {
    /// A bit for each of the cell's corners on it.
    corners: u8,
    dim: u8,
}

impl SubEntity {
    pub(super) fn new(dim: usize, corners: impl Iterator<Item = u32>) -> Self {
        Self { corners: corners.map(|corner| 1 << corner).sum(), dim: dim as u8 }
    }

    pub(super) fn of_bits(dim: usize, corners: u8) -> Self {
        Self { corners, dim: dim as u8 }
    }

    pub fn dim(self) -> usize {
        self.dim.into()
    }

    /// In the order of its own reference cell.
    pub fn corners(self) -> impl Iterator<Item = u32> + Clone {
        (0..MAX_CORNERS as u32).filter(move |&corner| self.has_corner(corner))
    }

    /// A bit for each corner on it.
    pub fn corner_bits(self) -> usize {
        self.corners.into()
    }

    pub fn has_corner(self, corner: u32) -> bool {
        self.corners >> corner & 1 == 1
    }

    pub fn contains(self, other: Self) -> bool {
        other.corners & !self.corners == 0
    }

    /// Of one that is no solid.
    pub fn patch(self) -> Patch {
        Patch::new(self.corners())
    }
}

/// One of the pieces that a cell is cut into.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ChildCell {
    pub figure: Figure,
    /// For each of its corners, the part of the cell whose centre that is.
    pub corners: Vec<SubEntity>,
}

impl ChildCell {
    /// Its own parts that are pieces of one of the cell's.
    pub fn pieces_of(&self, part: SubEntity) -> impl Iterator<Item = SubEntity> {
        let lies_on = move |own: &SubEntity| {
            own.corners().all(|corner| part.contains(self.corners[corner as usize]))
        };
        self.figure.reference().parts(part.dim()).iter().copied().filter(lies_on)
    }
}

/// A shape's answers, kept so that loops over cells need not ask it.
pub(super) struct ShapeTables {
    shape: &'static dyn CellShape,
    figure: Figure,
    corners: Vec<Point>,
    /// By dimension.
    parts: Vec<Vec<SubEntity>>,
    patches: Vec<Vec<Patch>>,
    cuts: Vec<Vec<ChildCell>>,
    axis_corners: Vec<u32>,
    /// For each side.
    points_inwards: Vec<bool>,
    normals: Vec<Point>,
}

impl ShapeTables {
    pub fn new(figure: Figure, shape: &'static dyn CellShape) -> Self {
        let dim = figure.dim();
        let corners = shape.corners();
        let parts: Vec<_> = (0..=dim).map(|part_dim| shape.parts(part_dim)).collect();
        let patches = |parts: &Vec<SubEntity>| parts.iter().map(|part| part.patch()).collect();
        let ends_axis = |d| corners.iter().position(|&corner| corner == axis(d));
        let orient = |side: &SubEntity| {
            let (origin, [a, b]) = frame(&corners, side.patch());
            let normal = [axis(0), [a[1], -a[0], 0.0], cross(a, b)][dim - 1];
            let inwards = dot(normal, difference(mean(&corners), origin)) > 0.0;
            let scale = if inwards { -1.0 } else { 1.0 };
            (inwards, normal.map(|x| scale * x))
        };
        let sides = dim.checked_sub(1).map_or(&[][..], |side_dim| &parts[side_dim]);
        let (points_inwards, normals) = sides.iter().map(orient).unzip();
        let child = |sets: Vec<u8>| {
            let part = |set| parts.iter().flatten().find(|part| part.corners == set).copied();
            let mut figures = Figure::ALL.into_iter().filter(|figure| figure.dim() == dim);
            ChildCell {
                figure: figures.find(|figure| figure.n_corners() == sets.len()).expect("a figure"),
                corners: sets.into_iter().map(|set| part(set).expect("a part")).collect(),
            }
        };
        let cuts = shape.cuts().into_iter().map(|cut| cut.into_iter().map(child).collect());
        Self {
            patches: parts.iter().take(3).map(patches).collect(),
            cuts: cuts.collect(),
            axis_corners: (0..dim).filter_map(ends_axis).map(|corner| corner as u32).collect(),
            shape,
            figure,
            corners,
            parts,
            points_inwards,
            normals,
        }
    }
}

fn mean(points: &[Point]) -> Point {
    std::array::from_fn(|d| points.iter().map(|x| x[d]).sum::<f64>() / points.len() as f64)
}

fn frame(corners: &[Point], part: Patch) -> (Point, [Point; 2]) {
    let at = |k: usize| part.corners().get(k).map(|&corner| corners[corner as usize]);
    let origin = corners[part.corners()[0] as usize];
    (origin, [1, 2].map(|k| at(k).map_or([0.0; 3], |end| difference(end, origin))))
}

#[derive(Clone, Copy)]
pub struct ReferenceCell(pub(super) &'static ShapeTables);

impl ReferenceCell {
    pub(super) fn shape(self) -> &'static dyn CellShape {
        self.0.shape
    }

    #[inline]
    pub fn figure(self) -> Figure {
        self.0.figure
    }

    #[inline]
    pub fn dim(self) -> usize {
        self.0.figure.dim()
    }

    #[inline]
    pub fn is_hypercube(self) -> bool {
        self.0.figure.is_hypercube()
    }

    #[inline]
    pub fn n_corners(self) -> usize {
        self.0.corners.len()
    }

    pub fn corner(self, corner: u32) -> Point {
        self.0.corners[corner as usize]
    }

    /// The corners at the ends of the axes.
    pub fn axis_corners(self) -> &'static [u32] {
        &self.0.axis_corners
    }

    pub fn centre(self) -> Point {
        mean(&self.0.corners)
    }

    pub fn centre_of(self, part: SubEntity) -> Point {
        mean(&part.corners().map(|corner| self.corner(corner)).collect::<Vec<_>>())
    }

    pub fn volume(self) -> f64 {
        self.rule(&Quadrature::gauss(1)).weights[0]
    }

    /// `[direction][axis]`: the inverse Jacobian of the most regular cell of this shape and volume.
    pub fn inverse_of_regular(self) -> Matrix {
        let tangents = self.shape().regular_tangents();
        Matrix::from_fn(self.dim(), self.dim(), |axis, direction| tangents[direction][axis])
            .inverse()
    }

    /// The point itself, or one near it on the cell.
    pub fn clamp(self, point: Point) -> Point {
        self.shape().clamp(point)
    }

    /// Those of one dimension.
    pub fn parts(self, dim: usize) -> &'static [SubEntity] {
        &self.0.parts[dim]
    }

    /// The corners of each of [`Self::parts`].
    pub fn patches(self, dim: usize) -> &'static [Patch] {
        &self.0.patches[dim]
    }

    pub fn whole(self) -> SubEntity {
        self.parts(self.dim())[0]
    }

    /// From the vertices up to the cell.
    pub fn all_parts(self) -> impl Iterator<Item = SubEntity> + Clone {
        self.0.parts.iter().flatten().copied()
    }

    /// Where a part is among [`Self::all_parts`].
    pub fn index_of(self, part: SubEntity) -> usize {
        let lower: usize = self.0.parts[..part.dim()].iter().map(Vec::len).sum();
        lower + self.parts(part.dim()).iter().take_while(|&&other| other != part).count()
    }

    pub fn reference_of(self, part: SubEntity) -> Self {
        if part.dim() == self.dim() { self } else { part.patch().reference() }
    }

    /// The origin of a vertex, edge or face with these corners, and its axes.
    pub fn frame(self, corners: Patch) -> (Point, [Point; 2]) {
        frame(&self.0.corners, corners)
    }

    /// The point that has some coordinates on a vertex, edge or face.
    pub fn place_on(self, corners: Patch, coordinates: Point) -> Point {
        let (origin, [a, b]) = self.frame(corners);
        std::array::from_fn(|d| origin[d] + coordinates[0] * a[d] + coordinates[1] * b[d])
    }

    #[inline]
    pub fn n_sides(self) -> usize {
        self.0.normals.len()
    }

    pub fn sides(self) -> &'static [SubEntity] {
        self.parts(self.dim() - 1)
    }

    pub fn side(self, side: u8) -> SubEntity {
        self.sides()[usize::from(side)]
    }

    /// The side that a part is, if any.
    pub fn side_number(self, part: SubEntity) -> Option<u8> {
        self.sides().iter().position(|&side| side == part).map(|side| side as u8)
    }

    /// Its length is the side's measure over that of the side's own reference cell.
    pub fn outward_normal(self, side: u8) -> Point {
        self.0.normals[usize::from(side)]
    }

    /// Whether a side's own directions, in their order, make its normal point into the cell.
    #[inline]
    pub fn points_inwards(self, side: u8) -> bool {
        self.0.points_inwards[usize::from(side)]
    }

    /// The ways to halve it along every direction. Only a tetrahedron has more than one.
    pub fn cuts(self) -> &'static [Vec<ChildCell>] {
        &self.0.cuts
    }

    /// How many points a line of `n` spans.
    pub fn n_points(self, n: usize) -> usize {
        self.shape().n_points(n)
    }

    /// The most that a line of `n` spans on a side.
    pub fn n_points_on_side(self, n: usize) -> usize {
        self.sides().iter().map(|&side| self.reference_of(side).n_points(n)).max().unwrap_or(0)
    }

    /// The points that a line spans.
    pub fn points(self, line: &[f64]) -> PointSet {
        self.points_on(self.whole(), line)
    }

    pub fn points_on(self, part: SubEntity, line: &[f64]) -> PointSet {
        self.shape().points(part, line)
    }

    pub fn rule(self, quadrature: &Quadrature) -> Rule {
        self.shape().rule(quadrature)
    }

    /// The points of a side's own rule.
    pub fn points_on_side(self, side: u8, quadrature: &Quadrature) -> PointSet {
        if self.is_hypercube() {
            return self.points_on(self.side(side), &quadrature.points);
        }
        Rule::on_side(self, side, quadrature).point_set()
    }

    /// Those of the nodes that a line of `n` spans, in their order.
    pub fn steps(self, n: usize) -> Vec<Steps> {
        self.shape().steps(n)
    }

    /// The exponents of the monomials that span the basis of a degree, the constant first. Empty
    /// if no polynomials do.
    pub fn monomials(self, degree: usize) -> Vec<Steps> {
        self.shape().monomials(degree)
    }

    /// Turns a straight cell's corners into the coefficients of the monomials of degree one.
    #[inline]
    pub fn corners_to_monomials(self, corners: &mut [f64]) {
        self.shape().corners_to_monomials(corners);
    }

    /// That of det J along each direction of a collapsed cube, for a map of some degree.
    pub fn determinant_degree(self, degree: usize) -> usize {
        self.shape().determinant_degree(degree)
    }

    /// Bounds on det J from below and above, found quickly from the corners of a straight cell.
    #[inline]
    pub fn determinant_range(self, corners: &[f64]) -> [f64; 2] {
        self.shape().determinant_range(corners)
    }
}

impl PartialEq for ReferenceCell {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for ReferenceCell {}

impl fmt::Debug for ReferenceCell {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.figure().fmt(out)
    }
}
