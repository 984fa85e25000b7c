//! The nodes of cells' sides, and which sides are shared.

use rayon::prelude::*;

use crate::element::Element;
use crate::mesh::{Face, Numbering};

pub struct Sides<'a> {
    pub numbering: &'a Numbering,
    element: Element,
    /// For each side, its nodes' places in a cell.
    local: Vec<Vec<usize>>,
}

impl<'a> Sides<'a> {
    pub fn new(numbering: &'a Numbering, element: &Element) -> Self {
        Self { numbering, element: element.clone(), local: element.side_nodes() }
    }

    pub fn dim(&self) -> usize {
        self.element.dim()
    }

    pub fn all(&self) -> impl ParallelIterator<Item = Face> + use<> {
        let count = self.local.len();
        let face = move |slot| Face { cell: (slot / count) as u32, side: (slot % count) as u8 };
        (0..count * self.numbering.n_cells()).into_par_iter().map(face)
    }

    pub fn nodes(&self, face: Face) -> impl Iterator<Item = u32> {
        let cell = self.numbering.cell(face.cell as usize);
        self.local[face.side as usize].iter().map(|&local| cell[local])
    }

    /// In the order of the face's own reference cell.
    pub fn own_corners(&self, face: Face) -> impl Iterator<Item = u32> + Clone {
        let corners = self.element.reference().side(face.side).corners();
        corners.map(move |corner| self.corner(face, corner))
    }

    /// The same, repeated until there are four.
    pub fn corners(&self, face: Face) -> [u32; 4] {
        let mut corners = self.own_corners(face).cycle();
        std::array::from_fn(|_| corners.next().expect("a face has corners"))
    }

    /// Those of its cell that are not on it.
    pub fn far_corners(&self, face: Face) -> impl Iterator<Item = u32> {
        let reference = self.element.reference();
        let is_far = move |&corner: &u32| !reference.side(face.side).has_corner(corner);
        reference.whole().corners().filter(is_far).map(move |corner| self.corner(face, corner))
    }

    fn corner(&self, face: Face, corner: u32) -> u32 {
        self.numbering.cell(face.cell as usize)[self.element.corner_nodes()[corner as usize]]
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
        let reference = self.element.reference();
        let borders = reference.parts(self.dim() - 2);
        let locals: Vec<_> = borders.iter().map(|&part| self.element.nodes_on(part)).collect();
        let mut keyed = Vec::new();
        for &face in faces {
            let (cell, side) = (self.numbering.cell(face.cell as usize), reference.side(face.side));
            for (_, locals) in borders.iter().zip(&locals).filter(|(part, _)| side.contains(**part))
            {
                let nodes: Vec<_> = locals.iter().map(|&local| cell[local]).collect();
                let [a, b] = [nodes[0], nodes[nodes.len() - 1]];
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
pub fn unshared_faces(numbering: &Numbering, element: &Element) -> Vec<Face> {
    let sides = Sides::new(numbering, element);
    sides.unshared(sides.all(), |_| 0)
}
