//! The nodes on some parts of cells, and where they lie.

use rayon::prelude::*;

use super::inspect::are_apart;
use super::{CellMaps, HeldPart, Numbering};
use crate::element::{Element, Point, Scratch, padded};

#[derive(Clone, Copy)]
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
    element: &Element,
    parts: &[HeldPart],
) -> Vec<HeldNode> {
    let (reference, dim) = (maps.reference(), maps.dim());
    let tabulate = |part| {
        (
            element.nodes_on(part),
            maps.element().values_at(&reference.points_on(part, element.line())),
        )
    };
    let tables: Vec<_> = reference.all_parts().map(tabulate).collect();
    let on_part = |(scratch, relative): &mut (Scratch, Vec<f64>), held: &HeldPart| {
        let HeldPart { part, is_across_seam, shift } = *held;
        let cell = part.cell as usize;
        maps.relative_cell(cell, relative);
        let (locals, to_nodes) = &tables[reference.index_of(part.local)];
        let offsets = to_nodes.apply(scratch, relative, dim).chunks(dim);
        let origin = maps.corner(cell, 0);
        let held = |(local, offset): (usize, &[f64])| HeldNode {
            node: numbering.cell(cell)[local],
            cell: part.cell,
            is_across_seam,
            position: std::array::from_fn(|d| origin[d] + padded(offset)[d] + shift[d]),
        };
        locals.iter().copied().zip(offsets).map(held).collect::<Vec<_>>()
    };
    let mut held: Vec<_> =
        parts.par_iter().map_init(Default::default, on_part).flatten_iter().collect();
    held.par_sort_by_key(|held| held.node);
    held.dedup_by(|next, kept| next.node == kept.node && !next.is_apart_from(kept, maps));
    held
}
