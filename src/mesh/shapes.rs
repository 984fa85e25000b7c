//! Which shape each cell has, and tables with an entry for each shape.

use std::ops::Index;
use std::sync::Arc;

use rayon::prelude::*;

use super::{Face, Spans, parallel};
use crate::element::{Element, Figure, ReferenceCell};
use crate::error::{Result, require};

/// Cells of different shapes may come in any order. Clones share the list.
#[derive(Clone, Debug, PartialEq)]
pub struct CellShapes {
    /// From the fewest nodes to the most.
    present: Arc<[ReferenceCell]>,
    /// Each cell's place among those, if there are several.
    places: Option<Arc<Vec<u8>>>,
    n_cells: usize,
    most_sides: usize,
}

impl CellShapes {
    pub fn uniform(reference: ReferenceCell, n_cells: usize) -> Self {
        Self { present: [reference].into(), places: None, n_cells, most_sides: reference.n_sides() }
    }

    /// For at least one cell, and all of one dimension.
    pub fn from_fn(n_cells: usize, figure_of: impl Fn(usize) -> Figure + Sync) -> Self {
        let bit = |figure: Figure| 1u8 << figure as u8;
        let cells = || parallel::indices(n_cells).map(&figure_of);
        let bits = cells().map(bit).reduce(|| 0, |a, b| a | b);
        let present = Figure::ALL.into_iter().filter(|&figure| bits & bit(figure) != 0);
        let present: Arc<[_]> = present.map(Figure::reference).collect();
        let place = |figure| (bits & (bit(figure) - 1)).count_ones() as u8;
        Self {
            places: (present.len() > 1).then(|| Arc::new(cells().map(place).collect())),
            most_sides: present.iter().map(|shape| shape.n_sides()).max().expect("there is a cell"),
            present,
            n_cells,
        }
    }

    /// Those of `count` of the cells.
    pub fn picked(&self, count: usize, cell_of: impl Fn(usize) -> usize + Sync) -> Self {
        if self.places.is_none() || count == 0 {
            return Self::uniform(self.present[0], count);
        }
        Self::from_fn(count, |k| self.of(cell_of(k)).figure())
    }

    #[inline]
    pub fn n_cells(&self) -> usize {
        self.n_cells
    }

    #[inline]
    pub fn dim(&self) -> usize {
        self.present[0].dim()
    }

    #[inline]
    pub fn of(&self, cell: usize) -> ReferenceCell {
        self.present[self.place(cell)]
    }

    /// From the fewest nodes to the most.
    pub fn present(&self) -> &[ReferenceCell] {
        &self.present
    }

    /// The one with the most nodes.
    pub fn largest(&self) -> ReferenceCell {
        self.present[self.present.len() - 1]
    }

    pub fn is_mixed(&self) -> bool {
        self.places.is_some()
    }

    pub fn are_hypercubes(&self) -> bool {
        self.present[0].is_hypercube()
    }

    pub fn count(&self, reference: ReferenceCell) -> usize {
        if !self.is_mixed() {
            return if reference == self.largest() { self.n_cells } else { 0 };
        }
        parallel::indices(self.n_cells).filter(|&cell| self.of(cell) == reference).count()
    }

    /// The total of a number over all cells.
    pub fn sum(&self, each: impl Fn(ReferenceCell) -> usize) -> usize {
        self.present.iter().map(|&shape| each(shape) * self.count(shape)).sum()
    }

    /// The largest that a number is for any cell.
    pub fn most(&self, each: impl Fn(ReferenceCell) -> usize) -> usize {
        self.present.iter().map(|&shape| each(shape)).max().unwrap_or(0)
    }

    /// The most that a cell has. A face's *slot* is its cell times this, plus its side.
    #[inline]
    pub fn most_sides(&self) -> usize {
        self.most_sides
    }

    #[inline]
    pub fn slot(&self, face: Face) -> u32 {
        face.cell * self.most_sides as u32 + u32::from(face.side)
    }

    #[inline]
    pub fn face(&self, slot: u32) -> Face {
        let n_sides = self.most_sides as u32;
        Face { cell: slot / n_sides, side: (slot % n_sides) as u8 }
    }

    pub fn faces_of(&self, cell: usize) -> impl Iterator<Item = Face> + use<> {
        (0..self.of(cell).n_sides() as u8).map(move |side| Face { cell: cell as u32, side })
    }

    /// Those of a table with a row for each cell.
    pub fn spans(&self, width: impl Fn(ReferenceCell) -> usize) -> Spans {
        if !self.is_mixed() {
            return Spans::even(self.n_cells, width(self.largest()));
        }
        let widths = self.map(width);
        Spans::from_widths(self.n_cells, |cell| widths[cell])
    }

    pub fn map<T>(&self, value: impl FnMut(ReferenceCell) -> T) -> ByShape<T> {
        ByShape { shapes: self.clone(), values: self.present.iter().copied().map(value).collect() }
    }

    /// Refuses a degree above the `most` that one of the shapes allows.
    pub fn check_degree(
        &self,
        field: &str,
        degree: usize,
        most: fn(Figure) -> usize,
    ) -> Result<()> {
        for figure in self.present.iter().map(|shape| shape.figure()) {
            require!(
                figure.is_hypercube() || degree <= most(figure),
                "{field} is {degree}; on {} it must be from 1 to {}",
                figure.plural(),
                most(figure)
            );
        }
        crate::error::require_in(field, degree, 1..=crate::element::MAX_DEGREE)
    }

    pub fn bytes(&self) -> usize {
        self.places.as_ref().map_or(0, |places| places.len())
    }

    #[inline]
    fn place(&self, cell: usize) -> usize {
        self.places.as_ref().map_or(0, |places| places[cell].into())
    }
}

/// A value for each shape among some cells. Its index is a cell.
#[derive(Clone, Debug)]
pub struct ByShape<T> {
    shapes: CellShapes,
    values: Vec<T>,
}

impl<T> ByShape<T> {
    #[inline]
    pub fn shapes(&self) -> &CellShapes {
        &self.shapes
    }

    /// In the order of [`CellShapes::present`].
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// That of a shape that is present.
    pub fn on(&self, reference: ReferenceCell) -> &T {
        let place = self.shapes.present.iter().position(|&shape| shape == reference);
        &self.values[place.expect("a cell has the shape")]
    }

    pub fn map<U>(&self, value: impl FnMut(&T) -> U) -> ByShape<U> {
        ByShape { shapes: self.shapes.clone(), values: self.values.iter().map(value).collect() }
    }
}

impl<T> Index<usize> for ByShape<T> {
    type Output = T;

    #[inline]
    fn index(&self, cell: usize) -> &T {
        &self.values[self.shapes.place(cell)]
    }
}

/// For each cell an element, all with the same nodes along an edge.
pub type Elements = ByShape<Element>;

impl Elements {
    pub fn lobatto(shapes: &CellShapes, degree: usize) -> Self {
        shapes.map(|reference| Element::lobatto(reference, degree))
    }

    /// `line` has the places of the nodes along an edge.
    pub fn new(shapes: &CellShapes, line: &[f64]) -> Self {
        let usual = Self::lobatto(shapes, line.len() - 1);
        if usual.line() == line { usual } else { shapes.map(|shape| Element::new(shape, line)) }
    }

    pub fn of_degree(&self, degree: usize) -> Self {
        Self::lobatto(&self.shapes, degree)
    }

    /// The one with the most nodes.
    #[inline]
    pub fn largest(&self) -> &Element {
        &self.values[self.values.len() - 1]
    }

    #[inline]
    pub fn dim(&self) -> usize {
        self.shapes.dim()
    }

    #[inline]
    pub fn degree(&self) -> usize {
        self.values[0].degree()
    }

    pub fn line(&self) -> &[f64] {
        self.values[0].line()
    }

    /// Whether the values on a face depend only on the nodes that lie on it.
    pub fn have_nodes_on_faces(&self) -> bool {
        self.values[0].has_nodes_on_faces()
    }

    /// Those of a table with `per_node` entries for each node of each cell.
    pub fn spans(&self, per_node: usize) -> Spans {
        self.shapes.spans(|reference| per_node * self.on(reference).n_nodes())
    }
}
