//! Flexible GMRES (Saad, 1993) with modified Gram-Schmidt.

use super::monitor::Monitor;
use super::parts::Parts;
use crate::backend::{Buffer, ElementType, MapArgs};
use crate::error::Result;
use crate::space::{DOT, Recipe};

/// The most basis vectors, each kept twice: as it is, and preconditioned.
const RESTART: usize = 40;
/// A cycle that leaves more of the residual than this is slow, and another preconditioner is tried.
const SLOW: f64 = 0.1;
/// The least logarithm of a cycle's gain that counts as one.
const LEAST_GAIN: f64 = 1e-9;

/// Takes one basis vector out of w, and finds the next one's share in the same pass.
const PROJECT: Recipe = Recipe {
    name: "gmres project",
    vectors: "w v next",
    scalars: "h",
    writes: &["w - h * v"],
    sums: &["(w - h * v) * next"],
    ..Recipe::EMPTY
};
const PROJECT_LAST: Recipe =
    Recipe { name: "gmres project last", vectors: "w v", sums: &["(w - h * v)^2"], ..PROJECT };
const NORMALISE: Recipe = Recipe {
    name: "gmres normalise",
    vectors: "w",
    scalars: "ww",
    writes: &["if(ww > 0, w / sqrt(ww), 0)"],
    ..Recipe::EMPTY
};

/// The Hessenberg matrix made triangular by rotations, with its right-hand side.
struct LeastSquares {
    columns: Vec<Vec<f64>>,
    rotations: Vec<(f64, f64)>,
    rhs: Vec<f64>,
}

impl LeastSquares {
    /// Takes a column, whose last entry is still squared, and returns the residual with it.
    fn push(&mut self, mut column: Vec<f64>) -> f64 {
        let (j, below) = (self.columns.len(), column.pop().unwrap_or_default().sqrt());
        for (i, &(c, s)) in self.rotations.iter().enumerate() {
            (column[i], column[i + 1]) =
                (c * column[i] + s * column[i + 1], c * column[i + 1] - s * column[i]);
        }
        let length = column[j].hypot(below);
        let (c, s) = (column[j] / length, below / length);
        if !(c + s).is_finite() {
            return f64::NAN;
        }
        column[j] = length;
        self.rhs.push(-s * self.rhs[j]);
        self.rhs[j] *= c;
        self.rotations.push((c, s));
        self.columns.push(column);
        self.rhs[j + 1].abs()
    }

    fn solve(mut self) -> Vec<f64> {
        self.rhs.pop();
        for (j, column) in self.columns.iter().enumerate().rev() {
            self.rhs[j] /= column[j];
            (0..j).for_each(|i| self.rhs[i] -= column[i] * self.rhs[j]);
        }
        self.rhs
    }
}

/// Solves for b into x, which is zero, until the monitor has had enough or no cycle gains.
pub fn iterate(parts: &Parts, x: &Buffer, b: &Buffer, monitor: &mut Monitor) -> Result<()> {
    let (algebra, r) = (parts.algebra, &parts.algebra.queue.duplicate(b)?);
    let mut others_gain = f64::INFINITY;
    loop {
        let before = monitor.residual();
        cycle(parts, x, r, monitor)?;
        if monitor.is_over() {
            return Ok(());
        }
        parts.operator.apply(algebra, x, r)?;
        algebra.combine(&[(1.0, b), (-1.0, r)], 0.0, r)?;
        let after = algebra.dot_now(r, r)?.sqrt();
        monitor.correct(after);
        let gain = (before / after).ln();
        let other_may_win = after > SLOW * before && others_gain > gain.max(LEAST_GAIN);
        if other_may_win && parts.preconditioners.switch() {
            others_gain = gain;
        } else if gain.is_nan() || gain < LEAST_GAIN || monitor.has_arrived() {
            return Ok(());
        }
    }
}

/// Improves x, whose residual is r, up to the next restart.
fn cycle(parts: &Parts, x: &Buffer, r: &Buffer, monitor: &mut Monitor) -> Result<()> {
    let algebra = parts.algebra;
    let at = |row: usize, column: usize| column * (RESTART + 1) + row;
    let hessenberg = &algebra.queue.zeros(at(0, RESTART), ElementType::F64)?;
    let mut problem =
        LeastSquares { columns: Vec::new(), rotations: Vec::new(), rhs: vec![monitor.residual()] };
    let (mut basis, mut directions) = (vec![parts.zeros_like(x)?], Vec::new());
    algebra.combine(&[(monitor.residual().recip(), r)], 0.0, &basis[0])?;

    while let batch @ 1.. = monitor.next_batch(RESTART - directions.len())? {
        let columns = directions.len()..directions.len() + batch;
        for j in columns.clone() {
            let (z, w) = (parts.zeros_like(x)?, parts.zeros_like(x)?);
            parts.preconditioners.chosen().apply(algebra, &basis[j], 1.0, &z)?;
            parts.operator.apply(algebra, &z, &w)?;
            algebra.run(
                &DOT,
                MapArgs::new(&[&w, &basis[0]], &[]).with_results(hessenberg, at(0, j)),
            )?;
            for i in 0..=j {
                let (recipe, inputs) = match basis.get(i + 1) {
                    Some(next) => (&PROJECT, vec![&w, &basis[i], next]),
                    None => (&PROJECT_LAST, vec![&w, &basis[i]]),
                };
                algebra.run(
                    recipe,
                    MapArgs::new(&inputs, &[&w])
                        .with_scalars(hessenberg, at(i, j))
                        .with_results(hessenberg, at(i + 1, j)),
                )?;
            }
            algebra.run(
                &NORMALISE,
                MapArgs::new(&[&w], &[&w]).with_scalars(hessenberg, at(j + 1, j)),
            )?;
            basis.push(w);
            directions.push(z);
        }
        let entries = algebra.queue.download::<f64>(hessenberg)?;
        for j in columns {
            if !monitor.record(problem.push(entries[at(0, j)..=at(j + 1, j)].to_vec())) {
                break;
            }
        }
    }
    problem
        .solve()
        .into_iter()
        .zip(&directions)
        .try_for_each(|(share, z)| algebra.combine(&[(1.0, x), (share, z)], 0.0, x))
}
