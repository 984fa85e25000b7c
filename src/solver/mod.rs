//! Solving `C^T A C x = b` on the device, written once over the back-end traits.

mod aggregation;
mod aside;
mod balance;
mod cg;
mod coarse;
mod cycle;
mod damping;
mod free_motions;
mod gmres;
mod guard;
mod linear;
mod minres;
mod modes;
mod monitor;
mod motion_search;
mod multigrid;
mod newton;
mod nonlinear;
mod optimize;
mod passes;
mod preconditioner;
mod row_sizes;
mod spectrum;
mod stopping;
mod system;

pub use self::linear::{Method, Solver, SolverOptions};
pub use self::monitor::Progress;
pub use self::optimize::{Optimization, OptimizeOptions, optimize};
pub use self::preconditioner::Preconditioning;
pub use self::stopping::{Ending, Stopping};
use crate::backend::Buffer;
use crate::operator::{ConstraintAction, Load};

/// The most iterations that one solve may be allowed.
pub const MAX_ITERATIONS: usize = 100_000;

/// What one solve is asked.
pub struct Problem<'a> {
    pub load: &'a Load,
    /// A vector of doubles, which the solve may change.
    pub start: Buffer,
    /// Take the constraints' values as zero.
    pub homogeneous: bool,
    pub stopping: Stopping,
    pub progress: Progress<'a>,
}

impl Problem<'_> {
    fn distribution(&self) -> ConstraintAction {
        if self.homogeneous {
            ConstraintAction::DistributeHomogeneous
        } else {
            ConstraintAction::Distribute
        }
    }
}

pub struct Outcome {
    pub ending: Ending,
    /// From the start and after each iteration. The last is the true one.
    pub residuals: Vec<f64>,
    pub fine_applies: usize,
    pub null_dimension: usize,
    /// The share of the load that was out of balance, and was taken out.
    pub imbalance: f64,
}

impl Outcome {
    fn new(ending: Ending, residuals: Vec<f64>, fine_applies: usize) -> Self {
        Self { ending, residuals, fine_applies, null_dimension: 0, imbalance: 0.0 }
    }
}
