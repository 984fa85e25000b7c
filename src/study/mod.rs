//! Models, and what is asked of them.
//!
//! A [`Model`] is what its user wrote. [`Model::on`] checks it against a mesh and gives a
//! [`MeshedModel`], which has the operator and the load for any study. An error's path names the
//! model's own keys, which are those of a problem file.

mod boundaries;
mod materials;
mod meshed;
mod model;
mod peak;
mod points;
mod results;
mod statics;

pub use self::boundaries::HeldValues;
pub use self::meshed::MeshedModel;
pub use self::model::{Material, Model, ModelBoundary};
pub use self::results::{Integral, Questions, Reaction, Results};
pub use self::statics::{StaticSolution, StaticStudy};
