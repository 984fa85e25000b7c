//! Follows a pass's residuals, and says how many iterations to queue before the host next looks.

use crate::backend::{Buffer, Queue};
use crate::error::Result;
use crate::solver::stopping::Ending;

/// Unknowns times iterations between reports of progress on a GPU. The clock has no say in this,
/// as a solve would then not repeat to the bit.
const WORK_PER_BATCH: usize = 1 << 28;

/// A look from the host takes about as long as an iteration with a diagonal preconditioner does on
/// this many unknowns.
const UNKNOWNS_PER_LOOK: usize = 1 << 19;

/// Is told an iteration's number and its residual, now and then.
pub type Progress<'a> = &'a dyn Fn(usize, f64);

pub struct Monitor<'a> {
    queue: &'a Queue,
    progress: Progress<'a>,
    max_iterations: usize,
    least_batch: usize,
    likely_iterations: usize,
    longest_batch: usize,
    /// At the start, and after each iteration.
    residuals: Vec<f64>,
    /// These are the present pass's.
    target: f64,
    failure: Option<Ending>,
}

impl<'a> Monitor<'a> {
    pub fn new(
        queue: &'a Queue,
        progress: Progress<'a>,
        n_unknowns: usize,
        max_iterations: usize,
    ) -> Self {
        Self {
            longest_batch: if queue.profile().is_asynchronous {
                WORK_PER_BATCH / n_unknowns + 1
            } else {
                1
            },
            least_batch: 1,
            likely_iterations: 0,
            residuals: vec![1.0],
            target: 0.0,
            failure: None,
            queue,
            progress,
            max_iterations,
        }
    }

    /// The solves of a time loop each take about as many as the last.
    pub fn expecting(self, likely_iterations: usize) -> Self {
        Self { likely_iterations, ..self }
    }

    /// Where iterations are so cheap, a few spare ones cost less than the looks that they save.
    pub fn expect_light_iterations(&mut self, n_unknowns: usize) {
        self.least_batch = (UNKNOWNS_PER_LOOK / n_unknowns).clamp(1, 4);
    }

    pub fn begin_pass(&mut self, target: f64) {
        (self.target, self.failure) = (target, None);
    }

    pub fn target(&self) -> f64 {
        self.target
    }

    pub fn residual(&self) -> f64 {
        self.residuals[self.iterations()]
    }

    pub fn iterations(&self) -> usize {
        self.residuals.len() - 1
    }

    pub fn has_arrived(&self) -> bool {
        self.failure.is_none() && self.residual() <= self.target
    }

    pub fn failure(&self) -> Option<Ending> {
        self.failure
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
        let batch = if done == 0 && self.least_batch > 1 {
            self.likely_iterations.clamp(self.least_batch, 8 * self.least_batch)
        } else {
            ((0.8 * self.iterations_to_go()) as usize)
                .clamp(self.least_batch, 2 * done + self.least_batch)
        };
        Ok(batch.min(self.longest_batch).min(most).min(self.max_iterations - done))
    }

    /// At the recent rate.
    fn iterations_to_go(&self) -> f64 {
        let (done, residual) = (self.iterations(), self.residual());
        let window = done.min(done / 4 + 4);
        let rate = (self.residuals[done - window] / residual).ln() / window as f64;
        if rate > 0.0 { (residual / self.target).ln() / rate } else { f64::INFINITY }
    }

    pub fn is_slow(&self) -> bool {
        self.iterations() >= 4 && self.iterations_to_go() > 30.0
    }

    pub fn is_over(&self) -> bool {
        self.failure.is_some() || self.has_arrived() || self.iterations() >= self.max_iterations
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
        self.residuals.pop();
        self.residuals.push(residual);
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
