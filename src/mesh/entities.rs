//! Finds which cells share each vertex, edge or face.

use rayon::prelude::*;

use super::topology::Topology;
use super::{CellPart, Face, Matches, parallel};
use crate::element::Patch;

/// The parts of one dimension of all cells. A slot is `cell * stride + part`, so that a cell with
/// fewer parts than another leaves some empty.
pub(super) struct Entities<'a> {
    topology: &'a Topology,
    pub dim: usize,
    pub stride: usize,
    matches: Matches,
}

impl<'a> Entities<'a> {
    pub fn faces(topology: &'a Topology) -> Self {
        Self::new(topology, topology.dim() - 1)
    }

    pub fn new(topology: &'a Topology, part_dim: usize) -> Self {
        let parts = topology.shapes.map(|shape| shape.patches(part_dim));
        let stride = topology.shapes.most(|shape| shape.parts(part_dim).len());
        let patch =
            |cell: usize, part: Patch| topology.seams.original(part.pick(topology.cell(cell)));
        let least = parallel::rows(topology.n_cells(), stride, |cell, least| {
            let own = least.iter_mut().zip(parts[cell]);
            own.for_each(|(least, &part)| *least = patch(cell, part).least());
            least[parts[cell].len()..].fill(Matches::ABSENT);
        });
        let key = |slot: u32| {
            let (cell, part) = ((slot / stride as u32) as usize, slot % stride as u32);
            patch(cell, parts[cell][part as usize]).key().packed()
        };
        Self {
            topology,
            dim: part_dim,
            stride,
            matches: Matches::new(least, topology.n_vertices, key),
        }
    }

    /// For each slot, the first with the same vertices.
    pub fn owners(&self) -> &[u32] {
        &self.matches.owners
    }

    pub fn into_owners(self) -> Vec<u32> {
        self.matches.owners
    }

    /// A slot's vertices as its cell lists them.
    #[inline]
    pub fn written(&self, slot: u32) -> Patch {
        self.local(slot).pick(self.topology.cell((slot / self.stride as u32) as usize))
    }

    /// The corners of the reference cell at a slot.
    #[inline]
    pub fn local(&self, slot: u32) -> Patch {
        let n = self.stride as u32;
        self.topology.shapes.of((slot / n) as usize).patches(self.dim)[(slot % n) as usize]
    }

    /// A slot's vertices, or those of its original if it is a periodic copy.
    #[inline]
    pub fn patch(&self, slot: u32) -> Patch {
        self.topology.seams.original(self.written(slot))
    }

    pub fn face(&self, slot: u32) -> Face {
        self.topology.shapes.face(slot)
    }

    pub fn part(&self, slot: u32) -> CellPart {
        CellPart::from_slot(slot, &self.topology.shapes, self.dim)
    }

    /// The corners of the reference cell at a slot, in the order on which its cells agree.
    pub fn standard_corners(&self, slot: u32) -> Patch {
        self.patch(slot).standard_order().pick(self.local(slot).corners())
    }

    /// Which of a face's two sides its cell lies on. Neighbours must differ in this.
    pub fn side_of_cell(&self, slot: u32) -> bool {
        let Face { cell, side } = self.face(slot);
        self.topology.shapes.of(cell as usize).points_inwards(side)
            != self.written(slot).is_mirrored()
    }

    /// The slots of each entity.
    pub fn groups(&self) -> impl Iterator<Item = &[u32]> {
        self.matches.groups()
    }

    pub fn par_groups(&self) -> impl ParallelIterator<Item = &[u32]> {
        self.matches.par_groups()
    }

    /// The slots that have the vertices of `patch`, or of a periodic copy.
    pub fn find(&self, patch: Patch) -> &[u32] {
        let key = self.topology.seams.original(patch).key();
        let slots = self.matches.beginning_with(key.least());
        let slots = &slots[slots.partition_point(|&slot| self.patch(slot).key() < key)..];
        &slots[..slots.partition_point(|&slot| self.patch(slot).key() == key)]
    }
}
