//! The constants and rigid motions of each body that cost an operator no energy, or next to none.
//!
//! A *null* motion is left out of the solution, and a load may not push along it. A *soft* one, as
//! of a body on very weak springs, is beyond what single precision or a Krylov method resolves, so
//! it is solved for apart and deflated from the iterations (Nicolaides, 1987).

use std::sync::Arc;

use crate::backend::{Buffer, ElementType};
use crate::error::Result;
use crate::space::{Algebra, Bodies};

/// What one body has in a [`Mode`].
#[derive(Clone, Debug, PartialEq)]
pub enum Freedom {
    Held,
    /// With the share of each of the rigid motions.
    Null(Vec<f64>),
    Soft {
        energy: f64,
    },
}

/// One motion of each body. On each, `shape . dual` is 1 within a mode and 0 between two.
pub struct Mode {
    pub shape: Buffer,
    /// A multiple of the mass matrix times a null shape, or of the operator times a soft one.
    pub dual: Buffer,
    pub freedoms: Vec<Freedom>,
}

#[derive(Default)]
pub struct FreeMotions {
    /// Absent where there are no modes.
    pub(super) bodies: Option<Arc<Bodies>>,
    pub(super) modes: Vec<Mode>,
    /// Iterations would stray into a mode unless it is removed from each of their products.
    pub disturbing: bool,
}

impl FreeMotions {
    fn freedoms(&self) -> impl Iterator<Item = &Freedom> {
        self.modes.iter().flat_map(|mode| &mode.freedoms)
    }

    pub fn null_dimension(&self) -> usize {
        self.freedoms().filter(|freedom| matches!(freedom, Freedom::Null(_))).count()
    }

    pub fn has_soft(&self) -> bool {
        self.freedoms().any(|freedom| matches!(freedom, Freedom::Soft { .. }))
    }

    pub fn disturb_iterations(&self) -> bool {
        self.disturbing
    }

    /// Each mode, with the bodies that it lies on.
    pub fn each(&self) -> impl Iterator<Item = (&Bodies, &Mode)> {
        self.bodies.iter().flat_map(|bodies| self.modes.iter().map(|mode| (&**bodies, mode)))
    }

    pub fn remove_from_solution(&self, algebra: &Algebra, x: &Buffer) -> Result<()> {
        self.each().try_for_each(|(on, mode)| on.take_out(algebra, &mode.shape, &mode.dual, x))
    }

    pub fn remove_from_load(&self, algebra: &Algebra, b: &Buffer) -> Result<()> {
        self.each().try_for_each(|(on, mode)| on.take_out(algebra, &mode.dual, &mode.shape, b))
    }

    pub fn remove_null_from_solution(&self, algebra: &Algebra, x: &Buffer) -> Result<()> {
        self.each().try_for_each(|(bodies, mode)| {
            let shares = mode.null_only(bodies.dots(algebra, &mode.dual, x)?, -1.0);
            bodies.add(algebra, &shares, &mode.shape, x)
        })
    }

    pub fn remove_null_from_load(&self, algebra: &Algebra, b: &Buffer) -> Result<()> {
        self.each().try_for_each(|(bodies, mode)| {
            let works = mode.null_only(bodies.dots(algebra, &mode.shape, b)?, -1.0);
            bodies.add(algebra, &works, &mode.dual, b)
        })
    }

    /// The soft motions that answer r, if there are any. Leaves in r what remains.
    pub fn solve_soft(&self, algebra: &Algebra, r: &Buffer) -> Result<Option<Buffer>> {
        if !self.has_soft() {
            return Ok(None);
        }
        let x = algebra.queue.zeros(r.length(), ElementType::F64)?;
        for (bodies, mode) in self.each() {
            let amount = |(work, freedom): (f64, &Freedom)| match freedom {
                Freedom::Soft { energy } => work / energy,
                _ => 0.0,
            };
            let works = bodies.dots(algebra, &mode.shape, r)?;
            let amounts: Vec<_> = works.into_iter().zip(&mode.freedoms).map(amount).collect();
            bodies.add(algebra, &amounts, &mode.shape, &x)?;
        }
        self.remove_from_load(algebra, r).map(|()| Some(x))
    }
}

impl Mode {
    /// The values times `factor` for the bodies on which this mode is null, and zero for the rest.
    pub fn null_only(&self, values: Vec<f64>, factor: f64) -> Vec<f64> {
        let keep = |(value, freedom): (f64, &Freedom)| match freedom {
            Freedom::Null(_) => factor * value,
            _ => 0.0,
        };
        values.into_iter().zip(&self.freedoms).map(keep).collect()
    }
}
