//! The nodes on some parts of cells, and where they lie.

use rayon::prelude::*;

use super::Elements;
use super::inspect::are_apart;
use super::{CellMaps, HeldPart, Numbering, parallel};
use crate::element::{Element, Point, Scratch, padded};

const NODES_PER_TASK: usize = 1 << 13;
const MOST_RANGES: usize = 256;

#[derive(Clone, Copy, Default)]
pub struct HeldNode {
    pub node: u32,
    /// One that puts the node at `position`.
    pub cell: u32,
    pub position: Point,
    is_across_seam: bool,
}

impl HeldNode {
    /// For one node, whether these are its copies on two sides of a periodic seam.
    pub fn is_apart_from(&self, other: &Self, maps: &CellMaps) -> bool {
        self.is_across_seam != other.is_across_seam
            || are_apart(maps, self.cell as usize, self.position, other.position)
    }
}

/// Ascending. A node is listed again only for another periodic copy.
pub fn held_nodes(
    maps: &CellMaps,
    numbering: &Numbering,
    elements: &Elements,
    parts: &[HeldPart],
) -> Vec<HeldNode> {
    let dim = maps.dim();
    let tabulate = |element: &Element| {
        let (reference, geometry) = (element.reference(), maps.elements().on(element.reference()));
        let on_part = |part| {
            (element.nodes_on(part), geometry.values_at(&reference.points_on(part, element.line())))
        };
        reference.all_parts().map(on_part).collect::<Vec<_>>()
    };
    let tables = elements.map(tabulate);
    let add = |(scratch, relative): &mut (Scratch, Vec<f64>), held: &HeldPart, all: &mut Vec<_>| {
        let HeldPart { part, is_across_seam, shift } = *held;
        let cell = part.cell as usize;
        maps.relative_cell(cell, relative);
        let (locals, to_nodes) = &tables[cell][maps.shapes().of(cell).index_of(part.local)];
        let offsets = to_nodes.apply(scratch, relative, dim).chunks(dim);
        let origin = maps.corner(cell, 0);
        let held = |(local, offset): (usize, &[f64])| HeldNode {
            node: numbering.cell(cell)[local],
            cell: part.cell,
            is_across_seam,
            position: std::array::from_fn(|d| origin[d] + padded(offset)[d] + shift[d]),
        };
        all.extend(locals.iter().copied().zip(offsets).map(held));
    };
    let is_repeat = |next: &mut HeldNode, kept: &mut HeldNode| {
        next.node == kept.node && !next.is_apart_from(kept, maps)
    };
    let distinct = |mut held: Vec<HeldNode>| {
        held.sort_by_key(|held| held.node);
        held.dedup_by(is_repeat);
        held
    };
    // Most repeats are among near parts, and are dropped while those are in the cache.
    let of_some = |buffers: &mut _, parts: &[HeldPart]| {
        let mut held = Vec::new();
        parts.iter().for_each(|part| add(buffers, part, &mut held));
        distinct(held)
    };
    let per_side = maps.shapes().largest().n_points_on_side(elements.degree() + 1);
    let per_task = NODES_PER_TASK.div_ceil(per_side);
    let lists: Vec<_> = parts.par_chunks(per_task).map_init(Default::default, of_some).collect();
    // Each list is ascending, so the lists are merged one range of nodes at a time.
    let n_ranges = lists.len().clamp(1, MOST_RANGES);
    let merge = |range: usize| {
        let [from, to] = [range, range + 1].map(|k| k * numbering.n_nodes.div_ceil(n_ranges));
        let mut held = Vec::new();
        for list in &lists {
            let before = |limit: usize| list.partition_point(|held| (held.node as usize) < limit);
            held.extend(&list[before(from)..before(to)]);
        }
        distinct(held)
    };
    parallel::joined(&(0..n_ranges).into_par_iter().map(merge).collect::<Vec<_>>())
}
