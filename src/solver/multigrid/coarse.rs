//! The inverse of the coarsest matrix, found in double precision.

use faer::linalg::solvers::{DenseSolveCore, Llt};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Mat, Side};
use rayon::prelude::*;

use super::aggregation::{Algebraic, NO_ENERGY};
use crate::backend::{DeviceMatrix, Incidence, Queue};
use crate::error::{Error, Reason, Result};
use crate::mesh::DisjointSets;
use crate::solver::modes::weightless_combinations;

/// A smaller pivot belongs to a free motion that is no rigid one, as of a hinge. The whole diagonal
/// then gets a shift, which still leaves a truly negative energy to show.
const LEAST_PIVOT: f64 = 1e-13;
const SHIFT: f64 = 1e-10;
/// Rounding an inverse with larger entries to single precision could leave it indefinite.
const MOST_ROUNDED: f64 = 1e4;

/// What multigrid says of an operator that is not positive.
pub fn not_positive() -> Error {
    Error::Invalid(
        "the operator is indefinite, so CG and multigrid cannot be used. Check that the \
         coefficients are positive and the quadrature has enough points; if it is meant to be \
         indefinite, choose MINRES"
            .into(),
    )
    .because(Reason::NotPositive)
}

pub fn unknowns(problem: &Algebraic) -> impl Iterator<Item = u32> {
    (0..problem.diagonal.len() as u32).filter(|&row| problem.diagonal[row as usize] != 0.0)
}

/// The inverse as one matrix, or as two factors in the order in which they apply.
pub fn invert(queue: &Queue, problem: &Algebraic) -> Result<Vec<DeviceMatrix>> {
    let rows: Vec<_> = unknowns(problem).collect();
    let n = rows.len();
    if n == 0 {
        return Ok(vec![DeviceMatrix::dense(queue, &[], &[])?]);
    }
    let _host = queue.host_bytes.reserve(36 * (n * n) as u128)?;
    let roots: Vec<_> = rows.iter().map(|&row| problem.diagonal[row as usize].sqrt()).collect();
    let cholesky = factorise(scaled_matrix(problem, &rows, &roots))?;
    queue.check_wanted()?;
    // Each column becomes a row, divided by the roots of the rows' and the columns' diagonals.
    let upload = |matrix: &Mat<f64>, of_rows: &[f64], of_columns: &[f64]| {
        let mut values = vec![0.0; n * n];
        values.par_chunks_mut(n).enumerate().for_each(|(i, row)| {
            for ((value, entry), root) in row.iter_mut().zip(matrix.col_as_slice(i)).zip(of_columns)
            {
                *value = (entry / root / of_rows[i]) as f32;
            }
        });
        DeviceMatrix::dense(queue, &rows, &values)
    };
    let inverse = cholesky.inverse();
    if (0..n).all(|i| inverse[(i, i)] <= MOST_ROUNDED) {
        return Ok(vec![upload(&inverse, &roots, &roots)?]);
    }
    drop(inverse);
    let (mut factor, ones) = (Mat::zeros(n, n), vec![1.0; n]);
    invert_lower_triangular(factor.as_mut(), cholesky.L(), faer::get_global_parallelism());
    Ok(vec![
        upload(&factor.transpose().to_owned(), &ones, &roots)?,
        upload(&factor, &roots, &ones)?,
    ])
}

/// The matrix with a diagonal of ones. Each body's free modes get an energy of one, which leaves
/// the inverse on all others as it should be.
fn scaled_matrix(problem: &Algebraic, rows: &[u32], roots: &[f64]) -> Mat<f64> {
    let (n, k) = (rows.len(), problem.n_modes());
    let (mut matrix, sets) = (Mat::zeros(n, n), DisjointSets::new(n));
    for (i, &row) in rows.iter().enumerate() {
        for (column, value) in problem.matrix.row(row as usize) {
            if let Ok(j) = rows.binary_search(&column) {
                matrix[(j, i)] = value / (roots[i] * roots[j]);
                sets.join(i as u32, j as u32);
            }
        }
    }
    let members = Incidence::new(n, || (0..n as u32).map(|i| (sets.root(i), i)));
    let bodies = || (0..n).map(|root| members.of(root)).filter(|body| !body.is_empty());
    let part = |all: &Mat<f64>, body: &[u32]| {
        Mat::from_fn(body.len(), k, |i, mode| all[(body[i] as usize, mode)])
    };
    let mut modes =
        Mat::from_fn(n, k, |i, mode| roots[i] * problem.modes[rows[i] as usize * k + mode]);
    for body in bodies() {
        let own = orthogonalised(part(&modes, body));
        for (i, &row) in body.iter().enumerate() {
            modes.row_mut(row as usize).copy_from(own.row(i));
        }
    }
    let forces = &matrix * &modes;
    for body in bodies() {
        let own = part(&modes, body);
        let energy = own.transpose() * part(&forces, body);
        for shares in weightless_combinations(&energy, &(own.transpose() * &own), NO_ENERGY) {
            let mode = &own * faer::ColRef::from_slice(&shares);
            for (&j, factor) in body.iter().zip(mode.iter()) {
                let column = matrix.col_as_slice_mut(j as usize);
                body.iter().zip(mode.iter()).for_each(|(&i, x)| column[i as usize] += factor * x);
            }
        }
    }
    matrix
}

/// A small body's rotation about a far point is nearly a shift, and would be lost beside it.
fn orthogonalised(mut modes: Mat<f64>) -> Mat<f64> {
    for j in 0..modes.ncols() {
        for i in 0..j {
            let squares = modes.col(i).squared_norm_l2().max(f64::MIN_POSITIVE);
            let part = modes.col(i) * (modes.col(i).transpose() * modes.col(j) / squares);
            let mut column = modes.col_mut(j);
            column -= part;
        }
    }
    modes
}

fn factorise(mut matrix: Mat<f64>) -> Result<Llt<f64>> {
    let n = matrix.nrows();
    let is_sound = |found: &Llt<f64>| (0..n).all(|j| found.L()[(j, j)].powi(2) > LEAST_PIVOT);
    if let Some(found) = matrix.llt(Side::Lower).ok().filter(is_sound) {
        return Ok(found);
    }
    (0..n).for_each(|j| matrix[(j, j)] += SHIFT);
    matrix.llt(Side::Lower).map_err(|_| not_positive())
}
