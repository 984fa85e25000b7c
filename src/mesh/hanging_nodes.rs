//! The nodes on hanging edges and faces, and the weights by which they follow a coarser cell.

use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use rayon::prelude::*;

use super::hanging::{Hanging, Window};
use super::{ByShape, Elements};
use super::{Mesh, Numbering, parallel};
use crate::element::Figure;
use crate::element::hypercube::digit;
use crate::element::{Matrix, Patch};

/// A node that follows those of a coarser cell.
pub struct HangingNode<'a> {
    pub node: u32,
    pub cell: usize,
    /// Nodes within that cell, and their weights.
    pub weights: &'a [(usize, f64)],
}

/// The hanging edges, or the hanging faces.
struct Pieces<'a> {
    dim: usize,
    /// For each edge or face of a cell, its nodes there.
    columns: ByShape<Vec<Vec<usize>>>,
    /// The slots of each cell.
    stride: usize,
    locals: HashMap<(Figure, Patch), Vec<usize>>,
    elements: &'a Elements,
    numbering: &'a Numbering,
}

impl<'a> Pieces<'a> {
    fn new(dim: usize, list: &[Hanging], elements: &'a Elements, numbering: &'a Numbering) -> Self {
        let columns = elements.map(|element| {
            element.reference().parts(dim).iter().map(|&part| element.nodes_on(part)).collect()
        });
        let stride = elements.shapes().most(|shape| shape.parts(dim).len());
        let mut locals = HashMap::default();
        for &Hanging { fine, fine_corners, .. } in list {
            let element = &elements[fine as usize / stride];
            let key = (element.reference().figure(), fine_corners);
            locals.entry(key).or_insert_with(|| element.nodes_between(fine_corners));
        }
        Self { dim, columns, stride, locals, elements, numbering }
    }

    /// A node on the rim of a coarse face hangs on that edge, if at all, so a piece constrains only
    /// what is strictly inside the whole. These are those nodes, after their places in the piece.
    fn inner_nodes(&self, piece: &'a Hanging) -> impl Iterator<Item = (usize, u32)> {
        let (n, Window { from, size }) = (self.elements.line().len(), piece.window);
        let is_on_rim = move |i| {
            (0..self.dim).any(|d| match digit(i, n, d) {
                0 => from[d] == 0.0,
                at => at == n - 1 && from[d] + size[d] == 1.0,
            })
        };
        let cell = piece.fine as usize / self.stride;
        let (nodes, figure) = (self.numbering.cell(cell), self.elements.shapes().of(cell).figure());
        let locals = self.locals[&(figure, piece.fine_corners)].iter();
        locals.map(|&local| nodes[local]).enumerate().filter(move |&(i, _)| !is_on_rim(i))
    }

    fn visit(
        &self,
        piece: &Hanging,
        nodes: impl Iterator<Item = (usize, u32)>,
        mut visit: impl FnMut(HangingNode),
    ) {
        let (line, Window { from, size }) = (self.elements.line(), piece.window);
        let along = |d: usize| Vec::from_iter(line.iter().map(|x| from[d] + size[d] * x));
        let weights = [0, 1].map(|d| Matrix::interpolation(line, &along(d)));
        let (n, coarse, mut row) = (line.len(), piece.coarse as usize, Vec::new());
        let cell = coarse / self.stride;
        let columns = &self.columns[cell][coarse % self.stride];
        for (i, node) in nodes {
            let [along, across] = [0, 1].map(|d| &weights[d].entries[digit(i, n, d) * n..][..n]);
            let across = if self.dim == 2 { across } else { &[1.0] };
            let products = across.iter().flat_map(|b| along.iter().map(move |a| a * b));
            row.clear();
            row.extend(columns.iter().copied().zip(products).filter(|entry| entry.1 != 0.0));
            visit(HangingNode { node, cell, weights: &row });
        }
    }
}

impl Mesh {
    /// What `add` gathers from each hanging node once, in parts that are filled on all cores.
    pub fn gather_hanging_nodes<T: Default + Send>(
        &self,
        elements: &Elements,
        numbering: &Numbering,
        add: impl Fn(&mut T, HangingNode) + Sync,
    ) -> Vec<T> {
        // A node belongs to the first piece that has it.
        let owners = parallel::atomics(u32::MAX, numbering.n_nodes);
        let (mut parts, mut n_before) = (Vec::new(), 0);
        for (dim, list) in (1..self.dim()).zip(&self.hanging) {
            let pieces = Pieces::new(dim, list, elements, numbering);
            let number = |k: usize| (n_before + k) as u32;
            parallel::indices(list.len()).for_each(|k| {
                for (_, node) in pieces.inner_nodes(&list[k]) {
                    parallel::lower(&owners[node as usize], number(k));
                }
            });
            parts.extend(parallel::gathered(list.len(), |part, k| {
                let is_own =
                    |&(_, node): &(_, u32)| owners[node as usize].load(Relaxed) == number(k);
                let own = pieces.inner_nodes(&list[k]).filter(is_own);
                pieces.visit(&list[k], own, |node| add(part, node));
            }));
            n_before += list.len();
        }
        parts
    }
}
