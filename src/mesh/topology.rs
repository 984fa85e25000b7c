//! The vertex numbers of cells, and the vertices that refinement has put between others.

use std::sync::Arc;

use foldhash::HashMap;

use super::CellPart;
use super::seams::Seams;
use super::{CellShapes, Spans};
use crate::element::{MAX_CORNERS, Patch, ReferenceCell};

#[derive(Clone, Debug)]
pub(super) struct Topology {
    pub shapes: CellShapes,
    /// Of each cell's corners.
    pub spans: Spans,
    pub n_vertices: usize,
    /// `[cell][corner]`
    pub corners: Arc<Vec<u32>>,
    /// The vertex half way between two others, the lesser first. The centre of a quadrilateral
    /// lies between two pairs of midpoints, and may be listed under either or both.
    pub midpoints: HashMap<[u32; 2], u32>,
    pub seams: Seams,
}

impl Topology {
    pub fn new(shapes: &CellShapes, n_vertices: usize, corners: Arc<Vec<u32>>) -> Self {
        Self {
            shapes: shapes.clone(),
            spans: shapes.spans(ReferenceCell::n_corners),
            n_vertices,
            corners,
            midpoints: HashMap::default(),
            seams: Seams::default(),
        }
    }

    pub fn dim(&self) -> usize {
        self.shapes.dim()
    }

    pub fn n_cells(&self) -> usize {
        self.shapes.n_cells()
    }

    #[inline]
    pub fn cell(&self, cell: usize) -> &[u32] {
        &self.corners[self.spans.of(cell)]
    }

    pub fn repeats_a_vertex(&self, cell: usize) -> bool {
        let corners = self.cell(cell);
        (1..corners.len()).any(|i| corners[..i].contains(&corners[i]))
    }

    /// The vertices of a part that is no solid.
    pub fn patch(&self, part: CellPart) -> Patch {
        part.local.patch().pick(self.cell(part.cell as usize))
    }

    /// For each vertex, whether a cell has it.
    pub fn are_corners(&self) -> Vec<bool> {
        let mut is_corner = vec![false; self.n_vertices];
        self.corners.iter().for_each(|&vertex| is_corner[vertex as usize] = true);
        is_corner
    }

    pub fn bytes(&self) -> usize {
        4 * self.corners.len()
            + self.spans.bytes()
            + 16 * self.midpoints.capacity()
            + self.seams.bytes()
    }

    pub fn midpoint(&self, [a, b]: [u32; 2]) -> Option<u32> {
        self.midpoints.get(&[a.min(b), a.max(b)]).copied()
    }

    pub fn set_midpoint(&mut self, [a, b]: [u32; 2], vertex: u32) {
        self.midpoints.insert([a.min(b), a.max(b)], vertex);
    }

    /// The line that halves a quadrilateral's `direction`, if both its ends exist.
    pub fn cut(&self, patch: Patch, direction: usize) -> Option<[u32; 2]> {
        patch.cut(direction, |ends| self.midpoint(ends))
    }

    /// The vertex in the middle of an edge or a quadrilateral, if there is one.
    pub fn centre(&self, patch: Patch) -> Option<u32> {
        match *patch.corners() {
            [_] => None,
            [a, b] => self.midpoint([a, b]),
            _ => (0..2).find_map(|direction| self.midpoint(self.cut(patch, direction)?)),
        }
    }

    /// The corners of the children of a cell or of a part of one, with no triangular faces.
    pub fn split(&mut self, reference: ReferenceCell, corners: &[u32]) -> Vec<u32> {
        let mut centres = [0; 1 << MAX_CORNERS];
        for part in reference.all_parts() {
            centres[part.corner_bits()] = if part.dim() == self.dim() {
                self.new_vertex()
            } else {
                self.make_centre(part.patch().pick(corners))
            };
        }
        let parts = reference.cuts()[0].iter().flat_map(|child| &child.corners);
        parts.map(|part| centres[part.corner_bits()]).collect()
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

    fn new_vertex(&mut self) -> u32 {
        self.n_vertices += 1;
        self.n_vertices as u32 - 1
    }
}
