//! Reference cells, bases and quadrature.
//!
//! The reference cell is `[0,1]^dim`, and every list over a cell's nodes or points has x fastest.

mod basis;
mod matrix;
mod named_matrix;
mod quadrature;

pub use basis::{Basis, check_nodes};
pub use matrix::{Matrix, Symmetry, TensorProduct};
pub use named_matrix::{Interval, MAX_NODES, NodeSet};
pub use quadrature::Quadrature;

/// The highest degree of a basis or of a cell's map.
pub const MAX_DEGREE: usize = 15;
/// The most quadrature points per direction.
pub const MAX_POINTS: usize = 20;
/// The most components of a field.
pub const MAX_COMPONENTS: usize = 8;

/// The number of entries in a cube of `dim` dimensions with `n` along each.
pub fn cube(n: usize, dim: usize) -> usize {
    n.pow(dim as u32)
}

/// The position of a cube's entry along one direction.
pub fn digit(index: usize, n: usize, direction: usize) -> usize {
    index / cube(n, direction) % n
}
