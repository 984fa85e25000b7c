//! The levels that need no matrix: the same form on set-ups of ever lower degree.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::cycle::{Level, MatrixFree, Transfer, Unknowns};
use super::{inverse_diagonal, not_positive};
use crate::backend::{Buffer, ElementType, MapArgs};
use crate::error::Result;
use crate::operator::{Definition, Interpolation, Operator, Setup};
use crate::space::{Algebra, ConstraintAction, Expected, Recipe};

const SHARES: Recipe = Recipe {
    name: "shares",
    vectors: "count w",
    writes: &["if(w, 1 / count, 0)"],
    ..Recipe::EMPTY
};

pub const EXPECTED: &[Expected] = &[Expected::Recipe(&SHARES, "cc>c")];

/// An operator that is built once, and then only given new coefficients.
#[derive(Default)]
pub struct KeptOperator(OnceLock<Arc<Mutex<Operator>>>);

/// One degree, with what is kept of it from one cycle to the next.
pub struct Degree {
    pub setup: Arc<Setup>,
    operator: KeptOperator,
    /// From the next lower degree, with the number of cells at each of this one's nodes.
    interpolation: OnceLock<(Arc<Mutex<Interpolation>>, Buffer)>,
}

impl KeptOperator {
    /// Up to date with a definition whose forms are always the same.
    pub fn following(
        &self,
        definition: Definition,
        setup: &Arc<Setup>,
    ) -> Result<&Arc<Mutex<Operator>>> {
        if let Some(kept) = self.0.get() {
            let mut operator = kept.lock();
            operator.follow_coefficients(&definition)?;
            return operator.bind().map(|_| kept);
        }
        let operator = Operator::new(setup, definition)?;
        Ok(self.0.get_or_init(|| Arc::new(operator.into())))
    }
}

impl Degree {
    pub fn new(setup: Arc<Setup>) -> Arc<Self> {
        Arc::new(Self { setup, operator: KeptOperator::default(), interpolation: OnceLock::new() })
    }

    pub fn level(
        &self,
        definition: &Definition,
        precision: ElementType,
        algebra: &Algebra,
    ) -> Result<Level> {
        let setup = &self.setup;
        let definition = Definition { precision, expects_diagonal: true, ..definition.clone() };
        let operator = self.operator.following(definition, setup)?;
        let weights = algebra.queue.zeros(setup.layout.n_entries(), precision)?;
        operator.lock().bound().diagonal(&weights)?;
        setup.constrain(ConstraintAction::Zero, &weights)?;
        if !inverse_diagonal(&weights, &weights, algebra)? {
            return Err(not_positive());
        }
        let unknowns = Unknowns::new(setup.layout, Some(setup.clone()), precision, algebra)?;
        Level::new(MatrixFree(operator.clone()), unknowns, weights, algebra)
    }

    pub fn interpolate_from(&self, coarse: &Self, precision: ElementType) -> Result<()> {
        if self.interpolation.get().is_none() {
            let counts = self.setup.queue.zeros(self.setup.layout.n_entries(), precision)?;
            let interpolation = Interpolation::new(&self.setup, &coarse.setup, &counts)?;
            self.interpolation.get_or_init(|| (Arc::new(interpolation.into()), counts));
        }
        Ok(())
    }

    /// After [`Self::interpolate_from`], for this degree's level.
    pub fn transfer(&self, level: &Level, algebra: &Algebra) -> Result<Transfer> {
        let (interpolation, counts) = self.interpolation.get().expect("it has been built");
        let shares = algebra.queue.zeros(counts.length(), counts.element())?;
        algebra.run(&SHARES, MapArgs::new(&[counts, &level.weights], &[&shares]))?;
        Ok(Transfer::Degree { interpolation: interpolation.clone(), shares })
    }
}
