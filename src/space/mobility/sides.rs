//! The nodes of cells' sides, and which sides are shared.

use rayon::prelude::*;

use crate::mesh::{Face, Numbering};

pub struct Sides<'a> {
    pub numbering: &'a Numbering,
    pub dim: usize,
    /// The nodes along each direction of a cell.
    n: usize,
    /// For each side, its nodes' places in a cell.
    local: Vec<Vec<usize>>,
}

impl<'a> Sides<'a> {
    pub fn new(numbering: &'a Numbering, dim: usize, n: usize) -> Self {
        let local = |side| Face { cell: 0, side }.local_nodes(dim, n).collect();
        Self { numbering, dim, n, local: (0..2 * dim as u8).map(local).collect() }
    }

    pub fn all(&self) -> impl ParallelIterator<Item = Face> + use<> {
        let count = 2 * self.dim;
        let face = move |slot| Face { cell: (slot / count) as u32, side: (slot % count) as u8 };
        (0..count * self.numbering.n_cells()).into_par_iter().map(face)
    }

    pub fn nodes(&self, face: Face) -> impl Iterator<Item = u32> {
        let cell = self.numbering.cell(face.cell as usize);
        self.local[face.side as usize].iter().map(|&local| cell[local])
    }

    /// With the face's first direction fastest. A segment has each of its ends twice.
    pub fn corners(&self, face: Face) -> [u32; 4] {
        let cell = self.numbering.cell(face.cell as usize);
        let local = &self.local[face.side as usize];
        [0, self.n - 1, local.len() - self.n, local.len() - 1].map(|k| cell[local[k]])
    }

    /// Those of `faces` whose corners no other with the same label has, ascending.
    pub fn unshared(
        &self,
        faces: impl ParallelIterator<Item = Face>,
        label: impl Fn(Face) -> u64 + Sync,
    ) -> Vec<Face> {
        let keyed = |face| {
            let mut corners = self.corners(face);
            corners.sort_unstable();
            ((corners, label(face)), face)
        };
        let mut alone = loners(faces.map(keyed).collect());
        alone.sort_unstable();
        alone
    }

    /// The nodes on the edges, or in 2D at the ends, that only one of `faces` has.
    pub fn rim(&self, faces: &[Face]) -> Vec<u32> {
        let n = self.n;
        // Each as its first node on the face, its stride and its length.
        let borders = match self.dim {
            2 => vec![[0, 1, 1], [n - 1, 1, 1]],
            _ => vec![[0, 1, n], [n * (n - 1), 1, n], [0, n, n], [n - 1, n, n]],
        };
        let mut keyed = Vec::new();
        for &face in faces {
            for &[first, stride, length] in &borders {
                let nodes: Vec<_> =
                    self.nodes(face).skip(first).step_by(stride).take(length).collect();
                let [a, b] = [nodes[0], nodes[length - 1]];
                keyed.push(([a.min(b), a.max(b)], nodes));
            }
        }
        loners(keyed).concat()
    }
}

/// The values whose keys occur once.
fn loners<K: Ord + Send, V: Clone + Send>(mut pairs: Vec<(K, V)>) -> Vec<V> {
    pairs.par_sort_unstable_by(|a, b| a.0.cmp(&b.0));
    let alone = pairs.chunk_by(|a, b| a.0 == b.0).filter(|same| same.len() == 1);
    alone.map(|same| same[0].1.clone()).collect()
}

/// The faces whose corners no other face shares, ascending.
pub fn unshared_faces(numbering: &Numbering, dim: usize, n: usize) -> Vec<Face> {
    let sides = Sides::new(numbering, dim, n);
    sides.unshared(sides.all(), |_| 0)
}
