//! What one solve is asked, and how it went.

use super::choices::Choices;
use super::krylov::Progress;
use super::stopping::{Ending, Stopping};
use crate::backend::Buffer;
use crate::operator::Load;
use crate::space::ConstraintAction;

/// What one solve is asked.
pub struct Problem<'a> {
    pub load: &'a Load,
    /// A vector of doubles, which the solve may change.
    pub start: Buffer,
    /// Take the constraints' values as zero.
    pub homogeneous: bool,
    pub stopping: Stopping,
    pub progress: Progress<'a>,
}

impl Problem<'_> {
    pub(super) fn distribution(&self) -> ConstraintAction {
        if self.homogeneous {
            ConstraintAction::DistributeHomogeneous
        } else {
            ConstraintAction::Distribute
        }
    }
}

#[derive(Clone)]
pub struct Outcome {
    pub ending: Ending,
    /// From the start and after each iteration. The last is the true one.
    pub residuals: Vec<f64>,
    pub fine_applies: usize,
    pub null_dimension: usize,
    /// The share of the load that was out of balance, and was taken out.
    pub imbalance: f64,
    /// Of the last linear solve.
    pub choices: Choices,
}

impl Outcome {
    /// The last.
    pub fn residual(&self) -> f64 {
        self.residuals[self.residuals.len() - 1]
    }

    pub fn new(ending: Ending, residuals: Vec<f64>, fine_applies: usize) -> Self {
        Self {
            ending,
            residuals,
            fine_applies,
            null_dimension: 0,
            imbalance: 0.0,
            choices: Choices::default(),
        }
    }
}
