//! Turns mirrored cells round.

use std::sync::Arc;

use rayon::prelude::*;

use super::CellMaps;
use super::entities::Entities;
use super::topology::Topology;
use crate::element::Element;
use crate::element::determinant;

/// Makes neighbours agree in handedness, and each connected body right-handed as a whole. A cell
/// that is inside out because the mesh is tangled stays so: turning it would hide the fold.
pub(super) fn turn_mirrored_cells(maps: &mut CellMaps, topology: &mut Topology) {
    let at_centre = maps.elements().map(|element| element.at(element.reference().centre()));
    let volume = |cell| determinant(maps.evaluate(cell, &at_centre[cell]).1);
    let volumes: Vec<_> = (0..maps.n_cells()).into_par_iter().map(volume).collect();
    if !volumes.par_iter().any(|&volume| volume < 0.0) {
        return;
    }
    let mirrored = find_mirrored(topology, &volumes);
    let shares_vertices = maps.vertices_under(&topology.corners).is_some();
    let images = maps.elements().of_degree(1).map(Element::mirrored_nodes);
    topology.spans.for_each_row(
        &mut Arc::make_mut(&mut topology.corners)[..],
        |(), cell, corners| {
            if mirrored[cell] {
                reflect(corners, &images[cell], 1);
            }
        },
    );
    if shares_vertices {
        *maps = maps.with_corners(topology.corners.clone());
        return;
    }
    let images = maps.elements().map(Element::mirrored_nodes);
    *maps = CellMaps::from_fn(maps.elements().clone(), |(), cell, nodes| {
        nodes.copy_from_slice(&maps.cell(cell));
        if mirrored[cell] {
            reflect(nodes, &images[cell], maps.dim());
        }
    });
}

/// Swaps the `width` values of each node with those of its image.
fn reflect<T>(values: &mut [T], images: &[usize], width: usize) {
    for (node, &image) in images.iter().enumerate().filter(|&(node, &image)| node < image) {
        (0..width).for_each(|k| values.swap(node * width + k, image * width + k));
    }
}

fn find_mirrored(topology: &Topology, volumes: &[f64]) -> Vec<bool> {
    let faces = Entities::faces(topology);
    let n_sides = faces.stride;
    let mut opposite: Vec<_> = (0..faces.owners().len() as u32).collect();
    for slots in faces.groups() {
        if let [a, b] = *slots {
            (opposite[a as usize], opposite[b as usize]) = (b, a);
        }
    }
    let (mut mirrored, mut seen) = (vec![false; volumes.len()], vec![false; volumes.len()]);
    let mut body = Vec::new();
    for first in 0..volumes.len() {
        if std::mem::replace(&mut seen[first], true) {
            continue;
        }
        body.clear();
        body.push(first);
        let (mut next, mut volume) = (0, 0.0);
        while let Some(&cell) = body.get(next) {
            next += 1;
            volume += if mirrored[cell] { -volumes[cell] } else { volumes[cell] };
            for slot in topology.shapes.faces_of(cell).map(|face| topology.shapes.slot(face)) {
                let other = opposite[slot as usize];
                let neighbour = other as usize / n_sides;
                if !std::mem::replace(&mut seen[neighbour], true) {
                    let agree = faces.side_of_cell(slot) != faces.side_of_cell(other);
                    mirrored[neighbour] = mirrored[cell] == agree;
                    body.push(neighbour);
                }
            }
        }
        body.iter().for_each(|&cell| mirrored[cell] ^= volume < 0.0);
    }
    mirrored
}
