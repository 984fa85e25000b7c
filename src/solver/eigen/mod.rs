//! The eigenvalues of least magnitude of `K x = lambda M x`, by LOBPCG (Knyazev, 2001).
//!
//! K is positive, so it is the inner product, and M may be singular or indefinite. Each iteration
//! takes the best vectors in the span of the present ones, their preconditioned residuals and their
//! last steps. All products are formed anew, so no error builds up.

mod free_modes;
mod settling;

use faer::Mat;

use self::free_modes::FreeModes;
use self::settling::Settling;
use super::choices::Choices;
use super::interface::{LinearOperator, Preconditioner};
use super::krylov::Progress;
use super::linear::Solver;
use super::motions::FreeMotions;
use super::problem::Outcome;
use super::stopping::{Ending, Stopping};
use super::system::System;
use crate::backend::{Buffer, ElementType, MapArgs};
use crate::error::{Result, invalid, require, require_in};
use crate::operator::{BoundOperator, Setup};
use crate::space::small_pencil::eigenpairs;
use crate::space::{Algebra, ConstraintAction, InnerProducts, Noise, Recipe};

pub const MAX_MODES: usize = 200;
/// Where the caller sets no other limit.
pub const MOST_MODE_ITERATIONS: usize = 1000;

/// Keeps the inner product positive along a mechanism, as a share of the largest eigenvalue sought.
const SHIFT: f64 = 1e-6;
/// An eigenvalue that is larger than the least by more than one over this is taken as infinite.
const LEAST_RECIPROCAL: f64 = 1e-14;

/// Beside the largest mass of some noise, this share is rounding.
const LEAST_RANK: f64 = 1e-13;

const RESIDUAL: Recipe = Recipe {
    name: "eigenvector residual",
    vectors: "kx mx",
    parameters: "value",
    writes: &["kx - value * mx"],
    sums: &["(kx - value * mx)^2"],
    ..Recipe::EMPTY
};

pub struct Eigenproblem<'a> {
    /// Symmetric, and of the solver's set-up.
    pub mass: &'a BoundOperator<'a>,
    /// M is a mass. Otherwise free motions are no modes, and a vector's largest entry is one.
    pub is_vibration: bool,
    pub count: usize,
    /// The tolerance is for each eigenvalue, relative to itself.
    pub stopping: Stopping,
    pub progress: Progress<'a>,
}

/// There are fewer than were asked for if the others are infinite.
pub struct Eigenpairs {
    pub values: Vec<f64>,
    /// With the constraints distributed, and `x . M x = 1`.
    pub vectors: Vec<Buffer>,
    pub outcome: Outcome,
}

fn borrowed(vectors: &[Buffer]) -> Vec<&Buffer> {
    vectors.iter().collect()
}

struct Pencil<'a> {
    setup: &'a Setup,
    algebra: &'a Algebra,
    stiffness: System<'a>,
    mass: System<'a>,
    preconditioner: &'a dyn Preconditioner,
}

/// Some vectors times K, and times M.
type Images = [Vec<Buffer>; 2];

impl Pencil<'_> {
    fn zeros(&self, count: usize) -> Result<Vec<Buffer>> {
        (0..count)
            .map(|_| self.algebra.queue.zeros(self.setup.layout.n_entries(), ElementType::F64))
            .collect()
    }

    fn times(&self, operator: &System, vectors: &[&Buffer]) -> Result<Vec<Buffer>> {
        let products = self.zeros(vectors.len())?;
        vectors
            .iter()
            .zip(&products)
            .try_for_each(|(x, y)| operator.add(self.algebra, x, y, 1.0))?;
        Ok(products)
    }

    fn images(&self, vectors: &[&Buffer]) -> Result<Images> {
        Ok([self.times(&self.stiffness, vectors)?, self.times(&self.mass, vectors)?])
    }

    /// In place. Each has the given square of its norm.
    fn precondition(&self, residuals: &[Buffer], squares: &[f64]) -> Result<()> {
        for (r, square) in residuals.iter().zip(squares) {
            self.algebra.queue.check_wanted()?;
            let scale = if *square > 0.0 { square.sqrt().recip() } else { 0.0 };
            self.algebra.combine(
                &[(1.0, &*self.preconditioner.correction(self.algebra, r, scale)?)],
                0.0,
                r,
            )?;
            self.setup.constrain(ConstraintAction::Zero, r)?;
        }
        Ok(())
    }

    fn noise(&self, count: usize) -> Result<Vec<Buffer>> {
        let (vectors, length) = (self.zeros(count)?, self.setup.layout.n_entries());
        for (k, vector) in vectors.iter().enumerate() {
            self.algebra
                .queue
                .for_each(length, &Noise { values: vector.reals(), first: k * length })?;
            self.setup.constrain(ConstraintAction::Zero, vector)?;
        }
        Ok(vectors)
    }

    /// That of M in the span of some noise, which is its whole rank if that is less than their number.
    fn rank_of_mass(&self, noise: &[Buffer], must_be_positive: bool) -> Result<usize> {
        let (noise, count) = (borrowed(noise), noise.len());
        let products = self.products(&self.mass, &noise, &[])?;
        let values =
            eigenpairs(&products, &Mat::identity(count, count)).map_or(Vec::new(), |pairs| pairs.0);
        let least = LEAST_RANK * values.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
        require!(
            !must_be_positive || values.iter().all(|&value| value >= -least),
            "the mass is negative"
        );
        Ok(values.iter().filter(|value| value.abs() > least).count())
    }

    /// The preconditioned residuals of the vectors from `first` on.
    fn directions(
        &self,
        [stiff, heavy]: &Images,
        values: &[f64],
        first: usize,
    ) -> Result<Vec<Buffer>> {
        let residuals = self.zeros(values.len() - first)?;
        let squares = self.algebra.queue.zeros(residuals.len(), ElementType::F64)?;
        for (k, r) in residuals.iter().enumerate() {
            let (inputs, written) = ([&stiff[first + k], &heavy[first + k]], [r]);
            let args = MapArgs::new(&inputs, &written).with_results(&squares, k);
            self.algebra.run(&RESIDUAL, args.with_parameters(&values[first + k..][..1]))?;
        }
        self.precondition(&residuals, &self.algebra.queue.download(&squares)?).map(|()| residuals)
    }

    /// An operator in a basis, of whose first vectors the images are `known`.
    fn products(&self, operator: &System, basis: &[&Buffer], known: &[Buffer]) -> Result<Mat<f64>> {
        let (n, width) = (basis.len(), InnerProducts::WIDTH);
        let products = InnerProducts::new(self.algebra, n, n)?;
        for first in (0..n).step_by(width) {
            self.algebra.queue.check_wanted()?;
            let end = n.min(first + width);
            let new = self.times(operator, &basis[known.len().clamp(first, end)..end])?;
            let columns: Vec<_> = known.iter().take(end).skip(first).chain(&new).collect();
            products.fill(self.algebra, &basis[..end], first, &columns)?;
        }
        let upper = products.read(self.algebra)?;
        Ok(Mat::from_fn(n, n, |i, j| upper[(i.min(j), i.max(j))]))
    }

    /// Likewise K and M.
    fn projected(&self, basis: &[&Buffer], known: &Images) -> Result<[Mat<f64>; 2]> {
        Ok([
            self.products(&self.stiffness, basis, &known[0])?,
            self.products(&self.mass, basis, &known[1])?,
        ])
    }

    fn combinations(&self, basis: &[&Buffer], weights: faer::MatRef<f64>) -> Result<Vec<Buffer>> {
        let sums = self.zeros(weights.ncols())?;
        self.algebra.add_combinations(basis, weights, &borrowed(&sums)).map(|()| sums)
    }
}

/// Up to `count` eigenvalues of least magnitude, with their vectors as columns.
fn least_pairs(
    [stiffness, mass]: &[Mat<f64>; 2],
    shift: f64,
    count: usize,
) -> Option<(Vec<f64>, Mat<f64>)> {
    let (reciprocals, vectors) = eigenpairs(mass, &(stiffness + faer::Scale(shift) * mass))?;
    let mut order: Vec<_> = (0..reciprocals.len()).collect();
    order.sort_by(|&a, &b| reciprocals[b].abs().total_cmp(&reciprocals[a].abs()));
    let least = LEAST_RECIPROCAL * reciprocals[order[0]].abs();
    order.retain(|&k| reciprocals[k].abs() > least);
    order.truncate(count);
    order.first()?;
    // Scaled so that x . M x is one.
    let weight = |i, k: usize| vectors[(i, order[k])] / reciprocals[order[k]].abs().sqrt();
    let values = order.iter().map(|&k| reciprocals[k].recip() - shift).collect();
    Some((values, Mat::from_fn(vectors.nrows(), order.len(), weight)))
}

/// The iteration, away from the free modes.
fn iterate(
    pencil: &Pencil,
    problem: &Eigenproblem,
    free: &FreeModes,
    count: usize,
) -> Result<(Vec<f64>, Vec<Buffer>, Settling)> {
    // Spare vectors keep a cluster whole, and speed up the last of those that are wanted.
    let mut directions = pencil.noise(count + count.div_ceil(5).max(4))?;
    free.remove_from(pencil, &directions)?;
    let size = pencil.rank_of_mass(&directions, problem.is_vibration)?;
    require!(size > 0, "there are no modes: the second operator is zero, or is not finite");
    let count = count.min(size);
    let mut settling = Settling::new(count, problem.stopping);
    let (mut vectors, mut steps, mut images) = (Vec::new(), Vec::new(), Images::default());
    pencil.precondition(
        &directions,
        &vec![pencil.setup.layout.n_entries() as f64; directions.len()],
    )?;
    directions.extend(free.soft_shapes(pencil, size)?);
    let mut shift = 0.0;
    loop {
        free.remove_from(pencil, &directions)?;
        let basis: Vec<_> = vectors.iter().chain(&directions).chain(&steps).collect();
        let projected = pencil.projected(&basis, &images)?;
        drop(images);
        let (values, weights) = least_pairs(&projected, shift, size)
            .ok_or_else(|| invalid!("the operators are not finite"))?;
        if problem.is_vibration {
            shift = SHIFT * values[values.len().min(count) - 1].abs();
        }
        let first_open = settling.judge(&values, shift);
        (problem.progress)(settling.iterations(), settling.error());

        // The steps of the open vectors are their parts outside the span of the old ones.
        let (old, new) = basis.split_at(vectors.len());
        let (of_old, of_new) = weights.split_at_row(old.len());
        let better = pencil.combinations(new, of_new)?;
        let is_first = old.is_empty();
        let step = |x| pencil.algebra.queue.duplicate(x);
        let next_steps =
            better[first_open..].iter().filter(|_| !is_first).map(step).collect::<Result<_>>()?;
        pencil.algebra.add_combinations(old, of_old, &borrowed(&better))?;
        (vectors, steps) = (better, next_steps);
        if settling.ending().is_some() {
            return Ok((values, vectors, settling));
        }
        drop(directions);
        images = pencil.images(&borrowed(&vectors))?;
        directions = pencil.directions(&images, &values, first_open)?;
    }
}

impl Solver {
    /// `stiffness` is its own operator, which must be symmetric and have no negative energy.
    pub fn eigenpairs(
        &mut self,
        stiffness: &BoundOperator,
        algebra: &Algebra,
        problem: Eigenproblem,
    ) -> Result<Eigenpairs> {
        let setup = stiffness.operator.setup();
        require_in(
            "count",
            problem.count,
            1..=MAX_MODES.min(setup.layout.n_entries() - setup.n_constrained()),
        )?;
        require!(stiffness.operator.is_symmetric(), "modes need a symmetric stiffness");
        self.prepare(stiffness, algebra)?;
        let at_state = stiffness
            .operator
            .is_nonlinear()
            .then(|| self.survey(stiffness, algebra))
            .transpose()?;
        let prepared = self.prepared.as_ref().expect("it has just been prepared");
        let (motions, none) =
            (&at_state.as_ref().unwrap_or(&prepared.survey).motions, FreeMotions::default());
        let pencil = Pencil {
            stiffness: System::new(stiffness, &none),
            mass: System::new(problem.mass, &none),
            preconditioner: &*prepared.preconditioners[0],
            setup,
            algebra,
        };
        pencil.preconditioner.work_harder(false);
        require!(
            problem.is_vibration || motions.null_dimension() == 0,
            "buckling needs supports that keep every body from moving"
        );
        let free = FreeModes::new(&pencil, motions, problem.count)?;
        let (mut values, mut vectors) = (Vec::new(), Vec::new());
        let mut outcome = Outcome::new(Ending::Converged, vec![0.0], 0);
        if let wanted @ 1.. = problem.count - free.count() {
            let settling;
            (values, vectors, settling) = iterate(&pencil, &problem, &free, wanted)?;
            values.truncate(wanted);
            vectors.truncate(wanted);
            outcome =
                settling.outcome(pencil.stiffness.applies() + pencil.preconditioner.fine_applies());
        }
        values.splice(..0, vec![0.0; free.count()]);
        vectors.splice(..0, free.into_shapes());
        for vector in &vectors {
            setup.constrain(ConstraintAction::DistributeHomogeneous, vector)?;
            if !problem.is_vibration {
                let norms = algebra.queue.zeros(3, ElementType::F64)?;
                algebra.norms(vector, &norms)?;
                algebra.combine(
                    &[(algebra.queue.download::<f64>(&norms)?[2].recip(), vector)],
                    0.0,
                    vector,
                )?;
            }
        }
        let choices = Choices { is_for_modes: true, ..pencil.preconditioner.choices() };
        let outcome = Outcome { null_dimension: motions.null_dimension(), choices, ..outcome };
        Ok(Eigenpairs { values, vectors, outcome })
    }
}
