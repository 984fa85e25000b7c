//! A mesh-quality energy with its target worked out for one mesh.

use std::sync::Arc;

use super::integrand::Goal;
use super::term::Term;
use super::workplace::Workplace;
use super::{
    Coefficient, Coefficients, Definition, Determinants, Operator, PointWork, STATE, Setup,
};
use crate::backend::{Buffer, ElementType, MapArgs};
use crate::error::{Result, require};
use crate::form::{LinearForm, MeshQuality, Metric, Node, NonlinearForm, Scope, Target};
use crate::space::{Algebra, Array, Recipe};

pub const DAMPING: &str = "_damping";

#[derive(Clone)]
pub enum TargetChoice {
    UnitSize,
    EqualSize,
    InitialSize,
    /// An expression for the cells' width.
    Size(String),
    /// `[cell][point][column][row]`
    Jacobians(Arc<Array>),
}

#[derive(Clone)]
pub struct Objective {
    pub metric: &'static Metric,
    pub gamma: Option<f64>,
    pub t0: f64,
    pub target: TargetChoice,
    pub coefficients: Coefficients,
}

impl Objective {
    /// The form and its coefficients. The set-up's vectors are positions, and sizes that come
    /// from the mesh are those at `positions`.
    pub fn for_mesh(
        &self,
        setup: &Arc<Setup>,
        algebra: &Algebra,
        positions: &Buffer,
    ) -> Result<(MeshQuality, Coefficients)> {
        let (dim, mut coefficients) = (setup.dim(), self.coefficients.clone());
        if let Some(usual) = self.metric.gamma {
            coefficients
                .reserve("gamma", Coefficient::parameter(&[self.gamma.unwrap_or(usual)]))?;
        }
        if self.metric.has_t0() {
            coefficients.reserve("t0", Coefficient::parameter(&[self.t0]))?;
        }
        let (target, coefficient) = match &self.target {
            TargetChoice::UnitSize => (Target::Size("1".into()), None),
            TargetChoice::Size(text) => (Target::Size(text.clone()), None),
            TargetChoice::EqualSize => {
                let mean =
                    Determinants::volume(setup, algebra, positions)? / setup.reference_volume();
                (Target::Volume, Some(Coefficient::parameter(&[mean])))
            }
            TargetChoice::InitialSize => {
                let mut determinants = Determinants::new(setup, algebra)?;
                let least = determinants.least(algebra, positions)?;
                require!(
                    least > 0.0,
                    "det J is as low as {least:.3e}, so it cannot be a target's size"
                );
                (Target::Volume, Some(Coefficient::per_point(&[], Array::new(determinants.values))))
            }
            TargetChoice::Jacobians(array) => {
                (Target::Jacobian, Some(Coefficient::per_point(&[dim, dim], array.clone())))
            }
        };
        coefficient.into_iter().try_for_each(|target| coefficients.reserve("target", target))?;
        Ok((MeshQuality::new(self.metric, target), coefficients))
    }
}

impl Operator {
    /// The Hessian of a mesh-quality energy at the positions in `state`, with the parameter [`DAMPING`].
    pub fn of_mesh(
        setup: &Arc<Setup>,
        form: MeshQuality,
        mut coefficients: Coefficients,
        state: &Arc<Array>,
    ) -> Result<Self> {
        coefficients.reserve(STATE, Coefficient::field(setup.dim(), state.clone()))?;
        coefficients.reserve(DAMPING, Coefficient::parameter(&[0.0]))?;
        let form = MeshQuality { damping: DAMPING.into(), ..form };
        let form = LinearForm::Derivative(NonlinearForm::MeshQuality(form));
        Self::new(setup, Definition { coefficients, ..Definition::new(form) })
    }

    /// Refuses a target whose determinant is not positive at the state, and a t0 that is not below
    /// every t. Returns the sum over the cells of the mean of det W, or zero if there is no target.
    pub fn check_target(&self, algebra: &Algebra) -> Result<f64> {
        const CHECK: Recipe = Recipe {
            name: "not positive",
            vectors: "x",
            sums: &["1 - (x > 0)", "x"],
            ..Recipe::EMPTY
        };
        let Some(NonlinearForm::MeshQuality(quality)) = self.definition.form.nonlinear() else {
            return Ok(0.0);
        };
        let positions = self.definition.coefficients.0[STATE].array().map(|array| array.read());
        let place = |term: &Term| Workplace { precision: ElementType::F64, ..term.place().clone() };
        let places: Vec<_> = self.cell_terms().iter().map(place).collect();
        let (points, coefficients) =
            (self.setup().points_per_cell(), self.definition.coefficients.without_state());
        let check = |places: &[Workplace], value: &dyn Fn(&Scope) -> Result<Node>| {
            let outputs = |scope: &Scope| Ok(vec![value(scope)?]);
            let mut work = PointWork::new(places.to_vec(), &coefficients, Goal::Points, outputs)?;
            let values = algebra.queue.zeros(work.length(), ElementType::F64)?;
            // Where a cell has no point, the value passes and adds nothing.
            if self.setup().shapes().is_mixed() {
                algebra.combine(&[], f64::MIN_POSITIVE, &values)?;
            }
            work.run_at(algebra, positions.as_deref(), &values, true)?;
            algebra.run_now(&CHECK, MapArgs::new(&[&values], &[]))
        };
        let sums = check(&places, &|scope| quality.target_volume(scope))?;
        require!(
            sums[0] == 0.0 && sums[1].is_finite(),
            "the target's size or determinant is not a positive number at {} quadrature points",
            sums[0].max(1.0)
        );
        if quality.metric.has_t0() {
            let beyond = check(&places, &|scope| {
                let parse = |text| scope.with_field(scope.dim, false).parse(text);
                let t = scope
                    .graph
                    .div(parse("det(grad(u))")?.entries[0], quality.target_volume(scope)?);
                Ok(scope.graph.sub(t, parse("t0")?.entries[0]))
            })?[0];
            require!(
                beyond == 0.0,
                "t0 must lie below det T everywhere, and does not at {beyond} quadrature points"
            );
        }
        if !self.setup().shapes().is_mixed() {
            return Ok(sums[1] / points as f64);
        }
        let share = |place: &Workplace| {
            let of_block =
                check(std::slice::from_ref(place), &|scope| quality.target_volume(scope))?;
            Ok(of_block[1] / place.domain.points_per_item() as f64)
        };
        places.iter().map(share).sum()
    }
}
