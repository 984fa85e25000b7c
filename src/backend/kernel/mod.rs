//! The kinds of kernel that a back end builds, each as a description and its launch arguments.

mod cells;
mod contraction;
mod map;
mod matrix;
mod rows;

pub use cells::{
    ArraySpec, CellArgs, CellKernel, CellOutput, CellSpec, FieldArgs, FieldSpec, Layout,
    MAX_ACROSS_VALUES, Mapping, Needs, NodeSource, Reach, Scatter, Vertices, slot_pairs,
};
pub use contraction::{Contraction, ContractionKernel, ContractionSpec};
pub use map::{MapArgs, MapKernel, MapSpec, Reduction};
pub use matrix::{DeviceMatrix, MatrixArgs, MatrixKernel};
pub use rows::{Kept, RowAction, RowArgs, RowKernel, RowMatrix};
