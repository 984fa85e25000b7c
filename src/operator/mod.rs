//! Set-ups and the operators on them, written once over the back-end traits.
//!
//! An operator is `y = C^T G^T B^T D B G C x`: constraints, gather, basis, and a function at each
//! quadrature point.

mod algebra;
mod array;
mod assemble;
mod bodies;
mod cell_map;
mod cellwise;
mod coefficients;
mod constraints;
mod definition;
mod determinants;
mod diagonal;
mod dirichlet;
mod domain;
mod face_forces;
mod faces;
mod freedom;
mod geometry;
mod grid;
mod hierarchy;
mod integrand;
mod items;
mod job;
mod lineage;
mod linear;
mod load;
mod mesh_quality;
mod moving;
mod nonlinear;
mod plan;
mod point_check;
mod positions;
mod reactions;
mod results;
mod schedule;
mod setup;
mod space;
mod sum;
mod term;
mod vector;
mod workplace;

pub use algebra::{Algebra, DOT, MAX_TERMS, Recipe};
pub use array::Array;
pub use bodies::{Bodies, DisjointSets};
pub use cellwise::{Cellwise, CellwiseWork};
pub use coefficients::{Coefficient, CoefficientValues, Coefficients, MAX_COEFFICIENTS, STATE};
pub use constraints::ConstraintAction;
pub use definition::Definition;
pub use determinants::{Determinants, Validity};
pub use dirichlet::Dirichlet;
pub use faces::BoundaryTerm;
pub use freedom::{Freedom, Interfaces, Moving};
pub use grid::ResidentGrid;
pub use hierarchy::Interpolation;
pub use integrand::{Integrand, MAX_EVALUATED, MAX_INTEGRALS, PointWork};
pub use lineage::Lineage;
pub use linear::{BoundOperator, Operator, Update};
pub use load::Load;
pub use mesh_quality::{DAMPING, Objective, TargetChoice};
pub use plan::{Storage, Treatment};
pub use schedule::Assembly;
pub use setup::{Cells, ModelNames, Setup, SetupOptions, SetupSize, Sharing};
pub use space::Space;
