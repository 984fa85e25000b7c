//! `-div(diffusion grad u) + advection . grad u + mass u = forcing`: heat, among much else.

use std::ops::Bound;

use super::condition::ConditionPart;
use super::{
    Condition, Constant, Derived, Flux, Limit, MaterialPoint, Physics, Plane, Rank, Setting, axes,
};
use crate::error::{Error, Result};
use crate::form::{Binary, LinearForm, Node, Tensor, Terms, Unary};

/// The share of a singular matrix's size by which rounding may make its invariants negative.
const ROUNDING: f64 = 1e-12;

/// In W / (m^2 K^4).
const STEFAN_BOLTZMANN: f64 = 5.670_374_419e-8;

pub(super) static HELMHOLTZ: Physics = Physics {
    kind: "helmholtz",
    is_vector: false,
    constants: &[
        Constant::needed("diffusion", &[Rank::Scalar, Rank::Matrix]).in_u(),
        Constant::optional("advection", &[Rank::Vector]),
        Constant::optional("mass", &[Rank::Scalar]),
        Constant::FORCING,
        Constant::needed("capacity", &[Rank::Scalar]).in_u(),
        Constant::needed("density", &[Rank::Scalar]),
        Constant::AXES,
        Constant::THICKNESS,
    ],
    check,
    limits,
    terms,
    energy: None,
    sources: |point| {
        let forcing = point.scalar(Constant::FORCING.key);
        Ok(Terms::new(1, point.scope.dim, |_| forcing, |_, _| Node::ZERO))
    },
    inertia: &["capacity", "density"],
    stiffening: None,
    flux: Flux { value: flux, modulus, in_form: Some(-1.0), size: "norm(flux)" },
    conditions: &[Condition::load("flux"), Condition::ROBIN, CONVECTION, RADIATION],
    results: &[
        Derived { name: "gradient", value: |point| Ok(point.grad_u()?.as_triple()) },
        Derived { name: "flux", value: |point| point.recovered_or(flux) },
    ],
    outputs: &["gradient", "u"],
};

/// `coefficient (u - ambient)` flows out.
const CONVECTION: Condition = Condition {
    key: "convection",
    parts: &[ConditionPart::scalar("coefficient", None), ConditionPart::scalar("ambient", None)],
    load: Some(|point, parts| Ok(parts[1].scaled(point.graph(), parts[0].entries[0]))),
    resistance: Some(|point, parts| {
        let coefficient = parts[0].entries[0];
        require_within(point, "convection.coefficient", coefficient, f64::MAX, "zero or more")?;
        Ok(point.u()?.scaled(point.graph(), coefficient))
    }),
    ..Condition::EMPTY
};

const RADIATION: Condition = Condition {
    key: "radiation",
    parts: &[
        ConditionPart::scalar("emissivity", None),
        ConditionPart::scalar("ambient", None),
        ConditionPart::scalar("absolute_zero", Some(0.0)),
        ConditionPart::scalar("stefan_boltzmann", Some(STEFAN_BOLTZMANN)),
    ],
    resistance: Some(radiation),
    is_linear: false,
    ..Condition::EMPTY
};

/// The form of a bare operator, on each component.
pub fn form(diffusion: String, advection: String, mass: String) -> LinearForm {
    HELMHOLTZ.form(None, [("diffusion", diffusion), ("advection", advection), ("mass", mass)])
}

fn check(setting: &Setting) -> Result<()> {
    if matches!(setting.plane, Some(Plane::Strain | Plane::Stress)) {
        let complaint = "is for elasticity, unless it is \"axisymmetric\"";
        return Err(Error::about("plane", complaint.into()));
    }
    if setting.has("capacity") && setting.has("density") {
        let complaint = "is per volume, so multiply it by the density and leave that out";
        return Err(Error::about("capacity", complaint.into()));
    }
    Ok(())
}

/// Refuses a number below zero or above `most`.
fn require_within(
    point: &MaterialPoint,
    key: &str,
    value: Node,
    most: f64,
    allowed: &str,
) -> Result<()> {
    match point.graph().as_constant(value) {
        Some(value) if !(0.0..=most).contains(&value) => {
            Err(Error::out_of_range(key, value, allowed))
        }
        _ => Ok(()),
    }
}

fn radiation(point: &MaterialPoint, parts: &[Tensor]) -> Result<Tensor> {
    let graph = point.graph();
    let [emissivity, ambient, zero, constant] = [0, 1, 2, 3].map(|k| parts[k].entries[0]);
    let [own, ambient] = [point.u()?.entries[0], ambient].map(|value| graph.sub(value, zero));
    require_within(point, "radiation.emissivity", emissivity, 1.0, "0 to 1")?;
    require_within(point, "radiation.ambient", ambient, f64::MAX, "absolute_zero or more")?;
    // It keeps its sign, so that Newton's method finds no second root.
    let fourth = |value| {
        let square = graph.mul(value, value);
        graph.mul(square, graph.mul(value, graph.unary(Unary::Abs, value)))
    };
    let excess = graph.sub(fourth(own), fourth(ambient));
    Ok(Tensor::scalar(graph.mul(graph.mul(emissivity, constant), excess)))
}

fn limits(point: &MaterialPoint) -> Vec<Limit> {
    let bounds = [Bound::Included(Node::ZERO), Bound::Unbounded];
    let of_inertia =
        |&key| Limit::between(point.graph(), key, point.scalar(key), bounds, "zero or more");
    let others = HELMHOLTZ.inertia.iter().map(of_inertia).chain(axes::limit(point));
    std::iter::once(diffusion_limit(point)).chain(others).collect()
}

fn diffusion_limit(point: &MaterialPoint) -> Limit {
    let graph = point.graph();
    let diffusion = point.value("diffusion", &[]);
    if let Some(scalar) = diffusion.as_scalar() {
        let bounds = [Bound::Included(Node::ZERO), Bound::Unbounded];
        return Limit::between(graph, "diffusion", scalar, bounds, "zero or more");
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
    Limit::holding("diffusion", holds, allowed)
}

/// Along x, y and z.
fn diffusion(point: &MaterialPoint) -> Tensor {
    let given = point.value("diffusion", &[]);
    match axes::rotation(point) {
        Some(rotation) if given.shape.len() == 2 => {
            axes::to_global(point.graph(), &rotation, &given)
        }
        _ => given,
    }
}

fn modulus(point: &MaterialPoint) -> Node {
    let (graph, given) = (point.graph(), point.value("diffusion", &[]));
    given
        .as_scalar()
        .unwrap_or_else(|| graph.scale(1.0 / point.scope.dim as f64, given.trace(graph)))
}

/// `-K grad u`
fn flux(point: &MaterialPoint) -> Result<Tensor> {
    let against = terms(point)?.flux(point.scope.dim);
    Ok(Tensor::from_fn(&[point.scope.dim], |d| point.graph().neg(against.entries[d])))
}

/// `(K grad u) . grad v + (b . grad u) v + m u v`
fn terms(point: &MaterialPoint) -> Result<Terms> {
    let graph = point.graph();
    let dim = point.scope.dim;
    let k = diffusion(point);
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
