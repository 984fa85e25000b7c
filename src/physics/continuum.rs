//! What all solids share. Their tensors are 3 by 3 in any dimension.

use std::ops::Bound::{Included, Unbounded};

use super::{Constant, Limit, MaterialPoint, Plane, Rank, Setting};
use crate::error::{Error, Result, require};
use crate::form::{Binary, Node, Tensor, Terms, Unary};

pub(super) const DENSITY: Constant = Constant::needed("density", &[Rank::Scalar]);
pub(super) const GRAVITY: Constant = Constant::load("gravity", &[Rank::Vector]);
pub(super) const ROTATION: Constant = Constant::load("rotation", &[Rank::Turn]);
pub(super) const ROTATION_CENTRE: Constant = Constant::load("rotation_centre", &[Rank::Vector]);

pub(super) const OUTPUTS: &[&str] = &["displacement", "stress", "von_mises"];

/// Refuses `key` if the constant that gives it a meaning is missing.
pub(super) fn require_beside(setting: &Setting, key: &str, needed: &str) -> Result<()> {
    if setting.has(key) && !setting.has(needed) {
        return Err(Error::about(key, format!("needs {needed}, which is missing")));
    }
    Ok(())
}

pub(super) fn check(setting: &Setting) -> Result<()> {
    require!(
        setting.plane.is_none() || setting.dim == 2,
        "plane and plane_stress are for 2D meshes"
    );
    if setting.plane == Some(Plane::Axisymmetric) && setting.has(ROTATION_CENTRE.key) {
        let complaint = "is not for an axisymmetric model, which turns about y".into();
        return Err(Error::about(ROTATION_CENTRE.key, complaint));
    }
    require_beside(setting, GRAVITY.key, DENSITY.key)?;
    require_beside(setting, ROTATION.key, DENSITY.key)
}

pub(super) fn limits(point: &MaterialPoint) -> Vec<Limit> {
    let bounds = [Included(Node::ZERO), Unbounded];
    let of_density = |density: &Tensor| {
        Limit::between(point.graph(), DENSITY.key, density.entries[0], bounds, "zero or more")
    };
    let is_axial = point.graph().select(point.scalar(GRAVITY.key), Node::ZERO, Node::ONE);
    let of_gravity =
        Limit::holding(GRAVITY.key, is_axial, "a vector along y, in an axisymmetric model");
    let of_gravity = (point.plane == Some(Plane::Axisymmetric)).then_some(of_gravity);
    point.values.get(DENSITY.key).map(of_density).into_iter().chain(of_gravity).collect()
}

/// `grad u`, with the hoop strain of an axisymmetric body.
pub(super) fn displacement_gradient(point: &MaterialPoint) -> Result<Tensor> {
    let (graph, grad_u) = (point.graph(), point.grad_u()?);
    let hoop = match point.radius()? {
        // On the axis the ratio is its limit.
        Some(radius) => graph.select(
            graph.binary(Binary::Less, graph.constant(point.axis_width), radius),
            graph.div(point.u()?.entries[0], radius),
            grad_u.at(0, 0),
        ),
        None => Node::ZERO,
    };
    Ok(Tensor::matrix(3, 3, |i, j| match (i, j) {
        _ if i.max(j) < point.components => grad_u.at(i, j),
        (2, 2) => hoop,
        _ => Node::ZERO,
    }))
}

/// `stress : grad v + force . v`
pub(super) fn virtual_work(
    point: &MaterialPoint,
    stress: &Tensor,
    force: &[Node],
) -> Result<Terms> {
    let graph = point.graph();
    let hoop = point.radius()?.map_or(Node::ZERO, |radius| graph.div(stress.at(2, 2), radius));
    let value = |c: usize| {
        let own = force.get(c).copied().unwrap_or(Node::ZERO);
        if c == 0 { graph.add(own, hoop) } else { own }
    };
    Ok(Terms::new(point.components, point.scope.dim, value, |c, d| stress.at(c, d)))
}

pub(super) fn angular_velocity(point: &MaterialPoint) -> Tensor {
    let rotation = point.value(ROTATION.key, &[]);
    let axis = if point.plane == Some(Plane::Axisymmetric) { 1 } else { 2 };
    match rotation.as_scalar() {
        Some(speed) => Tensor::from_fn(&[3], |k| if k == axis { speed } else { Node::ZERO }),
        None => rotation,
    }
}

/// The forcing, the weight and the centrifugal force at the undeformed place, per volume.
pub(super) fn body_force(point: &MaterialPoint) -> Result<Vec<Node>> {
    let (graph, dim, rotation) = (point.graph(), point.scope.dim, angular_velocity(point));
    let vector = |key| point.value(key, &[dim]).as_triple();
    let arm = point.scope.named("position")?.as_triple().minus(graph, &vector(ROTATION_CENTRE.key));
    let inwards = rotation.cross(graph, &rotation.cross(graph, &arm));
    let inertial =
        vector(GRAVITY.key).minus(graph, &inwards).scaled(graph, point.scalar(DENSITY.key));
    Ok(vector(Constant::FORCING.key).plus(graph, &inertial).entries)
}

pub(super) fn von_mises(point: &MaterialPoint, stress: &Tensor) -> Tensor {
    let graph = point.graph();
    let deviator = stress.deviator(graph);
    Tensor::scalar(graph.unary(Unary::Sqrt, graph.scale(1.5, deviator.inner(graph, &deviator))))
}

/// A 3 by 3 matrix times the outward normal, along the mesh's directions.
pub(super) fn on_normal(point: &MaterialPoint, matrix: &Tensor) -> Result<Tensor> {
    let product = matrix.contract(point.graph(), &point.scope.named("normal")?.as_triple());
    Ok(Tensor::from_fn(&Tensor::field_shape(point.components), |k| product.entries[k]))
}
