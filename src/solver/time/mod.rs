//! Steps in time, of second order and with error control.
//!
//! A step solves once, for the change from what the last states predict. That change also tells
//! the step's error.

mod evolution;
mod scheme;

use std::sync::Arc;

pub use self::evolution::{Evolution, LinearEvolution, NonlinearEvolution, PAST, RATE, Varying};
use self::scheme::{Scheme, Trial};
use super::problem::Outcome;
use super::stopping::Ending;
use crate::backend::{Buffer, MapArgs};
use crate::error::{Error, Result, invalid, require};
use crate::space::{Algebra, Recipe};

const MAX_STEPS: usize = 1_000_000;
const MAX_STOPS: usize = 1000;
/// Without given times, there are about so many stops.
const USUAL_STOPS: usize = 20;
/// Shares of the whole span: the first step that is tried, and the longest.
const FIRST_STEP: f64 = 0.01;
const LONGEST_STEP: f64 = 0.02;
/// A share of the time, or of the first stop.
const SHORTEST_STEP: f64 = 1e-11;
/// Times that differ by a lesser share are one.
const SAME_TIME: f64 = 1e-9;
/// A step that a stop cuts to a lesser share of the next has mostly rounding in its differences.
const SLIVER: f64 = 0.01;
/// Likewise even in its velocity.
const INSTANT: f64 = 1e-7;
/// BDF2 is stable while each step is less than 2.4 times the last.
const MOST_GROWTH: f64 = 2.0;
const SAFETY: f64 = 0.9;
/// Of solves in a row, each with a quarter of the step.
const MOST_FAILURES: usize = 8;

const SQUARES: Recipe = Recipe {
    name: "squares of a time step",
    vectors: "u guess first",
    sums: &["(u - guess)^2", "(u - first)^2", "u^2"],
    ..Recipe::EMPTY
};

/// Checks alpha and beta, if they are given.
pub fn rayleigh_factors(given: &[f64]) -> Result<Option<[f64; 2]>> {
    match *given {
        [] => Ok(None),
        [alpha, beta] if given.iter().all(|factor| (0.0..f64::INFINITY).contains(factor)) => {
            Ok(Some([alpha, beta]))
        }
        _ => Err(Error::about("rayleigh", "must be alpha and beta, each zero or more".into())),
    }
}

/// For `M u'' + (alpha M + beta K) u' + K u = F`, in place of `M u' + K u = F`.
pub struct SecondOrder {
    pub velocity: Buffer,
    /// Alpha and beta.
    pub rayleigh: [f64; 2],
}

#[derive(Clone)]
pub struct MarchOptions {
    /// The times at which the state is wanted, ascending. The last is the end.
    stops: Vec<f64>,
    /// Without a tolerance every step is this long, and with one none is longer.
    step: Option<f64>,
    /// For the error of the whole march, relative to the largest change of `u`.
    tolerance: Option<f64>,
}

impl MarchOptions {
    /// `report` has the times at which the state is wanted. Then the end may be left out.
    pub fn new(
        end: Option<f64>,
        report: &[f64],
        step: Option<f64>,
        tolerance: Option<f64>,
    ) -> Result<Self> {
        let end = end
            .or(report.last().copied())
            .ok_or_else(|| Error::about("end", "is missing".into()))?;
        for (key, value) in [("end", end), ("step", step.unwrap_or(end))] {
            if !(value > 0.0 && value.is_finite()) {
                return Err(Error::out_of_range(key, value, "a positive number"));
            }
        }
        if let Some(tolerance) = tolerance.filter(|given| !(1e-8..=0.1).contains(given)) {
            return Err(Error::out_of_range("tolerance", tolerance, "1e-8 to 0.1"));
        }
        if let Some(step) = step.filter(|step| end / step > MAX_STEPS as f64) {
            return Err(Error::out_of_range(
                "step",
                step,
                format!("a step of which {MAX_STEPS} reach the end"),
            ));
        }
        let is_within = report.iter().all(|time| (0.0..=end * (1.0 + SAME_TIME)).contains(time));
        if !is_within || !report.is_sorted_by(|a, b| a < b) || report.len() > MAX_STOPS {
            return Err(Error::about(
                "report",
                format!("must have up to {MAX_STOPS} times that ascend, from 0 to the end"),
            ));
        }
        let mut stops: Vec<_> =
            report.iter().map(|time| time.abs()).filter(|&time| time < end).collect();
        if report.is_empty() {
            // Whole steps lie between them, so that all steps are alike.
            let steps = step.map_or(USUAL_STOPS, |step| steps_within(end, step));
            let each = steps.div_ceil(USUAL_STOPS);
            stops.extend((0..steps).step_by(each).map(|k| end * k as f64 / steps as f64));
        }
        stops.push(end);
        let stops = stops
            .chunk_by(|a, b| b - a <= SAME_TIME * b)
            .map(|same| same[same.len() - 1])
            .collect();
        Ok(Self { stops, step, tolerance })
    }

    pub fn n_states(&self) -> usize {
        self.stops.len()
    }
}

/// How many equal steps, none notably longer than `step`, make up a span.
fn steps_within(span: f64, step: f64) -> usize {
    ((span / step - 1e-6).ceil() as usize).max(1)
}

pub struct March {
    stops: Vec<f64>,
    scheme: Scheme,
    first: Arc<Buffer>,
    /// For one step's error, relative to the scale. `None` for steps of a fixed length.
    local_tolerance: Option<f64>,
    longest_step: f64,
    next_step: f64,
    /// The largest change of `u` so far.
    change: f64,
    /// That of a rejected step, which counts until its time has come.
    foreseen: (f64, f64),
    pub steps: usize,
    pub rejected_steps: usize,
    pub iterations: usize,
    /// Of the last solve.
    pub outcome: Outcome,
}

impl March {
    /// `initial` gets the values that are held at the start.
    pub fn new(
        evolution: &mut dyn Evolution,
        algebra: &Algebra,
        options: &MarchOptions,
        initial: Buffer,
        second_order: Option<SecondOrder>,
    ) -> Result<Self> {
        let end = options.stops[options.n_states() - 1];
        let usual = if second_order.is_some() { 1e-3 } else { 1e-4 };
        let tolerance = options.tolerance.or(options.step.is_none().then_some(usual));
        let longest_step = options.step.unwrap_or(LONGEST_STEP * end);
        let next_step =
            if tolerance.is_some() { longest_step.min(FIRST_STEP * end) } else { longest_step };
        evolution.hold(0.0, &initial)?;
        let velocity = second_order.as_ref().map_or(&initial, |given| &given.velocity);
        let sizes = algebra.lengths_now([&initial, velocity])?;
        require!(sizes.iter().all(|size| size.is_finite()), "the initial values are not finite");
        let first = Arc::new(initial);
        let mut scheme = Scheme::new(first.clone(), second_order);
        scheme.restart(evolution, algebra, next_step)?;
        Ok(Self {
            stops: options.stops.clone(),
            // The errors of the steps add up to the two thirds power of each one's.
            local_tolerance: tolerance.map(|tolerance| tolerance.powf(1.5)),
            outcome: Outcome::new(Ending::Converged, vec![0.0], 0),
            change: 0.0,
            foreseen: (0.0, 0.0),
            steps: 0,
            rejected_steps: 0,
            iterations: 0,
            scheme,
            first,
            longest_step,
            next_step,
        })
    }

    pub fn time(&self) -> f64 {
        self.scheme.time()
    }

    pub fn u(&self) -> &Arc<Buffer> {
        self.scheme.u()
    }

    pub fn velocity(&self) -> Option<&Arc<Buffer>> {
        self.scheme.velocity()
    }

    pub fn is_at_stop(&self) -> bool {
        self.stops.binary_search_by(|stop| stop.total_cmp(&self.time())).is_ok()
    }

    /// The next time at which the state is wanted, or the end.
    pub fn next_stop(&self) -> f64 {
        self.stops
            [self.stops.partition_point(|&stop| stop <= self.time()).min(self.stops.len() - 1)]
    }

    pub fn is_done(&self) -> bool {
        self.time() >= self.end()
    }

    fn end(&self) -> f64 {
        self.stops[self.stops.len() - 1]
    }

    /// The length and the end of the next step, which is one of equal ones up to the next stop.
    fn plan(&self) -> (f64, f64) {
        let (now, last) = (self.time(), self.scheme.last_step());
        let stop = self.next_stop();
        let count = steps_within(stop - now, self.next_step);
        let step = (stop - now) / count as f64;
        // The same bits keep the same matrix.
        let step = last.filter(|last| (step / last - 1.0).abs() < 1e-8).unwrap_or(step);
        (step, if count == 1 { stop } else { now + step })
    }

    /// A trial's error, as a multiple of what is allowed.
    fn error_of(&mut self, trial: &Trial, algebra: &Algebra, noise: f64) -> Result<f64> {
        let Some(tolerance) = self.local_tolerance else { return Ok(0.0) };
        let squares =
            algebra.run_now(&SQUARES, MapArgs::new(&[&trial.u, &trial.guess, &self.first], &[]))?;
        let [miss, change, size] = [0, 1, 2].map(|k| squares[k].sqrt());
        if self.time() >= self.foreseen.0 || change > self.foreseen.1 {
            self.foreseen = (trial.time, change);
        }
        // A first step can only be compared with its start, and its error is about the square of that.
        let tolerance = if trial.order == 1 { tolerance.sqrt() } else { tolerance };
        let allowed = (tolerance * self.change.max(self.foreseen.1)).max(noise * size);
        let error = if miss > 0.0 { trial.error_share * miss / allowed } else { 0.0 };
        if error <= 1.0 {
            self.change = self.change.max(change);
        }
        Ok(error)
    }

    /// Takes one step. After an error, the last state is still there.
    pub fn advance(&mut self, evolution: &mut dyn Evolution, algebra: &Algebra) -> Result<()> {
        let first_stop = self.stops[usize::from(self.stops[0] == 0.0)];
        let (shortest, mut failures) = (SHORTEST_STEP * self.time().max(first_stop), 0);
        loop {
            algebra.queue.check_wanted()?;
            require!(
                self.steps + self.rejected_steps < 2 * MAX_STEPS
                    && self.steps < MAX_STEPS + MAX_STOPS,
                "{MAX_STEPS} steps did not reach the end; raise the tolerance"
            );
            let (step, time) = self.plan();
            if self.scheme.last_step().is_some_and(|last| last < SLIVER * step) {
                self.scheme.restart(evolution, algebra, step)?;
            }
            let (trial, outcome) = self.scheme.attempt(evolution, algebra, step, time)?;
            self.iterations += outcome.residuals.len() - 1;
            self.outcome = outcome;
            if self.outcome.ending != Ending::Converged {
                failures += 1;
                if failures == MOST_FAILURES || step <= shortest || self.local_tolerance.is_none() {
                    return Err(invalid!("the solve for the step to t = {time} did not converge"));
                }
                (self.next_step, self.rejected_steps) = (step / 4.0, self.rejected_steps + 1);
                continue;
            }
            let error = self.error_of(&trial, algebra, evolution.noise())?;
            require!(!error.is_nan(), "the solution is not finite at t = {time}");
            let is_cut_short = step < SLIVER * self.next_step && error <= 1.0;
            let factor = SAFETY * error.powf(-1.0 / f64::from(trial.order));
            let least = if trial.order < 3 { 1e-3 } else { 0.1 };
            if !is_cut_short {
                self.next_step =
                    (step * factor.clamp(least, MOST_GROWTH)).min(self.longest_step).max(shortest);
            }
            if error > 1.0 && step > 1.01 * shortest {
                self.rejected_steps += 1;
                continue;
            }
            self.steps += 1;
            // No step resolves a jump, and what came before it says nothing of what follows.
            let is_jump = error > 1.0 || step < INSTANT * self.next_step;
            if is_jump {
                self.scheme.jump(trial)
            } else {
                self.scheme.accept(trial, algebra)?
            }
            if self.is_done() || !is_jump && !self.scheme.has_kink(evolution, algebra, step)? {
                return Ok(());
            }
            if self.local_tolerance.is_some() && !is_cut_short {
                self.next_step = self.longest_step.min(FIRST_STEP * self.end());
            }
            return self.scheme.restart(
                evolution,
                algebra,
                self.next_step.min(self.end() - self.time()),
            );
        }
    }
}
