//! An operator with a method and a preconditioner, which follow changes to the operator.

use std::cell::Cell;
use std::sync::Arc;

use parking_lot::Mutex;

use super::aside::Aside;
use super::dominance::mass_dominates;
use super::interface::Preconditioner;
use super::jacobi::Diagonal;
use super::krylov::{Method, Preconditioners};
use super::motions::{Balance, FreeMotions, expect_motions, free_motions};
use super::multigrid::{self, Cycle, Design, Hierarchy, Proportions, Smoothing};
use super::passes::Passes;
use super::problem::{Outcome, Problem};
use super::rehearsal::rehearse;
use super::row_sizes::{Extent, row_sizes};
use super::scales::Softness;
use super::stopping::Ending;
use super::system::System;
use crate::backend::{Buffer, ElementType};
use crate::error::{Error, Result, require};
use crate::operator::{BoundOperator, Definition, Operator};
use crate::space::{Algebra, Bodies, ConstraintAction};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preconditioning {
    Identity,
    Jacobi,
    Chebyshev,
    Multigrid,
}

/// What is left as `None` is chosen from the operator.
#[derive(Clone, Copy, Debug, Default)]
pub struct SolverOptions {
    pub method: Option<Method>,
    pub preconditioning: Option<Preconditioning>,
    /// The degree of the Chebyshev polynomials.
    pub smoothing_degree: Option<usize>,
}

pub struct Solver {
    pub operator: Arc<Mutex<Operator>>,
    pub method: Method,
    pub preconditioning: Preconditioning,
    /// For Newton's method on a solid that resists a change of volume: a whole step swells it and
    /// raises the residual, and the next undoes that, where a line search would crawl.
    pub may_overshoot: bool,
    options: SolverOptions,
    /// Found when they are first needed.
    bodies: Option<Arc<Bodies>>,
    pub(super) prepared: Option<Prepared>,
    hierarchy: Hierarchy,
    /// Set where Newton's method is to keep its cycle from one solve to the next: how well that serves.
    pub(super) lasting_effort: Option<Option<[f64; 2]>>,
    /// Those of the last linear solve.
    last_iterations: Cell<usize>,
}

pub(super) struct Prepared {
    /// The operator's, when this was built.
    pub generation: u64,
    /// The first, and any to turn to.
    pub preconditioners: Vec<Box<dyn Preconditioner>>,
    pub survey: Survey,
}

/// What decides whether a solve has converged, and whether it can.
#[derive(Default)]
pub(super) struct Survey {
    pub rows: Option<Extent>,
    softness: Option<Softness>,
    pub motions: FreeMotions,
}

impl Solver {
    pub fn new(
        operator: Arc<Mutex<Operator>>,
        options: SolverOptions,
        algebra: &Algebra,
    ) -> Result<Self> {
        let mut locked = operator.lock();
        require!(locked.precision() == ElementType::F64, "a solver needs a float64 operator");
        let mut solver = Self {
            operator: operator.clone(),
            method: Method::Cg,
            preconditioning: Preconditioning::Jacobi,
            bodies: None,
            may_overshoot: false,
            last_iterations: Cell::new(0),
            lasting_effort: None,
            prepared: None,
            hierarchy: Hierarchy::new(Design::QUICKEST),
            options,
        };
        locked.expect_diagonal()?;
        // Newton's method prepares for the states that it meets.
        if locked.is_nonlinear() {
            locked.expect_evaluations()?;
            solver.choose(&locked);
        } else {
            solver.prepare(&locked.bind()?, algebra)?;
        }
        Ok(solver)
    }

    fn choose(&mut self, operator: &Operator) {
        let method = if operator.is_symmetric() { Method::Cg } else { Method::Gmres };
        self.method = self.options.method.unwrap_or(method);
        let by_setup = || {
            if multigrid::suits(operator.setup()) {
                Preconditioning::Multigrid
            } else {
                Preconditioning::Jacobi
            }
        };
        self.preconditioning = self.options.preconditioning.unwrap_or_else(by_setup);
    }

    pub(super) fn prepare(
        &mut self,
        operator: &BoundOperator,
        algebra: &Algebra,
    ) -> Result<&Prepared> {
        let generation = operator.operator.generation();
        // The old one goes first, so that both need not fit at once.
        let prepared = match self.prepared.take().filter(|old| old.generation == generation) {
            Some(prepared) => prepared,
            None => self.build(operator, algebra)?,
        };
        Ok(self.prepared.insert(prepared))
    }

    /// So that nothing which was learnt from a bad state lasts.
    pub(super) fn forget_cycle(&mut self) {
        (self.prepared, self.hierarchy) = (None, Hierarchy::new(Design::QUICKEST));
    }

    fn build(&mut self, operator: &BoundOperator, algebra: &Algebra) -> Result<Prepared> {
        self.choose(operator.operator);
        let (setup, is_nonlinear) = (operator.operator.setup(), operator.operator.is_nonlinear());
        let is_positive = self.method == Method::Cg && operator.operator.is_symmetric();
        let is_default = self.options.preconditioning.is_none();
        let is_open = is_default && self.options.smoothing_degree.is_none();
        let _compiling = self.bodies.is_none().then(|| expect_motions(setup)).transpose()?;
        if is_open && is_positive && !is_nonlinear && mass_dominates(operator, algebra)? {
            self.preconditioning = Preconditioning::Jacobi;
        }
        let kind = self.preconditioning;
        let (cycle, survey) = match kind {
            Preconditioning::Chebyshev | Preconditioning::Multigrid => {
                let (cycle, survey) = self.cycle(operator, is_positive, algebra)?;
                (Some(cycle), survey)
            }
            _ if is_nonlinear => (None, Survey::default()),
            Preconditioning::Identity | Preconditioning::Jacobi => {
                (None, self.survey(operator, algebra)?)
            }
        };
        // A derivative need not be positive at every state on the way.
        let may_give_way = is_nonlinear || is_default && !is_positive;
        let mut preconditioners: Vec<Box<dyn Preconditioner>> = match cycle {
            Some(Err(Error::Invalid(_))) if may_give_way => Vec::new(),
            Some(cycle) => vec![Box::new(cycle?)],
            None if kind == Preconditioning::Identity => {
                vec![Box::new(Diagonal::identity(setup, algebra)?)]
            }
            None => Vec::new(),
        };
        if preconditioners.is_empty() && !is_nonlinear {
            self.preconditioning = Preconditioning::Jacobi;
        }
        // A cycle on the positive part alone may lose to Jacobi, as where advection dominates.
        if preconditioners.is_empty() || is_default && !is_positive && !is_nonlinear {
            preconditioners.push(Box::new(Diagonal::jacobi(operator, algebra)?));
        }
        Ok(Prepared { generation: operator.operator.generation(), preconditioners, survey })
    }

    /// Builds a cycle while it surveys the operator, and another if the survey calls for that.
    fn cycle(
        &mut self,
        operator: &BoundOperator,
        is_positive: bool,
        algebra: &Algebra,
    ) -> Result<(Result<Cycle>, Survey)> {
        let setup = operator.operator.setup();
        let mut definition: Definition = operator.operator.definition().clone().frozen();
        if !is_positive {
            definition = definition.positive_part();
        }
        let (kind, degree) = (self.preconditioning, self.options.smoothing_degree);
        let build = |hierarchy: &mut Hierarchy| match kind {
            Preconditioning::Chebyshev => {
                hierarchy.one_level(&definition, setup, Smoothing::new(degree, 5), algebra)
            }
            _ => hierarchy.all_levels(&definition, setup, Smoothing::new(degree, 3), algebra),
        };
        let mut design = self.hierarchy.design;
        design.is_partial = !is_positive;
        design.has_point_data = definition.has_point_data();
        design.keeps_rule |= design.is_partial || design.has_point_data;
        let mut hierarchy = std::mem::replace(&mut self.hierarchy, Hierarchy::new(design));
        if hierarchy.design != design {
            hierarchy = Hierarchy::new(design);
        }
        let ignores_shape =
            kind == Preconditioning::Chebyshev || definition.form.is_on_reference_cell();
        let (mut cycle, sizes, survey) = std::thread::scope(|scope| {
            let cycle = Aside::start(scope, || build(&mut hierarchy));
            let proportions = Aside::start(scope, || {
                if ignores_shape { Ok(None) } else { Proportions::of(setup, algebra) }
            });
            let sizes = self.row_sizes(operator, algebra)?;
            // Newton's method surveys only the states that it starts and ends at.
            let survey = if operator.operator.is_nonlinear() {
                Survey { rows: Extent::of(algebra, &sizes)?, ..Survey::default() }
            } else {
                self.survey_with(operator, &sizes, algebra)?
            };
            let n_bodies = self.bodies(operator)?.count();
            design.is_slender =
                proportions.finish()?.is_some_and(|found| found.are_slender(n_bodies));
            Ok::<_, Error>((cycle.finish(), sizes, survey))
        })?;
        design = design.revised(&sizes, survey.rows, &cycle, algebra)?;
        if design != hierarchy.design {
            algebra.queue.check_wanted()?;
            drop(cycle);
            hierarchy = Hierarchy::new(design);
            cycle = std::thread::scope(|scope| {
                scope.spawn(|| drop(rehearse(algebra, design.precision)));
                build(&mut hierarchy)
            });
        }
        // What a failure leaves half built is not kept.
        self.hierarchy = if cycle.is_ok() { hierarchy } else { Hierarchy::new(design) };
        Ok((cycle, survey))
    }

    fn bodies(&mut self, operator: &BoundOperator) -> Result<&Arc<Bodies>> {
        Ok(match &mut self.bodies {
            Some(bodies) => bodies,
            unknown => unknown.insert(Bodies::of(&operator.operator.setup().space)?.into()),
        })
    }

    fn row_sizes(&self, operator: &BoundOperator, algebra: &Algebra) -> Result<Buffer> {
        row_sizes(operator, algebra, self.method == Method::Cg)
    }

    pub(super) fn softness(
        &self,
        operator: &BoundOperator,
        algebra: &Algebra,
    ) -> Result<Option<Softness>> {
        let sizes = self.row_sizes(operator, algebra)?;
        let rows = Extent::of(algebra, &sizes)?;
        rows.map(|rows| Softness::of(operator, &sizes, rows, algebra)).transpose()
    }

    pub(super) fn survey(&mut self, operator: &BoundOperator, algebra: &Algebra) -> Result<Survey> {
        self.survey_with(operator, &self.row_sizes(operator, algebra)?, algebra)
    }

    fn survey_with(
        &mut self,
        operator: &BoundOperator,
        sizes: &Buffer,
        algebra: &Algebra,
    ) -> Result<Survey> {
        let bodies = self.bodies(operator)?;
        let rows = Extent::of(algebra, sizes)?;
        let mut motions = free_motions(operator, bodies, sizes, algebra)?;
        // A contrast asks for a residual below the rounding errors that lie along a null motion.
        motions.disturbing |= rows.is_some_and(Extent::has_contrast);
        let softness = rows.map(|rows| Softness::of(operator, sizes, rows, algebra)).transpose()?;
        Ok(Survey { rows, softness, motions })
    }

    /// Lets the preconditioner serve on for an operator that has changed only a little. Tells
    /// whether it can.
    pub(super) fn keep_preconditioner_for(&mut self, operator: &Operator) -> bool {
        let kept = self.prepared.as_mut().filter(|old| old.survey.motions.each().next().is_none());
        kept.map(|old| old.generation = operator.generation()).is_some()
    }

    /// Whether a solve has nothing to build.
    pub fn is_ready(&self) -> bool {
        let operator = self.operator.lock();
        !operator.is_nonlinear()
            && operator.is_up_to_date()
            && self.prepared.as_ref().is_some_and(|old| old.generation == operator.generation())
    }

    /// The length of a vector on each level of the preconditioner, finest first.
    pub fn level_sizes(&self) -> Vec<usize> {
        self.prepared
            .iter()
            .flat_map(|prepared| prepared.preconditioners[0].choices().level_sizes)
            .collect()
    }

    /// The dimension of the operator's null space, among constants and rigid motions.
    pub fn null_dimension(&self) -> usize {
        self.prepared.as_ref().map_or(0, |prepared| prepared.survey.motions.null_dimension())
    }

    /// `M r` on the free rows, and r on the others.
    pub fn precondition(
        &mut self,
        operator: &BoundOperator,
        algebra: &Algebra,
        r: &Buffer,
    ) -> Result<Buffer> {
        let preconditioner = &self.prepare(operator, algebra)?.preconditioners[0];
        preconditioner.work_harder(false);
        let (setup, queue) = (operator.operator.setup(), &algebra.queue);
        let (free, z) = (queue.duplicate(r)?, queue.zeros(r.length(), ElementType::F64)?);
        setup.constrain(ConstraintAction::Zero, &free)?;
        // A cycle works in single precision, which only a vector of about unit size is sure to fit.
        let size = algebra.norm_now(&free)?.max(f64::MIN_POSITIVE);
        preconditioner.apply(algebra, &free, size.recip(), &z)?;
        setup.constrain(ConstraintAction::Zero, &z)?;
        algebra.combine(&[(1.0, r), (-1.0, &free)], 0.0, &free)?;
        algebra.combine(&[(1.0, &free), (size, &z)], 0.0, &z).map(|()| z)
    }

    /// Returns `u`, by Newton's method if the operator is nonlinear.
    pub fn solve(
        &mut self,
        operator: &mut Operator,
        algebra: &Algebra,
        problem: Problem,
    ) -> Result<(Arc<Buffer>, Outcome)> {
        let forces = problem.load.assemble(algebra, ElementType::F64)?;
        if operator.is_nonlinear() {
            return self.solve_nonlinear(operator, algebra, &forces, problem);
        }
        let outcome = self.solve_for(&operator.bind()?, algebra, forces, &problem)?;
        Ok((problem.start.into(), outcome))
    }

    /// With a linear operator and the load's vector. The problem's start becomes the solution.
    pub fn solve_for(
        &mut self,
        operator: &BoundOperator,
        algebra: &Algebra,
        forces: Buffer,
        problem: &Problem,
    ) -> Result<Outcome> {
        self.prepare(operator, algebra)?;
        self.solve_linear(operator, None, algebra, forces, problem)
    }

    /// Solves with the transpose, and for a nonlinear form with that of its derivative at its state.
    /// The preconditioners are symmetric, and so serve as they are.
    pub fn solve_transposed(
        &mut self,
        operator: &mut Operator,
        algebra: &Algebra,
        problem: Problem,
    ) -> Result<(Arc<Buffer>, Outcome)> {
        let forces = problem.load.assemble(algebra, ElementType::F64)?;
        let operator = &operator.bind()?;
        self.prepare(operator, algebra)?;
        let is_nonlinear = operator.operator.is_nonlinear();
        let survey = is_nonlinear.then(|| self.survey(operator, algebra)).transpose()?;
        let outcome =
            self.solve_linear(&operator.transposed(), survey.as_ref(), algebra, forces, &problem)?;
        Ok((problem.start.into(), outcome))
    }

    /// `survey` takes the place of the prepared one.
    fn solve_linear(
        &self,
        operator: &BoundOperator,
        survey: Option<&Survey>,
        algebra: &Algebra,
        b: Buffer,
        problem: &Problem,
    ) -> Result<Outcome> {
        let prepared = self.prepared.as_ref().expect("the caller has prepared");
        let Survey { softness, motions, .. } = survey.unwrap_or(&prepared.survey);
        let (setup, u) = (operator.operator.setup(), &problem.start);
        let zeros = || algebra.queue.zeros(b.length(), ElementType::F64);
        setup.constrain(ConstraintAction::Condense, &b)?;
        let forces =
            (motions.null_dimension() > 0).then(|| algebra.queue.duplicate(&b)).transpose()?;
        if !problem.homogeneous && setup.has_inhomogeneities() {
            operator.lift(&b, &zeros()?)?;
        }
        let is_symmetric = operator.operator.is_symmetric();
        let balance =
            Balance { motions, algebra, load: problem.load, own_load: None, is_symmetric };
        let mut imbalance = 0.0;
        // The supports do no work in a null motion, so their forces have no say in its balance.
        if let Some(forces) = forces.as_ref().filter(|_| is_symmetric) {
            imbalance = balance.check(forces, forces)?;
        }
        let unsymmetric = forces.filter(|_| !is_symmetric);
        let scale = unsymmetric.as_ref().map(|_| algebra.queue.duplicate(&b)).transpose()?;

        let passes = Passes {
            system: System::new(operator, motions),
            preconditioners: Preconditioners::new(&prepared.preconditioners),
            algebra,
            method: self.method,
            stopping: problem.stopping,
            softness: softness.as_ref(),
            progress: problem.progress,
            likely_iterations: self.last_iterations.get(),
        };
        let outcome = passes.solve(&b, u)?;
        self.last_iterations.set(outcome.residuals.len() - 1);
        setup.constrain(problem.distribution(), u)?;
        // What an unsymmetric operator cannot balance shows only in the solution's residual.
        if let Some((remainder, scale)) = unsymmetric.zip(scale)
            && outcome.ending == Ending::Converged
        {
            operator.add_terms(u, &remainder, -1.0)?;
            setup.constrain(ConstraintAction::Condense, &remainder)?;
            imbalance = balance.check(&remainder, &scale)?;
        }
        Ok(Outcome { null_dimension: motions.null_dimension(), imbalance, ..outcome })
    }
}
