//! The kinds of kernel that a back end builds, each as a description and its launch arguments.

mod cells;
mod contraction;
mod map;
mod matrix;
mod rows;

pub use cells::*;
pub use contraction::*;
pub use map::*;
pub use matrix::*;
pub use rows::*;
