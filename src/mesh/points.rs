//! Where cells lie: their points, their order in space, and boxes around them.

use std::ops::Range;

use rayon::prelude::*;

use super::CellMaps;
use crate::element::{Point, Scratch, difference, length, padded};

/// The positions that `line` spans in each cell, a batch of cells at a time.
pub fn cell_positions(
    maps: &CellMaps,
    line: &[f64],
) -> impl Iterator<Item = (Range<usize>, Vec<Point>)> {
    const POINTS_PER_BATCH: usize = 1 << 16;
    let to_points =
        maps.elements().map(|element| element.values_at(&element.reference().points(line)));
    let spans = maps.shapes().spans(|reference| reference.n_points(line.len()));
    let (dim, batch) = (maps.dim(), POINTS_PER_BATCH.div_ceil(spans.widest()));
    (0..maps.n_cells()).step_by(batch).map(move |first| {
        let cells = first..maps.n_cells().min(first + batch);
        let fill = |scratch: &mut Scratch, k: usize, positions: &mut [Point]| {
            let points =
                to_points[first + k].apply(scratch, &maps.cell(first + k), dim).chunks(dim);
            positions.iter_mut().zip(points).for_each(|(to, point)| *to = padded(point));
        };
        (cells.clone(), spans.picked(cells.len(), |k| first + k).table(fill))
    })
}

/// The cells along a Morton curve through their centres, so that near cells come together.
pub fn morton_order(maps: &CellMaps) -> Vec<u32> {
    let centre = |cell| -> Point {
        let reference = maps.shapes().of(cell);
        if !reference.is_hypercube() {
            return maps.middle(cell);
        }
        let [a, b] = [0, reference.n_corners() as u32 - 1].map(|corner| maps.corner(cell, corner));
        std::array::from_fn(|d| a[d] / 2.0 + b[d] / 2.0)
    };
    morton_order_of(maps.n_cells(), maps.dim(), centre)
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
    // Each byte's bits, with room between them for those of the other directions.
    let spread: [u64; 256] =
        std::array::from_fn(|byte| (0..8).map(|k| (byte as u64 >> k & 1) << (k * dim)).sum());
    let key = |cell| {
        let offset = difference(centre(cell), bounds.lower);
        let steps = offset.map(|x| (x / extent * ((1u64 << bits) - 1) as f64) as u64);
        let bytes = (0..dim).flat_map(|d| (0..bits.div_ceil(8)).map(move |byte| (d, 8 * byte)));
        bytes.fold(0, |key, (d, k)| key | spread[(steps[d] >> k & 255) as usize] << (k * dim + d))
    };
    let mut keyed: Vec<_> = cells().map(|cell| (key(cell), cell as u32)).collect();
    keyed.par_sort_unstable();
    keyed.into_par_iter().map(|(_, cell)| cell).collect()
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
