//! Refines some triangles or tetrahedra, and bisects those around them so that no node hangs.
//!
//! The edges of the chosen cells are halved, and with any edge of a cell or a face its longest
//! too, which keeps the angles from shrinking (Plaza and Carey, 2000). Each cell is then bisected
//! at those edges from the longest down. Neighbours agree on that order, so they cut their common
//! face alike.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;
use rayon::prelude::*;

use super::refine::Cuts;
use super::{Mesh, Numbering, parallel};
use crate::element::{ChildCell, Element, ReferenceCell, SubEntity, difference, length};

/// Places among a cell's edges, from the first to be bisected; the rest is [`UNCUT`].
type EdgeOrder = [u8; 6];
const UNCUT: u8 = u8::MAX;

struct Edges<'a> {
    reference: ReferenceCell,
    /// Of degree two, so that each edge has a node.
    nodes: &'a Numbering,
    middles: Vec<usize>,
    /// By those nodes: the bits of each edge's length, and whether it is to be halved.
    lengths: Vec<AtomicU64>,
    is_halved: Vec<AtomicBool>,
}

impl Edges<'_> {
    fn node(&self, cell: usize, edge: usize) -> usize {
        self.nodes.cell(cell)[self.middles[edge]] as usize
    }

    fn rank(&self, node: usize) -> (u64, usize) {
        (self.lengths[node].load(Relaxed), node)
    }

    /// Halves the longest edge of each face that has a halved one, and likewise of the cell. Tells
    /// whether that changed anything.
    fn spread(&self, cell: usize) -> bool {
        let is_halved = |node: usize| self.is_halved[node].load(Relaxed);
        if !(0..self.middles.len()).any(|edge| is_halved(self.node(cell, edge))) {
            return false;
        }
        let mut has_changed = false;
        for part in self.reference.all_parts().filter(|part| part.dim() > 1) {
            let own = self
                .reference
                .parts(1)
                .iter()
                .enumerate()
                .filter(|(_, edge)| part.contains(**edge));
            let nodes = own.map(|(edge, _)| self.node(cell, edge));
            if nodes.clone().any(is_halved) {
                let longest = nodes.max_by_key(|&node| self.rank(node)).expect("an edge");
                has_changed |= !self.is_halved[longest].swap(true, Relaxed);
            }
        }
        has_changed
    }

    fn order(&self, cell: usize) -> EdgeOrder {
        let is_halved = |&edge: &usize| self.is_halved[self.node(cell, edge)].load(Relaxed);
        let mut halved: Vec<_> = (0..self.middles.len()).filter(is_halved).collect();
        halved.sort_by_key(|&edge| Reverse(self.rank(self.node(cell, edge))));
        std::array::from_fn(|k| halved.get(k).map_or(UNCUT, |&edge| edge as u8))
    }
}

/// `nodes` are the mesh's own at degree two.
pub(super) fn cuts(mesh: &Mesh, nodes: &Numbering, marked: &[bool]) -> Cuts {
    let reference = mesh.shapes().largest();
    let quadratic = Element::lobatto(reference, 2);
    let edges = Edges {
        middles: reference.parts(1).iter().map(|&edge| quadratic.nodes_inside(edge)[0]).collect(),
        lengths: parallel::indices(nodes.n_nodes).map(|_| AtomicU64::new(0)).collect(),
        is_halved: parallel::indices(nodes.n_nodes).map(|_| AtomicBool::new(false)).collect(),
        reference,
        nodes,
    };
    let cells = || parallel::indices(mesh.n_cells());
    cells().for_each(|cell| {
        for (edge, ends) in reference.patches(1).iter().enumerate() {
            let [a, b] = [0, 1].map(|end| mesh.maps.corner(cell, ends.corners()[end]));
            // Periodic copies may differ by rounding.
            edges.lengths[edges.node(cell, edge)]
                .fetch_max(length(difference(a, b)).to_bits(), Relaxed);
            edges.is_halved[edges.node(cell, edge)].fetch_or(marked[cell], Relaxed);
        }
    });
    // A chain of ever longer edges may run against the order of the cells, so sweeps go both ways.
    let spread = |any: bool, cell| edges.spread(cell) | any;
    let (forwards, backwards) =
        (|| cells().fold(|| false, spread), || cells().rev().fold(|| false, spread));
    while forwards().reduce(|| false, |a, b| a | b) && backwards().reduce(|| false, |a, b| a | b) {}

    let orders: Vec<_> = cells().map(|cell| edges.order(cell)).collect();
    let (mut kinds, mut known) = (Vec::new(), HashMap::default());
    let mut kind_of = |order: EdgeOrder| {
        *known.entry(order).or_insert_with(|| {
            kinds.push((reference, bisected(reference, order)));
            kinds.len() as u16 - 1
        })
    };
    let of_cell = orders.into_iter().map(&mut kind_of).collect();
    Cuts { kinds, of_cell }
}

fn bisected(reference: ReferenceCell, order: EdgeOrder) -> Vec<ChildCell> {
    let mut pieces: Vec<Vec<SubEntity>> = vec![reference.parts(0).to_vec()];
    for edge in order.into_iter().filter(|&edge| edge != UNCUT) {
        let edge = reference.parts(1)[usize::from(edge)];
        let halves = |piece: Vec<SubEntity>| {
            let is_end = |&k: &usize| piece[k].dim() == 0 && edge.contains(piece[k]);
            let ends: Vec<_> = (0..piece.len()).filter(is_end).collect();
            if ends.len() < 2 {
                return vec![piece];
            }
            let without = |end: usize| {
                let mut half = piece.clone();
                half[end] = edge;
                half
            };
            vec![without(ends[1]), without(ends[0])]
        };
        pieces = pieces.into_iter().flat_map(halves).collect();
    }
    pieces.into_iter().map(|corners| ChildCell { figure: reference.figure(), corners }).collect()
}
