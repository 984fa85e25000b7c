//! The static study: one solve under the model's load.

use std::sync::Arc;

use parking_lot::Mutex;

use super::meshed::MeshedModel;
use super::results::{Questions, Reaction, ResultReader, Results};
use crate::backend::{Buffer, ElementType};
use crate::error::Result;
use crate::operator::Setup;
use crate::solver::{Outcome, Problem, Progress, Solver, SolverOptions, Stopping};
use crate::space::Algebra;

/// A smaller share of a load is rounding.
const NOTABLE_IMBALANCE: f64 = 1e-6;

pub struct StaticStudy {
    pub solver: SolverOptions,
    pub stopping: Stopping,
    pub questions: Questions,
}

pub struct StaticSolution {
    pub u: Arc<Buffer>,
    pub outcome: Outcome,
    pub reactions: Vec<Reaction>,
    pub results: Results,
    pub warnings: Vec<String>,
}

impl StaticStudy {
    /// `setup` is from [`MeshedModel::set_up`]. A solve that does not converge is no error.
    pub fn run(
        &self,
        model: &MeshedModel,
        setup: &Arc<Setup>,
        algebra: &Algebra,
        progress: Progress,
    ) -> Result<StaticSolution> {
        let reader = ResultReader::new(model, setup, &self.questions)?;
        let load = model.load(setup);
        let operator = Arc::new(Mutex::new(model.operator(setup)?));
        let mut solver = Solver::new(operator.clone(), self.solver, algebra)?;
        let problem = Problem {
            load: &load,
            start: setup.queue.zeros(setup.layout.n_entries(), ElementType::F64)?,
            homogeneous: false,
            stopping: self.stopping,
            progress,
        };
        let solved = solver.solve(&mut operator.lock(), algebra, problem);
        let (u, outcome) = solved.map_err(|error| model.about_load(setup, algebra, error))?;
        drop(solver);

        let mut reactions = Vec::new();
        if !model.supports().is_empty() {
            reactions = by_boundary(model, &operator.lock().reactions(algebra, &u, &load)?);
        }
        drop(operator);
        let mut warnings = Vec::new();
        if outcome.imbalance > NOTABLE_IMBALANCE {
            warnings.push(format!(
                "a share of {:.1e} of the load on a free body was out of balance, which curved \
                 boundaries or quadrature can explain, and was taken out",
                outcome.imbalance
            ));
        }
        Ok(StaticSolution { results: reader.read(algebra, &u)?, u, outcome, reactions, warnings })
    }
}

/// Adds up the reactions `[support][component]` of the supports that one boundary makes.
fn by_boundary(model: &MeshedModel, by_support: &[f64]) -> Vec<Reaction> {
    let components = model.components();
    let boundaries = model.supports().iter().map(|support| support.source.boundary);
    let rows: Vec<_> = boundaries.zip(by_support.chunks(components)).collect();
    let reaction = |own: &[(usize, &[f64])]| Reaction {
        on: model.model.boundaries[own[0].0].on.clone(),
        value: (0..components).map(|c| own.iter().map(|(_, row)| row[c]).sum()).collect(),
    };
    rows.chunk_by(|a, b| a.0 == b.0).map(reaction).collect()
}
