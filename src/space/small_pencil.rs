//! Small dense eigenproblems in a basis that need not be independent.

use faer::{Mat, Side};

/// A combination of vectors of size one whose square is below this is taken to vanish.
const LEAST_SQUARE: f64 = 1e-10;

fn eigen(matrix: &Mat<f64>) -> Option<(Vec<f64>, Mat<f64>)> {
    let found = matrix.self_adjoint_eigen(Side::Lower).ok()?;
    Some(((0..matrix.nrows()).map(|k| found.S()[k]).collect(), found.U().to_owned()))
}

/// Orthonormal combinations of some vectors, as columns, from the matrix of their products. Those
/// that vanish are left out (Stathopoulos and Wu, 2002).
pub fn orthonormal_combinations(size: &Mat<f64>) -> Option<Mat<f64>> {
    let n = size.nrows();
    let unit = |i: usize| if size[(i, i)] > 0.0 { size[(i, i)].sqrt().recip() } else { 0.0 };
    let (squares, axes) = eigen(&Mat::from_fn(n, n, |i, j| unit(i) * size[(i, j)] * unit(j)))?;
    let kept: Vec<_> = (0..n).filter(|&k| squares[k] > LEAST_SQUARE).collect();
    kept.first()?;
    Some(Mat::from_fn(n, kept.len(), |i, k| unit(i) * axes[(i, kept[k])] / squares[kept[k]].sqrt()))
}

/// The values of `a x = value size x`, ascending, and the vectors as columns of size one.
pub fn eigenpairs(a: &Mat<f64>, size: &Mat<f64>) -> Option<(Vec<f64>, Mat<f64>)> {
    let basis = orthonormal_combinations(size)?;
    let (values, directions) = eigen(&(basis.transpose() * a * &basis))?;
    Some((values, &basis * &directions))
}
