//! A model's boundaries as supports and as terms on faces.

use std::sync::Arc;

use super::model::{Model, ModelBoundary};
use crate::error::{Error, Result, invalid, listed, quoted, require};
use crate::form::{Formula, Graph, Scope, Tensor};
use crate::mesh::{Face, Mesh};
use crate::physics::{Condition, Physics, Rank};

const AXES: [&str; 3] = ["x", "y", "z"];
/// The most supports, the most loads and the most Robin terms that a model may have.
const MOST_OF_A_KIND: usize = 64;

/// Where in the model something was written.
#[derive(Clone)]
pub(super) struct Provenance {
    pub boundary: usize,
    key: &'static str,
}

impl Provenance {
    /// `field` is its key, a part of that, or `on`.
    pub fn path(&self, field: Option<&String>) -> [String; 2] {
        [format!("boundary[{}]", self.boundary), field.map_or(self.key, String::as_str).into()]
    }
}

/// Held values, as a set-up takes them.
pub struct HeldValues {
    pub on: Vec<String>,
    /// None stands for all.
    pub components: Vec<usize>,
    pub value: String,
    pub(super) source: Provenance,
}

#[derive(Clone)]
pub(super) struct FaceTerm {
    pub faces: Arc<[Face]>,
    pub condition: &'static Condition,
    pub source: Provenance,
    formula: Formula,
    groups: String,
}

impl FaceTerm {
    /// What is tested against v.
    pub fn value(&self, scope: &Scope, components: usize) -> Result<Tensor> {
        let Condition { key, extents, term, .. } = *self.condition;
        let shapes = Rank::shapes(extents, scope.dim, components);
        let shapes: Vec<_> = shapes.iter().map(Vec::as_slice).collect();
        let given = self.formula.parse(&scope.without_field(), key)?.fitted(&shapes);
        let misfit = |complaint| Error::about(key, format!("on {} {complaint}", self.groups));
        term(scope, given.map_err(misfit)?)
    }
}

#[derive(Default)]
pub(super) struct Boundaries {
    pub supports: Vec<HeldValues>,
    pub terms: Vec<FaceTerm>,
}

impl Boundaries {
    pub fn new(model: &Model, mesh: &Mesh) -> Result<Self> {
        let mut all = Self::default();
        for (number, boundary) in model.boundaries.iter().enumerate() {
            let mut add = || {
                require!(
                    !boundary.on.is_empty(),
                    "`on` is missing or empty; name a group, or \"all\""
                );
                all.add_terms(model.physics, mesh, number, boundary)?;
                all.add_supports(model.physics, mesh.dim(), number, boundary)?;
                let stiff = all.terms.iter().filter(|term| term.condition.is_stiffness).count();
                require!(
                    all.supports.len().max(stiff).max(all.terms.len() - stiff) <= MOST_OF_A_KIND,
                    "a model may have {MOST_OF_A_KIND} each of supports, loads and Robin terms"
                );
                Ok(())
            };
            add().map_err(|error: Error| error.in_field(&format!("boundary[{number}]")))?;
        }
        Ok(all)
    }

    fn add_terms(
        &mut self,
        physics: &Physics,
        mesh: &Mesh,
        number: usize,
        boundary: &ModelBoundary,
    ) -> Result<()> {
        let groups = boundary.on.join(", ");
        let refusal = |what: String| {
            let keys = physics.conditions.iter().map(|condition| condition.key);
            let choices: Vec<_> = std::iter::once("dirichlet").chain(keys).collect();
            let kind = physics.kind;
            invalid!("{what}; the choices for {kind} are {}", listed(&choices))
        };
        let is_held = boundary.dirichlet.is_some() || !boundary.dirichlet_components.is_empty();
        if !is_held && boundary.values.is_empty() {
            return Err(refusal(format!("nothing is given on {groups}")));
        }
        for (key, formula) in &boundary.values {
            let condition = physics.conditions.iter().find(|condition| condition.key == key);
            let unknown = || refusal(format!("the key {} on {groups} is unknown", quoted(key)));
            let condition = condition.ok_or_else(unknown)?;
            let faces = mesh.select_faces(&boundary.on).map_err(|error| error.in_field("on"))?;
            require!(!faces.is_empty(), "no faces are selected by {groups}");
            self.terms.push(FaceTerm {
                faces: faces.into(),
                source: Provenance { boundary: number, key: condition.key },
                formula: formula.clone(),
                groups: groups.clone(),
                condition,
            });
        }
        Ok(())
    }

    fn add_supports(
        &mut self,
        physics: &Physics,
        dim: usize,
        number: usize,
        boundary: &ModelBoundary,
    ) -> Result<()> {
        let mut add = |formula: &Formula, field: &str, components| -> Result<()> {
            // A set-up reads the value as one text, in which a column would not be the user's.
            formula.parse(&Scope::new(&Graph::default(), dim), field)?;
            let source = Provenance { boundary: number, key: "dirichlet" };
            let on = boundary.on.clone();
            self.supports.push(HeldValues { on, components, value: formula.text(), source });
            Ok(())
        };
        if let Some(formula) = &boundary.dirichlet {
            add(formula, "dirichlet", Vec::new())?;
        }
        for (axis, formula) in &boundary.dirichlet_components {
            require!(physics.is_vector, "dirichlet must be a number or an expression");
            let axes = &AXES[..dim];
            let component = axes.iter().position(|name| name == axis).ok_or_else(|| {
                invalid!("dirichlet has {}; the choices are {}", quoted(axis), axes.join(", "))
            })?;
            add(formula, &format!("dirichlet.{axis}"), vec![component])?;
        }
        Ok(())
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
