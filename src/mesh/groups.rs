//! Named and numbered groups of cells and of faces.

/// One side of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Face {
    pub cell: u32,
    /// Twice the direction, plus one for its high end.
    pub side: u8,
}

impl Face {
    pub(super) fn from_slot(slot: u32, dim: usize) -> Self {
        let n_sides = 2 * dim as u32;
        Self { cell: slot / n_sides, side: (slot % n_sides) as u8 }
    }

    /// Whether the face's own directions, in their order, make its normal point into the cell.
    pub fn points_inwards(self) -> bool {
        self.side.is_multiple_of(2) != (self.side / 2 == 1)
    }
}

/// A group of cells, ascending. Groups may overlap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub id: Option<u32>,
    pub name: Option<String>,
    pub cells: Vec<u32>,
}

/// A group of faces, ascending. One between two cells is listed for only one of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Boundary {
    pub id: Option<u32>,
    pub name: Option<String>,
    pub faces: Vec<Face>,
}

pub fn ascending<T: Ord>(mut members: Vec<T>) -> Vec<T> {
    members.sort_unstable();
    members.dedup();
    members
}
