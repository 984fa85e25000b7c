//! The nodes of cells' sides, and which sides are shared.

use rayon::prelude::*;

use crate::element::Element;
use crate::element::Patch;
use crate::mesh::{ByShape, Elements};
use crate::mesh::{Face, Numbering};

pub struct Sides<'a> {
    pub numbering: &'a Numbering,
    elements: Elements,
    /// For each side, its nodes' places in a cell.
    local: ByShape<Vec<Vec<usize>>>,
}

impl<'a> Sides<'a> {
    pub fn new(numbering: &'a Numbering, elements: &Elements) -> Self {
        Self { numbering, elements: elements.clone(), local: elements.map(Element::side_nodes) }
    }

    pub fn dim(&self) -> usize {
        self.elements.dim()
    }

    pub fn all(&self) -> impl ParallelIterator<Item = Face> + use<> {
        let shapes = self.elements.shapes().clone();
        (0..shapes.n_cells()).into_par_iter().flat_map_iter(move |cell| shapes.faces_of(cell))
    }

    pub fn nodes(&self, face: Face) -> impl Iterator<Item = u32> {
        let cell = self.numbering.cell(face.cell as usize);
        self.local[face.cell as usize][face.side as usize].iter().map(|&local| cell[local])
    }

    /// In the order of the face's own reference cell.
    pub fn own_corners(&self, face: Face) -> impl Iterator<Item = u32> + Clone {
        let corners = self.element(face).reference().side(face.side).corners();
        corners.map(move |corner| self.corner(face, corner))
    }

    /// The same as a quadrilateral's, by repeating a segment or a triangle's last corner.
    pub fn corners(&self, face: Face) -> [u32; 4] {
        let own = Patch::new(self.own_corners(face));
        let picks = if own.dim() < 2 { [0, 1, 0, 1] } else { [0, 1, 2, 3] };
        picks.map(|k: usize| own.corners()[k.min(own.corners().len() - 1)])
    }

    /// Those of its cell that are not on it.
    pub fn far_corners(&self, face: Face) -> impl Iterator<Item = u32> {
        let reference = self.element(face).reference();
        let is_far = move |&corner: &u32| !reference.side(face.side).has_corner(corner);
        reference.whole().corners().filter(is_far).map(move |corner| self.corner(face, corner))
    }

    fn corner(&self, face: Face, corner: u32) -> u32 {
        self.numbering.cell(face.cell as usize)[self.element(face).corner_nodes()[corner as usize]]
    }

    fn element(&self, face: Face) -> &Element {
        &self.elements[face.cell as usize]
    }

    /// Those of `faces` whose corners no other with the same label has, ascending.
    pub fn unshared(
        &self,
        faces: impl ParallelIterator<Item = Face>,
        label: impl Fn(Face) -> u64 + Sync,
    ) -> Vec<Face> {
        let keyed = |face| ((Patch::new(self.own_corners(face)).key(), label(face)), face);
        let mut alone = loners(faces.map(keyed).collect());
        alone.sort_unstable();
        alone
    }

    /// The nodes on the edges, or in 2D at the ends, that only one of `faces` has.
    pub fn rim(&self, faces: &[Face]) -> Vec<u32> {
        let borders = self.elements.map(|element| {
            let parts = element.reference().parts(self.dim() - 2).iter();
            parts.map(|&part| (part, element.nodes_on(part))).collect::<Vec<_>>()
        });
        let mut keyed = Vec::new();
        for &face in faces {
            let cell = self.numbering.cell(face.cell as usize);
            let side = self.element(face).reference().side(face.side);
            for (_, locals) in
                borders[face.cell as usize].iter().filter(|(part, _)| side.contains(*part))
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
pub fn unshared_faces(numbering: &Numbering, elements: &Elements) -> Vec<Face> {
    let sides = Sides::new(numbering, elements);
    sides.unshared(sides.all(), |_| 0)
}
