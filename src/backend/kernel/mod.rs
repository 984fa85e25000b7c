//! The kinds of kernel that a back end builds, each as a description and its launch arguments.

mod cells;
mod contraction;
mod map;
mod matrix;
mod rows;
mod sparse;
mod sparse_rows;
mod vector_layout;

pub use cells::{
    ArraySpec, CellArgs, CellKernel, CellOutput, CellSpec, FieldArgs, FieldSpec, Layout,
    MAX_ACROSS_VALUES, Mapping, Needs, NodeSource, Reach, Scatter, Vertices, slot_pairs,
};
pub use contraction::{Contraction, ContractionKernel, ContractionSpec};
pub use map::{MapArgs, MapKernel, MapSpec, Reduction};
pub use matrix::{DeviceMatrix, MatrixArgs, MatrixKernel};
pub use rows::{Kept, RowAction, RowArgs, RowKernel, RowMatrix};
pub use sparse::{Incidence, RowSum, Sparse};
pub use sparse_rows::SparseRows;
pub use vector_layout::VectorLayout;
