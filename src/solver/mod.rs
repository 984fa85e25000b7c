//! Solving `C^T A C x = b` on the device, written once over the back-end traits.

mod aggregation;
mod aside;
mod cg;
mod coarse;
mod cycle;
mod damping;
mod gmres;
mod guard;
mod minres;
mod modes;
mod monitor;
mod multigrid;
mod newton;
mod null_space;
mod optimize;
mod preconditioner;
mod spectrum;

use std::cell::Cell;
use std::sync::Arc;

use parking_lot::Mutex;

use self::monitor::Monitor;
pub use self::monitor::{Ending, Outcome, Progress, Stopping};
use self::null_space::NullSpace;
pub use self::optimize::{Optimization, OptimizeOptions, optimize};
use self::preconditioner::Preconditioner;
pub use self::preconditioner::Preconditioning;
use crate::backend::{Buffer, ElementType};
use crate::error::{Error, Result, require};
use crate::fem::can_coarsen;
use crate::operator::{Algebra, BoundOperator, ConstraintAction, Operator, Update};

/// The most iterations that one solve may be allowed.
pub const MAX_ITERATIONS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Cg,
    Minres,
    /// Flexible, and restarted.
    Gmres,
}

/// What is left as `None` is chosen from the operator.
#[derive(Clone, Copy, Debug, Default)]
pub struct SolverOptions {
    pub method: Option<Method>,
    pub preconditioning: Option<Preconditioning>,
    /// The degree of the Chebyshev polynomials.
    pub smoothing_degree: Option<usize>,
}

/// An operator with its preconditioner, which follows changes to the operator.
pub struct Solver {
    pub operator: Arc<Mutex<Operator>>,
    pub method: Method,
    pub preconditioning: Preconditioning,
    smoothing_degree: Option<usize>,
    /// Of the operator's generation with this number.
    prepared: Option<(u64, Preconditioner, NullSpace)>,
}

/// What a Krylov method works with. Residuals are zero in the constrained rows.
struct System<'a> {
    operator: BoundOperator<'a>,
    preconditioner: &'a Preconditioner,
    algebra: &'a Algebra,
    applies: Cell<usize>,
}

impl System<'_> {
    fn vector(&self) -> Result<Buffer> {
        self.algebra
            .queue
            .zeros(self.operator.operator.setup().layout.n_entries(), ElementType::F64)
    }

    fn update(&self, x: &Buffer, y: &Buffer, update: Update) -> Result<()> {
        let setup = self.operator.operator.setup();
        self.applies.set(self.applies.get() + 1);
        self.operator.update_free(x, y, update)?;
        if setup.has_ties() { Ok(()) } else { setup.constrain(ConstraintAction::Zero, y) }
    }

    /// `y += scale A x`
    fn add(&self, x: &Buffer, y: &Buffer, scale: f64) -> Result<()> {
        self.update(x, y, Update { scale, keep: 1.0, transpose: false })
    }

    /// `y = A x`
    fn apply(&self, x: &Buffer, y: &Buffer) -> Result<()> {
        self.update(x, y, Update::OVERWRITE)
    }
}

impl Solver {
    pub fn new(
        operator: Arc<Mutex<Operator>>,
        options: SolverOptions,
        algebra: &Algebra,
    ) -> Result<Self> {
        let mut locked = operator.lock();
        let (symmetric, form) =
            (locked.is_symmetric(), locked.definition().form.without_advection());
        require!(locked.precision() == ElementType::F64, "a solver needs a float64 operator");
        let method = options.method.unwrap_or(if symmetric { Method::Cg } else { Method::Gmres });
        let has_symmetric_part = symmetric || form != locked.definition().form;
        let suits_multigrid = method != Method::Minres
            && has_symmetric_part
            && can_coarsen(&locked.setup().basis_nodes);
        let usual =
            if suits_multigrid { Preconditioning::Multigrid } else { Preconditioning::Jacobi };
        let SolverOptions { preconditioning, smoothing_degree, .. } = options;
        let mut solver = Self {
            operator: operator.clone(),
            method,
            preconditioning: preconditioning.unwrap_or(usual),
            smoothing_degree,
            prepared: None,
        };
        // Newton's method prepares for the states that it meets.
        if !locked.is_nonlinear() {
            solver.prepare(&locked.bind()?, algebra)?;
        }
        Ok(solver)
    }

    fn prepare(&mut self, operator: &BoundOperator, algebra: &Algebra) -> Result<()> {
        let generation = operator.operator.generation();
        if self.prepared.as_ref().is_none_or(|prepared| prepared.0 != generation) {
            // The old one goes first, so that both need not fit at once.
            self.prepared = None;
            let is_nonlinear = operator.operator.is_nonlinear();
            let null_space = || {
                if is_nonlinear {
                    Ok(NullSpace::default())
                } else {
                    NullSpace::of(operator, algebra)
                }
            };
            let built = Preconditioner::new(
                operator,
                self.preconditioning,
                self.smoothing_degree,
                algebra,
                null_space,
            );
            let (preconditioner, null_space) = match built {
                // A derivative need not be positive at every state on the way.
                Err(Error::Invalid(_)) if is_nonlinear => {
                    (Preconditioner::diagonal(operator, true, algebra)?, NullSpace::default())
                }
                built => built?,
            };
            self.prepared = Some((generation, preconditioner, null_space));
        }
        Ok(())
    }

    /// The length of a vector on each level of the preconditioner, finest first.
    pub fn level_sizes(&self) -> Vec<usize> {
        self.prepared.as_ref().map_or(Vec::new(), |prepared| prepared.1.level_sizes())
    }

    /// The dimension of the operator's null space, among constants and rigid motions.
    pub fn null_dimension(&self) -> usize {
        self.prepared.as_ref().map_or(0, |prepared| prepared.2.dimension())
    }

    /// `M r` on the free rows, and r on the others.
    pub fn precondition(
        &mut self,
        operator: &BoundOperator,
        algebra: &Algebra,
        r: &Buffer,
    ) -> Result<Buffer> {
        self.prepare(operator, algebra)?;
        let (setup, queue) = (operator.operator.setup(), &algebra.queue);
        let (free, z) = (queue.duplicate(r)?, queue.zeros(r.length(), ElementType::F64)?);
        setup.constrain(ConstraintAction::Zero, &free)?;
        // A cycle works in single precision, which only a vector of about unit size is sure to fit.
        let (size, scaled) =
            (algebra.norm_now(&free)?.max(f64::MIN_POSITIVE), queue.duplicate(&z)?);
        algebra.combine(&[(size.recip(), &free)], 0.0, &scaled)?;
        self.prepared.as_ref().expect("it was just prepared").1.apply(algebra, &scaled, &z)?;
        setup.constrain(ConstraintAction::Zero, &z)?;
        algebra.combine(&[(1.0, r), (-1.0, &free), (size, &z)], 0.0, &z).map(|()| z)
    }

    /// Improves the free entries of x. `b` is zero in the constrained rows, and may be changed.
    pub fn solve(
        &mut self,
        operator: &BoundOperator,
        algebra: &Algebra,
        (b, x): (&Buffer, &Buffer),
        stopping: Stopping,
        progress: Progress,
    ) -> Result<Outcome> {
        self.prepare(operator, algebra)?;
        let (_, preconditioner, null_space) = self.prepared.as_ref().expect("it was just prepared");
        let system =
            System { operator: operator.clone(), preconditioner, algebra, applies: Cell::new(0) };
        let norm = |vector| algebra.norm_now(vector);
        operator.operator.setup().constrain(ConstraintAction::Zero, x)?;
        require!(norm(b)?.is_finite(), "the right-hand side is not finite");
        null_space.make_compatible(algebra, b)?;
        let (size, start) = (norm(b)?, norm(x)?);
        require!(start.is_finite(), "the starting vector is not finite");
        if size == 0.0 {
            algebra.queue.zero(x)?;
            return Ok(Outcome {
                ending: Ending::Converged,
                residuals: vec![0.0],
                fine_applies: 0,
            });
        }
        // With b of norm one, residuals are relative and fit single precision in any units.
        algebra.combine(&[(size.recip(), b)], 0.0, b)?;
        algebra.combine(&[(size.recip(), x)], 0.0, x)?;

        let (r, cycles_before) = (system.vector()?, preconditioner.fine_applies());
        let true_residual = |is_zero: bool| {
            algebra.combine(&[(1.0, b)], 0.0, &r)?;
            if !is_zero {
                system.add(x, &r, -1.0)?;
            }
            Ok::<_, crate::Error>(algebra.dot_now(&r, &r)?.sqrt())
        };
        let mut monitor = Monitor::new(
            stopping,
            (&algebra.queue, progress),
            x.length(),
            true_residual(start == 0.0)?,
        );
        // A method's own residual drifts from the true one, which so has the last word.
        let ending = loop {
            if let Some(ending) = monitor.verdict() {
                break ending;
            }
            match self.method {
                Method::Cg => cg::iterate(&system, x, &r, &mut monitor)?,
                Method::Minres => minres::iterate(&system, x, &r, &mut monitor)?,
                Method::Gmres => gmres::iterate(&system, x, &r, &mut monitor)?,
            }
            null_space.remove_from(algebra, x)?;
            monitor.correct(true_residual(false)?);
        };
        null_space.remove_from(algebra, x)?;
        algebra.combine(&[(size, x)], 0.0, x)?;
        let fine_applies = system.applies.get() + preconditioner.fine_applies() - cycles_before;
        Ok(Outcome { ending, residuals: monitor.into_residuals(), fine_applies })
    }
}
