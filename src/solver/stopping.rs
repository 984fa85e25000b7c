//! When a solve has converged.
//!
//! A method works in *passes*, each of which solves for a correction from the true residual. The
//! residual alone cannot judge them. Stiff rows, such as a penalty's, inflate the right-hand side
//! until any residual looks small, and in a slender body rounding keeps a right answer's residual
//! large. So it is also measured against the softest rows, and where rounding holds it up, the size
//! of the last correction decides.

pub const USUAL_TOLERANCE: f64 = 1e-10;
/// With no tolerance given, an error of this share is accepted if rounding hides the residual.
pub const ROUNDING_FLOOR: f64 = 1e-6;
/// Rows may differ by this factor before they count as a contrast. High degrees alone come near it.
const USUAL_CONTRAST: f64 = 100.0;

#[derive(Clone, Copy, Debug)]
pub struct Stopping {
    pub tolerance: Option<f64>,
    pub max_iterations: usize,
}

impl Stopping {
    /// For the residual, relative to the right-hand side.
    pub fn tolerance(self) -> f64 {
        self.tolerance.unwrap_or(USUAL_TOLERANCE)
    }

    /// For a correction, relative to the solution.
    pub fn accuracy(self) -> f64 {
        self.tolerance.unwrap_or(ROUNDING_FLOOR)
    }
}

/// Whether a residual that passes `limit` may still be large for the softest rows, which need
/// `soft_limit`.
pub fn hides_soft_rows(limit: f64, soft_limit: f64) -> bool {
    limit > USUAL_CONTRAST * soft_limit
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Converged,
    IterationLimit,
    /// Neither the true residual nor the corrections fall any more.
    Stagnated,
    /// CG met a direction of negative energy.
    Indefinite,
    /// A value was not finite, or the preconditioner was not positive.
    Breakdown,
}

/// Where a solve stands between two passes, for a right-hand side of norm one.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    /// The true one.
    pub residual: f64,
    pub solution_norm: f64,
    /// The force that would move the softest rows by the solution's size; infinite to trust the
    /// plain residual.
    pub soft_force: f64,
    /// The last correction, relative to the solution.
    pub change: f64,
    /// The method's own residual reached the target.
    pub believed: bool,
    pub failure: Option<Ending>,
    pub iterations: usize,
}

impl Standing {
    pub fn at_start(residual: f64, solution_norm: f64, soft_force: f64) -> Self {
        let change = f64::INFINITY;
        Self {
            residual,
            solution_norm,
            soft_force,
            change,
            believed: false,
            failure: None,
            iterations: 0,
        }
    }
}

pub struct Judge {
    stopping: Stopping,
    /// The largest residual that rounding may excuse.
    most_excused: f64,
    target: f64,
    previous: Option<Standing>,
}

impl Judge {
    pub fn new(stopping: Stopping, most_excused: f64) -> Self {
        Self { stopping, most_excused, target: stopping.tolerance(), previous: None }
    }

    /// The residual that the next pass should reach.
    pub fn target(&self) -> f64 {
        self.target
    }

    /// Lets the next pass count as progress, whatever it brings.
    pub fn start_afresh(&mut self) {
        self.previous = None;
    }

    /// How the solve has ended, or `None` if it should go on.
    pub fn verdict(&mut self, now: Standing) -> Option<Ending> {
        if !now.residual.is_finite() {
            return Some(Ending::Breakdown);
        }
        let tightened = (now.believed || now.residual <= self.target) && self.tighten(now);
        let is_settled = now.believed
            && !tightened
            && now.change <= self.stopping.accuracy()
            && now.residual <= self.most_excused;
        if now.residual <= self.target || is_settled {
            return Some(Ending::Converged);
        }
        let before = std::mem::replace(&mut self.previous, (!tightened).then_some(now));
        let fell_to = |share: f64| before.is_none_or(|was| now.residual < share * was.residual);
        let advanced = if now.believed {
            fell_to(0.7) || before.is_some_and(|was| now.change < 0.5 * was.change)
        } else {
            fell_to(1.0 - 1e-9)
        };
        match now.failure {
            // A steep fall can leave the range of single precision, and a new pass rescales.
            Some(Ending::Breakdown) if before.is_some() && fell_to(1e-6) => None,
            Some(failure) => Some(failure),
            None if now.iterations >= self.stopping.max_iterations => Some(Ending::IterationLimit),
            None => (!advanced && !tightened).then_some(Ending::Stagnated),
        }
    }

    /// Lowers the target to a force that would barely move the softest rows, if it is far above.
    fn tighten(&mut self, now: Standing) -> bool {
        let needed = self.stopping.tolerance() * now.soft_force;
        let is_lax = needed > 0.0 && hides_soft_rows(self.target, needed);
        if is_lax {
            self.target = needed;
        }
        is_lax
    }
}
