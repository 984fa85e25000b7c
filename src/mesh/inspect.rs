//! Compares where the cells put their vertices with how they are numbered.

use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::entities::Entities;
use super::{CellMaps, Mesh, PointCloud, parallel};
use crate::element::{Patch, Point, difference, length};

/// Vertices within this share of their cells' shortest edge coincide.
const COINCIDENT: f64 = 1e-5;
/// Copies of a vertex that lie this share of a cell apart are the two sides of a seam.
const APART: f64 = 1e-4;

/// Whether two cells put one vertex in different places.
pub(super) fn vertices_wrap(mesh: &Mesh) -> bool {
    let (maps, spans) = (&mesh.maps, &mesh.topology.spans);
    let corners = &mesh.topology.corners;
    if maps.vertices_under(corners).is_some() {
        return false;
    }
    let first_uses = parallel::atomics(u32::MAX, mesh.topology.n_vertices);
    let first_use = |index: usize| &first_uses[corners[index] as usize];
    parallel::indices(corners.len())
        .for_each(|index| parallel::lower(first_use(index), index as u32));
    let position = |(cell, corner): (usize, usize)| maps.corner(cell, corner as u32);
    parallel::indices(corners.len()).any(|index| {
        let own = spans.locate(index);
        let first = spans.locate(first_use(index).load(Relaxed) as usize);
        own != first && are_apart(maps, own.0, position(own), position(first))
    })
}

/// Whether some face is more than a shifted copy of the one across from it.
pub(super) fn seams_rotate(mesh: &Mesh, faces: &Entities) -> bool {
    let maps = &mesh.maps;
    let corners = |slot: u32, corners: Patch| -> Vec<Point> {
        let cell = faces.face(slot).cell as usize;
        corners.corners().iter().map(|&corner| maps.corner(cell, corner)).collect()
    };
    let turns = |slot: u32, here: Vec<Point>, there: Vec<Point>| {
        let shift = |i: usize| difference(here[i], there[i]);
        let size = length(difference(here[0], here[here.len() - 1]));
        let noise = 1e3 * maps.rounding(faces.face(slot).cell as usize);
        (1..here.len()).any(|i| length(difference(shift(i), shift(0))) > APART * size + noise)
    };
    let standard = |slot| corners(slot, faces.standard_corners(slot));
    let mut shared = faces.groups().filter(|slots| slots.len() == 2);
    let mut hanging = mesh.hanging_faces().iter();
    shared.any(|slots| turns(slots[0], standard(slots[0]), standard(slots[1])))
        || hanging.any(|piece| {
            let face = faces.face(piece.coarse);
            let element = &maps.elements()[face.cell as usize];
            let reference = element.reference();
            let side = reference.side(face.side).patch();
            let on_coarse = (0..side.corners().len() as u32).map(|corner| {
                let (from, size) = (piece.window.from, piece.window.size);
                let along = |d: usize| from[d] + side.reference().corner(corner)[d] * size[d];
                let place = reference.place_on(side, [along(0), along(1), 0.0]);
                maps.evaluate(face.cell as usize, &element.at(place)).0
            });
            turns(piece.coarse, corners(piece.fine, piece.fine_corners), on_coarse.collect())
        })
}

/// Whether two cells meet at a face, and do not merely share it across a seam.
pub(super) fn faces_touch(maps: &CellMaps, faces: &Entities, slots: [u32; 2]) -> bool {
    let [here, there] =
        slots.map(|slot| (faces.face(slot).cell as usize, faces.standard_corners(slot)));
    here.1
        .corners()
        .iter()
        .zip(there.1.corners())
        .all(|(&a, &b)| !are_apart(maps, here.0, maps.corner(here.0, a), maps.corner(there.0, b)))
}

pub(super) fn are_apart(maps: &CellMaps, cell: usize, a: Point, b: Point) -> bool {
    let size = || maps.edge_lengths(cell).fold(0.0, f64::max);
    let gap = length(difference(a, b));
    // Most copies differ by rounding at most, which is told without a look at the cell.
    gap > 64.0 * f64::EPSILON * length(a) && gap > APART * size() + 1e3 * maps.rounding(cell)
}

/// A warning if different vertices of the exterior lie in one place.
pub(super) fn unmerged_vertices(mesh: &Mesh) -> Option<String> {
    let maps = &mesh.maps;

    let mut seen = vec![false; mesh.topology.n_vertices];
    let mut corners = Vec::new();
    for face in &mesh.exterior {
        let cell = face.cell as usize;
        for corner in mesh.shapes().of(cell).side(face.side).corners() {
            let vertex = mesh.topology.cell(cell)[corner as usize];
            if !std::mem::replace(&mut seen[vertex as usize], true) {
                corners.push((cell, corner));
            }
        }
    }
    let describe = |&(cell, corner): &(usize, u32)| {
        (
            maps.corner(cell, corner),
            COINCIDENT * maps.edge_lengths(cell).fold(f64::INFINITY, f64::min),
        )
    };
    let (positions, reaches): (Vec<_>, Vec<_>) = corners.par_iter().map(describe).unzip();
    let cloud = PointCloud::new(&positions);
    let twins = (0..positions.len()).into_par_iter().filter(|&i| {
        cloud.near(positions[i], reaches[i]).any(|(j, gap)| j < i && gap <= reaches[j])
    });
    let twins: Vec<_> = twins.collect();
    let position = positions[*twins.first()?];
    Some(format!(
        "{} nodes coincide with others and are not merged, such as at {:?}. The cells are not \
         joined there; merge the nodes in the mesher unless this is a crack",
        twins.len(),
        &position[..maps.dim()]
    ))
}
