//! The vertices, edges and faces of a cell, and the cell itself, as one kind of thing.

use super::{Face, Patch};
use crate::element::{cube, digit};

/// The box between two corners of a cell. A corner has a bit for each direction, x lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CellPart {
    pub cell: u32,
    pub(super) low: u8,
    pub(super) high: u8,
}

impl CellPart {
    pub fn of_face(face: Face, dim: usize) -> Self {
        let normal = 1 << (face.side / 2);
        let low = normal * (face.side % 2);
        Self { cell: face.cell, low, high: low | (((1 << dim) - 1) ^ normal) }
    }

    /// A slot is `cell * parts.len() + part`.
    pub(super) fn from_slot(slot: u32, parts: &[Patch]) -> Self {
        let cell = slot / parts.len() as u32;
        let corners = parts[slot as usize % parts.len()].corners();
        let (low, high) = (corners[0], corners[corners.len() - 1]);
        Self { cell, low: low as u8, high: high as u8 }
    }

    pub(super) fn in_cell(self, cell: u32) -> Self {
        Self { cell, ..self }
    }

    pub fn dim(self) -> usize {
        (self.low ^ self.high).count_ones() as usize
    }

    /// The cell's corners on it, with its first direction fastest.
    pub fn corners(self) -> impl Iterator<Item = u32> + Clone {
        let is_on =
            move |&corner: &u8| corner & self.low == self.low && corner | self.high == self.high;
        (self.low..=self.high).filter(is_on).map(u32::from)
    }

    /// Which of the `n` nodes per direction of its cell lie on it, with its first direction fastest.
    pub fn local_nodes(self, n: usize) -> impl Iterator<Item = usize> {
        (0..cube(n, self.dim())).map(move |index| {
            let mut along = (0..).map(|direction| digit(index, n, direction));
            let step = |d: usize| match (self.low >> d & 1, self.high >> d & 1) {
                (0, 1) => along.next().unwrap_or(0) * cube(n, d),
                (end, _) => usize::from(end) * (n - 1) * cube(n, d),
            };
            (0..3).map(step).sum()
        })
    }

    /// Itself, and its faces, edges and vertices.
    pub(super) fn closure(self) -> impl Iterator<Item = Self> {
        self.corners().flat_map(move |low| {
            let above = Self { low: low as u8, ..self };
            above.corners().map(move |high| Self { high: high as u8, ..above })
        })
    }

    /// The face that it is, if it is one.
    pub fn as_face(self, dim: usize) -> Option<Face> {
        let direction = (!(self.low ^ self.high)).trailing_zeros() as u8;
        let side = 2 * direction + u8::from(self.low != 0);
        (self.dim() + 1 == dim).then_some(Face { cell: self.cell, side })
    }
}
