//! `-div(diffusion grad u) + advection . grad u + mass u = forcing`: heat, among much else.

use std::ops::Bound;

use super::{Condition, Constant, Derived, Limit, MaterialPoint, Physics, Rank, Setting};
use crate::error::{Result, require};
use crate::form::{Binary, LinearForm, Node, Tensor, Terms};

/// The share of a singular matrix's size by which rounding may make its invariants negative.
const ROUNDING: f64 = 1e-12;

pub(super) static HELMHOLTZ: Physics = Physics {
    kind: "helmholtz",
    is_vector: false,
    constants: &[
        Constant::needed("diffusion", &[Rank::Scalar, Rank::Matrix]),
        Constant::optional("advection", &[Rank::Vector]),
        Constant::optional("mass", &[Rank::Scalar]),
        Constant::FORCING,
    ],
    check,
    limits,
    terms,
    conditions: &[Condition::load("flux"), Condition::ROBIN],
    results: &[Derived { name: "gradient", value: |point| Ok(point.grad_u()?.as_triple()) }],
    outputs: &["gradient", "u"],
};

/// The form of a bare operator, on each component.
pub fn form(diffusion: String, advection: String, mass: String) -> LinearForm {
    HELMHOLTZ.form(None, [("diffusion", diffusion), ("advection", advection), ("mass", mass)])
}

fn check(setting: &Setting) -> Result<()> {
    require!(setting.plane.is_none(), "plane is for elasticity");
    Ok(())
}

fn limits(point: &MaterialPoint) -> Vec<Limit> {
    let graph = point.graph();
    let diffusion = point.value("diffusion", &[]);
    if let Some(scalar) = diffusion.as_scalar() {
        let bounds = [Bound::Included(Node::ZERO), Bound::Unbounded];
        return vec![Limit::between(graph, "diffusion", scalar, bounds, "zero or more")];
    }
    // No eigenvalue is negative if no coefficient of the characteristic polynomial is.
    let symmetric = diffusion.symmetric_part(graph);
    let trace = symmetric.trace(graph);
    let invariants = match point.scope.dim {
        3 => vec![trace, symmetric.adjugate(graph).trace(graph), symmetric.determinant(graph)],
        _ => vec![trace, symmetric.determinant(graph)],
    };
    let mut holds = Node::ONE;
    let mut least = graph.constant(-ROUNDING);
    for invariant in invariants {
        least = graph.mul(least, trace);
        holds = graph.mul(holds, graph.binary(Binary::LessOrEqual, least, invariant));
    }
    let allowed = "a finite matrix whose symmetric part has no negative eigenvalue";
    vec![Limit { key: "diffusion", value: None, holds, allowed, binds_operators: false }]
}

/// `(K grad u) . grad v + (b . grad u) v + m u v`
fn terms(point: &MaterialPoint) -> Result<Terms> {
    let graph = point.graph();
    let dim = point.scope.dim;
    let k = point.value("diffusion", &[]);
    let b = point.value("advection", &[dim]);
    let m = point.scalar("mass");
    let u = point.u()?;
    let grad_u = point.grad_u()?;
    let transport = grad_u.contract(graph, &b);
    let flux = match k.as_scalar() {
        Some(k) => grad_u.scaled(graph, k),
        None => grad_u.contract(graph, &k.transposed()),
    };
    let value = |c: usize| graph.add(transport.entries[c], graph.mul(m, u.entries[c]));
    Ok(Terms {
        coefficients: vec![("diffusion", k), ("advection", b), ("mass", Tensor::scalar(m))],
        ..Terms::new(point.components, dim, value, |c, d| flux.at(c, d))
    })
}
