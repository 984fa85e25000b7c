//! The matrix that an operator of degree one turns to once it has been applied often.
//!
//! A node belongs to some 24 tetrahedra, and a row of 15 entries is read sooner than they are.

use std::cell::Cell;

use super::{BoundOperator, MatrixAssembler, Operator, Update};
use crate::backend::{BlockMatrix, BlockVector, Buffer, ElementType, MatrixArgs};
use crate::error::{Error, Result};

/// Assembly takes about as long as so many applies.
const APPLIES_BEFORE: usize = 64;
/// With fewer, an apply is all latency.
const LEAST_CELLS: usize = 50_000;

#[derive(Default)]
pub(super) struct KeptMatrix {
    /// The operator's, when the count began.
    generation: u64,
    applies: Cell<usize>,
    was_tried: bool,
    /// The sum of the terms, with no constraints.
    matrix: Option<BlockMatrix>,
}

impl KeptMatrix {
    pub fn bytes(&self) -> usize {
        let bytes = |BlockMatrix { pattern, values, .. }: &BlockMatrix| {
            pattern.offsets.bytes() + pattern.columns.bytes() + values.bytes()
        };
        self.matrix.as_ref().map_or(0, bytes)
    }
}

impl Operator {
    /// The matrix rounds differently, so it is only for set-ups whose bits do not repeat anyway.
    pub(super) fn matrix_is_due(&self) -> bool {
        let setup = self.setup();
        !self.kept_matrix.was_tried
            && self.kept_matrix.applies.get() >= APPLIES_BEFORE
            && setup.degree() == 1
            && !setup.shapes().largest().is_hypercube()
            && setup.n_cells() >= LEAST_CELLS
            && self.precision() == ElementType::F64
            && setup.queue.profile().scatters_with_atomics
            && setup.blocks[0].schedule.colours.is_none()
    }

    /// After the terms have been brought up to date.
    pub(super) fn keep_matrix_if_due(&mut self) -> Result<()> {
        if self.kept_matrix.generation != self.generation() {
            self.kept_matrix = KeptMatrix { generation: self.generation(), ..Default::default() };
        }
        if !self.matrix_is_due() {
            return Ok(());
        }
        self.kept_matrix.was_tried = true;
        if self.setup().has_room_for_matrix() {
            let assembler = MatrixAssembler::without_ties(self.setup());
            match assembler.and_then(|assembler| assembler.sum_of_terms(&self.bound())) {
                // The cells serve as before.
                Err(Error::TooLarge(_)) => {}
                matrix => self.kept_matrix.matrix = Some(matrix?),
            }
        }
        Ok(())
    }
}

impl BoundOperator<'_> {
    /// `None` if the terms must do this themselves.
    pub(super) fn multiply(&self, x: &Buffer, y: &Buffer, update: Update) -> Option<Result<()>> {
        let (kept, setup) = (&self.operator.kept_matrix, self.operator.setup());
        kept.applies.set(kept.applies.get() + 1);
        let matrix = kept.matrix.as_ref()?;
        let is_other = kept.generation != self.operator.generation()
            || update.transpose && !self.operator.is_symmetric();
        if is_other {
            return None;
        }
        let [x, y] = [x, y].map(|values| BlockVector { values, layout: setup.layout });
        let (scale, keep) = (update.scale, update.keep != 0.0);
        let product = MatrixArgs { scale, keep, ..MatrixArgs::new(matrix, x, y) };
        Some(setup.queue.sparse().multiply(&product))
    }
}
