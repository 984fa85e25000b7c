//! A model on its mesh: its set-up, its operators and its load.

use std::sync::Arc;

use parking_lot::Mutex;

use super::boundaries::{Boundaries, FaceTerm, Provenance, in_model_terms};
use super::materials::{CellMaterials, Medium, TEMPERATURE_FIELD};
use super::model::Model;
use super::names::{CellForm, ENERGY, FaceRole, INTERNAL, Names, SOURCE, WEIGHTED};
use super::workshop::{Workshop, zeros};
use crate::backend::{Buffer, ElementType};
use crate::error::{Error, Reason, Result};
use crate::form::{LinearForm, NonlinearForm, TIME, Tensor, TestedTerms};
use crate::mesh::CellPlace;
use crate::operator::{
    BoundaryTerm, Coefficient, Coefficients, Definition, HeldRows, Integrand, Load, ModelNames,
    Operator, STATE, Setup, Total,
};
use crate::physics::solid::TEMPERATURE;
use crate::physics::{LOAD_SHARE, Physics, Table};
use crate::solver::{PAST, RATE};
use crate::space::{Algebra, Array};

pub(super) type SharedOperator = Arc<Mutex<Operator>>;

#[derive(Clone)]
pub(super) struct MeshedModel<'a> {
    pub model: &'a Model,
    pub cells: Arc<CellMaterials>,
    pub medium: Arc<Medium>,
    pub boundaries: Arc<Boundaries>,
    /// It has the model's names.
    pub setup: Arc<Setup>,
}

fn tested([value, flux]: [&str; 2]) -> TestedTerms {
    TestedTerms { value: value.into(), flux: flux.into() }
}

fn named(
    setup: &Setup,
    medium: &Arc<Medium>,
    boundaries: &Boundaries,
    tables: Coefficients,
) -> Arc<Setup> {
    let names = Names { medium: medium.clone(), face_terms: boundaries.terms.clone() };
    setup.named_by(ModelNames { vocabulary: Arc::new(names), tables })
}

impl<'a> MeshedModel<'a> {
    /// With `has_time` its values may use `t`, which is zero.
    pub fn new(model: &'a Model, workshop: &Workshop, has_time: bool) -> Result<Self> {
        let (mesh, queue) = (&workshop.mesh, &workshop.algebra.queue);
        let cells = Arc::new(CellMaterials::new(model, mesh, queue)?);
        let medium = Arc::new(Medium::new(model, mesh, &cells, has_time)?);
        let boundaries = Arc::new(Boundaries::new(model, mesh, has_time)?);
        let held = boundaries.supports.iter().map(|support| support.condition(mesh, has_time));
        let setup =
            workshop.set_up(medium.components, held.collect::<Result<_>>()?).map_err(|error| {
                in_model_terms(
                    error,
                    "dirichlet",
                    boundaries.supports.iter().map(|support| &support.source),
                )
            })?;
        let mut tables = cells.coefficients(&medium, queue)?;
        if has_time {
            tables = tables.with_number(TIME, 0.0);
        }
        if medium.has_weight() {
            tables = tables.with_number(WEIGHTED, 1.0);
        }
        let setup = named(&setup, &medium, &boundaries, tables);
        let meshed = Self { model, cells, medium, boundaries, setup };
        meshed.check_ranges(workshop.algebra, None).map(|()| meshed)
    }

    /// On the same space, for a model that has other loads and perhaps more boundaries.
    pub fn with_loads_of<'b>(&self, model: &'b Model) -> Result<MeshedModel<'b>> {
        let mesh = self.setup.mesh()?;
        let (mut medium, mut tables) = (self.medium.clone(), self.coefficients().clone());
        if model.values != self.model.values {
            medium = Arc::new(Medium::new(model, mesh, &self.cells, false)?);
            tables.0.extend(self.cells.coefficients(&medium, &self.setup.queue)?.0);
        }
        let boundaries = Arc::new(Boundaries::new(model, mesh, false)?);
        let setup = named(&self.setup, &medium, &boundaries, tables);
        Ok(MeshedModel { model, cells: self.cells.clone(), medium, boundaries, setup })
    }

    /// That of a mode: with no loads over its cells, and only the linear terms on faces.
    pub fn unloaded(&self) -> Self {
        let medium = Arc::new(self.medium.without_loads());
        let mut terms = self.boundaries.terms.clone();
        terms.retain(|term| term.condition.is_linear);
        let boundaries = Arc::new(Boundaries { terms, ..Boundaries::default() });
        let setup = named(&self.setup, &medium, &boundaries, self.without_temperature());
        Self { medium, boundaries, setup, ..self.clone() }
    }

    /// With one more coefficient among its names, or with a new value of one.
    pub fn with(&self, name: &str, coefficient: Coefficient) -> Self {
        let tables = self.coefficients().clone().with(name, coefficient);
        Self { setup: named(&self.setup, &self.medium, &self.boundaries, tables), ..self.clone() }
    }

    pub fn physics(&self) -> &'static Physics {
        self.model.physics
    }

    pub fn coefficients(&self) -> &Coefficients {
        &self.setup.model.as_ref().expect("it has been named").tables
    }

    fn without_temperature(&self) -> Coefficients {
        let mut tables = self.coefficients().clone();
        tables.0.remove(TEMPERATURE_FIELD);
        tables
    }

    pub fn integrand(&self, u: Option<&Arc<Buffer>>) -> Integrand<'_> {
        Integrand {
            setup: &self.setup,
            coefficients: self.coefficients().clone(),
            u: u.cloned(),
            rule: None,
        }
    }

    pub fn face_terms(&self, role: FaceRole) -> impl Iterator<Item = (usize, &FaceTerm)> {
        self.boundaries
            .terms
            .iter()
            .enumerate()
            .filter(move |(_, term)| role.function(term).is_some())
    }

    pub fn face_sources(&self, role: FaceRole) -> impl Iterator<Item = &Provenance> {
        self.face_terms(role).map(|(_, term)| &term.source)
    }

    pub fn boundary_terms(&self, role: FaceRole) -> Vec<BoundaryTerm> {
        let named = |(k, term): (usize, &FaceTerm)| BoundaryTerm {
            faces: term.faces.clone(),
            value: role.name(k),
        };
        self.face_terms(role).map(named).collect()
    }

    fn has_time(&self) -> bool {
        self.coefficients().0.contains_key(TIME)
    }

    fn has_linear_faces(&self) -> bool {
        self.boundaries.terms.iter().all(|term| term.condition.is_linear)
    }

    /// Whether a constant that counts in its study depends on `u`.
    pub fn has_constants_in_u(&self) -> bool {
        self.medium.stiffness_tables().any(Table::uses_u)
            || self.has_time() && self.medium.tables().any(Table::uses_u)
    }

    pub fn is_linear(&self) -> bool {
        self.physics().energy.is_none() && self.has_linear_faces() && !self.has_constants_in_u()
    }

    pub fn linear_definition(&self, form: fn(Arc<Medium>) -> CellForm) -> Definition {
        let form = LinearForm::Physical(Arc::new(form(self.medium.clone())));
        Definition { coefficients: self.without_temperature(), ..Definition::new(form) }
    }

    /// In a study in time it has the inertia too.
    fn nonlinear_definition(&self) -> Result<Definition> {
        let (form, role) = match self.physics().energy {
            Some(_) if self.has_linear_faces() => {
                (NonlinearForm::Energy(ENERGY.into()), FaceRole::Energy)
            }
            _ => (NonlinearForm::Residual(tested(INTERNAL)), FaceRole::Resistance),
        };
        let at_rest = || {
            Ok::<_, Error>(Coefficient::field(
                self.medium.components,
                Array::new(zeros(&self.setup)?),
            ))
        };
        let mut coefficients =
            self.without_temperature().with(STATE, at_rest()?).with_number(LOAD_SHARE, 1.0);
        if self.has_time() {
            coefficients = coefficients.with_number(RATE, 1.0).with(PAST, at_rest()?);
        }
        let boundary = self.boundary_terms(role);
        Ok(Definition { boundary, coefficients, ..Definition::new(LinearForm::Derivative(form)) })
    }

    /// The stiffness, or the nonlinear form.
    pub fn operator(&self) -> Result<SharedOperator> {
        let definition = if self.is_linear() {
            let boundary = self.boundary_terms(FaceRole::Resistance);
            Definition { boundary, ..self.linear_definition(CellForm::Stiffness) }
        } else {
            self.nonlinear_definition()?
        };
        let operator =
            Operator::new(&self.setup, definition).map_err(|error| match error.path() {
                [first, ..] if first.starts_with("boundary[") => {
                    in_model_terms(error, "boundary", self.face_sources(FaceRole::Resistance))
                }
                _ => error.in_field("physics"),
            })?;
        Ok(Arc::new(Mutex::new(operator)))
    }

    pub fn mass(&self) -> Result<Operator> {
        Operator::new(&self.setup, self.linear_definition(CellForm::Mass)).map_err(|error| {
            match error {
                Error::Invalid(_) => {
                    Error::about(self.physics().inertia[0], "is zero everywhere".into())
                        .in_field("physics")
                }
                other => other,
            }
        })
    }

    /// The values of the set-up's supports, with those of any that the model has after `n_own`.
    pub fn held_rows(&self, n_own: usize) -> Result<HeldRows> {
        let (mesh, changes) = (self.setup.mesh()?, &self.boundaries.supports[n_own..]);
        if let Some(support) = changes.iter().find(|support| support.is_normal()) {
            let error = Error::about("", "cannot change along a normal; name x, y or z".into());
            return Err(error.with_path(support.source.path(None)));
        }
        let conditions =
            changes.iter().map(|support| support.condition(mesh, false)).collect::<Result<_>>()?;
        HeldRows::new(&self.setup, conditions).map_err(|error| match (error.path(), changes) {
            ([], [first, ..]) => error.with_path(first.source.path(None)),
            _ => in_model_terms(error, "dirichlet", changes.iter().map(|support| &support.source)),
        })
    }

    pub fn is_heated(&self) -> bool {
        self.medium.table(TEMPERATURE).is_some()
            || self.coefficients().0.contains_key(TEMPERATURE_FIELD)
    }

    /// The keys of the loads that it has over its cells.
    pub fn body_loads(&self) -> Vec<&'static str> {
        let mut keys = self.physics().load_keys();
        keys.retain(|&key| {
            self.medium.table(key).is_some() || key == TEMPERATURE && self.is_heated()
        });
        keys
    }

    /// The thickness, or the circle's length, at some places.
    fn weights_at(&self, places: &[CellPlace]) -> Result<Vec<f64>> {
        if !self.medium.has_weight() {
            return Ok(vec![1.0; places.len()]);
        }
        let weights = self
            .integrand(None)
            .at_places(places, |scope| self.medium.weight(scope).map(Tensor::scalar))?;
        weights.read(&self.setup.queue.zeros(1, ElementType::F64)?, &Coefficients::default())
    }

    pub fn load(&self) -> Result<Load> {
        let mut totals = Vec::new();
        for given in &self.boundaries.totals {
            let spread = self.setup.spread(&given.parts, |places| self.weights_at(places));
            let spread = spread.map_err(|error| error.with_path(given.source.path(None)))?.into();
            totals.push(Total { spread, value: given.value.clone() });
        }
        let terms = tested([SOURCE[0], if self.is_heated() { SOURCE[1] } else { "" }]);
        Ok(Load {
            boundary: self.boundary_terms(FaceRole::Load),
            terms: (!self.body_loads().is_empty()).then_some(terms),
            coefficients: self.coefficients().clone(),
            totals,
            ..Load::of_vector(&self.setup, None)
        })
    }

    /// Names the key behind an error of work that assembles the load, if one is to blame.
    pub fn about_load(&self, load: &Load, algebra: &Algebra, error: Error) -> Error {
        let sources = || self.face_sources(FaceRole::Load);
        if error.fault().is_none() || !error.path().is_empty() {
            let totals = self.boundaries.totals.iter().map(|total| &total.source);
            return in_model_terms(in_model_terms(error, "boundary", sources()), "totals", totals);
        }
        let is_not_finite = |part: Load| {
            let vector = Load { totals: Vec::new(), ..part }.assemble(algebra, ElementType::F64);
            vector.and_then(|vector| algebra.norm_now(&vector)).is_ok_and(|norm| !norm.is_finite())
        };
        let not_finite =
            |key: &str| Error::about(key, "is not finite".into()).because(Reason::NotFinite);
        if is_not_finite(Load { boundary: Vec::new(), ..load.clone() }) {
            return not_finite(&self.body_loads().join(" or "));
        }
        for (term, source) in load.boundary.iter().zip(sources()) {
            if is_not_finite(Load { boundary: vec![term.clone()], terms: None, ..load.clone() }) {
                return not_finite("").with_path(source.path(None));
            }
        }
        error
    }
}
