//! VTK's unstructured grids: legacy files and VTU.

mod arrays;
mod cells;
mod edge_order;
mod encoded;
mod groups;
pub(super) mod legacy;
mod results;
mod scalar;
mod write;
pub(super) mod write_mesh;
pub(super) mod xml;

pub(super) use cells::CONVENTION;
pub use results::VtuResults;
pub use write::VtuField;
