//! How stiff an operator's rows are.

use crate::backend::{Buffer, ElementType, MapArgs};
use crate::error::Result;
use crate::operator::BoundOperator;
use crate::space::{Algebra, ConstraintAction, Expected, Noise, Recipe};

/// Single precision holds sizes between this and its inverse, with room for a residual's fall.
const MOST_SINGLE: f64 = 1e32;
const CONTRAST: f64 = 1e4;

const MAGNITUDE: Recipe = Recipe {
    name: "row magnitude",
    vectors: "d sample",
    writes: &["max(abs(d), abs(sample))"],
    ..Recipe::EMPTY
};
const EXTENT: Recipe = Recipe {
    name: "row extent",
    vectors: "d",
    with: "inverse = if(d, 1 / abs(d), 0);",
    sums: &["inverse", "if(d, 1, 0)"],
    maxima: &["inverse", "abs(d)"],
    ..Recipe::EMPTY
};

pub const EXPECTED: &[Expected] =
    &[Expected::Recipe(&MAGNITUDE, "dd>d"), Expected::Recipe(&EXTENT, "d")];

/// Of the rows that are not zero.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub least: f64,
    /// The harmonic mean: near the size of the softest rows, unless they are very few.
    pub soft: f64,
    pub most: f64,
}

impl Extent {
    /// `None` if all are zero.
    pub fn of(algebra: &Algebra, sizes: &Buffer) -> Result<Option<Self>> {
        let found = algebra.run_now(&EXTENT, MapArgs::new(&[sizes], &[]))?;
        let [inverses, count, largest_inverse, most] = found[..] else { unreachable!() };
        let extent = Self { least: largest_inverse.recip(), soft: count / inverses, most };
        Ok((count > 0.0).then_some(extent))
    }

    pub fn has_contrast(self) -> bool {
        self.most > CONTRAST * self.soft
    }

    pub fn fits_single_precision(self) -> bool {
        self.most < MOST_SINGLE && self.least > MOST_SINGLE.recip()
    }
}

/// The diagonal, with zeros in the constrained rows.
pub fn free_diagonal(operator: &BoundOperator, algebra: &Algebra) -> Result<Buffer> {
    let setup = operator.operator.setup();
    let diagonal = algebra.queue.zeros(setup.layout.n_entries(), ElementType::F64)?;
    operator.diagonal(&diagonal)?;
    setup.constrain(ConstraintAction::Zero, &diagonal).map(|()| diagonal)
}

/// The size of each free row. The diagonal shows it in a positive operator; in any other it may
/// vanish, and a product with noise fills in.
pub fn row_sizes(operator: &BoundOperator, algebra: &Algebra, is_positive: bool) -> Result<Buffer> {
    let (setup, sizes) = (operator.operator.setup(), free_diagonal(operator, algebra)?);
    let sample = algebra.queue.zeros(sizes.length(), ElementType::F64)?;
    if !is_positive {
        let noise = algebra.queue.zeros(sizes.length(), ElementType::F64)?;
        algebra.queue.for_each(noise.length(), &Noise { values: noise.reals(), first: 0 })?;
        setup.constrain(ConstraintAction::Zero, &noise)?;
        operator.add_free(&noise, &sample, 1.0)?;
        setup.constrain(ConstraintAction::Zero, &sample)?;
    }
    algebra.run(&MAGNITUDE, MapArgs::new(&[&sizes, &sample], &[&sizes])).map(|()| sizes)
}
