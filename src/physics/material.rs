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
    /// An angular velocity or a moment: a vector in 3D, and else a scalar.
    Turn,
    /// A value along each of a material's three directions, or along a sheet's two.
    PerAxis,
    /// A value for each of the pairs 12, 13 and 23 of those.
    PerPair,
    /// A row for each direction, of which the last may be left out.
    Axes,
}

impl Rank {
    pub fn shapes(extents: &[Self], dim: usize, components: usize) -> Vec<Vec<usize>> {
        let of_extent = |extent: &Self| match extent {
            Self::Turn | Self::PerAxis if dim == 3 => vec![vec![3]],
            Self::Scalar | Self::Turn => vec![Vec::new()],
            Self::Vector => vec![vec![dim]],
            Self::Matrix => vec![vec![dim, dim]],
            Self::Field => vec![Tensor::field_shape(components)],
            Self::FieldMatrix => vec![Tensor::field_shape(components).repeat(2)],
            Self::PerAxis => vec![vec![2], vec![3]],
            Self::PerPair => vec![vec![3]],
            Self::Axes => vec![vec![(dim - 1).max(1), dim], vec![dim, dim]],
        };
        let mut shapes: Vec<_> = extents.iter().flat_map(of_extent).collect();
        shapes.dedup();
        shapes
    }
}

#[derive(Debug)]
pub struct Constant {
    pub key: &'static str,
    /// A scalar beside a matrix stands for that multiple of the identity, and beside a list for
    /// each entry.
    pub extents: &'static [Rank],
    /// Whether every cell needs a value once any has one. Otherwise a missing value is zero.
    pub is_needed: bool,
    /// It leaves the operator alone, so a load case may give it.
    pub is_load: bool,
    pub may_use_u: bool,
}

impl Constant {
    /// The source per volume, which a study tests against v.
    pub const FORCING: Self = Self::load("forcing", &[Rank::Field]);
    /// Of a sheet. It multiplies every integrand.
    pub const THICKNESS: Self = Self::needed("thickness", &[Rank::Scalar]);
    pub(super) const AXES: Self = Self::optional("axes", &[Rank::Axes]);

    pub(super) const fn needed(key: &'static str, extents: &'static [Rank]) -> Self {
        Self { is_needed: true, ..Self::optional(key, extents) }
    }

    pub(super) const fn optional(key: &'static str, extents: &'static [Rank]) -> Self {
        Self { key, extents, is_needed: false, is_load: false, may_use_u: false }
    }

    pub(super) const fn load(key: &'static str, extents: &'static [Rank]) -> Self {
        Self { is_load: true, ..Self::optional(key, extents) }
    }

    pub(super) const fn in_u(self) -> Self {
        Self { may_use_u: true, ..self }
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

    /// One that no single number shows.
    pub(super) fn holding(key: &'static str, holds: Node, allowed: &'static str) -> Self {
        Self { key, value: None, holds, allowed, binds_operators: false }
    }

    pub fn positive(graph: &Graph, key: &'static str, value: Node) -> Self {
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
