//! The steady state of a model under its load.

use std::sync::Arc;

use super::answer::{Answer, Finding, Parts};
use super::load_steps::{LoadPath, Reached};
use super::materials::TEMPERATURE_FIELD;
use super::meshed::MeshedModel;
use super::model::Model;
use super::results::{Inquiry, ResultReader, Results, Wishes};
use super::workshop::{Workshop, zeros};
use crate::backend::Buffer;
use crate::error::{Error, Result, invalid};
use crate::operator::{Coefficient, Coefficients, HeldRows, Load, PreparedLoad};
use crate::physics::solid::TEMPERATURE;
use crate::physics::{Constant, Plane};
use crate::solver::{Ending, Outcome, Problem, Solver};
use crate::space::Array;

/// A smaller share of a load is rounding.
const NOTABLE_IMBALANCE: f64 = 1e-6;

/// A model's load and its questions, checked and ready for a solver.
pub(super) struct Loading<'a> {
    pub model: MeshedModel<'a>,
    load: Load,
    prepared: PreparedLoad,
}

/// A solution with no results yet.
struct Steady {
    u: Arc<Buffer>,
    outcome: Outcome,
    load_steps: Option<(usize, f64)>,
}

impl<'a> Loading<'a> {
    pub fn new(model: MeshedModel<'a>, workshop: &Workshop) -> Result<Self> {
        let load = model.load()?;
        let prepared = load
            .clone()
            .prepared()
            .map_err(|error| model.about_load(&load, workshop.algebra, error))?;
        Ok(Self { model, load, prepared })
    }

    /// The values of its supports, where they will not be the set-up's own.
    pub fn held_rows(&self) -> Result<Option<HeldRows>> {
        let (n_own, n_all) =
            (self.model.setup.n_conditions(), self.model.boundaries.supports.len());
        (n_all > n_own || n_all > 0 && !self.model.is_linear())
            .then(|| self.model.held_rows(n_own))
            .transpose()
    }

    fn solve(
        &mut self,
        solver: &mut Solver,
        held: Option<&HeldRows>,
        workshop: &Workshop,
        stage: &str,
    ) -> Result<Steady> {
        let (model, algebra) = (&self.model, workshop.algebra);
        let about_load = |error| model.about_load(&self.load, algebra, error);
        if model.is_linear() {
            held.iter().try_for_each(|held| held.hold(0.0, |value| value))?;
            let problem = Problem {
                load: &self.load,
                start: zeros(&model.setup)?,
                homogeneous: false,
                stopping: workshop.stopping,
                progress: &workshop.progress(stage),
            };
            let forces = self.prepared.assemble(algebra).map_err(about_load)?;
            let operator = solver.operator.clone();
            let outcome = solver
                .solve_for(&operator.lock().bind()?, algebra, forces, &problem)
                .map_err(about_load)?;
            return Ok(Steady { u: problem.start.into(), outcome, load_steps: None });
        }
        let forces = self.prepared.assemble(algebra).map_err(about_load)?;
        let path = LoadPath { forces, held, is_solid: model.physics().is_vector, stage };
        let Reached { u, outcome, steps, share } =
            path.follow(solver, workshop).map_err(about_load)?;
        if model.has_constants_in_u() {
            model.check_ranges(algebra, Some(&u))?;
        }
        Ok(Steady { u, outcome, load_steps: Some((steps, share)) })
    }

    /// The solver has the operator of this model, or of one that differs only in its loads.
    pub fn find(
        &mut self,
        solver: &mut Solver,
        (inquiry, reader): (&mut Inquiry, &mut ResultReader),
        workshop: &Workshop,
        stage: &str,
    ) -> Result<Finding> {
        let (algebra, held) = (workshop.algebra, self.held_rows()?);
        let Steady { u, outcome, load_steps } =
            self.solve(solver, held.as_ref(), workshop, stage)?;
        let load = (&mut self.prepared, load_steps.map_or(1.0, |(_, share)| share));
        let equilibrium = solver.operator.lock().equilibrium(algebra, &u, load, None)?;
        let ledger = Some(self.model.ledger(equilibrium, &u)?);
        let results = Results {
            ledger,
            ..inquiry.read(reader, &self.model, algebra, &u, &Coefficients::default())?
        };
        Ok(Finding { load_steps, ..Finding::new(&self.model, u, outcome, results) })
    }
}

impl Finding {
    pub(super) fn warning(&self) -> Option<String> {
        (self.outcome.imbalance > NOTABLE_IMBALANCE).then(|| {
            format!(
                "a share of {:.1e} of the load on a free body was out of balance, which curved \
                 boundaries or quadrature can explain, and was taken out",
                self.outcome.imbalance
            )
        })
    }

    /// Where its load steps ended short, after some had been taken.
    pub(super) fn shortfall(&self) -> Option<String> {
        let (_, share) = self.load_steps.filter(|&(steps, share)| steps > 0 && share < 1.0)?;
        Some(format!(
            "Newton's method found no balance beyond {:.4}% of the load, which may be the most that \
             the model bears; the results are for that share",
            100.0 * share
        ))
    }
}

impl<'a> MeshedModel<'a> {
    pub(super) fn solver(&self, workshop: &Workshop) -> Result<Solver> {
        let mut solver = Solver::new(self.operator()?, workshop.solver, workshop.algebra)?;
        solver.may_overshoot = self.physics().energy.is_some();
        Ok(solver)
    }

    /// With the temperature from its heat problem, if it has one.
    pub(super) fn at_rest(model: &'a Model, workshop: &Workshop) -> Result<Self> {
        let Some(heat) = heat_problem(model)? else { return Self::new(model, workshop, false) };
        let meshed = Self::new(model, workshop, false)?;
        let temperature = temperature(&heat, workshop).map_err(|error| {
            // Its constants stand in the table `heat` itself.
            let inner = error.path().iter().filter(|field| *field != "physics");
            let path: Vec<_> = std::iter::once("heat".to_owned()).chain(inner.cloned()).collect();
            error.with_path(path)
        })?;
        let field = Coefficient::of_array(&meshed.setup, Vec::new(), temperature)?;
        Ok(meshed.with(TEMPERATURE_FIELD, field))
    }
}

/// It has the solid's shape: about the axis, or of its thickness.
fn heat_problem(model: &Model) -> Result<Option<Model>> {
    let Some(mut heat) = model.heat.as_deref().cloned() else { return Ok(None) };
    let refusal = |complaint: String| Err(Error::about("heat", complaint));
    if !model.physics.load_keys().contains(&TEMPERATURE) {
        return refusal(format!(
            "gives a solid its temperature, and {} has none",
            model.physics.kind
        ));
    }
    if !model.has("expansion") {
        return refusal("needs expansion in the physics, which is missing".into());
    }
    if model.has(TEMPERATURE) {
        return refusal("gives the temperature, so leave out the key temperature".into());
    }
    heat.plane = model.plane.filter(|&plane| plane == Plane::Axisymmetric);
    let key = Constant::THICKNESS.key;
    if !heat.has(key) {
        if model.materials.iter().any(|material| material.values.contains_key(key)) {
            return refusal("needs thickness too, since the materials have their own".into());
        }
        heat.values.extend(model.values.get(key).map(|thickness| (key.into(), thickness.clone())));
    }
    Ok(Some(heat))
}

fn temperature(heat: &Model, workshop: &Workshop) -> Result<Arc<Array>> {
    let workshop = &Workshop { solver: Default::default(), ..workshop.clone() };
    let mut loading = Loading::new(MeshedModel::new(heat, workshop, false)?, workshop)?;
    let (mut solver, held) = (loading.model.solver(workshop)?, loading.held_rows()?);
    let Steady { u, outcome, .. } = loading.solve(&mut solver, held.as_ref(), workshop, "heat")?;
    if outcome.ending != Ending::Converged {
        return Err(invalid!("the solve for the temperature did not converge"));
    }
    if outcome.null_dimension > 0 {
        return Err(invalid!(
            "nothing sets the level of the temperature; give dirichlet or convection on each body"
        ));
    }
    let field = Array::new(u);
    field.set_space(Some(loading.model.setup.space.clone()));
    Ok(field)
}

pub(super) fn run(model: &Model, workshop: &Workshop, wishes: Wishes) -> Result<Answer> {
    let model = MeshedModel::at_rest(model, workshop)?;
    let mut inquiry = Inquiry::new(&model, wishes, true)?;
    let mut reader = inquiry.reader(&model)?;
    let mut loading = Loading::new(model, workshop)?;
    let mut solver = loading.model.solver(workshop)?;
    let found = loading.find(&mut solver, (&mut inquiry, &mut reader), workshop, "")?;
    let indicators = inquiry.indicators(&mut reader, workshop.algebra, &found.u)?;
    inquiry.warnings.extend(found.warning());
    Ok(Answer {
        failure: found.shortfall(),
        indicators,
        ..Answer::new(found, Parts::None, inquiry.warnings)
    })
}
