//! What else a Dirichlet condition must hold where its edges and faces hang on larger ones.

use foldhash::HashMap;
use rayon::prelude::*;

use super::hanging::Window;
use super::inspect::are_apart;
use super::{CellPart, Mesh};
use crate::element::{Point, difference, padded};

#[derive(Clone, Copy)]
pub struct HeldPart {
    pub part: CellPart,
    /// It stands for its periodic copy, where the condition was given.
    pub is_across_seam: bool,
    /// From it to that copy, unless the seam rotates.
    pub shift: Point,
}

impl Mesh {
    /// Adds the edges and faces that these hang on. A hanging node follows those, and a polynomial
    /// that is given on a piece is given on the whole.
    pub fn with_coarse_parts(&self, parts: Vec<CellPart>) -> Vec<HeldPart> {
        let mut parts: Vec<_> = parts
            .into_par_iter()
            .map(|part| HeldPart { part, is_across_seam: false, shift: [0.0; 3] })
            .collect();
        if !self.has_hanging_nodes() {
            return parts;
        }
        let (shapes, dim) = (self.shapes(), self.dim());
        let key = |part: CellPart| self.topology.seams.original(self.topology.patch(part)).key();
        let entries = |whole: HeldPart| {
            let sides = whole.part.closure(shapes).filter(|side| (1..dim).contains(&side.dim()));
            sides.map(move |part| ((key(part), whole.is_across_seam), HeldPart { part, ..whole }))
        };
        let mut held: HashMap<_, _> = parts.iter().copied().flat_map(entries).collect();
        let mut open = Vec::new();
        for (part_dim, hanging) in (1..dim).zip(&self.hanging) {
            let part = |slot| CellPart::from_slot(slot, shapes, part_dim);
            open.extend(hanging.iter().map(|h| (key(part(h.fine)), part(h.coarse), h.window)));
        }
        loop {
            let n_open = open.len();
            open.retain(|&(fine, coarse, window)| {
                let piece = held.get(&(fine, false)).or_else(|| held.get(&(fine, true)));
                let Some(&piece) = piece else { return true };
                let whole = self.held_whole(piece, coarse, window);
                if !held.contains_key(&(key(coarse), whole.is_across_seam)) {
                    held.extend(entries(whole));
                    parts.push(whole);
                }
                false
            });
            if open.len() == n_open {
                return parts;
            }
        }
    }

    /// The part that a held piece hangs on, which may lie across a seam from it.
    fn held_whole(&self, piece: HeldPart, whole: CellPart, window: Window) -> HeldPart {
        let beside = HeldPart { part: whole, ..piece };
        if !self.wraps {
            return beside;
        }
        let maps = &self.maps;
        let centre = |part: CellPart, Window { from, size }| -> Point {
            let middle = padded(&[0, 1].map(|d| from[d] + size[d] / 2.0));
            let element = &maps.elements()[part.cell as usize];
            let place = element.reference().place_on(part.local.patch(), middle);
            let offset = maps.evaluate(part.cell as usize, &element.at(place)).0;
            let origin = maps.corner(part.cell as usize, 0);
            std::array::from_fn(|d| origin[d] + offset[d])
        };
        let here = centre(whole, window);
        let there = centre(piece.part, Window { from: [0.0; 2], size: [1.0; 2] });
        if !are_apart(maps, whole.cell as usize, here, there) {
            return beside;
        }
        let step = if self.rotated { [0.0; 3] } else { difference(there, here) };
        let shift = std::array::from_fn(|d| piece.shift[d] + step[d]);
        HeldPart { part: whole, is_across_seam: true, shift }
    }
}
