//! Reference cells, bases and quadrature.
//!
//! What depends on a cell's shape is behind [`ReferenceCell`] and [`Element`]. A shape implements
//! `CellShape` in a module of its own, as [`hypercube`] does, or the lesser `Collapsed` in `dense`.

mod basis;
mod definition;
mod dense;
mod determinant_bounds;
mod figure;
pub mod hypercube;
mod matrix;
mod named_matrix;
mod noise;
mod patch;
mod point;
mod quadrature;
mod reference_cell;
mod rule;
mod shape;
mod tabulation;

pub use basis::{Basis, check_nodes};
pub use definition::Element;
pub use determinant_bounds::DeterminantBounds;
pub use figure::Figure;
pub use matrix::{Matrix, Symmetry};
pub use named_matrix::{Interval, MAX_NODES, NodeSet};
pub use noise::{mix, noise};
pub use patch::Patch;
pub use point::{Point, cross, determinant, difference, dot, length, padded};
pub use quadrature::{Quadrature, RuleKind};
pub use reference_cell::{ChildCell, MAX_CORNERS, ReferenceCell, SubEntity};
pub use rule::Rule;
pub use shape::Steps;
pub use tabulation::{Gradients, PointSet, Scratch, ShapeValues, Tabulation, Tangents};

/// The highest degree of a basis or of a cell's map.
pub const MAX_DEGREE: usize = 15;
/// The most quadrature points per direction.
pub const MAX_POINTS: usize = 20;
/// The most components of a field.
pub const MAX_COMPONENTS: usize = 8;
