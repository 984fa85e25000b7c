//! What a boundary may give, and the terms that follow on its faces.

use super::{MaterialPoint, Rank};
use crate::error::Result;
use crate::form::Tensor;

/// The parameter that tells a nonlinear form how much of the load has been applied.
pub const LOAD_SHARE: &str = "_load_share";

/// What is tested against v, from the values of a condition's parts. The point has no constants.
pub type FaceFunction = fn(&MaterialPoint, &[Tensor]) -> Result<Tensor>;

/// A key of a boundary.
#[derive(Debug)]
pub struct Condition {
    pub key: &'static str,
    pub parts: &'static [ConditionPart],
    /// The term on the right-hand side.
    pub load: Option<FaceFunction>,
    /// The term in `u`, which joins the operator.
    pub resistance: Option<FaceFunction>,
    pub is_linear: bool,
    /// For buckling: how a load that turns with its faces changes with a small `u`.
    pub turning: Option<FaceFunction>,
}

/// An entry of a condition's table. The only part of a condition that is no table has no name.
#[derive(Debug)]
pub struct ConditionPart {
    pub name: &'static str,
    pub extents: &'static [Rank],
    pub default: Option<f64>,
}

impl ConditionPart {
    pub(super) const fn whole(extents: &'static [Rank]) -> Self {
        Self { name: "", extents, default: None }
    }

    pub(super) const fn scalar(name: &'static str, default: Option<f64>) -> Self {
        Self { name, extents: &[Rank::Scalar], default }
    }
}

impl Condition {
    pub(super) const EMPTY: Self =
        Self { key: "", parts: &[], load: None, resistance: None, is_linear: true, turning: None };

    pub(super) const ROBIN: Self = Self {
        key: "robin",
        parts: &[ConditionPart::whole(&[Rank::Scalar, Rank::FieldMatrix])],
        resistance: Some(|point, parts| {
            Ok(match parts[0].as_scalar() {
                Some(factor) => point.u()?.scaled(point.graph(), factor),
                None => parts[0].contract(point.graph(), &point.u()?),
            })
        }),
        ..Self::EMPTY
    };

    /// A load that is given as it is tested, such as a flux or a traction.
    pub(super) const fn load(key: &'static str) -> Self {
        const PARTS: &[ConditionPart] = &[ConditionPart::whole(&[Rank::Field])];
        Self { key, parts: PARTS, load: Some(|_, parts| Ok(parts[0].clone())), ..Self::EMPTY }
    }

    /// A part's key in a model, such as `convection.ambient`.
    pub fn key_of(&self, part: &ConditionPart) -> String {
        if part.name.is_empty() { self.key.into() } else { format!("{}.{}", self.key, part.name) }
    }
}
