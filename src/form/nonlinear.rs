//! Energies and residuals, and their derivatives at a state.

use super::{Graph, Leaf, MeshQuality, Node, Scope, Terms, TestedTerms};
use crate::error::{Result, invalid};

#[derive(Clone, Debug, PartialEq)]
pub enum NonlinearForm {
    /// A scalar density.
    Energy(String),
    Residual(TestedTerms),
    MeshQuality(MeshQuality),
}

impl NonlinearForm {
    pub fn has_energy(&self) -> bool {
        !matches!(self, Self::Residual(_))
    }

    /// The form of the same kind for a term over faces.
    pub fn on_faces(&self, value: String) -> Self {
        if self.has_energy() {
            Self::Energy(value)
        } else {
            Self::Residual(TestedTerms { value, flux: String::new() })
        }
    }

    /// The energy per measure, in the input field.
    pub fn density(&self, scope: &Scope, components: usize) -> Result<Node> {
        match self {
            Self::Energy(text) => {
                let scope = scope.with_field(components, false);
                Ok(scope.parse_field("energy", text, &[&[]])?.entries[0])
            }
            Self::MeshQuality(quality) => quality.density(scope, components),
            Self::Residual(_) => Err(invalid!("the form is a residual, and has no energy")),
        }
    }

    /// The terms that are tested against v and grad v, in the input field.
    pub fn residual(&self, scope: &Scope, components: usize) -> Result<Vec<Node>> {
        if let Self::Residual(terms) = self {
            return Ok(terms.parse(&scope.with_field(components, false), components)?.tested);
        }
        let leaves = Leaf::of_field(components, scope.dim);
        let gradient = scope.graph.gradient(self.density(scope, components)?, &leaves);
        Ok(self.quickened(scope.graph, gradient))
    }

    /// The residual's derivative at the scope's state, as terms that are linear in the input field.
    pub(super) fn derivative(&self, scope: &Scope, components: usize) -> Result<Terms> {
        let (graph, slots) = (scope.graph, scope.dim + 1);
        let leaves = Leaf::of_field(components, slots - 1);
        let of_state = |leaf| {
            let Leaf::Field { component, slot } = leaf else { return None };
            match graph.as_leaf(scope.state[component])? {
                Leaf::CoefficientField { id, .. } => {
                    Some(Leaf::CoefficientField { id, component, slot })
                }
                _ => None,
            }
        };
        let at_state =
            |nodes: &[Node]| graph.substitute(nodes, |leaf| Some(graph.leaf(of_state(leaf)?)));
        let residual = at_state(&self.residual(scope, components)?);
        let (state, change): (Vec<_>, Vec<_>) =
            leaves.iter().filter_map(|&leaf| Some((of_state(leaf)?, graph.leaf(leaf)))).unzip();
        let mut tested = graph.push(&residual, &state, &change);
        if let Self::MeshQuality(quality) = self {
            let (matrix, dim) = (at_state(&quality.stiffening(scope)?.entries), scope.dim);
            for (c, m) in (0..dim * dim).map(|k| (k / dim, k % dim)) {
                let flux = graph.dot(dim, |n| (change[c * slots + 1 + n], matrix[n * dim + m]));
                tested[c * slots + 1 + m] = graph.add(tested[c * slots + 1 + m], flux);
            }
        }
        Ok(Terms {
            tested: self.quickened(graph, tested),
            coefficients: Vec::new(),
            symmetric: self.has_energy(),
        })
    }

    /// A metric divides only by numbers far from overflow, which a client's own form need not.
    fn quickened(&self, graph: &Graph, nodes: Vec<Node>) -> Vec<Node> {
        if let Self::MeshQuality(_) = self { graph.with_reciprocals(&nodes) } else { nodes }
    }
}
