//! Which ways a mesh's nodes may move, as constraints on their displacements.

mod lines;
mod planes;
mod sides;

use std::collections::BTreeMap;

use foldhash::HashMap;
use rayon::prelude::*;

use self::sides::Sides;
pub use self::sides::unshared_faces;
use super::ConstraintRows;
use crate::backend::VectorLayout;
use crate::element::{Point, cross, dot};
use crate::mesh::Elements;
use crate::mesh::{Face, Numbering, ascending};

/// Two planes are one to within this angle.
const FLAT: f64 = 1e-6;
/// Planes that meet at an angle with a smaller sine are taken for a curved surface, not an edge.
const CURVED: f64 = 0.6;
/// A smaller part of a normal is rounding, and would let a side along the axes drift.
const NEGLIGIBLE: f64 = 1e-12;

fn less(a: Point, factor: f64, b: Point) -> Point {
    [0, 1, 2].map(|d| a[d] - factor * b[d])
}

/// Of the angle between unit vectors.
fn sine(a: Point, b: Point) -> f64 {
    let across = cross(a, b);
    dot(across, across).sqrt()
}

/// A plane in which a node must stay.
#[derive(Clone, Copy)]
struct Guide {
    /// Of unit length, and outward on the exterior.
    normal: Point,
    /// Which part of the exterior it is; none inside the mesh.
    patch: Option<u64>,
}

pub struct Mobility<'a> {
    sides: Sides<'a>,
    /// With a component for each dimension.
    layout: VectorLayout,
    positions: &'a [f64],
    /// For each hanging node, the nodes that it follows and their weights.
    hanging: BTreeMap<u32, Vec<(u32, f64)>>,
    fixed: Vec<bool>,
    guides: HashMap<u32, Vec<Guide>>,
    /// The directions of the lines on which nodes must stay.
    lines: HashMap<u32, Point>,
}

impl<'a> Mobility<'a> {
    /// All nodes are free, but for those that hang.
    pub fn new(
        numbering: &'a Numbering,
        elements: &Elements,
        (layout, positions): (VectorLayout, &'a [f64]),
        hanging: &ConstraintRows,
    ) -> Self {
        let hanging = hanging.dofs.iter().enumerate().map(|(i, &node)| (node, hanging.row(i)));
        Self {
            sides: Sides::new(numbering, elements),
            layout,
            positions,
            hanging: hanging.collect(),
            fixed: vec![false; layout.n_nodes],
            guides: HashMap::default(),
            lines: HashMap::default(),
        }
    }

    pub fn fix_node(&mut self, node: u32) {
        self.leaders(node).into_iter().for_each(|node| self.fixed[node as usize] = true);
    }

    pub fn fix_faces(&mut self, faces: &[Face]) {
        let nodes: Vec<_> = faces.iter().flat_map(|&face| self.sides.nodes(face)).collect();
        nodes.into_iter().for_each(|node| self.fix_node(node));
    }

    /// Fixes the outline of some faces, so that they keep their extent when they slide.
    pub fn fix_rim(&mut self, faces: &[Face]) {
        self.sides.rim(faces).into_iter().for_each(|node| self.fix_node(node));
    }

    /// The faces between cells with different labels, from both sides, ascending. Exterior and
    /// hanging faces whose corners all lie on those are among them.
    pub fn faces_between(&self, labels: &[u64]) -> Vec<Face> {
        if labels.iter().all(|&label| label == labels[0]) {
            return Vec::new();
        }
        let mut first_label = vec![None; self.layout.n_nodes];
        let mut is_shared = vec![false; self.layout.n_nodes];
        for (cell, &label) in labels.iter().enumerate() {
            let mut visit = |node: u32| {
                is_shared[node as usize] |=
                    *first_label[node as usize].get_or_insert(label) != label;
            };
            for &node in self.sides.numbering.cell(cell) {
                visit(node);
                if self.hanging.contains_key(&node) {
                    self.leaders(node).into_iter().for_each(&mut visit);
                }
            }
        }
        for &node in self.hanging.keys() {
            is_shared[node as usize] |= self.leaders(node).iter().all(|&n| is_shared[n as usize]);
        }
        let may_be = |&face: &Face| self.sides.corners(face).iter().all(|&n| is_shared[n as usize]);
        self.sides.unshared(self.sides.all().filter(may_be), |face| labels[face.cell as usize])
    }

    /// Keeps planar exterior faces in their planes, and fixes any others. Where two patches of one
    /// plane meet the nodes are fixed too, so that each keeps its extent, and so is a crack's tip.
    pub fn slide_outer(&mut self, faces: &[Face], patch: impl Fn(Face) -> u64) {
        self.slide(faces, |face| Some(patch(face)));
    }

    /// Keeps planar faces inside the mesh in their planes, and fixes any others.
    pub fn slide_inner(&mut self, faces: &[Face]) {
        self.slide(faces, |_| None);
    }

    fn slide(&mut self, faces: &[Face], patch: impl Fn(Face) -> Option<u64>) {
        let normals = planes::normals(&self.sides, faces, |node| self.position(node));
        for (&face, normal) in faces.iter().zip(normals) {
            let Some(normal) = normal else {
                self.fix_faces(&[face]);
                continue;
            };
            let guide = Guide { normal: self.outward(face, normal), patch: patch(face) };
            let nodes: Vec<_> = self.sides.nodes(face).flat_map(|n| self.leaders(n)).collect();
            for node in nodes {
                let guides = self.guides.entry(node).or_default();
                match guides.iter().find(|other| sine(other.normal, normal) < FLAT) {
                    Some(other) => {
                        let is_tip = guide.patch.is_some() && dot(other.normal, guide.normal) < 0.0;
                        self.fixed[node as usize] |= is_tip || other.patch != guide.patch;
                    }
                    None => guides.push(guide),
                }
            }
        }
    }

    /// Whether each corner of a face that should slide is held, or lies on a curve.
    pub fn is_stuck(&self, face: Face) -> bool {
        let is_held = |node: u32| {
            let guides = self.guides.get(&node).map_or(&[][..], Vec::as_slice);
            let bends = |(k, a): (usize, &Guide)| {
                guides[..k].iter().any(|b| {
                    a.patch.is_some() == b.patch.is_some() && sine(a.normal, b.normal) < CURVED
                })
            };
            self.fixed[node as usize]
                || reduce(self.normals(node)).len() == self.sides.dim()
                || guides.iter().enumerate().any(bends)
        };
        self.sides.corners(face).into_iter().flat_map(|node| self.leaders(node)).all(is_held)
    }

    pub fn constraints(&self) -> ConstraintRows {
        let (layout, dim, mut rows) =
            (self.layout, self.layout.components, ConstraintRows::default());
        for (&node, leaders) in &self.hanging {
            for c in 0..dim {
                let columns = leaders.iter().map(|&(node, weight)| (layout.entry(node, c), weight));
                rows.push(layout.entry(node, c), columns, 0.0);
            }
        }
        for (node, &is_fixed) in (0..).zip(&self.fixed) {
            if is_fixed {
                (0..dim).for_each(|c| rows.push(layout.entry(node, c), [], 0.0));
            } else {
                for (pivot, row) in reduce(self.normals(node)) {
                    let others = (0..dim).filter(|&c| c != pivot && row[c].abs() > NEGLIGIBLE);
                    let columns = others.map(|c| (layout.entry(node, c), -row[c]));
                    rows.push(layout.entry(node, pivot), columns, 0.0);
                }
            }
        }
        rows
    }

    /// Of the planes in which a node must stay.
    fn normals(&self, node: u32) -> impl Iterator<Item = Point> {
        let of_faces = self.guides.get(&node).into_iter().flatten().map(|guide| guide.normal);
        of_faces.chain(self.lines.get(&node).copied().into_iter().flat_map(lines::normals))
    }

    /// The nodes that decide where this one goes: itself, unless it hangs.
    fn leaders(&self, node: u32) -> Vec<u32> {
        let Some(row) = self.hanging.get(&node) else { return vec![node] };
        ascending(row.iter().flat_map(|&(node, _)| self.leaders(node)).collect())
    }

    fn position(&self, node: u32) -> Point {
        let coordinate = |d| self.positions[self.layout.entry(node, d) as usize];
        [0, 1, 2].map(|d| if d < self.sides.dim() { coordinate(d) } else { 0.0 })
    }

    /// Turns a face's normal away from its cell. The order of the face's nodes would not tell, as
    /// it may be folded over in its plane.
    fn outward(&self, face: Face, normal: Point) -> Point {
        let near = self.position(self.sides.corners(face)[0]);
        let far = self.sides.far_corners(face);
        let depth: f64 = far.map(|n| dot(less(near, 1.0, self.position(n)), normal)).sum();
        normal.map(|x| x * depth.signum())
    }
}

/// Gauss-Jordan elimination: independent rows, each with a one at its pivot and zeros at the others'.
fn reduce(normals: impl Iterator<Item = Point>) -> Vec<(usize, Point)> {
    let mut reduced: Vec<(usize, Point)> = Vec::new();
    for normal in normals {
        let row = reduced.iter().fold(normal, |row, &(pivot, other)| less(row, row[pivot], other));
        let pivot = (0..3).max_by(|&a, &b| row[a].abs().total_cmp(&row[b].abs())).expect("an axis");
        if row[pivot].abs() > FLAT / 4.0 {
            let row = row.map(|x| x / row[pivot]);
            reduced.iter_mut().for_each(|(_, other)| *other = less(*other, other[pivot], row));
            reduced.push((pivot, row));
        }
    }
    reduced
}
