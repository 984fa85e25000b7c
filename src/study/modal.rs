//! A model's modes: of vibration about its unloaded state, or of buckling under its load.

use std::sync::Arc;

use super::answer::{Answer, Finding, ModeKind, Parts};
use super::boundaries::FaceTerm;
use super::meshed::MeshedModel;
use super::model::Model;
use super::names::{CellForm, FaceRole, PRESTRESS};
use super::results::{Inquiry, ResultReader, Wishes};
use super::statics::Loading;
use super::workshop::{Workshop, zeros};
use crate::backend::Buffer;
use crate::error::{Error, Reason, Result, invalid, require_in};
use crate::operator::{Coefficient, Coefficients, Definition, Operator, Update};
use crate::physics::Table;
use crate::solver::{Eigenpairs, Eigenproblem, Ending, MAX_MODES, MOST_MODE_ITERATIONS, Solver};
use crate::space::{Algebra, Array, ConstraintAction, Noise};

/// The share of a pressure's stiffness that quadrature may leave unsymmetric.
const MOST_SKEW: f64 = 1e-3;

pub struct ModalStudy {
    pub count: usize,
    pub is_buckling: bool,
}

/// The modes of one model, and their results.
struct ModeSearch<'a> {
    unloaded: MeshedModel<'a>,
    inquiry: Inquiry<'a>,
    reader: ResultReader,
}

impl ModalStudy {
    pub(super) fn run(&self, model: &Model, workshop: &Workshop, wishes: Wishes) -> Result<Answer> {
        require_in("count", self.count, 1..=MAX_MODES).map_err(|error| error.in_field("modes"))?;
        if !self.is_buckling {
            model.require_inertia("density", "[modes]")?;
        } else if model.physics.stiffening.is_none() {
            return Err(
                Error::about("buckling", "is for the kind \"elasticity\"".into()).in_field("modes")
            );
        }
        if model.has("advection") {
            return Err(Error::about("advection", "is not symmetric, as [modes] needs".into())
                .in_field("physics"));
        }
        let meshed = MeshedModel::at_rest(model, workshop)?;
        let wishes = Wishes { n_results: wishes.n_results * (self.count + 1), ..wishes };
        let (unloaded, inquiry) = (meshed.unloaded(), Inquiry::new(&meshed, wishes, false)?);
        let search = ModeSearch { reader: inquiry.reader(&unloaded)?, unloaded, inquiry };
        if self.is_buckling {
            self.buckling(meshed, search, workshop)
        } else {
            self.vibration(&meshed, search, workshop)
        }
    }

    fn vibration(
        &self,
        model: &MeshedModel,
        mut search: ModeSearch,
        workshop: &Workshop,
    ) -> Result<Answer> {
        let is_load =
            |term: &FaceTerm| term.condition.resistance.is_none() || !term.condition.is_linear;
        if !model.body_loads().is_empty()
            || !model.boundaries.totals.is_empty()
            || model.boundaries.terms.iter().any(is_load)
        {
            search
                .inquiry
                .warnings
                .push("the modes are those of the unloaded model: its loads are not used".into());
        }
        if search.unloaded.medium.tables().any(Table::uses_u) {
            return Err(invalid!("modes need constants that do not depend on u").in_field("modes"));
        }
        let mut mass = search.unloaded.mass()?;
        let mut solver =
            search.unloaded.solver(workshop).map_err(|error| match error.reason() {
                Some(Reason::NotPositive) => {
                    invalid!("they need a stiffness with no negative energy").in_field("modes")
                }
                _ => error,
            })?;
        let (shapes, values) = self.modes(&mut search, &mut solver, &mut mass, workshop)?;
        let kind = if model.model.has("density") { ModeKind::Vibration } else { ModeKind::Decay };
        Ok(Answer::new(
            shapes[0].clone(),
            Parts::Modes(kind, shapes, values),
            search.inquiry.warnings,
        ))
    }

    fn buckling(
        &self,
        model: MeshedModel,
        mut search: ModeSearch,
        workshop: &Workshop,
    ) -> Result<Answer> {
        let mut reader = search.inquiry.reader(&model)?;
        let mut loading = Loading::new(model, workshop)?;
        let mut solver = loading.model.solver(workshop)?;
        let mut loaded = loading.find(
            &mut solver,
            (&mut search.inquiry, &mut reader),
            workshop,
            "the loaded state",
        )?;
        if loaded.outcome.ending != Ending::Converged {
            return Ok(Answer::new(loaded, Parts::None, search.inquiry.warnings));
        }
        if loaded.results.peak.as_ref().is_none_or(|peak| peak.value == 0.0) {
            return Err(Error::about("buckling", "needs a load that stresses the solid".into())
                .in_field("modes"));
        }
        let mut softening =
            softening(&loading.model, &loaded.u, workshop.algebra, &mut search.inquiry.warnings)?;
        let (shapes, factors) = self.modes(&mut search, &mut solver, &mut softening, workshop)?;
        loaded.outcome = shapes[0].outcome.clone();
        Ok(Answer::new(
            loaded,
            Parts::Modes(ModeKind::Buckling, shapes, factors),
            search.inquiry.warnings,
        ))
    }

    fn modes(
        &self,
        search: &mut ModeSearch,
        solver: &mut Solver,
        mass: &mut Operator,
        workshop: &Workshop,
    ) -> Result<(Vec<Finding>, Vec<f64>)> {
        let (ModeSearch { unloaded, inquiry, reader }, algebra) = (search, workshop.algebra);
        let problem = Eigenproblem {
            mass: &mass.bind()?,
            is_vibration: !self.is_buckling,
            count: self.count,
            stopping: workshop.stopping_within(MOST_MODE_ITERATIONS),
            progress: &workshop.progress("modes"),
        };
        let stiffness = solver.operator.clone();
        let pairs = solver.eigenpairs(&stiffness.lock().bind()?, algebra, problem);
        let Eigenpairs { values, vectors, outcome } =
            pairs.map_err(|error| error.in_field("modes"))?;
        if values.len() < self.count {
            inquiry.warnings.push(format!("the model has only {} modes", values.len()));
        }
        let finding = |u: Buffer| {
            let results = inquiry.read(reader, unloaded, algebra, &u, &Coefficients::default())?;
            Ok(Finding::new(unloaded, u.into(), outcome.clone(), results))
        };
        Ok((vectors.into_iter().map(finding).collect::<Result<_>>()?, values))
    }
}

/// What the load takes from the stiffness. A pressure turns with its faces, which counts where it
/// has a potential, as on a closed ring.
fn softening(
    model: &MeshedModel,
    u: &Arc<Buffer>,
    algebra: &Algebra,
    warnings: &mut Vec<String>,
) -> Result<Operator> {
    let (setup, state) =
        (&model.setup, Coefficient::field(model.medium.components, Array::new(u.clone())));
    let coefficients = model.coefficients().clone().with(PRESTRESS, state);
    let of_stress = Definition { coefficients, ..model.linear_definition(CellForm::Softening) };
    let mut by_stress = Operator::new(setup, of_stress.clone())?;
    let boundary = model.boundary_terms(FaceRole::Turning);
    if boundary.is_empty() {
        return Ok(by_stress);
    }
    let mut with_pressure = match Operator::new(setup, Definition { boundary, ..of_stress }) {
        // The pressure is zero.
        Err(Error::Invalid(_)) => return Ok(by_stress),
        operator => operator?,
    };
    let x = zeros(setup)?;
    algebra.queue.for_each(x.length(), &Noise { values: x.reals(), first: 0 })?;
    setup.constrain(ConstraintAction::Zero, &x)?;
    let [turning, skew] = [zeros(setup)?, zeros(setup)?];
    let less = |transpose| Update { scale: -1.0, keep: 1.0, transpose };
    let whole = with_pressure.bind()?;
    [&turning, &skew]
        .into_iter()
        .try_for_each(|y| whole.apply(algebra, &x, y, Update::OVERWRITE))?;
    by_stress.bind()?.apply(algebra, &x, &turning, less(false))?;
    whole.apply(algebra, &x, &skew, less(true))?;
    let [turning, skew] = algebra.lengths_now([&turning, &skew])?;
    if skew <= MOST_SKEW * turning {
        return Ok(with_pressure);
    }
    warnings.push("a pressure ends at a free edge, so for buckling it keeps its direction".into());
    Ok(by_stress)
}
