//! Bounds on polynomials over a hypercube.
//!
//! A polynomial is nowhere below its least Bernstein coefficient. Halving the cell again and again
//! brings that bound as near to the true minimum as is wanted.

use super::{corner_node, cube};
use crate::element::Matrix;

const MAX_HALVINGS: usize = 400;
/// A bound this near to a value that the polynomial takes is good enough.
const SLACK: f64 = 0.01;

/// A polynomial on a part of the cell.
struct Fragment {
    coefficients: Vec<f64>,
    least: f64,
}

impl Fragment {
    fn new(coefficients: Vec<f64>) -> Self {
        let finite = |c: &f64| if c.is_finite() { *c } else { f64::NEG_INFINITY };
        Self { least: coefficients.iter().map(finite).fold(f64::INFINITY, f64::min), coefficients }
    }

    /// The coefficients at the corners are the polynomial's values there.
    fn least_corner(&self, n: usize, dim: usize) -> f64 {
        (0..1 << dim)
            .map(|corner| self.coefficients[corner_node(corner, n)])
            .fold(f64::INFINITY, f64::min)
    }

    /// By de Casteljau's algorithm, across the direction along which the polynomial bends most.
    fn halves(self, n: usize, dim: usize) -> [Self; 2] {
        let (mut lower, mut upper) = (self.coefficients.clone(), self.coefficients);
        let lines =
            |stride| (0..cube(n, dim - 1)).map(move |k| k / stride * stride * n + k % stride);
        let bend = |stride: usize| {
            let inner = lines(stride).flat_map(|first| (1..n - 1).map(move |i| first + i * stride));
            inner
                .map(|i| (lower[i - stride] - 2.0 * lower[i] + lower[i + stride]).abs())
                .sum::<f64>()
        };
        let bends = (0..dim).map(|d| (bend(cube(n, d)), cube(n, d)));
        let stride = bends.max_by(|a, b| a.0.total_cmp(&b.0)).expect("a direction").1;
        for first in lines(stride) {
            for round in 1..n {
                for i in (0..n - round).map(|i| first + i * stride) {
                    upper[i] = (upper[i] + upper[i + stride]) / 2.0;
                }
                lower[first + round * stride] = upper[first];
            }
        }
        [lower, upper].map(Self::new)
    }
}

pub fn lower_bound(coefficients: Vec<f64>, n: usize, dim: usize) -> f64 {
    let whole = Fragment::new(coefficients);
    let (mut seen, mut pieces) = (whole.least_corner(n, dim), vec![whole]);
    for _ in 0..MAX_HALVINGS {
        let Some(lowest) = pieces.pop_if(|piece| piece.least < seen - SLACK * seen.abs()) else {
            break;
        };
        for half in lowest.halves(n, dim) {
            seen = seen.min(half.least_corner(n, dim));
            pieces.insert(pieces.partition_point(|piece| piece.least > half.least), half);
        }
    }
    pieces[pieces.len() - 1].least
}

/// Takes a polynomial's values at `points` to its Bernstein coefficients.
pub fn bernstein_from_samples(points: &[f64]) -> Matrix {
    let n = points.len();
    let column = |i: usize| {
        // Multiply the Lagrange polynomial's linear factors together in Bernstein form.
        (0..n).filter(|&j| j != i).fold(vec![1.0], |product: Vec<f64>, j| {
            let [left, right] = [0.0, 1.0].map(|end| (end - points[j]) / (points[i] - points[j]));
            let coefficient = |k: usize| {
                let share = k as f64 / product.len() as f64;
                let lower = k.checked_sub(1).map_or(0.0, |k| product[k]);
                share * lower * right + (1.0 - share) * product.get(k).unwrap_or(&0.0) * left
            };
            (0..=product.len()).map(coefficient).collect()
        })
    };
    Matrix { rows: n, columns: n, entries: (0..n).flat_map(column).collect() }.transposed()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::Quadrature;

    #[test]
    fn bernstein_coefficients_of_a_square() {
        let points = Quadrature::lobatto(4).points;
        let squares: Vec<_> = points.iter().map(|x| x * x).collect();
        let squares = Matrix { rows: 4, columns: 1, entries: squares };
        let found = bernstein_from_samples(&points).times(&squares).entries;
        for (found, expected) in found.iter().zip([0.0, 0.0, 1.0 / 3.0, 1.0]) {
            assert!((found - expected).abs() < 1e-14);
        }
    }
}
