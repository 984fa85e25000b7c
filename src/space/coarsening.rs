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
use crate::mesh::{ByShape, Elements};
use crate::mesh::{Numbering, parallel};

pub struct CoarseSpace {
    pub elements: Elements,
    pub numbering: Numbering,
    pub constraints: Constraints,
}

/// Whether nodes ascend from end to end and are symmetric, as coarsening needs.
pub fn can_coarsen(nodes: &[f64]) -> bool {
    let mirrored = nodes.iter().zip(nodes.iter().rev()).all(|(a, b)| (a + b - 1.0).abs() < 1e-9);
    nodes[0].abs() < 1e-9 && nodes.is_sorted() && mirrored
}

/// About half of `degree`; odd if that is, since a coarse middle node needs a fine one.
fn coarser(degree: usize) -> usize {
    if degree.is_multiple_of(2) { degree / 2 } else { (degree / 2) | 1 }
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

/// The coarse elements, and the fine nodes that may stand for each of their nodes.
struct Picks {
    elements: Elements,
    /// Of several that are alike by symmetry, the one with the least number is taken.
    candidates: ByShape<Vec<Vec<usize>>>,
    /// The places of the picked nodes along an edge, unless there is a choice.
    line: Option<Vec<f64>>,
}

impl Picks {
    fn new(fine: &Elements) -> Self {
        let degree = fine.degree();
        let are_hypercubes = fine.shapes().are_hypercubes();
        // A triangle of odd degree has no node in its middle to stand for that of degree three, and
        // cells of degree one are too stiff to correct those of degree three.
        let has_choice = !are_hypercubes && degree > 1 && !degree.is_multiple_of(2);
        let elements = fine.of_degree(if has_choice { 2 } else { coarser(degree) });
        let steps: Vec<_> = match are_hypercubes {
            true => representatives(fine.line(), elements.line()),
            false => (0..=degree).step_by(degree / elements.degree()).collect(),
        };
        let in_halves = |step: usize| if has_choice { step * degree } else { 2 * steps[step] };
        Self {
            candidates: elements
                .map(|coarse| nearest_nodes(fine.on(coarse.reference()), coarse, in_halves)),
            line: (!has_choice).then(|| steps.iter().map(|&step| fine.line()[step]).collect()),
            elements,
        }
    }
}

/// For each coarse node, the nearest fine ones inside the same vertex, edge, face or cell.
/// `in_halves` takes a coarse node's steps to halves of the fine ones.
fn nearest_nodes(
    fine: &Element,
    coarse: &Element,
    in_halves: impl Fn(usize) -> usize,
) -> Vec<Vec<usize>> {
    let reference = fine.reference();
    let [fine_steps, coarse_steps] = [fine, coarse].map(|own| reference.steps(own.degree() + 1));
    let mut nearest = vec![Vec::new(); coarse.n_nodes()];
    for part in reference.all_parts() {
        let inside = fine.nodes_inside(part);
        for node in coarse.nodes_inside(part) {
            let distance = |&other: &usize| -> usize {
                let gap =
                    |d: usize| in_halves(coarse_steps[node][d]).abs_diff(2 * fine_steps[other][d]);
                (0..3).map(|d| gap(d).pow(2)).sum()
            };
            let least = inside.iter().map(distance).min();
            nearest[node] =
                inside.iter().copied().filter(|other| Some(distance(other)) == least).collect();
        }
    }
    nearest
}

pub fn coarsen(
    fine_elements: &Elements,
    fine: &Numbering,
    (layout, constraints): (VectorLayout, &Constraints),
    max_weights: usize,
) -> Result<CoarseSpace> {
    let Picks { mut elements, candidates, line } = Picks::new(fine_elements);
    let spans = elements.spans(1);
    let numbers = parallel::atomics(0, fine.n_nodes + 1);
    let mut table = spans.table(|(), cell, nodes: &mut [u32]| {
        let own = fine.cell(cell);
        for (node, locals) in nodes.iter_mut().zip(&candidates[cell]) {
            *node = locals.iter().fold(u32::MAX, |least, &local| least.min(own[local]));
            numbers[*node as usize].store(1, Relaxed);
        }
    });
    // A fine node is kept if the next one's number is higher.
    let mut numbers = parallel::into_plain(numbers);
    let n_nodes = parallel::sum_up(&mut numbers);
    table.par_iter_mut().for_each(|node| *node = numbers[*node as usize]);
    let numbering = Numbering { n_nodes, spans, table: table.into() };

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
    if let Some(line) = line.filter(|_| !places.is_empty()) {
        // The rows are exact only if the coarse nodes lie where the fine ones do.
        elements = Elements::new(elements.shapes(), &line);
    }
    let fine_nodes = fine_elements.map(Element::nodes);
    let tables =
        fine_nodes.map(|nodes| Vec::from_iter((0..nodes.count()).map(|_| OnceLock::new())));
    let expand = |entry: u32, weight: f64, row: &mut Vec<(u32, f64)>| match (
        coarse_entry(entry),
        places.get(&layout.node(entry)),
    ) {
        (Some(column), _) => row.push((column, weight)),
        (None, None) => (),
        (None, Some(&(cell, place))) => {
            let weights =
                tables[cell][place].get_or_init(|| elements[cell].at(fine_nodes[cell].get(place)));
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
    Ok(CoarseSpace { elements, numbering, constraints })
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
    let place = |index| numbering.spans.locate(index);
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
