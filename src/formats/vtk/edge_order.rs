//! VTK 8 had the last two edges of a Lagrange hexahedron the other way round.

use crate::formats::draft::{Draft, Element};

/// Many writers give no true version, but only one of the two orders makes cells that do not cut
/// through themselves. The majority decides, since a few cells may be tangled.
pub(super) fn restore(draft: &mut Draft, hexahedra: &[u32]) {
    let is_twisted = |&&element: &&u32| {
        let element = draft.elements[element as usize];
        let (nodes, (first, length)) = (draft.nodes(element), last_edges(draft, element));
        let gap = |a: usize, b: usize, d: usize| {
            draft.points[nodes[a] as usize][d] - draft.points[nodes[b] as usize][d]
        };
        let agreement = |d| gap(first, first + length, d) * (gap(2, 3, d) + gap(6, 7, d));
        (0..3).map(agreement).sum::<f64>() < 0.0
    };
    let has_edge_nodes = |&&e: &&u32| last_edges(draft, draft.elements[e as usize]).1 > 0;
    let voters = hexahedra.iter().filter(has_edge_nodes);
    if 2 * voters.clone().filter(is_twisted).count() <= voters.count() {
        return;
    }
    for &element in hexahedra {
        let element = draft.elements[element as usize];
        let (first, length) = last_edges(draft, element);
        draft.nodes_mut(element)[first..first + 2 * length].rotate_left(length);
    }
}

/// Where the nodes of the two edges start, and how many each has.
fn last_edges(draft: &Draft, element: Element) -> (usize, usize) {
    let [nx, ny, nz] = draft.kind(element).orders.map(|order| usize::from(order) - 1);
    (8 + 4 * nx + 4 * ny + 2 * nz, nz)
}
