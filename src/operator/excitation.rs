//! A load and held values that may change with time.

use std::sync::Arc;

use super::{HeldRows, Load, PreparedLoad};
use crate::backend::Buffer;
use crate::error::{Result, require};
use crate::form::TIME;
use crate::space::{Algebra, ConstraintAction};

pub struct Excitation {
    pub load: PreparedLoad,
    load_varies: bool,
    /// Absent if the values stay as they are.
    held: Option<HeldRows>,
    forces: Option<Arc<Buffer>>,
}

impl Excitation {
    /// The load's expressions get the time as `t`.
    pub fn new(mut load: Load, load_varies: bool, held: Option<HeldRows>) -> Result<Self> {
        load.coefficients = load.coefficients.with_number(TIME, 0.0);
        Ok(Self { load: load.prepared()?, load_varies, held, forces: None })
    }

    pub fn moves_supports(&self) -> bool {
        self.held.is_some()
    }

    /// Gives the constrained entries of `u` their values at some time.
    pub fn hold_at(&self, time: f64, u: &Buffer) -> Result<()> {
        self.held.iter().try_for_each(|held| held.hold(time, |value| value))?;
        self.load.load.setup.constrain(ConstraintAction::Distribute, u)
    }

    /// With no constraints applied.
    pub fn forces_at(&mut self, algebra: &Algebra, time: f64) -> Result<Arc<Buffer>> {
        if let Some(forces) = self.forces.as_ref().filter(|_| !self.load_varies) {
            return Ok(forces.clone());
        }
        self.load.set_time(time);
        let forces = self.load.assemble(algebra)?;
        require!(algebra.norm_now(&forces)?.is_finite(), "the load is not finite at t = {time}");
        Ok(self.forces.insert(forces.into()).clone())
    }
}
