//! The Chebyshev polynomials that smooth, for a largest eigenvalue of one.

/// Where a solve is slow the smoother misses a wide band of errors, as on stretched cells. It then
/// gets this degree, and reaches down to this share of the largest eigenvalue.
const STRONG_DEGREE: usize = 10;
const STRONG_LOWER_BOUND: f64 = 0.002;

#[derive(Clone, Copy, Default)]
pub struct Smoothing {
    pub degree: usize,
    /// The degree was left to the solver.
    pub may_grow: bool,
}

/// The next step is `keep` times the last, plus `take` times the weighted residual.
pub struct Step {
    pub keep: f64,
    pub take: f64,
}

impl Smoothing {
    pub fn new(given: Option<usize>, usual: usize) -> Self {
        Self { degree: given.unwrap_or(usual), may_grow: given.is_none() }
    }

    /// From degree four on, the diagonal of a dense basis is a poorer guide than that of a product.
    pub fn for_dense_basis(self) -> Self {
        Self { degree: self.degree + if self.may_grow { 2 } else { 0 }, ..self }
    }

    /// Of the fourth kind (Lottes, 2023), which needs no lower bound.
    pub fn steps(self) -> Vec<Step> {
        let step = |k: f64| Step { keep: (k - 1.0) / (k + 3.0), take: (4.0 * k + 4.0) / (k + 3.0) };
        (0..self.degree).map(|i| step(2.0 * i as f64)).collect()
    }

    /// Of the first kind.
    pub fn strong_steps() -> Vec<Step> {
        let middle = (1.0 + STRONG_LOWER_BOUND) / 2.0;
        let half_width = 1.0 - middle;
        let mut steps = vec![Step { keep: 0.0, take: middle.recip() }];
        let mut ratio = half_width / middle;
        while steps.len() < STRONG_DEGREE {
            let next = (2.0 * middle / half_width - ratio).recip();
            steps.push(Step { keep: next * ratio, take: 2.0 * next / half_width });
            ratio = next;
        }
        steps
    }
}
