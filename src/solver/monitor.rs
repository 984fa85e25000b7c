//! When to stop, and how many iterations to queue before the host next looks.

use crate::backend::{Buffer, Queue};
use crate::error::Result;

/// Unknowns times iterations between reports of progress on a GPU. The clock has no say in this,
/// as a solve would then not repeat to the bit.
const WORK_PER_BATCH: usize = 1 << 28;
pub const USUAL_TOLERANCE: f64 = 1e-10;
/// With no tolerance given, a residual below this is accepted if rounding allows no lower.
pub const ROUNDING_FLOOR: f64 = 1e-6;

/// Is told an iteration's number and its residual, now and then.
pub type Progress<'a> = &'a dyn Fn(usize, f64);

#[derive(Clone, Copy, Debug)]
pub struct Stopping {
    /// For the residual relative to the right-hand side.
    pub tolerance: Option<f64>,
    pub max_iterations: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Converged,
    IterationLimit,
    /// The true residual no longer falls.
    Stagnated,
    /// CG met a direction of negative energy.
    Indefinite,
    /// A value was not finite, or the preconditioner was not positive.
    Breakdown,
}

pub struct Outcome {
    pub ending: Ending,
    /// From the start and after each iteration. The last is the true one.
    pub residuals: Vec<f64>,
    pub fine_applies: usize,
}

pub struct Monitor<'a> {
    stopping: Stopping,
    queue: &'a Queue,
    progress: Progress<'a>,
    residuals: Vec<f64>,
    /// The last two true residuals.
    checked: [f64; 2],
    /// Whether the method believed that it had converged before the last check.
    believed: bool,
    failure: Option<Ending>,
    longest_batch: usize,
}

impl<'a> Monitor<'a> {
    pub fn new(
        stopping: Stopping,
        (queue, progress): (&'a Queue, Progress<'a>),
        n_unknowns: usize,
        residual: f64,
    ) -> Self {
        let (residuals, checked) = (vec![residual], [f64::INFINITY, residual]);
        Self {
            stopping,
            queue,
            progress,
            residuals,
            checked,
            believed: false,
            failure: None,
            longest_batch: if queue.profile().is_gpu { WORK_PER_BATCH / n_unknowns + 1 } else { 1 },
        }
    }

    pub fn tolerance(&self) -> f64 {
        self.stopping.tolerance.unwrap_or(USUAL_TOLERANCE)
    }

    pub fn residual(&self) -> f64 {
        self.residuals[self.iterations()]
    }

    fn iterations(&self) -> usize {
        self.residuals.len() - 1
    }

    /// How many iterations to queue next, up to `most`; zero when the method should stop.
    ///
    /// This aims a little short of convergence at the recent rate, so that the host looks only a
    /// few times in all and next to nothing runs in vain.
    pub fn next_batch(&self, most: usize) -> Result<usize> {
        let (done, residual) = (self.iterations(), self.residual());
        self.queue.check_wanted()?;
        (self.progress)(done, residual);
        if self.is_over() {
            return Ok(0);
        }
        let window = done.min(done / 4 + 4);
        let rate = (self.residuals[done - window] / residual).ln() / window as f64;
        let to_go = if rate > 0.0 {
            0.8 * (residual / self.tolerance()).ln() / rate
        } else {
            f64::INFINITY
        };
        let batch = (to_go as usize).clamp(1, 2 * done + 1).min(self.longest_batch);
        Ok(batch.min(most).min(self.stopping.max_iterations - done))
    }

    fn is_over(&self) -> bool {
        self.failure.is_some()
            || self.residual() <= self.tolerance()
            || self.iterations() >= self.stopping.max_iterations
    }

    /// Notes an iteration's residual, and tells whether later ones still count.
    pub fn record(&mut self, residual: f64) -> bool {
        self.residuals.push(residual);
        if !residual.is_finite() {
            self.fail(Ending::Breakdown);
        }
        !self.is_over()
    }

    pub fn fail(&mut self, ending: Ending) {
        self.failure.get_or_insert(ending);
    }

    /// Replaces the last residual by the true one.
    pub fn correct(&mut self, residual: f64) {
        self.believed = self.residual() <= self.tolerance();
        self.checked = [self.checked[1], residual];
        self.residuals.pop();
        self.record(residual);
    }

    /// How the solve has ended, judged by the true residual, or `None` if it should go on.
    pub fn verdict(&self) -> Option<Ending> {
        let [before, now] = self.checked;
        let stalled = now > before * if self.believed { 0.7 } else { 1.0 - 1e-9 };
        let at_floor =
            stalled && self.believed && self.stopping.tolerance.is_none() && now <= ROUNDING_FLOOR;
        match self.failure {
            _ if now <= self.tolerance() || at_floor => Some(Ending::Converged),
            Some(failure) => Some(failure),
            None if self.iterations() >= self.stopping.max_iterations => {
                Some(Ending::IterationLimit)
            }
            None => stalled.then_some(Ending::Stagnated),
        }
    }

    pub fn into_residuals(self) -> Vec<f64> {
        self.residuals
    }
}

/// The scalars of a batch of iterations, a row for each, which kernels write and read on the
/// device. Rows before the batch's own carry over from the last one.
pub struct Ledger {
    pub buffer: Buffer,
    width: usize,
    carried: usize,
}

impl Ledger {
    pub const LONGEST_BATCH: usize = 256;

    /// `first_rows` are the carried rows for the first batch.
    pub fn new(queue: &Queue, width: usize, first_rows: &[f64]) -> Result<Self> {
        let mut rows = first_rows.to_vec();
        rows.resize(first_rows.len() + Self::LONGEST_BATCH * width, 0.0);
        Ok(Self { buffer: queue.upload(&rows)?, width, carried: first_rows.len() / width })
    }

    pub fn at(&self, row: usize, column: usize) -> usize {
        row * self.width + column
    }

    /// Waits for a batch, returns all its rows, and moves the last ones to the front.
    pub fn turn_page(&self, queue: &Queue, batch: usize) -> Result<Vec<f64>> {
        let mut rows = vec![0.0; (self.carried + batch) * self.width];
        queue.read(&self.buffer, 0, bytemuck::cast_slice_mut(&mut rows))?;
        queue.write(&self.buffer, 0, bytemuck::cast_slice(&rows[batch * self.width..]))?;
        Ok(rows)
    }
}
