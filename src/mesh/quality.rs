//! Judges cells throughout, and not only at some points.
//!
//! det J is a polynomial, which is nowhere below its least Bernstein coefficient. Halving a cell
//! again and again brings that bound as near to the true minimum as is wanted.

use rayon::prelude::*;

use super::validity::{Sampler, Work, bernstein_from_samples};
use super::{CellMaps, corner_node};
use crate::element::{Matrix, Quadrature, cube};
use crate::error::{Result, require};

/// With more, rounding swamps the Bernstein coefficients.
pub const MAX_DETERMINANT_SAMPLES: usize = 24;
const MAX_HALVINGS: usize = 400;
/// A bound this near to a value that det J takes is good enough.
const SLACK: f64 = 0.01;

#[derive(Clone, Copy, Debug)]
pub struct CellQuality {
    /// det J is nowhere in the cell below this.
    pub bound: f64,
    /// The least `dim det^(2/dim) / |J|^2` at the samples, with the sign of det J.
    pub shape: f64,
}

impl CellQuality {
    pub fn is_valid(&self) -> bool {
        self.bound > 0.0
    }
}

/// The 1D points whose samples fix det J of a map of some degree, and the matrix that takes those
/// to its Bernstein coefficients.
pub fn determinant_samples(dim: usize, degree: usize) -> Result<(Vec<f64>, Matrix)> {
    let most = MAX_DETERMINANT_SAMPLES / dim;
    require!(
        degree <= most,
        "cells of degree {degree} cannot be judged; in {dim}D the most is {most}"
    );
    let points = Quadrature::lobatto((dim * degree).max(2)).points;
    Ok((points.clone(), bernstein_from_samples(&points)))
}

/// Stops with the first error of `go_on`.
pub fn judge_cells(
    maps: &CellMaps,
    go_on: impl Fn() -> Result<()> + Sync,
) -> Result<Vec<CellQuality>> {
    let (points, to_bernstein) = determinant_samples(maps.dim, maps.degree)?;
    let dim = maps.dim;
    for_each_shape(maps, &points, go_on, |shape, work| {
        let coefficients = work.products[0].apply_all(&to_bernstein, dim, &work.determinants, 1);
        CellQuality {
            bound: lower_bound(Piece::new(coefficients.to_vec()), points.len(), dim),
            shape,
        }
    })
}

impl CellMaps {
    /// Those that [`judge_cells`] gives, without the cost of the bounds.
    pub fn shapes(&self, go_on: impl Fn() -> Result<()> + Sync) -> Result<Vec<f64>> {
        for_each_shape(self, &determinant_samples(self.dim, self.degree)?.0, go_on, |shape, _| {
            shape
        })
    }
}

/// `finish` gets each cell's shape and its samples.
fn for_each_shape<T: Send>(
    maps: &CellMaps,
    points: &[f64],
    go_on: impl Fn() -> Result<()> + Sync,
    finish: impl Fn(f64, &mut Work) -> T + Sync,
) -> Result<Vec<T>> {
    let dim = maps.dim;
    let mut sampler = Sampler::new(maps, points);
    sampler.with_norms = true;
    let judge = |work: &mut Work, cell: usize| {
        if maps.degree > 2 || cell.is_multiple_of(64) {
            go_on()?;
        }
        maps.relative_cell(cell, &mut work.relative);
        sampler.sample(work);
        // A power of the shape that needs no root, so that one root serves the whole cell.
        let power = |(det, norm): (&f64, &f64)| {
            det * det.abs() / (norm / dim as f64).powi(dim as i32).max(f64::MIN_POSITIVE)
        };
        let least = work.determinants.iter().zip(&work.norms).map(power).fold(1.0, f64::min);
        Ok(finish(least.abs().powf(1.0 / dim as f64).copysign(least), work))
    };
    (0..maps.n_cells()).into_par_iter().map_init(Work::default, judge).collect()
}

/// For each cell, the least det J on the grid that `points` span.
pub fn least_determinants(maps: &CellMaps, points: &[f64]) -> Vec<f64> {
    let sampler = Sampler::new(maps, points);
    let least = |work: &mut Work, cell| {
        maps.relative_cell(cell, &mut work.relative);
        sampler.sample(work);
        work.determinants.iter().copied().fold(f64::INFINITY, f64::min)
    };
    (0..maps.n_cells()).into_par_iter().map_init(Work::default, least).collect()
}

/// A polynomial on a part of the cell.
struct Piece {
    coefficients: Vec<f64>,
    least: f64,
}

impl Piece {
    fn new(coefficients: Vec<f64>) -> Self {
        let finite = |c: &f64| if c.is_finite() { *c } else { f64::NEG_INFINITY };
        Self { least: coefficients.iter().map(finite).fold(f64::INFINITY, f64::min), coefficients }
    }

    /// The coefficients at the corners are the polynomial's values there.
    fn least_corner(&self, n: usize, dim: usize) -> f64 {
        (0..1 << dim)
            .map(|corner| self.coefficients[corner_node(corner, n - 1)])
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

fn lower_bound(whole: Piece, n: usize, dim: usize) -> f64 {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bound_finds_a_dip_between_the_samples() {
        // x(s) with the slope (s - 0.3)^2 + lift, whose least value is `lift`.
        for lift in [-1e-4, 1e-4, 0.5] {
            let at = |s: &f64| (s - 0.3).powi(3) / 3.0 + lift * s;
            let line: Vec<_> = Quadrature::lobatto(4).points;
            let nodes = line.iter().flat_map(|&y| line.iter().flat_map(move |s| [at(s), y]));
            let bound = judge_cells(&CellMaps::new(2, 3, nodes.collect()).unwrap(), || Ok(()))
                .unwrap()[0]
                .bound;
            assert!(bound <= lift + 1e-14 && bound >= lift - 0.011 * lift.abs(), "{lift}: {bound}");
        }
    }
}
