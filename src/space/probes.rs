//! Finds where the diagonal of `C^T A C` needs more than the cells' own diagonals.

use rayon::prelude::*;

use super::Constraints;
use crate::backend::VectorLayout;
use crate::mesh::Numbering;

/// An unknown on which several entries of one cell depend. That cell adds `c^T A c` to the
/// unknown's diagonal entry, with `c` these weights, which takes off-diagonal entries of `A`.
pub struct Probe {
    pub cell: u32,
    pub unknown: u32,
    /// `(component, node within the cell, weight)`
    pub weights: Vec<(u16, u16, f64)>,
}

/// The probes in the order of their cells, or `None` if they hold more than `max_weights`.
pub fn find_probes(
    numbering: &Numbering,
    layout: VectorLayout,
    constraints: &Constraints,
    repeated_nodes: bool,
    max_weights: usize,
) -> Option<Vec<Probe>> {
    let tied = constraints.tied_nodes(layout);
    let entangled = |&cell: &usize| {
        repeated_nodes || numbering.cell(cell).iter().any(|&node| tied[node as usize])
    };
    let cells: Vec<_> = (0..numbering.n_cells()).into_par_iter().filter(entangled).collect();
    let entries = |cell| {
        let nodes = numbering.cell(cell).iter().enumerate();
        nodes.flat_map(move |(local, &node)| {
            (0..layout.components).map(move |c| (c as u16, local as u16, layout.entry(node, c)))
        })
    };
    let row_length = |entry| Some(constraints.matrix.entries(constraints.find(entry)?).len());
    let count = |&cell| entries(cell).filter_map(|(.., entry)| row_length(entry)).sum::<usize>();
    if cells.par_iter().map(count).sum::<usize>() > max_weights {
        return None;
    }
    let probes_of = |cell: usize| {
        let mut uses = Vec::new();
        for (component, local, entry) in entries(cell) {
            let depends = |(unknown, weight)| (unknown, (component, local, weight));
            match constraints.find(entry) {
                Some(row) => uses.extend(constraints.matrix.entries(row).map(depends)),
                None => uses.push(depends((entry, 1.0))),
            }
        }
        uses.sort_by_key(|(unknown, _)| *unknown);
        let shared = uses.chunk_by(|a, b| a.0 == b.0).filter(|same| same.len() > 1);
        let probe = |same: &[(u32, _)]| Probe {
            cell: cell as u32,
            unknown: same[0].0,
            weights: same.iter().map(|(_, weight)| *weight).collect(),
        };
        shared.map(probe).collect::<Vec<_>>()
    };
    Some(cells.into_par_iter().flat_map_iter(probes_of).collect())
}
