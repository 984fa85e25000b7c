//! One-dimensional contractions over tiles whose entries are eight cells wide.

use std::sync::Arc;

use fearless_simd::{Simd, f32x16, f64x8, prelude::*};

use super::Lanes;
use super::native::{Native, Part};
use crate::element::{Matrix, Symmetry};

/// Half the rows or columns of the largest matrix that has specialised code.
const MAX_HALF: usize = 6;

/// A SIMD vector that fills one entry of a tile.
pub trait Pack<S: Simd>: Copy + std::ops::Add<Output = Self> {
    fn from_lanes(simd: S, lanes: Lanes) -> Self;

    fn to_lanes(self) -> Lanes;

    fn all(simd: S, number: f64) -> Self;

    /// Rounded once, even where the processor has no instruction for it.
    fn fused(self, factor: Self, addend: Self) -> Self;
}

macro_rules! pack {
    ($vector:ident, $number:ty, $count:literal) => {
        impl<S: Simd> Pack<S> for $vector<S> {
            #[inline(always)]
            fn from_lanes(simd: S, lanes: Lanes) -> Self {
                Self::simd_from(simd, bytemuck::cast::<_, [$number; $count]>(lanes))
            }

            #[inline(always)]
            fn to_lanes(self) -> Lanes {
                bytemuck::cast(<[$number; $count]>::from(self))
            }

            #[inline(always)]
            fn all(simd: S, number: f64) -> Self {
                Self::splat(simd, number as $number)
            }

            #[inline(always)]
            fn fused(self, factor: Self, addend: Self) -> Self {
                self.mul_add_precise(factor, addend)
            }
        }
    };
}

pack!(f64x8, f64, 8);
pack!(f32x16, f32, 16);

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
        let specialised = rows.abs_diff(columns) <= 1
            && rows.min(columns) >= 2
            && rows.max(columns) <= 2 * MAX_HALF;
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
        let outer = crate::element::hypercube::cube(matrix.columns, dim - 1 - direction);
        let inner = crate::element::hypercube::cube(matrix.rows, direction);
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
        macro_rules! by_size {
            ($($n:literal)*) => {
                match (symmetry, rows, columns) {
                    (Symmetry::None, ..) => self.run_dense::<S, f64x8<S>>(simd, arena),
                    $(
                        (_, $n, $n) => self.even_odd::<S, $n, $n>(simd, arena),
                        (_, $n, _) if columns < $n => self.even_odd::<S, $n, { $n - 1 }>(simd, arena),
                        (_, _, $n) if rows < $n => self.even_odd::<S, { $n - 1 }, $n>(simd, arena),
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
    fn for_each_line(&self, arena: &mut [Lanes], contract: impl Fn(*const Lanes, *mut Lanes)) {
        let tile = |start, extent| start..start + self.outer * extent * self.inner;
        let tiles = [tile(self.from, self.matrix.columns), tile(self.to, self.matrix.rows)];
        let [from, to] = arena.get_disjoint_mut(tiles).expect("two tiles of the arena");
        let (mut from, mut to, inner) = (from.as_ptr(), to.as_mut_ptr(), self.inner);
        let to_next_slab = [self.matrix.columns, self.matrix.rows].map(|n| (n - 1) * inner + 1);
        // One loop: for two nested ones, the compiler keeps a pointer for every entry of a line.
        let mut left_in_slab = inner;
        for _ in 0..self.outer * inner {
            contract(from, to);
            let steps;
            (steps, left_in_slab) =
                if left_in_slab == 1 { (to_next_slab, inner) } else { ([1; 2], left_in_slab - 1) };
            (from, to) = (from.wrapping_add(steps[0]), to.wrapping_add(steps[1]));
        }
    }

    /// # Safety
    /// `line` must come from `for_each_line`, and `column` be one of the matrix's.
    #[inline(always)]
    unsafe fn input<S: Simd, V: Pack<S>>(&self, simd: S, line: *const Lanes, column: usize) -> V {
        // SAFETY: the caller's promise.
        V::from_lanes(simd, unsafe { *line.add(column * self.inner) })
    }

    /// # Safety
    /// `line` must come from `for_each_line`, and `row` be one of the matrix's.
    #[inline(always)]
    unsafe fn output<S: Simd, V: Pack<S>>(&self, simd: S, line: *mut Lanes, row: usize, value: V) {
        // SAFETY: the caller's promise.
        let entry = unsafe { &mut *line.add(row * self.inner) };
        *entry = if self.add { V::from_lanes(simd, *entry) + value } else { value }.to_lanes();
    }

    /// For a matrix with no symmetry: fused multiply-adds in ascending order, four rows at a time.
    #[inline(never)]
    pub fn run_dense<S: Simd, V: Pack<S>>(&self, simd: S, arena: &mut [Lanes]) {
        const BLOCK: usize = 4;
        let LineMatrix { rows, columns, ref entries, .. } = self.matrix;
        simd.vectorize(
            #[inline(always)]
            || {
                self.for_each_line(
                    arena,
                    #[inline(always)]
                    |input, output| {
                        for first in (0..rows).step_by(BLOCK) {
                            let row = |k: usize| {
                                &entries[(first + k).min(rows - 1) * columns..][..columns]
                            };
                            let block = [row(0), row(1), row(2), row(3)];
                            let mut sums = [V::all(simd, -0.0); BLOCK];
                            for column in 0..columns {
                                // SAFETY: the column is in range.
                                let value: V = unsafe { self.input(simd, input, column) };
                                for (sum, row) in sums.iter_mut().zip(block) {
                                    *sum = value.fused(V::all(simd, row[column]), *sum);
                                }
                            }
                            for (k, sum) in sums.into_iter().enumerate().take(rows - first) {
                                // SAFETY: the row is in range.
                                unsafe { self.output(simd, output, first + k, sum) };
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
        arena: &mut [Lanes],
    ) {
        simd.vectorize(
            #[inline(always)]
            || {
                let (half_rows, half_columns) = (ROWS.div_ceil(2), COLUMNS.div_ceil(2));
                let length = 2 * half_rows * half_columns;
                let (mut entries, mut copy) = (&self.matrix.entries[..length], [0.0; 24]);
                // A copy that no store can change stays in registers, if it is this small.
                if let Some(copy) = copy.get_mut(..length) {
                    copy.copy_from_slice(entries);
                    entries = copy;
                }
                let (on_sums, on_differences) = entries.split_at(length / 2);
                let is_even = self.matrix.symmetry == Symmetry::Even;
                let mirror_sign = Native::<S>::splat(simd, if is_even { 1.0 } else { -1.0 });
                let (inner, add) = (self.inner, self.add);
                self.for_each_line(
                    arena,
                    #[inline(always)]
                    // SAFETY: `run` chose ROWS and COLUMNS to be the matrix's.
                    |input, output| unsafe {
                        for part in Part::all(simd) {
                            let mut sums = [mirror_sign; MAX_HALF];
                            let mut differences = sums;
                            for i in 0..half_columns {
                                let left = part.load(input.add(i * inner));
                                let right = part.load(input.add((COLUMNS - 1 - i) * inner));
                                sums[i] = if 2 * i + 1 == COLUMNS { left } else { left + right };
                                differences[i] = left - right;
                            }
                            for row in 0..half_rows {
                                let first = row * half_columns;
                                let even = dot::<S>(&on_sums[first..], &sums[..half_columns]);
                                let odd = dot::<S>(
                                    &on_differences[first..],
                                    &differences[..(COLUMNS / 2).max(1)],
                                );
                                let near = output.add(row * inner);
                                let sum = even + odd;
                                part.store(near, if add { sum + part.load(near) } else { sum });
                                if 2 * row + 1 != ROWS {
                                    let far = output.add((ROWS - 1 - row) * inner);
                                    let mirrored = match add {
                                        true => (even - odd).mul_add(mirror_sign, part.load(far)),
                                        false => (even - odd) * mirror_sign,
                                    };
                                    part.store(far, mirrored);
                                }
                            }
                        }
                    },
                );
            },
        );
    }
}

#[inline(always)]
fn dot<S: Simd>(row: &[f64], values: &[Native<S>]) -> Native<S> {
    let mut sum = values[0] * row[0];
    for i in 1..values.len() {
        sum = values[i].mul_add(row[i], sum);
    }
    sum
}
