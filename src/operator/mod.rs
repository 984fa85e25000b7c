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
mod equilibrium;
mod excitation;
mod face_forces;
mod faces;
mod freedom;
mod geometry;
mod held_rows;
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
mod point_values;
mod positions;
mod reactions;
mod recovery;
mod results;
mod setup;
mod sum;
mod term;
mod totals;
mod workplace;

pub use assemble::MatrixAssembler;
pub use cellwise::{Cellwise, CellwiseWork};
pub use coefficients::{Coefficient, CoefficientValues, Coefficients, MAX_COEFFICIENTS, STATE};
pub use definition::Definition;
pub use determinants::{Determinants, Validity};
pub use equilibrium::Equilibrium;
pub use excitation::Excitation;
pub use faces::BoundaryTerm;
pub use freedom::{AllowedMoves, Interfaces, Moving};
pub use held_rows::HeldRows;
pub use hierarchy::Interpolation;
pub use integrand::{Integrand, MAX_EVALUATED, MAX_INTEGRALS, PointWork};
pub use linear::{BoundOperator, Operator, Update};
pub use load::{Load, PreparedLoad};
pub use loops::SOURCE as OPERATOR_LOOPS;
pub use mesh_quality::{DAMPING, Objective, TargetChoice};
pub use plan::{Storage, Treatment};
pub use point_values::PointValues;
pub use reactions::SupportForce;
pub use recovery::Averaging;
pub use results::NamedField;
pub use setup::{Cells, ModelNames, Setup, SetupOptions, SetupSize, Sharing};
pub use totals::{Spread, Total};
