//! What a study gives back.

use std::sync::Arc;

use super::history::History;
use super::meshed::MeshedModel;
use super::results::Results;
use crate::backend::Buffer;
use crate::error::{Error, Result};
use crate::operator::Setup;
use crate::physics::solid::TEMPERATURE;
use crate::solver::{Ending, Outcome};

/// One solution.
#[derive(Clone)]
pub struct Finding {
    /// It has the names of the solution's own model.
    pub setup: Arc<Setup>,
    pub u: Arc<Buffer>,
    pub outcome: Outcome,
    pub results: Results,
    /// The names that go into a result file.
    pub outputs: Vec<&'static str>,
    /// Of a load case.
    pub name: String,
    pub time: Option<f64>,
    pub kinetic_energy: Option<f64>,
    /// How many were taken, and the share of the load that they reached.
    pub load_steps: Option<(usize, f64)>,
}

impl Finding {
    pub(super) fn new(
        model: &MeshedModel,
        u: Arc<Buffer>,
        outcome: Outcome,
        results: Results,
    ) -> Self {
        let (name, time, kinetic_energy, load_steps) = Default::default();
        let outputs = model
            .physics()
            .outputs
            .iter()
            .copied()
            .chain(model.is_heated().then_some(TEMPERATURE))
            .collect();
        Self {
            setup: model.setup.clone(),
            outputs,
            u,
            outcome,
            results,
            name,
            time,
            kinetic_energy,
            load_steps,
        }
    }
}

/// What an eigenvalue is.
#[derive(Clone, Copy)]
pub enum ModeKind {
    /// The square of an angular frequency.
    Vibration,
    /// The rate at which a temperature dies away.
    Decay,
    /// A factor of the load.
    Buckling,
}

/// The solutions of a study that has several.
pub enum Parts {
    None,
    Cases(Vec<Finding>),
    /// With their eigenvalues.
    Modes(ModeKind, Vec<Finding>, Vec<f64>),
    States(Vec<Finding>, History),
}

/// What is kept of the study on one mesh at one degree.
pub struct Round {
    pub degree: usize,
    pub n_cells: usize,
    pub n_dofs: usize,
    pub outcome: Outcome,
    pub results: Results,
    pub cases: Vec<(String, Results)>,
    pub eigenvalues: Option<(ModeKind, Vec<f64>)>,
}

pub struct Answer {
    pub main: Finding,
    pub parts: Parts,
    pub rounds: Vec<Round>,
    pub is_singular: bool,
    pub warnings: Vec<String>,
    /// Why it stopped midway.
    pub failure: Option<String>,
    /// If they were wished: each cell's share of the error.
    pub(super) indicators: Vec<f64>,
}

impl Answer {
    pub(super) fn new(main: Finding, parts: Parts, warnings: Vec<String>) -> Self {
        Self {
            main,
            parts,
            rounds: Vec::new(),
            is_singular: false,
            warnings,
            failure: None,
            indicators: Vec::new(),
        }
    }

    pub(super) fn fail(&mut self, why: String) {
        if self.main.outcome.ending == Ending::Converged {
            self.main.outcome.ending = Ending::Breakdown;
        }
        self.failure = Some(why);
    }

    pub(super) fn has_converged(&self) -> bool {
        self.main.outcome.ending == Ending::Converged
    }

    /// The cases, or else the one solution.
    pub(super) fn loadings(&self) -> &[Finding] {
        match &self.parts {
            Parts::Cases(cases) => cases,
            _ => std::slice::from_ref(&self.main),
        }
    }

    pub(super) fn as_round(&self) -> Round {
        let Finding { setup, outcome, results, .. } = &self.main;
        let (mut cases, mut eigenvalues) = (Vec::new(), None);
        match &self.parts {
            Parts::Cases(all) => {
                cases.extend(all.iter().map(|case| (case.name.clone(), case.results.clone())))
            }
            Parts::Modes(kind, _, values) => eigenvalues = Some((*kind, values.clone())),
            Parts::None | Parts::States(..) => {}
        }
        let (degree, n_cells, n_dofs) = (setup.degree(), setup.n_cells(), setup.n_unknowns());
        Round {
            degree,
            n_cells,
            n_dofs,
            outcome: outcome.clone(),
            results: results.clone(),
            cases,
            eigenvalues,
        }
    }
}

/// The words of an error after which the finished steps are still worth having. Any other is passed on.
pub fn as_failure(error: Error) -> Result<String> {
    match error {
        Error::Invalid(_) | Error::TooLarge(_) | Error::Busy(_) => Ok(error.to_string()),
        other => Err(other),
    }
}
