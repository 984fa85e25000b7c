//! The names that a model gives to expressions. A user's are its constants and its results. Those
//! with an underscore are for the studies, whose forms and loads are made of them.

use std::sync::Arc;

use super::boundaries::FaceTerm;
use super::materials::{Medium, TEMPERATURE_FIELD};
use super::{estimate, ranges};
use crate::error::Result;
use crate::form::{Node, PhysicalForm, Scope, Tensor, Terms, Vocabulary, WEIGHT};
use crate::physics::MaterialPoint;
use crate::physics::solid::TEMPERATURE;
use crate::solver::{PAST, RATE};

/// What the loads over cells test against v, and against its gradient.
pub(super) const SOURCE: [&str; 2] = ["_source_value", "_source_flux"];
/// Likewise for a nonlinear form, with any inertia.
pub(super) const INTERNAL: [&str; 2] = ["_internal_value", "_internal_flux"];
pub(super) const ENERGY: &str = "_energy";
/// Only where a scope has this parameter do its integrals have the model's weight.
pub(super) const WEIGHTED: &str = "_weighted";
/// The displacement whose stress may buckle a solid.
pub(super) const PRESTRESS: &str = "_prestress";

/// The terms that a condition has on its faces.
#[derive(Clone, Copy)]
pub(super) enum FaceRole {
    Load,
    Resistance,
    /// That of a linear resistance.
    Energy,
    Turning,
}

impl FaceRole {
    const ALL: [Self; 4] = [Self::Load, Self::Resistance, Self::Energy, Self::Turning];

    pub fn name(self, term: usize) -> String {
        format!("_face_{}_{term}", self as usize)
    }

    fn of_name(name: &str) -> Option<(Self, usize)> {
        let (role, term) = name.strip_prefix("_face_")?.split_once('_')?;
        Some((*Self::ALL.get(role.parse::<usize>().ok()?)?, term.parse().ok()?))
    }

    pub fn function(self, term: &FaceTerm) -> Option<crate::physics::FaceFunction> {
        match self {
            Self::Load => term.condition.load,
            Self::Resistance | Self::Energy => term.condition.resistance,
            Self::Turning => term.condition.turning,
        }
    }
}

pub(super) struct Names {
    pub medium: Arc<Medium>,
    pub face_terms: Vec<FaceTerm>,
}

impl Names {
    fn on_faces(&self, role: FaceRole, number: usize, scope: &Scope) -> Result<Option<Tensor>> {
        let Some(term) = self.face_terms.get(number) else { return Ok(None) };
        let Some(function) = role.function(term) else { return Ok(None) };
        // A term's own formula may not name a term, which could be itself.
        let others = Self { medium: self.medium.clone(), face_terms: Vec::new() };
        let value = term.value(function, &self.medium, &scope.with_vocabulary(Arc::new(others)))?;
        let FaceRole::Energy = role else { return Ok(Some(value)) };
        let work = value.inner(scope.graph, &scope.named("u")?);
        Ok(Some(Tensor::scalar(scope.graph.scale(0.5, work))))
    }

    /// One of the two halves of some terms, with the model's weight.
    fn half(&self, terms: Terms, is_value: bool, scope: &Scope) -> Result<Tensor> {
        let terms = terms.scaled(scope.graph, self.medium.weight(scope)?);
        Ok(if is_value { terms.value(scope.dim) } else { terms.flux(scope.dim) })
    }

    /// `rate (u - past)` times the inertia, in a step in time.
    fn inertial_force(&self, scope: &Scope) -> Result<Option<[Tensor; 2]>> {
        let (Some(rate), Some(past)) = (scope.defined(RATE), scope.defined(PAST)) else {
            return Ok(None);
        };
        let change = scope.named("u")?.minus(scope.graph, past);
        let factor = scope.graph.mul(rate.entries[0], self.medium.inertia(scope)?);
        Ok(Some([change.scaled(scope.graph, factor), change]))
    }

    fn internal(&self, point: &MaterialPoint) -> Result<Terms> {
        let (scope, mut terms) = (point.scope, (self.medium.physics.terms)(point)?);
        if let Some([force, _]) = self.inertial_force(scope)? {
            let values = terms.tested.iter_mut().step_by(scope.dim + 1);
            values
                .zip(force.entries)
                .for_each(|(value, force)| *value = scope.graph.add(*value, force));
        }
        Ok(terms)
    }

    fn energy(&self, stored: Node, scope: &Scope) -> Result<Tensor> {
        let graph = scope.graph;
        let inertial = self
            .inertial_force(scope)?
            .map_or(Node::ZERO, |[force, change]| force.inner(graph, &change));
        let density = graph.add(stored, graph.scale(0.5, inertial));
        Ok(Tensor::scalar(graph.mul(density, self.medium.weight(scope)?)))
    }

    fn for_studies(&self, name: &str, scope: &Scope) -> Result<Option<Tensor>> {
        let (medium, physics) = (&self.medium, self.medium.physics);
        if let Some((role, number)) = FaceRole::of_name(name) {
            return self.on_faces(role, number, scope);
        }
        if name == WEIGHT {
            let is_weighted = scope.defined(WEIGHTED).is_some();
            return is_weighted.then(|| medium.weight(scope).map(Tensor::scalar)).transpose();
        }
        // A table asks for its row by name, and so must not be asked in turn.
        if medium.tables().any(|table| table.coefficient_name() == name) {
            return Ok(None);
        }
        let point = medium.at(scope)?;
        Ok(Some(match (name, physics.energy) {
            _ if SOURCE.contains(&name) => {
                self.half((physics.sources)(&point)?, name == SOURCE[0], scope)?
            }
            _ if INTERNAL.contains(&name) => {
                self.half(self.internal(&point)?, name == INTERNAL[0], scope)?
            }
            (ENERGY, Some(stored)) => self.energy(stored(&point)?, scope)?,
            (ranges::BROKEN_LIMIT, _) => ranges::first_broken(medium, &point),
            _ => return estimate::meaning(name, medium, &point),
        }))
    }
}

impl Vocabulary for Names {
    fn meaning(&self, name: &str, scope: &Scope) -> Result<Option<Tensor>> {
        let medium = &self.medium;
        if let Some(table) = medium.table(name).filter(|table| scope.has_field() || !table.uses_u())
        {
            return table.value(scope).map(Some);
        }
        if let Some(result) = medium.physics.result(name).filter(|_| scope.has_field()) {
            let point = MaterialPoint {
                recovered: estimate::recovered(medium, scope),
                ..medium.at(scope)?
            };
            return (result.value)(&point).map(Some);
        }
        if name == TEMPERATURE {
            return Ok(scope.defined(TEMPERATURE_FIELD).cloned());
        }
        if name.starts_with('_') { self.for_studies(name, scope) } else { Ok(None) }
    }

    fn names(&self, scope: &Scope) -> Vec<&'static str> {
        let results = self.medium.physics.results.iter().filter(|_| scope.has_field());
        let keys = self.medium.tables().map(|table| table.key);
        let temperature = scope.defined(TEMPERATURE_FIELD).map(|_| TEMPERATURE);
        keys.chain(temperature).chain(results.map(|result| result.name)).collect()
    }
}

/// The linear forms that a model has over its cells.
#[derive(Debug)]
pub(super) enum CellForm {
    Stiffness(Arc<Medium>),
    Mass(Arc<Medium>),
    /// What the stress of [`PRESTRESS`] takes from the stiffness.
    Softening(Arc<Medium>),
}

impl PhysicalForm for CellForm {
    fn terms(&self, scope: &Scope, components: usize) -> Result<Terms> {
        let (graph, scope) = (scope.graph, &scope.with_field(components, true));
        let (Self::Stiffness(medium) | Self::Mass(medium) | Self::Softening(medium)) = self;
        let terms = match self {
            Self::Stiffness(_) => (medium.physics.terms)(&medium.at(scope)?)?,
            Self::Mass(_) => {
                let force = scope.named("u")?.scaled(graph, medium.inertia(scope)?);
                Terms::new(components, scope.dim, |c| force.entries[c], |_, _| Node::ZERO)
            }
            Self::Softening(_) => {
                let stiffening = medium.physics.stiffening.expect("the study has asked");
                let stressed = scope.with_state(scope.named(PRESTRESS)?);
                let terms = stiffening(&medium.at(&stressed)?, &medium.at(scope)?)?;
                Terms { symmetric: true, ..terms.scaled(graph, graph.constant(-1.0)) }
            }
        };
        Ok(terms.scaled(graph, medium.weight(scope)?))
    }
}
