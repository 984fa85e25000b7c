//! The steps of a boundary value problem: loads, solves, and what is read from a solution.

use std::sync::Arc;

use super::{Exactly, Work};
use crate::backend::{Buffer, ElementType};
use crate::error::{Result, quoted, require};
use crate::operator::{Integrand, Load, NamedField, Setup};
use crate::service::{forms, meshes, proto, solvers};
use crate::solver::Problem;
use crate::space::{ConstraintAction, Lineage, MAX_TERMS};

const MOST_MORE_FIELDS: usize = 1024;

impl Work<'_> {
    fn load(
        &self,
        setup: &Arc<Setup>,
        load: Option<proto::Load>,
        given: Option<Arc<Buffer>>,
    ) -> Result<Load> {
        given.iter().try_for_each(|given| setup.check_vector("the input", given, None))?;
        Ok(Load { given, ..solvers::load(self.arrays(), setup, load)? })
    }

    /// Refuses an input that lacks the held values' share, or has it already.
    fn check_lineage(&self, load: &Load) -> Result<()> {
        let Some(given) = &load.given else { return Ok(()) };
        self.input_lineage()?.check_load(&load.setup, &self.session.algebra, given)
    }

    /// Copies a finished result to its place, so that a step that fails half way changes nothing.
    fn deliver(&mut self, result: &Buffer) -> Result<Arc<Buffer>> {
        let queue = &self.session.queue;
        self.fill(result.length(), Exactly(result.element()), |output| queue.copy(result, output))
    }

    pub(super) fn right_hand_side(
        &mut self,
        step: proto::RightHandSideStep,
    ) -> Result<Arc<Buffer>> {
        let mut operator = self.objects.operator(&step.operator)?.0.lock();
        let (setup, precision) = (operator.setup().clone(), operator.precision());
        let (bound, given) = (operator.bind()?, self.input(precision)?);
        let (load, algebra) = (self.load(&setup, step.load, given)?, &self.session.algebra);
        self.check_lineage(&load)?;
        let b = load.assemble(algebra, precision)?;
        bound.lift(&b, &self.session.queue.zeros(b.length(), precision)?)?;
        require!(algebra.norm_now(&b)?.is_finite(), "the right-hand side is not finite");
        self.lineage = Lineage::of_right_hand_side(&setup);
        self.deliver(&b)
    }

    pub(super) fn solve(&mut self, step: proto::SolveStep) -> Result<Arc<Buffer>> {
        let mut solver = self.objects.solver(&step.solver)?.lock();
        let (shared, queue, algebra) =
            (solver.operator.clone(), &self.session.queue, &self.session.algebra);
        let mut operator = shared.lock();
        let stopping = solvers::stopping(
            step.tolerance,
            step.max_iterations,
            if operator.is_nonlinear() { 100 } else { 10_000 },
        )?;
        let (setup, given) = (operator.setup().clone(), self.input(ElementType::F64)?);
        self.check_output(setup.layout.n_entries(), Exactly(ElementType::F64))?;
        let load = self.load(&setup, step.load, given)?;
        if !step.homogeneous {
            self.check_lineage(&load)?;
        }
        let start = queue.zeros(setup.layout.n_entries(), ElementType::F64)?;
        if !step.start.is_empty() {
            let given = self.objects.array(&step.start)?.read();
            setup.check_vector("start", &given, None)?;
            algebra.combine(&[(1.0, &given)], 0.0, &start)?;
        }
        let report = self.progress;
        let progress = |iteration, residual| {
            let progress = Some(proto::Progress { iteration: iteration as u32, residual });
            report(proto::Piece { progress, ..Default::default() });
        };
        let problem = Problem {
            load: &load,
            start,
            homogeneous: step.homogeneous,
            stopping,
            progress: &progress,
        };
        let (u, outcome) = if step.transpose {
            solver.solve_transposed(&mut operator, algebra, problem)?
        } else {
            solver.solve(&mut operator, algebra, problem)?
        };
        self.findings.summary = Some(solvers::summary(outcome));
        self.deliver(&u)
    }

    pub(super) fn precondition(&mut self, step: &proto::PreconditionStep) -> Result<Arc<Buffer>> {
        let mut solver = self.objects.solver(&step.solver)?.lock();
        let (shared, r) = (solver.operator.clone(), self.required_input(ElementType::F64)?);
        let mut operator = shared.lock();
        operator.setup().check_vector("the input", &r, Some(ElementType::F64))?;
        self.deliver(&solver.precondition(&operator.bind()?, &self.session.algebra, &r)?)
    }

    pub(super) fn energy(&mut self, step: &proto::EnergyStep) -> Result<Arc<Buffer>> {
        let mut operator = self.objects.operator(&step.operator)?.0.lock();
        let (u, algebra) = (self.required_input(ElementType::F64)?, &self.session.algebra);
        self.fill(1, Exactly(ElementType::F64), |energy| operator.energy(algebra, &u, energy))
    }

    pub(super) fn residual(&mut self, step: &proto::ResidualStep) -> Result<Arc<Buffer>> {
        let mut operator = self.objects.operator(&step.operator)?.0.lock();
        let (u, algebra) = (self.required_input(ElementType::F64)?, &self.session.algebra);
        self.fill(operator.setup().layout.n_entries(), Exactly(ElementType::F64), |y| {
            operator.residual(algebra, &u, y)?;
            operator.setup().constrain(ConstraintAction::Condense, y)
        })
    }

    pub(super) fn reactions(&mut self, step: proto::ReactionsStep) -> Result<Arc<Buffer>> {
        let mut operator = self.objects.operator(&step.operator)?.0.lock();
        let u = self.required_input(ElementType::F64)?;
        let load = self.load(operator.setup(), step.load, None)?;
        self.deliver_values(&operator.reactions(&self.session.algebra, &u, &load)?)
    }

    pub(super) fn integral(&mut self, step: &proto::IntegralStep) -> Result<Arc<Buffer>> {
        let integrand = self.integrand(&step.setup, &step.coefficients, &step.quadrature)?;
        let work = if step.on.is_empty() && step.faces.is_none() {
            integrand.integrals(&step.expressions, &step.regions)?
        } else {
            require!(step.regions.is_empty(), "give either regions, or on and faces");
            let faces = meshes::faces(self.arrays(), integrand.setup, &step.on, &step.faces)?;
            integrand.integrals_on(&faces, &step.expressions)?
        };
        self.fill_from(work, Exactly(ElementType::F64))
    }

    pub(super) fn probe(&mut self, step: &proto::ProbeStep) -> Result<Arc<Buffer>> {
        let (setup, u) = (self.objects.setup(&step.setup)?, self.required_input(ElementType::F64)?);
        setup.check_vector("the input", &u, None)?;
        let sampler = setup.sampler(&step.points)?;
        self.fill(sampler.n_rows(), Exactly(u.element()), |values| {
            setup.sample(&sampler, &u, values)
        })
    }

    pub(super) fn vtu(&mut self, step: &proto::VtuStep) -> Result<Arc<Buffer>> {
        let counts = [
            ("fields", step.fields.len(), MAX_TERMS),
            ("more_fields", step.more_fields.len(), MOST_MORE_FIELDS),
        ];
        for (field, count, most) in counts {
            require!(count <= most, "there are {count} {field}; allowed are {most}");
        }
        let own = self.integrand(&step.setup, &step.coefficients, &None)?;
        let mut fields: Vec<_> = step
            .fields
            .iter()
            .map(|(name, expression)| NamedField { name, expression, integrand: own.clone() })
            .collect();
        for proto::VtuField { name, expression, setup, array } in &step.more_fields {
            let (setup, array) = (self.objects.setup(setup)?, self.objects.array(array)?);
            require!(setup.is_on_mesh_of(own.setup), "more_fields has a set-up on another mesh");
            require!(
                fields.iter().all(|field| field.name != name),
                "two fields are named {}",
                quoted(name)
            );
            setup.require_own("an array of more_fields", array)?;
            let coefficients = forms::with_model(setup, Default::default());
            let integrand = Integrand { setup, coefficients, u: Some(array.read()), rule: None };
            fields.push(NamedField { name, expression, integrand });
        }
        let file = own.setup.vtu(&self.session.algebra, &fields)?;
        self.deliver(&file)
    }
}
