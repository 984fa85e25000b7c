//! A nonlinear static problem, by as few steps of its load as Newton's method can take.

use std::sync::Arc;

use super::workshop::{Workshop, zeros};
use crate::backend::{Buffer, ElementType};
use crate::error::{Reason, Result};
use crate::operator::{Coefficients, HeldRows, Load, Operator};
use crate::physics::LOAD_SHARE;
use crate::solver::{Ending, Outcome, Problem, Solver};
use crate::space::Algebra;

/// For one step. One that takes more is better made shorter.
const MOST_NEWTON_STEPS: usize = 30;
/// As a share of the load that has been reached, and of the whole at first.
const SHORTEST_STEP: [f64; 2] = [1e-3, 1e-6];
const MOST_STEPS: usize = 1000;

pub(super) struct LoadPath<'a> {
    /// The whole load's vector.
    pub forces: Buffer,
    pub held: Option<&'a HeldRows>,
    /// For a solid the load grows from nothing. A temperature starts from a level that suits it.
    pub is_solid: bool,
    pub stage: &'a str,
}

pub(super) struct Reached {
    pub u: Arc<Buffer>,
    pub outcome: Outcome,
    pub steps: usize,
    pub share: f64,
}

/// The one value of `u` at which as much flows out as in; or a plain guess, if none is found.
fn balancing_level(operator: &mut Operator, algebra: &Algebra, forces: &Buffer) -> Result<f64> {
    let setup = operator.setup().clone();
    let (u, residual, sum) =
        (zeros(&setup)?, zeros(&setup)?, algebra.queue.zeros(1, ElementType::F64)?);
    let mut excess = |level: f64| -> Result<f64> {
        algebra.combine(&[(0.0, forces)], level, &u)?;
        operator.residual(algebra, &u, &residual)?;
        algebra.combine(&[(1.0, &residual), (-1.0, forces)], 0.0, &residual)?;
        algebra.sum_blocks(&residual, &sum)?;
        Ok(algebra.queue.download::<f64>(&sum)?[0])
    };
    // A conductivity such as 1 / u has no value at zero.
    let mut near = if excess(0.0)?.is_finite() { 0.0 } else { 1.0 };
    let (first, sign) = (near, -excess(near)?.signum());
    for mut far in (0..20).map(|k| first + sign * 4f64.powi(k)) {
        if sign * excess(far)? > 0.0 {
            for _ in 0..8 {
                let middle = 0.5 * (near + far);
                *(if sign * excess(middle)? > 0.0 { &mut far } else { &mut near }) = middle;
            }
            return Ok(far);
        }
        near = far;
    }
    Ok(first)
}

impl LoadPath<'_> {
    /// The operator and the held values are left at the share that was reached.
    pub fn follow(&self, solver: &mut Solver, workshop: &Workshop) -> Result<Reached> {
        let (algebra, shared) = (workshop.algebra, solver.operator.clone());
        let mut operator = shared.lock();
        let setup = operator.setup().clone();
        let level = match self.held.and_then(HeldRows::mean) {
            _ if self.is_solid => 0.0,
            Some(mean) => mean,
            None => balancing_level(&mut operator, algebra, &self.forces)?,
        };
        let u = zeros(&setup)?;
        algebra.combine(&[(0.0, &self.forces)], level, &u)?;
        // What holds the first state in balance fades as the load grows.
        let at_first = zeros(&setup)?;
        if !self.is_solid {
            operator.residual(algebra, &u, &at_first)?;
        }
        let apply = |operator: &mut Operator, share: f64| {
            self.held.iter().try_for_each(|held| {
                held.hold(0.0, |value| value - (1.0 - share) * (value - level))
            })?;
            operator.set_coefficients(Coefficients::parameter(LOAD_SHARE, share))
        };

        let mut reached = Reached {
            u: u.into(),
            outcome: Outcome::new(Ending::Converged, vec![0.0], 0),
            steps: 0,
            share: 0.0,
        };
        let (mut step, mut residuals, mut has_failed) = (1.0, Vec::new(), false);
        let is_worth_trying = |step: f64, share: f64| {
            share < 1.0 && step >= SHORTEST_STEP[1].max(SHORTEST_STEP[0] * share)
        };
        while is_worth_trying(step, reached.share) && reached.steps < MOST_STEPS {
            let share = f64::min(reached.share + step, 1.0);
            apply(&mut operator, share)?;
            let forces = zeros(&setup)?;
            algebra.combine(&[(share, &self.forces), (1.0 - share, &at_first)], 0.0, &forces)?;
            let stage = format!("{} {:.3}% of the load", self.stage, 100.0 * share);
            let problem = Problem {
                load: &Load::of_vector(&setup, Some(forces.into())),
                start: algebra.queue.duplicate(&reached.u)?,
                homogeneous: false,
                stopping: workshop.stopping_within(MOST_NEWTON_STEPS),
                progress: &workshop.progress(stage.trim_start()),
            };
            let solved = match solver.solve(&mut operator, algebra, problem) {
                Err(error) if reached.steps > 0 && error.reason() == Some(Reason::NotFinite) => {
                    None
                }
                solved => Some(solved?),
            };
            match solved {
                Some((u, outcome)) if outcome.ending == Ending::Converged => {
                    let is_easy = !std::mem::take(&mut has_failed)
                        && outcome.residuals.len() <= MOST_NEWTON_STEPS / 4;
                    step *= if is_easy { 2.0 } else { 1.0 };
                    residuals.extend(&outcome.residuals[usize::from(reached.steps > 0)..]);
                    reached = Reached { u, outcome, steps: reached.steps + 1, share };
                }
                _ => (step, has_failed) = ((share - reached.share) / 4.0, true),
            }
        }
        if !residuals.is_empty() {
            reached.outcome.residuals = residuals;
        }
        if reached.share < 1.0 {
            reached.outcome.ending = Ending::Stagnated;
            apply(&mut operator, reached.share)?;
        }
        Ok(reached)
    }
}
