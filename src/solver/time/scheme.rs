//! BDF2 for equations of first order. For those of second order, the generalised-alpha method in
//! the form that is in equilibrium at the end of each step (Arnold and Bruls, 2007).

use std::sync::Arc;

use super::SecondOrder;
use super::evolution::{Evolution, StepEquation};
use crate::backend::{Buffer, ElementType};
use crate::error::Result;
use crate::solver::problem::Outcome;
use crate::space::Algebra;

/// The share of a step over which a held value's velocity is taken.
const MOMENT: f64 = 1e-3;
/// A miss of that velocity is a kink if it is so many times any before, and this share of it.
const KINK: f64 = 10.0;
const LEAST_KINK: f64 = 0.03;
/// A difference of two states has about this share of them as its error.
const ROUNDING: f64 = 1e-13;

/// What is left after one step of a vibration far too quick for it.
const RHO: f64 = 0.9;
const ALPHA_M: f64 = (2.0 * RHO - 1.0) / (RHO + 1.0);
const ALPHA_F: f64 = RHO / (RHO + 1.0);
const GAMMA: f64 = 0.5 + ALPHA_F - ALPHA_M;
const BETA: f64 = 0.25 * (GAMMA + 0.5) * (GAMMA + 0.5);

fn sum(algebra: &Algebra, terms: &[(f64, &Buffer)]) -> Result<Buffer> {
    let sum = algebra.queue.zeros(terms[0].1.length(), ElementType::F64)?;
    algebra.combine(terms, 0.0, &sum).map(|()| sum)
}

/// `rate (u - past)`, for the `u` at a step's end.
struct Slope {
    rate: f64,
    past: Buffer,
}

impl Slope {
    fn at(&self, algebra: &Algebra, u: &Buffer) -> Result<Buffer> {
        sum(algebra, &[(self.rate, u), (-self.rate, &self.past)])
    }
}

struct Movement {
    rayleigh: [f64; 2],
    velocity: Arc<Buffer>,
    /// The true one, and the scheme's own, which lags. Unknown at a start.
    accelerations: Option<[Buffer; 2]>,
    /// Since the last start: the most by which a step has missed the velocity of what is held.
    largest_miss: f64,
}

pub struct Scheme {
    /// Up to three times with their states, the latest first.
    states: Vec<(f64, Arc<Buffer>)>,
    last_step: Option<f64>,
    movement: Option<Movement>,
}

pub struct Trial {
    pub time: f64,
    pub u: Buffer,
    pub guess: Buffer,
    /// The power of the step by which `u` differs from the guess.
    pub order: u8,
    /// The share of that difference that is the step's error.
    pub error_share: f64,
    step: f64,
    /// The velocity, and the two accelerations.
    slopes: Option<[Slope; 3]>,
}

impl Movement {
    fn slopes(
        &self,
        algebra: &Algebra,
        u: &Buffer,
        h: f64,
        last_step: Option<f64>,
    ) -> Result<[Slope; 3]> {
        let v = &*self.velocity;
        let slope =
            |rate, terms: &[(f64, &Buffer)]| sum(algebra, terms).map(|past| Slope { rate, past });
        let Some(([exact, lagging], last_step)) = self.accelerations.as_ref().zip(last_step) else {
            // A first step takes the acceleration to be that of its end throughout.
            let constant = || slope(2.0 / (h * h), &[(1.0, u), (h, v)]);
            return Ok([slope(2.0 / h, &[(1.0, u), (0.5 * h, v)])?, constant()?, constant()?]);
        };
        // The lag is in proportion to the step.
        let growth = (h / last_step).min(super::MOST_GROWTH);
        let a = &sum(algebra, &[(1.0 - growth, exact), (growth, lagging)])?;
        let own = slope(1.0 / (BETA * h * h), &[(1.0, u), (h, v), ((0.5 - BETA) * h * h, a)])?;
        let rate = GAMMA * h * own.rate;
        let velocity =
            slope(rate, &[(1.0, &own.past), (-1.0 / rate, v), ((GAMMA - 1.0) * h / rate, a)])?;
        let scale = 1.0 / ((1.0 - ALPHA_M) * own.rate);
        let terms = [(1.0, &own.past), (-ALPHA_M * scale, a), (ALPHA_F * scale, exact)];
        Ok([velocity, slope(1.0 / (scale * (1.0 - ALPHA_F)), &terms)?, own])
    }

    fn equation(
        &self,
        algebra: &Algebra,
        [velocity, acceleration, _]: &[Slope; 3],
        time: f64,
    ) -> Result<StepEquation> {
        let [of_mass, of_stiffness] = self.rayleigh.map(|factor| factor * velocity.rate);
        let rate = acceleration.rate + of_mass;
        let past = sum(
            algebra,
            &[(acceleration.rate / rate, &acceleration.past), (of_mass / rate, &velocity.past)],
        )?;
        let viscous =
            (of_stiffness > 0.0).then(|| algebra.queue.duplicate(&velocity.past)).transpose()?;
        Ok(StepEquation {
            time,
            rate,
            past: past.into(),
            viscosity: viscous.map(|past| (of_stiffness, past)),
        })
    }
}

impl Scheme {
    pub fn new(u: Arc<Buffer>, second_order: Option<SecondOrder>) -> Self {
        let moving = |SecondOrder { velocity, rayleigh }| Movement {
            rayleigh,
            velocity: velocity.into(),
            accelerations: None,
            largest_miss: 0.0,
        };
        Self { states: vec![(0.0, u)], last_step: None, movement: second_order.map(moving) }
    }

    pub fn time(&self) -> f64 {
        self.states[0].0
    }

    pub fn u(&self) -> &Arc<Buffer> {
        &self.states[0].1
    }

    pub fn velocity(&self) -> Option<&Arc<Buffer>> {
        self.movement.as_ref().map(|movement| &movement.velocity)
    }

    pub fn last_step(&self) -> Option<f64> {
        self.last_step
    }

    /// The velocity, with what is held moving as its values do over a small part of `step`.
    fn held_velocity(
        &self,
        velocity: &Buffer,
        evolution: &dyn Evolution,
        algebra: &Algebra,
        step: f64,
    ) -> Result<Buffer> {
        let (moment, u) = (MOMENT * step, self.u());
        let soon = sum(algebra, &[(1.0, u), (moment, velocity)])?;
        evolution.hold(self.time() + moment, &soon)?;
        sum(algebra, &[(1.0 / moment, &soon), (-1.0 / moment, u)])
    }

    /// Forgets all but the present state, before a step of about this length.
    pub fn restart(
        &mut self,
        evolution: &dyn Evolution,
        algebra: &Algebra,
        step: f64,
    ) -> Result<()> {
        self.states.truncate(1);
        self.last_step = None;
        let velocity = self
            .velocity()
            .map(|velocity| self.held_velocity(velocity, evolution, algebra, step))
            .transpose()?;
        if let Some((movement, velocity)) = self.movement.as_mut().zip(velocity) {
            (movement.velocity, movement.accelerations, movement.largest_miss) =
                (velocity.into(), None, 0.0);
        }
        Ok(())
    }

    /// Whether a support has just changed its speed at once. That would leave the scheme's own
    /// velocity there ringing for many steps, and the reactions with it.
    pub fn has_kink(
        &mut self,
        evolution: &dyn Evolution,
        algebra: &Algebra,
        step: f64,
    ) -> Result<bool> {
        let Some(own) = self.velocity().filter(|_| evolution.excitation().moves_supports()) else {
            return Ok(false);
        };
        let miss = sum(
            algebra,
            &[(1.0, &self.held_velocity(own, evolution, algebra, step)?), (-1.0, own)],
        )?;
        let at_rest = algebra.queue.zeros(own.length(), ElementType::F64)?;
        let speed = self.held_velocity(&at_rest, evolution, algebra, step)?;
        let [miss, speed, size] = algebra.lengths_now([&miss, &speed, self.u()])?;
        let largest = &mut self.movement.as_mut().expect("it has a velocity").largest_miss;
        let is_sudden = miss > KINK * std::mem::replace(largest, largest.max(miss));
        Ok(is_sudden && miss > (LEAST_KINK * speed).max(ROUNDING * size / (MOMENT * step)))
    }

    /// Takes a step so short that only `u` can have changed.
    pub fn jump(&mut self, trial: Trial) {
        self.states = vec![(trial.time, trial.u.into())];
    }

    /// The polynomial through the states, `h` after the last.
    fn extrapolated(&self, algebra: &Algebra, h: f64) -> Result<Buffer> {
        let ages: Vec<_> = self.states.iter().map(|(time, _)| self.time() - time + h).collect();
        let weight = |k: usize| {
            let others = (0..ages.len()).filter(|&other| other != k);
            others.map(|other| ages[other] / (ages[other] - ages[k])).product()
        };
        let mut terms: Vec<_> =
            self.states.iter().enumerate().map(|(k, (_, u))| (weight(k), &**u)).collect();
        terms.extend(self.velocity().filter(|_| ages.len() == 1).map(|velocity| (h, &**velocity)));
        sum(algebra, &terms)
    }

    fn backward_difference(&self, algebra: &Algebra, h: f64, time: f64) -> Result<StepEquation> {
        let (Some((_, before)), Some(last_step)) = (self.states.get(1), self.last_step) else {
            return Ok(StepEquation {
                time,
                rate: 1.0 / h,
                past: self.u().clone(),
                viscosity: None,
            });
        };
        let ratio = h / last_step;
        let lag = ratio * ratio / (1.0 + 2.0 * ratio);
        let past = sum(algebra, &[(1.0 + lag, self.u()), (-lag, before)])?.into();
        Ok(StepEquation {
            time,
            rate: (1.0 + 2.0 * ratio) / ((1.0 + ratio) * h),
            past,
            viscosity: None,
        })
    }

    /// A step of length `h`, which ends at `time` but for rounding.
    pub fn attempt(
        &self,
        evolution: &mut dyn Evolution,
        algebra: &Algebra,
        h: f64,
        time: f64,
    ) -> Result<(Trial, Outcome)> {
        let (equation, slopes) = match &self.movement {
            Some(movement) => {
                let slopes = movement.slopes(algebra, self.u(), h, self.last_step)?;
                (movement.equation(algebra, &slopes, time)?, Some(slopes))
            }
            None => (self.backward_difference(algebra, h, time)?, None),
        };
        let age = |k: usize| self.time() - self.states[k].0 + h;
        let (order, error_share) = match (self.states.len(), &self.movement) {
            (1, None) => (1, 1.0),
            (1 | 2, _) => (2, 1.0),
            (_, None) => (3, 1.0 / (1.0 + equation.rate * age(2))),
            (_, Some(_)) => (3, h * h / (2.0 * age(1) * age(2))),
        };
        let guess = self.extrapolated(algebra, h)?;
        evolution.hold(time, &guess)?;
        let (u, outcome) = evolution.solve(algebra, equation, &guess)?;
        Ok((Trial { time, u, guess, order, error_share, step: h, slopes }, outcome))
    }

    pub fn accept(
        &mut self,
        Trial { time, u, step, slopes, .. }: Trial,
        algebra: &Algebra,
    ) -> Result<()> {
        if let Some((movement, [velocity, exact, lagging])) = self.movement.as_mut().zip(slopes) {
            movement.accelerations = Some([exact.at(algebra, &u)?, lagging.at(algebra, &u)?]);
            movement.velocity = velocity.at(algebra, &u)?.into();
        }
        self.states.truncate(2);
        self.states.insert(0, (time, u.into()));
        self.last_step = Some(step);
        Ok(())
    }
}
