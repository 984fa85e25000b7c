//! Linear forms: the built-in ones and clients' own.

use std::fmt::Debug;
use std::sync::Arc;

use super::{Graph, Leaf, Node, NonlinearForm, Scope, Tensor, Unary, metrics};
use crate::error::{Result, require};

/// The expressions that multiply a test function and its gradient. An empty one is zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TestedTerms {
    pub value: String,
    pub flux: String,
}

impl TestedTerms {
    pub fn parse(&self, scope: &Scope, components: usize) -> Result<Terms> {
        let shape = Tensor::field_shape(components);
        let flux_shape = [&shape[..], &[scope.dim]].concat();
        let value = scope.parse_field("value", &self.value, &[&shape])?;
        let flux = scope.parse_field("flux", &self.flux, &[&flux_shape])?;
        let dim = scope.dim;
        let terms =
            Terms::new(components, dim, |c| value.entries[c], |c, d| flux.entries[c * dim + d]);
        Ok(terms)
    }
}

/// A form's integrand.
#[derive(Clone, Debug)]
pub struct Terms {
    /// For each component, the term tested against v and then those against grad v.
    pub tested: Vec<Node>,
    /// The coefficients of a built-in form by name, so that a bad one can be named.
    pub coefficients: Vec<(&'static str, Tensor)>,
    /// It is symmetric, though its expressions may not show that.
    pub symmetric: bool,
}

impl Terms {
    pub fn new(
        components: usize,
        dim: usize,
        value: impl Fn(usize) -> Node,
        flux: impl Fn(usize, usize) -> Node,
    ) -> Self {
        let term = |c, slot: usize| if slot == 0 { value(c) } else { flux(c, slot - 1) };
        let tested =
            (0..components * (dim + 1)).map(|k| term(k / (dim + 1), k % (dim + 1))).collect();
        Self { tested, coefficients: Vec::new(), symmetric: false }
    }

    pub fn scaled(self, graph: &Graph, factor: Node) -> Self {
        Self { tested: self.tested.iter().map(|&term| graph.mul(factor, term)).collect(), ..self }
    }

    /// What is tested against v, in a scope of `dim` directions.
    pub fn value(&self, dim: usize) -> Tensor {
        let shape = Tensor::field_shape(self.tested.len() / (dim + 1));
        Tensor::from_fn(&shape, |c| self.tested[c * (dim + 1)])
    }

    /// Likewise against grad v, with a row for each component.
    pub fn flux(&self, dim: usize) -> Tensor {
        Tensor::matrix(self.tested.len() / (dim + 1), dim, |c, d| {
            self.tested[c * (dim + 1) + 1 + d]
        })
    }

    fn positive_part(self, graph: &Graph, components: usize) -> Self {
        let slots = self.tested.len() / components;
        let leaves = Leaf::of_field(components, slots - 1);
        let rows: Vec<_> = self.tested.iter().map(|&term| graph.gradient(term, &leaves)).collect();
        let entry = |i: usize, j: usize| match (i % slots, j % slots) {
            (0, 0) if i == j => graph.unary(Unary::Abs, rows[i][i]),
            (0, 1..) | (1.., 0) => Node::ZERO,
            _ if self.symmetric || rows[i][j] == rows[j][i] => rows[i.min(j)][i.max(j)],
            _ => graph.scale(0.5, graph.add(rows[i][j], rows[j][i])),
        };
        let term = |i| graph.dot(leaves.len(), |j| (entry(i, j), graph.leaf(leaves[j])));
        let tested = (0..leaves.len()).map(term).collect();
        Self { tested, coefficients: Vec::new(), symmetric: true }
    }
}

/// The weak form of a physics, with its constants.
pub trait PhysicalForm: Debug + Send + Sync {
    fn terms(&self, scope: &Scope, components: usize) -> Result<Terms>;
}

#[derive(Clone, Debug)]
pub enum LinearForm {
    Physical(Arc<dyn PhysicalForm>),
    Custom(TestedTerms),
    /// A nonlinear form's derivative at the scope's state.
    Derivative(NonlinearForm),
    /// What a smoother can take of another form: its symmetric part, with no terms that mix values
    /// with gradients, and with a negative mass turned positive.
    PositivePart(Box<LinearForm>),
    /// A mesh-quality Hessian from the coefficients `hessian` and `target`.
    StoredHessian,
}

impl LinearForm {
    pub fn positive_part(self) -> Self {
        Self::PositivePart(self.into())
    }

    /// The form of the same kind for a term over faces.
    pub fn on_faces(&self, value: String) -> Self {
        match self {
            Self::Derivative(form) => Self::Derivative(form.on_faces(value)),
            Self::PositivePart(form) => form.on_faces(value).positive_part(),
            _ => Self::Custom(TestedTerms { value, flux: String::new() }),
        }
    }

    pub fn nonlinear(&self) -> Option<&NonlinearForm> {
        match self {
            Self::Derivative(form) => Some(form),
            Self::PositivePart(form) => form.nonlinear(),
            _ => None,
        }
    }

    /// Whether its gradients and its measure are those of the reference cell, whatever the mesh.
    pub fn is_on_reference_cell(&self) -> bool {
        match self {
            Self::StoredHessian | Self::Derivative(NonlinearForm::MeshQuality(_)) => true,
            Self::PositivePart(form) => form.is_on_reference_cell(),
            _ => false,
        }
    }

    pub fn parse(&self, scope: &Scope, components: usize) -> Result<Terms> {
        let terms = match self {
            Self::Custom(terms) => terms.parse(&scope.with_field(components, true), components)?,
            Self::Derivative(form) => form.derivative(scope, components)?,
            // It may be zero, as where a boundary term is skew.
            Self::PositivePart(form) => {
                return Ok(form.parse(scope, components)?.positive_part(scope.graph, components));
            }
            Self::StoredHessian => metrics::stored_hessian(scope, components)?,
            Self::Physical(form) => form.terms(scope, components)?,
        };
        require!(
            terms.tested.iter().any(|&term| term != Node::ZERO)
                || self.nonlinear().is_some() && scope.is_on_faces,
            "{}",
            match self.nonlinear() {
                Some(_) => "the form's derivative is zero, whatever u is",
                None => "the form is zero: give at least one of its terms",
            }
        );
        Ok(terms)
    }
}
