//! The choice between a diagonal and a cycle of smoothers.

use super::cycle::Cycle;
use super::row_sizes::{Extent, free_diagonal};
use crate::backend::{Buffer, ElementType, MapArgs};
use crate::error::Result;
use crate::operator::{Algebra, BoundOperator, ConstraintAction, Recipe};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preconditioning {
    Identity,
    Jacobi,
    Chebyshev,
    Multigrid,
}

impl Preconditioning {
    pub fn is_cycle(self) -> bool {
        matches!(self, Self::Chebyshev | Self::Multigrid)
    }
}

#[expect(clippy::large_enum_variant, reason = "there is one for each solver")]
pub enum Preconditioner {
    /// Zero in the constrained rows. In single precision where that holds them.
    Diagonal(Buffer),
    Cycle(Cycle),
}

const INVERT: Recipe =
    Recipe { name: "invert", vectors: "x", writes: &["if(x, 1 / abs(x), 0)"], ..Recipe::EMPTY };
const PRODUCT: Recipe =
    Recipe { name: "product", vectors: "x y", writes: &["x * y"], ..Recipe::EMPTY };

impl Preconditioner {
    /// Jacobi's weights, or ones.
    pub fn diagonal(operator: &BoundOperator, is_jacobi: bool, algebra: &Algebra) -> Result<Self> {
        let (setup, queue) = (operator.operator.setup(), &algebra.queue);
        if !is_jacobi {
            let ones = queue.zeros(setup.layout.n_entries(), ElementType::F32)?;
            algebra.combine(&[], 1.0, &ones)?;
            setup.constrain(ConstraintAction::Zero, &ones)?;
            return Ok(Self::Diagonal(ones));
        }
        let diagonal = free_diagonal(operator, algebra)?;
        let fits = Extent::of(algebra, &diagonal)?.is_none_or(Extent::fits_single_precision);
        let element = if fits { ElementType::F32 } else { ElementType::F64 };
        let weights = queue.zeros(diagonal.length(), element)?;
        algebra.run(&INVERT, MapArgs::new(&[&diagonal], &[&weights]))?;
        Ok(Self::Diagonal(weights))
    }

    /// `z = M r`
    pub fn apply(&self, algebra: &Algebra, r: &Buffer, z: &Buffer) -> Result<()> {
        match self {
            Self::Diagonal(weights) => algebra.run(&PRODUCT, MapArgs::new(&[weights, r], &[z])),
            Self::Cycle(cycle) => algebra.combine(&[(1.0, cycle.apply(algebra, r, 1.0)?)], 0.0, z),
        }
    }

    /// How often the finest level's operator has been applied so far.
    pub fn fine_applies(&self) -> usize {
        if let Self::Cycle(cycle) = self { cycle.fine_applies() } else { 0 }
    }

    pub fn level_sizes(&self) -> Vec<usize> {
        match self {
            Self::Diagonal(weights) => vec![weights.length()],
            Self::Cycle(cycle) => cycle.level_sizes(),
        }
    }
}
