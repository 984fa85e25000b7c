//! A model on its mesh: the names that it gives to expressions, its operator and its load.

use std::sync::Arc;

use rayon::prelude::*;

use super::boundaries::{Boundaries, FaceTerm, HeldValues, in_model_terms};
use super::materials::{CellMaterials, Medium};
use super::model::Model;
use super::points::values_of;
use crate::backend::{ElementType, Queue};
use crate::error::{Error, Reason, Result};
use crate::form::{Graph, LinearForm, Node, Scope, Tensor, TestedTerms, Vocabulary};
use crate::mesh::Mesh;
use crate::operator::{
    BoundaryTerm, Coefficients, Definition, Integrand, Load, ModelNames, Operator, Setup,
};
use crate::physics::{Constant, Physics};
use crate::space::Algebra;

/// The name of the number of the first limit that is broken, from 1; or of 0.
const BROKEN_LIMIT: &str = "_broken_limit";
/// The name of the value that breaks it.
const BROKEN_VALUE: &str = "_broken_value";
/// With its number, the name of a term on faces.
const FACE_TERM: &str = "_face_term_";

struct Names {
    medium: Arc<Medium>,
    face_terms: Vec<FaceTerm>,
}

impl Vocabulary for Names {
    fn meaning(&self, name: &str, scope: &Scope) -> Result<Option<Tensor>> {
        let Self { medium, face_terms } = self;
        if let Some(table) = medium.tables().iter().find(|table| table.key == name) {
            return table.value(scope).map(Some);
        }
        if let Some(result) = medium.physics.result(name).filter(|_| scope.has_field()) {
            return (result.value)(&medium.at(scope)?).map(Some);
        }
        if name == BROKEN_LIMIT || name == BROKEN_VALUE {
            let [number, value] = first_broken_limit(medium, scope)?;
            return Ok(Some(Tensor::scalar(if name == BROKEN_LIMIT { number } else { value })));
        }
        let number = name.strip_prefix(FACE_TERM).and_then(|number| number.parse::<usize>().ok());
        let Some(term) = number.and_then(|number| face_terms.get(number)) else { return Ok(None) };
        // A term's own formula may not name a term, which could be itself.
        let others = Self { medium: medium.clone(), face_terms: Vec::new() };
        term.value(&scope.with_vocabulary(Arc::new(others)), medium.components).map(Some)
    }

    fn names(&self, scope: &Scope) -> Vec<&'static str> {
        let results = self.medium.physics.results.iter().filter(|_| scope.has_field());
        let keys = self.medium.tables().iter().map(|table| table.key);
        keys.chain(results.map(|result| result.name)).collect()
    }
}

fn first_broken_limit(medium: &Medium, scope: &Scope) -> Result<[Node; 2]> {
    let graph = scope.graph;
    let mut first = [Node::ZERO; 2];
    for (k, limit) in (medium.physics.limits)(&medium.at(scope)?).iter().enumerate().rev() {
        let own = [graph.constant(k as f64 + 1.0), limit.value.unwrap_or(Node::ZERO)];
        first = [0, 1].map(|i| graph.select(limit.holds, first[i], own[i]));
    }
    Ok(first)
}

pub struct MeshedModel<'a> {
    pub(super) model: &'a Model,
    cells: CellMaterials,
    medium: Arc<Medium>,
    boundaries: Boundaries,
    tables: Coefficients,
}

impl Model {
    pub fn on(&self, mesh: &Mesh, queue: &Queue) -> Result<MeshedModel<'_>> {
        let cells = CellMaterials::new(self, mesh, queue)?;
        let medium = Arc::new(Medium::new(self, mesh, &cells)?);
        Ok(MeshedModel {
            boundaries: Boundaries::new(self, mesh)?,
            tables: cells.coefficients(&medium, queue)?,
            model: self,
            cells,
            medium,
        })
    }
}

impl MeshedModel<'_> {
    pub fn physics(&self) -> &'static Physics {
        self.model.physics
    }

    pub fn components(&self) -> usize {
        self.medium.components
    }

    pub fn supports(&self) -> &[HeldValues] {
        &self.boundaries.supports
    }

    /// Has `create` make a set-up with the model's components and supports, gives it the model's
    /// names, and checks the constants at its points.
    pub fn set_up(
        &self,
        algebra: &Algebra,
        create: impl FnOnce(&Self) -> Result<Arc<Setup>>,
    ) -> Result<Arc<Setup>> {
        let sources = self.supports().iter().map(|support| &support.source);
        let setup = create(self).map_err(|error| in_model_terms(error, "dirichlet", sources))?;
        let names =
            Names { medium: self.medium.clone(), face_terms: self.boundaries.terms.clone() };
        let names = ModelNames { vocabulary: Arc::new(names), tables: self.tables.clone() };
        setup.model.get_or_init(|| names);
        self.check_limits(&setup, algebra)?;
        Ok(setup)
    }

    /// For expressions that do not use `u`.
    pub(super) fn integrand<'s>(&self, setup: &'s Arc<Setup>) -> Integrand<'s> {
        Integrand { setup, coefficients: self.tables.clone(), u: None, rule: None }
    }

    /// Numbers and expressions are judged alike: by their values at the quadrature points.
    fn check_limits(&self, setup: &Arc<Setup>, algebra: &Algebra) -> Result<()> {
        let graph = Graph::default();
        let mut scope = Scope::new(&graph, setup.dim());
        if self.medium.is_uniform() && first_broken_limit(&self.medium, &scope)?[0] == Node::ZERO {
            return Ok(());
        }
        let work = self.integrand(setup).integrals(&[BROKEN_LIMIT.into()], &[])?;
        if values_of(work, algebra)?[0] == 0.0 {
            return Ok(());
        }
        let work = self.integrand(setup).evaluate(&[BROKEN_LIMIT.into(), BROKEN_VALUE.into()])?;
        let _host = setup.queue.host_bytes.reserve(8 * work.length() as u128)?;
        let found = values_of(work, algebra)?;
        let Some(point) = found.par_chunks(2).position_first(|found| found[0] > 0.0) else {
            return Ok(());
        };
        // Only the limits' words are needed, so any rows will do.
        for (name, rows) in &self.tables.0 {
            scope.define(name, Tensor::from_fn(&rows.shape, |_| Node::ONE))?;
        }
        let limits = (self.physics().limits)(&self.medium.at(&scope)?);
        let limit = &limits[found[2 * point] as usize - 1];
        let cell = point / setup.points_per_cell();
        let error =
            limit.complaint(found[2 * point + 1], &format!(" in {}", setup.cell_name(cell)));
        Err(error.in_field(&self.cells.source(self.model, cell, limit.key)))
    }

    fn face_terms(&self, is_stiffness: bool) -> impl Iterator<Item = (usize, &FaceTerm)> {
        let terms = self.boundaries.terms.iter().enumerate();
        terms.filter(move |(_, term)| term.condition.is_stiffness == is_stiffness)
    }

    fn boundary_terms(&self, is_stiffness: bool) -> Vec<BoundaryTerm> {
        let named = |(k, term): (usize, &FaceTerm)| BoundaryTerm {
            faces: term.faces.clone(),
            value: format!("{FACE_TERM}{k}"),
        };
        self.face_terms(is_stiffness).map(named).collect()
    }

    pub(super) fn operator(&self, setup: &Arc<Setup>) -> Result<Operator> {
        let definition = Definition {
            boundary: self.boundary_terms(true),
            coefficients: self.tables.clone(),
            ..Definition::new(LinearForm::Physical(self.medium.clone()))
        };
        Operator::new(setup, definition).map_err(|error| match error.path() {
            [] => error.in_field("physics"),
            _ => in_model_terms(
                error,
                "boundary",
                self.face_terms(true).map(|(_, term)| &term.source),
            ),
        })
    }

    pub(super) fn load(&self, setup: &Arc<Setup>) -> Load {
        let forcing = self.medium.tables().iter().find(|table| table.key == Constant::FORCING.key);
        let value = forcing.map_or("", |table| table.key).into();
        Load {
            setup: setup.clone(),
            given: None,
            boundary: self.boundary_terms(false),
            terms: Some(TestedTerms { value, flux: String::new() }),
            coefficients: self.tables.clone(),
        }
    }

    /// Names the key behind an error of work that assembles the load, if one is to blame.
    pub(super) fn about_load(&self, setup: &Arc<Setup>, algebra: &Algebra, error: Error) -> Error {
        let sources = || self.face_terms(false).map(|(_, term)| &term.source);
        if error.fault().is_none() || !error.path().is_empty() {
            return in_model_terms(error, "boundary", sources());
        }
        let is_not_finite = |part: Load| {
            let vector = part.assemble(algebra, ElementType::F64);
            vector.and_then(|vector| algebra.norm_now(&vector)).is_ok_and(|norm| !norm.is_finite())
        };
        let not_finite = || {
            Error::about(Constant::FORCING.key, "is not finite".into()).because(Reason::NotFinite)
        };
        if is_not_finite(Load { boundary: Vec::new(), ..self.load(setup) }) {
            return not_finite();
        }
        for (term, source) in self.boundary_terms(false).into_iter().zip(sources()) {
            if is_not_finite(Load { boundary: vec![term], terms: None, ..self.load(setup) }) {
                return not_finite().with_path(source.path(None));
            }
        }
        error
    }
}
