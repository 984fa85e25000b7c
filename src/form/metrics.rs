//! The mesh-quality energies of the target-matrix optimisation paradigm (Knupp, 2012).
//!
//! Their forms live on the reference cell, where the gradient of the nodes' positions `u` is the
//! mesh's Jacobian J. A metric is a function of `T = J W^-1`, for a target Jacobian W.

use super::{Binary, Graph, Leaf, Node, Scope, Tensor, Terms, Unary};
use crate::error::{Result, invalid, quoted, require};

#[derive(Debug, PartialEq)]
pub struct Metric {
    pub dim: usize,
    /// As in MFEM.
    pub number: u32,
    pub name: &'static str,
    /// In `t = det T`, `f = |T|^2` and `k = |T^-1|^2`.
    formula: &'static str,
    /// The default, where the formula has one.
    pub gamma: Option<f64>,
}

const fn metric(dim: usize, number: u32, name: &'static str, formula: &'static str) -> Metric {
    Metric { dim, number, name, formula, gamma: None }
}

impl Metric {
    pub const ALL: &[Self] = &[
        metric(2, 1, "smoothness", "f"),
        metric(2, 2, "shape", "f / t / 2 - 1"),
        metric(2, 7, "shape-size", "f + k - 4"),
        metric(2, 22, "untangle", "(f / 2 - t) / (t - t0)"),
        metric(2, 56, "size", "(t + 1 / t) / 2 - 1"),
        metric(2, 77, "strict-size", "(t - 1 / t)^2 / 2"),
        metric(
            2,
            80,
            "shape-size-blend",
            "(1 - gamma) * (f / t / 2 - 1) + gamma * (t - 1 / t)^2 / 2",
        )
        .with_gamma(0.5),
        metric(2, 94, "shape-size-balanced", "f / t / 2 - 1 + gamma * ((t + 1 / t) / 2 - 1)")
            .with_gamma(1.5),
        metric(3, 302, "strict-shape", "f * k / 9 - 1"),
        metric(3, 303, "shape", "f * (1 / cbrt(t))^2 / 3 - 1"),
        metric(3, 313, "untangle", "f * (1 / cbrt(t - t0))^2 / 3"),
        metric(3, 315, "size", "(t - 1)^2"),
        metric(3, 318, "strict-size", "(t - 1 / t)^2 / 2"),
        metric(3, 321, "shape-size", "f + k - 6"),
        metric(3, 332, "shape-size-blend", "(1 - gamma) * (f * k / 9 - 1) + gamma * (t - 1)^2")
            .with_gamma(0.5),
        metric(3, 338, "shape-size-balanced", "f * k / 9 - 1 + gamma * (t - 1 / t)^2 / 2")
            .with_gamma(31.0 / 18.0),
    ];

    const fn with_gamma(self, gamma: f64) -> Self {
        Self { gamma: Some(gamma), ..self }
    }

    /// By its number or its name.
    pub fn find(dim: usize, text: &str) -> Result<&'static Self> {
        require!(dim > 1, "mesh quality is defined in 2D and 3D");
        let of_dim = || Self::ALL.iter().filter(|metric| metric.dim == dim);
        let found =
            of_dim().find(|metric| metric.name == text || text.parse() == Ok(metric.number));
        found.ok_or_else(|| {
            let all: Vec<_> = of_dim().map(|m| format!("{} ({})", m.number, m.name)).collect();
            invalid!("metric is {}; in {dim}D there are {}", quoted(text), all.join(", "))
        })
    }

    pub fn measures_size(&self) -> bool {
        self.name.contains("size")
    }

    /// Outside this a term of the formula is negative, and there is no least energy.
    pub fn gamma_range(&self) -> std::ops::RangeInclusive<f64> {
        0.0..=if self.formula.contains("1 - gamma") { 1.0 } else { 1e12 }
    }

    pub fn has_t0(&self) -> bool {
        self.formula.contains("t0")
    }
}

/// The target Jacobian W.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// This expression times the identity.
    Size(String),
    /// The coefficient `target`, which is det W.
    Volume,
    /// The coefficient `target`, which is W column by column.
    Jacobian,
}

/// The metric's `gamma` and `t0` are coefficients.
#[derive(Clone, Debug, PartialEq)]
pub struct MeshQuality {
    pub metric: &'static Metric,
    pub target: Target,
    /// The position that `u` is measured from, as an expression.
    pub origin: String,
    /// An expression that multiplies the metric, and one that is then added.
    pub factor: String,
    pub penalty: String,
    /// An expression for how much of [`Self::stiffening`] is added to the Hessian.
    pub damping: String,
}

fn scalar(scope: &Scope, field: &str, text: &str) -> Result<Node> {
    Ok(scope.parse_field(field, text, &[&[]])?.entries[0])
}

fn jacobian(graph: &Graph, dim: usize, components: usize) -> Result<Tensor> {
    require!(
        components == dim && dim > 1,
        "mesh quality needs a 2D or 3D set-up with a component for each dimension; this one is \
         {dim}D and has {components}"
    );
    Ok(Tensor::matrix(dim, dim, |component, d| graph.leaf(Leaf::Field { component, slot: 1 + d })))
}

/// The inverse and the determinant of the coefficient `target`.
fn inverse_target(scope: &Scope) -> Result<(Tensor, Node)> {
    let target = scope.parse_field("target", "target", &[&[scope.dim, scope.dim]])?.transposed();
    let (graph, determinant) = (scope.graph, target.determinant(scope.graph));
    let scale = graph.div(Node::ONE, determinant);
    Ok((target.adjugate(graph).map(|entry| graph.mul(entry, scale)), determinant))
}

impl MeshQuality {
    pub fn new(metric: &'static Metric, target: Target) -> Self {
        let (origin, penalty, damping) = Default::default();
        Self { metric, target, origin, factor: "1".into(), penalty, damping }
    }

    /// det W, with the sign of a size so that a negative one shows in 2D too.
    pub fn target_volume(&self, scope: &Scope) -> Result<Node> {
        let (graph, (width, volume, _)) = (scope.graph, self.target(scope)?);
        let is_positive = graph.binary(Binary::Less, Node::ZERO, width);
        self.at_moving_points(scope, graph.mul(is_positive, volume))
    }

    /// W is a width times a matrix, since a number scales the invariants more cheaply than a matrix
    /// does. This is the width, det W and the matrix's inverse.
    fn target(&self, scope: &Scope) -> Result<(Node, Node, Tensor)> {
        let (graph, dim) = (scope.graph, scope.dim);
        Ok(match &self.target {
            Target::Size(text) => {
                let width = scalar(scope, "size", text)?;
                let volume = (0..dim).fold(Node::ONE, |product, _| graph.mul(product, width));
                (width, volume, Tensor::identity(dim))
            }
            Target::Volume => {
                let volume = scalar(scope, "target", "target")?;
                let root = if dim == 2 { Unary::Sqrt } else { Unary::Cbrt };
                (graph.unary(root, volume), volume, Tensor::identity(dim))
            }
            Target::Jacobian => {
                let (inverse, volume) = inverse_target(scope)?;
                (Node::ONE, volume, inverse)
            }
        })
    }

    fn at_moving_points(&self, scope: &Scope, node: Node) -> Result<Node> {
        let (graph, origin) =
            (scope.graph, scope.parse_field("origin", &self.origin, &[&[scope.dim]])?);
        let moving = graph.substitute(&[node], |leaf| {
            let Leaf::Position(component) = leaf else { return None };
            let offset = graph.leaf(Leaf::Field { component, slot: 0 });
            Some(graph.add(origin.entries[component], offset))
        });
        Ok(graph.with_reciprocals(&moving)[0])
    }

    pub(super) fn density(&self, scope: &Scope, components: usize) -> Result<Node> {
        let (graph, (metric, volume)) = (scope.graph, self.metric_and_volume(scope, components)?);
        let penalty =
            scope.with_field(scope.dim, false).parse_field("penalty", &self.penalty, &[&[]])?;
        let density = graph
            .add(graph.mul(metric, scalar(scope, "factor", &self.factor)?), penalty.entries[0]);
        self.at_moving_points(scope, graph.mul(volume, density))
    }

    /// The matrix M for which `dJ M : dJ` is the damping times `det W (1 + |mu|) |dJ J^-1|^2`. That
    /// weighs a cell's change against its own size, and grows as the metric's curvature does.
    pub(super) fn stiffening(&self, scope: &Scope) -> Result<Tensor> {
        let (graph, (metric, volume)) = (scope.graph, self.metric_and_volume(scope, scope.dim)?);
        let jacobian = jacobian(graph, scope.dim, scope.dim)?;
        let t0 = if self.metric.has_t0() { scalar(scope, "t0", "t0")? } else { Node::ZERO };
        let inverse =
            graph.div(Node::ONE, graph.sub(jacobian.determinant(graph), graph.mul(t0, volume)));
        let factors = [
            scalar(scope, "damping", &self.damping)?,
            scalar(scope, "factor", &self.factor)?,
            volume,
            graph.add(Node::ONE, graph.unary(Unary::Abs, metric)),
            graph.mul(inverse, inverse),
        ];
        let weight = self
            .at_moving_points(scope, factors.into_iter().fold(Node::ONE, |a, b| graph.mul(a, b)))?;
        let adjugate = jacobian.adjugate(graph);
        Ok(adjugate.contract(graph, &adjugate.transposed()).map(|entry| graph.mul(weight, entry)))
    }

    /// mu and det W.
    fn metric_and_volume(&self, scope: &Scope, components: usize) -> Result<(Node, Node)> {
        let (graph, dim) = (scope.graph, scope.dim);
        let (jacobian, (width, volume, inverse)) =
            (jacobian(graph, dim, components)?, self.target(scope)?);
        let matrix = jacobian.contract(graph, &inverse);
        let (determinant, adjugate) = (matrix.determinant(graph), matrix.adjugate(graph));
        let (norm, width_squared) = (matrix.inner(graph, &matrix), graph.mul(width, width));
        let adjugate_norm = if dim == 2 { norm } else { adjugate.inner(graph, &adjugate) };
        let inverse = graph.div(Node::ONE, determinant);
        let t = match self.target {
            Target::Jacobian => determinant,
            _ => graph.div(determinant, volume),
        };
        let k = graph.mul(graph.mul(adjugate_norm, width_squared), graph.mul(inverse, inverse));

        let mut invariants = Scope::without_mesh(graph);
        for (name, value) in [("f", graph.div(norm, width_squared)), ("k", k), ("t", t)] {
            invariants.define(name, Tensor::scalar(value))?;
        }
        for name in ["gamma", "t0"].into_iter().filter(|name| self.metric.formula.contains(name)) {
            invariants.define(name, Tensor::scalar(scalar(scope, name, name)?))?;
        }
        Ok((invariants.parse(self.metric.formula)?.entries[0], volume))
    }
}

pub(super) fn stored_hessian(scope: &Scope, components: usize) -> Result<Terms> {
    let (graph, dim, n) = (scope.graph, scope.dim, scope.dim * scope.dim);
    let (change, (inverse, _)) = (jacobian(graph, dim, components)?, inverse_target(scope)?);
    let hessian = scope.parse_field("hessian", "hessian", &[&[n, n]])?;
    let change = change.contract(graph, &inverse);
    let stress = Tensor::matrix(dim, dim, |r, c| {
        graph.dot(n, |k| (hessian.at(k, r + dim * c), change.at(k % dim, k / dim)))
    });
    // The client's tensor holds the weight already.
    let (flux, unweighted) =
        (stress.contract(graph, &inverse.transposed()), graph.div(Node::ONE, scope.measure()));
    let terms = Terms::new(dim, dim, |_| Node::ZERO, |r, m| graph.mul(unweighted, flux.at(r, m)));
    let coefficients = vec![
        ("hessian", hessian),
        ("the inverse of target", inverse),
        ("the inverse of the quadrature weight", Tensor::scalar(unweighted)),
    ];
    Ok(Terms { coefficients, ..terms })
}
