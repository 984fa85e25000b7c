//! Mesh optimisation: untangling, and then Newton's method among valid meshes.

use std::sync::Arc;

use parking_lot::Mutex;

use super::guard::{self, Guard, dense_rule};
use super::newton::Newton;
use super::{Ending, Method, Preconditioning, Solver, SolverOptions};
use crate::backend::{Buffer, ElementType};
use crate::error::{Result, invalid, require};
use crate::form::{MeshQuality, Metric, Target};
use crate::operator::*;

/// The tolerance of a stage that is not the last.
const LOOSE: f64 = 1e-5;

pub struct OptimizeOptions {
    pub objective: Objective,
    pub freedom: Freedom,
    pub penalty: f64,
    pub tolerance: f64,
    pub max_iterations: usize,
}

/// Where an optimisation stands.
#[derive(Clone, Default)]
pub struct Optimization {
    pub ending: Option<Ending>,
    pub iterations: usize,
    pub untangling_iterations: usize,
    pub initial_energy: f64,
    pub energy: f64,
    /// The gradient's norm, relative to the first.
    pub residual: f64,
    /// At the quadrature points.
    pub least_determinant: f64,
    pub hessian_applies: usize,
}

struct Optimizer<'a> {
    setup: Arc<Setup>,
    algebra: &'a Algebra,
    options: &'a OptimizeOptions,
    /// The positions less `origin`, so that a distant mesh loses no digits.
    state: Arc<Array>,
    origin: Vec<f64>,
    mean_volume: f64,
    at_points: Determinants,
    validity: Validity,
    status: Optimization,
    progress: &'a dyn Fn(&Optimization),
}

/// Returns the new positions, among which those that may not move keep their bits.
pub fn optimize(
    given: &Setup,
    algebra: &Algebra,
    mut positions: Vec<f64>,
    options: &OptimizeOptions,
    progress: &dyn Fn(&Optimization),
) -> Result<(Vec<f64>, Optimization)> {
    let (setup, queue) = (given.for_moving(&positions, &options.freedom)?, &algebra.queue);
    let layout = setup.layout;
    let origin: Vec<_> = (0..setup.dim).map(|d| positions[layout.entry(0, d) as usize]).collect();
    let relative = positions.iter().zip(0..).map(|(x, entry)| x - origin[layout.component(entry)]);
    let relative: Vec<_> = relative.collect();
    let start = Arc::new(queue.upload(&relative)?);
    let mut optimizer = Optimizer {
        mean_volume: Determinants::volume(&setup, algebra, &start)? / setup.n_cells() as f64,
        validity: Validity::new(&setup)?,
        at_points: Determinants::new(&setup, None)?,
        state: Array::new(start.clone()),
        status: Optimization::default(),
        setup,
        algebra,
        options,
        origin,
        progress,
    };
    require!(optimizer.mean_volume.is_normal(), "the cells have no volume");
    optimizer.untangle()?;
    optimizer.improve(start)?;
    let moved = queue.download::<f64>(&optimizer.state.read())?;
    for ((x, before), after) in positions.iter_mut().zip(relative).zip(moved) {
        if after != before {
            *x += after - before;
        }
    }
    Ok((positions, optimizer.status))
}

impl Optimizer<'_> {
    fn solver(&self, operator: Operator) -> Result<Solver> {
        let options = SolverOptions {
            method: Some(Method::Cg),
            preconditioning: Some(Preconditioning::Jacobi),
            smoothing_degree: None,
        };
        Solver::new(Arc::new(Mutex::new(operator)), options, self.algebra)
    }

    /// The method of centres (Huard, 1967): minimise a metric whose barrier t0 lies below every
    /// determinant, raise t0 towards the least of them, and so on.
    fn untangle(&mut self) -> Result<()> {
        const STEPS_PER_STAGE: usize = 8;
        let mut invalid = self.validity.invalid_cells(&self.state.read())?;
        if invalid.is_empty() {
            return Ok(());
        }
        let (algebra, state, volume) = (self.algebra, self.state.clone(), self.mean_volume);
        let dense = self.setup.with_rule(dense_rule(&self.setup))?;
        let mut determinants = Determinants::new(&dense, None)?;
        let mut least = determinants.least(algebra, &state.read())? / volume;
        let mut t0 = least - least.abs().max(1e-3);
        let mut coefficients = Coefficients::parameter("t0", t0);
        coefficients.reserve("target", Coefficient::parameter(&[volume]))?;
        let form = MeshQuality::new(Metric::find(dense.dim, "untangle")?, Target::Volume);
        let mut solver = self.solver(Operator::of_mesh(&dense, form, coefficients, &state)?)?;
        let shared = solver.operator.clone();
        let mut operator = shared.lock();
        let mut newton = Newton::new(&mut solver, (&mut operator, &state), algebra, None)?;
        // Where the fixed nodes allow no valid mesh, t0 closes in on a determinant that cannot rise.
        while least - t0 > 1e-6 * least.abs() + 1e-14
            && self.status.iterations < self.options.max_iterations
        {
            for _ in 0..STEPS_PER_STAGE.min(self.options.max_iterations - self.status.iterations) {
                let direction = newton.direction()?;
                let mut above_barrier =
                    |u: &Buffer| Ok(determinants.least(algebra, u)? / volume > t0);
                let moved = newton.search(&direction, &mut above_barrier)?.is_some();
                self.status.untangling_iterations += 1;
                self.report(newton.fine_applies)?;
                invalid = self.validity.invalid_cells(&state.read())?;
                if invalid.is_empty() {
                    return Ok(());
                } else if !moved || -direction.slope < 1e-4 * newton.point.energy {
                    break;
                }
            }
            least = determinants.least(algebra, &state.read())? / volume;
            t0 += 0.7 * (least - t0);
            newton.operator.set_coefficients(Coefficients::parameter("t0", t0))?;
            newton.measure_again()?;
        }
        let cause = match self.status.iterations < self.options.max_iterations {
            true => "The fixed nodes may allow no valid mesh",
            false => "It reached max_iterations",
        };
        Err(invalid!(
            "the mesh could not be untangled. {cause}. Inverted cells: {}, such as {:?} (counted from 0)",
            invalid.len(),
            &invalid[..invalid.len().min(20)]
        ))
    }

    fn report(&mut self, hessian_applies: usize) -> Result<()> {
        self.status.iterations += 1;
        self.status.hessian_applies = hessian_applies;
        self.status.least_determinant = self.at_points.least(self.algebra, &self.state.read())?;
        (self.progress)(&self.status);
        Ok(())
    }

    /// The energy that was asked for. It holds the guard's weight, which its second term shares.
    fn objective(&self, start: Arc<Buffer>) -> Result<Operator> {
        let (objective, dim) = (&self.options.objective, self.setup.dim);
        let (mut form, mut coefficients) =
            objective.for_mesh(&self.setup, self.algebra, &self.state.read())?;
        coefficients.reserve(guard::WEIGHT, Coefficient::parameter(&[0.0]))?;
        coefficients.reserve("_origin", Coefficient::parameter(&self.origin))?;
        form.origin = "_origin".into();
        if self.options.penalty > 0.0 {
            let stiffness = self.options.penalty / 2.0 / self.mean_volume.powf(2.0 / dim as f64);
            coefficients.reserve("_stiffness", Coefficient::parameter(&[stiffness]))?;
            coefficients.reserve("_start", Coefficient::field(dim, Array::new(start)))?;
            form.penalty = "_stiffness * inner(u - _start, u - _start)".into();
        }
        Operator::of_mesh(&self.setup, form, coefficients, &self.state)
    }

    fn unguarded_energy(&self, operator: &mut Operator) -> Result<f64> {
        let energy = self.algebra.queue.zeros(1, ElementType::F64)?;
        operator.first_term_energy(self.algebra, &self.state.read(), &energy)?;
        Ok(self.algebra.queue.download::<f64>(&energy)?[0])
    }

    fn improve(&mut self, start: Arc<Buffer>) -> Result<()> {
        let (algebra, state, options) = (self.algebra, self.state.clone(), self.options);
        let operator = self.objective(start)?;
        let target_volume = operator.check_target(algebra)?;
        let mut solver = self.solver(operator)?;
        let shared = solver.operator.clone();
        let mut operator = shared.lock();
        let mut newton = Newton::new(&mut solver, (&mut operator, &state), algebra, None)?;
        require!(newton.point.is_finite(), "the energy is not finite on the starting mesh");
        newton.fine_applies = self.status.hessian_applies;
        let first_norm = newton.point.norm.max(f64::MIN_POSITIVE);
        let mut guard = Guard::new(&self.setup, target_volume / self.setup.n_cells() as f64);
        (self.status.initial_energy, self.status.energy) =
            (newton.point.energy, newton.point.energy);
        self.status.least_determinant = self.at_points.least(algebra, &state.read())?;
        self.status.ending = Some(loop {
            if self.status.iterations >= options.max_iterations {
                break Ending::IterationLimit;
            }
            let (direction, mut blockers) = (newton.direction()?, Vec::new());
            let tolerance =
                if guard.can_weaken() { LOOSE.max(options.tolerance) } else { options.tolerance };
            let has_arrived =
                -direction.slope <= tolerance * (newton.point.energy.abs() + 1e-4 * target_volume);
            let (at_points, validity) = (&mut self.at_points, &self.validity);
            let length = newton.search(&direction, &mut |u| {
                let is_positive = at_points.least(algebra, u)? > 0.0;
                let invalid = if is_positive { validity.invalid_cells(u)? } else { Vec::new() };
                let is_valid = is_positive && invalid.is_empty();
                if !is_valid {
                    blockers = invalid;
                }
                Ok(is_valid)
            })?;
            if length.is_some_and(|length| length >= 1.0) {
                blockers.clear();
            }
            self.status.energy = self.unguarded_energy(newton.operator)?;
            self.status.residual = newton.point.norm / first_norm;
            self.report(newton.fine_applies)?;

            if guard.follow(&blockers, &self.validity, newton.operator, &state)? {
                newton.measure_again()?;
            } else if has_arrived && guard.can_weaken() {
                guard.weaken(&self.validity, newton.operator, &state)?;
                newton.measure_again()?;
            } else if has_arrived {
                break Ending::Converged;
            } else if length.is_none() && blockers.is_empty() {
                break Ending::Stagnated;
            }
        });
        Ok(())
    }
}
