//! The polynomials that are orthogonal on `[0,1]` under the weight `(1 - x)^alpha`.

use std::f64::consts::PI;
use std::ops::{Add, Mul, Sub};

use crate::element::Point;

/// A function's value, and then its three derivatives.
#[derive(Clone, Copy, Debug)]
pub(in crate::element) struct Jet(pub [f64; 4]);

impl Jet {
    pub const ONE: Self = Self::constant(1.0);

    pub const fn constant(value: f64) -> Self {
        Self([value, 0.0, 0.0, 0.0])
    }

    pub fn coordinates([x, y, z]: Point) -> [Self; 3] {
        [[x, 1.0, 0.0, 0.0], [y, 0.0, 1.0, 0.0], [z, 0.0, 0.0, 1.0]].map(Self)
    }

    pub fn over(self, divisor: Self) -> Self {
        let quotient = self.0[0] / divisor.0[0];
        let mut result = (self - divisor * quotient) * divisor.0[0].recip();
        result.0[0] = quotient;
        result
    }
}

impl Add for Jet {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|k| self.0[k] + other.0[k]))
    }
}

impl Sub for Jet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|k| self.0[k] - other.0[k]))
    }
}

impl Mul<f64> for Jet {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self(self.0.map(|x| factor * x))
    }
}

impl Mul for Jet {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let mut product = self * other.0[0] + other * self.0[0];
        product.0[0] = self.0[0] * other.0[0];
        product
    }
}

/// Those up to a degree, each as `width^n P_n(x / width)`: a polynomial even where `width` is zero.
pub(super) fn polynomials(degree: usize, alpha: usize, x: Jet, width: Jet) -> Vec<Jet> {
    let (alpha, centred) = (alpha as f64, x * 2.0 - width);
    let mut all = vec![Jet::ONE, (centred * (alpha + 2.0) + width * alpha) * 0.5];
    for k in 2..=degree {
        let (n, sum) = (k as f64, 2.0 * k as f64 + alpha);
        let last = (centred * (sum * (sum - 2.0)) + width * alpha.powi(2)) * (sum - 1.0);
        let before = width * width * (2.0 * (n + alpha - 1.0) * (n - 1.0) * sum);
        let scale = 2.0 * n * (n + alpha) * (sum - 2.0);
        all.push((last * all[k - 1] - before * all[k - 2]) * scale.recip());
    }
    all.truncate(degree + 1);
    all
}

/// The points and weights of the Gauss rule of `n` points for that weight.
pub(super) fn gauss(n: usize, alpha: usize) -> Vec<(f64, f64)> {
    const NEWTON_STEPS: usize = 20;
    let at = |x: f64| polynomials(n, alpha, Jet::coordinates([x, 0.0, 0.0])[0], Jet::ONE)[n].0;
    let mut rule: Vec<(f64, f64)> = Vec::new();
    for k in 0..n {
        let chebyshev = (1.0 - (PI * (k as f64 + 0.5) / n as f64).cos()) / 2.0;
        let mut x = rule.last().map_or(chebyshev, |last| last.0.midpoint(chebyshev));
        // With the roots found so far divided out, Newton's method cannot return to one.
        for _ in 0..NEWTON_STEPS {
            let [value, slope, ..] = at(x);
            let repulsion: f64 = rule.iter().map(|root| (x - root.0).recip()).sum();
            x -= value / (slope - repulsion * value);
        }
        rule.push((x, (x * (1.0 - x) * at(x)[1].powi(2)).recip()));
    }
    rule
}
