//! What any study reads from a solution.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::balance::Ledger;
use super::estimate::{Estimator, RECOVERED, Recovery};
use super::extremes::{ExtremeFinder, Extremes, Extremum};
use super::meshed::MeshedModel;
use super::probes::{MOST_FLUXES, NamedValue, ProbePlaces, ProbeReader, ProbeValues};
use super::questions::{Integral, Questions, blamed, with_entries};
use super::workshop::zeros;
use crate::backend::Buffer;
use crate::error::{Error, Result, require};
use crate::operator::{Coefficients, Integrand, PointWork};
use crate::space::Algebra;

/// A report with more would not fit in a message.
const MOST_PROBES: usize = 60_000;

#[derive(Clone, Default)]
pub struct Results {
    pub volume: f64,
    /// Of `u`.
    pub integral: Vec<f64>,
    pub l2_norm: f64,
    /// Of the size of the stress or the flux.
    pub peak: Option<Extremum>,
    pub probes: Vec<ProbeValues>,
    pub named_probes: Vec<NamedValue>,
    pub extremes: Vec<Extremes>,
    pub integrals: BTreeMap<String, Vec<f64>>,
    pub ledger: Option<Ledger>,
    pub error_estimate: Option<f64>,
}

/// What a study's results are to have.
#[derive(Clone, Copy)]
pub(super) struct Wishes<'a> {
    pub questions: &'a Questions,
    /// Those of the whole study.
    pub n_results: usize,
    /// A solid has one anyway.
    pub has_peak: bool,
    pub has_indicators: bool,
}

/// What serves every model on one space.
pub(super) struct Inquiry<'a> {
    wishes: Wishes<'a>,
    places: ProbePlaces,
    /// Absent where nothing needs it, or where it does not fit.
    recovery: Option<Recovery>,
    has_estimate: bool,
    pub warnings: Vec<String>,
}

/// Questions that have been checked, so that a mistake in them does not cost a solve. Their kernels
/// compile meanwhile.
pub(super) struct ResultReader {
    totals: PointWork,
    integrals: Vec<PointWork>,
    probes: ProbeReader,
    peak: Option<ExtremeFinder>,
    extremes: Vec<ExtremeFinder>,
    recovery: Option<PointWork>,
    estimator: Option<Estimator>,
}

impl Integral {
    fn prepare(&self, integrand: Integrand) -> Result<PointWork> {
        with_entries(&self.of, |texts| {
            if self.boundary.is_empty() {
                return integrand.integrals(texts, &self.region);
            }
            require!(self.region.is_empty(), "give either a boundary or a region");
            let faces = integrand.setup.mesh()?.select_faces(&self.boundary);
            integrand.integrals_on(&faces.map_err(|error| error.in_field("boundary"))?, texts)
        })
    }
}

impl<'a> Inquiry<'a> {
    pub fn new(model: &MeshedModel, wishes: Wishes<'a>, has_estimate: bool) -> Result<Self> {
        let (asked, mut warnings) = (wishes.questions, Vec::new());
        asked.check_names()?;
        let entries = asked.probes.len()
            + 2 * (asked.named_probes.len() + asked.extremes.len())
            + asked.integrals.len();
        require!(
            entries * wishes.n_results <= MOST_PROBES,
            "{} results with these probes, extremes and integrals would have more than the {MOST_PROBES} values allowed",
            wishes.n_results
        );
        let has_probes = !asked.probes.is_empty() || !asked.named_probes.is_empty();
        let recovery = match (has_estimate || has_probes).then(|| Recovery::new(model)).transpose()
        {
            Err(Error::TooLarge(_)) => {
                warnings.push("the recovered flux does not fit, so there is no error estimate, and probes have their cells' own".into());
                None
            }
            recovery => recovery?,
        };
        if asked.probes.len() * wishes.n_results > MOST_FLUXES {
            warnings.push(format!(
                "the results have over {MOST_FLUXES} probes in all, so those have no stress or flux"
            ));
        }
        Ok(Self {
            places: ProbePlaces::new(&model.setup, asked)?,
            wishes,
            recovery,
            has_estimate,
            warnings,
        })
    }

    pub fn reader(&self, model: &MeshedModel) -> Result<ResultReader> {
        let (asked, physics) = (self.wishes.questions, model.physics());
        let u = Arc::new(zeros(&model.setup)?);
        let of_u = || model.integrand(Some(&u));
        let (mut integrals, mut extremes) = (Vec::new(), Vec::new());
        for (k, integral) in asked.integrals.iter().enumerate() {
            model.setup.queue.check_wanted()?;
            let work = integral.prepare(of_u()).and_then(PointWork::compiling);
            integrals.push(work.map_err(|error| blamed("integral", k, &integral.name, error))?);
        }
        for (k, extreme) in asked.extremes.iter().enumerate() {
            model.setup.queue.check_wanted()?;
            let finder = with_entries(&extreme.of, |texts| {
                ExtremeFinder::new(of_u(), texts, &extreme.region)
            });
            extremes.push(finder.map_err(|error| blamed("extreme", k, &extreme.name, error))?);
        }
        let mut smooth = of_u();
        smooth
            .coefficients
            .0
            .extend(self.recovery.iter().map(|own| (RECOVERED.into(), own.placeholder.clone())));
        let has_fluxes = asked.probes.len() * self.wishes.n_results <= MOST_FLUXES;
        let probes = ProbeReader::new(&smooth, physics, asked, &self.places, has_fluxes)?;
        let peak = (physics.is_vector || self.wishes.has_peak)
            .then(|| ExtremeFinder::new(of_u(), &[physics.flux.size.into()], &[]));
        let recovery =
            self.recovery.as_ref().filter(|_| self.has_estimate || probes.needs_recovery());
        Ok(ResultReader {
            totals: of_u()
                .integrals(&["1", "inner(u, u)", "u"].map(String::from), &[])?
                .compiling()?,
            peak: peak.transpose()?,
            recovery: recovery.map(|own| own.prepare(model, &u)).transpose()?,
            estimator: recovery
                .filter(|_| self.has_estimate)
                .map(|own| own.estimator(model, &u))
                .transpose()?,
            integrals,
            probes,
            extremes,
        })
    }

    /// `changes`, with the recovered flux if the reader has one.
    fn with_recovered(
        &mut self,
        reader: &mut ResultReader,
        algebra: &Algebra,
        u: &Buffer,
        changes: &Coefficients,
    ) -> Result<Coefficients> {
        let mut changes = changes.clone();
        if let (Some(recovery), Some(work)) = (&mut self.recovery, &mut reader.recovery) {
            work.change(&changes);
            changes.0.extend(recovery.recover(algebra, work, u)?.0);
        }
        Ok(changes)
    }

    /// `changes` has any new values of the model's coefficients, such as the time.
    pub fn read(
        &mut self,
        reader: &mut ResultReader,
        model: &MeshedModel,
        algebra: &Algebra,
        u: &Buffer,
        changes: &Coefficients,
    ) -> Result<Results> {
        let (asked, changes) =
            (self.wishes.questions, &self.with_recovered(reader, algebra, u, changes)?);
        let totals = values(&mut reader.totals, algebra, u, changes)?;
        let names = asked.integrals.iter().map(|integral| integral.name.clone());
        let mut extremes = Vec::new();
        for (k, (extreme, finder)) in asked.extremes.iter().zip(&mut reader.extremes).enumerate() {
            let found = finder.both(&extreme.name, algebra, u, changes);
            extremes.push(found.map_err(|error| blamed("extreme", k, &extreme.name, error))?);
        }
        let peak = reader
            .peak
            .as_mut()
            .map(|finder| finder.find(algebra, u, changes, [1.0]))
            .transpose()?;
        let estimate =
            reader.estimator.as_mut().map(|estimator| estimator.share(algebra, u, changes));
        Ok(Results {
            volume: totals[0],
            l2_norm: totals[1].sqrt(),
            integral: totals[2..].to_vec(),
            peak: peak.map(|[peak]| peak.unwrap_or_default()),
            error_estimate: estimate.transpose()?.filter(|share| share.is_finite()),
            probes: reader.probes.plain(
                asked,
                &self.places.values(&model.setup, u)?,
                u,
                changes,
            )?,
            named_probes: reader.probes.named(asked, u, changes)?,
            integrals: names.zip(reader.integrals(algebra, u, changes)?).collect(),
            ledger: None,
            extremes,
        })
    }

    /// After `read`, if they are wished: each cell's share of the error's square.
    pub fn indicators(
        &self,
        reader: &mut ResultReader,
        algebra: &Algebra,
        u: &Buffer,
    ) -> Result<Vec<f64>> {
        let estimator = reader.estimator.as_mut().filter(|_| self.wishes.has_indicators);
        estimator.map_or(Ok(Vec::new()), |estimator| estimator.by_cell(algebra, u))
    }

    /// The values of each probe, each named probe and each integral, as cheaply as can be.
    pub fn track(
        &mut self,
        reader: &mut ResultReader,
        model: &MeshedModel,
        algebra: &Algebra,
        u: &Buffer,
        changes: &Coefficients,
    ) -> Result<Vec<Vec<f64>>> {
        let changes = if reader.probes.named_ones_need_recovery() {
            &self.with_recovered(reader, algebra, u, changes)?
        } else {
            changes
        };
        let plain = self.places.values(&model.setup, u)?;
        let mut all: Vec<_> = plain.chunks(model.medium.components).map(Vec::from).collect();
        for values in &reader.probes.named {
            all.push(values.read(u, changes)?);
        }
        all.extend(reader.integrals(algebra, u, changes)?);
        Ok(all)
    }
}

fn values(
    work: &mut PointWork,
    algebra: &Algebra,
    u: &Buffer,
    changes: &Coefficients,
) -> Result<Vec<f64>> {
    algebra.queue.check_wanted()?;
    work.change(changes);
    work.values(algebra, Some(u))
}

impl ResultReader {
    fn integrals(
        &mut self,
        algebra: &Algebra,
        u: &Buffer,
        changes: &Coefficients,
    ) -> Result<Vec<Vec<f64>>> {
        self.integrals.iter_mut().map(|work| values(work, algebra, u, changes)).collect()
    }
}
