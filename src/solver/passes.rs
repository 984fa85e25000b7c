//! A linear solve: passes of a Krylov method, each for a correction from the true residual.

use super::choices::Choices;
use super::krylov::{Method, Monitor, Parts, Preconditioners, Progress};
use super::problem::Outcome;
use super::scales::Softness;
use super::stopping::{Ending, Judge, Standing, Stopping};
use super::system::System;
use crate::backend::{Buffer, ElementType, MapArgs};
use crate::error::{Result, require};
use crate::space::{Algebra, ConstraintAction, Expected, Recipe};

/// What is below the rounding of its own row's load says nothing, and in a penalty's rows it would
/// drown all others.
const SIGNIFICANT: Recipe = Recipe {
    name: "significant residual",
    vectors: "r b",
    writes: &["if(abs(r) <= 4e-15 * abs(b), 0, r)"],
    ..Recipe::EMPTY
};
const DIVIDE: Recipe = Recipe {
    name: "divide",
    vectors: "x",
    parameters: "divisor",
    writes: &["x / divisor"],
    ..Recipe::EMPTY
};
const NOT_FINITE: Recipe =
    Recipe { name: "count not finite", vectors: "x", sums: &["1 - isfinite(x)"], ..Recipe::EMPTY };
const ADD_FINITE: Recipe = Recipe {
    name: "add finite",
    vectors: "x step",
    scalars: "faults",
    writes: &["x + if(faults, 0, step)"],
    ..Recipe::EMPTY
};

pub const EXPECTED: &[Expected] = &[
    Expected::Recipe(&SIGNIFICANT, "dd>d"),
    Expected::Recipe(&DIVIDE, "d>d"),
    Expected::Recipe(&NOT_FINITE, "d"),
    Expected::Recipe(&ADD_FINITE, "dd>d"),
    Expected::Combination("d>d"),
    Expected::Combination("dd>d"),
];

pub struct Passes<'a> {
    pub system: System<'a>,
    pub preconditioners: Preconditioners<'a>,
    pub algebra: &'a Algebra,
    pub method: Method,
    pub stopping: Stopping,
    /// `None` to trust the plain residual.
    pub softness: Option<&'a Softness>,
    pub progress: Progress<'a>,
    /// A guess that saves time and changes no result, or zero.
    pub likely_iterations: usize,
}

impl Passes<'_> {
    /// Improves the free entries of x. `b` is zero in the constrained rows, and is changed.
    pub fn solve(&self, b: &Buffer, x: &Buffer) -> Result<Outcome> {
        let (System { motions, operator, .. }, algebra) = (&self.system, self.algebra);
        operator.operator.setup().constrain(ConstraintAction::Zero, x)?;
        let [size, start] = algebra.lengths_now([b, x])?;
        require!(size.is_finite(), "the right-hand side is not finite");
        require!(start.is_finite(), "the starting vector is not finite");
        if size == 0.0 {
            algebra.queue.zero(x)?;
            return Ok(Outcome::new(Ending::Converged, vec![0.0], 0));
        }
        // With b of norm one, residuals are relative and fit single precision in any units.
        for vector in [b, x] {
            algebra.run(&DIVIDE, MapArgs::new(&[vector], &[vector]).with_parameters(&[size]))?;
        }
        motions.remove_null_from_solution(algebra, x)?;
        let (ending, last, residuals) = self.repeat(b, x, start == 0.0)?;
        motions.remove_null_from_solution(algebra, x)?;
        algebra.combine(&[(size, x)], 0.0, x)?;
        let ending =
            if (size * last.solution_norm).is_finite() { ending } else { Ending::Breakdown };
        let applies = self.system.applies() + self.preconditioners.fine_applies();
        let choices =
            Choices { method: Some(self.method), ..self.preconditioners.chosen().choices() };
        Ok(Outcome { choices, ..Outcome::new(ending, residuals, applies) })
    }

    fn repeat(
        &self,
        b: &Buffer,
        x: &Buffer,
        is_zero: bool,
    ) -> Result<(Ending, Standing, Vec<f64>)> {
        let algebra = self.algebra;
        let r = algebra.queue.zeros(b.length(), ElementType::F64)?;
        let mut judge = Judge::new(self.stopping, self.most_excused());
        let mut now = if is_zero {
            self.true_residual(b, None, &r)?;
            // Only free motions take anything from b, whose norm is one.
            let is_whole = self.system.motions.null_dimension() == 0;
            Standing::at_start(if is_whole { 1.0 } else { algebra.norm_now(&r)? }, 0.0, 0.0)
        } else {
            self.true_residual(b, Some(x), &r)?;
            self.standing(b, x, algebra.lengths_now([&r, x])?)?
        };
        let mut monitor =
            Monitor::new(&algebra.queue, self.progress, x.length(), self.stopping.max_iterations)
                .expecting(self.likely_iterations);
        let mut has_switched = false;
        loop {
            monitor.correct(now.residual);
            match judge.verdict(now) {
                None => (),
                Some(Ending::Breakdown | Ending::Stagnated)
                    if !has_switched && self.preconditioners.switch() =>
                {
                    has_switched = true;
                    judge.start_afresh();
                }
                Some(ending) => return Ok((ending, now, monitor.into_residuals())),
            }
            monitor.begin_pass(judge.target());
            let correction = self.correction(&r, &mut monitor)?;
            self.add_if_finite(&correction, x)?;
            self.true_residual(b, Some(x), &r)?;
            let [residual, size, change] = algebra.lengths_now([&r, x, &correction])?;
            if !change.is_finite() {
                monitor.fail(Ending::Breakdown);
            }
            let state = self.standing(b, x, [residual, size])?;
            now = Standing {
                change: change / state.solution_norm,
                believed: monitor.has_arrived(),
                failure: monitor.failure(),
                iterations: monitor.iterations(),
                ..state
            };
        }
    }

    /// The device decides, which spares the host a wait.
    fn add_if_finite(&self, step: &Buffer, x: &Buffer) -> Result<()> {
        let faults = self.algebra.queue.zeros(1, ElementType::F64)?;
        self.algebra.run(&NOT_FINITE, MapArgs::new(&[step], &[]).with_results(&faults, 0))?;
        self.algebra.run(&ADD_FINITE, MapArgs::new(&[x, step], &[x]).with_scalars(&faults, 0))
    }

    /// As far as x alone tells it, with its residual's norm and its own.
    fn standing(&self, b: &Buffer, x: &Buffer, [residual, size]: [f64; 2]) -> Result<Standing> {
        let Some(softness) = self.softness else {
            return Ok(Standing::at_start(residual, size, f64::INFINITY));
        };
        let scales = softness.scales(&self.system.operator, self.algebra, b, (x, size))?;
        Ok(Standing::at_start(residual, size, scales.least_force))
    }

    /// Parts of a solid that meet at a hinge have a motion that is not looked for. A load on it
    /// finds a huge false balance in rounding errors, whose residual exceeds the load itself.
    fn most_excused(&self) -> f64 {
        let setup = self.system.operator.operator.setup();
        let is_solid = setup.dim() > 1 && setup.layout.components == setup.dim();
        if is_solid && !self.system.motions.has_soft() { 1.0 } else { f64::INFINITY }
    }

    /// Fills r. No x stands for zero.
    fn true_residual(&self, b: &Buffer, x: Option<&Buffer>, r: &Buffer) -> Result<()> {
        let (algebra, motions) = (self.algebra, self.system.motions);
        algebra.queue.copy(b, r)?;
        if let Some(x) = x {
            self.system.subtract_product(x, r)?;
            algebra.run(&SIGNIFICANT, MapArgs::new(&[r, b], &[r]))?;
        }
        motions.remove_null_from_load(algebra, r)
    }

    /// Solves for the residual r, which it uses up.
    fn correction(&self, r: &Buffer, monitor: &mut Monitor) -> Result<Buffer> {
        let (system, algebra, motions) = (&self.system, self.algebra, self.system.motions);
        let soft_part = motions.solve_soft(algebra, r)?;
        if soft_part.is_some() {
            monitor.correct(algebra.dot_now(r, r)?.sqrt());
        }
        let parts = Parts { operator: system, preconditioners: &self.preconditioners, algebra };
        let correction = parts.zeros_like(r)?;
        if !monitor.has_arrived() {
            self.method.iterate(&parts, &correction, r, monitor)?;
        }
        system.operator.operator.setup().constrain(ConstraintAction::Zero, &correction)?;
        motions.remove_from_solution(algebra, &correction)?;
        if let Some(soft_part) = &soft_part {
            algebra.combine(&[(1.0, &correction), (1.0, soft_part)], 0.0, &correction)?;
        }
        Ok(correction)
    }
}
