//! The nodes that one attempt may move, and the cells that have them.

use foldhash::HashMap;

use super::Surroundings;
use crate::element::{Patch, Point, SubEntity, cross, difference, dot, length, padded};
use crate::mesh::inspect::are_apart;
use crate::mesh::{Face, Mesh};

/// A face is flat, and two are in one plane, if they tilt by no more than this angle.
const MAX_TILT: f64 = 1e-9;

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
    pub place: Footing,
}

impl FreeNode {
    /// The part of a vector along which the node may move.
    pub fn allowed(&self, vector: Point) -> Point {
        let Footing::Flat { normal, .. } = self.place else { return vector };
        let across = dot(vector, normal);
        difference(vector, normal.map(|x| across * x))
    }
}

/// One of a cell's nodes that may move.
#[derive(Clone, Copy)]
pub struct NodeSeat {
    pub in_cell: usize,
    /// Among [`Zone::nodes`].
    pub in_zone: usize,
}

pub struct Member {
    pub cell: u32,
    pub free: Vec<NodeSeat>,
}

pub struct Zone {
    /// The first of the core is first.
    pub cells: Vec<Member>,
    pub nodes: Vec<FreeNode>,
}

/// From the most freedom to the least.
#[derive(Clone, Copy, PartialEq)]
pub enum Footing {
    Inside,
    /// Amid exterior faces of one plane and the same groups, so that a slide changes no shape.
    Flat {
        normal: Point,
        groups: Option<u64>,
    },
    /// Elsewhere on the exterior, on a group of faces or edges, or between regions.
    Surface,
    Pinned,
}

impl Footing {
    /// That of a node which is in both.
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Inside, place) | (place, Self::Inside) => place,
            (Self::Pinned, _) | (_, Self::Pinned) => Self::Pinned,
            (Self::Flat { normal: a, groups: of_a }, Self::Flat { normal: b, groups: of_b })
                if of_a == of_b && length(cross(a, b)) <= MAX_TILT =>
            {
                self
            }
            _ => Self::Surface,
        }
    }
}

/// What the cells at a node have told of it so far.
struct Sighting {
    first_cell: u32,
    is_in_core: bool,
    position: Point,
    place: Footing,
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
                seen.place = seen.place.and(place);
                if !surroundings.have_same_regions(cell, seen.first_cell) {
                    seen.place = seen.place.and(Footing::Surface);
                }
                // A periodic mesh may give both sides of a seam the same vertices.
                if are_apart(maps, cell as usize, seen.position, position) {
                    seen.place = Footing::Pinned;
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
                        zone.nodes.push(FreeNode { key, place: seen.place });
                        zone.nodes.len() - 1
                    });
                    free.push(NodeSeat { in_cell, in_zone });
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
            Footing::Inside => self.is_in_core,
            Footing::Flat { .. } => self.is_in_core && !is_corner,
            Footing::Surface => self.is_in_core && frees_surfaces && !is_corner,
            Footing::Pinned => false,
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
fn places(surroundings: &Surroundings, cell: u32) -> Vec<Footing> {
    let mesh = surroundings.mesh;
    let element = &mesh.maps.elements()[cell as usize];
    let mut places = vec![Footing::Inside; element.n_nodes()];
    for part in outer_parts(mesh, cell) {
        let vertices = part.patch().pick(mesh.topology.cell(cell as usize));
        let groups = surroundings.groups_of(vertices.key());
        let place = match element.reference().side_number(part) {
            Some(side) if mesh.exterior.binary_search(&Face { cell, side }).is_ok() => {
                let flat = |normal| Footing::Flat { normal, groups };
                normal_if_flat(mesh, cell, part).map_or(Footing::Surface, flat)
            }
            // Across it is a seam, or a face of another size.
            Some(_) if !surroundings.is_shared(cell, vertices) => Footing::Pinned,
            _ if groups.is_some() => Footing::Surface,
            _ => continue,
        };
        element.nodes_on(part).into_iter().for_each(|node| places[node] = places[node].and(place));
    }
    places
}

/// The unit normal of a cell's side, if all its nodes are in one plane, or in 2D on one line.
fn normal_if_flat(mesh: &Mesh, cell: u32, side: SubEntity) -> Option<Point> {
    let (cell, dim) = (cell as usize, mesh.dim());
    let patch = side.patch();
    let corner = |k: usize| mesh.maps.corner(cell, patch.corners()[k]);
    let edge = |k| difference(corner(k), corner(0));
    let normal = match dim {
        3 => cross(edge(1), edge(2)),
        2 => cross(edge(1), [0.0, 0.0, 1.0]),
        _ => return None,
    };
    let normal = normal.map(|x| x / length(normal));
    let nodes = mesh.maps.cell(cell);
    let height =
        |node: usize| dot(normal, difference(padded(&nodes[node * dim..][..dim]), corner(0)));
    let mut on_side = mesh.maps.elements()[cell].nodes_on(side).into_iter();
    // The normal of a collapsed side is not a number, and fails this too.
    on_side.all(|node| height(node).abs() <= MAX_TILT * length(edge(1))).then_some(normal)
}
