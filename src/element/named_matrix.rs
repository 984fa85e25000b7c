//! The matrices that spectral element codes build from a set of nodes.

use super::{Matrix, Quadrature, check_nodes};
use crate::error::{Result, require, require_finite, require_in, require_length};

/// The most rows or columns of a contraction's matrix.
pub const MAX_NODES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interval {
    ZeroToOne,
    MinusOneToOne,
}

impl Interval {
    fn length(self) -> f64 {
        if self == Self::ZeroToOne { 1.0 } else { 2.0 }
    }
}

/// Nodes moved to `[0,1]`, with weights where they have their own.
pub struct NodeSet {
    points: Vec<f64>,
    weights: Vec<f64>,
}

impl NodeSet {
    pub fn gauss(n: usize) -> Result<Self> {
        require_in("gauss", n, 1..=MAX_NODES)?;
        let Quadrature { points, weights, .. } = Quadrature::gauss(n);
        Ok(Self { points, weights })
    }

    pub fn lobatto(n: usize) -> Result<Self> {
        require_in("lobatto", n, 2..=MAX_NODES)?;
        let Quadrature { points, weights, .. } = Quadrature::lobatto(n);
        Ok(Self { points, weights })
    }

    pub fn uniform(n: usize) -> Result<Self> {
        require_in("uniform", n, 2..=MAX_NODES)?;
        Ok(Self {
            points: (0..n).map(|i| i as f64 / (n - 1) as f64).collect(),
            weights: Vec::new(),
        })
    }

    /// The weights may be empty; only their ratios matter.
    pub fn given(points: &[f64], weights: &[f64], interval: Interval) -> Result<Self> {
        require_in("the number of points", points.len(), 1..=MAX_NODES)?;
        let left = 1.0 - interval.length();
        for (i, point) in points.iter().enumerate() {
            require!(
                (left..=1.0).contains(point),
                "points[{i}] is {point}; it must lie in [{left},1]"
            );
        }
        if !weights.is_empty() {
            require_length("weights", weights.len(), points.len(), "one per point")?;
            require_finite("weights", weights)?;
        }
        Ok(Self {
            points: points.iter().map(|x| (x - left) / interval.length()).collect(),
            weights: weights.into(),
        })
    }

    pub fn interpolation(&self, to: &Self) -> Result<Matrix> {
        self.values_at(&to.points)
    }

    pub fn boundary(&self) -> Result<Matrix> {
        self.values_at(&[0.0, 1.0])
    }

    pub fn derivative(&self, interval: Interval) -> Result<Matrix> {
        check_nodes("points", &self.points)?;
        let mut matrix = Matrix::derivative(&self.points, &self.points);
        matrix.entries.iter_mut().for_each(|entry| *entry /= interval.length());
        Ok(matrix)
    }

    /// The derivative moved onto the test function, as discontinuous Galerkin methods have it.
    pub fn weak_derivative(&self, interval: Interval) -> Result<Matrix> {
        let (derivative, n) = (self.derivative(interval)?, self.points.len());
        let mut weights = self.weights.clone();
        if weights.is_empty() {
            let exact = Quadrature::gauss(n);
            weights = Matrix { rows: 1, columns: n, entries: exact.weights }
                .times(&self.values_at(&exact.points)?)
                .entries;
        }
        let total: f64 = weights.iter().sum();
        for (i, weight) in weights.iter().enumerate() {
            require!(
                weight.abs() > 1e-13 * total.abs(),
                "node {i} has a weight of zero, and a weak derivative divides by it"
            );
        }
        Ok(Matrix::from_fn(n, n, |i, a| -derivative[(a, i)] * weights[a] / weights[i]))
    }

    fn values_at(&self, points: &[f64]) -> Result<Matrix> {
        check_nodes("points", &self.points)?;
        Ok(Matrix::interpolation(&self.points, points))
    }
}
