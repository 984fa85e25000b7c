//! The multigrid cycle, in single precision, with Chebyshev smoothing of the fourth kind
//! (Lottes, 2023), which needs only the largest eigenvalue.

use std::cell::Cell;
use std::sync::Arc;

use super::spectrum::largest_eigenvalue;
use crate::backend::{Buffer, DeviceMatrix, ElementType, MapArgs, MatrixArgs, MatrixKernel};
use crate::error::Result;
use crate::operator::{Interpolation, Operator, Setup};
use crate::solver::interface::{LinearOperator, Preconditioner};
use crate::space::{Algebra, ConstraintAction, Recipe};

/// The estimate of the largest eigenvalue is from below, and the smoother diverges above its bound.
const EIGENVALUE_MARGIN: f64 = 1.08;

const SMOOTH: Recipe = Recipe {
    name: "smooth",
    vectors: "x d r w",
    parameters: "keep take",
    with: "step = keep * d + take * w * r;",
    writes: &["x + step", "step"],
    ..Recipe::EMPTY
};
const SMOOTH_FIRST: Recipe =
    Recipe { name: "smooth first", vectors: "x r w", with: "step = take * w * r;", ..SMOOTH };
const SMOOTH_FROM_ZERO: Recipe =
    Recipe { name: "smooth from zero", vectors: "r w", writes: &["step", "step"], ..SMOOTH_FIRST };
const CORRECT: Recipe = Recipe {
    name: "correct",
    vectors: "x d w",
    with: "step = if(w, d, 0);",
    writes: &["x + step", "step"],
    ..Recipe::EMPTY
};
const SHARE: Recipe =
    Recipe { name: "share", vectors: "r shares", writes: &["r * shares"], ..Recipe::EMPTY };

/// The operator of a level that is not assembled. Its x must be zero at Dirichlet entries, where y
/// may take any value.
pub struct MatrixFree(pub Operator);

impl LinearOperator for MatrixFree {
    fn add(&self, _: &Algebra, x: &Buffer, y: &Buffer, scale: f64) -> Result<()> {
        self.0.bound().add_free(x, y, scale)
    }
}

pub struct Assembled {
    pub matrix: DeviceMatrix,
    pub multiply: Box<dyn MatrixKernel>,
}

impl LinearOperator for Assembled {
    fn add(&self, _: &Algebra, x: &Buffer, y: &Buffer, scale: f64) -> Result<()> {
        self.multiply.run(&MatrixArgs { matrix: &self.matrix, x, y, scale, keep: true })
    }
}

/// From a level to the next coarser one, and back.
pub enum Transfer {
    /// With one over the number of cells at each free entry, and zero at the others.
    Degree(Interpolation, Buffer),
    /// The prolongation and its transpose.
    Aggregates(DeviceMatrix, DeviceMatrix),
}

pub struct Level {
    operator: Box<dyn LinearOperator + Send>,
    /// For a level that is not assembled.
    setup: Option<Arc<Setup>>,
    /// One over the diagonal; zero where an entry is no unknown.
    pub weights: Buffer,
    /// Of the operator times the weights.
    pub largest_eigenvalue: f64,
    /// The correction so far, its residual, and the last step, which the residual may not yet show.
    x: Arc<Buffer>,
    r: Buffer,
    d: Buffer,
    applies: Cell<usize>,
}

/// The coarsest problem's inverse, and room for its right-hand side and its solution.
pub struct Direct {
    /// One matrix, or two factors with room for the product between them.
    pub inverse: Vec<DeviceMatrix>,
    pub between: Buffer,
    pub r: Buffer,
    pub x: Arc<Buffer>,
    /// Where it stands for a level of degree one, whose constraints it then needs.
    pub setup: Option<Arc<Setup>>,
}

pub struct Cycle {
    pub levels: Vec<Level>,
    /// One after each level but the last; after that too if there is a direct solver.
    pub transfers: Vec<Transfer>,
    pub direct: Option<Direct>,
    pub smoothing_degree: usize,
    pub multiply: Box<dyn MatrixKernel>,
}

impl Level {
    pub fn new(
        operator: impl LinearOperator + Send + 'static,
        setup: Option<Arc<Setup>>,
        weights: Buffer,
        algebra: &Algebra,
    ) -> Result<Self> {
        let vector = || algebra.queue.zeros(weights.length(), ElementType::F32);
        let (x, r, d) = (vector()?, vector()?, vector()?);
        let estimate = largest_eigenvalue(algebra, [&weights, &d, &r, &x], &operator)?;
        Ok(Self {
            operator: Box::new(operator),
            largest_eigenvalue: EIGENVALUE_MARGIN * estimate,
            applies: Cell::new(0),
            x: x.into(),
            setup,
            weights,
            r,
            d,
        })
    }

    /// Brings the residual up to date with the last step.
    fn settle(&self, algebra: &Algebra) -> Result<()> {
        self.applies.set(self.applies.get() + 1);
        self.operator.add(algebra, &self.d, &self.r, -1.0)
    }
}

impl Preconditioner for Cycle {
    fn apply(&self, algebra: &Algebra, r: &Buffer, scale: f64, z: &Buffer) -> Result<()> {
        algebra.combine(&[(1.0, &*self.correction(algebra, r, scale)?)], 0.0, z)
    }

    fn correction(&self, algebra: &Algebra, r: &Buffer, scale: f64) -> Result<Arc<Buffer>> {
        let (x, own_r, _) = self.vectors(0);
        algebra.combine(&[(scale, r)], 0.0, own_r)?;
        self.solve(algebra, 0).map(|()| x.clone())
    }

    fn fine_applies(&self) -> usize {
        self.levels.first().map_or(0, |level| level.applies.get())
    }

    fn level_sizes(&self) -> Vec<usize> {
        (0..self.levels.len() + usize::from(self.direct.is_some()))
            .map(|depth| self.vectors(depth).0.length())
            .collect()
    }
}

impl Cycle {
    /// A level's x and r, and its set-up if it has one.
    fn vectors(&self, depth: usize) -> (&Arc<Buffer>, &Buffer, Option<&Setup>) {
        match (self.levels.get(depth), &self.direct) {
            (Some(level), _) => (&level.x, &level.r, level.setup.as_deref()),
            (None, direct) => {
                let direct = direct.as_ref().expect("a transfer leads to a level");
                (&direct.x, &direct.r, direct.setup.as_deref())
            }
        }
    }

    fn solve(&self, algebra: &Algebra, depth: usize) -> Result<()> {
        let Some(level) = self.levels.get(depth) else {
            let Direct { inverse, r, between, x, .. } =
                self.direct.as_ref().expect("a transfer leads to a level");
            let x = &**x;
            let chain = if inverse.len() == 1 { &[r, x][..] } else { &[r, between, x][..] };
            return inverse.iter().zip(chain.windows(2)).try_for_each(|(matrix, ends)| {
                self.multiply.run(&MatrixArgs {
                    matrix,
                    x: ends[0],
                    y: ends[1],
                    scale: 1.0,
                    keep: false,
                })
            });
        };
        self.smooth(algebra, level, true)?;
        let Some(transfer) = self.transfers.get(depth) else { return Ok(()) };
        // Aggregates correct less well than degrees do and cost next to nothing, so they get two
        // turns: that keeps the iterations from growing with the number of levels.
        let twice = depth > 0 && matches!(transfer, Transfer::Aggregates(..));
        for _ in 0..1 + usize::from(twice) {
            level.settle(algebra)?;
            self.correct(algebra, depth, transfer)?;
            level.settle(algebra)?;
            self.smooth(algebra, level, false)?;
        }
        Ok(())
    }

    fn smooth(&self, algebra: &Algebra, level: &Level, from_zero: bool) -> Result<()> {
        let Level { x, r, d, weights: w, .. } = level;
        let x = &**x;
        for i in 0..self.smoothing_degree {
            let (k, written) = (2.0 * i as f64, [x, d]);
            let parameters =
                [(k - 1.0) / (k + 3.0), (4.0 * k + 4.0) / ((k + 3.0) * level.largest_eigenvalue)];
            let (recipe, inputs) = match (i, from_zero) {
                (0, true) => (&SMOOTH_FROM_ZERO, &[r, w][..]),
                (0, false) => (&SMOOTH_FIRST, &[x, r, w][..]),
                _ => (level.settle(algebra).map(|()| &SMOOTH)?, &[x, d, r, w][..]),
            };
            algebra.run(recipe, MapArgs::new(inputs, &written).with_parameters(&parameters))?;
        }
        Ok(())
    }

    /// Takes a step with the next level's solution for this one's residual.
    fn correct(&self, algebra: &Algebra, depth: usize, transfer: &Transfer) -> Result<()> {
        let (Level { x, r, d, weights, .. }, (coarse_x, coarse_r, coarse)) =
            (&self.levels[depth], self.vectors(depth + 1));
        match transfer {
            Transfer::Aggregates(prolongation, restriction) => {
                self.multiply.run(&MatrixArgs {
                    matrix: restriction,
                    x: r,
                    y: coarse_r,
                    scale: 1.0,
                    keep: false,
                })?;
                self.solve(algebra, depth + 1)?;
                self.multiply.run(&MatrixArgs {
                    matrix: prolongation,
                    x: coarse_x,
                    y: d,
                    scale: 1.0,
                    keep: false,
                })?;
            }
            Transfer::Degree(interpolation, shares) => {
                let tied = coarse.filter(|setup| setup.has_ties());
                algebra.run(&SHARE, MapArgs::new(&[r, shares], &[d]))?;
                algebra.queue.zero(coarse_r)?;
                interpolation.add_restriction(d, coarse_r)?;
                tied.map_or(Ok(()), |setup| setup.constrain(ConstraintAction::Condense, coarse_r))?;
                self.solve(algebra, depth + 1)?;
                tied.map_or(Ok(()), |setup| {
                    setup.constrain(ConstraintAction::DistributeHomogeneous, coarse_x)
                })?;
                interpolation.prolong(coarse_x, d)?;
            }
        }
        algebra.run(&CORRECT, MapArgs::new(&[x, d, weights], &[x, d]))
    }
}
