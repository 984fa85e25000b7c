//! Functions of a quadrature point, as expression graphs.
//!
//! Coefficients, built-in operators and clients' own forms all become nodes of a [`Graph`]. The
//! graph is differentiated for transposes and diagonals, and a [`Program`] cut from it is what a
//! back end runs.

mod derivative;
mod formula;
mod functions;
mod graph;
mod linear;
mod location;
mod metrics;
mod nonlinear;
mod operation;
mod parser;
mod program;
mod tensor;
mod tokens;
mod vocabulary;

pub use formula::Formula;
pub use graph::{Graph, Linearity, Node};
pub use linear::{LinearForm, PhysicalForm, Terms, TestedTerms};
pub use metrics::{MeshQuality, Metric, Target};
pub use nonlinear::NonlinearForm;
pub use operation::{Binary, Leaf, Op, Rate, Unary};
pub use parser::{Scope, TIME};
pub use program::Program;
pub use tensor::{MAX_EXTENT, Tensor};
pub use tokens::mentions;
pub use vocabulary::{Vocabulary, WEIGHT};

/// The longest expression, in bytes.
pub const MAX_EXPRESSION_BYTES: usize = 16 << 10;
/// How deeply brackets, calls, signs and powers may nest.
pub const MAX_DEPTH: usize = 64;
/// The most scalar operations that the expressions of one request may expand to.
pub const MAX_FORM_OPERATIONS: usize = 2_000;
/// The most scalar operations in one kernel, after differentiation.
pub const MAX_KERNEL_OPERATIONS: usize = 10_000;
