//! The energy and the residual of the form whose derivative an operator is.

use std::sync::Arc;

use super::integrand::Goal;
use super::term::Term;
use super::workplace::Workplace;
use super::{Coefficient, Operator, PointWork, STATE};
use crate::backend::{Buffer, ElementType};
use crate::error::{Result, invalid};
use crate::space::{Algebra, Array};

/// One term's kernels and their stored data, each built when it is first needed.
#[derive(Default)]
pub(super) struct Evaluations {
    /// Of the coefficients other than the state; `None` once they have been swapped.
    pub version: Option<u64>,
    energy: Option<PointWork>,
    residual: Option<PointWork>,
}

impl Operator {
    pub fn is_nonlinear(&self) -> bool {
        self.definition.form.nonlinear().is_some()
    }

    pub fn has_energy(&self) -> bool {
        self.definition.form.nonlinear().is_some_and(|form| form.has_energy())
    }

    /// Has `work` run with an array of doubles as the state, and then puts the old state back.
    pub fn with_state<T>(
        &mut self,
        state: &Arc<Array>,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut coefficients = self.definition.coefficients.clone();
        let field = Coefficient::field(self.setup().layout.components, state.clone());
        coefficients.0.insert(STATE.into(), field);
        let previous = self.swap_coefficients(0, coefficients);
        let outcome = work(self);
        self.swap_coefficients(0, previous);
        outcome
    }

    /// Writes the energy of `u` to a buffer of one double.
    pub fn energy(&mut self, algebra: &Algebra, u: &Buffer, result: &Buffer) -> Result<()> {
        self.energy_of_terms(self.terms.len(), algebra, u, result)
    }

    fn energy_of_terms(
        &mut self,
        count: usize,
        algebra: &Algebra,
        u: &Buffer,
        result: &Buffer,
    ) -> Result<()> {
        self.prepare_to_evaluate(u)?;
        self.terms[0].evaluation(Goal::Integrals)?.run_at(algebra, Some(u), result, true)?;
        for term in self.terms.iter_mut().take(count).skip(1) {
            let share = algebra.queue.zeros(1, ElementType::F64)?;
            term.evaluation(Goal::Integrals)?.run_at(algebra, Some(u), &share, true)?;
            algebra.combine(&[(1.0, result), (1.0, &share)], 0.0, result)?;
        }
        Ok(())
    }

    /// That of its own form on the cells, with no added term.
    pub fn cell_energy(&mut self, algebra: &Algebra, u: &Buffer, result: &Buffer) -> Result<()> {
        self.energy_of_terms(self.cell_terms().len(), algebra, u, result)
    }

    /// `y = R(u)` in double precision, with no constraints.
    pub fn residual(&mut self, algebra: &Algebra, u: &Buffer, y: &Buffer) -> Result<()> {
        self.prepare_to_evaluate(u)?;
        for (k, term) in self.terms.iter_mut().enumerate() {
            term.evaluation(Goal::Load)?.run_at(algebra, Some(u), y, k == 0)?;
        }
        Ok(())
    }

    /// Starts to compile the kernels of the residual, and of any energy.
    pub fn expect_evaluations(&mut self) -> Result<()> {
        let has_energy = self.has_energy();
        for term in &mut self.terms {
            term.evaluation(Goal::Load)?;
            if has_energy {
                term.evaluation(Goal::Integrals)?;
            }
        }
        Ok(())
    }

    fn prepare_to_evaluate(&mut self, u: &Buffer) -> Result<()> {
        self.follow_nodes()?;
        self.setup().check_vector("the input", u, Some(ElementType::F64))
    }
}

impl Term {
    pub(super) fn evaluation(&mut self, goal: Goal) -> Result<&mut PointWork> {
        let form = self.form.nonlinear();
        let form = form.ok_or_else(|| invalid!("the operator is linear; apply it instead"))?;
        let coefficients = self.coefficients.without_state();
        let Evaluations { version, energy, residual } = &mut self.evaluations;
        if version.take() != Some(coefficients.version()) {
            energy.iter_mut().chain(&mut *residual).for_each(|work| work.rebind(&coefficients));
        }
        *version = Some(coefficients.version());
        let unbuilt = match if goal == Goal::Load { residual } else { energy } {
            Some(work) => return Ok(work),
            unbuilt => unbuilt,
        };
        let place = Workplace { precision: ElementType::F64, ..self.job.place.clone() };
        let components = place.setup.layout.components;
        let work = PointWork::new(vec![place], &coefficients, goal, |scope| {
            if goal == Goal::Load {
                return form.residual(scope, components);
            }
            let measure = scope.graph.leaf(crate::form::Leaf::Measure);
            Ok(vec![scope.graph.mul(form.density(scope, components)?, measure)])
        })?;
        Ok(unbuilt.insert(work.compiling()?))
    }
}
