//! A solution's reactions, and its balance of forces or of heat, in the model's terms.

use foldhash::HashMap;

use super::boundaries::Provenance;
use super::meshed::MeshedModel;
use super::names::FaceRole;
use crate::backend::Buffer;
use crate::element::{Point, cross};
use crate::error::Result;
use crate::operator::{Equilibrium, SupportForce};
use crate::physics::Plane;

/// A sum over the cells that is a lesser share of all the forces is taken for zero.
const ROUNDING: f64 = 1e-11;

/// Of one boundary that holds something.
#[derive(Clone)]
pub struct Reaction {
    pub on: Vec<String>,
    pub value: Vec<f64>,
    /// About the origin, where that has a meaning.
    pub moment: Vec<f64>,
}

/// What one key of a boundary puts in.
#[derive(Clone)]
pub struct BoundaryFlow {
    pub on: Vec<String>,
    pub key: &'static str,
    pub value: Vec<f64>,
}

/// The first three add up to the fourth.
#[derive(Clone)]
pub struct Ledger {
    pub body: Vec<f64>,
    pub boundaries: Vec<BoundaryFlow>,
    pub supports: Vec<f64>,
    pub absorbed: Vec<f64>,
    /// What they miss it by, as a share of the sizes of all.
    pub imbalance: f64,
    pub reactions: Vec<Reaction>,
}

fn length(vector: &[f64]) -> f64 {
    vector.iter().map(|entry| entry * entry).sum::<f64>().sqrt()
}

impl MeshedModel<'_> {
    /// Where the forces act: under large strain, on the deformed body. `None` if they have no moment.
    fn levers(&self, forces: &[SupportForce], u: &Buffer) -> Result<Option<HashMap<u32, Point>>> {
        let (setup, dim) = (&self.setup, self.setup.dim());
        if !self.physics().is_vector
            || dim == 1
            || self.medium.plane == Some(Plane::Axisymmetric)
            || forces.is_empty()
        {
            return Ok(None);
        }
        let mut places = setup.held_positions()?;
        if self.physics().energy.is_some() {
            let entries =
                places.keys().flat_map(|&node| (0..dim).map(move |c| setup.layout.entry(node, c)));
            let moves = setup.read_rows(&setup.picker(&entries.collect::<Vec<_>>())?, u)?;
            places
                .values_mut()
                .flat_map(|place| &mut place[..dim])
                .zip(moves)
                .for_each(|(x, by)| *x += by);
        }
        Ok(Some(places))
    }

    /// For each boundary that the set-up has conditions from.
    fn reactions(&self, forces: &[SupportForce], u: &Buffer) -> Result<Vec<Reaction>> {
        let (layout, dim) = (self.setup.layout, self.setup.dim());
        let supports = &self.boundaries.supports[..self.setup.n_conditions()];
        let mut boundaries: Vec<_> =
            supports.iter().map(|support| support.source.boundary).collect();
        boundaries.dedup();
        let levers = self.levers(forces, u)?;
        let mut sums = vec![[[0.0; 3]; 2]; boundaries.len()];
        for &SupportForce { condition, entry, force } in forces {
            let boundary = supports[condition as usize].source.boundary;
            let [total, moment] = &mut sums[boundaries.partition_point(|&other| other < boundary)];
            let mut vector = [0.0; 3];
            vector[layout.component(entry)] = force;
            let lever = levers.as_ref().map_or([0.0; 3], |levers| levers[&layout.node(entry)]);
            let turn = cross(lever, vector);
            (0..3)
                .for_each(|d| (total[d], moment[d]) = (total[d] + vector[d], moment[d] + turn[d]));
        }
        let reaction = |(boundary, [total, moment]): (usize, [Point; 2])| Reaction {
            on: self.model.boundaries[boundary].on.clone(),
            value: total[..layout.components].into(),
            moment: levers
                .as_ref()
                .map_or(Vec::new(), |_| moment[if dim == 2 { 2 } else { 0 }..].into()),
        };
        Ok(boundaries.into_iter().zip(sums).map(reaction).collect())
    }

    /// In the model's order. A condition with a load and a resistance has their difference.
    fn flows(&self, found: &Equilibrium) -> Vec<BoundaryFlow> {
        let totals = self.boundaries.totals.iter().map(|total| &total.source).zip(&found.totals);
        let loads = self.face_sources(FaceRole::Load).zip(&found.face_loads).chain(totals);
        let resistances = self.face_sources(FaceRole::Resistance).zip(&found.resistances);
        let mut parts: Vec<_> =
            loads.map(|part| (part, 1.0)).chain(resistances.map(|part| (part, -1.0))).collect();
        let place = |part: &((&Provenance, &Vec<f64>), f64)| (part.0.0.boundary, part.0.0.key);
        parts.sort_by_key(place);
        let flow = |own: &[((&Provenance, &Vec<f64>), f64)]| {
            let (boundary, key) = place(&own[0]);
            let entry = |c: usize| own.iter().map(|((_, value), sign)| sign * value[c]).sum();
            let value = (0..self.medium.components).map(entry).collect();
            BoundaryFlow { on: self.model.boundaries[boundary].on.clone(), key, value }
        };
        parts.chunk_by(|a, b| place(a) == place(b)).map(flow).collect()
    }

    pub(super) fn ledger(&self, found: Equilibrium, u: &Buffer) -> Result<Ledger> {
        let (reactions, boundaries) = (self.reactions(&found.supports, u)?, self.flows(&found));
        let components = 0..self.medium.components;
        let supports: Vec<f64> = components
            .clone()
            .map(|c| reactions.iter().fold(0.0, |sum, own| sum + own.value[c]))
            .collect();
        let gains = || boundaries.iter().map(|flow| &flow.value).chain([&found.body, &supports]);
        let rest: Vec<_> = components
            .map(|c| gains().map(|gain| gain[c]).sum::<f64>() - found.absorbed[c])
            .collect();
        // The forces on single nodes count, since those of a couple or a thermal stress add up to nothing.
        let on_supports: f64 = found.supports.iter().map(|own| own.force.abs()).sum();
        let parts = found.face_loads.iter().chain(&found.resistances).chain([&found.absorbed]);
        let size = gains().chain(parts).map(|part| length(part)).sum::<f64>()
            + on_supports
            + found.force_scale;
        let imbalance = if size > 0.0 { length(&rest) / size } else { 0.0 };
        let rounded = |entry: f64| if entry.abs() <= ROUNDING * size { 0.0 } else { entry };
        let [body, absorbed] =
            [found.body, found.absorbed].map(|sum| sum.into_iter().map(rounded).collect());
        Ok(Ledger { body, absorbed, boundaries, supports, imbalance, reactions })
    }
}
