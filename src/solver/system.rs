//! What a Krylov method works with. Residuals are zero in the constrained rows.

use std::cell::Cell;

use super::free_motions::FreeMotions;
use super::preconditioner::Preconditioner;
use crate::backend::{Buffer, ElementType};
use crate::error::Result;
use crate::operator::{Algebra, BoundOperator, ConstraintAction, Update};

pub struct System<'a> {
    pub operator: BoundOperator<'a>,
    pub algebra: &'a Algebra,
    pub motions: &'a FreeMotions,
    /// The first, and any to turn to if that does not serve.
    preconditioners: &'a [Preconditioner],
    chosen: Cell<usize>,
    applies: Cell<usize>,
    earlier_cycle_applies: usize,
}

fn cycle_applies(preconditioners: &[Preconditioner]) -> usize {
    preconditioners.iter().map(Preconditioner::fine_applies).sum()
}

impl<'a> System<'a> {
    pub fn new(
        operator: &BoundOperator<'a>,
        preconditioners: &'a [Preconditioner],
        motions: &'a FreeMotions,
        algebra: &'a Algebra,
    ) -> Self {
        Self {
            operator: operator.clone(),
            earlier_cycle_applies: cycle_applies(preconditioners),
            chosen: Cell::new(0),
            applies: Cell::new(0),
            algebra,
            motions,
            preconditioners,
        }
    }

    pub fn vector(&self) -> Result<Buffer> {
        let length = self.operator.operator.setup().layout.n_entries();
        self.algebra.queue.zeros(length, ElementType::F64)
    }

    pub fn preconditioner(&self) -> &'a Preconditioner {
        &self.preconditioners[self.chosen.get()]
    }

    /// Turns to the other preconditioner, if there is one.
    pub fn switch_preconditioner(&self) -> bool {
        self.chosen.set((self.chosen.get() + 1) % self.preconditioners.len());
        self.preconditioners.len() > 1
    }

    /// How often the operator has been applied at its full degree.
    pub fn fine_applies(&self) -> usize {
        self.applies.get() + cycle_applies(self.preconditioners) - self.earlier_cycle_applies
    }

    fn update(&self, x: &Buffer, y: &Buffer, update: Update) -> Result<()> {
        let setup = self.operator.operator.setup();
        self.applies.set(self.applies.get() + 1);
        self.operator.update_free(x, y, update)?;
        if setup.has_ties() { Ok(()) } else { setup.constrain(ConstraintAction::Zero, y) }
    }

    /// `r -= A x`, for the operator as it is.
    pub fn subtract_product(&self, x: &Buffer, r: &Buffer) -> Result<()> {
        self.update(x, r, Update { scale: -1.0, keep: 1.0, transpose: false })
    }

    /// Takes out of a residual what rounding has put along motions that would disturb the method.
    pub fn purge(&self, r: &Buffer) -> Result<()> {
        if !self.motions.disturb_iterations() {
            return Ok(());
        }
        self.motions.remove_from_load(self.algebra, r)
    }

    /// `y = A x`. Motions that would disturb the method are taken out of both x and y.
    pub fn apply(&self, x: &Buffer, y: &Buffer) -> Result<()> {
        if !self.motions.disturb_iterations() {
            return self.update(x, y, Update::OVERWRITE);
        }
        self.motions.remove_from_solution(self.algebra, x)?;
        self.update(x, y, Update::OVERWRITE)?;
        self.motions.remove_from_load(self.algebra, y)
    }
}
