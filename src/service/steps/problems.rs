//! The steps of a boundary value problem: loads, solves, and what is read from a solution.

use std::sync::Arc;

use super::{Exactly, Work};
use crate::backend::{Buffer, ElementType};
use crate::error::{Result, require};
use crate::form::TestedTerms;
use crate::operator::*;
use crate::service::{forms, meshes, proto, setups, solvers};

impl Work<'_> {
    /// A new vector with a load, plus `given`.
    fn load_vector(
        &self,
        setup: &Arc<Setup>,
        load: Option<proto::Load>,
        given: Option<&Buffer>,
        element: ElementType,
    ) -> Result<Buffer> {
        let proto::Load { terms, boundary, coefficients } = load.unwrap_or_default();
        let (algebra, vector) =
            (&self.session.algebra, self.session.queue.zeros(setup.layout.n_entries(), element)?);
        if let Some(given) = given {
            setup.check_vector("the input", given, None)?;
            algebra.combine(&[(1.0, given)], 0.0, &vector)?;
        }
        let coefficients = forms::coefficients(self.arrays(), setup, &coefficients)?;
        for (k, BoundaryTerm { faces, value }) in
            meshes::boundary_terms(self.arrays(), setup, &boundary)?.into_iter().enumerate()
        {
            let (setup, coefficients) = setup.on_faces(&faces, None, &coefficients)?;
            let work = Integrand { setup: &setup, coefficients, u: None, rule: None }
                .load(&TestedTerms { value, flux: String::new() });
            work.map_err(|error| error.in_field(&format!("boundary[{k}]")))?
                .add_to(algebra, &vector)?;
        }
        if let Some(terms) = terms {
            Integrand { setup, coefficients, u: None, rule: None }
                .load(&terms.into())?
                .add_to(algebra, &vector)?;
        }
        Ok(vector)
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
        let b = self.load_vector(&setup, step.load, given.as_deref(), precision)?;
        bound.lift(&b, &self.session.queue.zeros(b.length(), precision)?)?;
        self.deliver(&b)
    }

    pub(super) fn solve(&mut self, step: proto::SolveStep) -> Result<Arc<Buffer>> {
        let mut solver = self.objects.solver(&step.solver)?.lock();
        let (shared, queue, algebra) =
            (solver.operator.clone(), &self.session.queue, &self.session.algebra);
        let mut operator = shared.lock();
        let stopping =
            solvers::stopping(&step, if operator.is_nonlinear() { 100 } else { 10_000 })?;
        let (setup, given) = (operator.setup().clone(), self.input(ElementType::F64)?);
        self.check_output(setup.layout.n_entries(), Exactly(ElementType::F64))?;
        let b = self.load_vector(&setup, step.load, given.as_deref(), ElementType::F64)?;
        let start =
            (!step.start.is_empty()).then(|| self.objects.array(&step.start)).transpose()?;
        let copy = |start: &Arc<Array>| {
            let (start, copy) = (start.read(), queue.zeros(b.length(), ElementType::F64)?);
            setup.check_vector("start", &start, None)?;
            algebra.combine(&[(1.0, &start)], 0.0, &copy).map(|()| copy)
        };
        let constrain = match step.homogeneous {
            true => ConstraintAction::DistributeHomogeneous,
            false => ConstraintAction::Distribute,
        };
        let report = self.progress;
        let progress = |iteration, residual| {
            let progress = Some(proto::Progress { iteration: iteration as u32, residual });
            report(proto::Piece { progress, ..Default::default() });
        };
        let (u, outcome) = if operator.is_nonlinear() {
            let vectors = (&b, start.map(copy).transpose()?);
            solver.solve_nonlinear(
                &mut operator,
                algebra,
                vectors,
                constrain,
                (stopping, &progress),
            )?
        } else {
            let (bound, zeros) = (operator.bind()?, || queue.zeros(b.length(), ElementType::F64));
            match step.homogeneous || !setup.has_inhomogeneities() {
                true => setup.constrain(ConstraintAction::Condense, &b)?,
                false => bound.lift(&b, &zeros()?)?,
            }
            let x = start.map_or_else(zeros, copy)?;
            let outcome = solver.solve(&bound, algebra, (&b, &x), stopping, &progress)?;
            setup.constrain(constrain, &x)?;
            (Arc::new(x), outcome)
        };
        drop(b);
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
        require!(operator.precision() == ElementType::F64, "reactions need a float64 operator");
        let (setup, u) = (&operator.setup().clone(), self.required_input(ElementType::F64)?);
        require!(setup.n_reactions() > 0, "the set-up has no dirichlet conditions");
        setup.check_vector("the input", &u, Some(ElementType::F64))?;
        let imbalance = self.load_vector(setup, step.load, None, ElementType::F64)?;
        let (algebra, forces) =
            (&self.session.algebra, self.session.queue.zeros(u.length(), ElementType::F64)?);
        match operator.is_nonlinear() {
            true => operator.residual(algebra, &u, &forces)?,
            false => operator.bind()?.add_terms(&u, &forces, 1.0)?,
        }
        algebra.combine(&[(1.0, &forces), (-1.0, &imbalance)], 0.0, &imbalance)?;
        self.deliver_values(&setup.reactions(algebra, &imbalance)?)
    }

    pub(super) fn integral(&mut self, step: &proto::IntegralStep) -> Result<Arc<Buffer>> {
        let integrand = self.integrand(&step.setup, &step.coefficients, &step.quadrature)?;
        let work = if step.on.is_empty() && step.faces.is_none() {
            integrand.integrals(&step.expressions, &step.regions)?
        } else {
            require!(step.regions.is_empty(), "give either regions, or on and faces");
            let faces = meshes::faces(self.arrays(), integrand.setup, &step.on, &step.faces)?;
            let rule = step.quadrature.as_ref().map(setups::quadrature).transpose()?;
            let (setup, coefficients) =
                integrand.setup.on_faces(&faces, rule, &integrand.coefficients)?;
            Integrand { setup: &setup, coefficients, u: integrand.u, rule: None }
                .integrals(&step.expressions, &[])?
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
        require!(
            step.fields.len() <= MAX_TERMS,
            "there are {} fields; allowed are {MAX_TERMS}",
            step.fields.len()
        );
        let fields: Vec<_> = step
            .fields
            .iter()
            .map(|(name, expression)| (name.as_str(), expression.as_str()))
            .collect();
        let file = self
            .integrand(&step.setup, &step.coefficients, &None)?
            .vtu(&self.session.algebra, &fields)?;
        self.deliver(&file)
    }
}
