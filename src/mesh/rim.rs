//! Finds points that lie on the curved boundary which a mesh stands for, and so just outside it.
//!
//! That boundary is not known. How far the faces may miss it is judged by how far the faces around
//! fall away from the tangent plane. Cutting an element brings it no nearer, so the faces around
//! are those of whole elements.

use foldhash::HashSet;
use rayon::prelude::*;

use super::Spans;
use super::box_tree::BoxTree;
use super::faces::scaled_normal;
use super::points::Bounds;
use super::{CellMaps, CellNames, CellPlace, Face, face_sample_width, sample_faces};
use crate::element::{Element, Point, Scratch, Tabulation, cross, difference, dot, length, padded};
use crate::element::{Figure, Quadrature};
use foldhash::HashMap;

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

    /// Ascending, so that those of one element are adjacent.
    faces: Vec<Face>,
    /// For each face, the first cell of the element that its cell was cut from.
    elements: Vec<u32>,
    /// For each shape of face, the element that has its nodes at the samples, and what takes its
    /// corners to the samples that it would have with straight edges.
    sampled: HashMap<Figure, (Element, Tabulation)>,
    /// `[face][point]`
    samples: Vec<Sample>,
    spans: Spans,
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
        200 + 112 * maps.shapes().largest().n_points_on_side(maps.degree() + 2)
    }

    /// `faces` are the exterior ones, ascending.
    pub fn new(maps: &'a CellMaps, faces: Vec<Face>, names: &CellNames) -> Self {
        let dim = maps.dim();
        let line = Quadrature::lobatto(maps.degree() + 2);
        let of_figure = |figure: Figure| {
            let element = Element::lobatto(figure.reference(), maps.degree() + 1);
            let straight = element.of_degree(1).values_at(&element.nodes());
            (figure, (element, straight))
        };
        let figures = Figure::ALL.into_iter().filter(|figure| figure.dim() + 1 == dim);
        let sampled = figures.map(of_figure).collect();
        let sample = |numbers: &[f64]| Sample {
            position: padded(&numbers[..dim]),
            normal: padded(&numbers[dim..2 * dim]),
        };
        let ((numbers, spans), width) = (sample_faces(maps, &faces, &line), face_sample_width(dim));
        let samples: Vec<_> = numbers.par_chunks(width).map(sample).collect();
        let spans = Spans::from_widths(faces.len(), |face| spans.of(face).len() / width);
        let enclose = |samples: &[Sample]| {
            let bounds = Bounds::around(samples.iter().map(|sample| sample.position));
            bounds.widened([0.1 * bounds.diagonal(); 3])
        };
        let boxes: Vec<_> = (0..faces.len())
            .into_par_iter()
            .map(|face| enclose(&samples[spans.of(face)]))
            .collect();
        let firsts = names.first_cells(maps.n_cells());
        let elements = faces.iter().map(|face| firsts[face.cell as usize]).collect();
        let tree = BoxTree::new(&boxes);
        Self { maps, faces, elements, sampled, samples, spans, boxes, tree }
    }

    /// The cell and reference coordinates of the nearest point of the boundary, if the curve that
    /// the mesh stands for may pass through `point`.
    pub fn find(&self, point: &[f64]) -> Option<CellPlace> {
        if self.maps.dim() == 1 {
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
        let Face { cell, side } = self.faces[face];
        let element = &self.maps.elements()[cell as usize];
        let corners = element.reference().side(side).patch();
        let axes = element.reference().frame(corners).1;
        let origin = self.maps.corner(cell as usize, 0);
        let target = difference(point, origin);
        let in_cell = |on_face| element.reference().place_on(corners, on_face);
        let evaluate = |on_face| self.maps.evaluate(cell as usize, &element.at(in_cell(on_face)));
        let mut on_face = corners.reference().centre();
        for _ in 0..PROJECTION_STEPS {
            let (position, tangents) = evaluate(on_face);
            let along = |axis: Point| [0, 1, 2].map(|d| dot(tangents.map(|t| t[d]), axis));
            let u = along(axes[0]);
            let v = if corners.dim() == 2 { along(axes[1]) } else { tangents[2] };
            let (residual, normal) = (difference(target, position), cross(u, v));
            let step = |dual: Point| dot(residual, dual) / dot(normal, normal);
            let before = on_face;
            let moved =
                [before[0] + step(cross(v, normal)), before[1] + step(cross(normal, u)), 0.0];
            on_face = corners.reference().clamp(moved);
            if length(difference(on_face, before)) < 1e-12 {
                break;
            }
        }
        let (reference, (position, tangents)) = (in_cell(on_face), evaluate(on_face));
        let normal = scaled_normal(tangents, element.reference().outward_normal(side));
        let at = Sample {
            position: std::array::from_fn(|d| origin[d] + position[d]),
            normal: normal.map(|x| x / length(normal)),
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
        self.corners_of(face).any(|a| self.corners_of(other).any(|b| joins(a, b)))
    }

    fn corners_of(&self, face: usize) -> impl Iterator<Item = Sample> {
        let samples = self.samples_of(face);
        self.sampled(face).0.corner_nodes().iter().map(|&node| samples[node])
    }

    /// Whether the face strays from the one with straight edges between its corners.
    fn is_curved(&self, face: usize) -> bool {
        let samples = self.samples_of(face);
        let offset = |sample: Sample| difference(sample.position, samples[0].position);
        let corners: Vec<_> = self.corners_of(face).flat_map(offset).collect();
        let mut scratch = Scratch::default();
        let straight = self.sampled(face).1.apply(&mut scratch, &corners, 3).as_chunks().0;
        let stray = |(&sample, &straight)| length(difference(offset(sample), straight));
        samples.iter().zip(straight).map(stray).any(|gap| gap > NOISE * self.boxes[face].diagonal())
    }

    fn faces_of(&self, element: u32) -> std::ops::Range<usize> {
        let before = |limit| self.elements.partition_point(|&other| other < limit);
        before(element)..before(element + 1)
    }

    fn samples_of(&self, face: usize) -> &[Sample] {
        &self.samples[self.spans.of(face)]
    }

    fn sampled(&self, face: usize) -> &(Element, Tabulation) {
        let Face { cell, side } = self.faces[face];
        &self.sampled[&self.maps.shapes().of(cell as usize).side(side).patch().reference().figure()]
    }
}
