//! Load cases: several static solutions of one model, from one solver.

use std::collections::BTreeSet;

use super::answer::{Answer, Parts, as_failure};
use super::meshed::MeshedModel;
use super::model::{Model, ModelBoundary, require_known_keys};
use super::names::FaceRole;
use super::results::{Inquiry, Wishes};
use super::statics::Loading;
use super::workshop::Workshop;
use crate::error::{Error, Result, quoted, require};
use crate::physics::Values;
use crate::physics::solid::TEMPERATURE;
use crate::solver::Ending;

const MOST_CASES: usize = 256;

pub struct LoadCase {
    pub name: String,
    /// They replace those of the physics.
    pub values: Values,
    /// They follow the model's own.
    pub boundaries: Vec<ModelBoundary>,
}

impl LoadCase {
    fn model(&self, base: &Model) -> Result<Model> {
        let mut keys = base.physics.load_keys();
        keys.retain(|&key| key != TEMPERATURE || base.heat.is_none());
        require_known_keys(&self.values, &keys)?;
        let mut model = base.clone();
        model.values.extend(self.values.clone());
        model.boundaries.extend(self.boundaries.iter().cloned());
        Ok(model)
    }

    /// Gives an error in the case's model the path of the key as it was written.
    fn blame(&self, number: usize, base: &Model, error: Error) -> Error {
        let (mut path, n_base) = (error.path().to_vec(), base.boundaries.len());
        let is_own =
            |field: &String| self.values.keys().any(|key| field.split('[').next() == Some(key));
        let own_boundary = |field: &String| {
            (0..self.boundaries.len()).find(|k| *field == format!("boundary[{}]", n_base + k))
        };
        match &path[..] {
            [first, key, ..] if first == "physics" && is_own(key) => drop(path.remove(0)),
            [first, ..] if let Some(k) = own_boundary(first) => path[0] = format!("boundary[{k}]"),
            [first, ..] if !is_own(first) => return error,
            _ => {}
        }
        error.with_path(path).in_field(&format!("case[{number}]"))
    }
}

pub(super) fn run(
    model: &Model,
    cases: &[LoadCase],
    workshop: &Workshop,
    wishes: Wishes,
) -> Result<Answer> {
    require!(
        cases.len() <= MOST_CASES,
        "there are {} cases; allowed are {MOST_CASES}",
        cases.len()
    );
    let (mut names, mut models) = (BTreeSet::new(), Vec::new());
    for (k, case) in cases.iter().enumerate() {
        let mut check = || {
            require!(names.insert(&case.name), "two cases are named {}", quoted(&case.name));
            case.model(model)
        };
        models.push(check().map_err(|error| case.blame(k, model, error))?);
    }
    let base = MeshedModel::at_rest(model, workshop)?;
    let mut inquiry =
        Inquiry::new(&base, Wishes { n_results: wishes.n_results * cases.len(), ..wishes }, true)?;
    let has_common = cases.iter().any(|case| case.values.is_empty());
    let (mut common_reader, mut loadings) =
        (has_common.then(|| inquiry.reader(&base)).transpose()?, Vec::new());
    for (k, (case, own)) in cases.iter().zip(&models).enumerate() {
        let prepare = || {
            let loading = Loading::new(base.with_loads_of(own)?, workshop)?;
            loading.held_rows()?;
            // Loads on boundaries change no result's expression.
            Ok((
                (!case.values.is_empty()).then(|| inquiry.reader(&loading.model)).transpose()?,
                loading,
            ))
        };
        loadings.push(prepare().map_err(|error| case.blame(k, model, error))?);
    }

    let n_resistances = |model: &MeshedModel| model.face_terms(FaceRole::Resistance).count();
    let (mut shared, mut found, mut indicators, mut failure) =
        (None, Vec::new(), Vec::<f64>::new(), None);
    for (k, (case, (mut reader, mut loading))) in cases.iter().zip(loadings).enumerate() {
        let stage = format!("case {}", quoted(&case.name));
        let reader = reader.as_mut().or(common_reader.as_mut()).expect("one of them was made");
        let mut find = || {
            // Convection changes the operator, and so may any load under large strain.
            let mut own = None;
            let is_shared = n_resistances(&loading.model) == n_resistances(&base)
                && (model.physics.energy.is_none() || case.values.is_empty());
            let solver = match if is_shared { &mut shared } else { &mut own } {
                Some(solver) => solver,
                none => {
                    none.insert(if is_shared { &base } else { &loading.model }.solver(workshop)?)
                }
            };
            loading.find(solver, (&mut inquiry, reader), workshop, &stage)
        };
        let mut finding = match find().map_err(|error| case.blame(k, model, error)) {
            Ok(finding) => finding,
            Err(error) if k == 0 => return Err(error),
            Err(error) => {
                failure = Some(as_failure(error)?);
                break;
            }
        };
        if finding.outcome.ending != Ending::Converged {
            let shortfall = finding.shortfall();
            let is_kept = k == 0 || shortfall.is_some();
            failure = shortfall
                .map(|words| format!("{stage}: {words}"))
                .or((k > 0).then(|| format!("{stage} did not converge")));
            finding.name = case.name.clone();
            found.extend(is_kept.then_some(finding));
            break;
        }
        // A case counts by its error, so that one which is good enough asks for little.
        let weight = finding.results.error_estimate.unwrap_or(0.0).powi(2);
        let shares = inquiry.indicators(reader, workshop.algebra, &finding.u)?;
        indicators.resize(shares.len(), 0.0);
        indicators.iter_mut().zip(shares).for_each(|(sum, share)| *sum += weight * share);
        inquiry.warnings.extend(finding.warning().map(|warning| format!("{stage}: {warning}")));
        finding.name = case.name.clone();
        found.push(finding);
    }
    let mut answer = Answer {
        indicators,
        ..Answer::new(found[0].clone(), Parts::Cases(found), inquiry.warnings)
    };
    failure.into_iter().for_each(|why| answer.fail(why));
    Ok(answer)
}
