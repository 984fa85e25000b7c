//! Models, and what is asked of them.
//!
//! A [`Model`] is what its user wrote. On a mesh it becomes a `MeshedModel`, which has the
//! operators and the load for any [`Study`]. An error's path names the model's own keys, which are
//! those of a problem file.

mod answer;
mod balance;
mod boundaries;
mod cases;
mod estimate;
mod extremes;
mod history;
mod load_steps;
mod materials;
mod meshed;
mod modal;
mod model;
mod names;
mod probes;
mod questions;
mod ranges;
mod results;
mod rounds;
mod statics;
mod transient;
mod workshop;

pub use self::answer::{Answer, Finding, ModeKind, Parts, Round, as_failure};
pub use self::balance::{BoundaryFlow, Ledger, Reaction};
pub use self::cases::LoadCase;
pub use self::extremes::{Extremes, Extremum};
pub use self::history::History;
pub use self::modal::ModalStudy;
pub use self::model::{Material, Model, ModelBoundary};
pub use self::probes::{NamedValue, ProbeValues};
pub use self::questions::{Extreme, Integral, NamedProbe, Questions};
pub use self::results::Results;
pub use self::rounds::{Adaptivity, Study, StudyKind};
pub use self::transient::TimeStudy;
pub use self::workshop::Workshop;
