//! Positions and Jacobians of cells, padded to three dimensions.

use std::ops::Range;

use rayon::prelude::*;

use super::CellMaps;
use crate::element::{Matrix, TensorProduct, cube};

pub type Point = [f64; 3];

pub(super) fn padded(coordinates: &[f64]) -> Point {
    std::array::from_fn(|d| coordinates.get(d).copied().unwrap_or(0.0))
}

pub fn difference(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

pub(super) fn length(vector: Point) -> f64 {
    vector.iter().map(|x| x * x).sum::<f64>().sqrt()
}

pub fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn cross(a: Point, b: Point) -> Point {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

pub(super) fn determinant([a, b, c]: [Point; 3]) -> f64 {
    dot(a, cross(b, c))
}

/// Which of a cell's `(degree + 1)^dim` nodes lies at a corner.
#[inline]
pub fn corner_node(corner: u32, degree: usize) -> usize {
    let (corner, n) = (corner as usize, degree + 1);
    degree * ((corner & 1) + n * ((corner >> 1 & 1) + n * (corner >> 2)))
}

pub fn corner_position(maps: &CellMaps, cell: usize, corner: u32) -> Point {
    padded(&maps.cell(cell)[corner_node(corner, maps.degree) * maps.dim..][..maps.dim])
}

/// The positions that `points` span in each cell, x fastest: a batch of cells at a time.
pub fn cell_positions(
    maps: &CellMaps,
    points: &[f64],
) -> impl Iterator<Item = (Range<usize>, Vec<Point>)> {
    const POINTS_PER_BATCH: usize = 1 << 16;
    let to_points = Matrix::interpolation(&maps.reference_nodes(), points);
    let (dim, per_cell) = (maps.dim, cube(points.len(), maps.dim));
    let batch = POINTS_PER_BATCH.div_ceil(per_cell);
    (0..maps.n_cells()).step_by(batch).map(move |first| {
        let cells = first..maps.n_cells().min(first + batch);
        let mut positions = vec![[0.0; 3]; cells.len() * per_cell];
        let fill = |product: &mut TensorProduct, (positions, cell): (&mut [Point], usize)| {
            let points = product.apply_all(&to_points, dim, maps.cell(cell), dim).chunks(dim);
            positions.iter_mut().zip(points).for_each(|(to, point)| *to = padded(point));
        };
        let of_cells = positions.par_chunks_mut(per_cell).zip(cells.clone());
        of_cells.for_each_init(TensorProduct::default, fill);
        (cells, positions)
    })
}

/// The shape functions of the geometry at one point of the reference cell.
pub struct ShapeValues {
    /// For each node, its function's value and then its three derivatives.
    weights: Vec<[f64; 4]>,
}

impl ShapeValues {
    pub fn new(nodes: &[f64], point: &[f64]) -> Self {
        let (values, slopes) =
            (Matrix::interpolation(nodes, point), Matrix::derivative(nodes, point));
        let mut weights = Vec::with_capacity(cube(nodes.len(), point.len()));
        weights.push([1.0; 4]);
        for d in 0..point.len() {
            let inner = weights.len();
            weights.resize(inner * nodes.len(), [0.0; 4]);
            for index in (0..weights.len()).rev() {
                let factor = |k| if k == d + 1 { &slopes } else { &values }[(d, index / inner)];
                weights[index] = std::array::from_fn(|k| weights[index % inner][k] * factor(k));
            }
        }
        Self { weights }
    }

    /// The position less that of the cell's first node, and the tangent along each direction.
    pub fn evaluate(&self, maps: &CellMaps, cell: usize) -> (Point, [Point; 3]) {
        let nodes = maps.cell(cell);
        let mut sums = [[0.0; 3]; 4];
        for (node, weights) in nodes.chunks_exact(maps.dim).zip(&self.weights) {
            for (d, (x, origin)) in node.iter().zip(nodes).enumerate() {
                (0..4).for_each(|k| sums[k][d] += weights[k] * (x - origin));
            }
        }
        let [position, mut tangents @ ..] = sums;
        for (d, tangent) in tangents.iter_mut().enumerate().skip(maps.dim) {
            *tangent = std::array::from_fn(|k| f64::from(k == d));
        }
        (position, tangents)
    }
}

/// The cells along a Morton curve through their centres, so that near cells come together.
pub fn morton_order(maps: &CellMaps) -> Vec<u32> {
    let centre = |cell| -> Point {
        let [a, b] = [0, (1 << maps.dim) - 1].map(|corner| corner_position(maps, cell, corner));
        std::array::from_fn(|d| a[d] / 2.0 + b[d] / 2.0)
    };
    morton_order_of(maps.n_cells(), maps.dim, centre)
}

/// Likewise for anything that has a centre.
pub(super) fn morton_order_of(
    count: usize,
    dim: usize,
    centre: impl Fn(usize) -> Point + Sync,
) -> Vec<u32> {
    let cells = || (0..count).into_par_iter();
    let bounds =
        cells().map(|cell| Bounds::at(centre(cell))).reduce(|| Bounds::EMPTY, Bounds::union);
    let extent = difference(bounds.upper, bounds.lower).into_iter().fold(0.0, f64::max);
    let bits = 63 / dim;
    let key = |cell| {
        let offset = difference(centre(cell), bounds.lower);
        let steps = offset.map(|x| (x / extent * ((1u64 << bits) - 1) as f64) as u64);
        let level = |key, bit| steps[..dim].iter().rfold(key, |key, x| key << 1 | x >> bit & 1);
        (0..bits).rfold(0u64, level)
    };
    let mut keyed: Vec<_> = cells().map(|cell| (key(cell), cell as u32)).collect();
    keyed.par_sort_unstable();
    keyed.into_iter().map(|(_, cell)| cell).collect()
}

/// A box along the axes.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub lower: Point,
    pub upper: Point,
}

impl Bounds {
    pub const EMPTY: Self = Self { lower: [f64::INFINITY; 3], upper: [f64::NEG_INFINITY; 3] };

    pub fn at(point: Point) -> Self {
        Self { lower: point, upper: point }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            lower: std::array::from_fn(|d| self.lower[d].min(other.lower[d])),
            upper: std::array::from_fn(|d| self.upper[d].max(other.upper[d])),
        }
    }

    pub fn around(points: impl Iterator<Item = Point>) -> Self {
        points.map(Self::at).fold(Self::EMPTY, Self::union)
    }

    pub fn widened(self, margin: Point) -> Self {
        Self {
            lower: difference(self.lower, margin),
            upper: difference(self.upper, margin.map(|m| -m)),
        }
    }

    pub fn centre(&self) -> Point {
        std::array::from_fn(|d| self.lower[d] / 2.0 + self.upper[d] / 2.0)
    }

    pub fn diagonal(&self) -> f64 {
        length(difference(self.upper, self.lower))
    }

    pub fn meets(&self, other: Self) -> bool {
        (0..3).all(|d| self.lower[d] <= other.upper[d] && other.lower[d] <= self.upper[d])
    }

    pub fn distance(&self, point: Point) -> f64 {
        let outside = |d: usize| (self.lower[d] - point[d]).max(point[d] - self.upper[d]).max(0.0);
        length(std::array::from_fn(outside))
    }
}
