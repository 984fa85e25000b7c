//! Newton's steps, with inexact Krylov solves and a line search.
//!
//! For an energy, CG stops where it meets negative curvature. What it has by then still leads
//! downhill, so an indefinite Hessian is safe.

use std::sync::Arc;

use super::choices::Choices;
use super::interface::Preconditioner;
use super::jacobi::Diagonal;
use super::krylov::Preconditioners;
use super::linear::{Solver, Survey};
use super::motions::FreeMotions;
use super::passes::Passes;
use super::scales::{Scales, Softness};
use super::stopping::{Ending, Stopping};
use super::system::System;
use crate::backend::{Buffer, ElementType};
use crate::error::Result;
use crate::operator::Operator;
use crate::space::{Algebra, Array, ConstraintAction};

const MAX_KRYLOV_ITERATIONS: usize = 2000;
pub(super) const MAX_HALVINGS: i32 = 40;
/// The share of the promised decrease that a step must bring (Armijo, 1966).
const SUFFICIENT: f64 = 1e-4;

/// What is known of one `u`.
pub(super) struct Point {
    pub u: Arc<Buffer>,
    /// `C^T (F - R(u))` less what pushes along held motions, and its norm.
    pub imbalance: Buffer,
    pub norm: f64,
    /// Less the load's work. Zero for a form that has none.
    pub energy: f64,
}

pub(super) struct Direction {
    pub step: Buffer,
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
    /// Steps have no part in these.
    pub held: FreeMotions,
    previous_norm: f64,
    /// Krylov iterations per digit: just after the preconditioner was built, and lately.
    effort: Option<[f64; 2]>,
    pub fine_applies: usize,
    pub choices: Choices,
    /// Whether the last Krylov solve met negative curvature.
    pub is_indefinite: bool,
}

fn imbalance_at(
    operator: &mut Operator,
    algebra: &Algebra,
    load: Option<&Buffer>,
    u: &Buffer,
) -> Result<Buffer> {
    let imbalance = algebra.queue.zeros(u.length(), ElementType::F64)?;
    operator.residual(algebra, u, &imbalance)?;
    let terms: Vec<_> =
        load.map(|load| (1.0, load)).into_iter().chain([(-1.0, &imbalance)]).collect();
    algebra.combine(&terms, 0.0, &imbalance)?;
    operator.setup().constrain(ConstraintAction::Condense, &imbalance).map(|()| imbalance)
}

fn measure(
    operator: &mut Operator,
    algebra: &Algebra,
    load: Option<&Buffer>,
    held: &FreeMotions,
    u: Arc<Buffer>,
) -> Result<Point> {
    let (queue, mut energy) = (&algebra.queue, 0.0);
    let imbalance = imbalance_at(operator, algebra, load, &u)?;
    held.remove_from_load(algebra, &imbalance)?;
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
        let held = FreeMotions::default();
        let point = measure(operator, algebra, load, &held, state.read())?;
        Ok(Self {
            effort: solver.lasting_effort.flatten(),
            solver,
            operator,
            algebra,
            load,
            state,
            point,
            held,
            previous_norm: 0.0,
            fine_applies: 0,
            choices: Choices::default(),
            is_indefinite: false,
        })
    }

    /// For after the operator has changed.
    pub fn measure_again(&mut self) -> Result<()> {
        self.point =
            measure(self.operator, self.algebra, self.load, &self.held, self.state.read())?;
        self.previous_norm = 0.0;
        Ok(())
    }

    /// `C^T (F - R(u))`, with nothing taken out.
    pub fn imbalance_at(&mut self, u: &Buffer) -> Result<Buffer> {
        imbalance_at(self.operator, self.algebra, self.load, u)
    }

    /// Of the derivative at the present `u`. Likewise `softness`.
    pub fn survey(&mut self) -> Result<Survey> {
        self.solver.survey(&self.operator.bind()?, self.algebra)
    }

    pub fn softness(&mut self) -> Result<Option<Softness>> {
        self.solver.softness(&self.operator.bind()?, self.algebra)
    }

    /// Those of the present `u`, under a load.
    pub fn scales(&mut self, softness: &Softness, load: &Buffer) -> Result<Scales> {
        let size = self.algebra.norm_now(&self.point.u)?;
        softness.scales(&self.operator.bind()?, self.algebra, load, (&self.point.u, size))
    }

    pub fn hold(&mut self, motions: FreeMotions) -> Result<()> {
        let before = std::mem::replace(&mut self.held, motions);
        if before.null_dimension() + self.held.null_dimension() > 0 {
            self.effort = None;
            self.measure_again()?;
        }
        Ok(())
    }

    /// `enough` is the share of the present imbalance that would end the iteration, or zero.
    pub fn direction(&mut self, enough: f64) -> Result<Direction> {
        // As accurate as the last step's progress shows the linear model to be (Eisenstat and
        // Walker, 1996).
        let tolerance = (0.9 * (self.point.norm / self.previous_norm).powi(2))
            .clamp((0.1 * enough).clamp(1e-4, 0.1), 0.1);
        let imbalance = self.algebra.queue.duplicate(&self.point.imbalance)?;
        let step =
            self.solve_roughly(&imbalance, if tolerance.is_nan() { 0.1 } else { tolerance })?;
        let slope = -self.algebra.dot_now(&self.point.imbalance, &step)?;
        if self.operator.has_energy() && (slope >= 0.0 || slope.is_nan()) {
            return self.steepest_descent(true);
        }
        self.operator.setup().constrain(ConstraintAction::DistributeHomogeneous, &step)?;
        Ok(Direction { step, slope })
    }

    /// The gradient, with or without Jacobi's weights, as far as the curvature along it suggests.
    pub fn steepest_descent(&mut self, is_jacobi: bool) -> Result<Direction> {
        let (algebra, imbalance, operator) =
            (self.algebra, &self.point.imbalance, self.operator.bind()?);
        let [step, product] =
            [(); 2].map(|()| algebra.queue.zeros(imbalance.length(), ElementType::F64));
        let (step, product) = (step?, product?);
        let weights = if is_jacobi {
            Diagonal::jacobi(&operator, algebra)?
        } else {
            Diagonal::identity(operator.operator.setup(), algebra)?
        };
        weights.apply(algebra, imbalance, 1.0, &step)?;
        self.held.remove_from_solution(algebra, &step)?;
        operator.add_free(&step, &product, 1.0)?;
        let descent = algebra.dot_now(imbalance, &step)?;
        let length = descent / algebra.dot_now(&step, &product)?.abs();
        let length = if length.is_finite() { length } else { 1.0 };
        algebra.combine(&[(length, &step)], 0.0, &step)?;
        operator.operator.setup().constrain(ConstraintAction::DistributeHomogeneous, &step)?;
        Ok(Direction { step, slope: -length * descent })
    }

    /// Solves with the derivative, by the plain residual alone. Changes `b`.
    pub fn solve_roughly(&mut self, b: &Buffer, tolerance: f64) -> Result<Buffer> {
        Ok(self.solve_linear(b, Some(tolerance), None)?.0)
    }

    /// A step that is right in the softest rows too, with its constraints distributed, if the
    /// method finds one. Changes `b`.
    pub fn solve_exactly(&mut self, b: &Buffer, softness: &Softness) -> Result<Option<Buffer>> {
        let (step, ending) = self.solve_linear(b, None, Some(softness))?;
        self.operator.setup().constrain(ConstraintAction::DistributeHomogeneous, &step)?;
        Ok((ending == Ending::Converged).then_some(step))
    }

    fn solve_linear(
        &mut self,
        b: &Buffer,
        tolerance: Option<f64>,
        softness: Option<&Softness>,
    ) -> Result<(Buffer, Ending)> {
        let bound = self.operator.bind()?;
        // A cycle costs many iterations to build, so it is kept while it serves.
        let serves = self.effort.is_some_and(|[fresh, lately]| lately <= 2.0 * fresh + 1.0);
        match &mut self.solver.prepared {
            Some(old) if serves && old.preconditioners[0].as_diagonal().is_none() => {
                old.generation = bound.operator.generation()
            }
            _ => self.effort = None,
        }
        let (method, algebra) = (self.solver.method, self.algebra);
        let preconditioners =
            Preconditioners::new(&self.solver.prepare(&bound, algebra)?.preconditioners);
        let stopping = Stopping { tolerance, max_iterations: MAX_KRYLOV_ITERATIONS };
        let system = System::new(&bound, &self.held);
        let x = algebra.queue.zeros(b.length(), ElementType::F64)?;
        let outcome = Passes {
            likely_iterations: 0,
            system,
            preconditioners,
            algebra,
            method,
            stopping,
            softness,
            progress: &|_, _| (),
        }
        .solve(b, &x)?;
        let effort = outcome.residuals.len() as f64 / -stopping.tolerance().log10();
        self.effort = Some([self.effort.map_or(effort, |[fresh, _]| fresh), effort]);
        self.effort.take_if(|_| outcome.ending != Ending::Converged);
        self.solver.lasting_effort = self.solver.lasting_effort.map(|_| self.effort);
        self.is_indefinite = outcome.ending == Ending::Indefinite;
        self.fine_applies += outcome.fine_applies;
        self.choices = outcome.choices;
        Ok((x, outcome.ending))
    }

    pub fn try_step(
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
        Ok(Some(measure(self.operator, self.algebra, self.load, &self.held, u.into())?)
            .filter(Point::is_finite))
    }

    /// Moves along a direction, and returns the length of the step if one was good enough.
    pub fn search(&mut self, direction: &Direction, admissible: Admissible) -> Result<Option<f64>> {
        let (&Direction { ref step, slope }, has_energy) = (direction, self.operator.has_energy());
        for mut length in (0..MAX_HALVINGS).map(|k| 0.5f64.powi(k)) {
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

    /// Returns the point that it leaves.
    pub fn move_to(&mut self, point: Point) -> Point {
        self.state.replace(point.u.clone());
        self.previous_norm = self.point.norm;
        std::mem::replace(&mut self.point, point)
    }

    pub fn may_overshoot(&self) -> bool {
        self.solver.may_overshoot
    }

    /// The step from `u` to `goal` once that meets the constraints, and the imbalance that the
    /// linear model gives there.
    pub fn model_at(
        &mut self,
        goal: Buffer,
        constrain: ConstraintAction,
    ) -> Result<(Buffer, Buffer)> {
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
}
