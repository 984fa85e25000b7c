//! The corners, edges, faces and children of a cell of any shape.

use std::fmt;

use super::shape::CellShape;
use super::{Patch, Point, PointSet, cross, difference, dot, length, point::axis};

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

/// A shape's answers, kept so that loops over cells need not ask it.
pub(super) struct ShapeTables {
    shape: &'static dyn CellShape,
    dim: usize,
    corners: Vec<Point>,
    /// By dimension.
    parts: Vec<Vec<SubEntity>>,
    patches: Vec<Vec<Patch>>,
    children: Vec<Vec<SubEntity>>,
    axis_corners: Vec<u32>,
    /// For each side.
    points_inwards: Vec<bool>,
    normals: Vec<Point>,
}

impl ShapeTables {
    pub fn new(shape: &'static dyn CellShape) -> Self {
        let dim = shape.dim();
        let corners = shape.corners();
        let parts: Vec<_> = (0..=dim).map(|part_dim| shape.parts(part_dim)).collect();
        let patches = |parts: &Vec<SubEntity>| parts.iter().map(|part| part.patch()).collect();
        let ends_axis = |d| corners.iter().position(|&corner| corner == axis(d));
        let orient = |side: &SubEntity| {
            let (origin, [a, b]) = frame(&corners, side.patch());
            let normal = [axis(0), [a[1], -a[0], 0.0], cross(a, b)][dim - 1];
            let inwards = dot(normal, difference(mean(&corners), origin)) > 0.0;
            let scale = if inwards { -1.0 } else { 1.0 } / length(normal);
            (inwards, normal.map(|x| scale * x))
        };
        let sides = dim.checked_sub(1).map_or(&[][..], |side_dim| &parts[side_dim]);
        let (points_inwards, normals) = sides.iter().map(orient).unzip();
        Self {
            patches: parts.iter().take(3).map(patches).collect(),
            children: shape.children(),
            axis_corners: (0..dim).filter_map(ends_axis).map(|corner| corner as u32).collect(),
            shape,
            dim,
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
    pub fn dim(self) -> usize {
        self.0.dim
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

    /// The nearest point of the cell.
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
        self.shape().reference_of(part)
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

    /// Of unit length.
    pub fn outward_normal(self, side: u8) -> Point {
        self.0.normals[usize::from(side)]
    }

    /// Whether a side's own directions, in their order, make its normal point into the cell.
    #[inline]
    pub fn points_inwards(self, side: u8) -> bool {
        self.0.points_inwards[usize::from(side)]
    }

    /// For each corner of each child, the part whose centre it is.
    pub fn children(self) -> &'static [Vec<SubEntity>] {
        &self.0.children
    }

    /// The children that have a piece of a part, as the same part of their own.
    pub fn children_on(self, part: SubEntity) -> impl Iterator<Item = u32> {
        let has_piece = move |child: &Vec<SubEntity>| {
            part.corners().all(|corner| part.contains(child[corner as usize]))
        };
        (0..).zip(self.children()).filter(move |(_, child)| has_piece(child)).map(|(k, _)| k)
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

    /// The exponents of the monomials that span the basis of a degree, the constant first.
    pub fn monomials(self, degree: usize) -> Vec<[usize; 3]> {
        self.shape().monomials(degree)
    }

    /// Turns a straight cell's corners into the coefficients of the monomials of degree one.
    #[inline]
    pub fn corners_to_monomials(self, corners: &mut [f64]) {
        self.shape().corners_to_monomials(corners);
    }

    /// That of det J, for a map of some degree.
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

impl fmt::Debug for ReferenceCell {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "a {}D cell with {} corners", self.dim(), self.n_corners())
    }
}
