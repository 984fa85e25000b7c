//! Which ways a mesh's nodes may move, as constraints on their displacements.

use std::collections::BTreeMap;

use foldhash::HashMap;
use rayon::prelude::*;

use super::grid::{ascending, cross, dot};
use super::{ConstraintRows, Face, Numbering, VectorLayout, cube};

/// A face is planar, and two planes are one, to within this angle.
const FLAT: f64 = 1e-6;
/// A smaller part of a normal is rounding, and would let a side along the axes drift.
const NEGLIGIBLE: f64 = 1e-12;

type Vector = [f64; 3];

fn less(a: Vector, factor: f64, b: Vector) -> Vector {
    [0, 1, 2].map(|d| a[d] - factor * b[d])
}

/// The faces whose corners no other face shares, ascending.
pub fn unshared_faces(numbering: &Numbering, dim: usize, n: usize) -> Vec<Face> {
    let corners = |side| {
        let on_side: Vec<_> = Face { cell: 0, side }.local_nodes(dim, n).collect();
        [0, n - 1, on_side.len() - n, on_side.len() - 1].map(|k| on_side[k])
    };
    let corners: Vec<_> = (0..2 * dim as u8).map(corners).collect();
    let keyed = |slot: usize| {
        let face = Face { cell: (slot / (2 * dim)) as u32, side: (slot % (2 * dim)) as u8 };
        let mut key = corners[face.side as usize].map(|k| numbering.cell(face.cell as usize)[k]);
        key.sort_unstable();
        (key, face)
    };
    let mut all: Vec<_> = (0..2 * dim * numbering.n_cells()).into_par_iter().map(keyed).collect();
    all.par_sort_unstable();
    let alone = all.chunk_by(|a, b| a.0 == b.0).filter(|same| same.len() == 1);
    let mut faces: Vec<_> = alone.map(|same| same[0].1).collect();
    faces.sort_unstable();
    faces
}

pub struct Mobility<'a> {
    numbering: &'a Numbering,
    /// With a component for each dimension.
    layout: VectorLayout,
    positions: &'a [f64],
    /// The nodes along each direction of a cell.
    n: usize,
    /// For each hanging node, the nodes that it follows and their weights.
    hanging: BTreeMap<u32, Vec<(u32, f64)>>,
    fixed: Vec<bool>,
    /// For each sliding node, the unit normals of its planes, and the patch that each is of.
    planes: HashMap<u32, Vec<(Vector, u64)>>,
}

impl<'a> Mobility<'a> {
    /// All nodes are free, but for those that hang.
    pub fn new(
        numbering: &'a Numbering,
        n: usize,
        (layout, positions): (VectorLayout, &'a [f64]),
        hanging: &ConstraintRows,
    ) -> Self {
        let hanging = hanging.dofs.iter().enumerate().map(|(i, &node)| (node, hanging.row(i)));
        let (fixed, planes) = (vec![false; layout.n_nodes], HashMap::default());
        Self { numbering, layout, positions, n, hanging: hanging.collect(), fixed, planes }
    }

    pub fn fix_node(&mut self, node: u32) {
        self.leaders(node).into_iter().for_each(|node| self.fixed[node as usize] = true);
    }

    pub fn fix_face(&mut self, face: Face) {
        self.nodes_of(face).into_iter().for_each(|node| self.fix_node(node));
    }

    /// Fixes the nodes that cells with different labels share.
    pub fn fix_interfaces(&mut self, labels: &[u64]) {
        let mut seen = vec![None; self.layout.n_nodes];
        for (cell, &label) in labels.iter().enumerate() {
            for &node in self.numbering.cell(cell) {
                for node in self.leaders(node) {
                    self.fixed[node as usize] |= *seen[node as usize].get_or_insert(label) != label;
                }
            }
        }
    }

    /// Keeps a planar face in its plane, and fixes any other. Where two patches of one plane meet
    /// the nodes are fixed too, so that each keeps its extent.
    pub fn slide_face(&mut self, face: Face, patch: u64) {
        let nodes = self.nodes_of(face);
        let Some(normal) = self.plane_through(&nodes) else { return self.fix_face(face) };
        for node in nodes.iter().flat_map(|&node| self.leaders(node)).collect::<Vec<_>>() {
            let planes = self.planes.entry(node).or_default();
            let is_parallel = |&&(other, _): &&(Vector, u64)| {
                let across = less(normal, dot(normal, other), other);
                dot(across, across) < FLAT * FLAT
            };
            match planes.iter().find(is_parallel) {
                Some(&(_, other)) => self.fixed[node as usize] |= other != patch,
                None => planes.push((normal, patch)),
            }
        }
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
            } else if let Some(planes) = self.planes.get(&node) {
                let reduced = reduce(planes.iter().map(|plane| plane.0));
                for &(pivot, row) in &reduced {
                    let others = (0..dim).filter(|&c| c != pivot && row[c].abs() > NEGLIGIBLE);
                    let columns = others.map(|c| (layout.entry(node, c), -row[c]));
                    rows.push(layout.entry(node, pivot), columns, 0.0);
                }
            }
        }
        rows
    }

    /// The nodes that decide where this one goes: itself, unless it hangs.
    fn leaders(&self, node: u32) -> Vec<u32> {
        let Some(row) = self.hanging.get(&node) else { return vec![node] };
        ascending(row.iter().flat_map(|&(node, _)| self.leaders(node)).collect())
    }

    fn nodes_of(&self, face: Face) -> Vec<u32> {
        let cell = self.numbering.cell(face.cell as usize);
        face.local_nodes(self.layout.components, self.n).map(|local| cell[local]).collect()
    }

    /// The unit normal of a face with these nodes, if it is planar.
    fn plane_through(&self, nodes: &[u32]) -> Option<Vector> {
        let (dim, n) = (self.layout.components, self.n);
        let at = |k: usize| -> Vector {
            let coordinate = |d| self.positions[self.layout.entry(nodes[k], d) as usize];
            [0, 1, 2].map(|d| if d < dim { coordinate(d) } else { 0.0 })
        };
        let chord = |from, to| less(at(to), 1.0, at(from));
        let a = chord(0, cube(n, dim - 1) - 1);
        let b = if dim == 2 { [0.0, 0.0, 1.0] } else { chord(n - 1, n * (n - 1)) };
        let normal = cross(a, b);
        let normal = normal.map(|x| x / dot(normal, normal).sqrt());
        let in_plane = |k| dot(chord(0, k), normal).abs() <= FLAT * dot(a, a).sqrt();
        (0..nodes.len()).all(in_plane).then_some(normal)
    }
}

/// Gauss-Jordan elimination: independent rows, each with a one at its pivot and zeros at the others'.
fn reduce(normals: impl Iterator<Item = Vector>) -> Vec<(usize, Vector)> {
    let mut reduced: Vec<(usize, Vector)> = Vec::new();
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
