//! Finds which cells share each vertex, edge or face, in linear time and without hashing.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::topology::Topology;
use super::{CellPart, Face};
use crate::element::Patch;

/// The vertices whose slots one task sorts.
const TASK_SIZE: usize = 2048;

/// The parts of one dimension of all cells. A slot is `cell * parts.len() + part`.
pub(super) struct Entities<'a> {
    topology: &'a Topology,
    pub parts: &'static [Patch],
    /// For each slot, the first with the same vertices.
    pub owners: Vec<u32>,
    /// All slots, in the order of their keys.
    sorted: Vec<u32>,
    /// Where the keys that begin with each vertex start in `sorted`.
    starts: Vec<u32>,
}

impl<'a> Entities<'a> {
    pub fn faces(topology: &'a Topology) -> Self {
        Self::new(topology, topology.dim() - 1)
    }

    pub fn new(topology: &'a Topology, part_dim: usize) -> Self {
        let parts = topology.reference.patches(part_dim);
        let mut least = vec![0; topology.n_cells() * parts.len()];
        least.par_chunks_mut(parts.len()).enumerate().for_each(|(cell, least)| {
            for (least, part) in least.iter_mut().zip(parts) {
                *least = topology.seams.original(part.pick(topology.cell(cell))).least();
            }
        });
        let mut starts = vec![0u32; topology.n_vertices + 1];
        least.iter().for_each(|&vertex| starts[vertex as usize] += 1);
        (1..starts.len()).for_each(|vertex| starts[vertex] += starts[vertex - 1]);
        let mut sorted = vec![0; least.len()];
        for (slot, &vertex) in least.iter().enumerate().rev() {
            starts[vertex as usize] -= 1;
            sorted[starts[vertex as usize] as usize] = slot as u32;
        }
        let mut entities = Self { topology, parts, owners: Vec::new(), sorted: Vec::new(), starts };
        let owners: Vec<_> = least.into_iter().map(AtomicU32::new).collect();
        entities.sort_by_key(&mut sorted, &owners);
        entities.owners = owners.into_iter().map(AtomicU32::into_inner).collect();
        entities.sorted = sorted;
        entities
    }

    /// Finishes the sorting of slots that are in the order of their least vertices.
    fn sort_by_key(&self, mut slots: &mut [u32], owners: &[AtomicU32]) {
        let mut tasks = Vec::new();
        for first in (0..self.topology.n_vertices).step_by(TASK_SIZE) {
            let starts = &self.starts[first..self.starts.len().min(first + TASK_SIZE + 1)];
            let length = (starts[starts.len() - 1] - starts[0]) as usize;
            tasks.extend(slots.split_off_mut(..length).map(|slots| (starts, slots)));
        }
        tasks.into_par_iter().for_each(|(starts, slots)| {
            let mut keyed = Vec::new();
            for ends in starts.windows(2) {
                let slots =
                    &mut slots[(ends[0] - starts[0]) as usize..(ends[1] - starts[0]) as usize];
                keyed.clear();
                keyed.extend(slots.iter().map(|&slot| (packed(self.patch(slot).key()), slot)));
                keyed.sort_unstable();
                for same in keyed.chunk_by(|a, b| a.0 == b.0) {
                    same.iter()
                        .for_each(|entry| owners[entry.1 as usize].store(same[0].1, Relaxed));
                }
                slots.iter_mut().zip(&keyed).for_each(|(slot, entry)| *slot = entry.1);
            }
        });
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
        self.sorted.chunk_by(|&a, &b| self.owners[a as usize] == self.owners[b as usize])
    }

    /// The slots that have the vertices of `patch`, or of a periodic copy.
    pub fn find(&self, patch: Patch) -> &[u32] {
        let key = self.topology.seams.original(patch).key();
        let Some(&[start, end]) =
            self.starts.get(key.least() as usize..).and_then(<[_]>::first_chunk)
        else {
            return &[];
        };
        let slots = &self.sorted[start as usize..end as usize];
        let slots = &slots[slots.partition_point(|&slot| self.patch(slot).key() < key)..];
        &slots[..slots.partition_point(|&slot| self.patch(slot).key() == key)]
    }
}

/// A number that sorts as the patch does, and faster.
#[inline]
fn packed(patch: Patch) -> u128 {
    patch.corners().iter().fold(0, |packed, &corner| packed << 32 | u128::from(corner))
}
