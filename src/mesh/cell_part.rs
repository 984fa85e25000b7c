//! The vertices, edges and faces of a cell, and the cell itself, as one kind of thing.

use super::CellShapes;
use super::Face;
use crate::element::SubEntity;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CellPart {
    pub cell: u32,
    pub local: SubEntity,
}

impl CellPart {
    pub fn of_face(face: Face, shapes: &CellShapes) -> Self {
        Self { cell: face.cell, local: shapes.of(face.cell as usize).side(face.side) }
    }

    /// A slot is the cell times the most parts of dimension `dim` that a cell has, plus the part.
    pub(super) fn from_slot(slot: u32, shapes: &CellShapes, dim: usize) -> Self {
        let stride = shapes.most(|shape| shape.parts(dim).len()) as u32;
        let cell = slot / stride;
        Self { cell, local: shapes.of(cell as usize).parts(dim)[(slot % stride) as usize] }
    }

    pub fn dim(self) -> usize {
        self.local.dim()
    }

    /// Itself, and its faces, edges and vertices.
    pub(super) fn closure(self, shapes: &CellShapes) -> impl Iterator<Item = Self> + use<> {
        let reference = shapes.of(self.cell as usize);
        let within = reference.all_parts().filter(move |&other| self.local.contains(other));
        within.map(move |local| Self { local, ..self })
    }

    /// The face that it is, if it is one.
    pub fn as_face(self, shapes: &CellShapes) -> Option<Face> {
        shapes
            .of(self.cell as usize)
            .side_number(self.local)
            .map(|side| Face { cell: self.cell, side })
    }
}
