//! Finds the planes that faces lie in, though their coordinates may have been rounded.
//!
//! Rounding tilts each face of a flat side a little, so faces are gathered into *facets*, which are
//! planar as a whole. A gentle curve falls into facets too, but those bend no less within
//! themselves than against their neighbours, and that tells them from flat ones.

use foldhash::HashMap;
use rayon::prelude::*;

use super::sides::Sides;
use super::{FLAT, less, sine};
use crate::element::{Point, cross, dot, length};
use crate::mesh::Face;

/// Shorter numbers, such as 0.25, are taken to be exact to this many digits.
const FEWEST_DIGITS: usize = 5;
/// Rounding that has left no trace in the digits, as after scaling or refining, is allowed for up
/// to these shares of the faces' whole extent and of one face's width.
const HIDDEN: [f64; 2] = [1e-5, 1e-3];
/// Whatever the digits say, more than these shares is a feature.
const MOST: [f64; 2] = [2e-3, 5e-2];
/// The sine of the angle by which rounding may tilt a face.
const MOST_TILT: f64 = 0.1;
/// The faces of a facet on an arc tilt by a quarter or more of the angle to the next facet.
const CREASE: f64 = 8.0;

/// The step between the numbers that a file with these coordinates can hold, near the largest.
fn resolution(coordinates: &[f64]) -> f64 {
    let largest = coordinates.iter().fold(f64::MIN_POSITIVE, |most, x| x.abs().max(most));
    let telling = || coordinates.par_iter().map(|x| x.abs()).filter(|&x| x > 1e-9 * largest);
    let digits = |x: f64| format!("{x:.14e}")[..16].trim_end_matches('0').len() - 1;
    let digits = telling().map(digits).reduce(|| FEWEST_DIGITS, usize::max);
    let decimal = 10f64.powf(largest.log10().floor() + 1.0 - digits as f64);
    let is_single = telling().all(|x| (f64::from(x as f32) - x).abs() <= 1e-8 * x);
    if is_single { decimal.max(largest * f64::from(f32::EPSILON)) } else { decimal }
}

/// A mean of faces, weighted by their areas.
#[derive(Clone, Copy)]
struct MeanPlane {
    centre: Point,
    /// Its length is the area.
    area: Point,
}

impl MeanPlane {
    fn normal(&self) -> Point {
        self.area.map(|x| x / length(self.area))
    }

    fn absorb(&mut self, other: &Self) {
        self.area = less(self.area, -dot(self.area, other.area).signum(), other.area);
        let share = length(other.area) / length(self.area);
        self.centre = less(self.centre, share, less(self.centre, 1.0, other.centre));
    }

    fn holds(&self, points: &[Point], tolerance: f64) -> bool {
        let normal = self.normal();
        points.iter().all(|&point| dot(less(point, 1.0, self.centre), normal).abs() <= tolerance)
    }
}

struct Tile {
    corners: [u32; 4],
    points: Vec<Point>,
    plane: MeanPlane,
    /// Across its narrowest direction, and along its diagonal.
    width: f64,
    size: f64,
}

impl Tile {
    fn new(sides: &Sides, face: Face, at: impl Fn(u32) -> Point) -> Self {
        let corners = sides.corners(face);
        let [a, b, c, d] = corners.map(&at);
        let diagonal = less(d, 1.0, a);
        let other = if sides.dim() == 2 { [0.0, 0.0, 1.0] } else { less(c, 1.0, b) };
        let area = cross(diagonal, other);
        let size = length(diagonal);
        let centre = [0, 1, 2].map(|k| a[k] + ((b[k] - a[k]) + (c[k] - a[k]) + diagonal[k]) / 4.0);
        Self {
            corners,
            points: sides.nodes(face).map(at).collect(),
            plane: MeanPlane { centre, area },
            width: if sides.dim() == 2 { size } else { length(area) / size / 2.0 },
            size,
        }
    }
}

struct Surface {
    tiles: Vec<Tile>,
    /// How far rounding may have moved each tile's nodes.
    slack: Vec<f64>,
    at_corner: HashMap<u32, Vec<usize>>,
}

struct Facet {
    plane: MeanPlane,
    tiles: Vec<usize>,
}

impl Surface {
    fn new(sides: &Sides, faces: &[Face], at: impl Fn(u32) -> Point + Sync) -> Self {
        let tiles: Vec<_> = faces.par_iter().map(|&face| Tile::new(sides, face, &at)).collect();
        let mut at_corner: HashMap<u32, Vec<usize>> = HashMap::default();
        for (index, &face) in faces.iter().enumerate() {
            for corner in sides.own_corners(face) {
                at_corner.entry(corner).or_default().push(index);
            }
        }
        let corners: Vec<_> = at_corner.keys().map(|&corner| at(corner)).collect();
        let span = |axis: usize| {
            let along = || corners.iter().map(|corner| corner[axis]);
            along().fold(f64::MIN, f64::max) - along().fold(f64::MAX, f64::min)
        };
        let extent = length([0, 1, 2].map(span));
        let resolution = resolution(corners.as_flattened());
        let slack = |tile: &Tile| {
            let share = |[whole, own]: [f64; 2]| (whole * extent).min(own * tile.width);
            resolution.min(share(MOST)).max(share(HIDDEN))
        };
        Self { slack: tiles.iter().map(slack).collect(), tiles, at_corner }
    }

    fn neighbours(&self, tile: usize) -> impl Iterator<Item = usize> {
        self.tiles[tile].corners.iter().flat_map(|corner| &self.at_corner[corner]).copied()
    }

    /// The facets, and the one that each tile is in. Large tiles tilt least, so they start them.
    fn facets(&self) -> (Vec<Facet>, Vec<usize>) {
        const NONE: usize = usize::MAX;
        let mut seeds: Vec<_> = (0..self.tiles.len()).collect();
        seeds.par_sort_by(|&a, &b| self.tiles[b].width.total_cmp(&self.tiles[a].width));
        let mut facets = Vec::new();
        let mut owners = vec![NONE; self.tiles.len()];
        for seed in seeds {
            if owners[seed] != NONE {
                continue;
            }
            owners[seed] = facets.len();
            let mut facet = Facet { plane: self.tiles[seed].plane, tiles: vec![seed] };
            let mut visited = 0;
            while let Some(&tile) = facet.tiles.get(visited) {
                visited += 1;
                for next in self.neighbours(tile) {
                    let Tile { plane, points, .. } = &self.tiles[next];
                    // The plane so far is itself uncertain.
                    if owners[next] == NONE
                        && sine(facet.plane.normal(), plane.normal()) < MOST_TILT
                        && facet.plane.holds(points, 4.0 * self.slack[next])
                    {
                        owners[next] = facets.len();
                        facet.plane.absorb(plane);
                        facet.tiles.push(next);
                    }
                }
            }
            facets.push(facet);
        }
        (facets, owners)
    }

    fn is_flat(&self, index: usize, facets: &[Facet], owners: &[usize]) -> bool {
        let Facet { plane, tiles } = &facets[index];
        let normal = plane.normal();
        let own = tiles.iter().map(|&tile| &self.tiles[tile].plane);
        let squares: f64 =
            own.map(|own| length(own.area) * sine(own.normal(), normal).powi(2)).sum();
        let tilt = (squares / length(plane.area)).sqrt();
        let bends_on = |next: usize| {
            owners[next] != index
                && sine(facets[owners[next]].plane.normal(), normal) < CREASE * tilt
        };
        tiles.iter().all(|&tile| {
            plane.holds(&self.tiles[tile].points, 2.0 * self.slack[tile])
                && !self.neighbours(tile).any(bends_on)
        })
    }
}

/// For each face that is planar, a unit normal. Those of one flat side are equal.
pub fn normals(
    sides: &Sides,
    faces: &[Face],
    at: impl Fn(u32) -> Point + Sync,
) -> Vec<Option<Point>> {
    let surface = Surface::new(sides, faces, at);
    let (facets, owners) = surface.facets();
    let is_flat = |index| surface.is_flat(index, &facets, &owners);
    let is_flat: Vec<_> = (0..facets.len()).into_par_iter().map(is_flat).collect();
    let normal = |(tile, &owner): (&Tile, &usize)| {
        if is_flat[owner] {
            return Some(facets[owner].plane.normal());
        }
        tile.plane.holds(&tile.points, FLAT * tile.size).then(|| tile.plane.normal())
    };
    surface.tiles.iter().zip(&owners).map(normal).collect()
}

#[cfg(test)]
mod tests {
    use super::resolution;

    #[test]
    fn the_resolution_is_that_of_the_last_digit() {
        for (coordinates, expected) in [
            ([3.12345, 0.012_345_6, 0.0], 1e-5),
            ([-1234.567, 0.001, 1e-17], 1e-3),
            ([0.3, 2.0, 0.0], 1e-4),
            ([f64::from(100.1f32), 0.5, 0.0], 100.1 * f64::from(f32::EPSILON)),
            ([1.0 / 3.0, 2.0, 0.0], 1e-14),
        ] {
            assert!((resolution(&coordinates) / expected - 1.0).abs() < 1e-6, "{coordinates:?}");
        }
    }
}
