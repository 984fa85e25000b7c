//! Mesh optimisation: untangling, and then Newton's method among valid meshes.

mod worst_cell;

use std::sync::Arc;

use parking_lot::Mutex;

use super::damping::Damping;
use super::guard::{self, Guard, dense_rule};
use super::newton::Newton;
use super::{Ending, Method, Preconditioning, Solver, SolverOptions};
use crate::backend::{Buffer, ElementType};
use crate::element::Quadrature;
use crate::error::{Result, invalid, require};
use crate::form::{MeshQuality, Metric, Target};
use crate::mesh::{CellNames, Mesh};
use crate::operator::{
    AllowedMoves, Coefficient, Coefficients, Determinants, Moving, Objective, Operator, Setup,
    TargetChoice, Validity,
};
use crate::space::{Algebra, Array};

/// The tolerance of a stage that is not the last.
const LOOSE: f64 = 1e-5;
/// No step may leave less than this share of det J at a point.
const LEAST_KEPT: f64 = 0.3;

/// A rule with no points on the cells' sides lets large steps crush their corners unseen. So a mesh
/// that proves to be far from its best is first brought near it with Gauss-Lobatto points.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// With the rule that was asked for, until a step goes too far.
    Trial,
    Rough,
    Last,
}

pub struct OptimizeOptions {
    pub objective: Objective,
    pub freedom: AllowedMoves,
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
    /// What could not be done as asked.
    pub warnings: Vec<String>,
}

struct Optimizer<'a> {
    setup: Arc<Setup>,
    algebra: &'a Algebra,
    options: &'a OptimizeOptions,
    /// The positions less `origin`, so that a distant mesh loses no digits.
    state: Arc<Array>,
    origin: Vec<f64>,
    mean_volume: f64,
    /// The sum over the cells of the mean of det W.
    target_volume: f64,
    /// Of the gradient.
    first_norm: Option<f64>,
    keeps_interfaces: bool,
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
    let Moving { setup, warning, keeps_interfaces } =
        given.for_moving(&positions, &options.freedom)?;
    let queue = &algebra.queue;
    let layout = setup.layout;
    let origin: Vec<_> = (0..setup.dim()).map(|d| positions[layout.entry(0, d) as usize]).collect();
    let relative = positions.iter().zip(0..).map(|(x, entry)| x - origin[layout.component(entry)]);
    let relative: Vec<_> = relative.collect();
    let start = Arc::new(queue.upload(&relative)?);
    let mut optimizer = Optimizer {
        mean_volume: Determinants::volume(&setup, algebra, &start)? / setup.reference_volume(),
        validity: Validity::new(&setup)?,
        at_points: Determinants::new(&setup, algebra)?,
        state: Array::new(start.clone()),
        status: Optimization { warnings: Vec::from_iter(warning), ..Default::default() },
        target_volume: 0.0,
        first_norm: None,
        keeps_interfaces,
        setup,
        algebra,
        options,
        origin,
        progress,
    };
    require!(optimizer.mean_volume.is_normal(), "the cells have no volume");
    let worst_shape = worst_cell::least(&optimizer.shapes()?);
    optimizer.untangle(given.mesh().ok().map(Mesh::cell_names))?;
    let mut solver = optimizer.improve(&start)?;
    if optimizer.status.untangling_iterations == 0 {
        optimizer.keep_worst_cell(worst_shape, &mut solver)?;
    }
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
    fn untangle(&mut self, names: Option<&CellNames>) -> Result<()> {
        const STEPS_PER_STAGE: usize = 8;
        let mut invalid = self.validity.invalid_cells(&self.state.read())?;
        if invalid.is_empty() {
            return Ok(());
        }
        let (algebra, state, volume) = (self.algebra, self.state.clone(), self.mean_volume);
        let dense = self.setup.with_rule(dense_rule(&self.setup))?;
        let mut determinants = Determinants::new(&dense, algebra)?;
        let mut least = determinants.least(algebra, &state.read())? / volume;
        let mut t0 = least - least.abs().max(1e-3);
        let mut coefficients = Coefficients::parameter("t0", t0);
        coefficients.reserve("target", Coefficient::parameter(&[volume]))?;
        let form = MeshQuality::new(Metric::find(dense.dim(), "untangle")?, Target::Volume);
        let mut solver = self.solver(Operator::of_mesh(&dense, form, coefficients, &state)?)?;
        let shared = solver.operator.clone();
        let mut operator = shared.lock();
        let mut newton = Newton::new(&mut solver, (&mut operator, &state), algebra, None)?;
        let mut damping = Damping(1.0);
        // Where the fixed nodes allow no valid mesh, t0 closes in on a determinant that cannot rise.
        while least - t0 > 1e-6 * least.abs() + 1e-14
            && self.status.iterations < self.options.max_iterations
        {
            for _ in 0..STEPS_PER_STAGE.min(self.options.max_iterations - self.status.iterations) {
                let direction = damping.direction(&mut newton)?;
                let mut above_barrier =
                    |u: &Buffer| Ok(determinants.least(algebra, u)? / volume > t0);
                let length = newton.search(&direction, &mut above_barrier)?;
                damping.adapt(&newton, length);
                self.status.untangling_iterations += 1;
                self.report(newton.fine_applies)?;
                invalid = self.validity.invalid_cells(&state.read())?;
                if invalid.is_empty() {
                    return Ok(());
                } else if length.is_none() || -direction.slope < 1e-4 * newton.point.energy {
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
        let some = &invalid[..invalid.len().min(20)];
        let labels: Option<Vec<_>> = some.iter().map(|&cell| names?.label(cell as usize)).collect();
        let examples = match labels {
            Some(labels) => format!("the file's elements {labels:?}"),
            None => format!("{some:?} (counted from 0)"),
        };
        let count = invalid.len();
        let remedy = if self.keeps_interfaces {
            ". The interfaces inside the mesh kept their shapes; free_interfaces (--free-interfaces) lets them move"
        } else {
            ""
        };
        Err(invalid!(
            "the mesh could not be untangled. {cause}. Inverted cells: {count}, such as {examples}{remedy}"
        ))
    }

    fn report(&mut self, hessian_applies: usize) -> Result<()> {
        self.status.iterations += 1;
        self.status.hessian_applies = hessian_applies;
        self.status.least_determinant = self.at_points.least(self.algebra, &self.state.read())?;
        (self.progress)(&self.status);
        Ok(())
    }

    /// The energy that was asked for, with sizes from `valid` and displacements from `start`. It
    /// holds the guard's weight, which its second term shares.
    fn objective(
        &self,
        setup: &Arc<Setup>,
        start: &Arc<Buffer>,
        valid: &Buffer,
    ) -> Result<Operator> {
        let (objective, dim) = (&self.options.objective, setup.dim());
        let (mut form, mut coefficients) = objective.for_mesh(setup, self.algebra, valid)?;
        coefficients.reserve(guard::WEIGHT, Coefficient::parameter(&[0.0]))?;
        coefficients.reserve("_origin", Coefficient::parameter(&self.origin))?;
        form.origin = "_origin".into();
        if self.options.penalty > 0.0 {
            let stiffness = self.options.penalty / 2.0 / self.mean_volume.powf(2.0 / dim as f64);
            coefficients.reserve("_stiffness", Coefficient::parameter(&[stiffness]))?;
            coefficients.reserve("_start", Coefficient::field(dim, Array::new(start.clone())))?;
            form.penalty = "_stiffness * inner(u - _start, u - _start)".into();
        }
        Operator::of_mesh(setup, form, coefficients, &self.state)
    }

    fn unguarded_energy(&self, operator: &mut Operator) -> Result<f64> {
        let energy = self.algebra.queue.zeros(1, ElementType::F64)?;
        operator.cell_energy(self.algebra, &self.state.read(), &energy)?;
        Ok(self.algebra.queue.download::<f64>(&energy)?[0])
    }

    /// Returns the solver of the energy that was asked for.
    fn improve(&mut self, start: &Arc<Buffer>) -> Result<Solver> {
        let (valid, objective) = (self.state.read(), &self.options.objective);
        let mut operator = self.objective(&self.setup, start, &valid)?;
        self.target_volume = operator.check_target(self.algebra)?;
        self.status.initial_energy = self.unguarded_energy(&mut operator)?;
        require!(
            self.status.initial_energy.is_finite(),
            "the energy is not finite on the starting mesh"
        );
        self.status.energy = self.status.initial_energy;
        self.status.least_determinant = self.at_points.least(self.algebra, &valid)?;

        let (mut solver, points) = (self.solver(operator)?, &self.setup.rule.points);
        let is_tied_to_rule = objective.coefficients.has_point_data()
            || matches!(objective.target, TargetChoice::Jacobians(_));
        if !is_tied_to_rule && !points.contains(&0.0) {
            let count = points.len().max(self.setup.degree() + 2);
            let with_sides = self.setup.with_rule(Quadrature::lobatto(count))?;
            self.status.ending = self.descend(Phase::Trial, &mut solver, &with_sides, None)?;
            if self.status.ending.is_some() {
                return Ok(solver);
            }
            let mut rough = self.solver(self.objective(&with_sides, start, &valid)?)?;
            self.descend(Phase::Rough, &mut rough, &with_sides, Some(&mut solver.operator.lock()))?;
        }
        self.status.ending = self.descend(Phase::Last, &mut solver, &self.setup.clone(), None)?;
        Ok(solver)
    }

    /// Takes Newton steps that keep det J up at the points of `watched`. The energy that is
    /// reported is that of `reported`, or else the solver's own.
    fn descend(
        &mut self,
        phase: Phase,
        solver: &mut Solver,
        watched: &Arc<Setup>,
        mut reported: Option<&mut Operator>,
    ) -> Result<Option<Ending>> {
        let (algebra, state, shared) = (self.algebra, self.state.clone(), solver.operator.clone());
        let mut operator = shared.lock();
        let mut newton = Newton::new(solver, (&mut operator, &state), algebra, None)?;
        newton.fine_applies = self.status.hessian_applies;
        let first_norm = *self.first_norm.get_or_insert(newton.point.norm.max(f64::MIN_POSITIVE));
        let mut guard = Guard::new(&self.setup, self.target_volume / self.setup.n_cells() as f64);
        let (mut determinants, mut damping) = (Determinants::new(watched, algebra)?, Damping(1.0));
        let least_tolerance = if phase == Phase::Rough { 1e-3 } else { self.options.tolerance };
        while self.status.iterations < self.options.max_iterations {
            let direction = damping.direction(&mut newton)?;
            let tolerance = least_tolerance.max(if guard.can_weaken() { LOOSE } else { 0.0 });
            let is_level = -direction.slope
                <= tolerance * (newton.point.energy.abs() + 1e-4 * self.target_volume);

            determinants.least(algebra, &state.read())?;
            let (before, mut blockers) = (algebra.queue.duplicate(&determinants.values)?, None);
            let length = newton.search(&direction, &mut |u| {
                let is_gentle = determinants.least(algebra, u)? > 0.0
                    && determinants.worst_ratio(algebra, &before)? > LEAST_KEPT;
                let invalid = if is_gentle { self.validity.invalid_cells(u)? } else { Vec::new() };
                let is_admissible = is_gentle && invalid.is_empty();
                if !is_admissible {
                    blockers = Some(invalid);
                }
                Ok(is_admissible)
            })?;
            // Only a step beyond Newton's own was cut.
            blockers.take_if(|_| length.is_some_and(|length| length >= 1.0));
            let went_well = damping.adapt(&newton, length);
            // Damping shortens steps, so it can make a slope look level.
            let has_arrived =
                is_level && (damping.has_faded() || !went_well || phase == Phase::Rough);
            self.status.energy =
                self.unguarded_energy(reported.as_deref_mut().unwrap_or(newton.operator))?;
            self.status.residual = newton.point.norm / first_norm;
            self.report(newton.fine_applies)?;

            if phase == Phase::Trial && blockers.is_some() {
                return Ok(None);
            }
            let blockers = blockers.unwrap_or_default();
            if guard.follow(&blockers, &self.validity, newton.operator, &state)? {
                newton.measure_again()?;
            } else if has_arrived && guard.can_weaken() && phase == Phase::Last {
                guard.weaken(&self.validity, newton.operator, &state)?;
                newton.measure_again()?;
            } else if has_arrived {
                return Ok(Some(Ending::Converged));
            } else if length.is_none() && blockers.is_empty() {
                return Ok(Some(Ending::Stagnated));
            }
        }
        Ok(Some(Ending::IterationLimit))
    }
}
