//! Large strains of a solid with the energy `c10 (I1 - 3) + c01 (I2 - 3) + bulk_modulus / 2 (J - 1)^2`,
//! where the invariants are those of the part of the deformation that keeps the volume.

use std::ops::Bound::{Excluded, Unbounded};

use super::condition::ConditionPart;
use super::continuum::{self, displacement_gradient, on_normal, virtual_work};
use super::hooke::{ENGINEERING, LAME, Lame};
use super::{
    Condition, Constant, Derived, Flux, LOAD_SHARE, Limit, MaterialPoint, Physics, Plane, Rank,
    Setting,
};
use crate::error::{Error, Result, require};
use crate::form::{Binary, Leaf, Node, Tensor, Terms};

const fn modulus(key: &'static str) -> Constant {
    Constant::needed(key, &[Rank::Scalar])
}

/// Mooney and Rivlin's constants come first and the neo-Hookean ones last, around those of both.
const CONSTANTS: &[Constant] = &[
    Constant::optional("c01", &[Rank::Scalar]),
    modulus("c10"),
    modulus("bulk_modulus"),
    Constant::FORCING,
    continuum::DENSITY,
    continuum::GRAVITY,
    continuum::ROTATION,
    continuum::ROTATION_CENTRE,
    Constant::THICKNESS,
    modulus("youngs_modulus"),
    modulus("poisson_ratio"),
    modulus("lambda"),
    modulus("mu"),
];

pub(super) static NEO_HOOKEAN: Physics = RUBBER;

pub(super) static MOONEY_RIVLIN: Physics = Physics {
    kind: "mooney_rivlin",
    constants: CONSTANTS.split_at(CONSTANTS.len() - 4).0,
    check: |setting| {
        require!(
            setting.has_one_of(&[&["c10", "c01", "bulk_modulus"]]),
            "give c10, c01 and bulk_modulus"
        );
        check_plane(setting)
    },
    ..RUBBER
};

const RUBBER: Physics = Physics {
    kind: "neo_hookean",
    is_vector: true,
    constants: CONSTANTS.split_at(1).1,
    check: |setting| {
        require!(
            setting.has_one_of(&[&ENGINEERING, &LAME, &["c10", "bulk_modulus"]]),
            "give youngs_modulus and poisson_ratio, or lambda and mu, or c10 and bulk_modulus"
        );
        check_plane(setting)
    },
    limits,
    terms,
    energy: Some(potential),
    sources: |point| {
        virtual_work(
            point,
            &Tensor::matrix(3, 3, |_, _| Node::ZERO),
            &continuum::body_force(point)?,
        )
    },
    inertia: &[continuum::DENSITY.key],
    stiffening: None,
    flux: Flux {
        value: stress,
        modulus: |point| Rubber::at(point).shear_modulus(point),
        in_form: None,
        size: "von_mises",
    },
    conditions: &[
        Condition::load("traction"),
        Condition {
            key: "pressure",
            parts: &[ConditionPart::whole(&[Rank::Scalar])],
            resistance: Some(following_pressure),
            is_linear: false,
            ..Condition::EMPTY
        },
        Condition::ROBIN,
    ],
    results: &[
        Derived { name: "displacement", value: |point| Ok(point.u()?.as_triple()) },
        Derived { name: "strain", value: strain },
        Derived { name: "stress", value: |point| point.recovered_or(stress) },
        Derived {
            name: "von_mises",
            value: |point| Ok(continuum::von_mises(point, &point.recovered_or(stress)?)),
        },
        Derived { name: "strain_energy", value: |point| energy(point).map(Tensor::scalar) },
    ],
    outputs: continuum::OUTPUTS,
};

fn check_plane(setting: &Setting) -> Result<()> {
    if setting.plane == Some(Plane::Stress) {
        let complaint =
            "may be \"strain\" or \"axisymmetric\" under large strain; mesh a sheet in 3D";
        return Err(Error::about("plane", complaint.into()));
    }
    continuum::check(setting)
}

struct Rubber {
    c10: Node,
    c01: Node,
    bulk: Node,
}

impl Rubber {
    fn at(point: &MaterialPoint) -> Self {
        let graph = point.graph();
        if point.values.contains_key("c10") {
            let [c10, c01, bulk] = ["c10", "c01", "bulk_modulus"].map(|key| point.scalar(key));
            return Self { c10, c01, bulk };
        }
        let Lame { lambda, mu } = Lame::at(point);
        let bulk = graph.add(lambda, graph.scale(2.0 / 3.0, mu));
        Self { c10: graph.scale(0.5, mu), c01: Node::ZERO, bulk }
    }

    /// At small strains.
    fn shear_modulus(&self, point: &MaterialPoint) -> Node {
        point.graph().scale(2.0, point.graph().add(self.c10, self.c01))
    }
}

fn limits(point: &MaterialPoint) -> Vec<Limit> {
    let (graph, Rubber { c10, c01, bulk }) = (point.graph(), Rubber::at(point));
    let mut limits = if point.values.contains_key("c10") {
        vec![
            Limit::positive(graph, "c10", c10),
            Limit::between(
                graph,
                "c01",
                c01,
                [Excluded(graph.neg(c10)), Unbounded],
                "more than -c10",
            ),
            Limit::positive(graph, "bulk_modulus", bulk),
        ]
    } else {
        Lame::limits(point)
    };
    limits.extend(continuum::limits(point));
    limits
}

fn deformation(point: &MaterialPoint) -> Result<Tensor> {
    Ok(Tensor::identity(3).plus(point.graph(), &displacement_gradient(point)?))
}

/// J, and `F F^T` scaled to keep the volume. That is not a number where a cell is inside out.
fn split_deformation(point: &MaterialPoint) -> Result<(Node, Tensor)> {
    let (graph, f) = (point.graph(), deformation(point)?);
    let volume = f.determinant(graph);
    let scale = graph.binary(Binary::Power, volume, graph.constant(-2.0 / 3.0));
    Ok((volume, f.contract(graph, &f.transposed()).scaled(graph, scale)))
}

fn energy(point: &MaterialPoint) -> Result<Node> {
    let (graph, Rubber { c10, c01, bulk }) = (point.graph(), Rubber::at(point));
    let (volume, b) = split_deformation(point)?;
    let excess = |matrix: &Tensor| graph.sub(matrix.trace(graph), graph.constant(3.0));
    let swelling = graph.sub(volume, Node::ONE);
    Ok(graph.sum([
        graph.mul(c10, excess(&b)),
        graph.mul(c01, excess(&b.adjugate(graph))),
        graph.mul(graph.scale(0.5, bulk), graph.mul(swelling, swelling)),
    ]))
}

/// The strain energy, less the work of what the displacement adds to the centrifugal force.
fn potential(point: &MaterialPoint) -> Result<Node> {
    let graph = point.graph();
    let speed = continuum::angular_velocity(point).cross(graph, &point.u()?.as_triple());
    let share = point.scope.defined(LOAD_SHARE).map_or(Node::ONE, |share| share.entries[0]);
    let density = graph.mul(share, point.scalar(continuum::DENSITY.key));
    Ok(graph.sub(energy(point)?, graph.mul(graph.scale(0.5, density), speed.inner(graph, &speed))))
}

fn terms(point: &MaterialPoint) -> Result<Terms> {
    let leaves = Leaf::of_field(point.components, point.scope.dim);
    let tested = point.graph().gradient(potential(point)?, &leaves);
    Ok(Terms { tested, coefficients: Vec::new(), symmetric: true })
}

/// Nanson's formula gives the deformed face's area and normal.
fn following_pressure(point: &MaterialPoint, parts: &[Tensor]) -> Result<Tensor> {
    let graph = point.graph();
    let pressure = graph.mul(point.scope.named(LOAD_SHARE)?.entries[0], parts[0].entries[0]);
    Ok(on_normal(point, &deformation(point)?.adjugate(graph).transposed())?.scaled(graph, pressure))
}

/// Green and Lagrange's.
fn strain(point: &MaterialPoint) -> Result<Tensor> {
    let (graph, gradient) = (point.graph(), displacement_gradient(point)?);
    let square =
        gradient.transposed().contract(graph, &gradient).scaled(graph, graph.constant(0.5));
    Ok(gradient.symmetric_part(graph).plus(graph, &square))
}

/// Cauchy's.
fn stress(point: &MaterialPoint) -> Result<Tensor> {
    let (graph, Rubber { c10, c01, bulk }) = (point.graph(), Rubber::at(point));
    let (volume, b) = split_deformation(point)?;
    let distortion = b.scaled(graph, c10).minus(graph, &b.adjugate(graph).scaled(graph, c01));
    let mean = Tensor::identity(3).scaled(graph, graph.mul(bulk, graph.sub(volume, Node::ONE)));
    Ok(distortion
        .deviator(graph)
        .scaled(graph, graph.div(graph.constant(2.0), volume))
        .plus(graph, &mean))
}
