//! Reference cells, bases and quadrature.
//!
//! What depends on a cell's shape is behind [`ReferenceCell`] and [`Element`]. A shape implements
//! `CellShape` in a module of its own, as [`hypercube`] does.

mod basis;
mod definition;
pub mod hypercube;
mod matrix;
mod named_matrix;
mod patch;
mod point;
mod quadrature;
mod reference_cell;
mod shape;
mod tabulation;

pub use basis::{Basis, check_nodes};
pub use definition::Element;
pub use matrix::{Matrix, Symmetry};
pub use named_matrix::{Interval, MAX_NODES, NodeSet};
pub use patch::Patch;
pub use point::{Point, cross, determinant, difference, dot, length, padded};
pub use quadrature::Quadrature;
pub use reference_cell::{MAX_CORNERS, ReferenceCell, SubEntity};
pub use tabulation::{Gradients, PointSet, Scratch, ShapeValues, Tabulation, Tangents};

/// The highest degree of a basis or of a cell's map.
pub const MAX_DEGREE: usize = 15;
/// The most quadrature points per direction.
pub const MAX_POINTS: usize = 20;
/// The most components of a field.
pub const MAX_COMPONENTS: usize = 8;
