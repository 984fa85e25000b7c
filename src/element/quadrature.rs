//! One-dimensional quadrature rules on `[0,1]`. From one of them each shape makes its [`super::Rule`].

use std::f64::consts::PI;

use super::MAX_POINTS;
use crate::error::{Result, require, require_finite, require_in, require_length};

#[derive(Clone, Debug, PartialEq)]
pub struct Quadrature {
    pub points: Vec<f64>,
    pub weights: Vec<f64>,
    pub kind: RuleKind,
}

/// What a quadrature becomes on shapes other than hypercubes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleKind {
    /// A Gauss rule that is exact to the same degree.
    Gauss,
    /// Likewise, but two degrees less on tetrahedra, where det J is seldom of any degree.
    Usual,
    /// The points that the line spans, with equal weights.
    Weighted,
    /// Those points with weights of one.
    Samples,
}

impl Quadrature {
    /// A client's own rule.
    pub fn new(points: Vec<f64>, weights: Vec<f64>) -> Result<Self> {
        require_in("the number of points", points.len(), 1..=MAX_POINTS)?;
        require_length("weights", weights.len(), points.len(), "one per point")?;
        require_finite("weights", &weights)?;
        require_unit_interval("points", &points)?;
        let sum: f64 = weights.iter().sum();
        require!((sum - 1.0).abs() < 1e-6, "the weights sum to {sum}; on [0,1] they must sum to 1");
        Ok(Self { points, weights, kind: RuleKind::Weighted })
    }

    /// The default for a basis of some degree.
    pub fn usual(degree: usize) -> Self {
        Self { kind: RuleKind::Usual, ..Self::gauss(degree + 2) }
    }

    /// The Gauss-Legendre rule, exact to degree `2n - 1`.
    pub fn gauss(n: usize) -> Self {
        Self::mirrored(n, RuleKind::Gauss, |i| {
            let guess = -(PI * (i as f64 + 0.75) / (n as f64 + 0.5)).cos();
            let x = newton(guess, |x| legendre(n, x));
            let slope = legendre(n, x).1;
            (x, 2.0 / ((1.0 - x * x) * slope * slope))
        })
    }

    /// The Gauss-Lobatto rule, which has both ends among its `n >= 2` points.
    pub fn lobatto(n: usize) -> Self {
        let scale = (n * (n - 1)) as f64;
        Self::mirrored(n, RuleKind::Weighted, |i| {
            if i == 0 {
                return (-1.0, 2.0 / scale);
            }
            let x = newton(-(PI * i as f64 / (n - 1) as f64).cos(), |x| {
                let (value, slope) = legendre(n - 1, x);
                (slope, (2.0 * x * slope - scale * value) / (1.0 - x * x))
            });
            (x, 2.0 / (scale * legendre(n - 1, x).0.powi(2)))
        })
    }

    /// Points to sample at, for work that takes no integral.
    pub fn samples(points: Vec<f64>) -> Self {
        let weights = vec![1.0; points.len()];
        Self { points, weights, kind: RuleKind::Samples }
    }

    pub fn n_points(&self) -> usize {
        self.points.len()
    }

    /// Builds a rule from the left half of one on `[-1,1]`, so that it is symmetric to rounding.
    fn mirrored(n: usize, kind: RuleKind, left_half: impl Fn(usize) -> (f64, f64)) -> Self {
        let (mut points, mut weights) = (vec![0.0; n], vec![0.0; n]);
        for i in 0..n.div_ceil(2) {
            let (x, weight) = left_half(i);
            let point = if 2 * i + 1 == n { 0.5 } else { (1.0 + x) / 2.0 };
            (points[i], points[n - 1 - i]) = (point, 1.0 - point);
            (weights[i], weights[n - 1 - i]) = (weight / 2.0, weight / 2.0);
        }
        Self { points, weights, kind }
    }
}

pub(super) fn require_unit_interval(field: &str, points: &[f64]) -> Result<()> {
    for (i, point) in points.iter().enumerate() {
        require!((0.0..=1.0).contains(point), "{field}[{i}] is {point}; it must lie in [0,1]");
    }
    Ok(())
}

/// The Legendre polynomial of degree `n >= 1` and its derivative, inside `(-1,1)`.
fn legendre(n: usize, x: f64) -> (f64, f64) {
    let (mut previous, mut current) = (1.0, x);
    for k in (2..=n).map(|k| k as f64) {
        (previous, current) = (current, ((2.0 * k - 1.0) * x * current - (k - 1.0) * previous) / k);
    }
    (current, n as f64 * (previous - x * current) / (1.0 - x * x))
}

fn newton(guess: f64, value_and_slope: impl Fn(f64) -> (f64, f64)) -> f64 {
    (0..10).fold(guess, |x, _| {
        let (value, slope) = value_and_slope(x);
        x - value / slope
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_exact_to(rule: &Quadrature, degree: usize) {
        for power in 0..=degree as i32 {
            let terms = rule.points.iter().zip(&rule.weights);
            let integral: f64 = terms.map(|(x, w)| w * x.powi(power)).sum();
            assert!((integral * f64::from(power + 1) - 1.0).abs() < 5e-14, "{rule:?}, x^{power}");
        }
    }

    #[test]
    fn rules_integrate_polynomials_of_their_degree() {
        for n in 1..=64 {
            assert_exact_to(&Quadrature::gauss(n), 2 * n - 1);
            assert_exact_to(&Quadrature::lobatto(n + 1), 2 * n - 1);
        }
    }

    #[test]
    fn gauss_agrees_with_an_independent_library() {
        for n in 2..=MAX_POINTS {
            let theirs = gauss_quad::GaussLegendre::new(n.try_into().unwrap());
            let mut pairs = theirs.as_node_weight_pairs().to_vec();
            pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
            let ours = Quadrature::gauss(n);
            for (i, (x, w)) in pairs.into_iter().enumerate() {
                assert!((2.0 * ours.points[i] - 1.0 - x).abs() < 1e-14);
                assert!((2.0 * ours.weights[i] - w).abs() < 1e-14);
            }
        }
    }
}
