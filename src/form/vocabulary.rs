//! Names that stand for functions of the other names, such as a model's `stress`.

use super::{Scope, Tensor};
use crate::error::Result;

/// What a vocabulary may call the factor of every integrand, such as a sheet's thickness.
pub const WEIGHT: &str = "_weight";

/// It is asked only for names that a scope lacks, so a user's own name hides any of these.
pub trait Vocabulary: Send + Sync {
    /// The value of `name`, if it has one in this scope.
    fn meaning(&self, name: &str, scope: &Scope) -> Result<Option<Tensor>>;

    /// The names to offer to someone who mistyped one.
    fn names(&self, scope: &Scope) -> Vec<&'static str>;
}
