//! A model's course in time.

use std::sync::Arc;

use parking_lot::Mutex;

use super::answer::{Answer, Finding, Parts, as_failure};
use super::boundaries::{FaceTerm, HeldValues};
use super::history::History;
use super::meshed::{MeshedModel, SharedOperator};
use super::model::Model;
use super::results::{Inquiry, ResultReader, Results, Wishes};
use super::workshop::{Workshop, zeros};
use crate::backend::Buffer;
use crate::error::{Error, Result};
use crate::form::{Formula, Graph, Node, Scope, TIME, Tensor};
use crate::operator::{Coefficient, Coefficients, Excitation};
use crate::physics::{Constant, Table};
use crate::solver::{
    Evolution, LinearEvolution, March, MarchOptions, NonlinearEvolution, SecondOrder, Varying,
};
use crate::space::Algebra;

pub struct TimeStudy {
    pub march: MarchOptions,
    pub initial: Option<Formula>,
    pub initial_velocity: Option<Formula>,
    /// Alpha and beta.
    pub rayleigh: Option<[f64; 2]>,
}

/// A study under way.
struct Course<'a> {
    model: &'a MeshedModel<'a>,
    algebra: &'a Algebra,
    evolution: Box<dyn Evolution>,
    march: March,
    /// For a solid's kinetic energy.
    mass: Option<SharedOperator>,
    inquiry: Inquiry<'a>,
    reader: ResultReader,
}

fn nodal_vector(
    model: &MeshedModel,
    algebra: &Algebra,
    key: &str,
    given: &Option<Formula>,
) -> Result<Buffer> {
    let vector = zeros(&model.setup)?;
    let Some(formula) = given else { return Ok(vector) };
    let (graph, shape) = (Graph::default(), Tensor::field_shape(model.medium.components));
    let value =
        formula.parse(&Scope::new(&graph, model.setup.dim()), key)?.shaped(key, &[&shape])?;
    if value.entries.iter().any(|&entry| entry != Node::ZERO) {
        model.integrand(None).nodal_values(&formula.text())?.run(algebra, &vector)?;
        if !algebra.norm_now(&vector)?.is_finite() {
            return Err(Error::about(key, "is not finite".into()));
        }
    }
    Ok(vector)
}

impl TimeStudy {
    fn check(&self, model: &Model) -> Result<()> {
        if model.heat.is_some() {
            return Err(Error::about(
                "heat",
                "is steady, and not for a study in time; give temperature a value in t".into(),
            ));
        }
        let solids_keys = [
            ("initial_velocity", self.initial_velocity.is_some()),
            ("rayleigh", self.rayleigh.is_some()),
        ];
        if let Some((key, _)) =
            solids_keys.iter().find(|(_, is_given)| *is_given && !model.physics.is_vector)
        {
            return Err(Error::about(key, "is for solids".into()).in_field("time"));
        }
        if model.physics.energy.is_some() && self.rayleigh.is_some_and(|[_, beta]| beta != 0.0) {
            return Err(Error::about(
                "rayleigh",
                "must have a beta of 0 under large strain".into(),
            )
            .in_field("time"));
        }
        model.require_inertia(model.physics.inertia[0], "[time]")
    }

    fn evolution(
        &self,
        model: &MeshedModel,
        mass: Option<&SharedOperator>,
        workshop: &Workshop,
    ) -> Result<Box<dyn Evolution>> {
        let (medium, boundaries, load) = (&model.medium, &model.boundaries, model.load()?);
        let load_varies = medium.tables().any(Table::uses_time)
            || boundaries.terms.iter().any(FaceTerm::uses_time)
            || boundaries.totals.iter().any(|total| total.uses_time);
        let is_moved = boundaries.supports.iter().any(HeldValues::uses_time);
        let held = is_moved.then(|| model.held_rows(boundaries.supports.len())).transpose()?;
        let about_load = |error| model.about_load(&load, workshop.algebra, error);
        let mut excitation =
            Excitation::new(load.clone(), load_varies, held).map_err(about_load)?;
        excitation.forces_at(workshop.algebra, 0.0).map_err(about_load)?;
        let Some(mass) = mass.filter(|_| model.is_linear()) else {
            return Ok(Box::new(NonlinearEvolution::new(
                model.solver(workshop)?,
                excitation,
                workshop.stopping,
            )));
        };
        let stiffness_varies = medium.stiffness_tables().any(Table::uses_time)
            || boundaries.terms.iter().any(FaceTerm::resistance_uses_time);
        let mass_keys = model.physics().inertia.iter().chain([&Constant::THICKNESS.key]);
        let mass_varies = mass_keys.filter_map(|key| medium.table(key)).any(Table::uses_time);
        let operators = [
            Varying { operator: model.operator()?, time: stiffness_varies.then_some(TIME) },
            Varying { operator: mass.clone(), time: mass_varies.then_some(TIME) },
        ];
        let is_second_order = model.physics().is_vector;
        Ok(Box::new(LinearEvolution::new(
            operators,
            excitation,
            is_second_order,
            workshop.solver,
            workshop.stopping,
        )?))
    }

    pub(super) fn run(&self, model: &Model, workshop: &Workshop, wishes: Wishes) -> Result<Answer> {
        self.check(model)?;
        let (model, algebra) = (&MeshedModel::new(model, workshop, true)?, workshop.algebra);
        let is_solid = model.physics().is_vector;
        let vector = |key, given| {
            nodal_vector(model, algebra, key, given).map_err(|error| error.in_field("time"))
        };
        let (initial, velocity) = (
            vector("initial", &self.initial)?,
            vector("initial_velocity", &self.initial_velocity)?,
        );
        let second_order =
            is_solid.then(|| SecondOrder { velocity, rayleigh: self.rayleigh.unwrap_or_default() });
        let mut inquiry = Inquiry::new(
            model,
            Wishes { n_results: wishes.n_results * self.march.n_states(), ..wishes },
            false,
        )?;
        if !is_solid && model.medium.table("density").is_some() {
            inquiry.warnings.push("density is taken for the capacity per volume; for heat, give capacity in its place".into());
        }
        let reader = inquiry.reader(model)?;
        let mass = (is_solid || model.is_linear())
            .then(|| model.mass())
            .transpose()?
            .map(|mass| Arc::new(Mutex::new(mass)));
        let mut evolution = self.evolution(model, mass.as_ref(), workshop)?;
        let march = March::new(&mut *evolution, algebra, &self.march, initial, second_order)?;
        let mut course = Course { model, algebra, evolution, march, mass, inquiry, reader };

        let first = course.track()?;
        let mut history = History::new(wishes.questions, &first);
        history.push(&algebra.queue, 0.0, &first)?;
        let mut states = Vec::new();
        let followed = course.follow(&mut states, &mut history, workshop);
        // A constant that leaves its range may well be why a step fails.
        let failure = match followed
            .or_else(|error| course.check_ranges(course.march.next_stop()).and(Err(error)))
        {
            Ok(()) => None,
            Err(error) if course.march.steps == 0 => return Err(error),
            Err(error) => Some(as_failure(error)?),
        };
        if states.last().is_none_or(|last| last.time != Some(course.march.time())) {
            states.push(course.state(false)?);
        }
        (history.steps, history.rejected_steps) = (course.march.steps, course.march.rejected_steps);
        let mut answer = Answer::new(
            states[states.len() - 1].clone(),
            Parts::States(states, history),
            course.inquiry.warnings,
        );
        failure.into_iter().for_each(|why| answer.fail(why));
        Ok(answer)
    }
}

impl Course<'_> {
    fn now(&self) -> Coefficients {
        Coefficients::parameter(TIME, self.march.time())
    }

    fn model_at(&self, time: f64) -> MeshedModel<'_> {
        self.model.with(TIME, Coefficient::parameter(&[time]))
    }

    fn check_ranges(&self, time: f64) -> Result<()> {
        if !self.model.medium.tables().any(|table| table.uses_time() || table.uses_u()) {
            return Ok(());
        }
        self.model_at(time).check_ranges(self.algebra, Some(self.march.u()))
    }

    fn track(&mut self) -> Result<Vec<Vec<f64>>> {
        let now = self.now();
        self.inquiry.track(&mut self.reader, self.model, self.algebra, self.march.u(), &now)
    }

    fn follow(
        &mut self,
        states: &mut Vec<Finding>,
        history: &mut History,
        workshop: &Workshop,
    ) -> Result<()> {
        loop {
            if self.march.is_at_stop() {
                self.check_ranges(self.march.time())?;
                states.push(self.state(self.march.steps > 0)?);
            }
            if self.march.is_done() {
                return Ok(());
            }
            self.march.advance(&mut *self.evolution, self.algebra)?;
            let time = self.march.time();
            history.push(&self.algebra.queue, time, &self.track()?)?;
            (workshop.news)(
                format_args!("t = {time:.6e}"),
                self.march.steps,
                self.march.outcome.residual(),
            );
        }
    }

    fn kinetic_energy(&self) -> Result<Option<f64>> {
        let (Some(mass), Some(velocity)) = (&self.mass, self.march.velocity()) else {
            return Ok(None);
        };
        let momentum = zeros(&self.model.setup)?;
        mass.lock().bind()?.add_terms(velocity, &momentum, 0.5)?;
        self.algebra.dot_now(velocity, &momentum).map(Some)
    }

    /// Only the last solve's own solution `has_forces`.
    fn state(&mut self, has_forces: bool) -> Result<Finding> {
        let (u, now) = (self.march.u().clone(), self.now());
        let equilibrium =
            has_forces.then(|| self.evolution.equilibrium(self.algebra, &u)).transpose()?;
        let ledger = equilibrium.map(|found| self.model.ledger(found, &u)).transpose()?;
        let results = Results {
            ledger,
            ..self.inquiry.read(&mut self.reader, self.model, self.algebra, &u, &now)?
        };
        Ok(Finding {
            time: Some(self.march.time()),
            kinetic_energy: self.kinetic_energy()?,
            ..Finding::new(
                &self.model_at(self.march.time()),
                u,
                self.march.outcome.clone(),
                results,
            )
        })
    }
}
