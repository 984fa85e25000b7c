//! Groups that can be held but not loaded: edges, points, and what node sets have beside faces.

use std::cell::LazyCell;

use foldhash::{HashMap, HashSet};

use super::CellShapes;
use super::entities::Entities;
use super::{CellPart, Face, Mesh, ascending};
use crate::element::{Patch, ReferenceCell, SubEntity};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SupportKind {
    Edges,
    Points,
    /// What a node set covers beside its exterior faces, which are the boundary of the same name.
    NodeSet,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Support {
    pub id: Option<u32>,
    pub name: Option<String>,
    pub kind: SupportKind,
    /// Ascending. One that cells share is listed for only one of them.
    pub parts: Vec<CellPart>,
    /// How many members are no part of a cell, and so cannot be held.
    pub n_loose: usize,
}

impl Support {
    /// Only a node set has any.
    pub fn inner_faces(&self, shapes: &CellShapes) -> impl Iterator<Item = Face> {
        self.parts.iter().filter_map(move |part| part.as_face(shapes))
    }
}

/// A support as a file gives it.
#[derive(Debug)]
pub struct SupportGroup {
    pub id: Option<u32>,
    pub name: Option<String>,
    pub members: SupportMembers,
}

#[derive(Debug)]
pub enum SupportMembers {
    /// The vertices at the ends of each.
    Edges(Vec<[u32; 2]>),
    Points(Vec<u32>),
    /// Every vertex, edge, face and cell that has only these vertices. Numbers that are no cell's
    /// corner are passed over. `n_loose` counts the set's nodes that lie on none of those parts.
    Nodes {
        vertices: Vec<u32>,
        n_loose: usize,
    },
}

/// Leaves out the groups that are empty.
pub(super) fn find(mesh: &Mesh, groups: Vec<SupportGroup>) -> Vec<Support> {
    let points = LazyCell::new(|| Entities::new(&mesh.topology, 0));
    let edges = LazyCell::new(|| Entities::new(&mesh.topology, 1));
    let support = |SupportGroup { id, name, members }| {
        let (kind, (parts, n_loose)) = match members {
            SupportMembers::Edges(ends) => (SupportKind::Edges, matching(&edges, ends)),
            SupportMembers::Points(vertices) => {
                let singles = vertices.into_iter().map(|vertex| [vertex]);
                (SupportKind::Points, matching(&points, singles))
            }
            SupportMembers::Nodes { vertices, n_loose } => {
                (SupportKind::NodeSet, (covered_beside_faces(mesh, &points, vertices), n_loose))
            }
        };
        (parts.len() + n_loose > 0).then_some(Support { id, name, kind, parts, n_loose })
    };
    groups.into_iter().filter_map(support).collect()
}

/// The parts with these vertices, and how many there are none for.
fn matching<const N: usize>(
    entities: &Entities,
    members: impl IntoIterator<Item = [u32; N]>,
) -> (Vec<CellPart>, usize) {
    let (mut parts, mut n_loose) = (Vec::new(), 0);
    for key in ascending(members.into_iter().map(|member| Patch::new(member).key()).collect()) {
        // Of periodic copies, the one that the file means.
        match entities.find(key).iter().min_by_key(|&&slot| entities.written(slot).key() != key) {
            Some(&slot) => parts.push(entities.part(slot)),
            None => n_loose += 1,
        }
    }
    (ascending(parts), n_loose)
}

/// The largest parts that have only these vertices, less the exterior faces.
fn covered_beside_faces(mesh: &Mesh, points: &Entities, vertices: Vec<u32>) -> Vec<CellPart> {
    let (topology, shapes) = (&mesh.topology, mesh.shapes());
    let set: HashSet<_> = vertices.into_iter().collect();
    let slots = set.iter().flat_map(|&vertex| points.find(Patch::new([vertex])));
    let mut largest = Vec::new();
    for cell in ascending(slots.map(|&slot| points.part(slot).cell).collect()) {
        let corners = topology.cell(cell as usize).iter().enumerate();
        let in_set: usize = corners.map(|(k, vertex)| usize::from(set.contains(vertex)) << k).sum();
        let parts = largest_within(shapes.of(cell as usize), in_set).into_iter();
        largest.extend(parts.map(|local| CellPart { cell, local }));
    }
    let key = |part| topology.patch(part).key();
    let is_cell = |part: &CellPart| part.dim() == shapes.dim();
    let shared = largest.iter().rev().filter(|part| !is_cell(part));
    let mut shared: HashMap<_, _> = shared.map(|&part| (key(part), part)).collect();
    if !shared.is_empty() {
        for &part in &largest {
            for inner in part.closure(shapes).filter(|&inner| inner != part) {
                shared.remove(&key(inner));
            }
        }
    }
    let is_exterior = |part: &CellPart| {
        part.as_face(shapes).is_some_and(|face| mesh.exterior.binary_search(&face).is_ok())
    };
    largest.retain(is_cell);
    largest.extend(shared.into_values().filter(|part| !is_exterior(part)));
    ascending(largest)
}

/// The parts of a cell that have only the corners whose bits are set, and lie in no other such.
fn largest_within(reference: ReferenceCell, corners: usize) -> Vec<SubEntity> {
    let is_covered = |part: &SubEntity| part.corner_bits() & !corners == 0;
    if is_covered(&reference.whole()) {
        return vec![reference.whole()];
    }
    let covered = reference.all_parts().filter(is_covered);
    let can_grow =
        |part: SubEntity| covered.clone().any(|wider| wider != part && wider.contains(part));
    covered.clone().filter(|&part| !can_grow(part)).collect()
}
