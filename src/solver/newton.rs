//! Newton's method with inexact Krylov solves and a line search, for `C^T (R(u) - F) = 0`.
//!
//! For an energy, CG stops where it meets negative curvature. What it has by then still leads
//! downhill, so an indefinite Hessian is safe.

use std::sync::Arc;

use super::monitor::{ROUNDING_FLOOR, USUAL_TOLERANCE};
use super::preconditioner::Preconditioner;
use super::{Ending, Outcome, Progress, Solver, Stopping};
use crate::backend::{Buffer, ElementType};
use crate::error::{Result, require};
use crate::operator::{Algebra, Array, ConstraintAction, Operator};

const MAX_KRYLOV_ITERATIONS: usize = 2000;
const MAX_HALVINGS: usize = 40;
/// The share of the promised decrease that a step must bring (Armijo, 1966).
const SUFFICIENT: f64 = 1e-4;

/// What is known of one `u`.
pub(super) struct Point {
    u: Arc<Buffer>,
    /// `C^T (F - R(u))`, and its norm.
    imbalance: Buffer,
    pub norm: f64,
    /// Less the load's work. Zero for a form that has none.
    pub energy: f64,
}

pub(super) struct Direction {
    step: Buffer,
    /// The energy's derivative along it.
    pub slope: f64,
}

/// Says whether the line search may go to a `u`.
pub(super) type Admissible<'a> = &'a mut dyn FnMut(&Buffer) -> Result<bool>;

pub(super) struct Newton<'a> {
    solver: &'a mut Solver,
    pub operator: &'a mut Operator,
    algebra: &'a Algebra,
    load: Option<&'a Buffer>,
    /// The operator's state, which holds the present `u`.
    state: &'a Arc<Array>,
    pub point: Point,
    previous_norm: f64,
    /// Krylov iterations per digit: just after the preconditioner was built, and lately.
    effort: Option<[f64; 2]>,
    pub fine_applies: usize,
    /// Whether the last Krylov solve met negative curvature.
    pub is_indefinite: bool,
}

fn measure(
    operator: &mut Operator,
    algebra: &Algebra,
    load: Option<&Buffer>,
    u: Arc<Buffer>,
) -> Result<Point> {
    let (queue, mut energy) = (&algebra.queue, 0.0);
    let imbalance = queue.zeros(u.length(), ElementType::F64)?;
    operator.residual(algebra, &u, &imbalance)?;
    let terms: Vec<_> =
        load.map(|load| (1.0, load)).into_iter().chain([(-1.0, &imbalance)]).collect();
    algebra.combine(&terms, 0.0, &imbalance)?;
    operator.setup().constrain(ConstraintAction::Condense, &imbalance)?;
    if operator.has_energy() {
        let stored = queue.zeros(1, ElementType::F64)?;
        operator.energy(algebra, &u, &stored)?;
        let work = load.map_or(Ok(0.0), |load| algebra.dot_now(load, &u))?;
        energy = queue.download::<f64>(&stored)?[0] - work;
    }
    Ok(Point { norm: algebra.norm_now(&imbalance)?, imbalance, energy, u })
}

impl Point {
    pub fn is_finite(&self) -> bool {
        (self.norm + self.energy).is_finite()
    }
}

impl<'a> Newton<'a> {
    pub fn new(
        solver: &'a mut Solver,
        (operator, state): (&'a mut Operator, &'a Arc<Array>),
        algebra: &'a Algebra,
        load: Option<&'a Buffer>,
    ) -> Result<Self> {
        let point = measure(operator, algebra, load, state.read())?;
        Ok(Self {
            solver,
            operator,
            algebra,
            load,
            state,
            point,
            previous_norm: 0.0,
            effort: None,
            fine_applies: 0,
            is_indefinite: false,
        })
    }

    /// For after the operator has changed.
    pub fn measure_again(&mut self) -> Result<()> {
        self.point = measure(self.operator, self.algebra, self.load, self.state.read())?;
        self.previous_norm = 0.0;
        Ok(())
    }

    pub fn direction(&mut self) -> Result<Direction> {
        // As accurate as the last step's progress shows the linear model to be (Eisenstat and
        // Walker, 1996).
        let tolerance = (0.9 * (self.point.norm / self.previous_norm).powi(2)).clamp(1e-4, 0.1);
        let imbalance = self.algebra.queue.duplicate(&self.point.imbalance)?;
        let step =
            self.solve_linear(&imbalance, if tolerance.is_nan() { 0.1 } else { tolerance })?;
        let slope = -self.algebra.dot_now(&self.point.imbalance, &step)?;
        if self.operator.has_energy() && (slope >= 0.0 || slope.is_nan()) {
            return self.steepest_descent(true);
        }
        self.operator.setup().constrain(ConstraintAction::DistributeHomogeneous, &step)?;
        Ok(Direction { step, slope })
    }

    /// The gradient, with or without Jacobi's weights, as far as the curvature along it suggests.
    fn steepest_descent(&mut self, is_jacobi: bool) -> Result<Direction> {
        let (algebra, imbalance, operator) =
            (self.algebra, &self.point.imbalance, self.operator.bind()?);
        let [step, product] =
            [(); 2].map(|()| algebra.queue.zeros(imbalance.length(), ElementType::F64));
        let (step, product) = (step?, product?);
        Preconditioner::diagonal(&operator, is_jacobi, algebra)?
            .apply(algebra, imbalance, &step)?;
        operator.add_free(&step, &product, 1.0)?;
        let descent = algebra.dot_now(imbalance, &step)?;
        let length = descent / algebra.dot_now(&step, &product)?.abs();
        let length = if length.is_finite() { length } else { 1.0 };
        algebra.combine(&[(length, &step)], 0.0, &step)?;
        operator.operator.setup().constrain(ConstraintAction::DistributeHomogeneous, &step)?;
        Ok(Direction { step, slope: -length * descent })
    }

    /// Changes `b`.
    fn solve_linear(&mut self, b: &Buffer, tolerance: f64) -> Result<Buffer> {
        let bound = self.operator.bind()?;
        // A cycle costs many iterations to build, so it is kept while it serves.
        let serves = self.effort.is_some_and(|[fresh, lately]| lately <= 2.0 * fresh + 1.0);
        match &mut self.solver.prepared {
            Some((generation, Preconditioner::Cycle(_), _)) if serves => {
                *generation = bound.operator.generation()
            }
            _ => self.effort = None,
        }
        let x = self.algebra.queue.zeros(b.length(), ElementType::F64)?;
        let stopping =
            Stopping { tolerance: Some(tolerance), max_iterations: MAX_KRYLOV_ITERATIONS };
        let outcome = self.solver.solve(&bound, self.algebra, (b, &x), stopping, &|_, _| ())?;
        let effort = outcome.residuals.len() as f64 / -tolerance.log10();
        self.effort = Some([self.effort.map_or(effort, |[fresh, _]| fresh), effort]);
        self.effort.take_if(|_| outcome.ending != Ending::Converged);
        self.is_indefinite = outcome.ending == Ending::Indefinite;
        self.fine_applies += outcome.fine_applies;
        Ok(x)
    }

    fn try_step(
        &mut self,
        step: &Buffer,
        length: f64,
        admissible: Admissible,
    ) -> Result<Option<Point>> {
        self.algebra.queue.check_wanted()?;
        let u = self.algebra.queue.zeros(step.length(), ElementType::F64)?;
        self.algebra.combine(&[(1.0, &self.point.u), (length, step)], 0.0, &u)?;
        if !admissible(&u)? {
            return Ok(None);
        }
        Ok(Some(measure(self.operator, self.algebra, self.load, u.into())?)
            .filter(Point::is_finite))
    }

    /// Moves along a direction, and returns the length of the step if one was good enough.
    pub fn search(&mut self, direction: &Direction, admissible: Admissible) -> Result<Option<f64>> {
        let (&Direction { ref step, slope }, has_energy) = (direction, self.operator.has_energy());
        for mut length in (0..MAX_HALVINGS).map(|k| 0.5f64.powi(k as i32)) {
            let Some(mut trial) = self.try_step(step, length, admissible)? else { continue };
            let final_slope = -self.algebra.dot_now(&trial.imbalance, step)?;
            let is_good = if has_energy {
                // Near the end rounding hides the energy's fall, which the slopes still show.
                trial.energy < self.point.energy + SUFFICIENT * length * slope
                    || trial.norm < 0.5 * self.point.norm && slope + final_slope < 0.0
            } else {
                trial.norm < (1.0 - SUFFICIENT * length) * self.point.norm
            };
            if !is_good {
                continue;
            }
            // A step that ends on a steep slope, as one away from a barrier does, may go further.
            while has_energy
                && (1.0..1000.0).contains(&length)
                && final_slope < 0.25 * slope
                && let Some(further) = self.try_step(step, 2.0 * length, admissible)?
                && further.energy < trial.energy
            {
                (trial, length) = (further, 2.0 * length);
            }
            self.move_to(trial);
            return Ok(Some(length));
        }
        Ok(None)
    }

    fn move_to(&mut self, point: Point) {
        self.state.replace(point.u.clone());
        self.previous_norm = std::mem::replace(&mut self.point, point).norm;
    }

    /// The step from `u` to `goal` once that meets the constraints, and the imbalance that the
    /// linear model gives there.
    fn model_at(&mut self, goal: Buffer, constrain: ConstraintAction) -> Result<(Buffer, Buffer)> {
        let (algebra, setup, step) = (self.algebra, self.operator.setup().clone(), goal);
        setup.constrain(constrain, &step)?;
        algebra.combine(&[(1.0, &step), (-1.0, &self.point.u)], 0.0, &step)?;
        let b = algebra.queue.duplicate(&self.point.imbalance)?;
        if algebra.norm_now(&step)? > 0.0 {
            self.operator.bind()?.add_terms(&step, &b, -1.0)?;
            setup.constrain(ConstraintAction::Condense, &b)?;
        }
        Ok((step, b))
    }

    /// What `u` lacks to meet the constraints, and the right-hand side of the step that adds it.
    fn shortfall(&mut self, constrain: ConstraintAction) -> Result<Option<(Buffer, Buffer)>> {
        let (gap, b) = self.model_at(self.algebra.queue.duplicate(&self.point.u)?, constrain)?;
        Ok((self.algebra.norm_now(&gap)? > 0.0).then_some((gap, b)))
    }

    /// The norm of the right-hand side of the problem linearised at `u`. That of any other state
    /// could be so large that every residual looked small beside it.
    fn load_norm(&mut self, constrain: ConstraintAction) -> Result<f64> {
        let zeros = self.algebra.queue.zeros(self.point.u.length(), ElementType::F64)?;
        self.algebra.norm_now(&self.model_at(zeros, constrain)?.1)
    }

    /// Moves the interior along with the constrained entries, since moving those alone could turn
    /// the cells beside them inside out. Returns whether `u` now meets the constraints, if it moved.
    fn approach_constraints(&mut self, constrain: ConstraintAction) -> Result<Option<bool>> {
        let Some((gap, b)) = self.shortfall(constrain)? else { return Ok(Some(true)) };
        if !self.algebra.norm_now(&b)?.is_finite() {
            return Ok(None);
        }
        let (step, setup) = (self.solve_linear(&b, 1e-6)?, self.operator.setup().clone());
        setup.constrain(ConstraintAction::DistributeHomogeneous, &step)?;
        self.algebra.combine(&[(1.0, &step), (1.0, &gap)], 0.0, &step)?;
        for length in (0..MAX_HALVINGS).map(|k| 0.5f64.powi(k as i32)) {
            let mut finish = |u: &Buffer| {
                if length == 1.0 { setup.constrain(constrain, u).map(|()| true) } else { Ok(true) }
            };
            if let Some(trial) = self.try_step(&step, length, &mut finish)? {
                self.move_to(trial);
                return Ok(Some(length == 1.0));
            }
        }
        Ok(None)
    }

    fn solve(
        &mut self,
        constrain: ConstraintAction,
        stopping: Stopping,
        progress: Progress,
    ) -> Result<(Ending, Vec<f64>)> {
        require!(self.point.is_finite(), "the form is not finite at the start; give another");
        let shortfall = self.shortfall(constrain)?;
        let first =
            shortfall.as_ref().map_or(Ok(self.point.norm), |(_, b)| self.algebra.norm_now(b))?;
        let (mut feasible, first_size) =
            (shortfall.is_none(), self.algebra.norm_now(&self.point.u)?);
        drop(shortfall);
        let relative = |newton: &mut Self, norm: f64| {
            // Where the solution is zero so is the right-hand side, and only the start gives a scale.
            let has_vanished =
                newton.algebra.norm_now(&newton.point.u)? < USUAL_TOLERANCE * first_size;
            let scale = Some(newton.load_norm(constrain)?)
                .filter(|scale| scale.is_normal() && !has_vanished);
            Ok::<_, crate::Error>(norm / scale.unwrap_or(first.max(f64::MIN_POSITIVE)))
        };
        let mut residuals = vec![relative(self, first)?];
        let ending = loop {
            let (done, residual) = (residuals.len() - 1, residuals[residuals.len() - 1]);
            progress(done, residual);
            if feasible && residual <= stopping.tolerance.unwrap_or(USUAL_TOLERANCE) {
                break Ending::Converged;
            } else if done >= stopping.max_iterations {
                break Ending::IterationLimit;
            }
            if feasible {
                let (direction, before) = (self.direction()?, self.point.norm);
                let mut length = self.search(&direction, &mut |_| Ok(true))?;
                // Where the Hessian vanishes, as the p-Laplacian's does at zero, only the gradient leads on.
                if self.operator.has_energy()
                    && residual > ROUNDING_FLOOR
                    && length.is_none_or(|length| length < 1e-3)
                {
                    let direction = self.steepest_descent(false)?;
                    length = self.search(&direction, &mut |_| Ok(true))?.or(length);
                }
                // Rounding lets a few tiny steps pass that bring nothing.
                let is_stuck = residual <= ROUNDING_FLOOR && self.point.norm > 0.9 * before;
                if length.is_none_or(|length| is_stuck && length < 1e-3) {
                    let at_floor = stopping.tolerance.is_none() && residual <= ROUNDING_FLOOR;
                    residuals.push(relative(self, self.point.norm)?);
                    break if at_floor { Ending::Converged } else { Ending::Stagnated };
                }
            } else {
                let Some(arrived) = self.approach_constraints(constrain)? else {
                    break Ending::Breakdown;
                };
                feasible = arrived;
            }
            residuals.push(relative(self, self.point.norm)?);
        };
        Ok((ending, residuals))
    }
}

impl Solver {
    /// Returns `u`. `constrain` is one of the two ways to distribute.
    pub fn solve_nonlinear(
        &mut self,
        operator: &mut Operator,
        algebra: &Algebra,
        (load, start): (&Buffer, Option<Buffer>),
        constrain: ConstraintAction,
        (stopping, progress): (Stopping, Progress),
    ) -> Result<(Arc<Buffer>, Outcome)> {
        require!(algebra.norm_now(load)?.is_finite(), "the right-hand side is not finite");
        let state = Array::new(
            start.map_or_else(|| algebra.queue.zeros(load.length(), ElementType::F64), Ok)?,
        );
        let outcome = operator.with_state(&state, |operator| {
            let mut newton = Newton::new(self, (operator, &state), algebra, Some(load))?;
            let (ending, residuals) = newton.solve(constrain, stopping, progress)?;
            Ok(Outcome { ending, residuals, fine_applies: newton.fine_applies })
        })?;
        Ok((state.read(), outcome))
    }
}
