//! What a study found, as messages and as objects of its session.

use std::sync::Arc;

use crate::backend::Queue;
use crate::error::Result;
use crate::physics::Physics;
use crate::service::new_objects::NewObjects;
use crate::service::{proto, solvers};
use crate::study::{
    Answer, BoundaryFlow, Extremes, Extremum, Finding, History, Ledger, ModeKind, NamedValue,
    Parts, ProbeValues, Reaction, Results, Round,
};

pub struct Reporter<'a, 'b> {
    pub physics: &'static Physics,
    pub queue: &'a Queue,
    pub objects: &'a mut NewObjects<'b>,
}

fn extremum(Extremum { value, at, region, .. }: Extremum) -> proto::Extremum {
    proto::Extremum { value, at, region }
}

fn balance(ledger: Ledger) -> (proto::Balance, Vec<proto::Reaction>) {
    let Ledger { body, boundaries, supports, absorbed, imbalance, reactions } = ledger;
    let flow = |BoundaryFlow { on, key, value }| proto::BoundaryFlow { on, key: key.into(), value };
    let reaction = |Reaction { on, value, moment }| proto::Reaction { on, value, moment };
    let boundaries = boundaries.into_iter().map(flow).collect();
    (
        proto::Balance { body, boundaries, supports, absorbed, imbalance },
        reactions.into_iter().map(reaction).collect(),
    )
}

fn add_eigenvalues(report: &mut proto::StudyReport, kind: ModeKind, values: Vec<f64>) {
    if let ModeKind::Vibration = kind {
        report.frequencies =
            values.iter().map(|value| value.max(0.0).sqrt() / std::f64::consts::TAU).collect();
    }
    match kind {
        ModeKind::Vibration | ModeKind::Decay => report.eigenvalues = values,
        ModeKind::Buckling => report.load_factors = values,
    }
}

impl Reporter<'_, '_> {
    fn results(&self, results: Results) -> proto::StudyReport {
        let is_solid = self.physics.is_vector;
        let probe = |ProbeValues { at, value, flux, von_mises }| {
            let (stress, flux) = if is_solid { (flux, Vec::new()) } else { (Vec::new(), flux) };
            proto::Probe { at, value, stress, von_mises, flux, name: String::new() }
        };
        let named =
            |NamedValue { name, at, value }| proto::Probe { name, at, value, ..Default::default() };
        let extremes = |Extremes { name, min, max }| proto::Extremes {
            name,
            min: Some(extremum(min)),
            max: Some(extremum(max)),
        };
        let (balance, reactions) = results.ledger.map(balance).unzip();
        let integrals = results.integrals.into_iter();
        proto::StudyReport {
            volume: results.volume,
            integral: results.integral,
            l2_norm: results.l2_norm,
            reactions: reactions.unwrap_or_default(),
            peak_von_mises: results.peak.as_ref().filter(|_| is_solid).map(|peak| peak.value),
            peak: results.peak.map(extremum),
            probes: results.probes.into_iter().map(probe).collect(),
            probe: results.named_probes.into_iter().map(named).collect(),
            extremes: results.extremes.into_iter().map(extremes).collect(),
            integrals: integrals.map(|(name, values)| (name, proto::Numbers { values })).collect(),
            error_estimate: results.error_estimate,
            balance,
            ..Default::default()
        }
    }

    fn finding(&mut self, found: Finding) -> Result<proto::StudyReport> {
        Ok(proto::StudyReport {
            setup: Some(self.objects.setup(&found.setup)?),
            solution: Some(self.objects.array(&found.u, Some(&found.setup))?),
            n_dofs: found.setup.n_unknowns() as u64,
            summary: Some(solvers::summary(found.outcome)),
            outputs: found.outputs.iter().map(|&name| name.into()).collect(),
            name: found.name,
            time: found.time,
            kinetic_energy: found.kinetic_energy,
            load_steps: found.load_steps.map_or(0, |(steps, _)| steps as u32),
            load_share: found.load_steps.map(|(_, share)| share),
            ..self.results(found.results)
        })
    }

    /// Only the whole report has its solve's residuals, which could fill a message.
    fn parts(&mut self, parts: Vec<Finding>) -> Result<Vec<proto::StudyReport>> {
        parts.into_iter().map(|part| self.finding(part).map(without_residuals)).collect()
    }

    fn round(&self, round: Round) -> proto::StudyReport {
        let case = |(name, results)| proto::StudyReport { name, ..self.results(results) };
        let setup = proto::SetupInfo {
            degree: round.degree as u32,
            n_cells: round.n_cells as u64,
            ..Default::default()
        };
        let mut report = without_residuals(proto::StudyReport {
            setup: Some(setup),
            n_dofs: round.n_dofs as u64,
            summary: Some(solvers::summary(round.outcome)),
            cases: round.cases.into_iter().map(case).collect(),
            ..self.results(round.results)
        });
        round
            .eigenvalues
            .into_iter()
            .for_each(|(kind, values)| add_eigenvalues(&mut report, kind, values));
        report
    }

    fn history(&mut self, history: History) -> Result<proto::History> {
        let values = Arc::new(self.queue.upload(&history.values)?);
        Ok(proto::History {
            values: Some(self.objects.array(&values, None)?),
            columns: history.columns,
            steps: history.steps as u32,
            rejected_steps: history.rejected_steps as u32,
        })
    }

    /// A case has all its outputs, and a mode only its shape.
    fn fields(&self, report: &proto::StudyReport) -> Vec<proto::VtuField> {
        let field = |part: &proto::StudyReport, name: String, expression: &str| proto::VtuField {
            setup: part.setup.iter().map(|setup| &*setup.id).collect(),
            array: part.solution.iter().map(|array| &*array.id).collect(),
            expression: expression.into(),
            name,
        };
        let shape = if self.physics.is_vector { "displacement" } else { "u" };
        let modes = report
            .modes
            .iter()
            .zip(1..)
            .map(|(mode, number)| field(mode, format!("mode {number}"), shape));
        let cases = report.cases.iter().flat_map(|case| {
            case.outputs
                .iter()
                .map(move |output| field(case, format!("{output}: {}", case.name), output))
        });
        modes.chain(cases).collect()
    }

    pub fn answer(&mut self, answer: Answer) -> Result<proto::StudyReport> {
        let mut report = self.finding(answer.main)?;
        match answer.parts {
            Parts::None => {}
            Parts::Cases(cases) => report.cases = self.parts(cases)?,
            Parts::Modes(kind, shapes, values) => {
                report.modes = self.parts(shapes)?;
                add_eigenvalues(&mut report, kind, values);
            }
            Parts::States(states, history) => {
                (report.states, report.history) =
                    (self.parts(states)?, Some(self.history(history)?))
            }
        }
        Ok(proto::StudyReport {
            rounds: answer.rounds.into_iter().map(|round| self.round(round)).collect(),
            fields: self.fields(&report),
            singularity: answer.is_singular,
            warnings: answer.warnings,
            failure: answer.failure.unwrap_or_default(),
            ..report
        })
    }
}

fn without_residuals(mut report: proto::StudyReport) -> proto::StudyReport {
    report.summary.iter_mut().for_each(|summary| summary.residuals.clear());
    report
}
