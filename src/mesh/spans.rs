//! Where each row of a table lies, if the rows follow each other and may differ in width.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::parallel::{self, GRAIN};

#[derive(Clone, Debug, PartialEq)]
pub struct Spans {
    count: usize,
    widest: usize,
    /// With the end of the last row. Absent if all rows are equally wide.
    starts: Option<Arc<Vec<usize>>>,
}

impl Spans {
    pub fn even(count: usize, width: usize) -> Self {
        Self { count, widest: width, starts: None }
    }

    pub fn from_widths(count: usize, width_of: impl Fn(usize) -> usize + Sync) -> Self {
        let mut starts: Vec<_> = parallel::indices(count).map(&width_of).chain([0]).collect();
        let widest = starts.par_iter().copied().max().unwrap_or(0);
        let total = starts.iter_mut().fold(0, |sum, start| sum + std::mem::replace(start, sum));
        Self { count, widest, starts: (total != count * widest).then(|| starts.into()) }
    }

    /// Those of a table of `count` of the rows.
    pub fn picked(&self, count: usize, row_of: impl Fn(usize) -> usize + Sync) -> Self {
        match self.starts {
            Some(_) if count > 0 => Self::from_widths(count, |k| self.of(row_of(k)).len()),
            _ => Self::even(count, self.widest),
        }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn widest(&self) -> usize {
        self.widest
    }

    pub fn total(&self) -> usize {
        self.start(self.count)
    }

    #[inline]
    pub fn start(&self, row: usize) -> usize {
        self.starts.as_ref().map_or(row * self.widest, |starts| starts[row])
    }

    #[inline]
    pub fn of(&self, row: usize) -> Range<usize> {
        self.start(row)..self.start(row + 1)
    }

    /// The row that has an entry of the table, and the entry's place in it.
    pub fn locate(&self, index: usize) -> (usize, usize) {
        let row = match &self.starts {
            Some(starts) => starts.partition_point(|&start| start <= index) - 1,
            None => index / self.widest,
        };
        (row, index - self.start(row))
    }

    /// A new table, filled on all cores. `fill` gets buffers that it may reuse.
    pub fn table<T: Copy + Default + Send + Sync, B: Default>(
        &self,
        fill: impl Fn(&mut B, usize, &mut [T]) + Sync,
    ) -> Vec<T> {
        let mut values = parallel::filled(T::default(), self.total());
        self.for_each_row(&mut values, fill);
        values
    }

    /// Likewise for one that is there.
    pub fn for_each_row<T: Send, B: Default>(
        &self,
        mut values: &mut [T],
        fill: impl Fn(&mut B, usize, &mut [T]) + Sync,
    ) {
        if self.starts.is_none() {
            return parallel::fill_rows(values, self.widest, &fill);
        }
        let per_task = GRAIN.div_ceil(self.widest);
        let task = |first: usize| {
            let rows = first..self.count.min(first + per_task);
            let length = self.start(rows.end) - self.start(first);
            (rows, values.split_off_mut(..length).expect("the table has these rows"))
        };
        let tasks: Vec<_> = (0..self.count).step_by(per_task).map(task).collect();
        tasks.into_par_iter().for_each_init(B::default, |buffers, (rows, mut values)| {
            for row in rows {
                let own = values.split_off_mut(..self.of(row).len()).expect("the task has the row");
                fill(buffers, row, own);
            }
        });
    }

    pub fn bytes(&self) -> usize {
        self.starts.as_ref().map_or(0, |starts| size_of_val(&starts[..]))
    }
}
