//! Finds points that lie on the curved boundary which a mesh stands for, and so just outside it.
//!
//! That boundary is not known. How far the faces may miss it is judged by how far the faces around
//! fall away from the tangent plane. Cutting an element brings it no nearer, so the faces around
//! are those of whole elements.

use foldhash::HashSet;
use rayon::prelude::*;

use super::box_tree::BoxTree;
use super::points::{Bounds, Point, ShapeValues, cross, difference, dot, length, padded};
use super::{CellMaps, CellNames, Face, Place, sample_faces};
use crate::element::{Quadrature, cube, digit};

/// Flat faces whose normals have a lesser cosine meet at a true corner.
const LEAST_COSINE_IF_FLAT: f64 = 0.75;
/// One curved face may turn through a right angle.
const LEAST_COSINE_IF_CURVED: f64 = 0.3;
/// A chord misses its arc by an eighth of the fall of the next chord, if that is as long.
const SHARE_IF_FLAT: f64 = 1.0 / 4.0;
/// What a parabola misses of a quarter circle, or of a curve at its inflection.
const SHARE_IF_CURVED: f64 = 1.0 / 48.0;
/// Angles and shares of a face's size below this come from the rounding in a file.
const NOISE: f64 = 1e-5;
const PROJECTION_STEPS: usize = 30;

#[derive(Clone, Copy)]
struct Sample {
    position: Point,
    normal: Point,
}

pub struct Rim<'a> {
    maps: &'a CellMaps,
    nodes: Vec<f64>,
    /// Ascending, so that those of one element are adjacent.
    faces: Vec<Face>,
    /// For each face, the first cell of the element that its cell was cut from.
    elements: Vec<u32>,
    /// Where the samples lie along each direction of a face.
    points: Vec<f64>,
    /// `[face][point]`
    samples: Vec<Sample>,
    boxes: Vec<Bounds>,
    tree: BoxTree,
}

/// The point of a face that is nearest to another.
struct Foot {
    face: usize,
    reference: Point,
    distance: f64,
    at: Sample,
}

impl<'a> Rim<'a> {
    /// About the host memory that each face takes.
    pub fn bytes_per_face(maps: &CellMaps) -> usize {
        200 + 112 * cube(maps.degree + 2, maps.dim - 1)
    }

    /// `faces` are the exterior ones, ascending.
    pub fn new(maps: &'a CellMaps, faces: Vec<Face>, names: &CellNames) -> Self {
        let (dim, points) = (maps.dim, Quadrature::lobatto(maps.degree + 2).points);
        let sample = |numbers: &[f64]| Sample {
            position: padded(&numbers[..dim]),
            normal: padded(&numbers[dim..2 * dim]),
        };
        let samples: Vec<_> =
            sample_faces(maps, &faces, &points).par_chunks(2 * dim + 1).map(sample).collect();
        let enclose = |samples: &[Sample]| {
            let bounds = Bounds::around(samples.iter().map(|sample| sample.position));
            bounds.widened([0.1 * bounds.diagonal(); 3])
        };
        let boxes: Vec<_> = samples.par_chunks(cube(points.len(), dim - 1)).map(enclose).collect();
        let firsts = names.first_cells(maps.n_cells());
        let elements = faces.iter().map(|face| firsts[face.cell as usize]).collect();
        let tree = BoxTree::new(&boxes);
        Self { maps, nodes: maps.reference_nodes(), faces, elements, points, samples, boxes, tree }
    }

    /// The cell and reference coordinates of the nearest point of the boundary, if the curve that
    /// the mesh stands for may pass through `point`.
    pub fn find(&self, point: &[f64]) -> Option<Place> {
        if self.maps.dim == 1 {
            return None;
        }
        let point = padded(point);
        let mut nearest: Option<Foot> = None;
        for (at_least, face) in self.tree.nearest_first(point) {
            if nearest.as_ref().is_some_and(|foot| foot.distance < at_least) {
                break;
            }
            let foot = self.project(face, point);
            if nearest.as_ref().is_none_or(|nearest| foot.distance < nearest.distance) {
                nearest = Some(foot);
            }
        }
        let foot = nearest.filter(|foot| foot.distance <= self.allowance(foot))?;
        Some((self.faces[foot.face].cell, foot.reference))
    }

    /// Gauss-Newton steps, kept on the face.
    fn project(&self, face: usize, point: Point) -> Foot {
        let (Face { cell, side }, dim) = (self.faces[face], self.maps.dim);
        let across = usize::from(side / 2);
        let [u, v] = [1, 2].map(|k| (across + k) % 3);
        let origin = padded(&self.maps.cell(cell as usize)[..dim]);
        let target = difference(point, origin);
        let mut reference = padded(&[0.5; 3][..dim]);
        reference[across] = f64::from(side % 2);
        let evaluate = |reference: Point| {
            ShapeValues::new(&self.nodes, &reference[..dim]).evaluate(self.maps, cell as usize)
        };
        for _ in 0..PROJECTION_STEPS {
            let (position, tangents) = evaluate(reference);
            let (residual, normal) =
                (difference(target, position), cross(tangents[u], tangents[v]));
            let duals = [(u, cross(tangents[v], normal)), (v, cross(normal, tangents[u]))];
            let before = reference;
            for (d, dual) in duals {
                let step = dot(residual, dual) / dot(normal, normal);
                reference[d] = (reference[d] + step).clamp(0.0, 1.0);
            }
            if length(difference(reference, before)) < 1e-12 {
                break;
            }
        }
        let (position, tangents) = evaluate(reference);
        let normal = cross(tangents[u], tangents[v]);
        let outward = if side % 2 == 1 { 1.0 } else { -1.0 } / length(normal);
        let at = Sample {
            position: std::array::from_fn(|d| origin[d] + position[d]),
            normal: normal.map(|x| outward * x),
        };
        // A collapsed face gives NaN, and is then the farthest.
        let distance = length(difference(target, position)).min(f64::INFINITY);
        Foot { face, reference, distance, at }
    }

    /// How far the true boundary may lie outside the faces.
    fn allowance(&self, foot: &Foot) -> f64 {
        let own = self.faces_of(self.elements[foot.face]);
        let around = self.smooth_surroundings(foot.face).into_iter();
        let around: Vec<_> = around.flat_map(|face| self.samples_of(face)).copied().collect();

        let Sample { position, normal } = foot.at;
        let offset = |sample: &Sample| difference(sample.position, position);
        let fall = |sample: &Sample| -dot(offset(sample), normal);
        let within = |cosine: f64| around.iter().filter(move |s| dot(s.normal, normal) > cosine);
        if self.is_curved(foot.face) {
            let falls = within(LEAST_COSINE_IF_CURVED).map(|sample| fall(sample).abs());
            return SHARE_IF_CURVED * falls.fold(0.0, f64::max);
        }
        let tilt = |sample: &Sample| cross(cross(normal, sample.normal), normal);
        let bends_away = |sample: &&Sample| {
            length(tilt(sample)) > NOISE && dot(tilt(sample), offset(sample)) > 0.0
        };
        let bent = within(LEAST_COSINE_IF_FLAT).filter(bends_away);
        let Some(lowest) = bent.max_by(|a, b| fall(a).total_cmp(&fall(b))) else { return 0.0 };
        // A side that goes straight on in the other direction ends in a blunt corner, not a curve.
        let reach_back = |samples: &mut dyn Iterator<Item = &Sample>| {
            let level = samples.filter(|s| length(difference(s.normal, normal)) < NOISE);
            level.map(|sample| -dot(offset(sample), tilt(lowest))).fold(0.0, f64::max)
        };
        let own_reach = reach_back(&mut own.flat_map(|face| self.samples_of(face)));
        let is_straight = reach_back(&mut around.iter()) > own_reach + fall(lowest) / 2.0;
        if is_straight { 0.0 } else { SHARE_IF_FLAT * fall(lowest) }
    }

    /// The faces that follow on from this one with no true corner, in its element and the next.
    fn smooth_surroundings(&self, start: usize) -> Vec<usize> {
        let (mut faces, mut seen) = (vec![start], HashSet::from_iter([start]));
        let mut next = 0;
        while let Some(&face) = faces.get(next) {
            next += 1;
            let element = self.elements[face];
            for other in self.tree.meeting(self.boxes[face]) {
                let is_near = element == self.elements[start] || element == self.elements[other];
                if is_near && !seen.contains(&other) && self.join_smoothly(face, other) {
                    seen.insert(other);
                    faces.push(other);
                }
            }
        }
        faces
    }

    fn join_smoothly(&self, face: usize, other: usize) -> bool {
        let reach = NOISE * self.boxes[face].diagonal();
        let joins = |a: Sample, b: Sample| {
            length(difference(a.position, b.position)) < reach
                && dot(a.normal, b.normal) > LEAST_COSINE_IF_FLAT
        };
        self.corners_of(face)
            .into_iter()
            .any(|a| self.corners_of(other).into_iter().any(|b| joins(a, b)))
    }

    /// In 2D each comes twice.
    fn corners_of(&self, face: usize) -> [Sample; 4] {
        let (samples, n) = (self.samples_of(face), self.points.len());
        [0, n - 1, samples.len() - n, samples.len() - 1].map(|k| samples[k])
    }

    /// Whether the face strays from the one with straight edges between its corners.
    fn is_curved(&self, face: usize) -> bool {
        let (samples, n) = (self.samples_of(face), self.points.len());
        let corners = self.corners_of(face).map(|corner| corner.position);
        let stray = |(index, sample): (usize, &Sample)| {
            let [s, t] = [0, 1].map(|d| self.points[digit(index, n, d)]);
            let weights = [(1.0 - s) * (1.0 - t), s * (1.0 - t), (1.0 - s) * t, s * t];
            let offsets = corners.map(|corner| difference(corner, sample.position));
            length(std::array::from_fn(|d| (0..4).map(|k| weights[k] * offsets[k][d]).sum()))
        };
        samples.iter().enumerate().map(stray).any(|gap| gap > NOISE * self.boxes[face].diagonal())
    }

    fn faces_of(&self, element: u32) -> std::ops::Range<usize> {
        let before = |limit| self.elements.partition_point(|&other| other < limit);
        before(element)..before(element + 1)
    }

    fn samples_of(&self, face: usize) -> &[Sample] {
        let count = cube(self.points.len(), self.maps.dim - 1);
        &self.samples[face * count..][..count]
    }
}
