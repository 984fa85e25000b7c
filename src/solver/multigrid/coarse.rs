//! The inverse of the coarsest matrix, found in double precision.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::solvers::Llt;
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Accum, Mat, Side};

use super::aggregation::{Algebraic, NO_ENERGY};
use crate::backend::{DeviceMatrix, Queue};
use crate::error::{Error, Reason, Result};
use crate::fem::Incidence;
use crate::operator::DisjointSets;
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
    let _host = queue.host_bytes.reserve(28 * (n * n) as u128)?;
    let roots: Vec<_> = rows.iter().map(|&row| problem.diagonal[row as usize].sqrt()).collect();
    let mut matrix = scaled_matrix(problem, &rows, &roots);
    let cholesky = factorise(&mut matrix)?;
    queue.check_wanted()?;
    let (mut factor, parallelism) = (Mat::zeros(n, n), faer::get_global_parallelism());
    invert_lower_triangular(factor.as_mut(), cholesky.L(), parallelism);
    drop(cholesky);

    let upload = |entry: &dyn Fn(usize, usize) -> f64| {
        let values: Vec<_> = (0..n).flat_map(|i| (0..n).map(move |j| entry(i, j) as f32)).collect();
        DeviceMatrix::dense(queue, &rows, &values)
    };
    if factor.col_iter().any(|column| column.squared_norm_l2() > MOST_ROUNDED) {
        let entry = |i: usize, j: usize| factor[(i, j)] / roots[j];
        return Ok(vec![upload(&entry)?, upload(&|i, j| entry(j, i))?]);
    }
    matmul(
        &mut matrix,
        BlockStructure::Rectangular,
        Accum::Replace,
        factor.transpose(),
        BlockStructure::TriangularUpper,
        &factor,
        BlockStructure::TriangularLower,
        1.0,
        parallelism,
    );
    Ok(vec![upload(&|i, j| matrix[(j, i)] / (roots[i] * roots[j]))?])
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
    let bodies = Incidence::new(n, || (0..n as u32).map(|i| (sets.root(i), i)));
    for body in (0..n).map(|root| bodies.of(root)).filter(|body| !body.is_empty()) {
        let at = |i: usize| body[i] as usize;
        let mut modes = Mat::from_fn(body.len(), k, |i, mode| {
            roots[at(i)] * problem.modes[rows[at(i)] as usize * k + mode]
        });
        orthogonalise(&mut modes);
        let forces = Mat::from_fn(body.len(), k, |i, mode| {
            let column = matrix.col_as_slice(at(i));
            (0..body.len()).map(|j| column[at(j)] * modes[(j, mode)]).sum::<f64>()
        });
        let free = weightless_combinations(
            &(modes.transpose() * forces),
            &(modes.transpose() * &modes),
            NO_ENERGY,
        );
        for shares in free {
            let mode = &modes * faer::ColRef::from_slice(&shares);
            for (j, i) in (0..body.len()).flat_map(|j| (0..body.len()).map(move |i| (j, i))) {
                matrix[(at(i), at(j))] += mode[i] * mode[j];
            }
        }
    }
    matrix
}

/// A small body's rotation about a far point is nearly a shift, and would be lost beside it.
fn orthogonalise(modes: &mut Mat<f64>) {
    for j in 0..modes.ncols() {
        for i in 0..j {
            let squares = modes.col(i).squared_norm_l2().max(f64::MIN_POSITIVE);
            let part = modes.col(i) * (modes.col(i).transpose() * modes.col(j) / squares);
            let mut column = modes.col_mut(j);
            column -= part;
        }
    }
}

fn factorise(matrix: &mut Mat<f64>) -> Result<Llt<f64>> {
    let n = matrix.nrows();
    let is_sound = |found: &Llt<f64>| (0..n).all(|j| found.L()[(j, j)].powi(2) > LEAST_PIVOT);
    if let Some(found) = matrix.llt(Side::Lower).ok().filter(is_sound) {
        return Ok(found);
    }
    (0..n).for_each(|j| matrix[(j, j)] += SHIFT);
    matrix.llt(Side::Lower).map_err(|_| not_positive())
}
