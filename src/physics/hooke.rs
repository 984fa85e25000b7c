//! Hooke's law, for an isotropic solid or an orthotropic one.

use std::ops::Bound::{Excluded, Included, Unbounded};

use super::{Limit, MaterialPoint, Plane, axes};
use crate::form::{Binary, Graph, Node, Tensor};

pub(super) const ENGINEERING: [&str; 2] = ["youngs_modulus", "poisson_ratio"];
pub(super) const LAME: [&str; 2] = ["lambda", "mu"];
pub(super) const SHEAR: &str = "shear_modulus";

/// Where the constants of the pairs 12, 13 and 23 lie in their lists.
fn pair(i: usize, j: usize) -> usize {
    i + j - 1
}

/// Lame's constants, with the lambda that holds within the mesh's own directions.
pub(super) struct Lame {
    pub lambda: Node,
    pub mu: Node,
}

impl Lame {
    pub fn at(point: &MaterialPoint) -> Self {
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

    pub fn limits(point: &MaterialPoint) -> Vec<Limit> {
        let graph = point.graph();
        if point.values.contains_key("mu") {
            let mu = point.scalar("mu");
            let bounds = [Excluded(graph.scale(-2.0 / 3.0, mu)), Unbounded];
            return vec![
                Limit::positive(graph, "mu", mu),
                Limit::between(
                    graph,
                    "lambda",
                    point.scalar("lambda"),
                    bounds,
                    "more than -2/3 mu",
                ),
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
}

pub(super) struct Orthotropic {
    moduli: [Node; 3],
    /// One that was not given is that of an isotropic material, if this is one.
    shear: [Node; 3],
    /// From normal stresses to normal strains, times the first modulus to keep it near one.
    compliance: Tensor,
    rotation: Option<Tensor>,
}

impl Orthotropic {
    fn at(point: &MaterialPoint) -> Self {
        let graph = point.graph();
        let [moduli, ratios] = ENGINEERING.map(|key| point.triple(key));
        let differs = |[a, b, c]: [Node; 3]| {
            graph.select(
                graph.sub(a, b),
                Node::ONE,
                graph.select(graph.sub(a, c), Node::ONE, Node::ZERO),
            )
        };
        let isotropic = graph.div(moduli[0], graph.scale(2.0, graph.add(Node::ONE, ratios[0])));
        let usual =
            graph.select(graph.add(differs(moduli), differs(ratios)), Node::ZERO, isotropic);
        let compliance = Tensor::matrix(3, 3, |i, j| {
            let share = if i == j { Node::ONE } else { graph.neg(ratios[pair(i, j)]) };
            graph.mul(
                share,
                if i.min(j) == 0 { Node::ONE } else { graph.div(moduli[0], moduli[i.min(j)]) },
            )
        });
        let shear = point.triple(SHEAR).map(|given| graph.select(given, given, usual));
        Self { moduli, shear, compliance, rotation: axes::rotation(point) }
    }

    fn leading(&self, n: usize) -> Tensor {
        Tensor::matrix(n, n, |i, j| self.compliance.at(i, j))
    }

    fn limits(&self, graph: &Graph, n: usize) -> Vec<Limit> {
        let is_positive =
            |n| graph.binary(Binary::Less, Node::ZERO, self.leading(n).determinant(graph));
        let allowed = "a set of ratios with which every strain takes energy";
        let is_stable = graph.mul(is_positive(2), is_positive(n));
        let moduli = self.moduli.map(|modulus| Limit::positive(graph, ENGINEERING[0], modulus));
        let shear = self.shear.map(|modulus| Limit::positive(graph, SHEAR, modulus));
        moduli
            .into_iter()
            .chain([Limit::holding(ENGINEERING[1], is_stable, allowed)])
            .chain(shear)
            .collect()
    }

    /// Along the material's directions, of which the first `n` bear stress.
    fn own_stress(&self, graph: &Graph, gradient: &Tensor, n: usize) -> Tensor {
        let strain = gradient.symmetric_part(graph);
        let strain = match &self.rotation {
            Some(rotation) => axes::to_global(graph, &rotation.transposed(), &strain),
            None => strain,
        };
        let compliance = self.leading(n);
        let stiffness = compliance
            .adjugate(graph)
            .scaled(graph, graph.div(self.moduli[0], compliance.determinant(graph)));
        Tensor::matrix(3, 3, |i, j| match i.max(j) {
            last if last >= n => Node::ZERO,
            _ if i == j => graph.dot(n, |k| (stiffness.at(i, k), strain.at(k, k))),
            last => graph.mul(graph.scale(2.0, self.shear[pair(i, j)]), strain.at(i.min(j), last)),
        })
    }
}

pub(super) enum Hooke {
    Isotropic(Lame),
    Orthotropic(Orthotropic),
}

/// The directions that bear stress.
fn n_stressed(point: &MaterialPoint) -> usize {
    if point.plane == Some(Plane::Stress) { 2 } else { 3 }
}

impl Hooke {
    pub fn at(point: &MaterialPoint) -> Self {
        let is_list = |key| point.value(key, &[]).as_scalar().is_none();
        if point.values.contains_key(SHEAR) || ENGINEERING.into_iter().any(is_list) {
            Self::Orthotropic(Orthotropic::at(point))
        } else {
            Self::Isotropic(Lame::at(point))
        }
    }

    pub fn limits(&self, point: &MaterialPoint) -> Vec<Limit> {
        match self {
            Self::Isotropic(_) => Lame::limits(point),
            Self::Orthotropic(law) => law.limits(point.graph(), n_stressed(point)),
        }
    }

    /// For the elastic part of a displacement's gradient. A sheet's strain across it plays no part.
    pub fn stress(&self, point: &MaterialPoint, gradient: &Tensor) -> Tensor {
        let (graph, n) = (point.graph(), n_stressed(point));
        match *self {
            Self::Isotropic(Lame { lambda, mu }) => {
                let swelling = graph.mul(lambda, graph.sum((0..n).map(|i| gradient.at(i, i))));
                Tensor::matrix(3, 3, |i, j| {
                    let shear = graph.mul(mu, graph.add(gradient.at(i, j), gradient.at(j, i)));
                    match i.max(j) {
                        last if last >= n => Node::ZERO,
                        _ if i == j => graph.add(shear, swelling),
                        _ => shear,
                    }
                })
            }
            Self::Orthotropic(ref law) => {
                let own = law.own_stress(graph, gradient, n);
                let Some(rotation) = &law.rotation else { return own };
                let stress = axes::to_global(graph, rotation, &own);
                Tensor::matrix(3, 3, |i, j| stress.at(i.min(j), i.max(j)))
            }
        }
    }

    /// The elastic strain across a sheet.
    pub fn thinning(&self, point: &MaterialPoint, gradient: &Tensor) -> Node {
        let graph = point.graph();
        match *self {
            Self::Isotropic(Lame { lambda, mu }) => {
                let in_plane = graph.add(gradient.at(0, 0), gradient.at(1, 1));
                graph.mul(graph.div(lambda, graph.scale(-2.0, mu)), in_plane)
            }
            Self::Orthotropic(ref law) => {
                let stress = law.own_stress(graph, gradient, 2);
                graph.div(
                    graph.dot(2, |k| (law.compliance.at(2, k), stress.at(k, k))),
                    law.moduli[0],
                )
            }
        }
    }

    /// One that is typical of the material.
    pub fn modulus(&self, graph: &Graph) -> Node {
        match self {
            Self::Isotropic(lame) => graph.scale(2.0, lame.mu),
            Self::Orthotropic(law) => graph.scale(1.0 / 3.0, graph.sum(law.moduli)),
        }
    }
}
