//! Solving `C^T A C x = b` on the device, written once over the back-end traits.

mod aside;
mod choices;
mod damping;
mod dominance;
mod eigen;
mod guard;
mod interface;
mod jacobi;
mod krylov;
mod linear;
mod modes;
mod motions;
mod multigrid;
mod newton;
mod nonlinear;
mod optimize;
mod passes;
mod problem;
mod rehearsal;
mod row_sizes;
mod scales;

mod stopping;
mod system;
mod time;

pub use self::eigen::{Eigenpairs, Eigenproblem, MAX_MODES, MOST_MODE_ITERATIONS};
pub use self::krylov::{Method, Progress};
pub use self::linear::{Preconditioning, Solver, SolverOptions};
pub use self::multigrid::MULTIGRID_LOOPS;
pub use self::optimize::{Optimization, OptimizeOptions, optimize};
pub use self::problem::{Outcome, Problem};
pub use self::rehearsal::rehearse;
pub use self::stopping::{Ending, Stopping};
pub use self::time::{
    Evolution, LinearEvolution, March, MarchOptions, NonlinearEvolution, PAST, RATE, SecondOrder,
    Varying, rayleigh_factors,
};

/// The most iterations that one solve may be allowed.
pub const MAX_ITERATIONS: usize = 100_000;
