//! Plain finite element mathematics on the host.
//!
//! The reference cell is `[0,1]^dim`, and every list over a cell's nodes or points has x fastest.

mod basis;
mod box_mesh;
mod coarsening;
mod colouring;
mod constraints;
mod faces;
mod geometry;
pub mod grid;
mod isoparametric;
mod matrix;
mod mesh;
mod mobility;
mod named_matrix;
mod numbering;
mod probes;
mod quadrature;
mod quality;
mod sparse;
mod validity;

pub use basis::{Basis, check_nodes};
pub use box_mesh::{BoxMesh, noise};
pub use coarsening::{CoarseSpace, can_coarsen, coarsen};
pub use colouring::{MAX_COLOURS, colour};
pub use constraints::{ConstraintRows, Constraints, SparseRows};
pub use faces::sample_faces;
pub use geometry::{Geometry, Shape};
pub use grid::{Boundary, Face, Grid, Region, Space, locate};
pub use matrix::{Matrix, Symmetry, TensorProduct};
pub use mesh::Mesh;
pub use mobility::{Mobility, unshared_faces};
pub use named_matrix::{Interval, MAX_NODES, NodeSet};
pub use numbering::{Numbering, VectorLayout};
pub use probes::{Probe, find_probes};
pub use quadrature::Quadrature;
pub use quality::{
    CellQuality, MAX_DETERMINANT_SAMPLES, determinant_samples, judge_cells, least_determinants,
};
pub use sparse::{Incidence, RowSum, Sparse};
pub use validity::{check_named_orientation, check_orientation, find_inverted};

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
