//! Matches a file's boundary elements and node sets with the sides of cells.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::entities::Entities;
use super::groups::ascending;
use super::{Boundary, FaceGroup, FaceMembers, Mesh, inspect};
use crate::element::Patch;

pub(super) struct FaceFinder<'a> {
    mesh: &'a Mesh,
    faces: &'a Entities<'a>,
    /// The slot that each facet lies on.
    facets: Vec<Option<u32>>,
    /// The exterior slots, each under that of its vertices which has the fewest, so that no
    /// list is long.
    exterior: Vec<(u32, u32)>,
    /// The coarse slot of each hanging one.
    coarse: HashMap<u32, u32>,
}

impl<'a> FaceFinder<'a> {
    pub fn new(mesh: &'a Mesh, faces: &'a Entities<'a>, facets: &[Patch]) -> Self {
        // Of two cells, a facet belongs to the one that its normal points out of.
        let slot_of = |&facet: &Patch| {
            faces.find(facet).iter().copied().min_by_key(|&slot| {
                let is_copy = faces.written(slot).key() != facet.key();
                (is_copy, faces.side_of_cell(slot) != facet.is_mirrored())
            })
        };
        let exterior = mesh.exterior.iter().map(|&face| mesh.shapes().slot(face));
        let mut uses = vec![0u32; mesh.topology.n_vertices];
        for face in exterior.clone().map(|slot| faces.written(slot)) {
            face.corners().iter().for_each(|&vertex| uses[vertex as usize] += 1);
        }
        let listed = |slot| {
            let face = faces.written(slot);
            face.corners().iter().min_by_key(|&&vertex| uses[vertex as usize]).map(|&v| (v, slot))
        };
        Self {
            mesh,
            faces,
            facets: facets.par_iter().map(slot_of).collect(),
            exterior: ascending(exterior.filter_map(listed).collect()),
            coarse: mesh.hanging_faces().iter().map(|piece| (piece.fine, piece.coarse)).collect(),
        }
    }

    /// How many facets are no face of any cell.
    pub fn n_stray_facets(&self) -> usize {
        self.facets.iter().filter(|slot| slot.is_none()).count()
    }

    /// `None` for a group that covers no face.
    pub fn boundary(&self, group: FaceGroup) -> Option<Boundary> {
        let slots =
            ascending(group.members.into_iter().flat_map(|part| self.slots(part)).collect());
        let is_listed = |slot: &u32| slots.binary_search(slot).is_ok();
        let is_repeat = |&slot: &u32| {
            let owner = self.faces.owners()[slot as usize];
            let is_second = owner != slot && is_listed(&owner);
            is_second && inspect::faces_touch(&self.mesh.maps, self.faces, [owner, slot])
                || self.coarse.get(&slot).is_some_and(is_listed)
        };
        let once = slots.iter().filter(|slot| !is_repeat(slot));
        let faces: Vec<_> = once.map(|&slot| self.faces.face(slot)).collect();
        (!faces.is_empty()).then_some(Boundary { id: group.id, name: group.name, faces })
    }

    fn slots(&self, members: FaceMembers) -> Vec<u32> {
        match members {
            FaceMembers::Facets(facets) => {
                facets.into_iter().filter_map(|facet| *self.facets.get(facet as usize)?).collect()
            }
            FaceMembers::Vertices(vertices) => {
                let set: HashSet<_> = vertices.into_iter().collect();
                let starting_at = |&vertex: &u32| {
                    let from = self.exterior.partition_point(|entry| entry.0 < vertex);
                    self.exterior[from..].iter().take_while(move |entry| entry.0 == vertex)
                };
                let is_covered = |&slot: &u32| {
                    self.faces.written(slot).corners().iter().all(|v| set.contains(v))
                };
                set.iter().flat_map(starting_at).map(|entry| entry.1).filter(is_covered).collect()
            }
            FaceMembers::Cells(cells) => {
                let shapes = self.mesh.shapes();
                let faces = cells.into_iter().flat_map(|cell| shapes.faces_of(cell as usize));
                let is_exterior = |face: &_| self.mesh.exterior.binary_search(face).is_ok();
                faces.filter(is_exterior).map(|face| shapes.slot(face)).collect()
            }
        }
    }
}
