//! Multigrid: lower degrees down to one, then aggregates, then a factorisation.

mod aggregates;
mod aggregation;
mod algebraic;
mod coarse_levels;
mod cycle;
mod degrees;
mod design;
mod direct;
mod hierarchy;
mod loops;
mod smoothing;
mod spectrum;

pub use self::cycle::Cycle;
pub use self::design::{Design, Proportions};
pub use self::hierarchy::Hierarchy;
pub use self::smoothing::Smoothing;
use crate::backend::{BlockMatrix, Buffer, ElementType, LoopSource, MapArgs};
use crate::error::{Error, Reason, Result};
use crate::operator::{OPERATOR_LOOPS, Setup};
use crate::space::{Algebra, Expected, Recipe, SPACE_LOOPS, can_coarsen};

/// All that a hierarchy runs.
pub const MULTIGRID_LOOPS: [&LoopSource; 3] = [&SPACE_LOOPS, &OPERATOR_LOOPS, &loops::SOURCE];

/// The entries that long constraint rows may add to the matrix of degree one, by default.
const MOST_FILL_PER_ROW: u128 = 100;
const MOST_FILL: u128 = 1 << 22;

const INVERT: Recipe = Recipe {
    name: "invert diagonal",
    vectors: "d",
    writes: &["if(d > 0, 1 / d, 0)"],
    sums: &["d < 0"],
    ..Recipe::EMPTY
};
pub fn expected() -> Vec<Expected> {
    let own = [Expected::Recipe(&INVERT, "c>c"), Expected::Combination(">s")];
    [
        &own,
        degrees::EXPECTED,
        spectrum::EXPECTED,
        algebraic::EXPECTED,
        design::EXPECTED,
        cycle::EXPECTED,
        coarse_levels::EXPECTED,
    ]
    .concat()
}

/// What multigrid says of an operator that is not positive.
fn not_positive() -> Error {
    Error::Invalid(
        "the operator is indefinite, so CG and multigrid cannot be used. Check that the \
         coefficients are positive and the quadrature has enough points; if it is meant to be \
         indefinite, choose MINRES"
            .into(),
    )
    .because(Reason::NotPositive)
}

/// Writes the weights, and tells whether no entry was negative.
fn inverse_diagonal(diagonal: &Buffer, weights: &Buffer, algebra: &Algebra) -> Result<bool> {
    Ok(algebra.run_now(&INVERT, MapArgs::new(&[diagonal], &[weights]))?[0] == 0.0)
}

fn converted(
    matrix: &BlockMatrix,
    precision: ElementType,
    algebra: &Algebra,
) -> Result<BlockMatrix> {
    let values = algebra.queue.zeros(matrix.values.length(), precision)?;
    algebra.combine(&[(1.0, &matrix.values)], 0.0, &values)?;
    Ok(BlockMatrix { pattern: matrix.pattern.clone(), values, ..*matrix })
}

fn in_precision(
    matrix: BlockMatrix,
    precision: ElementType,
    algebra: &Algebra,
) -> Result<BlockMatrix> {
    if matrix.values.element() == precision {
        return Ok(matrix);
    }
    converted(&matrix, precision, algebra)
}

/// Whether it can be built, at a cost in proportion to the unknowns.
pub fn suits(setup: &Setup) -> bool {
    let most_fill = MOST_FILL_PER_ROW * setup.layout.n_entries() as u128 + MOST_FILL;
    can_coarsen(setup.elements.line()) && setup.fill_from_constraints() <= most_fill
}
