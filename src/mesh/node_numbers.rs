//! Numbers the nodes of the continuous functions of one degree.

use rayon::prelude::*;

use super::entities::Entities;
use crate::element::{Element, Patch};

use super::points::morton_order;
use super::topology::Topology;
use super::{Mesh, Numbering};
use crate::element::MAX_DEGREE;
use crate::error::{Error, Result, require_in};

const UNNUMBERED: u32 = u32::MAX;

/// The parts of one dimension of all cells.
struct Stratum {
    parts: &'static [Patch],
    owners: Vec<u32>,
    /// The first number of the nodes inside each owner.
    firsts: Vec<u32>,
}

impl Mesh {
    /// About the most host memory that numbering its nodes takes, so that a caller can refuse first.
    pub fn bytes_for_space(&self, degree: usize) -> u64 {
        let (reference, n) = (self.reference(), degree.min(MAX_DEGREE) + 1);
        // Each weight has a column, in vectors that double as they grow.
        let rows = (1..self.dim()).zip(&self.hanging).map(|(part_dim, all)| {
            36 * all.len() * reference.patches(part_dim)[0].reference().n_points(n).pow(2)
        });
        let per_cell = 5 * reference.n_points(n) + 12 * reference.all_parts().count();
        (self.maps.n_cells() * per_cell + 4 * self.topology.n_vertices + rows.sum::<usize>()) as u64
    }

    /// The continuous functions of one degree, in the Gauss-Lobatto basis.
    pub fn numbering(&self, degree: usize) -> Result<Numbering> {
        require_in("degree", degree, 1..=MAX_DEGREE)?;
        self.number_nodes(&self.topology, degree)
    }

    pub(super) fn number_nodes(&self, topology: &Topology, degree: usize) -> Result<Numbering> {
        let dim = self.maps.dim();
        let layer = |part_dim| {
            let Entities { parts, owners, .. } = Entities::new(topology, part_dim);
            Stratum { parts, firsts: vec![UNNUMBERED; owners.len()], owners }
        };
        let mut layers: Vec<_> = (0..if degree == 1 { 1 } else { dim }).map(layer).collect();
        let (cell_firsts, n_nodes) = self.first_numbers(degree, &mut layers)?;

        let element = self.maps.element().of_degree(degree);
        let (nodes_per_cell, inner) = (element.n_nodes(), element.inner_nodes());
        let mut table = vec![0; cell_firsts.len() * nodes_per_cell];
        table.par_chunks_mut(nodes_per_cell).enumerate().for_each_init(
            foldhash::HashMap::default,
            |known, (cell, nodes)| {
                for Stratum { parts, owners, firsts } in &layers {
                    for (part, &owner) in parts.iter().zip(&owners[cell * parts.len()..]) {
                        let patch = topology.seams.original(part.pick(topology.cell(cell)));

                        let corners = patch.standard_order().pick(part.corners());
                        let inside = known.entry(corners).or_insert_with(|| {
                            let all = element.nodes_between(corners);
                            let own = Element::lobatto(corners.reference(), degree).inner_nodes();
                            own.into_iter().map(|k| all[k]).collect::<Vec<_>>()
                        });
                        inside
                            .iter()
                            .zip(firsts[owner as usize]..)
                            .for_each(|(&node, k)| nodes[node] = k);
                    }
                }
                inner
                    .iter()
                    .zip(cell_firsts[cell]..)
                    .for_each(|(&node, number)| nodes[node] = number);
            },
        );
        Ok(Numbering { n_nodes, nodes_per_cell, table })
    }

    /// Gives each part its numbers when a cell first touches it. Returns the first number inside
    /// each cell, and the count.
    fn first_numbers(&self, degree: usize, layers: &mut [Stratum]) -> Result<(Vec<u32>, usize)> {
        let mut cell_firsts = vec![0; self.maps.n_cells()];
        let mut n_nodes = 0;
        let reference = self.reference();
        let count = |dim| {
            Element::lobatto(reference.reference_of(reference.parts(dim)[0]), degree)
                .inner_nodes()
                .len()
        };
        let counts: Vec<_> = (0..=self.dim()).map(count).collect();
        for cell in morton_order(&self.maps).into_iter().map(|cell| cell as usize) {
            for (part_dim, Stratum { parts, owners, firsts }) in layers.iter_mut().enumerate() {
                let n_inside = counts[part_dim];
                for &owner in &owners[cell * parts.len()..][..parts.len()] {
                    if firsts[owner as usize] == UNNUMBERED {
                        firsts[owner as usize] = n_nodes as u32;
                        n_nodes += n_inside;
                    }
                }
            }
            cell_firsts[cell] = n_nodes as u32;
            n_nodes += counts[self.dim()];
        }
        require_32_bits(n_nodes, "nodes", degree)?;
        Ok((cell_firsts, n_nodes))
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
