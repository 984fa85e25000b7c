//! The vertices, edges and faces of a cell, and the cell itself, as one kind of thing.

use super::Face;
use crate::element::{ReferenceCell, SubEntity};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CellPart {
    pub cell: u32,
    pub local: SubEntity,
}

impl CellPart {
    pub fn of_face(face: Face, reference: ReferenceCell) -> Self {
        Self { cell: face.cell, local: reference.side(face.side) }
    }

    /// A slot is `cell * parts.len() + part`.
    pub(super) fn from_slot(slot: u32, parts: &[SubEntity]) -> Self {
        Self { cell: slot / parts.len() as u32, local: parts[slot as usize % parts.len()] }
    }

    pub fn dim(self) -> usize {
        self.local.dim()
    }

    /// Itself, and its faces, edges and vertices.
    pub(super) fn closure(self, reference: ReferenceCell) -> impl Iterator<Item = Self> {
        let within = reference.all_parts().filter(move |&other| self.local.contains(other));
        within.map(move |local| Self { local, ..self })
    }

    /// The face that it is, if it is one.
    pub fn as_face(self, reference: ReferenceCell) -> Option<Face> {
        reference.side_number(self.local).map(|side| Face { cell: self.cell, side })
    }
}
