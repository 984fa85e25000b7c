//! Small displacements of an isotropic solid: `-div stress = forcing`.

use std::ops::Bound::{Excluded, Included, Unbounded};

use super::{Condition, Constant, Derived, Limit, MaterialPoint, Physics, Plane, Rank, Setting};
use crate::error::{Result, require};
use crate::form::{LinearForm, Node, Scope, Tensor, Terms, Unary};

const ENGINEERING: [&str; 2] = ["youngs_modulus", "poisson_ratio"];
const LAME: [&str; 2] = ["lambda", "mu"];

pub(super) static ELASTICITY: Physics = Physics {
    kind: "elasticity",
    is_vector: true,
    constants: &[
        Constant::needed("youngs_modulus", &[Rank::Scalar]),
        Constant::needed("poisson_ratio", &[Rank::Scalar]),
        Constant::needed("lambda", &[Rank::Scalar]),
        Constant::needed("mu", &[Rank::Scalar]),
        Constant::FORCING,
    ],
    check,
    limits,
    terms,
    conditions: &[
        Condition::load("traction"),
        Condition { extents: &[Rank::Scalar], term: pressure, ..Condition::load("pressure") },
        Condition::ROBIN,
    ],
    results: &[
        Derived { name: "displacement", value: |point| Ok(point.u()?.as_triple()) },
        Derived { name: "strain", value: strain },
        Derived { name: "stress", value: stress },
        Derived { name: "von_mises", value: von_mises },
    ],
    outputs: &["displacement", "stress", "von_mises"],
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
    let count = |pair: [&str; 2]| setting.keys.iter().filter(|key| pair.contains(key)).count();
    require!(
        matches!([count(ENGINEERING), count(LAME)], [2, 0] | [0, 2]),
        "give either lambda and mu, or youngs_modulus and poisson_ratio"
    );
    require!(
        setting.plane.is_none() || setting.dim == 2,
        "plane and plane_stress are for 2D meshes"
    );
    Ok(())
}

fn limits(point: &MaterialPoint) -> Vec<Limit> {
    let graph = point.graph();
    if point.values.contains_key("mu") {
        let mu = point.scalar("mu");
        let bounds = [Excluded(graph.scale(-2.0 / 3.0, mu)), Unbounded];
        return vec![
            Limit::positive(graph, "mu", mu),
            Limit::between(graph, "lambda", point.scalar("lambda"), bounds, "more than -2/3 mu"),
        ];
    }
    // A sheet keeps its volume by growing thinner, so its stiffness stays finite.
    let (most, allowed) = match point.plane {
        Some(Plane::Stress) => (Included(graph.constant(0.5)), "(-1, 0.5]"),
        _ => (Excluded(graph.constant(0.5)), "(-1, 0.5)"),
    };
    let bounds = [Excluded(graph.constant(-1.0)), most];
    let ratio =
        Limit::between(graph, "poisson_ratio", point.scalar("poisson_ratio"), bounds, allowed);
    vec![
        Limit::positive(graph, "youngs_modulus", point.scalar("youngs_modulus")),
        Limit { binds_operators: true, ..ratio },
    ]
}

/// Lame's constants, with the lambda that holds within the mesh's own directions.
struct Lame {
    lambda: Node,
    mu: Node,
}

impl Lame {
    fn at(point: &MaterialPoint) -> Self {
        let graph = point.graph();
        let is_sheet = point.plane == Some(Plane::Stress);
        if point.values.contains_key("mu") {
            let [lambda, mu] = LAME.map(|key| point.scalar(key));
            let two_mu = graph.scale(2.0, mu);
            let in_sheet = || graph.div(graph.mul(two_mu, lambda), graph.add(lambda, two_mu));
            return Self { lambda: if is_sheet { in_sheet() } else { lambda }, mu };
        }
        let [e, nu] = ENGINEERING.map(|key| point.scalar(key));
        let two_mu = graph.div(e, graph.add(Node::ONE, nu));
        let divisor = graph.sub(Node::ONE, if is_sheet { nu } else { graph.scale(2.0, nu) });
        Self { lambda: graph.div(graph.mul(two_mu, nu), divisor), mu: graph.scale(0.5, two_mu) }
    }
}

/// `stress : grad v`
fn terms(point: &MaterialPoint) -> Result<Terms> {
    let MaterialPoint { components, scope: &Scope { dim, .. }, .. } = *point;
    require!(
        components == dim,
        "elasticity needs a set-up with {dim} components; this one has {components}"
    );
    let Lame { lambda, mu } = Lame::at(point);
    let stress = stress(point)?;
    Ok(Terms {
        coefficients: vec![("lambda", Tensor::scalar(lambda)), ("mu", Tensor::scalar(mu))],
        ..Terms::new(components, dim, |_| Node::ZERO, |c, d| stress.at(c, d))
    })
}

fn pressure(scope: &Scope, pressure: Tensor) -> Result<Tensor> {
    Ok(scope.named("normal")?.scaled(scope.graph, scope.graph.neg(pressure.entries[0])))
}

/// A matrix over the mesh's directions as a 3 by 3 one, with `across` on the rest of the diagonal.
fn in_space(matrix: &Tensor, across: Node) -> Tensor {
    Tensor::matrix(3, 3, |i, j| match i.max(j) {
        last if last < matrix.shape[0] => matrix.at(i, j),
        _ if i == j => across,
        _ => Node::ZERO,
    })
}

fn strain(point: &MaterialPoint) -> Result<Tensor> {
    let graph = point.graph();
    let strain = point.grad_u()?.symmetric_part(graph);
    if point.plane != Some(Plane::Stress) {
        return Ok(in_space(&strain, Node::ZERO));
    }
    let Lame { lambda, mu } = Lame::at(point);
    let thinning = graph.div(lambda, graph.scale(-2.0, mu));
    Ok(in_space(&strain, graph.mul(thinning, strain.trace(graph))))
}

/// `lambda div u I + mu (grad u + grad u^T)`
fn stress(point: &MaterialPoint) -> Result<Tensor> {
    let graph = point.graph();
    let Lame { lambda, mu } = Lame::at(point);
    let grad_u = point.grad_u()?;
    let swelling = graph.mul(lambda, grad_u.trace(graph));
    let stress = Tensor::matrix(point.components, point.components, |i, j| {
        let shear = graph.mul(mu, graph.add(grad_u.at(i, j), grad_u.at(j, i)));
        if i == j { graph.add(shear, swelling) } else { shear }
    });
    Ok(in_space(&stress, if point.plane == Some(Plane::Stress) { Node::ZERO } else { swelling }))
}

fn von_mises(point: &MaterialPoint) -> Result<Tensor> {
    let graph = point.graph();
    let stress = stress(point)?;
    let mean = Tensor::identity(3).scaled(graph, graph.scale(1.0 / 3.0, stress.trace(graph)));
    let deviator = stress.zip(&mean, |entry, mean| graph.sub(entry, mean));
    Ok(Tensor::scalar(graph.unary(Unary::Sqrt, graph.scale(1.5, deviator.inner(graph, &deviator)))))
}
