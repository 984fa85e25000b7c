//! Finds cells that touch or overlap without sharing their nodes.

use rayon::prelude::*;

use super::locate::Locator;
use super::parallel;
use super::topology::Topology;
use super::{
    DisjointSets, Face, GeometryClass, Mesh, face_sample_width, find_inverted, sample_faces,
};
use crate::element::Quadrature;
use crate::element::{Point, dot, padded};

/// A gap below this share of a cell's shortest edge is none.
const NO_GAP: f64 = 1e-4;
/// Faces whose normals have a lesser cosine look at each other.
const OPPOSED: f64 = -0.5;
/// Keeps a search short even if all cells lie in one place.
const MAX_CANDIDATES: usize = 64;

/// A warning if an exterior face lies against or inside another cell.
pub(super) fn warning(mesh: &Mesh, bodies: &[u32]) -> Option<String> {
    let (maps, dim, faces) = (&mesh.maps, mesh.dim(), &mesh.exterior);
    let is_one_body = mesh.is_connected;
    // One body can reach into itself only through its skin.
    let mut cells: Vec<_> = if is_one_body {
        faces.iter().map(|face| face.cell).collect()
    } else {
        (0..bodies.len() as u32).collect()
    };
    cells.dedup();
    let locator = Locator::new(maps, cells);
    let middle = Quadrature::gauss(1);
    let (centres, _) = sample_faces(maps, faces, &middle);
    let centre = |face: usize| padded(&centres[face * face_sample_width(dim)..][..dim]);
    let normal = |face: usize| padded(&centres[face * face_sample_width(dim) + dim..][..dim]);

    let contact = |(index, &face): (usize, &Face)| {
        let own = face.cell as usize;
        let is_foreign = |cell: u32| bodies[cell as usize] != bodies[own];
        let looks_back = |cell: u32| {
            let first = faces.partition_point(|face| face.cell < cell);
            let mut sides = (first..faces.len()).take_while(|&side| faces[side].cell == cell);
            cell != face.cell && sides.any(|side| dot(normal(side), normal(index)) < OPPOSED)
        };
        let holder = |point: Point, is_suspect: &dyn Fn(u32) -> bool| {
            let mut candidates = locator.candidates(point).take(MAX_CANDIDATES);
            let other = candidates.find(|&cell| is_suspect(cell) && locator.holds(cell, point))?;
            Some((own, other as usize, point))
        };
        let gap = NO_GAP * maps.edge_lengths(own).fold(f64::INFINITY, f64::min);
        let in_front = std::array::from_fn(|d| centre(index)[d] + gap * normal(index)[d]);
        // On a curved joint the centres lie in the gaps between the chords, and the corners do not.
        let corners = mesh.shapes().of(own).side(face.side).corners().filter(|_| !is_one_body);
        let mut corners = corners.map(|corner| maps.corner(own, corner));
        holder(in_front, &|cell| is_foreign(cell) || looks_back(cell))
            .or_else(|| corners.find_map(|corner| holder(corner, &is_foreign)))
    };
    let (cell, other, point) = faces.par_iter().enumerate().find_map_first(contact)?;
    let (fault, remedy) = if bodies[cell] == bodies[other] {
        // A fold overlaps too, and a set-up tells of that.
        if find_inverted(maps, GeometryClass::of(maps), &middle).is_some() {
            return None;
        }
        ("has faces that do not conform", "mesh both sides with the same nodes")
    } else {
        ("has bodies that share no nodes", "join them in the mesher (in Gmsh, fragment them)")
    };
    Some(format!(
        "the mesh {fault}: {} and {} touch or overlap near {:.4?}, and are not joined. Nothing \
         passes between them; {remedy} unless that is meant",
        mesh.names.of(cell),
        mesh.names.of(other),
        &point[..dim]
    ))
}

/// For each cell, a number that it shares with those that vertices connect it to.
pub(super) fn bodies(topology: &Topology) -> Vec<u32> {
    let sets = DisjointSets::of_rows(topology.n_vertices, &topology.corners, &topology.spans);
    parallel::indices(topology.n_cells()).map(|cell| sets.root(topology.cell(cell)[0])).collect()
}
