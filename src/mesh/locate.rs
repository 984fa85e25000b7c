//! Finds the cell that holds a physical point, and the point's place in it.

use std::convert::Infallible;

use rayon::prelude::*;

use super::CellMaps;
use super::box_tree::BoxTree;
use super::points::{
    Bounds, Point, ShapeValues, corner_position, determinant, difference, length, padded,
};
use crate::element::{Matrix, TensorProduct, digit};

/// A point may lie outside a cell by this share of the cell's size.
const TOLERANCE: f64 = 1e-6;
/// A miss below this share is rounding, so that no other cell could do better.
const EXACT: f64 = 1e-13;
const NEWTON_STEPS: usize = 30;
const POINTS_PER_CHECK: usize = 64;

/// A cell, and reference coordinates in it.
pub type Place = (u32, [f64; 3]);

/// The cell and the reference coordinates of each of `points` (`[point][coordinate]`), or `None`
/// for one outside the mesh. Coordinates beyond the mesh's dimension are zero.
pub fn locate(maps: &CellMaps, points: &[f64]) -> Vec<Option<Place>> {
    let Ok(places) = try_locate(maps, points, || Ok::<_, Infallible>(()));
    places
}

/// The same, unless `go_on` fails on the way.
pub fn try_locate<E: Send>(
    maps: &CellMaps,
    points: &[f64],
    go_on: impl Fn() -> Result<(), E> + Sync,
) -> Result<Vec<Option<Place>>, E> {
    let locator = Locator::new(maps, (0..maps.n_cells() as u32).collect());
    let find = |(index, point): (usize, &[f64])| {
        if index.is_multiple_of(POINTS_PER_CHECK) {
            go_on()?;
        }
        Ok(locator.find(padded(point)))
    };
    points.par_chunks_exact(maps.dim).enumerate().map(find).collect()
}

pub(super) struct Locator<'a> {
    maps: &'a CellMaps,
    nodes: Vec<f64>,
    /// The cells that are searched, and their boxes.
    cells: Vec<u32>,
    tree: BoxTree,
}

impl<'a> Locator<'a> {
    pub fn new(maps: &'a CellMaps, cells: Vec<u32>) -> Self {
        let nodes = maps.reference_nodes();
        let samples: Vec<_> = (0..=256).map(|i| f64::from(i) / 256.0).collect();
        let overshoot = Matrix::interpolation(&nodes, &samples).norm().powi(maps.dim as i32);
        let to_corners = Matrix::interpolation(&nodes, &[0.0, 1.0]);
        let straighten = Matrix::interpolation(&[0.0, 1.0], &nodes).times(&to_corners);
        // A cell strays from the box of its corners no further than its nodes stray from a
        // straight cell's, times the Lebesgue constant.
        let enclose = |product: &mut TensorProduct, &cell: &u32| {
            let (cell, dim) = (cell as usize, maps.dim);
            let straight = product.apply_all(&straighten, dim, maps.cell(cell), dim);
            let mut bulge = [0.0; 3];
            for (i, (x, straight)) in maps.cell(cell).iter().zip(straight).enumerate() {
                bulge[i % dim] = (x - straight).abs().max(bulge[i % dim]);
            }
            let corners = (0..1 << dim).map(|corner| corner_position(maps, cell, corner));
            let slack = allowed_miss(maps, cell, TOLERANCE);
            Bounds::around(corners).widened(bulge.map(|bulge| 1.01 * overshoot * bulge + slack))
        };
        let boxes: Vec<_> = cells.par_iter().map_init(TensorProduct::default, enclose).collect();
        Self { maps, nodes, cells, tree: BoxTree::new(&boxes) }
    }

    /// The cells that may hold a point.
    pub fn candidates(&self, point: Point) -> impl Iterator<Item = u32> {
        self.tree.meeting(Bounds::at(point)).map(|index| self.cells[index])
    }

    pub fn holds(&self, cell: u32, point: Point) -> bool {
        let miss = self.invert(cell as usize, point, [0.5; 3]).0;
        miss <= allowed_miss(self.maps, cell as usize, TOLERANCE)
    }

    fn find(&self, point: Point) -> Option<Place> {
        let mut nearest: Option<(f64, u32, Point)> = None;
        for cell in self.candidates(point) {
            let [exact, tolerance] =
                [EXACT, TOLERANCE].map(|share| allowed_miss(self.maps, cell as usize, share));
            for start in [[0.5; 3], self.nearest_node(cell as usize, point)] {
                let (miss, reference) = self.invert(cell as usize, point, start);
                if miss <= exact {
                    return Some((cell, reference));
                }
                if miss <= nearest.map_or(tolerance, |nearest| nearest.0.min(tolerance)) {
                    nearest = Some((miss, cell, reference));
                }
            }
        }
        nearest.map(|(_, cell, reference)| (cell, reference))
    }

    /// A second start, for cells so bent that the way from the centre leaves them.
    fn nearest_node(&self, cell: usize, point: Point) -> Point {
        let nodes = self.maps.cell(cell).chunks_exact(self.maps.dim);
        let distances = nodes.map(|node| length(difference(padded(node), point))).enumerate();
        let nearest = distances.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(node, _)| node);
        std::array::from_fn(|d| self.nodes[digit(nearest, self.nodes.len(), d)])
    }

    /// Newton's method, kept inside the cell. Returns the distance that is left, and the place.
    fn invert(&self, cell: usize, point: Point, start: Point) -> (f64, Point) {
        let dim = self.maps.dim;
        let target = difference(point, corner_position(self.maps, cell, 0));
        let mut at = padded(&start[..dim]);
        let mut best = (f64::INFINITY, at);
        for _ in 0..NEWTON_STEPS {
            let (position, tangents) =
                ShapeValues::new(&self.nodes, &at[..dim]).evaluate(self.maps, cell);
            let residual = difference(target, position);
            if length(residual) < best.0 {
                best = (length(residual), at);
            }
            let next: Point = std::array::from_fn(|d| {
                let mut replaced = tangents;
                replaced[d] = residual;
                (at[d] + determinant(replaced) / determinant(tangents)).clamp(0.0, 1.0)
            });
            let step = length(difference(next, at));
            if step.is_nan() || step < 1e-14 {
                break;
            }
            at = next;
        }
        best
    }
}

fn allowed_miss(maps: &CellMaps, cell: usize, share: f64) -> f64 {
    share * maps.edge_lengths(cell).fold(0.0, f64::max) + 8.0 * maps.rounding(cell)
}
