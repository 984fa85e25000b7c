//! Numbers the nodes of the continuous functions of one degree, and finds those that hang.

use rayon::prelude::*;

use super::entities::Entities;
use super::hanging::Hanging;
use super::points::{corner_node, morton_order};
use super::topology::Topology;
use super::{Mesh, Numbering, Patch};
use crate::element::{MAX_DEGREE, Matrix, Quadrature, cube, digit};
use crate::error::{Error, Result, require_in};

const UNNUMBERED: u32 = u32::MAX;

/// A node that follows those of a coarser cell.
pub struct HangingNode<'a> {
    pub node: u32,
    pub cell: usize,
    /// Nodes within that cell, and their weights.
    pub weights: &'a [(usize, f64)],
}

/// The parts of one dimension of all cells.
struct Layer {
    parts: Vec<Patch>,
    owners: Vec<u32>,
    /// The first number of the nodes inside each owner.
    firsts: Vec<u32>,
}

impl Mesh {
    /// About the most host memory that numbering its nodes takes, so that a caller can refuse first.
    pub fn bytes_for_space(&self, degree: usize) -> u64 {
        let (dim, n) = (self.maps.dim, degree.min(MAX_DEGREE) + 1);
        // Each weight has a column, in vectors that double as they grow.
        let rows =
            (1..).zip(&self.hanging).map(|(part_dim, all)| 36 * all.len() * cube(n, 2 * part_dim));
        let per_cell = 5 * cube(n, dim) + 12 * cube(3, dim);
        (self.maps.n_cells() * per_cell + 4 * self.topology.n_vertices + rows.sum::<usize>()) as u64
    }

    /// The continuous functions of one degree, in the Gauss-Lobatto basis.
    pub fn numbering(&self, degree: usize) -> Result<Numbering> {
        require_in("degree", degree, 1..=MAX_DEGREE)?;
        self.number_nodes(&self.topology, degree)
    }

    pub(super) fn number_nodes(&self, topology: &Topology, degree: usize) -> Result<Numbering> {
        let dim = self.maps.dim;
        let layer = |part_dim| {
            let Entities { parts, owners, .. } = Entities::new(topology, part_dim);
            Layer { parts, firsts: vec![UNNUMBERED; owners.len()], owners }
        };
        let mut layers: Vec<_> = (0..if degree == 1 { 1 } else { dim }).map(layer).collect();
        let (cell_firsts, n_nodes) = self.first_numbers(degree, &mut layers)?;

        let nodes_per_cell = cube(degree + 1, dim);
        let is_inner =
            |&node: &usize| (0..dim).all(|d| !digit(node, degree + 1, d).is_multiple_of(degree));
        let inner: Vec<_> = (0..nodes_per_cell).filter(is_inner).collect();
        let mut table = vec![0; cell_firsts.len() * nodes_per_cell];
        table.par_chunks_mut(nodes_per_cell).enumerate().for_each(|(cell, nodes)| {
            for Layer { parts, owners, firsts } in &layers {
                for (part, &owner) in parts.iter().zip(&owners[cell * parts.len()..]) {
                    let patch = topology.seams.original(part.pick(topology.cell(cell)));
                    let mut number = firsts[owner as usize];
                    let corners = patch.standard_order().pick(part.corners());
                    for_each_node(corners, degree, 1..degree, |node| {
                        nodes[node] = number;
                        number += 1;
                    });
                }
            }
            inner.iter().zip(cell_firsts[cell]..).for_each(|(&node, number)| nodes[node] = number);
        });
        Ok(Numbering { n_nodes, nodes_per_cell, table })
    }

    /// Gives each part its numbers when a cell first touches it. Returns the first number inside
    /// each cell, and the count.
    fn first_numbers(&self, degree: usize, layers: &mut [Layer]) -> Result<(Vec<u32>, usize)> {
        let mut cell_firsts = vec![0; self.maps.n_cells()];
        let mut n_nodes = 0;
        for cell in morton_order(&self.maps).into_iter().map(|cell| cell as usize) {
            for (part_dim, Layer { parts, owners, firsts }) in layers.iter_mut().enumerate() {
                let n_inside = cube(degree - 1, part_dim);
                for &owner in &owners[cell * parts.len()..][..parts.len()] {
                    if firsts[owner as usize] == UNNUMBERED {
                        firsts[owner as usize] = n_nodes as u32;
                        n_nodes += n_inside;
                    }
                }
            }
            cell_firsts[cell] = n_nodes as u32;
            n_nodes += cube(degree - 1, self.maps.dim);
        }
        require_32_bits(n_nodes, "nodes", degree)?;
        Ok((cell_firsts, n_nodes))
    }

    /// A node on the rim of a coarse face hangs on that edge, if at all, so each piece constrains
    /// only what is strictly inside the whole.
    pub fn visit_hanging_nodes(
        &self,
        degree: usize,
        numbering: &Numbering,
        mut visit: impl FnMut(HangingNode) -> Result<()>,
    ) -> Result<()> {
        let (n, points) = (degree + 1, Quadrature::lobatto(degree + 1).points);
        let mut has_row = vec![false; numbering.n_nodes];
        let mut row = Vec::new();
        let locals = |corners: Patch| {
            let mut locals = Vec::new();
            for_each_node(corners, degree, 0..n, |local| locals.push(local));
            locals
        };
        for (part_dim, hanging) in (1..self.maps.dim).zip(&self.hanging) {
            let parts = Patch::parts_of_cube(self.maps.dim, part_dim);
            for &Hanging { coarse, fine, fine_corners, window } in hanging {
                let columns = locals(parts[coarse as usize % parts.len()]);
                let along = |d: usize| -> Vec<_> {
                    points.iter().map(|x| window.from[d] + window.size[d] * x).collect()
                };
                let weights = [0, 1].map(|d| Matrix::interpolation(&points, &along(d)));
                for (i, local) in locals(fine_corners).into_iter().enumerate() {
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

/// Visits a cell's nodes on the patch between some of its corners, at `steps` along each of the
/// patch's directions.
#[inline]
pub(super) fn for_each_node(
    corners: Patch,
    degree: usize,
    steps: std::ops::Range<usize>,
    mut visit: impl FnMut(usize),
) {
    let corners = corners.corners();
    let origin = corner_node(corners[0], degree) as isize;
    let stride = |to: usize| {
        let step = (degree as isize + 1).pow((corners[0] ^ corners[to]).trailing_zeros());
        if corners[to] > corners[0] { step } else { -step }
    };
    let (along, across, rows) = match corners.len() {
        1 => return visit(origin as usize),
        2 => (stride(1), 0, 0..1),
        _ => (stride(1), stride(2), steps.clone()),
    };
    for j in rows {
        steps
            .clone()
            .for_each(|i| visit((origin + i as isize * along + j as isize * across) as usize));
    }
}

pub fn require_32_bits(count: usize, what: &str, degree: usize) -> Result<()> {
    if count >= u32::MAX as usize {
        let text = format!(
            "degree {degree} needs {count} {what} on this mesh; fewer than 2^32 are allowed"
        );
        return Err(Error::TooLarge(text));
    }
    Ok(())
}
