//! Operators that leave constants or rigid motions free: their solution is the one of zero mean.

use std::sync::Arc;

use faer::Mat;

use super::modes::{Motion, rigid_motions, weightless_combinations};
use crate::backend::{Buffer, ElementType, MapArgs};
use crate::error::{Result, require};
use crate::form::TestedTerms;
use crate::operator::*;

/// An energy below this share of the diagonal's is zero to rounding.
const NO_ENERGY: f64 = 1e-14;
/// A load may be out of balance by this share, which quadrature errors can explain.
const IMBALANCE: f64 = 1e-3;

const SIZE: Recipe = Recipe {
    name: "mode size",
    vectors: "a b diagonal",
    sums: &["a * b * abs(diagonal)"],
    ..Recipe::EMPTY
};
const BALANCE: Recipe = Recipe {
    name: "balance",
    vectors: "mode b",
    sums: &["mode * b", "abs(b)"],
    maxima: &["abs(mode)"],
    ..Recipe::EMPTY
};

/// Each mode with the mass matrix times it. The modes are orthonormal in that inner product.
#[derive(Default)]
pub struct NullSpace(Vec<(Buffer, Buffer)>);

impl NullSpace {
    pub fn of(operator: &BoundOperator, algebra: &Algebra) -> Result<Self> {
        if !operator.operator.is_symmetric() {
            return Ok(Self(Vec::new()));
        }
        let setup = operator.operator.setup();
        let vector = || algebra.queue.zeros(setup.layout.n_entries(), ElementType::F64);
        let motions = rigid_motions(setup.dim, setup.layout.components);
        let candidates = motions
            .iter()
            .map(|motion| sample(setup, algebra, motion))
            .collect::<Result<Vec<_>>>()?;
        let (diagonal, product, n) = (vector()?, vector()?, motions.len());
        operator.diagonal(&diagonal)?;
        let (mut energy, mut size) = (Mat::zeros(n, n), Mat::zeros(n, n));
        for (i, a) in candidates.iter().enumerate() {
            operator.apply(algebra, a, &product, Update::OVERWRITE)?;
            for (j, b) in candidates.iter().enumerate() {
                energy[(i, j)] = algebra.dot_now(&product, b)?;
                size[(i, j)] = algebra.run_now(&SIZE, MapArgs::new(&[a, b, &diagonal], &[]))?[0];
            }
        }

        let mut found = Self(Vec::new());
        for shares in weightless_combinations(&energy, &size, NO_ENERGY) {
            let (mode, weighted) = (Arc::new(vector()?), vector()?);
            algebra.combine(
                &shares.into_iter().zip(&candidates).collect::<Vec<_>>(),
                0.0,
                &mode,
            )?;
            found.remove_from(algebra, &mode)?;
            setup.constrain(ConstraintAction::DistributeHomogeneous, &mode)?;
            let mass = TestedTerms { value: "u".into(), flux: String::new() };
            Integrand {
                setup,
                coefficients: Coefficients::default(),
                u: Some(mode.clone()),
                rule: None,
            }
            .load(&mass)?
            .run(algebra, &weighted)?;
            setup.constrain(ConstraintAction::Condense, &weighted)?;
            setup.constrain(ConstraintAction::Zero, &mode)?;
            let scale = algebra.dot_now(&mode, &weighted)?.sqrt().recip();
            [&mode, &weighted]
                .into_iter()
                .try_for_each(|vector| algebra.combine(&[(scale, vector)], 0.0, vector))?;
            found.0.push((Arc::into_inner(mode).expect("the load is done"), weighted));
        }
        Ok(found)
    }

    pub fn dimension(&self) -> usize {
        self.0.len()
    }

    /// Takes the small imbalance out of a right-hand side, and refuses a large one.
    pub fn make_compatible(&self, algebra: &Algebra, b: &Buffer) -> Result<()> {
        for (mode, weighted) in &self.0 {
            let sums = algebra.run_now(&BALANCE, MapArgs::new(&[mode, b], &[]))?;
            let (work, scale) = (sums[0], sums[1] * sums[2]);
            require!(
                work.abs() <= IMBALANCE * scale,
                "the problem is singular, as no Dirichlet condition stops a constant or a rigid motion, \
                 and the load is not compatible with that: {:.1}% of it is out of balance",
                100.0 * work.abs() / scale
            );
            algebra.combine(&[(1.0, b), (-work, weighted)], 0.0, b)?;
        }
        Ok(())
    }

    pub fn remove_from(&self, algebra: &Algebra, x: &Buffer) -> Result<()> {
        self.0.iter().try_for_each(|(mode, weighted)| {
            algebra.combine(&[(1.0, x), (-algebra.dot_now(weighted, x)?, mode)], 0.0, x)
        })
    }
}

/// A motion about the mesh's own corner, at the free entries.
fn sample(setup: &Arc<Setup>, algebra: &Algebra, motion: &Motion) -> Result<Buffer> {
    let (dim, components) = (setup.dim, setup.layout.components);
    let parameter = |shape, values: &[f64]| Coefficient {
        shape,
        values: CoefficientValues::Parameter(values.into()),
    };
    let coefficients = [
        ("offset".into(), parameter(vec![components], &motion.offset)),
        ("slope".into(), parameter(vec![components, dim], &motion.slope)),
        ("corner".into(), parameter(vec![dim], &setup.some_corner()?)),
    ];
    let integrand =
        Integrand { setup, coefficients: Coefficients(coefficients.into()), u: None, rule: None };
    let values = algebra.queue.zeros(setup.layout.n_entries(), ElementType::F64)?;
    let expression = if components == dim && dim > 1 {
        "offset + slope * (position - corner)"
    } else {
        "offset"
    };
    integrand.nodal_values(expression)?.run(algebra, &values)?;
    setup.constrain(ConstraintAction::Zero, &values).map(|()| values)
}
