//! `C^T A C` as Krylov methods see it: without the motions that would disturb them.

use std::cell::Cell;

use super::interface::LinearOperator;
use super::motions::FreeMotions;
use crate::backend::Buffer;
use crate::error::Result;
use crate::operator::{BoundOperator, Update};
use crate::space::{Algebra, ConstraintAction};

pub struct System<'a> {
    pub operator: BoundOperator<'a>,
    pub motions: &'a FreeMotions,
    applies: Cell<usize>,
}

impl<'a> System<'a> {
    pub fn new(operator: &BoundOperator<'a>, motions: &'a FreeMotions) -> Self {
        Self { operator: operator.clone(), motions, applies: Cell::new(0) }
    }

    pub fn applies(&self) -> usize {
        self.applies.get()
    }

    /// `r -= A x`, with no motion left out.
    pub fn subtract_product(&self, x: &Buffer, r: &Buffer) -> Result<()> {
        self.update(x, r, Update { scale: -1.0, keep: 1.0, transpose: false })
    }

    fn update(&self, x: &Buffer, y: &Buffer, update: Update) -> Result<()> {
        let setup = self.operator.operator.setup();
        self.applies.set(self.applies.get() + 1);
        self.operator.update_free(x, y, update)?;
        if setup.has_ties() { Ok(()) } else { setup.constrain(ConstraintAction::Zero, y) }
    }

    fn deflated(&self, algebra: &Algebra, x: &Buffer, y: &Buffer, update: Update) -> Result<()> {
        if self.motions.disturb_iterations() {
            self.motions.remove_from_solution(algebra, x)?;
        }
        self.update(x, y, update)?;
        if self.motions.disturb_iterations() { self.purge(algebra, y) } else { Ok(()) }
    }
}

impl LinearOperator for System<'_> {
    fn add(&self, algebra: &Algebra, x: &Buffer, y: &Buffer, scale: f64) -> Result<()> {
        self.deflated(algebra, x, y, Update { scale, keep: 1.0, transpose: false })
    }

    fn apply(&self, algebra: &Algebra, x: &Buffer, y: &Buffer) -> Result<()> {
        self.deflated(algebra, x, y, Update::OVERWRITE)
    }

    fn purge(&self, algebra: &Algebra, r: &Buffer) -> Result<()> {
        if self.motions.disturb_iterations() {
            return self.motions.remove_from_load(algebra, r);
        }
        self.motions.remove_null_from_load(algebra, r)
    }
}
