//! The connections of a mesh, told by vertex numbers alone.

use std::sync::Arc;

use super::entities::Entities;
use super::topology::Topology;
use super::{Mesh, ascending, build};
use crate::element::Patch;

/// Periodic copies share a vertex. Some numbers may belong to no cell.
pub struct VertexTable {
    pub n_vertices: usize,
    /// `[cell][corner]`, x fastest.
    pub corners: Vec<u32>,
    /// `[vertex, a, b]`, once for each corner between two others. Empty if nothing hangs.
    pub midpoints: Vec<[u32; 3]>,
}

impl Mesh {
    /// `None` if such a table would connect the cells otherwise, as with a period of two cells.
    pub fn vertex_table(&self) -> Option<VertexTable> {
        let Topology { ref shapes, n_vertices, ref corners, ref seams, .. } = self.topology;
        let original = |&vertex: &u32| seams.original(Patch::new([vertex])).least();
        let corners: Vec<_> = corners.iter().map(original).collect();
        let mut told = Topology::new(shapes, n_vertices, corners.into());
        let midpoints = if self.has_hanging_nodes() { self.midpoints_once() } else { Vec::new() };
        midpoints.iter().for_each(|&[vertex, a, b]| told.set_midpoint([a, b], vertex));
        let is_faithful = (seams.is_empty() || self.has_the_parts_of(&told))
            && (midpoints.is_empty() || self.hangs_like(&told));
        is_faithful.then_some(VertexTable {
            n_vertices,
            corners: Arc::unwrap_or_clone(told.corners),
            midpoints,
        })
    }

    /// The centre of a quadrilateral lies on two lines; one that is a cell's edge goes first.
    fn midpoints_once(&self) -> Vec<[u32; 3]> {
        let edges = Entities::new(&self.topology, 1);
        let is_corner = self.topology.are_corners();
        let entries = (self.topology.midpoints.iter())
            .filter(|&(&[a, b], &at)| [a, b, at].iter().all(|&vertex| is_corner[vertex as usize]));
        let ranked =
            entries.map(|(&ends, &at)| (at, edges.find(Patch::new(ends)).is_empty(), ends));
        let mut ranked = ascending(ranked.collect());
        ranked.dedup_by_key(|entry| entry.0);
        ranked.into_iter().map(|(vertex, _, [a, b])| [vertex, a, b]).collect()
    }

    fn has_the_parts_of(&self, other: &Topology) -> bool {
        let owners = |topology, part_dim| Entities::new(topology, part_dim).into_owners();
        !(0..other.n_cells()).any(|cell| other.repeats_a_vertex(cell))
            && (1..other.dim()).all(|dim| owners(other, dim) == owners(&self.topology, dim))
    }

    fn hangs_like(&self, other: &Topology) -> bool {
        build::connect(other, &Entities::faces(other)).is_ok_and(|(hanging, exterior)| {
            let same_counts = hanging.iter().zip(&self.hanging).all(|(a, b)| a.len() == b.len());
            same_counts && exterior == self.exterior
        })
    }
}
