//! VTK 8 had the last two edges of a Lagrange hexahedron the other way round.

use super::cells::{CONVENTION, LAGRANGE_HEXAHEDRON, written_type};
use crate::element::Figure;
use crate::formats::draft::Draft;
use crate::formats::figures::Site;

/// An attribute of the files written here, so that even a twisted cell reads back as it was.
pub(super) const OLD_ORDER_MARK: &str = "has_vtk8_edge_order";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum VtkEdgeOrder {
    Old,
    New,
    #[default]
    Unknown,
}

/// A cell's nodes as VTK expects them in a file of version 1.0, as places with x fastest.
pub(super) fn written_order(figure: Figure, degree: usize) -> Vec<usize> {
    let mut order = CONVENTION.cell_order(figure, degree);
    if written_type(figure, degree) == LAGRANGE_HEXAHEDRON {
        swap_last_edges(&mut order, [degree as u8; 3]);
    }
    order
}

/// Gives the hexahedra the new order.
pub(super) fn restore(draft: &mut Draft, hexahedra: &[u32], order: VtkEdgeOrder) {
    if order == VtkEdgeOrder::Old || (order == VtkEdgeOrder::Unknown && look_old(draft, hexahedra))
    {
        for &element in hexahedra {
            let element = draft.elements[element as usize];
            let orders = draft.kind(element).orders;
            swap_last_edges(draft.nodes_mut(element), orders);
        }
    }
}

/// Many writers give no true version, but only one of the two orders makes cells that do not cut
/// through themselves. The majority decides, since a few cells may be tangled.
fn look_old(draft: &Draft, hexahedra: &[u32]) -> bool {
    let is_twisted = |&&element: &&u32| {
        let element = draft.elements[element as usize];
        let (nodes, (first, length)) =
            (draft.nodes(element), last_edges(draft.kind(element).orders));
        let gap = |a: usize, b: usize, d: usize| {
            draft.points[nodes[a] as usize][d] - draft.points[nodes[b] as usize][d]
        };
        let agreement = |d| gap(first, first + length, d) * (gap(2, 3, d) + gap(6, 7, d));
        (0..3).map(agreement).sum::<f64>() < 0.0
    };
    let has_edge_nodes = |&&e: &&u32| draft.kind(draft.elements[e as usize]).orders[2] > 1;
    let voters = hexahedra.iter().filter(has_edge_nodes);
    2 * voters.clone().filter(is_twisted).count() > voters.count()
}

fn swap_last_edges<T>(nodes: &mut [T], orders: Site) {
    let (first, length) = last_edges(orders);
    nodes[first..first + 2 * length].rotate_left(length);
}

/// Where the nodes of the two edges start, and how many each has.
fn last_edges(orders: Site) -> (usize, usize) {
    let [nx, ny, nz] = orders.map(|order| usize::from(order) - 1);
    (8 + 4 * nx + 4 * ny + 2 * nz, nz)
}
