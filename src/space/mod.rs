//! Spaces and their vectors: numbering, constraints, the order of cells, and vector algebra.

mod algebra;
mod array;
mod bodies;
mod coarsening;
mod colouring;
mod constraints;
mod definition;
mod device_constraints;
pub(crate) mod dirichlet;
mod items;
mod lineage;
mod lowering;
mod mobility;
mod nodes;
mod probes;
mod schedule;
mod task_graph;
mod vector;

pub use algebra::{Algebra, DOT, MAX_TERMS, Recipe};
pub use array::Array;
pub use bodies::Bodies;
pub use coarsening::{CoarseSpace, can_coarsen, coarsen};
pub use colouring::{MAX_COLOURS, colour};
pub use constraints::{ConstraintRows, Constraints};
pub use definition::Space;
pub use device_constraints::{ConstraintAction, DeviceConstraints, resolve_chains};
pub use dirichlet::Dirichlet;
pub(crate) use items::Items;
pub use lineage::Lineage;
pub use lowering::lowered;
pub use mobility::{Mobility, unshared_faces};
pub use nodes::ContinuousNodes;
pub use probes::{Probe, find_probes};
pub use schedule::{Assembly, Schedule, Tasks, tasks};
pub(crate) use vector::Identity;
