//! The Hilbert curve along which MFEM orders the children of a refined element. A curved file
//! lists its nodes in that order, and not in the order of its elements.

use crate::element::Figure;
use crate::formats::figures::FileFigure;

/// A curve through the corners of a square or a cube, which are counted with x fastest.
#[derive(Clone, Copy)]
pub(super) struct Curve {
    dim: usize,
    entry: usize,
    /// The direction of the first step. The other directions follow it cyclically.
    direction: usize,
}

fn listed(corner: usize) -> usize {
    Figure::Hexahedron.listed_corner(corner)
}

impl Curve {
    /// A file's state is `dim` times the entry vertex, plus a choice of the second: the next or
    /// the previous one round a square, or one of the three neighbours in a cube, ascending.
    pub fn from_state(dim: usize, state: usize) -> Option<Self> {
        let (vertex, choice) = (state / dim, state % dim);
        let entry = listed(vertex);
        let mut directions: Vec<_> = (0..dim).collect();
        directions.sort_by_key(|d| match listed(entry ^ 1 << d) {
            second if dim == 2 => (second + 4 - vertex % 4) % 4,
            second => second,
        });
        (vertex < 1 << dim).then_some(Self { dim, entry, direction: directions[choice] })
    }

    /// The place in the file's list of the child that comes at `step`, and the curve through it.
    pub fn child(self, step: usize) -> (usize, Self) {
        let gray = |step: usize| step ^ step >> 1;
        let corner = |bits: usize| {
            let turned = bits << self.direction;
            self.entry ^ (turned | turned >> self.dim) & ((1 << self.dim) - 1)
        };
        let turns = match step {
            0 => 0,
            _ => (step - (1 - step % 2)).trailing_ones() as usize,
        };
        let entry = corner(gray(step.saturating_sub(1) & !1));
        let direction = (self.direction + turns + 1) % self.dim;
        (listed(corner(gray(step))), Self { entry, direction, ..self })
    }
}
