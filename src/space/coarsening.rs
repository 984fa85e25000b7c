//! A space of lower degree inside any numbering, with its constraints.
//!
//! Each coarse node stands for one fine node, at a place in the cell that stays the same however
//! the cell is turned. So cells that share an edge or a face share its coarse nodes too, and no
//! topology is needed.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::Constraints;
use crate::backend::{SparseRows, VectorLayout};
use crate::element::Element;
use crate::error::{Error, Result};
use crate::mesh::{Numbering, parallel};

pub struct CoarseSpace {
    pub element: Element,
    pub numbering: Numbering,
    pub constraints: Constraints,
}

/// Whether nodes ascend from end to end and are symmetric, as coarsening needs.
pub fn can_coarsen(element: &Element) -> bool {
    let nodes = element.line();
    let mirrored = nodes.iter().zip(nodes.iter().rev()).all(|(a, b)| (a + b - 1.0).abs() < 1e-9);
    nodes[0].abs() < 1e-9 && nodes.is_sorted() && mirrored
}

/// About half of `degree`; odd if that is, since a coarse middle node needs a fine one.
fn coarser(degree: usize) -> usize {
    match degree {
        3 => 1,
        _ if degree.is_multiple_of(2) => degree / 2,
        _ => degree.div_ceil(2) | 1,
    }
}

/// The fine nodes nearest to the coarse Gauss-Lobatto nodes.
fn representatives(fine: &[f64], coarse: &[f64]) -> Vec<usize> {
    let (p, q) = (fine.len() - 1, coarse.len() - 1);
    let mut picks = vec![p / 2; q + 1];
    let mut least = 0;
    for i in 0..q.div_ceil(2) {
        let most = if i == 0 { 0 } else { p.div_ceil(2) - (q.div_ceil(2) - i) };
        let distance = |k: &usize| (fine[*k] - coarse[i]).abs();
        picks[i] = (least..=most)
            .min_by(|a, b| distance(a).total_cmp(&distance(b)))
            .expect("room is left");
        (picks[q - i], least) = (p - picks[i], picks[i] + 1);
    }
    picks
}

pub fn coarsen(
    fine_element: &Element,
    fine: &Numbering,
    (layout, constraints): (VectorLayout, &Constraints),
    max_weights: usize,
) -> Result<CoarseSpace> {
    let mut element = fine_element.of_degree(coarser(fine_element.degree()));
    let picks = representatives(fine_element.line(), element.line());
    let locals = fine_element.picked_nodes(&picks);
    let numbers = parallel::atomics(0, fine.n_nodes + 1);
    let mut table = parallel::rows(fine.n_cells(), locals.len(), |cell, nodes| {
        for (node, &local) in nodes.iter_mut().zip(&locals) {
            *node = fine.cell(cell)[local];
            numbers[*node as usize].store(1, Relaxed);
        }
    });
    // A fine node is kept if the next one's number is higher.
    let mut numbers = parallel::into_plain(numbers);
    let n_nodes = parallel::sum_up(&mut numbers);
    table.par_iter_mut().for_each(|node| *node = numbers[*node as usize]);
    let numbering = Numbering { n_nodes, nodes_per_cell: locals.len(), table: table.into() };

    // A coarse row is its fine node's row, with the columns that are no coarse nodes interpolated.
    let (matrix, coarse_layout) = (&constraints.matrix, VectorLayout { n_nodes, ..layout });
    let coarse_entry = |entry| {
        let node = layout.node(entry) as usize;
        (numbers[node] < numbers[node + 1])
            .then(|| coarse_layout.entry(numbers[node], layout.component(entry)))
    };
    let kept_row = |i: usize| Some((i, coarse_entry(matrix.rows[i])?));
    let kept: Vec<_> = parallel::indices(matrix.rows.len()).filter_map(kept_row).collect();
    let columns = kept.par_iter().flat_map_iter(|&(i, _)| matrix.entries(i).map(|entry| entry.0));
    let between = columns.filter(|&column| coarse_entry(column).is_none());
    let places = find_places(fine, &between.map(|column| layout.node(column)).collect::<Vec<_>>());
    if !places.is_empty() {
        // The rows are exact only if the coarse nodes lie where the fine ones do.
        let line: Vec<_> = picks.iter().map(|&pick| fine_element.line()[pick]).collect();
        element = Element::new(element.reference(), &line);
    }
    let fine_nodes = fine_element.nodes();
    let tables: Vec<OnceLock<_>> = (0..fine.nodes_per_cell).map(|_| OnceLock::new()).collect();
    let expand = |entry: u32, weight: f64, row: &mut Vec<(u32, f64)>| match (
        coarse_entry(entry),
        places.get(&layout.node(entry)),
    ) {
        (Some(column), _) => row.push((column, weight)),
        (None, None) => (),
        (None, Some(&(cell, place))) => {
            let weights = tables[place].get_or_init(|| element.at(fine_nodes.get(place)));
            let shares = numbering.cell(cell).iter().copied().zip(weights.values());
            let column = |(node, share)| {
                (coarse_layout.entry(node, layout.component(entry)), weight * share)
            };
            row.extend(shares.filter(|(_, share)| *share != 0.0).map(column));
        }
    };
    let build = |keep: &(dyn Fn(u32) -> bool + Sync)| {
        let rows = SparseRows::gather(kept.len(), |rows, k| {
            let ((i, entry), mut row) = (kept[k], Vec::new());
            matrix.entries(i).for_each(|(column, weight)| expand(column, weight, &mut row));
            rows.push(entry, row.into_iter().filter(|entry| keep(entry.0)));
        });
        Constraints::new(&rows.into(), coarse_layout.n_entries(), max_weights)
    };
    let constraints = match build(&|_| true) {
        // Interpolation has closed a cycle. Any coarse space will do for a preconditioner.
        Err(Error::Invalid(_)) => {
            let constrained: HashSet<_> = kept.iter().map(|&(_, entry)| entry).collect();
            build(&|column| !constrained.contains(&column))?
        }
        outcome => outcome?,
    };
    Ok(CoarseSpace { element, numbering, constraints })
}

/// For each of some nodes, a cell that has it and its place there.
fn find_places(numbering: &Numbering, nodes: &[u32]) -> HashMap<u32, (usize, usize)> {
    if nodes.is_empty() {
        return HashMap::default();
    }
    let mut is_wanted = parallel::filled(false, numbering.n_nodes);
    nodes.iter().for_each(|&node| is_wanted[node as usize] = true);
    let uses =
        numbering.table.par_iter().enumerate().filter(|&(_, &node)| is_wanted[node as usize]);
    let place = |index| (index / numbering.nodes_per_cell, index % numbering.nodes_per_cell);
    // Backwards, so that the first use of a node is the one that stays.
    uses.collect::<Vec<_>>().into_iter().rev().map(|(index, &node)| (node, place(index))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::Quadrature;

    #[test]
    fn representatives_ascend_and_are_symmetric() {
        for degree in 2..=crate::element::MAX_DEGREE {
            let nodes = |degree: usize| Quadrature::lobatto(degree + 1).points;
            let picks = representatives(&nodes(degree), &nodes(coarser(degree)));
            assert!(picks[0] == 0 && picks.len() <= degree && picks.is_sorted_by(|a, b| a < b));
            assert!(
                picks.iter().zip(picks.iter().rev()).all(|(a, b)| a + b == degree),
                "{picks:?}"
            );
        }
    }
}
