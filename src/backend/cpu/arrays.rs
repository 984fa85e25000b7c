//! A batch's numbers in the arrays that hold some for each cell or point.

use super::batch::Batch;
use super::bytecode::Place;
use super::view::{Real, View, indices};
use super::{LANES, Lanes};
use crate::backend::{ArraySpec, Buffer, ElementType, Layout};

pub struct BatchArray<'a> {
    batch: &'a Batch<'a>,
    view: View<'a>,
    spec: ArraySpec,
    points_per_cell: usize,
}

impl<'a> BatchArray<'a> {
    #[inline(always)]
    pub fn new(batch: &'a Batch, buffer: &'a Buffer, spec: ArraySpec, points: usize) -> Self {
        Self { batch, view: View::new(buffer), spec, points_per_cell: points }
    }

    /// Where a cell's number `index` is at point 0, and how far it is to the next point.
    #[inline(always)]
    fn locate(&self, lane: usize, index: usize) -> (usize, usize) {
        let (cell, width, points) = (self.batch.cell(lane), self.spec.width, self.points_per_cell);
        let client_cell = || indices(self.batch.args.client_cells)[cell] as usize;
        match self.spec.layout {
            Layout::Cell => (cell * width + index, 0),
            Layout::ClientCell => (client_cell() * width + index, 0),
            Layout::ClientPoint { points } => (client_cell() * points * width + index, width),
            Layout::Point { lanes } => {
                ((cell / lanes * width + index) * points * lanes + cell % lanes, lanes)
            }
        }
    }

    /// Puts some of each cell's numbers, given by index, in their places.
    #[inline(always)]
    pub fn read_cells(&self, wanted: &[(usize, Place)], arena: &mut [Lanes]) {
        match self.spec.element {
            ElementType::F32 => self.read_cells_of::<f32>(wanted, arena),
            _ => self.read_cells_of::<f64>(wanted, arena),
        }
    }

    #[inline(never)]
    fn read_cells_of<T: Real>(&self, wanted: &[(usize, Place)], arena: &mut [Lanes]) {
        let width = self.spec.width;
        let mut rows = [std::ptr::null_mut::<T>(); LANES];
        for (lane, row) in rows.iter_mut().enumerate() {
            *row = self.view.strided(self.locate(lane, 0).0, 1, width - 1);
        }
        for &(index, place) in wanted {
            assert!(index < width);
            for (value, row) in arena[place.start].0.iter_mut().zip(rows) {
                // SAFETY: `strided` has checked the whole row.
                *value = unsafe { *row.add(index) }.into();
            }
        }
    }

    /// Asks for the numbers that `read_cells` will read.
    #[inline(always)]
    pub fn prefetch_cells(&self) {
        for lane in 0..LANES {
            let first = self.locate(lane, 0).0;
            for line in 0..self.spec.width.div_ceil(LANES) {
                self.view.prefetch(first + line * LANES);
            }
        }
    }

    /// Fills `block` with the number `index` at the points from `position` on.
    #[inline(always)]
    pub fn read_points(&self, index: usize, position: usize, block: &mut [Lanes]) {
        if self.batch.is_group() && self.spec.layout == (Layout::Point { lanes: LANES }) {
            let group = self.batch.cell(0) * self.spec.width;
            let first = (group + index * LANES) * self.points_per_cell + position * LANES;
            let next_group = first + self.spec.width * self.points_per_cell * LANES;
            (0..block.len()).for_each(|point| self.view.prefetch(next_group + point * LANES));
            return self.view.load(first, block);
        }
        for lane in 0..LANES {
            let (start, step) = self.locate(lane, index);
            for (point, lanes) in block.iter_mut().enumerate() {
                lanes.0[lane] = self.view.get(start + (position + point) * step);
            }
        }
    }

    /// Writes all numbers at `count` points from `position` on.
    #[inline(never)]
    pub fn write(&self, places: &[Place], position: usize, count: usize, arena: &[Lanes]) {
        for (index, place) in places.iter().enumerate() {
            for lane in 0..self.batch.count {
                let (start, step) = self.locate(lane, index);
                for point in 0..count {
                    let value = arena[place.index(position, point)].0[lane];
                    self.view.set(start + (position + point) * step, value);
                }
            }
        }
    }
}
