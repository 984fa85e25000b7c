//! Pairs the nodes across periodic seams, and sorts the pairs by the motion between them.

use foldhash::HashMap;

use super::entities::Entities;
use super::inspect::are_apart;
use crate::element::{Point, cross, difference, dot, length};

use super::{Mesh, Numbering, ascending};

/// The rows of a rotation, each followed by a shift.
type Isometry = [[f64; 4]; 3];

const AXES: [Point; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
/// Keeps the search short where every face has a motion of its own.
const MOTIONS_TRIED: usize = 64;

/// Nodes that are periodic copies of others.
pub struct NodeLink {
    /// Takes each original to its copy. Faces that differ in shape have none.
    pub motion: Option<Isometry>,
    /// `[copy, original]`
    pub pairs: Vec<[u32; 2]>,
}

pub(super) fn find(mesh: &Mesh, numbering: &Numbering, positions: &[Point]) -> Vec<NodeLink> {
    if !mesh.wraps {
        return Vec::new();
    }
    let (maps, faces) = (&mesh.maps, Entities::faces(&mesh.topology));
    let mut known = HashMap::default();
    let mut list_nodes = |slot: u32, nodes: &mut Vec<u32>| {
        let cell = faces.face(slot).cell as usize;
        let (element, cell) = (&maps.elements()[cell], numbering.cell(cell));
        let corners = faces.standard_corners(slot);
        let key = (element.reference().figure(), corners);
        let locals = known.entry(key).or_insert_with(|| element.nodes_between(corners));
        nodes.clear();
        nodes.extend(locals.iter().map(|&local| cell[local]));
    };
    let position = |node: u32| positions[node as usize];
    let (mut links, mut here, mut there) = (Vec::<NodeLink>::new(), Vec::new(), Vec::new());
    for slots in faces.groups().filter(|slots| slots.len() == 2) {
        list_nodes(slots[0], &mut there);
        list_nodes(slots[1], &mut here);
        if here == there {
            continue;
        }
        let cell = faces.face(slots[0]).cell as usize;
        let fits = |motion: &Isometry, [copies, originals]: [&[u32]; 2]| {
            copies.iter().zip(originals).all(|(&copy, &original)| {
                let moved =
                    motion.map(|[x, y, z, shift]| dot([x, y, z], position(original)) + shift);
                moved.iter().all(|x| x.is_finite()) && !are_apart(maps, cell, moved, position(copy))
            })
        };
        let sides = [&here[..], &there[..]];
        let known = links.iter().enumerate().rev().take(MOTIONS_TRIED).find_map(|(i, link)| {
            let motion = link.motion.as_ref()?;
            Some((i, [sides, [sides[1], sides[0]]].into_iter().find(|&sides| fits(motion, sides))?))
        });
        let (link, [copies, originals]) = known.unwrap_or_else(|| {
            let origins = sides.map(|nodes| position(nodes[0]));
            let turned = (maps.dim() > 1).then(|| {
                let frames = sides.map(|nodes| {
                    let chord = |to: usize| difference(position(nodes[to]), position(nodes[0]));
                    let (edge, diagonal) = (chord(maps.degree()), chord(nodes.len() - 1));
                    frame(edge, if maps.dim() == 3 { cross(edge, diagonal) } else { AXES[2] })
                });
                motion_between(origins, frames)
            });
            let mut motions = [motion_between(origins, [AXES; 2])].into_iter().chain(turned);
            let motion = motions.find(|motion| fits(motion, sides));
            links.push(NodeLink { motion, pairs: Vec::new() });
            (links.len() - 1, sides)
        });
        links[link].pairs.extend(copies.iter().zip(originals).map(|(&copy, &of)| [copy, of]));
    }
    links.into_iter().map(|link| NodeLink { pairs: ascending(link.pairs), ..link }).collect()
}

fn frame(along: Point, normal: Point) -> [Point; 3] {
    [along, cross(normal, along), normal].map(|axis| axis.map(|x| x / length(axis)))
}

/// Takes the second origin and frame to the first.
fn motion_between(origins: [Point; 2], [to, from]: [[Point; 3]; 2]) -> Isometry {
    std::array::from_fn(|row| {
        let [x, y, z] = [0, 1, 2].map(|column| (0..3).map(|k| to[k][row] * from[k][column]).sum());
        [x, y, z, origins[0][row] - dot([x, y, z], origins[1])]
    })
}
