//! What a vector was made from, as far as that decides whether it can serve as a load.
//!
//! A product keeps its input's constrained entries in its own constrained rows, and leaves their
//! share out of the other rows. As a load, it then lacks what the held values contribute.

use super::{Algebra, ConstraintAction, Space};
use crate::backend::Buffer;
use crate::error::{Result, require};

#[derive(Clone, Copy, Debug, Default)]
pub struct Lineage {
    /// It is, or is a sum with, a product on a set-up with constraints.
    product: bool,
    /// That set-up held values other than zero.
    pub drops_held_values: bool,
    /// Its constrained rows, which showed what was dropped, have been cleared since.
    rows_cleared: bool,
    /// It is a right-hand side that has the held values' share in it already.
    lifted: bool,
}

impl Lineage {
    pub fn of_product(space: &Space) -> Self {
        Self::claimed(space.has_inhomogeneities())
            .and(Self { product: space.n_constrained() > 0, ..Self::default() })
    }

    pub fn of_right_hand_side(space: &Space) -> Self {
        Self { lifted: space.has_inhomogeneities(), ..Self::default() }
    }

    /// By a client's own account of its values.
    pub fn claimed(drops_held_values: bool) -> Self {
        Self { product: drops_held_values, drops_held_values, ..Self::default() }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            product: self.product || other.product,
            drops_held_values: self.drops_held_values || other.drops_held_values,
            rows_cleared: self.rows_cleared || other.rows_cleared,
            lifted: self.lifted || other.lifted,
        }
    }

    pub fn after(self, action: ConstraintAction) -> Self {
        match action {
            ConstraintAction::Condense | ConstraintAction::Zero => {
                Self { rows_cleared: self.product, ..self }
            }
            // That makes it a state.
            ConstraintAction::Distribute | ConstraintAction::DistributeHomogeneous => {
                Self::default()
            }
        }
    }

    /// Refuses a vector that would give a wrong answer as the load F of `C^T (F - A g)`.
    pub fn check_load(self, space: &Space, algebra: &Algebra, load: &Buffer) -> Result<()> {
        require!(
            !(self.lifted && space.has_inhomogeneities()),
            "the input is a right_hand_side, which has the Dirichlet values' share in it already, \
             and that would count twice. Give the load itself; or solve with homogeneous, and \
             distribute the constraints in the result"
        );
        if !(self.drops_held_values || self.product && space.has_inhomogeneities()) {
            return Ok(());
        }
        let held_rows = algebra.queue.duplicate(load)?;
        space.constrain(ConstraintAction::Zero, &held_rows)?;
        algebra.combine(&[(1.0, load), (-1.0, &held_rows)], 0.0, &held_rows)?;
        require!(
            !self.rows_cleared && algebra.norm_now(&held_rows)? == 0.0,
            "the load is made from a product such as M @ u, which leaves out the Dirichlet and \
             other constrained values of u, and they are not zero. Give u as a coefficient of the \
             load instead, as in Load(\"w\", coefficients={{\"w\": u}}); or set homogeneous to \
             solve for a correction"
        );
        Ok(())
    }
}
