//! One-dimensional contractions over tiles whose entries are eight cells wide.

use std::sync::Arc;

use fearless_simd::{Simd, f64x8, prelude::*};

use super::Lanes;
use crate::fem::{Matrix, Symmetry};

/// A matrix in the form that its contraction reads.
#[derive(Clone)]
pub struct LineMatrix {
    rows: usize,
    columns: usize,
    symmetry: Symmetry,
    entries: Arc<[f64]>,
}

impl LineMatrix {
    pub fn new(matrix: &Matrix, symmetry: Symmetry) -> Self {
        let (rows, columns) = (matrix.rows, matrix.columns);
        // Only the sizes that `Sweep::run` has specialised code for use their symmetry.
        let specialised =
            rows.abs_diff(columns) <= 1 && rows.min(columns) >= 2 && rows.max(columns) <= 12;
        let symmetry = if specialised { symmetry } else { Symmetry::None };
        Self { rows, columns, symmetry, entries: matrix.packed(symmetry).into() }
    }
}

/// Takes the tile `[outer][columns][inner]` at `from` to `[outer][rows][inner]` at `to`.
pub struct Sweep {
    matrix: LineMatrix,
    outer: usize,
    inner: usize,
    from: usize,
    to: usize,
    /// Add to what is at `to`, rather than replace it.
    add: bool,
}

impl Sweep {
    /// Along one direction of a tile that has the matrix's row count in the directions before it
    /// and its column count in those after.
    pub fn along(
        matrix: &LineMatrix,
        dim: usize,
        direction: usize,
        from: usize,
        to: usize,
        add: bool,
    ) -> Self {
        let outer = crate::fem::cube(matrix.columns, dim - 1 - direction);
        let inner = crate::fem::cube(matrix.rows, direction);
        Self { matrix: matrix.clone(), outer, inner, from, to, add }
    }

    /// Along every direction in turn, passing through two spare tiles.
    pub fn chain(
        matrices: &[&LineMatrix],
        from: usize,
        spare: [usize; 2],
        to: usize,
        add: bool,
    ) -> Vec<Self> {
        let dim = matrices.len();
        let sweep = |(d, matrix)| {
            let from = if d == 0 { from } else { spare[d - 1] };
            let last = d + 1 == dim;
            Self::along(matrix, dim, d, from, if last { to } else { spare[d] }, add && last)
        };
        matrices.iter().copied().enumerate().map(sweep).collect()
    }

    pub fn run<S: Simd>(&self, simd: S, arena: &mut [Lanes]) {
        let LineMatrix { rows, columns, symmetry, .. } = self.matrix;
        let lines = self.outer * self.inner;
        let tiles = [self.from..self.from + lines * columns, self.to..self.to + lines * rows];
        let [from, to] = arena.get_disjoint_mut(tiles).expect("two tiles of the arena");
        macro_rules! by_size {
            ($($n:literal)*) => {
                match (symmetry, rows, columns) {
                    (Symmetry::None, ..) => self.dense(simd, from, to),
                    $(
                        (_, $n, $n) => self.even_odd::<S, $n, $n>(simd, from, to),
                        (_, $n, _) if columns < $n => self.even_odd::<S, $n, { $n - 1 }>(simd, from, to),
                        (_, _, $n) if rows < $n => self.even_odd::<S, { $n - 1 }, $n>(simd, from, to),
                    )*
                    _ => unreachable!("only specialised sizes keep their symmetry"),
                }
            };
        }
        by_size!(2 3 4 5 6 7 8 9 10 11 12)
    }

    /// Calls `contract` with each line's first input and first output, having checked once that
    /// all of the line lies in its tile.
    #[inline(always)]
    fn for_each_line(
        &self,
        from: &[Lanes],
        to: &mut [Lanes],
        contract: impl Fn(*const Lanes, *mut Lanes),
    ) {
        let slabs = from.chunks_exact(self.matrix.columns * self.inner);
        for (from, to) in slabs.zip(to.chunks_exact_mut(self.matrix.rows * self.inner)) {
            for i in 0..self.inner {
                contract(from.as_ptr().wrapping_add(i), to.as_mut_ptr().wrapping_add(i));
            }
        }
    }

    /// # Safety
    /// `line` must come from `for_each_line`, and `column` be one of the matrix's.
    #[inline(always)]
    unsafe fn input<S: Simd>(&self, simd: S, line: *const Lanes, column: usize) -> f64x8<S> {
        // SAFETY: the caller's promise.
        f64x8::simd_from(simd, unsafe { *line.add(column * self.inner) }.0)
    }

    /// # Safety
    /// `line` must come from `for_each_line`, and `row` be one of the matrix's.
    #[inline(always)]
    unsafe fn output<S: Simd>(&self, line: *mut Lanes, row: usize, value: f64x8<S>) {
        // SAFETY: the caller's promise.
        let entry = unsafe { &mut *line.add(row * self.inner) };
        entry.0 =
            if self.add { value + f64x8::simd_from(value.simd, entry.0) } else { value }.into();
    }

    /// Sums with fused multiply-adds in ascending order, four rows at a time.
    #[inline(never)]
    fn dense<S: Simd>(&self, simd: S, from: &[Lanes], to: &mut [Lanes]) {
        const BLOCK: usize = 4;
        let LineMatrix { rows, columns, ref entries, .. } = self.matrix;
        simd.vectorize(
            #[inline(always)]
            || {
                self.for_each_line(
                    from,
                    to,
                    #[inline(always)]
                    |input, output| {
                        for first in (0..rows).step_by(BLOCK) {
                            let row = |k: usize| {
                                &entries[(first + k).min(rows - 1) * columns..][..columns]
                            };
                            let block = [row(0), row(1), row(2), row(3)];
                            let mut sums = [f64x8::splat(simd, -0.0); BLOCK];
                            for column in 0..columns {
                                // SAFETY: the column is in range.
                                let value = unsafe { self.input(simd, input, column) };
                                for (sum, row) in sums.iter_mut().zip(block) {
                                    *sum = value.mul_add(row[column], *sum);
                                }
                            }
                            for (k, sum) in sums.into_iter().enumerate().take(rows - first) {
                                // SAFETY: the row is in range.
                                unsafe { self.output(output, first + k, sum) };
                            }
                        }
                    },
                );
            },
        );
    }

    /// The even-odd decomposition, as [`Matrix::packed`] describes it.
    #[inline(never)]
    fn even_odd<S: Simd, const ROWS: usize, const COLUMNS: usize>(
        &self,
        simd: S,
        from: &[Lanes],
        to: &mut [Lanes],
    ) {
        simd.vectorize(
            #[inline(always)]
            || {
                let (half_rows, half_columns) = (ROWS.div_ceil(2), COLUMNS.div_ceil(2));
                let entries = &self.matrix.entries[..2 * half_rows * half_columns];
                let (on_sums, on_differences) = entries.split_at(half_rows * half_columns);
                let is_even = self.matrix.symmetry == Symmetry::Even;
                let mirror_sign = f64x8::splat(simd, if is_even { 1.0 } else { -1.0 });
                self.for_each_line(
                    from,
                    to,
                    #[inline(always)]
                    // SAFETY: `run` chose ROWS and COLUMNS to be the matrix's.
                    |input, output| unsafe {
                        let (mut sums, mut differences) =
                            ([mirror_sign; COLUMNS], [mirror_sign; COLUMNS]);
                        for i in 0..half_columns {
                            let (left, right) = (
                                self.input(simd, input, i),
                                self.input(simd, input, COLUMNS - 1 - i),
                            );
                            sums[i] = if 2 * i + 1 == COLUMNS { left } else { left + right };
                            differences[i] = left - right;
                        }
                        for row in 0..half_rows {
                            let even = dot(&on_sums[row * half_columns..], &sums[..half_columns]);
                            let odd = dot(
                                &on_differences[row * half_columns..],
                                &differences[..(COLUMNS / 2).max(1)],
                            );
                            self.output(output, row, even + odd);
                            if 2 * row + 1 != ROWS {
                                self.output(output, ROWS - 1 - row, (even - odd) * mirror_sign);
                            }
                        }
                    },
                );
            },
        );
    }
}

#[inline(always)]
fn dot<S: Simd>(row: &[f64], values: &[f64x8<S>]) -> f64x8<S> {
    let mut sum = values[0] * row[0];
    for i in 1..values.len() {
        sum = values[i].mul_add(row[i], sum);
    }
    sum
}
