//! Checks a model's constants. Numbers and expressions are judged alike: by their values at the
//! quadrature points.

use std::sync::Arc;

use rayon::prelude::*;

use super::materials::Medium;
use super::meshed::MeshedModel;
use super::names::WEIGHTED;
use crate::backend::Buffer;
use crate::error::{Error, Result};
use crate::form::{Graph, Leaf, Node, Scope, Tensor};
use crate::physics::{Constant, Limit, MaterialPoint};
use crate::space::Algebra;

/// The name of two numbers: that of the first limit that is broken, from 1, or else 0; and the
/// value that breaks it.
pub(super) const BROKEN_LIMIT: &str = "_broken_limit";

fn limits(medium: &Medium, point: &MaterialPoint) -> Vec<Limit> {
    let key = Constant::THICKNESS.key;
    let thickness = point
        .values
        .get(key)
        .map(|given| Limit::positive(point.scope.graph, key, given.entries[0]));
    (medium.physics.limits)(point).into_iter().chain(thickness).collect()
}

pub(super) fn first_broken(medium: &Medium, point: &MaterialPoint) -> Tensor {
    let graph = point.scope.graph;
    let mut first = [Node::ZERO; 2];
    for (k, limit) in limits(medium, point).iter().enumerate().rev() {
        let own = [graph.constant(k as f64 + 1.0), limit.value.unwrap_or(Node::ZERO)];
        first = [0, 1].map(|i| graph.select(limit.holds, first[i], own[i]));
    }
    Tensor::from_fn(&[2], |i| first[i])
}

impl MeshedModel<'_> {
    /// The constants that depend on `u` are checked only if it is given.
    pub(super) fn check_ranges(&self, algebra: &Algebra, u: Option<&Arc<Buffer>>) -> Result<()> {
        // It shows the limits' words, and whether they hold whatever the coefficients are.
        let graph = Graph::default();
        let mut scope = Scope::new(&graph, self.setup.dim());
        for (name, given) in &self.coefficients().0 {
            scope
                .define(name, Tensor::from_fn(&given.shape, |k| graph.leaf(Leaf::Parameter(k))))?;
        }
        if u.is_some() {
            scope = scope.with_field(self.medium.components, false);
        }
        let any_point = self.medium.at(&scope)?;
        if first_broken(&self.medium, &any_point).entries[0] == Node::ZERO {
            return Ok(());
        }

        let mut integrand = self.integrand(u);
        integrand.coefficients.0.remove(WEIGHTED);
        let u = u.map(|u| &**u);
        let mut work = integrand.clone().integrals(&[format!("{BROKEN_LIMIT}[0]")], &[])?;
        if work.values(algebra, u)?[0] == 0.0 {
            return Ok(());
        }
        let mut work = integrand.evaluate(&[BROKEN_LIMIT.into()])?;
        let _host = self.setup.queue.host_bytes.reserve(8 * work.length() as u128)?;
        let found = work.values(algebra, u)?;
        let Some(point) = found.par_chunks(2).position_first(|found| found[0] > 0.0) else {
            return Ok(());
        };
        let limit = &limits(&self.medium, &any_point)[found[2 * point] as usize - 1];
        if !self.model.has(limit.key) {
            return Err(Error::about(limit.key, "is missing, and this material needs it".into())
                .in_field("physics"));
        }
        let cell = point / self.setup.points_per_cell();
        let error =
            limit.complaint(found[2 * point + 1], &format!(" in {}", self.setup.cell_name(cell)));
        Err(error.in_field(&self.cells.source(self.model, cell, limit.key)))
    }
}
