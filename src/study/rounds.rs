//! A whole study: once, at several degrees, or on meshes that its errors refine.

use std::sync::Arc;

use rayon::prelude::*;

use super::answer::{Answer, Round, as_failure};
use super::cases::{self, LoadCase};
use super::modal::ModalStudy;
use super::model::Model;
use super::questions::Questions;
use super::results::Wishes;
use super::statics;
use super::transient::TimeStudy;
use super::workshop::Workshop;
use crate::error::{Error, Result};

/// The cells that are refined have this share of the error's square (Dorfler, 1996).
const MARKED_SHARE: f64 = 0.5;
/// A peak is singular if it grows like the resolution to at least this power.
const LEAST_GROWTH: f64 = 0.1;
/// Peaks are compared at resolutions that differ by at least this factor.
const LEAST_SPACING: f64 = 1.3;

pub enum StudyKind {
    Static(Vec<LoadCase>),
    Modes(ModalStudy),
    Time(TimeStudy),
}

pub struct Adaptivity {
    pub tolerance: f64,
    pub max_rounds: usize,
    pub max_dofs: usize,
}

pub struct Study {
    pub kind: StudyKind,
    pub questions: Questions,
    /// In place of the workshop's, if there are any.
    pub degrees: Vec<usize>,
    pub adaptivity: Option<Adaptivity>,
}

impl Study {
    fn check(&self, workshop: &Workshop) -> Result<()> {
        if !self.degrees.is_sorted_by(|a, b| a < b) {
            return Err(Error::about("degree", "must ascend".into()));
        }
        self.degrees.iter().try_for_each(|&degree| (workshop.options)(degree).map(drop))?;
        let Some(Adaptivity { tolerance, .. }) = self.adaptivity else { return Ok(()) };
        if !matches!(self.kind, StudyKind::Static(_)) || self.degrees.len() > 1 {
            return Err(Error::about("adapt", "is for a static study at one degree".into()));
        }
        if !(tolerance > 0.0 && tolerance < 1.0) {
            return Err(Error::out_of_range("tolerance", tolerance, "(0, 1)").in_field("adapt"));
        }
        Ok(())
    }

    fn run_once(&self, model: &Model, workshop: &Workshop) -> Result<Answer> {
        let n_rounds =
            self.adaptivity.as_ref().map_or(self.degrees.len(), |own| own.max_rounds + 1);
        let wishes = Wishes {
            questions: &self.questions,
            n_results: n_rounds.max(1),
            has_peak: n_rounds > 1,
            has_indicators: self.adaptivity.is_some(),
        };
        match &self.kind {
            StudyKind::Static(cases) if cases.is_empty() => statics::run(model, workshop, wishes),
            StudyKind::Static(cases) => cases::run(model, cases, workshop, wishes),
            StudyKind::Modes(study) => study.run(model, workshop, wishes),
            StudyKind::Time(study) => study.run(model, workshop, wishes),
        }
    }

    /// A solve that does not converge is no error.
    pub fn run(&self, model: &Model, mut workshop: Workshop) -> Result<Answer> {
        self.check(&workshop)?;
        workshop.degree = self.degrees.first().copied().unwrap_or(workshop.degree);
        let mut answer = self.run_once(model, &workshop)?;
        if self.degrees.len() < 2 && self.adaptivity.is_none() {
            return Ok(answer);
        }
        let mut rounds = vec![answer.as_round()];
        while answer.has_converged() {
            let number = rounds.len() + 1;
            let news = |stage: std::fmt::Arguments, iteration, residual| {
                (workshop.news)(format_args!("round {number} {stage}"), iteration, residual);
            };
            let mut next = Workshop { news: &news, ..workshop.clone() };
            let finer = self
                .prepare_round(&mut next, &mut answer, rounds.len())
                .and_then(|goes_on| goes_on.then(|| self.run_once(model, &next)).transpose());
            match finer {
                Ok(None) => break,
                Ok(Some(finer)) if finer.has_converged() => answer = finer,
                Ok(Some(finer)) => {
                    let why = finer.failure.unwrap_or("the solve did not converge".into());
                    answer.fail(format!("round {number}: {why}"));
                }
                Err(error) => answer.fail(format!("round {number}: {}", as_failure(error)?)),
            }
            if answer.failure.is_none() {
                rounds.push(answer.as_round());
                workshop.mesh = next.mesh;
            }
        }
        if matches!(self.kind, StudyKind::Static(_)) {
            note_singularities(&mut answer, &rounds);
        }
        Ok(Answer { rounds, ..answer })
    }

    /// Gives the workshop the next degree or mesh, and tells whether there is one.
    fn prepare_round(
        &self,
        workshop: &mut Workshop,
        last: &mut Answer,
        n_done: usize,
    ) -> Result<bool> {
        let Some(Adaptivity { tolerance, max_rounds, max_dofs }) = self.adaptivity else {
            return Ok(self.degrees.get(n_done).map(|&degree| workshop.degree = degree).is_some());
        };
        let errors =
            last.loadings().iter().map(|own| own.results.error_estimate.unwrap_or(f64::INFINITY));
        let error = errors.fold(0.0, f64::max);
        let limit = match last.main.setup.n_unknowns() {
            _ if error <= tolerance => return Ok(false),
            _ if n_done >= max_rounds => Some("max_rounds"),
            n_dofs if n_dofs >= max_dofs => Some("max_dofs"),
            _ => error.is_infinite().then_some("a mesh with no error estimate"),
        };
        if let Some(limit) = limit {
            last.warnings.push(format!("adapt stopped at {limit}, with an error of {error:.1e} for a tolerance of {tolerance:.1e}"));
            return Ok(false);
        }
        let (mesh, host) = (&workshop.mesh, &workshop.algebra.queue.host_bytes);
        let cells = mesh.can_refine_locally().then(|| marked(&last.indicators));
        let _host = host.reserve(mesh.bytes_for_refining(cells.as_deref()).into())?;
        let finer = mesh.refined(cells.as_deref())?;
        workshop.mesh = Arc::new(host.charge(finer.bytes(), finer)?);
        Ok(true)
    }
}

/// The fewest cells that have their share of the error, ascending.
fn marked(indicators: &[f64]) -> Vec<u32> {
    let mut cells: Vec<_> = (0..indicators.len() as u32).collect();
    cells.par_sort_by(|&a, &b| indicators[b as usize].total_cmp(&indicators[a as usize]));
    let mut left = MARKED_SHARE * indicators.iter().sum::<f64>();
    let is_last = |&cell: &u32| {
        left -= indicators[cell as usize];
        left <= 0.0
    };
    let last = cells.iter().position(is_last).unwrap_or(cells.len() - 1);
    cells.truncate(last + 1);
    crate::mesh::ascending(cells)
}

/// From each round's resolution `p^2 / h` at the peak, and its peak. A bounded peak's growth dies
/// away, where a singular one keeps its power.
fn is_singular(samples: &[(f64, f64)]) -> bool {
    let (first, last) = (samples[0], samples[samples.len() - 1]);
    let spacing = (last.0 / first.0).cbrt().max(LEAST_SPACING);
    let before =
        |later: (f64, f64)| samples.iter().rev().copied().find(|own| own.0 * spacing <= later.0);
    let power = |from: (f64, f64), to: (f64, f64)| (to.1 / from.1).ln() / (to.0 / from.0).ln();
    let Some((middle, earliest)) = before(last).and_then(|middle| Some((middle, before(middle)?)))
    else {
        return false;
    };
    power(middle, last) > LEAST_GROWTH.max(0.6 * power(earliest, middle))
}

fn note_singularities(answer: &mut Answer, rounds: &[Round]) {
    for case in 0..rounds[0].cases.len().max(1) {
        let peak = |round: &Round| {
            round.cases.get(case).map_or(&round.results, |(_, results)| results).peak.clone()
        };
        let sample = |round: &Round| {
            peak(round).map(|peak| (round.degree.pow(2) as f64 / peak.cell_size, peak.value))
        };
        let Some(samples) = rounds.iter().map(sample).collect::<Option<Vec<_>>>() else { continue };
        if let Some(peak) = peak(&rounds[rounds.len() - 1]).filter(|_| is_singular(&samples)) {
            answer.is_singular = true;
            let warning = format!(
                "the peak near {:.6?} grows without bound: it is a singularity, as at a sharp corner, \
                 a clamped edge or a point load, unless the mesh is far too coarse there. Do not \
                 use its value",
                peak.at
            );
            if !answer.warnings.contains(&warning) {
                answer.warnings.push(warning);
            }
        }
    }
}
