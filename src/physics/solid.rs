//! Small displacements of an elastic solid: `-div stress = forcing`.

use super::condition::ConditionPart;
use super::continuum::{self, displacement_gradient, on_normal, require_beside, virtual_work};
use super::hooke::{ENGINEERING, Hooke, LAME, Lame, SHEAR};
use super::{
    Condition, Constant, Derived, Flux, Limit, MaterialPoint, Physics, Plane, Rank, Setting, axes,
};
use crate::error::{Error, Result, require};
use crate::form::{LinearForm, Node, Scope, Tensor, Terms};

pub const TEMPERATURE: &str = "temperature";

pub(super) static ELASTICITY: Physics = Physics {
    kind: "elasticity",
    is_vector: true,
    constants: &[
        Constant::needed("youngs_modulus", &[Rank::Scalar, Rank::PerAxis]),
        Constant::needed("poisson_ratio", &[Rank::Scalar, Rank::PerPair]),
        Constant::needed("lambda", &[Rank::Scalar]),
        Constant::needed("mu", &[Rank::Scalar]),
        Constant::FORCING,
        Constant::optional(SHEAR, &[Rank::Scalar, Rank::PerPair]),
        Constant::AXES,
        continuum::DENSITY,
        continuum::GRAVITY,
        continuum::ROTATION,
        continuum::ROTATION_CENTRE,
        Constant::THICKNESS,
        Constant::needed("expansion", &[Rank::Scalar, Rank::PerAxis]),
        Constant { is_needed: true, ..Constant::load(TEMPERATURE, &[Rank::Scalar]) },
        Constant::optional("reference_temperature", &[Rank::Scalar]),
    ],
    check,
    limits,
    terms,
    energy: None,
    sources,
    inertia: &[continuum::DENSITY.key],
    stiffening: Some(stiffening),
    flux: Flux {
        value: stress,
        modulus: |point| Hooke::at(point).modulus(point.graph()),
        in_form: Some(1.0),
        size: "von_mises",
    },
    conditions: &[
        Condition::load("traction"),
        Condition {
            key: "pressure",
            parts: &[ConditionPart::whole(&[Rank::Scalar])],
            load: Some(|point, parts| pressure(point, parts, &Tensor::identity(3))),
            turning: Some(turning_pressure),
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
    ],
    outputs: continuum::OUTPUTS,
};

/// The material of a bare operator, by Lame's constants or by Young's modulus and Poisson's ratio.
pub struct Moduli {
    pub lambda: String,
    pub mu: String,
    pub youngs_modulus: String,
    pub poisson_ratio: String,
    pub plane_stress: bool,
}

impl Moduli {
    /// One of Lame's constants may be left out, and is then zero.
    pub fn form(self) -> LinearForm {
        let is_lame = self.youngs_modulus.is_empty() && self.poisson_ratio.is_empty();
        let texts = [self.youngs_modulus, self.poisson_ratio, self.lambda, self.mu];
        let given = ENGINEERING.into_iter().chain(LAME).zip(texts);
        let given = given.filter(|(key, text)| !text.is_empty() || is_lame && LAME.contains(key));
        ELASTICITY.form(self.plane_stress.then_some(Plane::Stress), given)
    }
}

fn check(setting: &Setting) -> Result<()> {
    require!(
        setting.has_one_of(&[&ENGINEERING, &LAME]),
        "give either lambda and mu, or youngs_modulus and poisson_ratio"
    );
    require_beside(setting, SHEAR, ENGINEERING[0])?;
    require_beside(setting, TEMPERATURE, "expansion")?;
    continuum::check(setting)
}

fn limits(point: &MaterialPoint) -> Vec<Limit> {
    let own = Hooke::at(point).limits(point).into_iter();
    own.chain(axes::limit(point)).chain(continuum::limits(point)).collect()
}

/// `stress : grad v`
fn terms(point: &MaterialPoint) -> Result<Terms> {
    let MaterialPoint { components, scope: &Scope { dim, .. }, .. } = *point;
    require!(
        components == dim,
        "elasticity needs a set-up with {dim} components; this one has {components}"
    );
    for key in [ENGINEERING[0], "expansion"] {
        if point.value(key, &[]).shape == [2] && point.plane != Some(Plane::Stress) {
            return Err(Error::about(
                key,
                "has two entries; only plane stress needs no third".into(),
            ));
        }
    }
    let law = Hooke::at(point);
    let terms = virtual_work(point, &law.stress(point, &displacement_gradient(point)?), &[])?;
    Ok(match law {
        Hooke::Isotropic(Lame { lambda, mu }) => Terms {
            coefficients: vec![("lambda", Tensor::scalar(lambda)), ("mu", Tensor::scalar(mu))],
            symmetric: point.plane == Some(Plane::Axisymmetric),
            ..terms
        },
        Hooke::Orthotropic(_) => Terms { symmetric: true, ..terms },
    })
}

fn sources(point: &MaterialPoint) -> Result<Terms> {
    let restrained = Hooke::at(point).stress(point, &thermal_strain(point));
    virtual_work(point, &restrained, &continuum::body_force(point)?)
}

/// `(grad u stress) : grad v`
fn stiffening(stressed: &MaterialPoint, point: &MaterialPoint) -> Result<Terms> {
    let turned = displacement_gradient(point)?.contract(point.graph(), &stress(stressed)?);
    virtual_work(point, &turned, &[])
}

/// On the normal as `turn` changes it.
fn pressure(point: &MaterialPoint, parts: &[Tensor], turn: &Tensor) -> Result<Tensor> {
    Ok(on_normal(point, turn)?.scaled(point.graph(), point.graph().neg(parts[0].entries[0])))
}

/// A face's area and normal change by `div u - grad u^T`.
fn turning_pressure(point: &MaterialPoint, parts: &[Tensor]) -> Result<Tensor> {
    let (graph, gradient) = (point.graph(), displacement_gradient(point)?);
    let swelling = Tensor::identity(3).scaled(graph, gradient.trace(graph));
    pressure(point, parts, &swelling.minus(graph, &gradient.transposed()))
}

fn thermal_strain(point: &MaterialPoint) -> Tensor {
    let graph = point.graph();
    let warming = match point.values.get(TEMPERATURE) {
        Some(given) => graph.sub(given.entries[0], point.scalar("reference_temperature")),
        None => Node::ZERO,
    };
    let along = point.triple("expansion").map(|expansion| graph.mul(expansion, warming));
    let own = Tensor::matrix(3, 3, |i, j| if i == j { along[i] } else { Node::ZERO });
    match axes::rotation(point) {
        Some(rotation) if along != [along[0]; 3] => axes::to_global(graph, &rotation, &own),
        _ => own,
    }
}

/// The whole of it, with the thermal part.
fn strain(point: &MaterialPoint) -> Result<Tensor> {
    let (graph, gradient) = (point.graph(), displacement_gradient(point)?);
    let mut strain = gradient.symmetric_part(graph);
    if point.plane == Some(Plane::Stress) {
        let thermal = thermal_strain(point);
        let elastic = Hooke::at(point).thinning(point, &gradient.minus(graph, &thermal));
        strain.entries[8] = graph.add(elastic, thermal.at(2, 2));
    }
    Ok(strain)
}

fn stress(point: &MaterialPoint) -> Result<Tensor> {
    let elastic = displacement_gradient(point)?.minus(point.graph(), &thermal_strain(point));
    Ok(Hooke::at(point).stress(point, &elastic))
}
