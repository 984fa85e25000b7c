//! The nodes on hanging edges and faces, and the weights by which they follow a coarser cell.

use foldhash::HashMap;

use super::hanging::Hanging;
use super::{Mesh, Numbering};
use crate::element::hypercube::digit;
use crate::element::{Element, Matrix};
use crate::error::Result;

/// A node that follows those of a coarser cell.
pub struct HangingNode<'a> {
    pub node: u32,
    pub cell: usize,
    /// Nodes within that cell, and their weights.
    pub weights: &'a [(usize, f64)],
}

impl Mesh {
    /// A node on the rim of a coarse face hangs on that edge, if at all, so each piece constrains
    /// only what is strictly inside the whole.
    pub fn visit_hanging_nodes(
        &self,
        element: &Element,
        numbering: &Numbering,
        mut visit: impl FnMut(HangingNode) -> Result<()>,
    ) -> Result<()> {
        let (degree, line) = (element.degree(), element.line());
        let n = line.len();
        let mut has_row = vec![false; numbering.n_nodes];
        let mut row = Vec::new();
        let mut known = HashMap::default();
        for (part_dim, hanging) in (1..self.dim()).zip(&self.hanging) {
            let parts = self.reference().parts(part_dim);
            let columns: Vec<_> = parts.iter().map(|&part| element.nodes_on(part)).collect();
            for &Hanging { coarse, fine, fine_corners, window } in hanging {
                let columns = &columns[coarse as usize % parts.len()];
                let locals = known
                    .entry(fine_corners)
                    .or_insert_with(|| element.nodes_between(fine_corners));
                let along = |d: usize| -> Vec<_> {
                    line.iter().map(|x| window.from[d] + window.size[d] * x).collect()
                };
                let weights = [0, 1].map(|d| Matrix::interpolation(line, &along(d)));
                for (i, &local) in locals.iter().enumerate() {
                    let node = numbering.cell(fine as usize / parts.len())[local];
                    let on_rim = (0..part_dim).any(|d| match digit(i, n, d) {
                        0 => window.from[d] == 0.0,
                        at => at == degree && window.from[d] + window.size[d] == 1.0,
                    });
                    if on_rim || std::mem::replace(&mut has_row[node as usize], true) {
                        continue;
                    }
                    let [along, across] =
                        [0, 1].map(|d| &weights[d].entries[digit(i, n, d) * n..][..n]);
                    let across = if part_dim == 2 { across } else { &[1.0] };
                    let products = across.iter().flat_map(|b| along.iter().map(move |a| a * b));
                    let entries = columns.iter().copied().zip(products);
                    row.clear();
                    row.extend(entries.filter(|entry| entry.1 != 0.0));
                    visit(HangingNode {
                        node,
                        cell: coarse as usize / parts.len(),
                        weights: &row,
                    })?;
                }
            }
        }
        Ok(())
    }
}
