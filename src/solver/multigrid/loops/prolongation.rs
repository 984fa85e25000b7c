//! The modes on each aggregate, and the prolongation that is smoothed from them.

use super::aggregates::{PLAIN, SMOOTHS};
use super::matrix::Blocks;
use crate::backend::{Flags, Reals, Rows};

/// Copies the modes at the unknowns. An item is one component of one node.
#[repr(C)]
pub struct CopyModes<'a> {
    pub diagonal: Reals<'a>,
    pub n_modes: usize,
    pub modes: Reals<'a>,
    pub q: Reals<'a>,
}

impl CopyModes<'_> {
    pub(super) fn at(&self, row: usize) {
        if self.diagonal.get(row) > 0.0 {
            for index in row * self.n_modes..(row + 1) * self.n_modes {
                self.q.set(index, self.modes.get(index));
            }
        }
    }
}

/// An item is one coordinate of one aggregate.
#[repr(C)]
pub struct FindCentres<'a> {
    pub members: Rows<'a>,
    pub positions: Reals<'a>,
    pub centres: Reals<'a>,
}

impl FindCentres<'_> {
    pub(super) fn at(&self, item: usize) {
        let mut sum = 0.0;
        for member in self.members.entries(item / 3) {
            sum += self.positions.get(3 * self.members.column(member) + item % 3);
        }
        self.centres.set(item, sum / self.members.length(item / 3) as f64);
    }
}

/// The Gram-Schmidt process at one column, which factors the modes on each aggregate as Q R.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct GramSchmidt<'a> {
    pub members: Rows<'a>,
    pub aggregates: Rows<'a>,
    pub size: usize,
    pub n_modes: usize,
    pub column: usize,
    /// `[node][component][mode]`, and `[aggregate][mode][mode]`.
    pub q: Reals<'a>,
    pub r: Reals<'a>,
    /// `[aggregate][mode]`: what the next update takes of each earlier column, or of this one.
    pub shares: Reals<'a>,
}

impl GramSchmidt<'_> {
    fn dot(&self, aggregate: usize, other: usize) -> f64 {
        let mut sum = 0.0;
        for member in self.members.entries(aggregate) {
            let first = self.members.column(member) * self.size;
            for row in first..first + self.size {
                let start = row * self.n_modes;
                sum += self.q.get(start + other) * self.q.get(start + self.column);
            }
        }
        sum
    }

    fn place_in_r(&self, aggregate: usize, row: usize) -> usize {
        (aggregate * self.n_modes + row) * self.n_modes + self.column
    }
}

/// An item is one earlier column of one aggregate.
#[repr(C)]
pub struct FindShares<'a> {
    pub process: GramSchmidt<'a>,
}

impl FindShares<'_> {
    pub(super) fn at(&self, item: usize) {
        let process = self.process;
        let aggregate = item / process.column;
        let earlier = item % process.column;
        let share = process.dot(aggregate, earlier);
        process.r.add(process.place_in_r(aggregate, earlier), share);
        process.shares.set(aggregate * process.n_modes + earlier, -share);
        process.shares.set(aggregate * process.n_modes + process.column, 1.0);
    }
}

/// A column that depends on the earlier ones becomes zero. An item is an aggregate.
#[repr(C)]
pub struct FindLength<'a> {
    pub process: GramSchmidt<'a>,
}

impl FindLength<'_> {
    pub(super) fn at(&self, aggregate: usize) {
        let process = self.process;
        let length = process.dot(aggregate, process.column).sqrt();
        let mut taken = 0.0_f64;
        for earlier in 0..process.column {
            taken = taken.max(process.r.get(process.place_in_r(aggregate, earlier)).abs());
            process.shares.set(aggregate * process.n_modes + earlier, 0.0);
        }
        let is_independent = length > 1e-9 * taken;
        let place = process.place_in_r(aggregate, process.column);
        process.r.set(place, if is_independent { length } else { 0.0 });
        let scale = if is_independent { 1.0 / length } else { 0.0 };
        process.shares.set(aggregate * process.n_modes + process.column, scale);
    }
}

#[repr(C)]
pub struct UpdateColumn<'a> {
    pub process: GramSchmidt<'a>,
}

impl UpdateColumn<'_> {
    pub(super) fn at(&self, node: usize) {
        let process = self.process;
        for entry in process.aggregates.entries(node) {
            let first = process.aggregates.column(entry) * process.n_modes;
            for row in node * process.size..(node + 1) * process.size {
                let start = row * process.n_modes;
                let mut sum = 0.0;
                for k in 0..process.column + 1 {
                    sum += process.shares.get(first + k) * process.q.get(start + k);
                }
                process.q.set(start + process.column, sum);
            }
        }
    }
}

/// One damped Jacobi step on the aggregates' modes. An item is one component of one node.
#[repr(C)]
pub struct SmoothProlongation<'a> {
    pub matrix: Blocks<'a>,
    pub flags: Flags<'a>,
    pub aggregates: Rows<'a>,
    pub n_modes: usize,
    pub modes: Reals<'a>,
    pub q: Reals<'a>,
    pub damping: f64,
    pub prolongation: Rows<'a>,
    pub values: Reals<'a>,
}

impl SmoothProlongation<'_> {
    /// Where one row of the block for another node's aggregate starts.
    fn place(&self, node: usize, row: usize, other: usize) -> usize {
        let aggregate = self.aggregates.column(self.aggregates.offsets.get(other));
        (self.prolongation.find(node, aggregate) * self.matrix.size + row) * self.n_modes
    }

    pub(super) fn at(&self, item: usize) {
        let matrix = self.matrix;
        let node = item / matrix.size;
        let row = item % matrix.size;
        if !matrix.is_unknown(node, row) {
            return;
        }
        let scale = -self.damping / matrix.diagonal.get(item);
        let mut own = 1.0;
        for entry in matrix.rows.entries(node) {
            let other = matrix.rows.column(entry);
            if self.flags.has(entry, PLAIN) {
                break;
            } else if !self.flags.has(entry, SMOOTHS) {
                own +=
                    scale * matrix.get(entry, 0, 0) * self.modes.get(other) / self.modes.get(node);
            } else if self.aggregates.length(other) > 0 {
                let place = self.place(node, row, other);
                for mode in 0..self.n_modes {
                    let mut sum = 0.0;
                    for c in 0..matrix.size {
                        let value = self.q.get((other * matrix.size + c) * self.n_modes + mode);
                        sum += matrix.get(entry, row, c) * value;
                    }
                    self.values.add(place + mode, scale * sum);
                }
            }
        }
        if self.aggregates.length(node) > 0 {
            let place = self.place(node, row, node);
            for mode in 0..self.n_modes {
                self.values.add(place + mode, own * self.q.get(item * self.n_modes + mode));
            }
        }
    }
}
