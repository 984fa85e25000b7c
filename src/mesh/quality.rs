//! Judges cells throughout, and not only at some points.

use rayon::prelude::*;

use super::CellMaps;
use super::validity::Screen;
use super::validity::{Sampler, Samples};
use super::{ByShape, Elements};
use crate::element::{DeterminantBounds, Quadrature};
use crate::error::{Result, require};

/// With more, rounding swamps the Bernstein coefficients.
pub const MAX_DETERMINANT_SAMPLES: usize = 24;

#[derive(Clone, Copy, Debug)]
pub struct CellQuality {
    /// det J is nowhere in the cell below this.
    pub bound: f64,
    /// The least `dim det^(2/dim) / |J|^2` at the samples, with the sign of det J. Here J starts
    /// from the most regular cell of the shape.
    pub shape: f64,
}

impl CellQuality {
    pub fn is_valid(&self) -> bool {
        self.bound > 0.0
    }
}

/// For cells whose maps have these elements.
pub fn determinant_bounds(maps: &Elements) -> Result<ByShape<DeterminantBounds>> {
    let (dim, degree) = (maps.dim(), maps.degree());
    let most = MAX_DETERMINANT_SAMPLES / dim;
    require!(
        degree <= most,
        "cells of degree {degree} cannot be judged; in {dim}D the most is {most}"
    );
    Ok(maps.shapes().map(|reference| DeterminantBounds::new(reference, degree)))
}

/// Stops with the first error of `go_on`.
pub fn judge_cells(
    maps: &CellMaps,
    go_on: impl Fn() -> Result<()> + Sync,
) -> Result<Vec<CellQuality>> {
    let bounds = determinant_bounds(maps.elements())?;
    for_each_shape(maps, &bounds, go_on, |cell, shape, samples| {
        let bound = bounds[cell].lower_bound(&mut samples.scratch[0], &samples.determinants);
        CellQuality { bound, shape }
    })
}

/// The cells that [`judge_cells`] finds invalid, ascending. Most are cleared far more quickly.
pub fn invalid_cells(maps: &CellMaps, go_on: impl Fn() -> Result<()> + Sync) -> Result<Vec<u32>> {
    let screen = Screen::new(maps);
    let doubt =
        |samples: &mut Samples, cell| (!screen.passes(samples, cell)).then_some(cell as u32);
    let cells = (0..maps.n_cells()).into_par_iter();
    let doubtful: Vec<_> = cells.map_init(Samples::default, doubt).flatten().collect();
    let judged = judge_cells(&maps.picked(doubtful.len(), |k| doubtful[k] as usize), go_on)?;
    let invalid = doubtful.into_iter().zip(judged).filter(|(_, quality)| !quality.is_valid());
    Ok(invalid.map(|(cell, _)| cell).collect())
}

impl CellMaps {
    /// Those that [`judge_cells`] gives, without the cost of the bounds.
    pub fn shape_measures(&self, go_on: impl Fn() -> Result<()> + Sync) -> Result<Vec<f64>> {
        for_each_shape(self, &determinant_bounds(self.elements())?, go_on, |_, shape, _| shape)
    }
}

/// `finish` gets each cell with its shape and its samples.
fn for_each_shape<T: Send>(
    maps: &CellMaps,
    bounds: &ByShape<DeterminantBounds>,
    go_on: impl Fn() -> Result<()> + Sync,
    finish: impl Fn(usize, f64, &mut Samples) -> T + Sync,
) -> Result<Vec<T>> {
    let dim = maps.dim();
    let mut sampler = Sampler::new(maps, bounds.map(|own| own.points.clone()));
    sampler.with_norms = true;
    let judge = |samples: &mut Samples, cell: usize| {
        if maps.degree() > 2 || cell.is_multiple_of(64) {
            go_on()?;
        }
        maps.relative_cell(cell, &mut samples.relative);
        sampler.sample(samples, cell);
        // A power of the shape that needs no root, so that one root serves the whole cell.
        let power = |(det, norm): (&f64, &f64)| {
            det * det.abs() / (norm / dim as f64).powi(dim as i32).max(f64::MIN_POSITIVE)
        };
        let least = samples.determinants.iter().zip(&samples.norms).map(power).fold(1.0, f64::min);
        Ok(finish(cell, least.abs().powf(1.0 / dim as f64).copysign(least), samples))
    };
    (0..maps.n_cells()).into_par_iter().map_init(Samples::default, judge).collect()
}

/// For each cell, the least det J at the points of a rule.
pub fn least_determinants(maps: &CellMaps, rule: &Quadrature) -> Vec<f64> {
    let sampler = Sampler::at_rule(maps, rule);
    let least = |samples: &mut Samples, cell| {
        maps.relative_cell(cell, &mut samples.relative);
        sampler.sample(samples, cell);
        samples.determinants.iter().copied().fold(f64::INFINITY, f64::min)
    };
    (0..maps.n_cells()).into_par_iter().map_init(Samples::default, least).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::Quadrature;
    use crate::element::{Element, Figure};

    #[test]
    fn the_bound_finds_a_dip_between_the_samples() {
        // x(s) with the slope (s - 0.3)^2 + lift, whose least value is `lift`.
        for lift in [-1e-4, 1e-4, 0.5] {
            let at = |s: &f64| (s - 0.3).powi(3) / 3.0 + lift * s;
            let line: Vec<_> = Quadrature::lobatto(4).points;
            let nodes = line.iter().flat_map(|&y| line.iter().flat_map(move |s| [at(s), y]));
            let bound = judge_cells(
                &CellMaps::uniform(
                    &Element::lobatto(Figure::Quadrilateral.reference(), 3),
                    nodes.collect(),
                )
                .unwrap(),
                || Ok(()),
            )
            .unwrap()[0]
                .bound;
            assert!(bound <= lift + 1e-14 && bound >= lift - 0.011 * lift.abs(), "{lift}: {bound}");
        }
    }
}
