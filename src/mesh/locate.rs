//! Finds the cell that holds a physical point, and the point's place in it.

use std::convert::Infallible;

use rayon::prelude::*;

use super::ByShape;
use super::CellMaps;
use super::box_tree::BoxTree;
use super::points::Bounds;
use crate::element::Element;
use crate::element::{Point, PointSet, Scratch, determinant, difference, length, padded};

/// A point may lie outside a cell by this share of the cell's size.
const TOLERANCE: f64 = 1e-6;
/// A miss below this share is rounding, so that no other cell could do better.
const EXACT: f64 = 1e-13;
const NEWTON_STEPS: usize = 30;
const POINTS_PER_CHECK: usize = 64;

/// A cell, and reference coordinates in it.
pub type CellPlace = (u32, [f64; 3]);

/// The cell and the reference coordinates of each of `points` (`[point][coordinate]`), or `None`
/// for one outside the mesh. Coordinates beyond the mesh's dimension are zero.
pub fn locate(maps: &CellMaps, points: &[f64]) -> Vec<Option<CellPlace>> {
    let Ok(places) = try_locate(maps, points, || Ok::<_, Infallible>(()));
    places
}

/// The same, unless `go_on` fails on the way.
pub fn try_locate<E: Send>(
    maps: &CellMaps,
    points: &[f64],
    go_on: impl Fn() -> Result<(), E> + Sync,
) -> Result<Vec<Option<CellPlace>>, E> {
    let locator = Locator::new(maps, (0..maps.n_cells() as u32).collect());
    let find = |(index, point): (usize, &[f64])| {
        if index.is_multiple_of(POINTS_PER_CHECK) {
            go_on()?;
        }
        Ok(locator.find(padded(point)))
    };
    points.par_chunks_exact(maps.dim()).enumerate().map(find).collect()
}

pub(super) struct Locator<'a> {
    maps: &'a CellMaps,
    nodes: ByShape<PointSet>,
    /// The cells that are searched, and their boxes.
    cells: Vec<u32>,
    tree: BoxTree,
}

impl<'a> Locator<'a> {
    pub fn new(maps: &'a CellMaps, cells: Vec<u32>) -> Self {
        let nodes = maps.elements().map(Element::nodes);
        let overshoot = maps.elements().map(Element::largest_value);
        let straighten = maps.elements().map(|element| {
            let linear = element.of_degree(1);
            element.values_at(&linear.nodes()).then(&linear.values_at(&element.nodes()))
        });
        // A cell strays from the box of its corners no further than its nodes stray from a
        // straight cell's, times the Lebesgue constant.
        let enclose = |scratch: &mut Scratch, &cell: &u32| {
            let (cell, dim) = (cell as usize, maps.dim());
            let own = maps.cell(cell);
            let straight = straighten[cell].apply(scratch, &own, dim);
            let mut bulge = [0.0; 3];
            for (i, (x, straight)) in own.iter().zip(straight).enumerate() {
                bulge[i % dim] = (x - straight).abs().max(bulge[i % dim]);
            }
            let corners =
                maps.shapes().of(cell).whole().corners().map(|corner| maps.corner(cell, corner));
            let slack = allowed_miss(maps, cell, TOLERANCE);
            Bounds::around(corners).widened(bulge.map(|bulge| overshoot[cell] * bulge + slack))
        };
        let boxes: Vec<_> = cells.par_iter().map_init(Scratch::default, enclose).collect();
        Self { maps, nodes, cells, tree: BoxTree::new(&boxes) }
    }

    /// The cells that may hold a point.
    pub fn candidates(&self, point: Point) -> impl Iterator<Item = u32> {
        self.tree.meeting(Bounds::at(point)).map(|index| self.cells[index])
    }

    pub fn holds(&self, cell: u32, point: Point) -> bool {
        let miss = self.invert(cell as usize, point, self.centre(cell)).0;
        miss <= allowed_miss(self.maps, cell as usize, TOLERANCE)
    }

    fn find(&self, point: Point) -> Option<CellPlace> {
        let mut nearest: Option<(f64, u32, Point)> = None;
        for cell in self.candidates(point) {
            let [exact, tolerance] =
                [EXACT, TOLERANCE].map(|share| allowed_miss(self.maps, cell as usize, share));
            for start in [self.centre(cell), self.nearest_node(cell as usize, point)] {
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

    fn centre(&self, cell: u32) -> Point {
        self.maps.shapes().of(cell as usize).centre()
    }

    /// A second start, for cells so bent that the way from the centre leaves them.
    fn nearest_node(&self, cell: usize, point: Point) -> Point {
        let nodes = self.maps.cell(cell);
        let distances = nodes
            .chunks_exact(self.maps.dim())
            .map(|node| length(difference(padded(node), point)))
            .enumerate();
        let nearest = distances.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(node, _)| node);
        self.nodes[cell].get(nearest)
    }

    /// Newton's method, kept inside the cell. Returns the distance that is left, and the place.
    fn invert(&self, cell: usize, point: Point, start: Point) -> (f64, Point) {
        let target = difference(point, self.maps.corner(cell, 0));
        let (element, mut at) = (&self.maps.elements()[cell], start);
        let mut best = (f64::INFINITY, at);
        for _ in 0..NEWTON_STEPS {
            let (position, tangents) = self.maps.evaluate(cell, &element.at(at));
            let residual = difference(target, position);
            if length(residual) < best.0 {
                best = (length(residual), at);
            }
            let next = element.reference().clamp(std::array::from_fn(|d| {
                let mut replaced = tangents;
                replaced[d] = residual;
                at[d] + determinant(replaced) / determinant(tangents)
            }));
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
