//! Linear forms: the built-in ones and clients' own.

use super::{Graph, Leaf, Node, NonlinearForm, Scope, Tensor, Unary, metrics};
use crate::error::{Result, invalid, require};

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
        if let Some(ratio) = scope.surface {
            let value = |c: usize| scope.graph.mul(ratio, value.entries[c]);
            return Ok(Terms::new(components, scope.reference_dim(), value, |_, _| Node::ZERO));
        }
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
    pub(super) fn new(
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

#[derive(Clone, Debug, PartialEq)]
pub enum LinearForm {
    /// `(K grad u) . grad v + (b . grad u) v + m u v`, on each component.
    Helmholtz {
        diffusion: String,
        advection: String,
        mass: String,
    },
    /// `lambda div u div v + 2 mu eps(u) : eps(v)`
    Elasticity(Moduli),
    Custom(TestedTerms),
    /// A nonlinear form's derivative at the scope's state.
    Derivative(NonlinearForm),
    /// What a smoother can take of another form: its symmetric part, with no terms that mix values
    /// with gradients, and with a negative mass turned positive.
    PositivePart(Box<LinearForm>),
    /// A mesh-quality Hessian from the coefficients `hessian` and `target`.
    StoredHessian,
}

/// An isotropic material, by Lame's constants or by Young's modulus and Poisson's ratio.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Moduli {
    pub lambda: String,
    pub mu: String,
    pub youngs_modulus: String,
    pub poisson_ratio: String,
    pub plane_stress: bool,
}

impl Moduli {
    /// The lambda and mu of the form.
    fn lame(&self, scope: &Scope) -> Result<[Node; 2]> {
        let graph = scope.graph;
        let scalar =
            |field, text| scope.parse_field(field, text, &[&[]]).map(|value| value.entries[0]);
        let (lambda, mu) = match [&self.lambda, &self.mu, &self.youngs_modulus, &self.poisson_ratio]
            .map(String::is_empty)
        {
            [_, _, true, true] => (scalar("lambda", &self.lambda)?, scalar("mu", &self.mu)?),
            [true, true, false, false] => {
                let (e, nu) = (
                    scalar("youngs_modulus", &self.youngs_modulus)?,
                    scalar("poisson_ratio", &self.poisson_ratio)?,
                );
                let ratio = graph.as_constant(nu).unwrap_or(0.0);
                require!(
                    ratio > -1.0 && ratio < 0.5,
                    "poisson_ratio is {ratio}; allowed is (-1, 0.5)"
                );
                let two_mu = graph.div(e, graph.add(Node::ONE, nu));
                (
                    graph.div(graph.mul(two_mu, nu), graph.sub(Node::ONE, graph.scale(2.0, nu))),
                    graph.scale(0.5, two_mu),
                )
            }
            _ => {
                return Err(invalid!(
                    "give either lambda and mu, or youngs_modulus and poisson_ratio"
                ));
            }
        };
        require!(!self.plane_stress || scope.dim == 2, "plane_stress is for 2D meshes");
        let two_mu = graph.scale(2.0, mu);
        Ok([
            if self.plane_stress {
                graph.div(graph.mul(two_mu, lambda), graph.add(lambda, two_mu))
            } else {
                lambda
            },
            mu,
        ])
    }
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
        let (graph, dim) = (scope.graph, scope.dim);
        let u = |component, slot| graph.leaf(Leaf::Field { component, slot });
        let terms = match self {
            Self::Custom(terms) => terms.parse(&scope.with_field(components, true), components)?,
            Self::Derivative(form) => form.derivative(scope, components)?,
            // It may be zero, as where a boundary term is skew.
            Self::PositivePart(form) => {
                return Ok(form.parse(scope, components)?.positive_part(graph, components));
            }
            Self::StoredHessian => metrics::stored_hessian(scope, components)?,
            Self::Helmholtz { diffusion, advection, mass } => {
                let k = scope.parse_field("diffusion", diffusion, &[&[], &[dim, dim]])?;
                let b = scope.parse_field("advection", advection, &[&[dim]])?;
                let m = scope.parse_field("mass", mass, &[&[]])?;
                let value = |c| {
                    let transport = graph.dot(dim, |d| (b.entries[d], u(c, 1 + d)));
                    graph.add(transport, graph.mul(m.entries[0], u(c, 0)))
                };
                let flux = |c, d| match k.as_scalar() {
                    Some(k) => graph.mul(k, u(c, 1 + d)),
                    None => graph.dot(dim, |e| (k.at(d, e), u(c, 1 + e))),
                };
                let terms = Terms::new(components, dim, value, flux);
                Terms {
                    coefficients: vec![("diffusion", k), ("advection", b), ("mass", m)],
                    ..terms
                }
            }
            Self::Elasticity(moduli) => {
                require!(
                    components == dim,
                    "elasticity needs a set-up with {dim} components; this one has {components}"
                );
                let [lambda, mu] = moduli.lame(scope)?.map(Tensor::scalar);
                let divergence = graph.sum((0..dim).map(|d| u(d, 1 + d)));
                let pressure = graph.mul(lambda.entries[0], divergence);
                let stress = |c, d| {
                    let shear = graph.mul(mu.entries[0], graph.add(u(c, 1 + d), u(d, 1 + c)));
                    if c == d { graph.add(shear, pressure) } else { shear }
                };
                let terms = Terms::new(components, dim, |_| Node::ZERO, stress);
                Terms { coefficients: vec![("lambda", lambda), ("mu", mu)], ..terms }
            }
        };
        require!(
            terms.tested.iter().any(|&term| term != Node::ZERO)
                || self.nonlinear().is_some() && scope.surface.is_some(),
            "{}",
            match self.nonlinear() {
                Some(_) => "the form's derivative is zero, whatever u is",
                None => "the form is zero: give at least one of its terms",
            }
        );
        Ok(terms)
    }
}
