//! Cells given by the positions of their geometry nodes.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;

use rayon::prelude::*;

use super::{CellShapes, Elements, Spans};
use crate::element::Figure;
use crate::element::{
    Element, MAX_CORNERS, Point, ReferenceCell, ShapeValues, difference, length, padded,
};
use crate::error::require_length;
use crate::error::{Result, invalid, require};

/// Each cell's map interpolates its nodes with a Gauss-Lobatto element. Clones share the nodes.
#[derive(Clone, Debug)]
pub struct CellMaps {
    elements: Elements,
    /// Of each cell's nodes.
    spans: Spans,
    /// `[vertex][coordinate]` if there are `corners`, and otherwise `[cell][node][coordinate]`.
    positions: Arc<Vec<f64>>,
    /// `[cell][corner]`, for straight cells that share their vertices.
    corners: Option<Arc<Vec<u32>>>,
}

/// One cell's `[node][coordinate]`.
pub struct CellNodes<'a> {
    stored: Option<&'a [f64]>,
    gathered: [f64; 3 * MAX_CORNERS],
    length: usize,
}

impl Deref for CellNodes<'_> {
    type Target = [f64];

    #[inline]
    fn deref(&self) -> &[f64] {
        self.stored.unwrap_or_else(|| &self.gathered[..self.length])
    }
}

impl CellMaps {
    /// The elements of a client's cells.
    pub fn elements_of(shapes: &CellShapes, degree: usize) -> Result<Elements> {
        shapes.check_degree("geometry_degree", degree, Figure::max_geometry_degree)?;
        Ok(Elements::lobatto(shapes, degree))
    }

    /// How many numbers describe one cell.
    #[inline]
    pub fn numbers_per_cell(element: &Element) -> usize {
        element.n_nodes() * element.dim()
    }

    pub fn count_cells(element: &Element, numbers: usize) -> Result<usize> {
        let (per_cell, n_nodes) = (Self::numbers_per_cell(element), element.n_nodes());
        require!(
            numbers > 0 && numbers.is_multiple_of(per_cell),
            "cell_nodes has {numbers} entries; expected a positive multiple of {per_cell} \
             (dim coordinates for each of the {n_nodes} nodes that {} have at this geometry_degree)",
            element.reference().figure().plural()
        );
        Ok(numbers / per_cell)
    }

    /// `nodes` is `[cell][node][coordinate]`.
    pub fn new(elements: Elements, nodes: Vec<f64>) -> Result<Self> {
        let spans = elements.spans(1);
        let each = "dim coordinates for each node of each cell";
        require_length("cell_nodes", nodes.len(), spans.total() * elements.dim(), each)?;
        Self { elements, spans, positions: nodes.into(), corners: None }.finite()
    }

    /// Likewise for cells of one shape, with the nodes of a Gauss-Lobatto element.
    pub fn uniform(element: &Element, nodes: Vec<f64>) -> Result<Self> {
        let shapes =
            CellShapes::uniform(element.reference(), Self::count_cells(element, nodes.len())?);
        Self::new(Elements::lobatto(&shapes, element.degree()), nodes)
    }

    /// Straight cells. `vertices` is `[vertex][coordinate]`, and `corners` is `[cell][corner]`.
    pub fn of_vertices(shapes: &CellShapes, vertices: Vec<f64>, corners: Arc<Vec<u32>>) -> Self {
        let elements = Elements::lobatto(shapes, 1);
        Self {
            spans: elements.spans(1),
            elements,
            positions: vertices.into(),
            corners: Some(corners),
        }
    }

    /// Copies of the reference cells, for items whose own maps play no part.
    pub fn of_reference_cells(shapes: &CellShapes) -> Self {
        let mut vertices = Vec::new();
        let firsts = shapes.map(|reference| {
            let (first, dim) = (vertices.len() / reference.dim(), reference.dim());
            let corners = reference.whole().corners();
            vertices
                .extend(corners.flat_map(|corner| reference.corner(corner).into_iter().take(dim)));
            first as u32
        });
        let corners = shapes.spans(ReferenceCell::n_corners).table(|(), cell, corners| {
            corners.iter_mut().zip(firsts[cell]..).for_each(|(corner, vertex)| *corner = vertex);
        });
        Self::of_vertices(shapes, vertices, corners.into())
    }

    /// Fills in each cell's nodes, with buffers that are reused.
    pub fn from_fn<B: Default>(
        elements: Elements,
        fill: impl Fn(&mut B, usize, &mut [f64]) + Sync,
    ) -> Self {
        let positions = elements.spans(elements.dim()).table(fill).into();
        Self { spans: elements.spans(1), elements, positions, corners: None }
    }

    pub fn finite(self) -> Result<Self> {
        let are_finite = |part: &[f64]| part.iter().fold(true, |all, x| all & x.is_finite());
        if self.positions.par_chunks(1 << 12).all(are_finite) {
            return Ok(self);
        }
        let (nodes, dim) = (self.nodes(), self.dim());
        let Some(index) = nodes.iter().position(|x| !x.is_finite()) else { return Ok(self) };
        let (cell, node) = self.spans.locate(index / dim);
        Err(invalid!(
            "cell_nodes[{index}] is {}: node {node} of cell {cell} is at {:?}; coordinates must be finite",
            nodes[index],
            &nodes[index / dim * dim..][..dim],
        ))
    }

    #[inline]
    pub fn elements(&self) -> &Elements {
        &self.elements
    }

    #[inline]
    pub fn shapes(&self) -> &CellShapes {
        self.elements.shapes()
    }

    #[inline]
    pub fn dim(&self) -> usize {
        self.elements.dim()
    }

    #[inline]
    pub fn degree(&self) -> usize {
        self.elements.degree()
    }

    pub fn n_cells(&self) -> usize {
        self.spans.count()
    }

    /// `[cell][corner]`, if the cells share their vertices.
    pub fn corner_table(&self) -> Option<&Arc<Vec<u32>>> {
        self.corners.as_ref()
    }

    /// `[vertex][coordinate]`, if the cells take their corners from there through this very table.
    pub fn vertices_under(&self, table: &Arc<Vec<u32>>) -> Option<&[f64]> {
        self.corners.as_ref().filter(|own| Arc::ptr_eq(own, table)).map(|_| &self.positions[..])
    }

    /// Other cells on the same shared vertices.
    pub(super) fn with_corners(&self, corners: Arc<Vec<u32>>) -> Self {
        Self { corners: Some(corners), ..self.clone() }
    }

    /// Those of the positions. Any table of corners is also the topology's.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.positions[..]) + self.spans.bytes() + self.shapes().bytes()
    }

    /// `[cell][node][coordinate]`
    pub fn nodes(&self) -> Cow<'_, [f64]> {
        if self.corners.is_none() {
            return Cow::Borrowed(&self.positions);
        }
        let all = self.picked(self.n_cells(), |cell| cell);
        Cow::Owned(Arc::unwrap_or_clone(all.positions))
    }

    pub fn into_nodes(self) -> Vec<f64> {
        if self.corners.is_some() {
            return self.nodes().into_owned();
        }
        Arc::unwrap_or_clone(self.positions)
    }

    /// Copies of `count` cells.
    pub fn picked(&self, count: usize, cell_of: impl Fn(usize) -> usize + Sync) -> Self {
        let shapes = self.shapes().picked(count, &cell_of);
        Self::from_fn(Elements::lobatto(&shapes, self.degree()), |(), k, nodes| {
            nodes.copy_from_slice(&self.cell(cell_of(k)));
        })
    }

    #[inline]
    pub fn cell(&self, cell: usize) -> CellNodes<'_> {
        let (nodes, dim) = (self.spans.of(cell), self.dim());
        let length = nodes.len() * dim;
        let mut gathered = [0.0; 3 * MAX_CORNERS];
        let Some(corners) = &self.corners else {
            let stored = Some(&self.positions[nodes.start * dim..][..length]);
            return CellNodes { stored, gathered, length };
        };
        let corners = &corners[nodes];
        match dim {
            1 => gather::<1>(&self.positions, corners, &mut gathered),
            2 => gather::<2>(&self.positions, corners, &mut gathered),
            _ => gather::<3>(&self.positions, corners, &mut gathered),
        }
        CellNodes { stored: None, gathered, length }
    }

    #[inline]
    pub fn corner(&self, cell: usize, corner: u32) -> Point {
        let index = self.spans.start(cell) + self.elements[cell].corner_nodes()[corner as usize];
        let index = self.corners.as_ref().map_or(index, |corners| corners[index] as usize);
        padded(&self.positions[index * self.dim()..][..self.dim()])
    }

    /// The mean of a cell's corners.
    pub fn middle(&self, cell: usize) -> Point {
        let n_corners = self.shapes().of(cell).n_corners() as u32;
        let sum = |d: usize| (0..n_corners).map(|k| self.corner(cell, k)[d]).sum::<f64>();
        std::array::from_fn(|d| sum(d) / f64::from(n_corners))
    }

    /// A cell's nodes less its first, so that a distant mesh loses no digits in later sums.
    pub fn relative_cell(&self, cell: usize, relative: &mut Vec<f64>) {
        relative.clear();
        relative.extend_from_slice(&self.cell(cell));
        match self.dim() {
            1 => take_off_first::<1>(relative),
            2 => take_off_first::<2>(relative),
            _ => take_off_first::<3>(relative),
        }
    }

    /// The lengths of the chords from a cell's first vertex to its neighbours.
    pub fn edge_lengths(&self, cell: usize) -> impl Iterator<Item = f64> {
        let origin = self.corner(cell, 0);
        let ends = self.shapes().of(cell).axis_corners().iter();
        ends.map(move |&end| length(difference(self.corner(cell, end), origin)))
    }

    /// The error that storing a cell's coordinates as doubles may have made.
    pub fn rounding(&self, cell: usize) -> f64 {
        f64::EPSILON * self.cell(cell).iter().fold(0.0, |most, x| x.abs().max(most))
    }

    /// The position less that of the cell's first node, and the tangent along each direction.
    pub fn evaluate(&self, cell: usize, at: &ShapeValues) -> (Point, [Point; 3]) {
        at.evaluate(&self.cell(cell), self.dim())
    }

    /// Where a cell has a point of the reference cell.
    pub fn position(&self, cell: usize, point: Point) -> Vec<f64> {
        let (origin, offset) =
            (self.corner(cell, 0), self.evaluate(cell, &self.elements[cell].at(point)).0);
        (0..self.dim()).map(|d| origin[d] + offset[d]).collect()
    }

    /// The cells of `degree` that have their nodes on these.
    pub fn interpolated(&self, degree: usize) -> Self {
        let to_nodes = self.elements.map(|own| own.values_at(&own.of_degree(degree).nodes()));
        Self::from_fn(self.elements.of_degree(degree), |scratch, cell, nodes| {
            nodes.copy_from_slice(to_nodes[cell].apply(scratch, &self.cell(cell), self.dim()));
        })
    }

    /// Whether a field may be the displacement of a solid, and of too low a degree for these cells.
    /// A displacement holds a rotation or a constant strain only if it can hold the positions too.
    pub fn is_too_curved_for(&self, degree: usize, components: usize) -> bool {
        self.dim() > 1 && components == self.dim() && degree < self.degree()
    }
}

#[inline]
fn gather<const DIM: usize>(positions: &[f64], corners: &[u32], nodes: &mut [f64]) {
    let positions = positions.as_chunks::<DIM>().0;
    for (node, &vertex) in nodes.as_chunks_mut().0.iter_mut().zip(corners) {
        *node = positions[vertex as usize];
    }
}

fn take_off_first<const DIM: usize>(nodes: &mut [f64]) {
    let nodes = nodes.as_chunks_mut::<DIM>().0;
    let first = nodes[0];
    nodes.iter_mut().for_each(|node| (0..DIM).for_each(|d| node[d] -= first[d]));
}
