//! A solution at the points that its user named.

use std::collections::BTreeMap;

use super::estimate::RECOVERED;
use super::questions::{NamedProbe, Questions, blamed};
use crate::backend::{Buffer, RowMatrix};
use crate::error::{Result, invalid, require_length};
use crate::form::{Scope, Tensor};
use crate::mesh::CellPlace;
use crate::operator::{Coefficients, Integrand, PointValues, Setup};
use crate::physics::Physics;

/// With more probes than this in all of a study's results, they have only `u`.
pub(super) const MOST_FLUXES: usize = 10_000;

#[derive(Clone)]
pub struct ProbeValues {
    pub at: Vec<f64>,
    pub value: Vec<f64>,
    /// The recovered stress or flux, if it was read.
    pub flux: Vec<f64>,
    pub von_mises: Option<f64>,
}

#[derive(Clone)]
pub struct NamedValue {
    pub name: String,
    pub at: Vec<f64>,
    pub value: Vec<f64>,
}

/// Where the points lie, which is the same for every model on one space.
pub(super) struct ProbePlaces {
    plain: Vec<CellPlace>,
    sampler: Option<RowMatrix>,
    named: Vec<CellPlace>,
}

impl ProbePlaces {
    pub fn new(setup: &Setup, asked: &Questions) -> Result<Self> {
        for (k, point) in asked.probes.iter().enumerate() {
            require_length(&format!("probes[{k}]"), point.len(), setup.dim(), "its coordinates")?;
        }
        let (mut plain, mut sampler) = (Vec::new(), None);
        if !asked.probes.is_empty() {
            plain = setup
                .places_of(&asked.probes.concat())
                .map_err(|error| error.in_field("probes"))?;
            sampler = Some(setup.sampler_at(&plain).map_err(|error| error.in_field("probes"))?);
        }
        Ok(Self { named: Self::of_named(setup, &asked.named_probes)?, plain, sampler })
    }

    /// Those of the same regions are sought together.
    fn of_named(setup: &Setup, probes: &[NamedProbe]) -> Result<Vec<CellPlace>> {
        let mut by_regions = BTreeMap::<_, Vec<_>>::new();
        for (k, probe) in probes.iter().enumerate() {
            require_length("at", probe.at.len(), setup.dim(), "its coordinates")
                .and_then(|()| crate::error::require_finite("at", &probe.at))
                .map_err(|error| blamed("probe", k, &probe.name, error))?;
            by_regions.entry(&probe.region).or_default().push(k);
        }
        let mut places = vec![CellPlace::default(); probes.len()];
        for (regions, members) in by_regions {
            let blame = |k: usize, error| blamed("probe", k, &probes[k].name, error);
            let points: Vec<_> = members.iter().flat_map(|&k| probes[k].at.clone()).collect();
            let (found, among) = if regions.is_empty() {
                (setup.locate(&points)?, "the mesh")
            } else {
                let cells = setup.mesh()?.select_cells(regions);
                let cells = cells.map_err(|error| blame(members[0], error.in_field("region")))?;
                (setup.locate_among(&cells, &points)?, "its regions")
            };
            for (k, place) in members.into_iter().zip(found) {
                let outside =
                    || blame(k, invalid!("{:?} lies outside {among}", probes[k].at).in_field("at"));
                places[k] = place.ok_or_else(outside)?;
            }
        }
        Ok(places)
    }

    /// `[probe][component]`
    pub fn values(&self, setup: &Setup, u: &Buffer) -> Result<Vec<f64>> {
        self.sampler.as_ref().map_or(Ok(Vec::new()), |sampler| setup.read_rows(sampler, u))
    }
}

pub(super) struct ProbeReader {
    fluxes: Option<PointValues>,
    pub named: Vec<PointValues>,
}

impl ProbeReader {
    /// The integrand has a recovered flux, if there is room for one.
    pub fn new(
        integrand: &Integrand,
        physics: &Physics,
        asked: &Questions,
        places: &ProbePlaces,
        has_fluxes: bool,
    ) -> Result<Self> {
        let names: &[_] = if physics.is_vector { &["stress", "von_mises"] } else { &["flux"] };
        let flux = |scope: &Scope| {
            let entries = names
                .iter()
                .map(|name| Ok(scope.named(name)?.entries))
                .collect::<Result<Vec<_>>>()?
                .concat();
            Ok(Tensor { shape: vec![entries.len()], entries })
        };
        let fluxes = (has_fluxes && !places.plain.is_empty())
            .then(|| integrand.clone().at_places(&places.plain, flux));
        let named = |(k, (probe, &place)): (usize, (&NamedProbe, &CellPlace))| {
            integrand.setup.queue.check_wanted()?;
            let values = integrand.clone().at_places(&[place], |scope| probe.of.parse(scope, "of"));
            values.map_err(|error| blamed("probe", k, &probe.name, error))
        };
        Ok(Self {
            fluxes: fluxes.transpose().map_err(|error| error.in_field("probes"))?,
            named: asked
                .named_probes
                .iter()
                .zip(&places.named)
                .enumerate()
                .map(named)
                .collect::<Result<_>>()?,
        })
    }

    pub fn named_ones_need_recovery(&self) -> bool {
        self.named.iter().any(|values| values.reads(RECOVERED))
    }

    pub fn needs_recovery(&self) -> bool {
        self.fluxes.is_some() || self.named_ones_need_recovery()
    }

    /// `values` are those of `u`.
    pub fn plain(
        &self,
        asked: &Questions,
        values: &[f64],
        u: &Buffer,
        changes: &Coefficients,
    ) -> Result<Vec<ProbeValues>> {
        let fluxes =
            self.fluxes.as_ref().map_or(Ok(Vec::new()), |fluxes| fluxes.read(u, changes))?;
        let of_probe = |(k, at): (usize, &Vec<f64>)| {
            let own = |all: &[f64]| {
                all[k * all.len() / asked.probes.len()..][..all.len() / asked.probes.len()].to_vec()
            };
            let mut flux = own(&fluxes);
            let von_mises = if flux.len() > 9 { flux.pop() } else { None };
            ProbeValues { at: at.clone(), value: own(values), flux, von_mises }
        };
        Ok(asked.probes.iter().enumerate().map(of_probe).collect())
    }

    pub fn named(
        &self,
        asked: &Questions,
        u: &Buffer,
        changes: &Coefficients,
    ) -> Result<Vec<NamedValue>> {
        let read = |(probe, values): (&NamedProbe, &PointValues)| {
            Ok(NamedValue {
                name: probe.name.clone(),
                at: probe.at.clone(),
                value: values.read(u, changes)?,
            })
        };
        asked.named_probes.iter().zip(&self.named).map(read).collect()
    }
}
