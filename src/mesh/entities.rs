//! Finds which cells share each vertex, edge or face.

use rayon::prelude::*;

use super::topology::Topology;
use super::{CellPart, Face, Matches, parallel};
use crate::element::Patch;

/// The parts of one dimension of all cells. A slot is `cell * parts.len() + part`.
pub(super) struct Entities<'a> {
    topology: &'a Topology,
    pub parts: &'static [Patch],
    matches: Matches,
}

impl<'a> Entities<'a> {
    pub fn faces(topology: &'a Topology) -> Self {
        Self::new(topology, topology.dim() - 1)
    }

    pub fn new(topology: &'a Topology, part_dim: usize) -> Self {
        let parts = topology.reference.patches(part_dim);
        let patch =
            |cell: usize, part: Patch| topology.seams.original(part.pick(topology.cell(cell)));
        let least = parallel::rows(topology.n_cells(), parts.len(), |cell, least| {
            least
                .iter_mut()
                .zip(parts)
                .for_each(|(least, &part)| *least = patch(cell, part).least());
        });
        let n = parts.len() as u32;
        let key = |slot: u32| packed(patch((slot / n) as usize, parts[(slot % n) as usize]).key());
        Self { topology, parts, matches: Matches::new(least, topology.n_vertices, key) }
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
        let n = self.parts.len() as u32;
        self.parts[(slot % n) as usize].pick(self.topology.cell((slot / n) as usize))
    }

    /// A slot's vertices, or those of its original if it is a periodic copy.
    #[inline]
    pub fn patch(&self, slot: u32) -> Patch {
        self.topology.seams.original(self.written(slot))
    }

    pub fn face(&self, slot: u32) -> Face {
        Face::from_slot(slot, self.topology.reference)
    }

    pub fn part(&self, slot: u32) -> CellPart {
        CellPart::from_slot(slot, self.topology.reference.parts(self.parts[0].dim()))
    }

    /// The corners of the reference cell at a slot, in the order on which its cells agree.
    pub fn standard_corners(&self, slot: u32) -> Patch {
        let part = self.parts[slot as usize % self.parts.len()];
        self.patch(slot).standard_order().pick(part.corners())
    }

    /// Which of a face's two sides its cell lies on. Neighbours must differ in this.
    pub fn side_of_cell(&self, slot: u32) -> bool {
        self.topology.reference.points_inwards(self.face(slot).side)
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

/// A number that sorts as the patch does, and faster.
#[inline]
fn packed(patch: Patch) -> u128 {
    patch.corners().iter().fold(0, |packed, &corner| packed << 32 | u128::from(corner))
}
