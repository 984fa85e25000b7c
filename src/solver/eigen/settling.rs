//! When eigenvalues have converged.
//!
//! Their magnitudes can only fall, so the falls tell the error in a way that no scaling of the rows
//! changes. A rise is rounding, and shows how much of a fall means nothing.

use crate::solver::problem::Outcome;
use crate::solver::stopping::{Ending, Stopping};

/// Rises beyond this share are not put down to rounding.
const MOST_NOISE: f64 = 1e-4;
/// The falls that are still to come are taken to add up to at most so many of the last.
const MOST_FALLS: f64 = 100.0;

pub struct Settling {
    count: usize,
    stopping: Stopping,
    magnitudes: Vec<f64>,
    /// The last of each, relative to its eigenvalue.
    falls: Vec<f64>,
    /// Those before it are left to rest, as long as they do.
    first_open: usize,
    is_done: bool,
    /// The largest that is estimated, after each iteration.
    errors: Vec<f64>,
}

impl Settling {
    pub fn new(count: usize, stopping: Stopping) -> Self {
        let (magnitudes, falls, errors) = Default::default();
        Self { count, stopping, magnitudes, falls, first_open: 0, is_done: false, errors }
    }

    /// Takes an iteration's eigenvalues, and tells the first that must go on. One that is less than
    /// `least` is judged as if it were that.
    pub fn judge(&mut self, values: &[f64], least: f64) -> usize {
        let wanted = &values[..values.len().min(self.count)];
        let fall = |(k, value): (usize, &f64)| match self.magnitudes.get(k) {
            Some(before) => (before - value.abs()) / value.abs().max(least),
            None => 1.0,
        };
        let falls: Vec<_> = wanted.iter().enumerate().map(fall).collect();
        let noise =
            falls.iter().fold(0.0, |most: f64, fall| most.max(-10.0 * fall)).min(MOST_NOISE);
        let error = |k: usize| {
            let before = self.falls.get(k).filter(|_| k >= self.first_open);
            let rate = before.map_or(0.0, |before| (falls[k] / before).clamp(0.0, 1.0));
            let to_come = (rate / (1.0 - rate)).clamp(1.0, MOST_FALLS);
            if falls[k].abs() <= noise { 0.0 } else { falls[k].abs() * to_come }
        };
        let errors: Vec<_> = (0..wanted.len()).map(error).collect();
        let first_open =
            errors.iter().position(|error| *error > self.stopping.tolerance() || error.is_nan());
        self.errors.push(errors.into_iter().fold(0.0, f64::max));
        (self.first_open, self.is_done) =
            (first_open.unwrap_or(values.len()), first_open.is_none());
        (self.magnitudes, self.falls) = (values.iter().map(|value| value.abs()).collect(), falls);
        self.first_open
    }

    pub fn iterations(&self) -> usize {
        self.errors.len() - 1
    }

    pub fn error(&self) -> f64 {
        self.errors[self.iterations()]
    }

    pub fn ending(&self) -> Option<Ending> {
        let is_late = self.iterations() >= self.stopping.max_iterations;
        self.is_done.then_some(Ending::Converged).or(is_late.then_some(Ending::IterationLimit))
    }

    pub fn outcome(self, fine_applies: usize) -> Outcome {
        Outcome::new(self.ending().unwrap_or(Ending::Breakdown), self.errors, fine_applies)
    }
}
