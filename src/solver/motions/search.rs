//! Tries each body's constants and rigid motions on an operator.
//!
//! Energies are relative to what the rows' sizes alone would give. A motion's energy is second
//! order in rounding errors, so it tells a weak spring from none far below the unit roundoff.

use std::sync::Arc;

use faer::Mat;
use rayon::prelude::*;

use super::free::{FreeMotions, Freedom, Mode};
use crate::backend::{Buffer, ElementType, MapArgs};
use crate::error::Result;
use crate::form::TestedTerms;
use crate::operator::{
    BoundOperator, Coefficient, CoefficientValues, Coefficients, Integrand, PointWork, Setup,
    Update,
};
use crate::solver::modes::{Motion, echelon_form, rigid_motions, weightless_combinations};
use crate::space::{Algebra, Bodies, ConstraintAction, Expected, Recipe};

/// A motion with less energy than this is soft or null.
const SOFT: f64 = 1e-10;
/// The most that rounding gives a constant, and a rotation. The latter has a gradient, so the
/// rounding of stored factors enters at first order.
const NO_ENERGY: f64 = 1e-25;
const NO_ENERGY_OF_ROTATION: f64 = 1e-14;
/// A null rotation misses the constraints by less than this share of its squares.
const NO_VIOLATION: f64 = 1e-16;
/// An unsymmetric operator or its transpose takes a null motion to less than this, in squares.
const NO_FORCE: f64 = 1e-22;

const TIMES: Recipe =
    Recipe { name: "product", vectors: "x y", writes: &["x * y"], ..Recipe::EMPTY };
const OVER: Recipe =
    Recipe { name: "quotient", vectors: "x y", writes: &["if(y, x / y, 0)"], ..Recipe::EMPTY };

pub const EXPECTED: &[Expected] = &[Expected::Recipe(&TIMES, "dd>d")];

/// `row_sizes` are the operator's. Only a symmetric linear operator gets soft motions.
pub fn free_motions(
    operator: &BoundOperator,
    bodies: &Arc<Bodies>,
    row_sizes: &Buffer,
    algebra: &Algebra,
) -> Result<FreeMotions> {
    MotionSearch::new(operator, bodies, row_sizes, algebra)?.run()
}

struct MotionSearch<'a> {
    operator: &'a BoundOperator<'a>,
    setup: &'a Arc<Setup>,
    bodies: &'a Arc<Bodies>,
    row_sizes: &'a Buffer,
    algebra: &'a Algebra,
    /// The constants, and then the rotations about each body's middle. No constraint is applied.
    candidates: Vec<Buffer>,
    /// How far rounding may have moved a node.
    position_error: f64,
}

impl<'a> MotionSearch<'a> {
    fn new(
        operator: &'a BoundOperator<'a>,
        bodies: &'a Arc<Bodies>,
        row_sizes: &'a Buffer,
        algebra: &'a Algebra,
    ) -> Result<Self> {
        let setup = operator.operator.setup();
        let (corner, components) = (setup.some_corner(), setup.layout.components);
        let candidates = rigid_motions(setup.dim(), components)
            .iter()
            .map(|motion| {
                let values = algebra.queue.zeros(row_sizes.length(), ElementType::F64)?;
                sampling(setup, motion)?.run(algebra, &values).map(|()| values)
            })
            .collect::<Result<Vec<_>>>()?;
        let (constants, rotations) = candidates.split_at(components);
        for constant in constants.iter().filter(|_| !rotations.is_empty()) {
            let counts = bodies.dots(algebra, constant, constant)?;
            for rotation in rotations {
                let sums = bodies.dots(algebra, constant, rotation)?;
                let means: Vec<_> = sums.iter().zip(&counts).map(|(sum, n)| -sum / n).collect();
                bodies.add(algebra, &means, constant, rotation)?;
            }
        }
        let position_error = 4.0 * f64::EPSILON * corner.iter().map(|x| x.abs()).sum::<f64>();
        Ok(Self { operator, setup, bodies, row_sizes, algebra, candidates, position_error })
    }

    fn run(&self) -> Result<FreeMotions> {
        let low = self.low_motions()?;
        let operator = self.operator.operator;
        let mut found =
            FreeMotions { bodies: Some(self.bodies.clone()), modes: Vec::new(), disturbing: false };
        for slot in 0..low.iter().map(Vec::len).max().unwrap_or(0) {
            self.algebra.queue.check_wanted()?;
            let shares: Vec<_> = low.iter().map(|motions| motions.get(slot)).collect();
            let (mode, is_exact) = self.mode(&shares, &found)?;
            if mode.freedoms.iter().any(|freedom| *freedom != Freedom::Held) {
                found.disturbing |=
                    !is_exact || !operator.is_symmetric() || operator.is_nonlinear();
                found.modes.push(mode);
            }
        }
        Ok(found)
    }

    fn vector(&self) -> Result<Buffer> {
        self.algebra.queue.zeros(self.row_sizes.length(), ElementType::F64)
    }

    fn dots(&self, x: &Buffer, y: &Buffer) -> Result<Vec<f64>> {
        self.bodies.dots(self.algebra, x, y)
    }

    fn with_row_sizes(&self, recipe: &Recipe, x: &Buffer) -> Result<Buffer> {
        let result = self.vector()?;
        self.algebra.run(recipe, MapArgs::new(&[x, self.row_sizes], &[&result])).map(|()| result)
    }

    /// The operator times the free entries of x.
    fn force(&self, x: &Buffer, transpose: bool) -> Result<Buffer> {
        let force = self.vector()?;
        self.operator.apply(self.algebra, x, &force, Update { transpose, ..Update::OVERWRITE })?;
        self.setup.constrain(ConstraintAction::Zero, &force).map(|()| force)
    }

    /// For each body, the combinations of the candidates that have little energy.
    fn low_motions(&self) -> Result<Vec<Vec<Vec<f64>>>> {
        let (n, count) = (self.candidates.len(), self.bodies.count());
        let _host = self.algebra.queue.host_bytes.reserve((32 * n * n * count) as u128)?;
        let (mut energies, mut sizes) = (Vec::new(), Vec::new());
        for (i, a) in self.candidates.iter().enumerate() {
            let (force, weighted) = (self.force(a, false)?, self.with_row_sizes(&TIMES, a)?);
            for (j, b) in self.candidates.iter().enumerate() {
                let mirrored = (j < i).then_some(j * n + i);
                let entry = |known: &[Vec<f64>], mirrored: Option<usize>, x: &Buffer| {
                    mirrored.map_or_else(|| self.dots(x, b), |k| Ok(known[k].clone()))
                };
                let is_symmetric = self.operator.operator.is_symmetric();
                energies.push(entry(&energies, mirrored.filter(|_| is_symmetric), &force)?);
                sizes.push(entry(&sizes, mirrored, &weighted)?);
            }
        }
        let of_body = |body: usize| {
            let matrix = |entries: &[Vec<f64>]| {
                Mat::from_fn(n, n, |i, j| {
                    0.5 * (entries[i * n + j][body] + entries[j * n + i][body])
                })
            };
            let size = matrix(&sizes);
            let lengths: Vec<_> = (0..n).map(|i| size[(i, i)].sqrt()).collect();
            echelon_form(weightless_combinations(&matrix(&energies), &size, SOFT), &lengths)
        };
        Ok((0..count).into_par_iter().map(of_body).collect())
    }

    /// The mode with these shares of the candidates on each body, less the earlier modes; and
    /// whether the operator takes it to nothing but rounding errors.
    fn mode(&self, shares: &[Option<&Vec<f64>>], earlier: &FreeMotions) -> Result<(Mode, bool)> {
        let (algebra, bodies, motion) = (self.algebra, self.bodies, self.vector()?);
        for (k, candidate) in self.candidates.iter().enumerate() {
            let factors: Vec<_> = shares.iter().map(|own| own.map_or(0.0, |own| own[k])).collect();
            bodies.add(algebra, &factors, candidate, &motion)?;
        }
        let violations = self.violations(&motion)?;
        self.setup.constrain(ConstraintAction::Zero, &motion)?;
        earlier.remove_from_solution(algebra, &motion)?;
        let force = self.force(&motion, false)?;
        let energies = self.dots(&motion, &force)?;
        let sizes = self.dots(&motion, &self.with_row_sizes(&TIMES, &motion)?)?;
        let counts = self.dots(&self.candidates[0], &self.candidates[0])?;
        let squares = self.dots(&motion, &motion)?;
        let forces = self.least_forces(&motion, &force)?;

        let operator = self.operator.operator;
        let mut is_exact = true;
        let mut freedom = |body: usize| {
            let Some(shares) = shares[body].filter(|_| sizes[body] > 0.0) else {
                return Freedom::Held;
            };
            let energy = energies[body].abs() / sizes[body];
            let turns = shares[self.setup.layout.components..].iter().any(|&share| share != 0.0);
            let blur = self.position_error.powi(2) * counts[body] / squares[body];
            let is_weightless = energy < NO_ENERGY
                || turns
                    && energy < NO_ENERGY_OF_ROTATION + blur
                    && violations[body] < (NO_VIOLATION + blur) * squares[body];
            is_exact &= energy < NO_ENERGY;
            if is_weightless && forces[body] <= NO_FORCE * sizes[body] {
                Freedom::Null(shares.clone())
            } else if operator.is_symmetric() && !operator.is_nonlinear() {
                Freedom::Soft { energy: energies[body] }
            } else {
                Freedom::Held
            }
        };
        let freedoms: Vec<_> = (0..bodies.count()).map(&mut freedom).collect();
        Ok((self.with_dual(&motion, &force, freedoms, earlier)?, is_exact))
    }

    /// The squares by which a motion misses the constraints.
    fn violations(&self, motion: &Buffer) -> Result<Vec<f64>> {
        let miss = self.algebra.queue.duplicate(motion)?;
        self.setup.constrain(ConstraintAction::DistributeHomogeneous, &miss)?;
        self.algebra.combine(&[(1.0, &miss), (-1.0, motion)], 0.0, &miss)?;
        self.dots(&miss, &miss)
    }

    /// An unsymmetric operator may push across a motion and do no work. These are the squares of
    /// that push or of its transpose's, whichever are less.
    fn least_forces(&self, motion: &Buffer, force: &Buffer) -> Result<Vec<f64>> {
        if self.operator.operator.is_symmetric() {
            return Ok(vec![0.0; self.bodies.count()]);
        }
        let squares = |force: &Buffer| self.dots(force, &self.with_row_sizes(&OVER, force)?);
        let transposed = squares(&self.force(motion, true)?)?;
        Ok(squares(force)?.into_iter().zip(transposed).map(|(a, b)| a.min(b)).collect())
    }

    fn with_dual(
        &self,
        motion: &Buffer,
        force: &Buffer,
        freedoms: Vec<Freedom>,
        earlier: &FreeMotions,
    ) -> Result<Mode> {
        let (algebra, bodies) = (self.algebra, self.bodies);
        let momentum = self.mass_times(motion)?;
        earlier.remove_from_load(algebra, &momentum)?;
        let masses = self.dots(motion, &momentum)?;
        let (mut kept, mut of_momentum, mut of_force) = (Vec::new(), Vec::new(), Vec::new());
        for (freedom, mass) in freedoms.iter().zip(masses) {
            kept.push(f64::from(*freedom != Freedom::Held));
            of_momentum.push(if let Freedom::Null(_) = freedom { mass.recip() } else { 0.0 });
            of_force.push(if let Freedom::Soft { energy } = freedom {
                energy.recip()
            } else {
                0.0
            });
        }
        let (shape, dual) = (self.vector()?, self.vector()?);
        bodies.add(algebra, &kept, motion, &shape)?;
        bodies.add(algebra, &of_momentum, &momentum, &dual)?;
        bodies.add(algebra, &of_force, force, &dual)?;
        Ok(Mode { shape, dual, freedoms })
    }

    fn mass_times(&self, x: &Buffer) -> Result<Buffer> {
        let (setup, u, product) = (self.setup, self.algebra.queue.duplicate(x)?, self.vector()?);
        setup.constrain(ConstraintAction::DistributeHomogeneous, &u)?;
        Integrand { setup, coefficients: Coefficients::default(), u: Some(u.into()), rule: None }
            .load(&TestedTerms { value: "u".into(), flux: String::new() })?
            .run(self.algebra, &product)?;
        setup.constrain(ConstraintAction::Condense, &product).map(|()| product)
    }
}

/// Has the kernel that [`free_motions`] needs compile while the result lives.
pub fn expect_motions(setup: &Arc<Setup>) -> Result<PointWork> {
    sampling(setup, &rigid_motions(setup.dim(), setup.layout.components)[0])?.compiling()
}

/// Gives a motion about a corner of the mesh, at the nodes.
fn sampling(setup: &Arc<Setup>, motion: &Motion) -> Result<PointWork> {
    let (dim, components) = (setup.dim(), setup.layout.components);
    let parameter = |shape, values: &[f64]| Coefficient {
        shape,
        values: CoefficientValues::Parameter(values.into()),
    };
    let coefficients = [
        ("offset".into(), parameter(vec![components], &motion.offset)),
        ("slope".into(), parameter(vec![components, dim], &motion.slope)),
        ("corner".into(), parameter(vec![dim], &setup.some_corner())),
    ];
    let integrand =
        Integrand { setup, coefficients: Coefficients(coefficients.into()), u: None, rule: None };
    let expression = if components == dim && dim > 1 {
        "offset + slope * (position - corner)"
    } else {
        "offset"
    };
    integrand.nodal_values(expression)
}
