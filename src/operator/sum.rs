//! Operators that are sums of multiples of others, and follow their coefficients.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Coefficients, Definition, Operator, Setup};
use crate::error::{Result, invalid, require};

/// The most forms that a sum may have, counting those of any sums in it.
const MAX_SUMMANDS: usize = 16;

/// An operator's present coefficients, for the sums that it is a part of. It keeps no device data.
pub(super) struct Published {
    /// Grows with each update.
    pub revision: u64,
    pub coefficients: Coefficients,
}

#[derive(Clone)]
pub(super) struct Source {
    pub published: Arc<Mutex<Published>>,
    /// The revision that has been taken up.
    pub seen: u64,
}

impl Source {
    pub fn new(coefficients: Coefficients) -> Self {
        Self { published: Arc::new(Mutex::new(Published { revision: 0, coefficients })), seen: 0 }
    }

    pub fn publish(&mut self, coefficients: Coefficients) {
        self.seen += 1;
        *self.published.lock() = Published { revision: self.seen, coefficients };
    }

    pub fn has_news(&self) -> bool {
        self.published.lock().revision != self.seen
    }
}

impl Operator {
    /// `C^T (sum of factor A) C` in the free rows. Like any operator, the identity in the others.
    pub fn sum(setup: &Arc<Setup>, summands: &[(f64, &Mutex<Self>)]) -> Result<Self> {
        let (_, first) = summands.first().ok_or_else(|| invalid!("give at least one operator"))?;
        let precision = first.lock().precision();
        let mut parts = Vec::new();
        let mut sources = Vec::new();
        for (k, (factor, operator)) in summands.iter().enumerate() {
            let operator = operator.lock();
            require!(!operator.is_nonlinear(), "operator {k} is nonlinear; add the forms instead");
            require!(
                Arc::ptr_eq(operator.setup(), setup) && operator.precision() == precision,
                "operator {k} must be on the sum's set-up, and have the precision of the first"
            );
            for part in operator.definition.parts() {
                let factor = factor * part.factor;
                require!(factor.is_finite(), "the factor of operator {k} must be finite");
                parts.push(Definition { factor, added: Vec::new(), ..part.clone() });
            }
            sources.extend(operator.sources.iter().cloned());
            require!(parts.len() <= MAX_SUMMANDS, "a sum may have {MAX_SUMMANDS} operators in all");
        }
        let added = parts.split_off(1);
        let mut sum = Self::new(setup, Definition { added, ..parts.remove(0) })?;
        sum.sources = sources;
        sum.is_sum = true;
        sum.bind()?;
        Ok(sum)
    }

    /// Takes up the updates of the operators that this is a sum of.
    pub(super) fn follow_sources(&mut self) -> Result<()> {
        while let Some(part) = self.sources.iter().position(Source::has_news) {
            let published = self.sources[part].published.lock();
            let revision = published.revision;
            let coefficients = published.coefficients.clone();
            drop(published);
            self.replace_coefficients(part, coefficients)?;
            self.sources[part].seen = revision;
        }
        Ok(())
    }
}
