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
    /// An axisymmetric model takes a lesser radius for zero.
    pub axis_width: f64,
    /// The constants that were given.
    pub values: BTreeMap<&'static str, Tensor>,
    /// The flux, averaged between the cells of the material, where that is to be shown.
    pub recovered: Option<Tensor>,
}

impl<'a> MaterialPoint<'a> {
    /// With no constants.
    pub fn new(scope: &'a Scope<'a>, components: usize, plane: Option<Plane>) -> Self {
        Self { scope, components, plane, axis_width: 0.0, values: BTreeMap::new(), recovered: None }
    }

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

    /// A value for each of three directions. The last that is given stands for the rest.
    pub(super) fn triple(&self, key: &str) -> [Node; 3] {
        let given = self.value(key, &[]).entries;
        [0, 1, 2].map(|k| given[k.min(given.len() - 1)])
    }

    /// In an axisymmetric model.
    pub fn radius(&self) -> Result<Option<Node>> {
        let radius = || Ok(self.scope.named("position")?.entries[0]);
        (self.plane == Some(Plane::Axisymmetric)).then(radius).transpose()
    }

    pub(super) fn recovered_or(&self, own: fn(&Self) -> Result<Tensor>) -> Result<Tensor> {
        self.recovered.clone().map_or_else(|| own(self), Ok)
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
            // Only a model has the keys that an orthotropic material needs.
            let mut extents = constant.extents.to_vec();
            extents.retain(|extent| !matches!(extent, Rank::PerAxis | Rank::PerPair));
            let shapes = Rank::shapes(&extents, scope.dim, components);
            let shapes: Vec<_> = shapes.iter().map(Vec::as_slice).collect();
            values.insert(constant.key, scope.parse_field(constant.key, text, &shapes)?);
        }
        let scope = &scope.with_field(components, true);
        let point = MaterialPoint { values, ..MaterialPoint::new(scope, components, plane) };
        for limit in (physics.limits)(&point) {
            if limit.binds_operators && limit.holds == Node::ZERO {
                let value = limit.value.and_then(|value| scope.graph.as_constant(value));
                return Err(limit.complaint(value.unwrap_or_default(), ""));
            }
        }
        (physics.terms)(&point)
    }
}
