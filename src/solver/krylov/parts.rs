//! What a Krylov method works with. Residuals are zero in the constrained rows.

use std::cell::Cell;

use crate::backend::{Buffer, ElementType};
use crate::error::Result;
use crate::solver::interface::{LinearOperator, Preconditioner};
use crate::space::Algebra;

pub struct Parts<'a> {
    pub operator: &'a dyn LinearOperator,
    pub preconditioners: &'a Preconditioners<'a>,
    pub algebra: &'a Algebra,
}

impl Parts<'_> {
    pub fn zeros_like(&self, vector: &Buffer) -> Result<Buffer> {
        self.algebra.queue.zeros(vector.length(), ElementType::F64)
    }
}

/// One solve's preconditioner, and any to turn to if that does not serve.
pub struct Preconditioners<'a> {
    all: &'a [Box<dyn Preconditioner>],
    chosen: Cell<usize>,
    earlier_applies: usize,
}

fn fine_applies(all: &[Box<dyn Preconditioner>]) -> usize {
    all.iter().map(|preconditioner| preconditioner.fine_applies()).sum()
}

impl<'a> Preconditioners<'a> {
    pub fn new(all: &'a [Box<dyn Preconditioner>]) -> Self {
        all.iter().for_each(|preconditioner| preconditioner.work_harder(false));
        Self { all, chosen: Cell::new(0), earlier_applies: fine_applies(all) }
    }

    pub fn chosen(&self) -> &'a dyn Preconditioner {
        &*self.all[self.chosen.get()]
    }

    /// Turns to the next, if there is another.
    pub fn switch(&self) -> bool {
        self.chosen.set((self.chosen.get() + 1) % self.all.len());
        self.all.len() > 1
    }

    /// In this solve.
    pub fn fine_applies(&self) -> usize {
        fine_applies(self.all) - self.earlier_applies
    }
}
