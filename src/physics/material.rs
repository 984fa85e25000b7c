//! A material's constants, and the ranges in which they mean something.

use std::collections::BTreeMap;
use std::ops::Bound;

use crate::error::{Error, Reason};
use crate::form::{Binary, Formula, Graph, Node, Tensor};

/// By their keys.
pub type Values = BTreeMap<String, Formula>;

/// A shape, whatever the mesh's dimension.
#[derive(Clone, Copy, Debug)]
pub enum Rank {
    Scalar,
    Vector,
    Matrix,
    /// That of `u`.
    Field,
    /// Of a linear map from `u` to its like.
    FieldMatrix,
}

impl Rank {
    pub fn shapes(extents: &[Self], dim: usize, components: usize) -> Vec<Vec<usize>> {
        let shape = |extent: &Self| match extent {
            Self::Scalar => Vec::new(),
            Self::Vector => vec![dim],
            Self::Matrix => vec![dim, dim],
            Self::Field => Tensor::field_shape(components),
            Self::FieldMatrix => Tensor::field_shape(components).repeat(2),
        };
        let mut shapes: Vec<_> = extents.iter().map(shape).collect();
        shapes.dedup();
        shapes
    }
}

#[derive(Debug)]
pub struct Constant {
    pub key: &'static str,
    /// A scalar beside a matrix stands for that multiple of the identity.
    pub extents: &'static [Rank],
    /// Whether every cell needs a value once any has one. Otherwise a missing value is zero.
    pub is_needed: bool,
}

impl Constant {
    /// The source per volume, which a study tests against v.
    pub const FORCING: Self = Self::optional("forcing", &[Rank::Field]);

    pub(super) const fn needed(key: &'static str, extents: &'static [Rank]) -> Self {
        Self { key, extents, is_needed: true }
    }

    pub(super) const fn optional(key: &'static str, extents: &'static [Rank]) -> Self {
        Self { key, extents, is_needed: false }
    }
}

/// Something that must be true of a constant at every point.
pub struct Limit {
    pub key: &'static str,
    /// The number to show, where one tells what is wrong.
    pub value: Option<Node>,
    /// 1 or 0.
    pub holds: Node,
    pub allowed: &'static str,
    /// It binds a bare operator too. Those may else take any value, as parts of a larger whole.
    pub binds_operators: bool,
}

impl Limit {
    /// A scalar that must be finite and between two bounds.
    pub(super) fn between(
        graph: &Graph,
        key: &'static str,
        value: Node,
        bounds: [Bound<Node>; 2],
        allowed: &'static str,
    ) -> Self {
        let compared = |bound, far: f64| match bound {
            Bound::Included(end) => (Binary::LessOrEqual, end),
            Bound::Excluded(end) => (Binary::Less, end),
            Bound::Unbounded => (Binary::LessOrEqual, graph.constant(far)),
        };
        let (above, least) = compared(bounds[0], f64::MIN);
        let (below, most) = compared(bounds[1], f64::MAX);
        let holds = graph.mul(graph.binary(above, least, value), graph.binary(below, value, most));
        Self { key, value: Some(value), holds, allowed, binds_operators: false }
    }

    pub(super) fn positive(graph: &Graph, key: &'static str, value: Node) -> Self {
        let bounds = [Bound::Excluded(Node::ZERO), Bound::Unbounded];
        Self::between(graph, key, value, bounds, "a positive number")
    }

    /// `place` is empty, or such as " in cell 3".
    pub fn complaint(&self, value: f64, place: &str) -> Error {
        let Self { key, allowed, .. } = self;
        let (reason, state) = match self.value {
            _ if !value.is_finite() => (Reason::NotFinite, "not finite".into()),
            Some(_) => (Reason::OutOfRange, value.to_string()),
            None => (Reason::OutOfRange, "out of range".into()),
        };
        let error = Error::about(key, format!("is {state}{place}; allowed is {allowed}"));
        let error = error.because(reason).with_fact("allowed", allowed);
        if self.value.is_some() {
            return error.with_fact("value", value);
        }
        error
    }
}
