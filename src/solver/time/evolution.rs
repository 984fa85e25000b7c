//! What a step in time asks of its equation, and the linear and the nonlinear answer.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::{Buffer, ElementType};
use crate::error::{Reason, Result, require};
use crate::form::TIME;
use crate::operator::{Coefficient, Coefficients, Equilibrium, Excitation, Load, Operator, Setup};
use crate::solver::{Ending, Outcome, Problem, Solver, SolverOptions, Stopping};
use crate::space::{Algebra, Array};

/// The coefficients of a nonlinear form whose residual has the term `M rate (u - past)`.
pub const RATE: &str = "_rate";
pub const PAST: &str = "_past";

/// A preconditioner serves on while the matrix's factors stay within this ratio of its own.
const MOST_DRIFT: f64 = 3.0;
const MOST_NEWTON_STEPS: usize = 25;

/// `M rate (u - past) + K (u + factor (u - its past)) = F(time)`, with those of any viscosity.
pub struct StepEquation {
    pub time: f64,
    pub rate: f64,
    pub past: Arc<Buffer>,
    pub viscosity: Option<(f64, Buffer)>,
}

pub trait Evolution {
    fn excitation(&self) -> &Excitation;

    /// Gives the constrained entries of `u` their values at some time.
    fn hold(&self, time: f64, u: &Buffer) -> Result<()> {
        self.excitation().hold_at(time, u)
    }

    /// The guess has been held at the equation's time.
    fn solve(
        &mut self,
        algebra: &Algebra,
        equation: StepEquation,
        guess: &Buffer,
    ) -> Result<(Buffer, Outcome)>;

    /// The share of a solution that may be the error of its solve.
    fn noise(&self) -> f64;

    /// Of the last solve's solution.
    fn equilibrium(&mut self, algebra: &Algebra, u: &Buffer) -> Result<Equilibrium>;
}

/// An operator, and its coefficient that is to be told the time, if it has one.
pub struct Varying {
    pub operator: Arc<Mutex<Operator>>,
    pub time: Option<&'static str>,
}

impl Varying {
    fn set_time(&self, time: f64) -> Result<()> {
        let Some(name) = self.time else { return Ok(()) };
        self.operator.lock().set_coefficients(Coefficients::parameter(name, time))
    }

    fn add(&self, x: &Buffer, y: &Buffer, scale: f64) -> Result<()> {
        self.operator.lock().bind()?.add_terms(x, y, scale)
    }
}

pub struct LinearEvolution {
    setup: Arc<Setup>,
    stiffness: Varying,
    mass: Varying,
    excitation: Excitation,
    /// Of a multiple of each.
    sum: Arc<Mutex<Operator>>,
    /// The factors of the sum's parts in K and in M.
    own_factors: [Vec<f64>; 2],
    options: SolverOptions,
    stopping: Stopping,
    /// With the ratio of the two multiples that its preconditioner was built for, and its
    /// iterations then.
    solver: Option<(Solver, f64, usize)>,
    last: Option<StepEquation>,
}

impl LinearEvolution {
    /// A tolerance in `stopping` is relative to the residual of a step's guess.
    pub fn new(
        [stiffness, mass]: [Varying; 2],
        excitation: Excitation,
        is_second_order: bool,
        options: SolverOptions,
        mut stopping: Stopping,
    ) -> Result<Self> {
        // A vibration remembers its errors, where heat forgets them.
        stopping.tolerance.get_or_insert(if is_second_order { 1e-7 } else { 1e-4 });
        let setup = stiffness.operator.lock().setup().clone();
        let sum = Operator::sum(&setup, &[(1.0, &stiffness.operator), (1.0, &mass.operator)])?;
        let own_factors = [&stiffness, &mass].map(|part| part.operator.lock().factors());
        let sum = Arc::new(Mutex::new(sum));
        Ok(Self {
            setup,
            stiffness,
            mass,
            excitation,
            sum,
            own_factors,
            options,
            stopping,
            solver: None,
            last: None,
        })
    }

    /// Adds `scale` times the forces of the mass and the viscosity.
    fn add_inertia(
        &self,
        algebra: &Algebra,
        equation: &StepEquation,
        u: &Buffer,
        forces: &Buffer,
        scale: f64,
    ) -> Result<()> {
        let change = algebra.queue.zeros(u.length(), ElementType::F64)?;
        algebra.combine(&[(1.0, u), (-1.0, &equation.past)], 0.0, &change)?;
        self.mass.add(&change, forces, scale * equation.rate)?;
        if let Some((factor, past)) = &equation.viscosity {
            algebra.combine(&[(1.0, u), (-1.0, past)], 0.0, &change)?;
            self.stiffness.add(&change, forces, scale * factor)?;
        }
        Ok(())
    }
}

impl Evolution for LinearEvolution {
    fn excitation(&self) -> &Excitation {
        &self.excitation
    }

    fn solve(
        &mut self,
        algebra: &Algebra,
        equation: StepEquation,
        guess: &Buffer,
    ) -> Result<(Buffer, Outcome)> {
        [&self.stiffness, &self.mass]
            .into_iter()
            .try_for_each(|part| part.set_time(equation.time))?;
        let residual =
            algebra.queue.duplicate(&*self.excitation.forces_at(algebra, equation.time)?)?;
        self.stiffness.add(guess, &residual, -1.0)?;
        self.add_inertia(algebra, &equation, guess, &residual, -1.0)?;

        // The sum is divided by the multiple of K, so that one number tells how far it has drifted.
        let of_stiffness = 1.0 + equation.viscosity.as_ref().map_or(0.0, |viscosity| viscosity.0);
        let ratio = equation.rate / of_stiffness;
        let of_mass = self.own_factors[1].iter().map(|own| ratio * own);
        self.sum
            .lock()
            .set_factors(&self.own_factors[0].iter().copied().chain(of_mass).collect::<Vec<_>>());
        let (solver, built_for, first_iterations) = match &mut self.solver {
            Some(built) => built,
            none => none.insert((Solver::new(self.sum.clone(), self.options, algebra)?, ratio, 0)),
        };
        let mut sum = self.sum.lock();
        sum.bind()?;
        let is_near = (1.0 / MOST_DRIFT..=MOST_DRIFT).contains(&(ratio / *built_for));
        if !(is_near && solver.keep_preconditioner_for(&sum)) {
            (*built_for, *first_iterations) = (ratio, 0);
        }
        let load = Load::of_vector(&self.setup, None);
        let start = algebra.queue.zeros(guess.length(), ElementType::F64)?;
        let problem = Problem {
            load: &load,
            start,
            homogeneous: true,
            stopping: self.stopping,
            progress: &|_, _| (),
        };
        let outcome = solver.solve_for(&sum.bound(), algebra, residual, &problem)?;
        if *first_iterations == 0 {
            *first_iterations = outcome.residuals.len();
        } else if outcome.residuals.len() > 2 * *first_iterations + 2
            || outcome.ending != Ending::Converged
        {
            *built_for = f64::INFINITY;
        }
        let u = problem.start;
        algebra.combine(&[(1.0, guess), (of_stiffness.recip(), &u)], 0.0, &u)?;
        self.last = Some(equation);
        Ok((u, outcome))
    }

    fn noise(&self) -> f64 {
        1e-11
    }

    fn equilibrium(&mut self, algebra: &Algebra, u: &Buffer) -> Result<Equilibrium> {
        let inertia = algebra.queue.zeros(u.length(), ElementType::F64)?;
        self.last
            .iter()
            .try_for_each(|equation| self.add_inertia(algebra, equation, u, &inertia, 1.0))?;
        self.stiffness.operator.lock().equilibrium(
            algebra,
            u,
            (&mut self.excitation.load, 1.0),
            Some(&inertia),
        )
    }
}

/// Its operator has the time, [`RATE`] and [`PAST`] among its coefficients.
pub struct NonlinearEvolution {
    setup: Arc<Setup>,
    solver: Solver,
    excitation: Excitation,
    stopping: Stopping,
}

impl NonlinearEvolution {
    pub fn new(mut solver: Solver, excitation: Excitation, stopping: Stopping) -> Self {
        let setup = solver.operator.lock().setup().clone();
        solver.lasting_effort = Some(None);
        let max_iterations = stopping.max_iterations.min(MOST_NEWTON_STEPS);
        Self { setup, solver, excitation, stopping: Stopping { max_iterations, ..stopping } }
    }
}

impl Evolution for NonlinearEvolution {
    fn excitation(&self) -> &Excitation {
        &self.excitation
    }

    fn solve(
        &mut self,
        algebra: &Algebra,
        equation: StepEquation,
        guess: &Buffer,
    ) -> Result<(Buffer, Outcome)> {
        let StepEquation { time, rate, past, viscosity } = equation;
        require!(viscosity.is_none(), "a nonlinear form has no one stiffness to damp by");
        let shared = self.solver.operator.clone();
        let mut operator = shared.lock();
        let past = Coefficient::field(self.setup.layout.components, Array::new(past));
        operator.set_coefficients(
            Coefficients::parameter(TIME, time).with_number(RATE, rate).with(PAST, past),
        )?;
        let load = Load::of_vector(&self.setup, Some(self.excitation.forces_at(algebra, time)?));
        let start = algebra.queue.duplicate(guess)?;
        let problem = Problem {
            load: &load,
            start,
            homogeneous: false,
            stopping: self.stopping,
            progress: &|_, _| (),
        };
        match self.solver.solve(&mut operator, algebra, problem) {
            Ok((u, outcome)) => Ok((algebra.queue.duplicate(&u)?, outcome)),
            // The guess may have left the form's domain, which that of a shorter step does not.
            Err(error) if error.reason() == Some(Reason::NotFinite) => {
                Ok((algebra.queue.duplicate(guess)?, Outcome::new(Ending::Breakdown, vec![1.0], 0)))
            }
            Err(error) => Err(error),
        }
    }

    fn noise(&self) -> f64 {
        10.0 * self.stopping.tolerance()
    }

    fn equilibrium(&mut self, algebra: &Algebra, u: &Buffer) -> Result<Equilibrium> {
        self.solver.operator.lock().equilibrium(algebra, u, (&mut self.excitation.load, 1.0), None)
    }
}
