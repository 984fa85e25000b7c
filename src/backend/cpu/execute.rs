//! Runs instructions, each over a block of points.

use fearless_simd::{Simd, f64x8, prelude::*};

use super::bytecode::{Instruction, Place, Routine};
use super::fuse::Kind;
use super::native::{Native, Part};
use super::{LANES, Lanes};
use crate::form::{Binary, Op, Unary};

/// A block of `count` points at `position` in the tiles of an arena.
#[derive(Clone, Copy)]
struct Block<S> {
    simd: S,
    arena: *mut Lanes,
    position: usize,
    count: usize,
}

impl Routine {
    /// # Safety
    /// The arena must have the bytecode's size, `count` be from one to [`super::bytecode::BLOCK`]
    /// (one for the cell routine), and every tile that the bytecode was told of hold
    /// `position + count` entries.
    #[inline(never)]
    pub unsafe fn run<S: Simd>(&self, simd: S, arena: &mut [Lanes], position: usize, count: usize) {
        let arena = arena.as_mut_ptr();
        simd.vectorize(
            #[inline(always)]
            move || {
                for instruction in &self.instructions {
                    // SAFETY: the caller's promise.
                    unsafe { Block { simd, arena, position, count }.execute(instruction) }
                }
            },
        );
    }
}

impl<S: Simd> Block<S> {
    /// # Safety
    /// As for [`Routine::run`]; likewise the methods below. A result may have the place of an
    /// operand, so each reads all of a point's operands before it writes.
    #[inline(always)]
    unsafe fn execute(self, Instruction { kind, operands, results }: &Instruction) {
        let result = results[0];
        // SAFETY: the caller's promise.
        unsafe {
            match *kind {
                Kind::Products { terms, added, .. } => match (terms, added) {
                    (1, 0) => self.products::<1, 0>(operands, result),
                    (1, _) => self.products::<1, 1>(operands, result),
                    (2, 0) => self.products::<2, 0>(operands, result),
                    (2, 1) => self.products::<2, 1>(operands, result),
                    (2, _) => self.products::<2, 2>(operands, result),
                    (_, 0) => self.products::<3, 0>(operands, result),
                    (_, 1) => self.products::<3, 1>(operands, result),
                    (_, 2) => self.products::<3, 2>(operands, result),
                    (_, _) => self.products::<3, 3>(operands, result),
                },
                Kind::MultiplyAdd => self.pointwise(
                    operands,
                    result,
                    #[inline(always)]
                    |[], [a, b, c]| b.mul_add(c, a),
                ),
                Kind::MatrixVector { fixed: true, .. } => {
                    self.matrix_vector::<0>(operands, results)
                }
                Kind::MatrixVector { fixed: false, .. } => {
                    self.matrix_vector::<1>(operands, results)
                }
                Kind::Adjugate { linear: true, inverted } => {
                    self.adjugate::<true>(operands, results, inverted)
                }
                Kind::Adjugate { linear: false, inverted } => {
                    self.adjugate::<false>(operands, results, inverted)
                }
                Kind::Other(op) => self.other(op, operands, result),
            }
        }
    }

    #[inline(always)]
    unsafe fn other(self, op: Op<usize>, operands: &[Place], result: Place) {
        macro_rules! vectorised {
            ($($operand:ident),* => $value:expr) => {
                self.pointwise(
                    &[$(operands[$operand]),*],
                    result,
                    #[inline(always)]
                    |[], [$($operand),*]| $value,
                )
            };
        }
        let [zero, one] = [0.0, 1.0].map(|number| f64x8::splat(self.simd, number));
        // SAFETY: the caller's promise.
        unsafe {
            match op {
                Op::Unary(Unary::Reciprocal, a) => {
                    vectorised!(a => one / a)
                }
                Op::Unary(Unary::Sqrt, a) => vectorised!(a => a.sqrt()),
                Op::Unary(Unary::Abs, a) => vectorised!(a => a.abs()),
                Op::Binary(Binary::Divide, a, b) => vectorised!(a, b => a / b),
                Op::Binary(Binary::Less, a, b) => {
                    vectorised!(a, b => a.simd_lt(b).select(one, zero))
                }
                Op::Binary(Binary::LessOrEqual, a, b) => {
                    vectorised!(a, b => a.simd_le(b).select(one, zero))
                }
                Op::Select(test, a, b) => {
                    vectorised!(test, a, b => test.simd_eq(zero).select(b, a))
                }
                _ => {
                    let op = op.map(|operand| operands[operand]);
                    for (point, lane) in (0..self.count * LANES).map(|k| (k / LANES, k % LANES)) {
                        let value = op.map(|operand| (*self.at(operand, point)).0[lane]).value();
                        (*self.at(result, point)).0[lane] =
                            value.expect("leaves are no instructions");
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn at(self, place: Place, point: usize) -> *mut Lanes {
        self.arena.wrapping_add(place.index(self.position, point))
    }

    /// Where the first `N` places are at the block's first point.
    #[inline(always)]
    fn starts<const N: usize>(self, places: &[Place]) -> [*mut Lanes; N] {
        let mut starts = [self.arena; N];
        for (start, &place) in starts.iter_mut().zip(&places[..N]) {
            *start = self.at(place, 0);
        }
        starts
    }

    /// One result from `PAIRS` pairs of operands and `REST` more.
    #[inline(always)]
    unsafe fn pointwise<const PAIRS: usize, const REST: usize>(
        self,
        operands: &[Place],
        result: Place,
        operation: impl Fn([[f64x8<S>; 2]; PAIRS], [f64x8<S>; REST]) -> f64x8<S>,
    ) {
        const MOST: usize = 7;
        let mut cursors = [(self.arena, 0); MOST];
        for (cursor, &place) in cursors.iter_mut().zip(&operands[..2 * PAIRS + REST]) {
            *cursor = (self.at(place, 0), place.step);
        }
        let (results, zero) = (self.at(result, 0), f64x8::splat(self.simd, 0.0));
        for point in 0..self.count {
            let (mut pairs, mut rest) = ([[zero; 2]; PAIRS], [zero; REST]);
            for (k, (entry, step)) in cursors[..2 * PAIRS + REST].iter_mut().enumerate() {
                let value =
                    if k < 2 * PAIRS { &mut pairs[k / 2][k % 2] } else { &mut rest[k - 2 * PAIRS] };
                // SAFETY: the caller's promise.
                *value = f64x8::simd_from(self.simd, unsafe { (**entry).0 });
                *entry = entry.wrapping_add(*step);
            }
            // SAFETY: the caller's promise.
            unsafe { (*results.add(point)).0 = operation(pairs, rest).into() };
        }
    }

    #[inline(always)]
    unsafe fn products<const TERMS: usize, const ADDED: usize>(
        self,
        operands: &[Place],
        result: Place,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            if operands.len() == 2 * TERMS {
                self.pointwise(
                    operands,
                    result,
                    #[inline(always)]
                    |pairs, []| signed_sum::<S, TERMS, ADDED>(pairs),
                );
            } else {
                self.pointwise(
                    operands,
                    result,
                    #[inline(always)]
                    |pairs, [factor]| signed_sum::<S, TERMS, ADDED>(pairs) * factor,
                );
            }
        }
    }

    /// `STEP` is that of the matrix's places.
    #[inline(always)]
    unsafe fn matrix_vector<const STEP: usize>(self, operands: &[Place], results: &[Place]) {
        let (matrix, vector) = (self.starts::<9>(operands), self.starts::<3>(&operands[9..]));
        let factor = operands.get(12).map(|&place| (self.at(place, 0), place.step));
        let results = self.starts::<3>(results);
        for part in Part::all(self.simd) {
            // SAFETY: the caller's promise, and the kind's own about which operands vary.
            unsafe {
                let mut rows = load_matrix(part, &matrix, 0);
                for point in 0..self.count {
                    if STEP == 1 {
                        rows = load_matrix(part, &matrix, point);
                    }
                    let x = load_triple(part, &vector, point);
                    let mut y = [dot::<S>(rows[0], x), dot::<S>(rows[1], x), dot::<S>(rows[2], x)];
                    if let Some((factor, step)) = factor {
                        let factor = part.load(factor.add(step * point));
                        y = [y[0] * factor, y[1] * factor, y[2] * factor];
                    }
                    store_triple(part, &results, point, y);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn adjugate<const LINEAR: bool>(
        self,
        operands: &[Place],
        results: &[Place],
        inverted: bool,
    ) {
        let (columns, results) = (self.starts::<9>(operands), self.starts::<10>(results));
        let slopes = self.starts::<7>(if LINEAR { &operands[9..] } else { operands });
        let one = Native::<S>::splat(self.simd, 1.0);
        for part in Part::all(self.simd) {
            // SAFETY: the caller's promise, and the kind's own about which operands vary.
            unsafe {
                let variable = part.load(slopes[6]);
                for point in 0..self.count {
                    let [mut a, mut b, c] = load_matrix(part, &columns, point);
                    if LINEAR {
                        for k in 0..3 {
                            a[k] = part.load(slopes[k].add(point)).mul_add(variable, a[k]);
                            b[k] = part.load(slopes[3 + k].add(point)).mul_add(variable, b[k]);
                        }
                    }
                    let first_row = cross::<S>(b, c);
                    let determinant = dot::<S>(a, first_row);
                    store_triple(part, &results, point, first_row);
                    store_triple(part, &results[3..], point, cross::<S>(c, a));
                    store_triple(part, &results[6..], point, cross::<S>(a, b));
                    let last = if inverted { one / determinant } else { determinant };
                    part.store(results[9].add(point), last);
                }
            }
        }
    }
}

type Triple<S> = [Native<S>; 3];

#[inline(always)]
fn signed_sum<S: Simd, const TERMS: usize, const ADDED: usize>(
    pairs: [[f64x8<S>; 2]; TERMS],
) -> f64x8<S> {
    let mut sum = if ADDED > 0 { pairs[0][0] } else { -pairs[0][0] } * pairs[0][1];
    for (term, &[left, right]) in pairs.iter().enumerate().skip(1) {
        sum = if term < ADDED { left } else { -left }.mul_add(right, sum);
    }
    sum
}

#[inline(always)]
fn dot<S: Simd>(a: Triple<S>, b: Triple<S>) -> Native<S> {
    a[2].mul_add(b[2], a[1].mul_add(b[1], a[0] * b[0]))
}

#[inline(always)]
fn cross<S: Simd>(a: Triple<S>, b: Triple<S>) -> Triple<S> {
    [
        (-a[2]).mul_add(b[1], a[1] * b[2]),
        (-a[0]).mul_add(b[2], a[2] * b[0]),
        (-a[1]).mul_add(b[0], a[0] * b[1]),
    ]
}

/// # Safety
/// The entries `point` past the first three `starts` must be in the arena; likewise below.
#[inline(always)]
unsafe fn load_triple<S: Simd>(part: Part<S>, starts: &[*mut Lanes], point: usize) -> Triple<S> {
    let [a, b, c] = [starts[0], starts[1], starts[2]];
    // SAFETY: the caller's promise.
    unsafe { [part.load(a.add(point)), part.load(b.add(point)), part.load(c.add(point))] }
}

#[inline(always)]
unsafe fn load_matrix<S: Simd>(
    part: Part<S>,
    starts: &[*mut Lanes; 9],
    point: usize,
) -> [Triple<S>; 3] {
    let [a, b, c] = [&starts[..], &starts[3..], &starts[6..]];
    // SAFETY: the caller's promise.
    unsafe {
        [load_triple(part, a, point), load_triple(part, b, point), load_triple(part, c, point)]
    }
}

#[inline(always)]
unsafe fn store_triple<S: Simd>(
    part: Part<S>,
    starts: &[*mut Lanes],
    point: usize,
    values: Triple<S>,
) {
    for k in 0..3 {
        // SAFETY: the caller's promise.
        unsafe { part.store(starts[k].add(point), values[k]) };
    }
}
