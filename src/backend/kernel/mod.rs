//! The kinds of kernel that a back end builds, each as a description and its launch arguments.

mod cells;
mod contraction;
mod loops;
mod map;
mod rows;
mod sparse;
mod sparse_rows;
mod vector_layout;

pub use cells::{
    ArraySpec, CellArgs, CellKernel, CellOutput, CellSpec, FieldArgs, FieldSpec, Layout,
    MAX_ACROSS_VALUES, Mapping, Needs, NodeSource, Reach, Scatter, Vertices, slot_pairs,
};
pub use contraction::{Contraction, ContractionKernel, ContractionSpec};
pub use loops::{
    EntryStrides, Flags, Indices, Loop, LoopArgs, LoopSource, MAX_LOOP_BYTES, Reals, Rows, Teams,
};
pub use map::{MapArgs, MapKernel, MapSpec, Reduction};
pub use rows::{Kept, RowAction, RowArgs, RowKernel, RowMatrix};
pub(super) use sparse::check_product;
pub use sparse::{
    BlockMatrix, BlockVector, Factors, MAX_BLOCK, MatrixArgs, SparseKernels, Sparsity,
};
pub use sparse_rows::SparseRows;
pub use vector_layout::VectorLayout;
