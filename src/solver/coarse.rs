//! The inverse of the coarsest matrix, found in double precision.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};

use super::aggregation::Algebraic;
use super::modes::weightless_combinations;
use crate::backend::{DeviceMatrix, Queue};
use crate::error::{Error, Result};

/// A mode's energy below this share of the diagonal's is taken for rounding.
const NO_ENERGY: f64 = 1e-11;

/// What multigrid says of an operator that is not positive.
pub fn not_positive() -> Error {
    Error::Invalid(
        "the operator is indefinite, or a part of the mesh is not held at all, so CG and multigrid \
         cannot be used. Check that the coefficients are positive and the quadrature has enough points; \
         if it is meant to be indefinite, choose MINRES, or GMRES with the Jacobi preconditioner"
            .into(),
    )
}

pub fn unknowns(problem: &Algebraic) -> impl Iterator<Item = u32> {
    (0..problem.diagonal.len() as u32).filter(|&row| problem.diagonal[row as usize] != 0.0)
}

pub fn invert(queue: &Queue, problem: &Algebraic) -> Result<DeviceMatrix> {
    let (rows, k): (Vec<_>, _) = (unknowns(problem).collect(), problem.n_modes());
    let n = rows.len();
    if n == 0 {
        return DeviceMatrix::dense(queue, &[], &[]);
    }
    let _host = queue.host_bytes.reserve(36 * (n * n) as u128)?;
    // Scaled to a diagonal of ones.
    let roots: Vec<_> = rows.iter().map(|&row| problem.diagonal[row as usize].sqrt()).collect();
    let mut matrix = Mat::zeros(n, n);
    for (i, &row) in rows.iter().enumerate() {
        for (column, value) in problem.matrix.row(row as usize) {
            if let Ok(j) = rows.binary_search(&column) {
                matrix[(j, i)] = value / (roots[i] * roots[j]);
            }
        }
    }
    // Free modes get an energy of one, which leaves the inverse on all others as it should be.
    let modes = Mat::from_fn(n, k, |i, mode| roots[i] * problem.modes[rows[i] as usize * k + mode]);
    let free = weightless_combinations(
        &(modes.transpose() * (&matrix * &modes)),
        &(modes.transpose() * &modes),
        NO_ENERGY,
    );
    if !free.is_empty() {
        let free = &modes * Mat::from_fn(k, free.len(), |mode, which| free[which][mode]);
        matrix += &free * free.transpose();
    }
    let inverse = matrix.llt(Side::Lower).map_err(|_| not_positive())?.inverse();
    let column = |j: usize| {
        inverse
            .col_as_slice(j)
            .iter()
            .zip(&roots)
            .map(move |(value, root)| value / root)
            .zip(std::iter::repeat(roots[j]))
    };
    let values: Vec<_> =
        (0..n).flat_map(column).map(|(value, root)| (value / root) as f32).collect();
    DeviceMatrix::dense(queue, &rows, &values)
}
