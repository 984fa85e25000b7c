//! The nodes on some parts of cells, and where they lie.

use rayon::prelude::*;

use super::inspect::are_apart;
use super::points::{Point, padded};
use super::{CellMaps, HeldPart, Numbering};
use crate::element::{Matrix, TensorProduct};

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
    basis_nodes: &[f64],
    parts: &[HeldPart],
) -> Vec<HeldNode> {
    let (dim, nodes) = (maps.dim, maps.reference_nodes());
    // For a direction's low end, its whole length and its high end.
    let matrices = [&[0.0], basis_nodes, &[1.0]].map(|to| Matrix::interpolation(&nodes, to));
    let on_part = |(product, relative): &mut (TensorProduct, Vec<f64>), held: &HeldPart| {
        let HeldPart { part, is_across_seam, shift } = *held;
        let cell = part.cell as usize;
        maps.relative_cell(cell, relative);
        let matrix = |d| &matrices[usize::from((part.low >> d & 1) + (part.high >> d & 1))];
        let offsets = product.apply((0..dim).map(matrix), relative, dim).chunks(dim);
        let origin = padded(&maps.cell(cell)[..dim]);
        let held = |(local, offset): (usize, &[f64])| HeldNode {
            node: numbering.cell(cell)[local],
            cell: part.cell,
            is_across_seam,
            position: std::array::from_fn(|d| origin[d] + padded(offset)[d] + shift[d]),
        };
        part.local_nodes(basis_nodes.len()).zip(offsets).map(held).collect::<Vec<_>>()
    };
    let mut held: Vec<_> =
        parts.par_iter().map_init(Default::default, on_part).flatten_iter().collect();
    held.par_sort_by_key(|held| held.node);
    held.dedup_by(|next, kept| next.node == kept.node && !next.is_apart_from(kept, maps));
    held
}
