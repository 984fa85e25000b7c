//! Turns mirrored cells round.

use rayon::prelude::*;

use super::CellMaps;
use super::entities::Entities;
use super::points::{ShapeValues, determinant};
use super::topology::Topology;

/// Makes neighbours agree in handedness, and each connected body right-handed as a whole. A cell
/// that is inside out because the mesh is tangled stays so: turning it would hide the fold.
pub(super) fn turn_mirrored_cells(maps: &mut CellMaps, topology: &mut Topology) {
    let at_centre = ShapeValues::new(&maps.reference_nodes(), &[0.5; 3][..maps.dim]);
    let volume = |cell| determinant(at_centre.evaluate(maps, cell).1);
    let volumes: Vec<_> = (0..maps.n_cells()).into_par_iter().map(volume).collect();
    if !volumes.iter().any(|&volume| volume < 0.0) {
        return;
    }
    let mirrored = find_mirrored(topology, &volumes);
    let (dim, n) = (maps.dim, maps.degree + 1);
    let cell_len = maps.cell(0).len();
    let cells = maps.nodes.chunks_mut(cell_len).zip(topology.corners.chunks_mut(1 << dim));
    for ((nodes, corners), _) in cells.zip(mirrored).filter(|(_, mirrored)| *mirrored) {
        corners.chunks_mut(2).for_each(<[u32]>::reverse);
        nodes.chunks_mut(n * dim).for_each(<[f64]>::reverse);
        nodes.chunks_mut(dim).for_each(<[f64]>::reverse);
    }
}

fn find_mirrored(topology: &Topology, volumes: &[f64]) -> Vec<bool> {
    let faces = Entities::faces(topology);
    let n_sides = faces.parts.len();
    let mut opposite: Vec<_> = (0..faces.owners.len() as u32).collect();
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
            for slot in (cell * n_sides..(cell + 1) * n_sides).map(|slot| slot as u32) {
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
