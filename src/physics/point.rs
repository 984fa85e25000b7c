//! What a physics sees at one point, and a physics as the form of a bare operator.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Physics, Plane, Rank, Setting};
use crate::error::Result;
use crate::form::{Graph, LinearForm, Node, PhysicalForm, Scope, Tensor, Terms};

pub struct MaterialPoint<'a> {
    pub scope: &'a Scope<'a>,
    pub components: usize,
    pub plane: Option<Plane>,
    /// The constants that were given.
    pub values: BTreeMap<&'static str, Tensor>,
}

impl<'a> MaterialPoint<'a> {
    pub(super) fn graph(&self) -> &'a Graph {
        self.scope.graph
    }

    /// One that was not given is zero.
    pub(super) fn value(&self, key: &str, shape: &[usize]) -> Tensor {
        self.values.get(key).cloned().unwrap_or_else(|| Tensor::from_fn(shape, |_| Node::ZERO))
    }

    pub(super) fn scalar(&self, key: &str) -> Node {
        self.value(key, &[]).entries[0]
    }

    pub(super) fn u(&self) -> Result<Tensor> {
        self.scope.named("u")
    }

    /// With a row for each component, even if there is only one.
    pub(super) fn grad_u(&self) -> Result<Tensor> {
        let entries = self.scope.gradient(&self.u()?)?.entries;
        Ok(Tensor { shape: vec![self.components, self.scope.dim], entries })
    }
}

/// A physics whose constants are expressions in an operator's coefficients.
#[derive(Debug)]
struct Expressions {
    physics: &'static Physics,
    plane: Option<Plane>,
    texts: BTreeMap<&'static str, String>,
}

impl Physics {
    pub(super) fn form(
        &'static self,
        plane: Option<Plane>,
        texts: impl IntoIterator<Item = (&'static str, String)>,
    ) -> LinearForm {
        let texts = texts.into_iter().collect();
        LinearForm::Physical(Arc::new(Expressions { physics: self, plane, texts }))
    }
}

impl PhysicalForm for Expressions {
    fn terms(&self, scope: &Scope, components: usize) -> Result<Terms> {
        let Self { physics, plane, ref texts } = *self;
        (physics.check)(&Setting { dim: scope.dim, plane, keys: texts.keys().copied().collect() })?;
        let mut values = BTreeMap::new();
        for constant in physics.constants {
            let Some(text) = texts.get(constant.key) else { continue };
            let shapes = Rank::shapes(constant.extents, scope.dim, components);
            let shapes: Vec<_> = shapes.iter().map(Vec::as_slice).collect();
            values.insert(constant.key, scope.parse_field(constant.key, text, &shapes)?);
        }
        let scope = &scope.with_field(components, true);
        let point = MaterialPoint { scope, components, plane, values };
        for limit in (physics.limits)(&point) {
            if limit.binds_operators && limit.holds == Node::ZERO {
                let value = limit.value.and_then(|value| scope.graph.as_constant(value));
                return Err(limit.complaint(value.unwrap_or_default(), ""));
            }
        }
        (physics.terms)(&point)
    }
}
