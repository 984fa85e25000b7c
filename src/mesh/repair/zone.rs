//! The nodes that one attempt may move, and the cells that have them.

use foldhash::HashMap;

use super::Surroundings;
use crate::element::{Patch, Point, SubEntity, padded};
use crate::mesh::inspect::are_apart;
use crate::mesh::{Face, Mesh};

/// Names a node alike for all its cells, with no numbering of the mesh.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum NodeKey {
    /// The vertices of the vertex, edge or face that it is inside, and its place there.
    Shared(Patch, usize),
    /// A cell, and its node.
    Own(u32, usize),
}

pub struct FreeNode {
    pub key: NodeKey,
    pub is_on_surface: bool,
}

/// One of a cell's nodes that may move.
#[derive(Clone, Copy)]
pub struct Slot {
    pub in_cell: usize,
    /// Among [`Zone::nodes`].
    pub in_zone: usize,
}

pub struct Member {
    pub cell: u32,
    pub free: Vec<Slot>,
}

pub struct Zone {
    /// The first of the core is first.
    pub cells: Vec<Member>,
    pub nodes: Vec<FreeNode>,
}

/// From the most freedom to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Inside,
    Surface,
    Pinned,
}

/// What the cells at a node have told of it so far.
struct Sighting {
    first_cell: u32,
    is_in_core: bool,
    position: Point,
    place: Place,
}

impl Zone {
    /// Frees the nodes of the `core` cells, as far as they may move.
    pub fn new(surroundings: &Surroundings, core: &[u32], frees_surfaces: bool) -> Self {
        let maps = &surroundings.mesh.maps;
        let mut sightings = HashMap::<NodeKey, Sighting>::default();
        let mut keys_of_cells = Vec::new();
        for (rank, cell) in surroundings.with_neighbours(core).into_iter().enumerate() {
            let is_in_core = rank < core.len();
            let keys = node_keys(surroundings.mesh, cell);
            let nodes = maps.cell(cell as usize);
            let positions = nodes.chunks(maps.dim()).map(padded);
            for ((&key, place), position) in
                keys.iter().zip(places(surroundings, cell)).zip(positions)
            {
                let first = Sighting { first_cell: cell, is_in_core, position, place };
                let seen = sightings.entry(key).or_insert(first);
                seen.place = seen.place.max(place);
                if !surroundings.have_same_regions(cell, seen.first_cell) {
                    seen.place = seen.place.max(Place::Surface);
                }
                // A periodic mesh may give both sides of a seam the same vertices.
                if are_apart(maps, cell as usize, seen.position, position) {
                    seen.place = Place::Pinned;
                }
            }
            keys_of_cells.push((cell, keys));
        }

        let mut zone = Self { cells: Vec::new(), nodes: Vec::new() };
        let mut numbers = HashMap::default();
        for (cell, keys) in keys_of_cells {
            let mut free = Vec::new();
            for (in_cell, key) in keys.into_iter().enumerate() {
                let seen = &sightings[&key];
                if seen.may_move(key, frees_surfaces) {
                    let in_zone = *numbers.entry(key).or_insert_with(|| {
                        zone.nodes
                            .push(FreeNode { key, is_on_surface: seen.place == Place::Surface });
                        zone.nodes.len() - 1
                    });
                    free.push(Slot { in_cell, in_zone });
                }
            }
            if cell == core[0] || !free.is_empty() {
                zone.cells.push(Member { cell, free });
            }
        }
        zone
    }
}

impl Sighting {
    fn may_move(&self, key: NodeKey, frees_surfaces: bool) -> bool {
        let is_corner = matches!(key, NodeKey::Shared(part, _) if part.dim() == 0);
        match self.place {
            Place::Inside => self.is_in_core,
            Place::Surface => self.is_in_core && frees_surfaces && !is_corner,
            Place::Pinned => false,
        }
    }
}

/// The vertices, edges and faces of a cell, from the faces down.
fn outer_parts(mesh: &Mesh, cell: u32) -> impl Iterator<Item = SubEntity> {
    let reference = mesh.shapes().of(cell as usize);
    (0..mesh.dim()).rev().flat_map(move |dim| reference.parts(dim)).copied()
}

fn node_keys(mesh: &Mesh, cell: u32) -> Vec<NodeKey> {
    let element = &mesh.maps.elements()[cell as usize];
    let mut keys: Vec<_> = (0..element.n_nodes()).map(|node| NodeKey::Own(cell, node)).collect();
    // The least part that has a node names it last.
    for part in outer_parts(mesh, cell) {
        let vertices = part.patch().pick(mesh.topology.cell(cell as usize));
        let agreed = vertices.standard_order().pick(part.patch().corners());
        for (place, node) in element.nodes_between(agreed).into_iter().enumerate() {
            keys[node] = NodeKey::Shared(vertices.key(), place);
        }
    }
    keys
}

/// Where each of a cell's nodes lies, as far as this cell can tell.
fn places(surroundings: &Surroundings, cell: u32) -> Vec<Place> {
    let mesh = surroundings.mesh;
    let element = &mesh.maps.elements()[cell as usize];
    let mut places = vec![Place::Inside; element.n_nodes()];
    for part in outer_parts(mesh, cell) {
        let vertices = part.patch().pick(mesh.topology.cell(cell as usize));
        let place = match element.reference().side_number(part) {
            Some(side) if mesh.exterior.binary_search(&Face { cell, side }).is_ok() => {
                Place::Surface
            }
            // Across it is a seam, or a face of another size.
            Some(_) if !surroundings.is_shared(cell, vertices) => Place::Pinned,
            _ if surroundings.is_in_a_group(vertices.key()) => Place::Surface,
            _ => continue,
        };
        element.nodes_on(part).into_iter().for_each(|node| places[node] = places[node].max(place));
    }
    places
}
