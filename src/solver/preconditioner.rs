//! The choice between a diagonal and a cycle of smoothers.

use super::aside::Aside;
use super::cycle::Cycle;
use super::multigrid;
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

#[expect(clippy::large_enum_variant, reason = "there is one for each solver")]
pub enum Preconditioner {
    /// In single precision, zero in the constrained rows, and at most about one.
    Diagonal(Buffer),
    Cycle(Cycle),
}

const LARGEST: Recipe =
    Recipe { name: "largest", vectors: "x", maxima: &["abs(x)"], ..Recipe::EMPTY };
const INVERT: Recipe = Recipe {
    name: "invert",
    vectors: "x",
    parameters: "most",
    writes: &["if(x, min(most / abs(x), 1e30), 0)"],
    ..Recipe::EMPTY
};
const PRODUCT: Recipe =
    Recipe { name: "product", vectors: "x y", writes: &["x * y"], ..Recipe::EMPTY };

impl Preconditioner {
    /// Does `meanwhile` too, at the same time where it can.
    pub fn new<T>(
        operator: &BoundOperator,
        kind: Preconditioning,
        smoothing_degree: Option<usize>,
        algebra: &Algebra,
        meanwhile: impl FnOnce() -> Result<T>,
    ) -> Result<(Self, T)> {
        let (definition, setup) = (operator.operator.definition(), operator.operator.setup());
        let build = match kind {
            Preconditioning::Chebyshev => multigrid::one_level,
            Preconditioning::Multigrid => multigrid::all_levels,
            _ => {
                return Ok((
                    Self::diagonal(operator, kind == Preconditioning::Jacobi, algebra)?,
                    meanwhile()?,
                ));
            }
        };
        let degree =
            smoothing_degree.unwrap_or(if kind == Preconditioning::Multigrid { 3 } else { 5 });
        std::thread::scope(|scope| {
            let cycle = Aside::start(scope, || build(definition, setup, degree, algebra));
            let other = meanwhile()?;
            Ok((Self::Cycle(cycle.finish()?), other))
        })
    }

    /// Jacobi's weights, or ones.
    pub fn diagonal(operator: &BoundOperator, is_jacobi: bool, algebra: &Algebra) -> Result<Self> {
        let (setup, queue) = (operator.operator.setup(), &algebra.queue);
        let weights = queue.zeros(setup.layout.n_entries(), ElementType::F32)?;
        if is_jacobi {
            let diagonal = queue.zeros(setup.layout.n_entries(), ElementType::F64)?;
            operator.diagonal(&diagonal)?;
            setup.constrain(ConstraintAction::Zero, &diagonal)?;
            let most = algebra.run_now(&LARGEST, MapArgs::new(&[&diagonal], &[]))?;
            algebra.run(&INVERT, MapArgs::new(&[&diagonal], &[&weights]).with_parameters(&most))?;
        } else {
            algebra.combine(&[], 1.0, &weights)?;
        }
        setup.constrain(ConstraintAction::Zero, &weights)?;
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
