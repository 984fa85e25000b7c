//! Points, segments, squares and cubes: `[0,1]^dim`.
//!
//! A corner has a bit for each direction, x lowest, and every list of nodes or points has x
//! fastest. A side's number is twice its direction, plus one at the high end.

mod bernstein;
mod straight;

pub(super) use self::bernstein::{bernstein_from_samples, lower_bound};
use super::point::axis;

use super::shape::{CellShape, Steps};
use super::{
    Element, Figure, Matrix, Patch, Point, PointSet, Quadrature, ReferenceCell, Rule, ShapeValues,
    SubEntity, Tabulation,
};

/// The number of entries in a cube of `dim` dimensions with `n` along each.
pub fn cube(n: usize, dim: usize) -> usize {
    n.pow(dim as u32)
}

/// The position of a cube's entry along one direction.
pub fn digit(index: usize, n: usize, direction: usize) -> usize {
    index / cube(n, direction) % n
}

/// The direction across a side, and 0 or 1 for its end.
pub fn side_place(side: u8) -> (usize, usize) {
    (usize::from(side / 2), usize::from(side % 2))
}

fn corner_node(corner: u32, n: usize) -> usize {
    (0..3).map(|d| (corner as usize >> d & 1) * (n - 1) * cube(n, d)).sum()
}

impl ReferenceCell {
    /// Of up to three dimensions.
    pub fn hypercube(dim: usize) -> Self {
        Figure::cube(dim).reference()
    }
}

pub(super) struct Hypercube(pub usize);

impl Hypercube {
    fn corner_numbers(&self) -> std::ops::Range<u32> {
        0..1 << self.0
    }

    /// The part that has a corner, and extends along the directions whose bits are set.
    fn part(&self, corner: u32, directions: u32) -> SubEntity {
        let corners = self.corner_numbers().filter(|other| (other ^ corner) & !directions == 0);
        SubEntity::new(directions.count_ones() as usize, corners)
    }

    fn product(&self, along: impl Fn(usize) -> Vec<f64>) -> PointSet {
        let factor = |d| along(d).into_iter().map(|x| axis(d).map(|unit| unit * x)).collect();
        PointSet((0..self.0).map(factor).collect())
    }

    fn in_each_direction(&self, matrix: Matrix) -> Tabulation {
        Tabulation::of_factors(std::iter::repeat_n(matrix, self.0))
    }

    /// The nodes that have one of `along(d)` as their digit in each direction.
    fn nodes(&self, n: usize, along: impl Fn(usize) -> Vec<usize>) -> Vec<usize> {
        (0..self.0).fold(vec![0], |inner, d| {
            let layer = |at: usize| inner.iter().map(move |node| node + at * cube(n, d));
            along(d).into_iter().flat_map(layer).collect()
        })
    }
}

/// 0 or 1 if a part lies at that end of a direction, and `None` if it extends along it.
fn end_of(part: SubEntity, direction: usize) -> Option<usize> {
    let mut ends = part.corners().map(|corner| corner as usize >> direction & 1);
    ends.next().filter(|&first| ends.all(|end| end == first))
}

fn take_differences<const DIM: usize>(corners: &mut [f64]) {
    let corners = &mut corners.as_chunks_mut::<DIM>().0[..1 << DIM];
    for direction in 0..DIM {
        for k in 0..1 << (DIM - 1) {
            let low = k >> direction << (direction + 1) | k & ((1 << direction) - 1);
            let (from, high) = (corners[low], &mut corners[low | 1 << direction]);
            (0..DIM).for_each(|d| high[d] -= from[d]);
        }
    }
}

impl CellShape for Hypercube {
    fn corners(&self) -> Vec<Point> {
        self.product(|_| vec![0.0, 1.0]).iter().collect()
    }

    fn parts(&self, dim: usize) -> Vec<SubEntity> {
        let all = self.corner_numbers().end - 1;
        let fixed = self.corner_numbers().filter(|set| set.count_ones() as usize + dim == self.0);
        let parts = fixed.flat_map(|fixed| {
            let origins = self.corner_numbers().filter(move |origin| origin & !fixed == 0);
            origins.map(move |origin| self.part(origin, all ^ fixed))
        });
        parts.collect()
    }

    fn cuts(&self) -> Vec<Vec<Vec<u8>>> {
        let between = |a: u32, b: u32| self.part(a, a ^ b).corner_bits() as u8;
        let corners = |child| self.corner_numbers().map(|k| between(child, k)).collect();
        vec![self.corner_numbers().map(corners).collect()]
    }

    fn regular_tangents(&self) -> [Point; 3] {
        [0, 1, 2].map(axis)
    }

    fn clamp(&self, point: Point) -> Point {
        std::array::from_fn(|d| if d < self.0 { point[d].clamp(0.0, 1.0) } else { 0.0 })
    }

    fn n_points(&self, n: usize) -> usize {
        cube(n, self.0)
    }

    fn points(&self, part: SubEntity, line: &[f64]) -> PointSet {
        self.product(|d| end_of(part, d).map_or_else(|| line.to_vec(), |end| vec![end as f64]))
    }

    fn steps(&self, n: usize) -> Vec<Steps> {
        (0..cube(n, self.0)).map(|index| std::array::from_fn(|d| digit(index, n, d))).collect()
    }

    fn collapsed_points(&self, line: &[f64]) -> PointSet {
        self.product(|_| line.to_vec())
    }

    fn rule(&self, quadrature: &Quadrature) -> Rule {
        let Quadrature { points, weights, .. } = quadrature.clone();
        Rule { reference: ReferenceCell::hypercube(self.0), points, weights }
    }

    fn points_in_child(&self, corners: &[Point], child: &Element) -> PointSet {
        self.product(|d| child.line().iter().map(|x| corners[0][d] + x / 2.0).collect())
    }

    fn shape_values(&self, element: &Element, point: Point) -> ShapeValues {
        let line = element.line();
        let values = Matrix::interpolation(line, &point[..self.0]);
        let slopes = Matrix::derivative(line, &point[..self.0]);
        let mut weights = Vec::with_capacity(cube(line.len(), self.0));
        weights.push([1.0; 4]);
        for d in 0..self.0 {
            let inner = weights.len();
            weights.resize(inner * line.len(), [0.0; 4]);
            for index in (0..weights.len()).rev() {
                let factor = |k| if k == d + 1 { &slopes } else { &values }[(d, index / inner)];
                weights[index] = std::array::from_fn(|k| weights[index % inner][k] * factor(k));
            }
        }
        ShapeValues { weights }
    }

    fn tabulate(&self, element: &Element, points: &PointSet, along: Option<usize>) -> Tabulation {
        Tabulation::of_factors(points.0.iter().enumerate().map(|(d, factor)| {
            let places: Vec<_> = factor.iter().map(|point| point[d]).collect();
            let matrix = if along == Some(d) { Matrix::derivative } else { Matrix::interpolation };
            matrix(element.line(), &places)
        }))
    }

    fn nodes_on(&self, part: SubEntity, n: usize) -> Vec<usize> {
        self.nodes(n, |d| end_of(part, d).map_or_else(|| (0..n).collect(), |k| vec![k * (n - 1)]))
    }

    fn nodes_between(&self, corners: Patch, n: usize) -> Vec<usize> {
        let node = |k: usize| corner_node(corners.corners()[k], n) as isize;
        let stride = |d: usize| (node(1 << d) - node(0)) / (n as isize - 1);
        let offset =
            |index| (0..corners.dim()).map(move |d| digit(index, n, d) as isize * stride(d));
        (0..cube(n, corners.dim())).map(|k| (node(0) + offset(k).sum::<isize>()) as usize).collect()
    }

    fn mirrored_nodes(&self, n: usize) -> Vec<usize> {
        self.nodes(n, |d| (0..n).map(|k| if d == 0 { n - 1 - k } else { k }).collect())
    }

    fn monomials(&self, degree: usize) -> Vec<Steps> {
        self.steps(degree + 1)
    }

    fn to_monomials(&self, element: &Element, degree: usize) -> Tabulation {
        let n = degree + 1;
        let entries = match degree {
            1 => vec![1.0, 0.0, -1.0, 1.0],
            _ => vec![1.0, 0.0, 0.0, -3.0, 4.0, -1.0, 2.0, -4.0, 2.0],
        };
        let samples = Matrix::interpolation(element.line(), &Quadrature::lobatto(n).points);
        self.in_each_direction(Matrix { rows: n, columns: n, entries }.times(&samples))
    }

    fn corners_to_monomials(&self, corners: &mut [f64]) {
        match self.0 {
            1 => take_differences::<1>(corners),
            2 => take_differences::<2>(corners),
            _ => take_differences::<3>(corners),
        }
    }

    fn determinant_degree(&self, degree: usize) -> usize {
        self.0 * degree - 1
    }

    fn determinant_range(&self, corners: &[f64]) -> [f64; 2] {
        match self.0 {
            1 => straight::determinant_range::<1>(corners),
            2 => straight::determinant_range::<2>(corners),
            _ => (corners.as_chunks().0.first_chunk())
                .and_then(straight::range_near_parallelepiped)
                .unwrap_or_else(|| straight::determinant_range::<3>(corners)),
        }
    }
}
