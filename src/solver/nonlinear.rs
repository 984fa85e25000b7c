//! Solves `C^T (R(u) - F) = 0` by Newton's steps, and decides when that is done.
//!
//! Motions that are free at the start are held, so that the steps are well defined. Those that the
//! state has come to resist by the end are let go, and the load must be in balance on the rest.

use std::sync::Arc;

use super::krylov::Progress;
use super::linear::Solver;
use super::motions::Balance;
use super::newton::{Direction, MAX_HALVINGS, Newton, Point};
use super::problem::{Outcome, Problem};
use super::scales::{Scales, Softness};
use super::stopping::{Ending, ROUNDING_FLOOR, Stopping, USUAL_TOLERANCE, hides_soft_rows};
use crate::backend::{Buffer, ElementType, MapArgs};
use crate::error::{Error, Reason, Result, invalid, require};
use crate::operator::{Load, Operator};
use crate::space::{Algebra, Array, ConstraintAction, Recipe};

const MOST_OVERSHOOTS: usize = 6;
/// Each costs a linear solve.
const MAX_EXACT_HALVINGS: i32 = 10;
/// The least share of an energy that is sure to show above its rounding.
const LEAST_VISIBLE: f64 = 1e-12;

const FINITE: Recipe =
    Recipe { name: "finite", vectors: "x", writes: &["if(isfinite(x), x, 0)"], ..Recipe::EMPTY };

struct Iteration<'a> {
    newton: Newton<'a>,
    algebra: &'a Algebra,
    load: &'a Load,
    distribution: ConstraintAction,
    stopping: Stopping,
    progress: Progress<'a>,
    /// The imbalance where all free entries are zero, as far as it is finite; and whether zero is
    /// a solution.
    load_at_rest: Buffer,
    is_unloaded: bool,
    /// Whether `u` meets the constraints.
    feasible: bool,
    /// The imbalance's norm and that of `u`, at the start.
    first_norm: f64,
    first_size: f64,
    /// At the start, and after each step.
    residuals: Vec<f64>,
}

impl Solver {
    pub(super) fn solve_nonlinear(
        &mut self,
        operator: &mut Operator,
        algebra: &Algebra,
        forces: &Buffer,
        problem: Problem,
    ) -> Result<(Arc<Buffer>, Outcome)> {
        require!(algebra.norm_now(forces)?.is_finite(), "the right-hand side is not finite");
        let distribution = problem.distribution();
        let Problem { load, start, stopping, progress, .. } = problem;
        let state = Array::new(start);
        let outcome = operator.with_state(&state, |operator| {
            // Here its kernels compile beside the form's own. The first step meets any error again.
            if self.prepared.is_none() {
                drop(self.prepare(&operator.bind()?, algebra));
            }
            let mut newton = Newton::new(self, (operator, &state), algebra, Some(forces))?;
            if !newton.point.is_finite() {
                self.forget_cycle();
                return Err(invalid!("the form is not finite at the start; give another")
                    .because(Reason::NotFinite));
            }
            let rest = algebra.queue.zeros(forces.length(), ElementType::F64)?;
            load.setup.constrain(distribution, &rest)?;
            let load_at_rest = newton.imbalance_at(&rest)?;
            let is_unloaded = algebra.norm_now(&load_at_rest)? == 0.0;
            algebra.run(&FINITE, MapArgs::new(&[&load_at_rest], &[&load_at_rest]))?;
            drop(rest);
            let mut iteration = Iteration {
                load_at_rest,
                is_unloaded,
                first_norm: newton.point.norm,
                first_size: algebra.norm_now(&newton.point.u)?,
                feasible: true,
                residuals: Vec::new(),
                newton,
                algebra,
                load,
                distribution,
                stopping,
                progress,
            };
            iteration.run()
        })?;
        Ok((state.read(), outcome))
    }
}

impl Iteration<'_> {
    fn run(&mut self) -> Result<Outcome> {
        if let Some((_, b)) = self.shortfall()? {
            self.first_norm = self.algebra.norm_now(&b)?;
            self.feasible = false;
        }
        let at_start = self.newton.survey()?;
        let first_residual = self.relative(self.first_norm)?;
        self.residuals.push(first_residual);
        let mut null_dimension = at_start.motions.null_dimension();
        self.newton.hold(at_start.motions)?;
        // Where the derivative vanishes, as the p-Laplacian's does at zero, it shows no motion.
        if at_start.rows.is_none() && self.descend(1)? == Ending::IterationLimit {
            let motions = self.newton.survey()?.motions;
            null_dimension = motions.null_dimension();
            self.newton.hold(motions)?;
        }

        let mut released_at = None;
        let (ending, imbalance) = loop {
            let ending = self.converge()?;
            let held = self.newton.held.null_dimension();
            if released_at.is_some_and(|steps| steps < self.steps()) {
                null_dimension = held;
            }
            if held == 0 {
                break (ending, 0.0);
            }
            let mut motions = self.newton.survey()?.motions;
            if motions.null_dimension() >= held {
                let refusal = match self.check_balance() {
                    Ok(imbalance) => break (ending, imbalance),
                    Err(refusal @ Error::Invalid(_)) => refusal,
                    Err(other) => return Err(other),
                };
                let Some(beyond) = self.slide_to_resistance()? else { return Err(refusal) };
                self.newton.move_to(beyond);
                motions = self.newton.survey()?.motions;
                if motions.null_dimension() >= held {
                    return Err(refusal);
                }
                null_dimension = motions.null_dimension();
            }
            released_at = Some(self.steps());
            self.newton.hold(motions)?;
        };
        let residuals = std::mem::take(&mut self.residuals);
        let outcome = Outcome::new(ending, residuals, self.newton.fine_applies);
        Ok(Outcome { null_dimension, imbalance, choices: self.newton.choices.clone(), ..outcome })
    }

    fn steps(&self) -> usize {
        self.residuals.len() - 1
    }

    fn residual(&self) -> f64 {
        self.residuals[self.steps()]
    }

    fn record(&mut self) -> Result<()> {
        let residual = self.relative(self.newton.point.norm)?;
        self.residuals.push(residual);
        (self.progress)(self.steps(), residual);
        Ok(())
    }

    fn is_far_below_start(&self) -> Result<bool> {
        Ok(self.algebra.norm_now(&self.newton.point.u)? < USUAL_TOLERANCE * self.first_size)
    }

    /// Where the solution is zero so is the right-hand side, and only the start gives a scale.
    fn has_vanished(&self) -> Result<bool> {
        Ok(self.is_unloaded && self.is_far_below_start()?)
    }

    fn relative(&mut self, norm: f64) -> Result<f64> {
        let scale = self.algebra.norm_now(&self.linearised_load()?)?;
        let serves = scale.is_normal() && !self.has_vanished()?;
        Ok(norm / if serves { scale } else { self.first_norm.max(f64::MIN_POSITIVE) })
    }

    /// The right-hand side of the problem linearised at `u`. That of any other state could be so
    /// large that every residual looked small beside it.
    fn linearised_load(&mut self) -> Result<Buffer> {
        let zeros = self.algebra.queue.zeros(self.newton.point.u.length(), ElementType::F64)?;
        Ok(self.newton.model_at(zeros, self.distribution)?.1)
    }

    /// What `u` lacks to meet the constraints, and the right-hand side of the step that adds it.
    fn shortfall(&mut self) -> Result<Option<(Buffer, Buffer)>> {
        let u = self.algebra.queue.duplicate(&self.newton.point.u)?;
        let (gap, b) = self.newton.model_at(u, self.distribution)?;
        Ok((self.algebra.norm_now(&gap)? > 0.0).then_some((gap, b)))
    }

    /// Moves the interior along with the constrained entries, since moving those alone could turn
    /// the cells beside them inside out. Returns whether `u` now meets the constraints, if it moved.
    fn approach_constraints(&mut self) -> Result<Option<bool>> {
        let Some((gap, b)) = self.shortfall()? else { return Ok(Some(true)) };
        if !self.algebra.norm_now(&b)?.is_finite() {
            return Ok(None);
        }
        let (setup, distribution) = (&self.load.setup, self.distribution);
        let step = self.newton.solve_roughly(&b, 1e-6)?;
        setup.constrain(ConstraintAction::DistributeHomogeneous, &step)?;
        self.algebra.combine(&[(1.0, &step), (1.0, &gap)], 0.0, &step)?;
        for length in (0..MAX_HALVINGS).map(|k| 0.5f64.powi(k)) {
            let mut finish = |u: &Buffer| {
                if length == 1.0 {
                    setup.constrain(distribution, u).map(|()| true)
                } else {
                    Ok(true)
                }
            };
            if let Some(trial) = self.newton.try_step(&step, length, &mut finish)? {
                self.newton.move_to(trial);
                return Ok(Some(length == 1.0));
            }
        }
        Ok(None)
    }

    /// Takes a few whole steps, and keeps them if they end better than they began (the watchdog of
    /// Chamberlain and others, 1982). Otherwise it goes back, and gives the first direction back.
    fn overshoot(&mut self, first: Direction, most: usize) -> Result<Option<Direction>> {
        let (mut start, mut later) = (None::<Point>, None::<Direction>);
        for _ in 0..MOST_OVERSHOOTS.min(most - self.steps() - 1) {
            let step = &later.as_ref().unwrap_or(&first).step;
            let Some(trial) = self.newton.try_step(step, 1.0, &mut |_| Ok(true))? else { break };
            let left = self.newton.move_to(trial);
            let start = start.get_or_insert(left);
            self.record()?;
            let now = &self.newton.point;
            if if self.newton.operator.has_energy() {
                now.energy < start.energy
            } else {
                now.norm < start.norm
            } {
                return Ok(None);
            }
            later = Some(self.newton.direction(self.stopping.tolerance() / self.residual())?);
        }
        if let Some(start) = start {
            self.newton.move_to(start);
        }
        Ok(Some(first))
    }

    /// Takes inexact steps until the residual is small or stays put, up to a total of `most`.
    fn descend(&mut self, most: usize) -> Result<Ending> {
        if self.feasible {
            self.residuals.pop();
            self.record()?;
        }
        loop {
            let residual = self.residual();
            if self.feasible && residual <= self.stopping.tolerance() {
                return Ok(Ending::Converged);
            } else if self.steps() >= most {
                return Ok(Ending::IterationLimit);
            } else if !self.feasible {
                let Some(arrived) = self.approach_constraints()? else {
                    return Ok(Ending::Breakdown);
                };
                self.feasible = arrived;
                self.record()?;
                continue;
            }
            let mut direction = self.newton.direction(self.stopping.tolerance() / residual)?;
            if self.newton.may_overshoot() && residual > ROUNDING_FLOOR {
                match self.overshoot(direction, most)? {
                    Some(unused) => direction = unused,
                    None => continue,
                }
            }
            let newton = &mut self.newton;
            let before = newton.point.norm;
            let mut length = newton.search(&direction, &mut |_| Ok(true))?;
            // Where the Hessian vanishes, only the gradient leads on.
            if newton.operator.has_energy()
                && residual > ROUNDING_FLOOR
                && length.is_none_or(|length| length < 1e-3)
            {
                let direction = newton.steepest_descent(false)?;
                length = newton.search(&direction, &mut |_| Ok(true))?.or(length);
            }
            // Rounding lets a few tiny steps pass that bring nothing.
            let is_stuck = residual <= ROUNDING_FLOOR && newton.point.norm > 0.9 * before;
            self.record()?;
            if length.is_none_or(|length| is_stuck && length < 1e-3) {
                let at_floor = self.stopping.tolerance.is_none() && residual <= ROUNDING_FLOOR;
                return Ok(if at_floor { Ending::Converged } else { Ending::Stagnated });
            }
        }
    }

    /// Descends, and where the residual cannot judge the result, lets exact steps do that.
    fn converge(&mut self) -> Result<Ending> {
        let ending = self.descend(self.stopping.max_iterations)?;
        let is_final = !matches!(ending, Ending::Converged | Ending::Stagnated)
            || self.newton.point.norm == 0.0
            || ending == Ending::Converged && self.has_vanished()?;
        if is_final {
            return Ok(ending);
        } else if ending == Ending::Stagnated && !self.may_be_rounding()? {
            // The load may itself be nothing but rounding errors, and the solution with it.
            let is_nothing = self.is_far_below_start()?
                && self.newton.point.norm < USUAL_TOLERANCE * self.first_norm;
            return Ok(if is_nothing { Ending::Converged } else { ending });
        }
        let Some(softness) = self.newton.softness()? else { return Ok(ending) };
        let scales = self.newton.scales(&softness, &self.load_at_rest)?;
        let soft_limit = self.stopping.tolerance().max(self.residual()) * scales.least_force;
        // What holds a small residual up may be rounding, or a load just past what the body bears.
        let is_small = ending == Ending::Converged && self.residual() <= self.stopping.tolerance();
        if is_small && !hides_soft_rows(self.newton.point.norm, soft_limit) {
            return Ok(ending);
        }
        self.refine(&softness)
    }

    /// Whether rounding could be all that holds the residual up. A state that has run away from a
    /// load that nothing bears is left with more than that load, and any step is small beside it.
    fn may_be_rounding(&self) -> Result<bool> {
        let load = self.first_norm.max(self.algebra.norm_now(&self.load_at_rest)?);
        let is_below_load = self.residual() < 0.5 && self.newton.point.norm < 0.5 * load;
        Ok(self.residual() <= ROUNDING_FLOOR || is_below_load)
    }

    /// Takes exact steps until one is small.
    fn refine(&mut self, softness: &Softness) -> Result<Ending> {
        loop {
            let imbalance = self.algebra.queue.duplicate(&self.newton.point.imbalance)?;
            let Some(step) = self.newton.solve_exactly(&imbalance, softness)? else {
                return Ok(Ending::Stagnated);
            };
            let scales = self.newton.scales(softness, &self.load_at_rest)?;
            if softness.relative(self.algebra, &scales, &step)? <= self.stopping.accuracy() {
                if let Some(last) = self.newton.try_step(&step, 1.0, &mut |_| Ok(true))? {
                    self.newton.move_to(last);
                    self.residuals.pop();
                    self.record()?;
                }
                return Ok(if self.may_be_rounding()? {
                    Ending::Converged
                } else {
                    Ending::Stagnated
                });
            } else if self.steps() >= self.stopping.max_iterations {
                return Ok(Ending::IterationLimit);
            }
            if !self.take_exact_step(step, softness, &scales)? {
                return Ok(Ending::Stagnated);
            }
            self.record()?;
        }
    }

    /// A step is good if the energy falls. Where there is none, or rounding hides its fall, it is
    /// good if the next would be shorter, which no scaling of the rows changes (Deuflhard, 2004).
    fn take_exact_step(
        &mut self,
        step: Buffer,
        softness: &Softness,
        scales: &Scales,
    ) -> Result<bool> {
        let (algebra, newton) = (self.algebra, &mut self.newton);
        let slope = -algebra.dot_now(&newton.point.imbalance, &step)?;
        let direction = Direction { step, slope };
        let shows_in_energy = -slope > LEAST_VISIBLE * newton.point.energy.abs();
        if newton.operator.has_energy()
            && shows_in_energy
            && newton.search(&direction, &mut |_| Ok(true))?.is_some()
        {
            return Ok(true);
        }
        let size = softness.relative(algebra, scales, &direction.step)?;
        for length in (0..MAX_EXACT_HALVINGS).map(|k| 0.5f64.powi(k)) {
            let Some(trial) = newton.try_step(&direction.step, length, &mut |_| Ok(true))? else {
                continue;
            };
            let imbalance = algebra.queue.duplicate(&trial.imbalance)?;
            if let Some(next) = newton.solve_exactly(&imbalance, softness)?
                && softness.relative(algebra, scales, &next)? <= (1.0 - 0.5 * length) * size
            {
                newton.move_to(trial);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn check_balance(&mut self) -> Result<f64> {
        let u = self.newton.point.u.clone();
        let (remainder, scale) = (self.newton.imbalance_at(&u)?, self.linearised_load()?);
        let own_load = self.algebra.queue.zeros(u.length(), ElementType::F64)?;
        let at_rest = self.algebra.queue.zeros(u.length(), ElementType::F64)?;
        self.newton.operator.residual(self.algebra, &at_rest, &own_load)?;
        self.load.setup.constrain(ConstraintAction::Condense, &own_load)?;
        let is_finite = self.algebra.norm_now(&own_load)?.is_finite();
        let balance = Balance {
            motions: &self.newton.held,
            algebra: self.algebra,
            load: self.load,
            own_load: is_finite.then_some(&own_load),
            is_symmetric: self.newton.operator.is_symmetric(),
        };
        balance.check(&remainder, &scale)
    }

    /// A motion may be free only nearby, as a constant is under radiation from zero, or a body's fall
    /// until it lands. Follows the imbalance until the form resists it, if it ever does.
    fn slide_to_resistance(&mut self) -> Result<Option<Point>> {
        let (algebra, u) = (self.algebra, self.newton.point.u.clone());
        let imbalance = self.newton.imbalance_at(&u)?;
        let direction = algebra.queue.zeros(u.length(), ElementType::F64)?;
        for (bodies, mode) in self.newton.held.each() {
            let works = bodies.dots(algebra, &mode.shape, &imbalance)?;
            let squares = bodies.dots(algebra, &mode.shape, &mode.shape)?;
            let shares = works.iter().zip(squares).map(|(work, square)| work / square).collect();
            bodies.add(algebra, &mode.null_only(shares, 1.0), &mode.shape, &direction)?;
        }
        let work = algebra.dot_now(&direction, &imbalance)?;
        let unit = (u.length() as f64).sqrt() / algebra.norm_now(&direction)?;
        self.load.setup.constrain(ConstraintAction::DistributeHomogeneous, &direction)?;
        for length in (-40..40).map(|k| unit * 2f64.powi(k)) {
            let Some(trial) = self.newton.try_step(&direction, length, &mut |_| Ok(true))? else {
                break;
            };
            if algebra.dot_now(&direction, &self.newton.imbalance_at(&trial.u)?)? < 0.9 * work {
                return Ok(Some(trial));
            }
        }
        Ok(None)
    }
}
