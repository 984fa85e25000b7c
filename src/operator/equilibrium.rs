//! Where the forces or the heat of a solution come from, and where they go.

use super::integrand::Goal;
use super::load::LoadPart;
use super::{Operator, PreparedLoad, SupportForce, Update};
use crate::backend::{Buffer, ElementType};
use crate::error::Result;
use crate::space::{Algebra, ConstraintAction, Noise};

/// Each is about ten million times the error that it stands for: a solve's, and rounding.
const HELD_SHARE: f64 = 1e-3;
const NOISE_SHARE: f64 = 1e-8;

/// Each list of numbers has a total for each component.
pub struct Equilibrium {
    pub supports: Vec<SupportForce>,
    /// The load over the cells.
    pub body: Vec<f64>,
    /// By the load's boundary terms, and by its totals.
    pub face_loads: Vec<Vec<f64>>,
    pub totals: Vec<Vec<f64>>,
    /// What each of the operator's boundary terms takes out.
    pub resistances: Vec<Vec<f64>>,
    /// What the cells take, as by a mass.
    pub absorbed: Vec<f64>,
    /// The norms of the load and of the inner forces, and enough more to stand above the errors of a
    /// solution that only moves the body or is at rest.
    pub force_scale: f64,
}

/// Tells what a growing vector has gained since it was last looked at.
struct Gains<'a> {
    algebra: &'a Algebra,
    before: Vec<f64>,
}

impl Gains<'_> {
    fn add(&mut self, vector: &Buffer, factor: f64, to: &mut [f64]) -> Result<()> {
        let sums = self.algebra.queue.zeros(to.len(), ElementType::F64)?;
        self.algebra.sum_blocks(vector, &sums)?;
        let now = self.algebra.queue.download::<f64>(&sums)?;
        (0..to.len()).for_each(|c| to[c] += factor * (now[c] - self.before[c]));
        self.before = now;
        Ok(())
    }
}

impl Operator {
    /// `A u` or `R(u)` with no constraints. `after` is shown the sum so far, and which boundary
    /// term has just been added, if it was one.
    pub(super) fn term_forces(
        &mut self,
        algebra: &Algebra,
        u: &Buffer,
        mut after: impl FnMut(Option<usize>, &Buffer) -> Result<()>,
    ) -> Result<Buffer> {
        let forces = algebra.queue.zeros(u.length(), ElementType::F64)?;
        if self.is_nonlinear() {
            self.follow_nodes()?;
            for term in &mut self.terms {
                term.evaluation(Goal::Load)?.run_at(algebra, Some(u), &forces, false)?;
                after(term.boundary, &forces)?;
            }
        } else {
            for bound in &self.bind()?.terms {
                bound.apply(u, &forces, Update { keep: 1.0, ..Update::OVERWRITE })?;
                after(bound.term.boundary, &forces)?;
            }
        }
        Ok(forces)
    }

    /// The norm of the forces of a little of the held values and a little noise; or zero, if a
    /// nonlinear form has no value there.
    fn force_of_errors(&mut self, algebra: &Algebra, u: &Buffer) -> Result<f64> {
        let [held, noise] = [(); 2].map(|()| algebra.queue.zeros(u.length(), ElementType::F64));
        let (held, noise) = (held?, noise?);
        self.setup().constrain(ConstraintAction::Distribute, &held)?;
        algebra.queue.for_each(u.length(), &Noise { values: noise.reals(), first: 0 })?;
        let typical = algebra.norm_now(u)? / (u.length() as f64).sqrt();
        algebra.combine(&[(HELD_SHARE, &held), (NOISE_SHARE * typical, &noise)], 0.0, &held)?;
        let size = algebra.norm_now(&self.term_forces(algebra, &held, |_, _| Ok(()))?)?;
        Ok(if size.is_finite() { size } else { 0.0 })
    }

    /// Under `share` times the load, with any `inertia` beside the operator's own forces. The
    /// components must not be interleaved.
    pub fn equilibrium(
        &mut self,
        algebra: &Algebra,
        u: &Buffer,
        (load, share): (&mut PreparedLoad, f64),
        inertia: Option<&Buffer>,
    ) -> Result<Equilibrium> {
        let zeros = vec![0.0; self.setup().layout.components];
        let mut found = Equilibrium {
            supports: Vec::new(),
            body: zeros.clone(),
            face_loads: vec![zeros.clone(); load.load.boundary.len()],
            totals: vec![zeros.clone(); load.load.totals.len()],
            resistances: vec![zeros.clone(); self.definition.boundary.len()],
            absorbed: zeros.clone(),
            force_scale: 0.0,
        };
        let mut gains = Gains { algebra, before: zeros.clone() };
        let forces = load.assemble_watched(algebra, |part, sum| match *part {
            LoadPart::Faces(k, _) => gains.add(sum, share, &mut found.face_loads[k]),
            LoadPart::Total(k, _) => gains.add(sum, share, &mut found.totals[k]),
            LoadPart::Given(_) | LoadPart::Cells(_) => gains.add(sum, share, &mut found.body),
        })?;
        found.force_scale = share * algebra.norm_now(&forces)?;
        found.force_scale += self.force_of_errors(algebra, u)?;
        let mut gains = Gains { algebra, before: zeros };
        let imbalance = self.term_forces(algebra, u, |boundary, sum| {
            gains.add(sum, 1.0, boundary.map_or(&mut found.absorbed, |k| &mut found.resistances[k]))
        })?;
        found.force_scale += algebra.norm_now(&imbalance)?;
        if let Some(inertia) = inertia {
            algebra.combine(&[(1.0, &imbalance), (1.0, inertia)], 0.0, &imbalance)?;
            gains.add(&imbalance, 1.0, &mut found.absorbed)?;
        }
        algebra.combine(&[(1.0, &imbalance), (-share, &forces)], 0.0, &imbalance)?;
        found.supports = self.support_forces(algebra, u, &load.load, &imbalance)?;
        Ok(found)
    }
}
