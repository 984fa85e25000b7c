//! A model's boundaries as supports, as terms on faces and as totals.

use std::sync::Arc;

use super::materials::Medium;
use super::model::{Model, ModelBoundary};
use crate::error::{Error, Result, invalid, listed, quoted, require};
use crate::form::{Formula, Graph, Leaf, Node, Program, Scope, TIME, Tensor};
use crate::mesh::{CellPart, Face, Mesh};
use crate::physics::{Condition, FaceFunction, Physics, Plane, Rank};
use crate::space::Dirichlet;

const AXES: [&str; 3] = ["x", "y", "z"];
const NORMAL: &str = "normal";
/// The keys of a solid's loads that are given for a whole group.
const TOTALS: [&str; 2] = ["force", "moment"];
/// The most supports, the most loads and the most Robin terms that a model may have.
const MOST_OF_A_KIND: usize = 64;

/// Where in the model something was written.
#[derive(Clone)]
pub(super) struct Provenance {
    pub boundary: usize,
    pub key: &'static str,
}

impl Provenance {
    /// `field` is its key, a part of that, or `on`.
    pub fn path(&self, field: Option<&String>) -> [String; 2] {
        [format!("boundary[{}]", self.boundary), field.map_or(self.key, String::as_str).into()]
    }
}

pub(super) struct HeldValues {
    on: Vec<String>,
    /// None stands for the one along the normal.
    components: Vec<usize>,
    formula: Formula,
    pub source: Provenance,
}

impl HeldValues {
    pub fn uses_time(&self) -> bool {
        self.formula.mentions("t")
    }

    pub fn is_normal(&self) -> bool {
        self.components.is_empty()
    }

    pub fn condition(&self, mesh: &Mesh, has_time: bool) -> Result<Dirichlet> {
        let blame = |error: Error| error.with_path(self.source.path(Some(&"on".into())));
        let parts = if self.is_normal() {
            let faces = mesh.select_faces(&self.on).map_err(blame)?;
            faces.into_iter().map(|face| CellPart::of_face(face, mesh.shapes())).collect()
        } else {
            mesh.select_parts(&self.on).map_err(blame)?
        };
        let (components, value) = (self.components.clone(), self.formula.text());
        Ok(Dirichlet { parts, components, value, is_normal: self.is_normal(), has_time })
    }
}

#[derive(Clone)]
pub(super) struct FaceTerm {
    pub faces: Arc<[Face]>,
    pub condition: &'static Condition,
    pub source: Provenance,
    /// For each of the condition's parts.
    formulas: Vec<Formula>,
    groups: String,
}

impl FaceTerm {
    pub fn uses_time(&self) -> bool {
        self.formulas.iter().any(|formula| formula.mentions("t"))
    }

    /// Whether what it adds to the operator depends on the time. An ambient value is a load.
    pub fn resistance_uses_time(&self) -> bool {
        self.condition.resistance.is_some() && self.formulas[0].mentions("t")
    }

    /// What one of its condition's functions tests against v.
    pub fn value(&self, function: FaceFunction, medium: &Medium, scope: &Scope) -> Result<Tensor> {
        let mut parts = Vec::new();
        for (part, formula) in self.condition.parts.iter().zip(&self.formulas) {
            let key = self.condition.key_of(part);
            let shapes = Rank::shapes(part.extents, scope.dim, medium.components);
            let shapes: Vec<_> = shapes.iter().map(Vec::as_slice).collect();
            let given = formula.parse(&scope.without_field(), &key)?.fitted(&shapes);
            parts.push(given.map_err(|complaint| {
                Error::about(&key, format!("on {} {complaint}", self.groups))
            })?);
        }
        Ok(function(&medium.bare(scope), &parts)?.scaled(scope.graph, medium.weight(scope)?))
    }
}

/// A force or a moment.
pub(super) struct GroupLoad {
    pub parts: Vec<CellPart>,
    /// As for a `Total`.
    pub value: Program,
    pub uses_time: bool,
    pub source: Provenance,
}

#[derive(Default)]
pub(super) struct Boundaries {
    pub supports: Vec<HeldValues>,
    pub terms: Vec<FaceTerm>,
    pub totals: Vec<GroupLoad>,
}

/// One boundary, while it is read.
struct BoundaryReader<'a> {
    model: &'a Model,
    mesh: &'a Mesh,
    has_time: bool,
    number: usize,
    boundary: &'a ModelBoundary,
}

impl Boundaries {
    pub fn new(model: &Model, mesh: &Mesh, has_time: bool) -> Result<Self> {
        let mut all = Self::default();
        for (number, boundary) in model.boundaries.iter().enumerate() {
            let reader = BoundaryReader { model, mesh, has_time, number, boundary };
            all.add(&reader).map_err(|error| error.in_field(&format!("boundary[{number}]")))?;
        }
        Ok(all)
    }

    fn add(&mut self, reader: &BoundaryReader) -> Result<()> {
        require!(
            !reader.boundary.on.is_empty(),
            "`on` is missing or empty; name a group, or \"all\""
        );
        reader.check_keys()?;
        for condition in reader.model.physics.conditions {
            self.terms.extend(reader.term(condition)?);
        }
        for key in TOTALS {
            self.totals.extend(reader.total(key)?);
        }
        self.supports.extend(reader.supports()?);
        let count = |has: fn(&Condition) -> bool| {
            self.terms.iter().filter(|term| has(term.condition)).count()
        };
        let loads = count(|condition| condition.load.is_some()) + self.totals.len();
        require!(
            self.supports.len().max(loads).max(count(|condition| condition.resistance.is_some()))
                <= MOST_OF_A_KIND,
            "a model may have {MOST_OF_A_KIND} each of supports, loads and Robin terms"
        );
        Ok(())
    }
}

fn totals_of(physics: &Physics) -> &'static [&'static str] {
    if physics.is_vector { &TOTALS } else { &[] }
}

impl BoundaryReader<'_> {
    fn groups(&self) -> String {
        self.boundary.on.join(", ")
    }

    fn source(&self, key: &'static str) -> Provenance {
        Provenance { boundary: self.number, key }
    }

    fn check_keys(&self) -> Result<()> {
        let (physics, boundary, groups) = (self.model.physics, self.boundary, self.groups());
        let refusal = |what: String| {
            let keys = physics.conditions.iter().map(|condition| condition.key);
            let choices: Vec<_> = std::iter::once("dirichlet")
                .chain(keys)
                .chain(totals_of(physics).iter().copied())
                .collect();
            invalid!("{what}; the choices for {} are {}", physics.kind, listed(&choices))
        };
        let is_held = boundary.dirichlet.is_some() || !boundary.dirichlet_components.is_empty();
        if !is_held && boundary.values.is_empty() {
            return Err(refusal(format!("nothing is given on {groups}")));
        }
        for key in boundary.values.keys().filter(|key| !totals_of(physics).contains(&key.as_str()))
        {
            let head = key.split('.').next().unwrap_or(key);
            let Some(condition) = physics.conditions.iter().find(|condition| condition.key == head)
            else {
                return Err(refusal(format!("the key {} on {groups} is unknown", quoted(head)))
                    .with_fact("key", head));
            };
            if condition.parts.iter().all(|part| condition.key_of(part) != *key) {
                let names: Vec<_> = condition.parts.iter().map(|part| part.name).collect();
                let complaint = match names[..] {
                    [""] => "is a value, and no table".into(),
                    _ => format!("is a table, whose keys may be {}", listed(&names)),
                };
                return Err(Error::about(head, complaint));
            }
        }
        Ok(())
    }

    fn term(&self, condition: &'static Condition) -> Result<Option<FaceTerm>> {
        let given = |part| self.boundary.values.get(&condition.key_of(part));
        if condition.parts.iter().all(|part| given(part).is_none()) {
            return Ok(None);
        }
        let mut formulas = Vec::new();
        for part in condition.parts {
            let usual = part.default.map(|number| Formula::Text(format!("{number:e}")));
            let missing = || Error::about(&condition.key_of(part), "is missing".into());
            formulas.push(given(part).cloned().or(usual).ok_or_else(missing)?);
        }
        let faces =
            self.mesh.select_faces(&self.boundary.on).map_err(|error| error.in_field("on"))?;
        let groups = self.groups();
        require!(!faces.is_empty(), "no faces are selected by {groups}");
        Ok(Some(FaceTerm {
            faces: faces.into(),
            source: self.source(condition.key),
            formulas,
            groups,
            condition,
        }))
    }

    /// `scope` with the time, where the study has one.
    fn timed<'g>(&self, mut scope: Scope<'g>) -> Result<Scope<'g>> {
        if self.has_time {
            scope.define(TIME, Tensor::scalar(scope.graph.leaf(Leaf::Parameter(0))))?;
        }
        Ok(scope)
    }

    fn total(&self, key: &'static str) -> Result<Option<GroupLoad>> {
        let Some(formula) = self.boundary.values.get(key) else { return Ok(None) };
        let (graph, dim, is_force) = (Graph::default(), self.mesh.dim(), key == TOTALS[0]);
        if !is_force && (dim == 1 || self.model.plane == Some(Plane::Axisymmetric)) {
            return Err(Error::about(
                key,
                "has no meaning in 1D, nor in an axisymmetric model".into(),
            ));
        }
        let shape =
            Rank::shapes(&[if is_force { Rank::Vector } else { Rank::Turn }], dim, dim).remove(0);
        let given = formula
            .parse(&self.timed(Scope::without_mesh(&graph))?, key)?
            .shaped(key, &[&shape])?
            .entries;
        // A moment in the plane is about z.
        let first = if is_force { 0 } else { 6 - given.len() };
        let mut entries = [Node::ZERO; 6];
        entries[first..][..given.len()].copy_from_slice(&given);
        Ok(Some(GroupLoad {
            parts: self
                .mesh
                .select_parts(&self.boundary.on)
                .map_err(|error| error.in_field("on"))?,
            value: Program::new(&graph, &entries)?,
            uses_time: formula.mentions("t"),
            source: self.source(key),
        }))
    }

    fn supports(&self) -> Result<Vec<HeldValues>> {
        let (boundary, dim) = (self.boundary, self.mesh.dim());
        let is_vector = self.model.physics.is_vector;
        let mut supports = Vec::new();
        let mut add = |on: &[String], formula: &Formula, field: &str, components| -> Result<()> {
            // A set-up reads the value as one text, in which a column would not be the user's.
            formula.parse(&self.timed(Scope::new(&Graph::default(), dim))?, field)?;
            let source = self.source("dirichlet");
            supports.push(HeldValues {
                on: on.into(),
                components,
                formula: formula.clone(),
                source,
            });
            Ok(())
        };
        if let Some(formula) = &boundary.dirichlet {
            add(
                &boundary.on,
                formula,
                "dirichlet",
                (0..if is_vector { dim } else { 1 }).collect(),
            )?;
        }
        for (axis, formula) in &boundary.dirichlet_components {
            if !is_vector {
                return Err(Error::about("dirichlet", "must be a number or an expression".into()));
            }
            let field = format!("dirichlet.{axis}");
            if let Some(component) = AXES[..dim].iter().position(|name| name == axis) {
                add(&boundary.on, formula, &field, vec![component])?;
            } else if axis == NORMAL {
                // Where two groups meet at an angle, both their normals are held.
                boundary
                    .on
                    .chunks(1)
                    .try_for_each(|group| add(group, formula, &field, Vec::new()))?;
            } else {
                let choices = AXES[..dim].join(", ");
                let error =
                    invalid!("dirichlet has {}; the choices are {choices}, {NORMAL}", quoted(axis));
                return Err(error.with_fact("key", "dirichlet"));
            }
        }
        Ok(supports)
    }
}

/// Turns the path `list[k].value` of the layers below into that of the model's own key.
pub(super) fn in_model_terms<'a>(
    error: Error,
    list: &str,
    sources: impl Iterator<Item = &'a Provenance>,
) -> Error {
    let Some((entry, inner)) = error.path().split_first() else { return error };
    let mut sources = sources.enumerate();
    let Some((_, source)) = sources.find(|(k, _)| *entry == format!("{list}[{k}]")) else {
        return error;
    };
    // A formula has named its key itself, with the indices of the entry.
    let field = inner.iter().find(|field| *field == "on" || field.starts_with(source.key));
    let path = source.path(field);
    error.with_path(path)
}
