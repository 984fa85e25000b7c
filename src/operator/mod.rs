//! Set-ups and the operators on them, written once over the back-end traits.
//!
//! An operator is `y = C^T G^T B^T D B G C x`: constraints, gather, basis, and a function at each
//! quadrature point.

mod assemble;
mod buffer_writer;
mod cell_map;
mod cellwise;
mod coefficients;
mod definition;
mod determinants;
mod diagonal;
mod domain;
mod face_forces;
mod faces;
mod freedom;
mod geometry;
mod hierarchy;
mod integrand;
mod job;
mod kept_matrix;
mod linear;
mod load;
mod loops;
mod mesh_quality;
mod moving;
mod nonlinear;
mod on_mesh;
mod plan;
mod point_check;
mod positions;
mod reactions;
mod results;
mod setup;
mod sum;
mod term;
mod workplace;

pub use assemble::MatrixAssembler;
pub use cellwise::{Cellwise, CellwiseWork};
pub use coefficients::{Coefficient, CoefficientValues, Coefficients, MAX_COEFFICIENTS, STATE};
pub use definition::Definition;
pub use determinants::{Determinants, Validity};
pub use faces::BoundaryTerm;
pub use freedom::{AllowedMoves, Interfaces, Moving};
pub use hierarchy::Interpolation;
pub use integrand::{Integrand, MAX_EVALUATED, MAX_INTEGRALS, PointWork};
pub use linear::{BoundOperator, Operator, Update};
pub use load::Load;
pub use loops::SOURCE as OPERATOR_LOOPS;
pub use mesh_quality::{DAMPING, Objective, TargetChoice};
pub use plan::{Storage, Treatment};
pub use setup::{Cells, ModelNames, Setup, SetupOptions, SetupSize, Sharing};
