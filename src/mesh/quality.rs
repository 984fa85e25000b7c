//! Judges cells throughout, and not only at some points.

use rayon::prelude::*;

use super::CellMaps;
use super::validity::{Sampler, Samples};
use crate::element::Element;
use crate::error::{Result, require};

/// With more, rounding swamps the Bernstein coefficients.
pub const MAX_DETERMINANT_SAMPLES: usize = 24;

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

/// The element whose nodal values fix det J of a map with the given one.
pub fn determinant_element(map: &Element) -> Result<Element> {
    let (dim, degree) = (map.dim(), map.degree());
    let most = MAX_DETERMINANT_SAMPLES / dim;
    require!(
        degree <= most,
        "cells of degree {degree} cannot be judged; in {dim}D the most is {most}"
    );
    Ok(map.of_degree(map.reference().determinant_degree(degree).max(1)))
}

/// Stops with the first error of `go_on`.
pub fn judge_cells(
    maps: &CellMaps,
    go_on: impl Fn() -> Result<()> + Sync,
) -> Result<Vec<CellQuality>> {
    let element = determinant_element(maps.element())?;
    let to_bernstein = element.to_bernstein();
    for_each_shape(maps, element.line(), go_on, |shape, samples| {
        let coefficients = to_bernstein.apply(&mut samples.scratch[0], &samples.determinants, 1);
        CellQuality { bound: element.lower_bound(coefficients.to_vec()), shape }
    })
}

impl CellMaps {
    /// Those that [`judge_cells`] gives, without the cost of the bounds.
    pub fn shapes(&self, go_on: impl Fn() -> Result<()> + Sync) -> Result<Vec<f64>> {
        for_each_shape(self, determinant_element(self.element())?.line(), go_on, |shape, _| shape)
    }
}

/// `finish` gets each cell's shape and its samples.
fn for_each_shape<T: Send>(
    maps: &CellMaps,
    line: &[f64],
    go_on: impl Fn() -> Result<()> + Sync,
    finish: impl Fn(f64, &mut Samples) -> T + Sync,
) -> Result<Vec<T>> {
    let dim = maps.dim();
    let mut sampler = Sampler::new(maps, line);
    sampler.with_norms = true;
    let judge = |samples: &mut Samples, cell: usize| {
        if maps.degree() > 2 || cell.is_multiple_of(64) {
            go_on()?;
        }
        maps.relative_cell(cell, &mut samples.relative);
        sampler.sample(samples);
        // A power of the shape that needs no root, so that one root serves the whole cell.
        let power = |(det, norm): (&f64, &f64)| {
            det * det.abs() / (norm / dim as f64).powi(dim as i32).max(f64::MIN_POSITIVE)
        };
        let least = samples.determinants.iter().zip(&samples.norms).map(power).fold(1.0, f64::min);
        Ok(finish(least.abs().powf(1.0 / dim as f64).copysign(least), samples))
    };
    (0..maps.n_cells()).into_par_iter().map_init(Samples::default, judge).collect()
}

/// For each cell, the least det J at the points that `line` spans.
pub fn least_determinants(maps: &CellMaps, line: &[f64]) -> Vec<f64> {
    let sampler = Sampler::new(maps, line);
    let least = |samples: &mut Samples, cell| {
        maps.relative_cell(cell, &mut samples.relative);
        sampler.sample(samples);
        samples.determinants.iter().copied().fold(f64::INFINITY, f64::min)
    };
    (0..maps.n_cells()).into_par_iter().map_init(Samples::default, least).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::Quadrature;

    #[test]
    fn the_bound_finds_a_dip_between_the_samples() {
        // x(s) with the slope (s - 0.3)^2 + lift, whose least value is `lift`.
        for lift in [-1e-4, 1e-4, 0.5] {
            let at = |s: &f64| (s - 0.3).powi(3) / 3.0 + lift * s;
            let line: Vec<_> = Quadrature::lobatto(4).points;
            let nodes = line.iter().flat_map(|&y| line.iter().flat_map(move |s| [at(s), y]));
            let bound = judge_cells(
                &CellMaps::new(CellMaps::element_of(2, 3).unwrap(), nodes.collect()).unwrap(),
                || Ok(()),
            )
            .unwrap()[0]
                .bound;
            assert!(bound <= lift + 1e-14 && bound >= lift - 0.011 * lift.abs(), "{lift}: {bound}");
        }
    }
}
