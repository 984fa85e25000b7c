//! The weight of a term that stiffens a mesh's Hessian, as in the method of Levenberg and Marquardt.
//! It keeps steps from crushing cells while the mesh is far from its best, and then fades.

use super::newton::{Direction, Newton};
use crate::error::Result;
use crate::operator::{Coefficients, DAMPING};

const FACTOR: f64 = 3.0;

pub struct Damping(pub f64);

impl Damping {
    pub fn has_faded(&self) -> bool {
        self.0 <= 1e-4
    }

    pub fn direction(&self, newton: &mut Newton) -> Result<Direction> {
        newton.operator.set_coefficients(Coefficients::parameter(DAMPING, self.0))?;
        newton.direction(0.0)
    }

    /// Follows a step of some length, where Newton's own is one. Tells whether it went well.
    pub fn adapt(&mut self, newton: &Newton, length: Option<f64>) -> bool {
        let went_well = !newton.is_indefinite && length.is_some_and(|length| length >= 1.0);
        self.0 = if went_well { self.0 / FACTOR } else { (FACTOR * self.0).clamp(1e-3, 10.0) };
        went_well
    }
}
