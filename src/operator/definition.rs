//! All that an operator is, apart from its set-up.

use super::{BoundaryTerm, Coefficients};
use crate::backend::ElementType;
use crate::form::LinearForm;

/// `factor` times a form with its boundary terms, plus any others.
#[derive(Clone)]
pub struct Definition {
    pub form: LinearForm,
    pub boundary: Vec<BoundaryTerm>,
    pub coefficients: Coefficients,
    pub precision: ElementType,
    pub factor: f64,
    /// The diagonal's kernel is compiled with the others, and not when it is first needed.
    pub expects_diagonal: bool,
    /// Each has coefficients of its own, nothing added in turn, and takes this one's precision.
    pub added: Vec<Definition>,
}

impl Definition {
    pub fn new(form: LinearForm) -> Self {
        Self {
            form,
            boundary: Vec::new(),
            coefficients: Coefficients::default(),
            precision: ElementType::F64,
            factor: 1.0,
            expects_diagonal: false,
            added: Vec::new(),
        }
    }

    /// This one's own form, and then those added to it.
    pub(super) fn parts(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.added)
    }

    pub(super) fn factors(&self) -> Vec<f64> {
        self.parts().map(|part| part.factor).collect()
    }

    pub(super) fn part_mut(&mut self, index: usize) -> &mut Self {
        if index == 0 { self } else { &mut self.added[index - 1] }
    }

    /// What a smoother can take of it: the sum of the positive parts of its forms.
    pub fn positive_part(self) -> Self {
        Self {
            form: self.form.positive_part(),
            factor: self.factor.abs(),
            added: self.added.into_iter().map(Self::positive_part).collect(),
            ..self
        }
    }

    /// With the values that its coefficients have now, whatever is written to their arrays later.
    pub fn frozen(self) -> Self {
        Self {
            coefficients: self.coefficients.frozen(),
            added: self.added.into_iter().map(Self::frozen).collect(),
            ..self
        }
    }

    pub fn has_point_data(&self) -> bool {
        self.parts().any(|part| part.coefficients.has_point_data())
    }
}
