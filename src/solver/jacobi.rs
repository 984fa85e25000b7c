//! Diagonal preconditioners.

use super::choices::Choices;
use super::interface::Preconditioner;
use super::row_sizes::{Extent, free_diagonal};
use crate::backend::{Buffer, ElementType, MapArgs};
use crate::error::Result;
use crate::operator::{BoundOperator, Setup};
use crate::space::{Algebra, ConstraintAction, Recipe};

const INVERT: Recipe =
    Recipe { name: "invert", vectors: "x", writes: &["if(x, 1 / abs(x), 0)"], ..Recipe::EMPTY };
const WEIGH: Recipe = Recipe {
    name: "weigh",
    vectors: "w r",
    parameters: "scale",
    writes: &["w * (scale * r)"],
    ..Recipe::EMPTY
};

/// Zero in the constrained rows. In single precision where that holds the weights.
pub struct Diagonal {
    weights: Buffer,
    name: &'static str,
}

impl Diagonal {
    pub fn identity(setup: &Setup, algebra: &Algebra) -> Result<Self> {
        let ones = algebra.queue.zeros(setup.layout.n_entries(), ElementType::F32)?;
        algebra.combine(&[], 1.0, &ones)?;
        setup.constrain(ConstraintAction::Zero, &ones)?;
        Ok(Self { weights: ones, name: "no preconditioner" })
    }

    pub fn jacobi(operator: &BoundOperator, algebra: &Algebra) -> Result<Self> {
        let diagonal = free_diagonal(operator, algebra)?;
        let fits = Extent::of(algebra, &diagonal)?.is_none_or(Extent::fits_single_precision);
        let element = if fits { ElementType::F32 } else { ElementType::F64 };
        let weights = algebra.queue.zeros(diagonal.length(), element)?;
        algebra.run(&INVERT, MapArgs::new(&[&diagonal], &[&weights]))?;
        Ok(Self { weights, name: "Jacobi" })
    }
}

impl Preconditioner for Diagonal {
    fn apply(&self, algebra: &Algebra, r: &Buffer, scale: f64, z: &Buffer) -> Result<()> {
        algebra.run(&WEIGH, MapArgs::new(&[&self.weights, r], &[z]).with_parameters(&[scale]))
    }

    fn as_diagonal(&self) -> Option<&Buffer> {
        Some(&self.weights)
    }

    fn choices(&self) -> Choices {
        Choices {
            preconditioner: self.name,
            level_sizes: vec![self.weights.length()],
            ..Choices::default()
        }
    }
}
