//! The vertex numbers of cells, and the vertices that refinement has put between others.

use foldhash::HashMap;

use super::seams::Seams;
use super::{CellPart, Patch};
use crate::element::{cube, digit};

#[derive(Clone, Debug, Default)]
pub(super) struct Topology {
    pub dim: usize,
    pub n_vertices: usize,
    /// `[cell][corner]`
    pub corners: Vec<u32>,
    /// The vertex half way between two others, the lesser first. The centre of a quadrilateral
    /// lies between two pairs of midpoints, and may be listed under either or both.
    pub midpoints: HashMap<[u32; 2], u32>,
    pub seams: Seams,
}

impl Topology {
    pub fn n_cells(&self) -> usize {
        self.corners.len() >> self.dim
    }

    #[inline]
    pub fn cell(&self, cell: usize) -> &[u32] {
        &self.corners[cell << self.dim..][..1 << self.dim]
    }

    /// The vertices of a part that is less than a hexahedron.
    pub fn patch(&self, part: CellPart) -> Patch {
        Patch::new(part.corners()).pick(self.cell(part.cell as usize))
    }

    /// For each vertex, whether a cell has it.
    pub fn are_corners(&self) -> Vec<bool> {
        let mut is_corner = vec![false; self.n_vertices];
        self.corners.iter().for_each(|&vertex| is_corner[vertex as usize] = true);
        is_corner
    }

    pub fn bytes(&self) -> usize {
        4 * self.corners.len() + 16 * self.midpoints.capacity() + self.seams.bytes()
    }

    pub fn midpoint(&self, [a, b]: [u32; 2]) -> Option<u32> {
        self.midpoints.get(&[a.min(b), a.max(b)]).copied()
    }

    pub fn set_midpoint(&mut self, [a, b]: [u32; 2], vertex: u32) {
        self.midpoints.insert([a.min(b), a.max(b)], vertex);
    }

    /// The line that halves a quadrilateral's `direction`, if both its ends exist.
    pub fn cut(&self, patch: Patch, direction: usize) -> Option<[u32; 2]> {
        Some([self.midpoint(patch.edge(direction, 0))?, self.midpoint(patch.edge(direction, 1))?])
    }

    /// The vertex in the middle of an edge or a quadrilateral, if there is one.
    pub fn centre(&self, patch: Patch) -> Option<u32> {
        match *patch.corners() {
            [_] => None,
            [a, b] => self.midpoint([a, b]),
            _ => (0..2).find_map(|direction| self.midpoint(self.cut(patch, direction)?)),
        }
    }

    /// The corners of the halves, quarters or eighths of a cell or of a part of one.
    pub fn split(&mut self, corners: &[u32]) -> Vec<u32> {
        let dim = corners.len().ilog2() as usize;
        let mut lattice = [0; 27];
        for (index, vertex) in lattice.iter_mut().enumerate().take(cube(3, dim)) {
            let directions_at =
                |at| (0..dim).map(move |d| usize::from(digit(index, 3, d) == at) << d);
            let (low, high): (usize, usize) = (directions_at(0).sum(), directions_at(2).sum());
            let around = (0..corners.len()).filter(|corner| corner & (low | high) == high);
            *vertex = match low | high {
                0 if dim == self.dim => self.new_vertex(),
                _ => self.make_centre(Patch::new(around.map(|corner| corners[corner]))),
            };
        }
        let offset = |corner: usize| (corner & 1) + 3 * (corner >> 1 & 1) + 9 * (corner >> 2);
        let n = corners.len();
        (0..n * n).map(|index| lattice[offset(index / n) + offset(index % n)]).collect()
    }

    fn make_centre(&mut self, patch: Patch) -> u32 {
        let lines: &[[u32; 2]] = match *patch.corners() {
            [vertex] => return vertex,
            [a, b] => &[[a, b]],
            _ => &[0, 1].map(|direction| {
                [0, 1].map(|end| self.make_centre(Patch::new(patch.edge(direction, end))))
            }),
        };
        let known = lines.iter().find_map(|&line| self.midpoint(line));
        let centre = known.unwrap_or_else(|| self.new_vertex());
        lines.iter().for_each(|&line| self.set_midpoint(line, centre));
        centre
    }

    pub fn new_vertex(&mut self) -> u32 {
        self.n_vertices += 1;
        self.n_vertices as u32 - 1
    }
}
