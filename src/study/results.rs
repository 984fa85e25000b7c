//! What any study reads from a solution.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::meshed::MeshedModel;
use super::peak::peak;
use super::points::values_of;
use crate::backend::{Buffer, ElementType, RowMatrix};
use crate::error::{Error, Result, quoted, require, require_length};
use crate::form::Formula;
use crate::operator::{Integrand, PointWork, Setup};
use crate::space::Algebra;

/// The result whose peak is reported, where a physics has it.
const PEAK: &str = "von_mises";

/// What the user wants to know, beside what is always told.
pub struct Questions {
    pub probes: Vec<Vec<f64>>,
    pub integrals: Vec<Integral>,
}

/// Over the whole mesh, unless it has groups of one kind.
pub struct Integral {
    pub name: String,
    pub of: Formula,
    pub region: Vec<String>,
    pub boundary: Vec<String>,
}

/// Of one boundary that holds something.
pub struct Reaction {
    pub on: Vec<String>,
    pub value: Vec<f64>,
}

pub struct Results {
    pub volume: f64,
    /// Of `u`.
    pub integral: Vec<f64>,
    pub l2_norm: f64,
    pub peak_von_mises: Option<f64>,
    /// `u` at each probe.
    pub probes: Vec<Vec<f64>>,
    pub integrals: BTreeMap<String, Vec<f64>>,
}

/// Questions that have been checked, so that a mistake in them does not cost a solve.
pub(super) struct ResultReader<'a> {
    integrand: Integrand<'a>,
    integrals: &'a [Integral],
    sampler: Option<RowMatrix>,
    has_peak: bool,
}

impl<'a> ResultReader<'a> {
    pub fn new(model: &MeshedModel, setup: &'a Arc<Setup>, asked: &'a Questions) -> Result<Self> {
        let integrand = model.integrand(setup);
        let zeros = Arc::new(setup.queue.zeros(setup.layout.n_entries(), ElementType::F64)?);
        let mut names = BTreeSet::new();
        for (k, integral) in asked.integrals.iter().enumerate() {
            setup.queue.check_wanted()?;
            let mut check = || {
                let name = &integral.name;
                require!(names.insert(name), "two integrals are named {}", quoted(name));
                integral.prepare(Integrand { u: Some(zeros.clone()), ..integrand.clone() })
            };
            check().map_err(|error| integral.blamed(k, error))?;
        }
        for (k, point) in asked.probes.iter().enumerate() {
            require_length(&format!("probes[{k}]"), point.len(), setup.dim(), "its coordinates")?;
        }
        let sampler = (!asked.probes.is_empty()).then(|| setup.sampler(&asked.probes.concat()));
        Ok(Self {
            sampler: sampler.transpose().map_err(|error| error.in_field("probes"))?,
            has_peak: model.physics().result(PEAK).is_some(),
            integrals: &asked.integrals,
            integrand,
        })
    }

    pub fn read(&self, algebra: &Algebra, u: &Arc<Buffer>) -> Result<Results> {
        let of_u = || Integrand { u: Some(u.clone()), ..self.integrand.clone() };
        let totals = ["1", "inner(u, u)", "u"].map(String::from);
        let totals = values_of(of_u().integrals(&totals, &[])?, algebra)?;
        let mut integrals = BTreeMap::new();
        for integral in self.integrals {
            algebra.queue.check_wanted()?;
            integrals.insert(integral.name.clone(), values_of(integral.prepare(of_u())?, algebra)?);
        }
        Ok(Results {
            volume: totals[0],
            l2_norm: totals[1].sqrt(),
            integral: totals[2..].to_vec(),
            peak_von_mises: self.has_peak.then(|| peak(of_u(), algebra, PEAK)).transpose()?,
            probes: self.probes(u)?,
            integrals,
        })
    }

    fn probes(&self, u: &Buffer) -> Result<Vec<Vec<f64>>> {
        let Some(sampler) = &self.sampler else { return Ok(Vec::new()) };
        let setup = self.integrand.setup;
        let values = setup.queue.zeros(sampler.n_rows(), ElementType::F64)?;
        setup.sample(sampler, u, &values)?;
        let values = setup.queue.download::<f64>(&values)?;
        Ok(values.chunks(setup.layout.components).map(Vec::from).collect())
    }
}

impl Integral {
    fn prepare(&self, integrand: Integrand) -> Result<PointWork> {
        let (fields, texts): (Vec<_>, Vec<_>) =
            self.of.entries("of").into_iter().map(|(field, text)| (field, text.to_owned())).unzip();
        let work = if self.boundary.is_empty() {
            integrand.integrals(&texts, &self.region)
        } else {
            require!(self.region.is_empty(), "give either a boundary or a region");
            let faces = integrand.setup.mesh()?.select_faces(&self.boundary);
            integrand.integrals_on(&faces.map_err(|error| error.in_field("boundary"))?, &texts)
        };
        work.map_err(|error| {
            let is_at = |k: &usize| error.path() == [format!("expressions[{k}]")];
            match (0..fields.len()).find(is_at) {
                Some(k) => error.with_path([&fields[k]]),
                None => error,
            }
        })
    }

    /// The name is a phrase in the message, and no part of the field's path.
    fn blamed(&self, number: usize, error: Error) -> Error {
        error
            .in_field(&format!("the integral {}", quoted(&self.name)))
            .in_field(&format!("integral[{number}]"))
    }
}
