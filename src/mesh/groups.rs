//! Named and numbered groups of cells and of faces.

use rayon::prelude::*;

/// One side of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Face {
    pub cell: u32,
    /// Among the sides of the reference cell.
    pub side: u8,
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

pub fn ascending<T: Ord + Send>(mut members: Vec<T>) -> Vec<T> {
    members.par_sort_unstable();
    members.dedup();
    members
}
