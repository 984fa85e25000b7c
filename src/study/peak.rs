//! The largest value of a result at the cells' nodes.
//!
//! Where a cell's sides meet at nearly 180 degrees, or in a collapsed corner, its Jacobian is almost
//! singular and blows up the error of a gradient. Such nodes do not count; the cell's others do.

use rayon::prelude::*;

use super::points::values_of;
use crate::element::{Element, Gradients, Quadrature, cross, dot};
use crate::error::Result;
use crate::mesh::CellMaps;
use crate::mesh::{ByShape, Elements};
use crate::operator::Integrand;
use crate::space::Algebra;

/// The least sine of a node's angle, as a share of the cell's best: about 165 degrees.
const LEAST_SINE: f64 = 0.25;
/// The least det J, as a share of the cell's largest. In a collapsed corner the angle is rounding.
const LEAST_DETERMINANT: f64 = 1e-6;

pub(super) fn peak(integrand: Integrand, algebra: &Algebra, result: &str) -> Result<f64> {
    let setup = integrand.setup;
    let elements = &setup.elements;
    let rule = Some(Quadrature::lobatto(elements.degree() + 1));
    let work = Integrand { rule, ..integrand }.evaluate(&[result.into()])?;
    let _host = setup.reserve_with_cells(8 * work.length())?;
    let values = values_of(work, algebra)?;

    let given = setup.mesh()?.maps();
    let is_lowered = given.is_too_curved_for(elements.degree(), setup.layout.components);
    let lowered = is_lowered.then(|| setup.maps()).transpose()?;
    let corners = Corners::new(lowered.as_ref().unwrap_or(given), elements);
    let raise = |peak: f64, (cell, values): (usize, &[f64])| {
        if !values.iter().any(|&value| value > peak) {
            return peak;
        }
        let sound = values.iter().zip(corners.are_sound(cell));
        let sound = sound.filter(|&(value, is_sound)| is_sound && value.is_finite());
        sound.fold(peak, |peak, (&value, _)| peak.max(value))
    };
    let cells = values.par_chunks(elements.largest().n_nodes()).enumerate();
    Ok(cells.fold(|| 0.0, raise).reduce(|| 0.0, f64::max))
}

/// The angles between a cell's directions at its nodes.
struct Corners<'a> {
    maps: &'a CellMaps,
    gradients: ByShape<Gradients>,
}

impl<'a> Corners<'a> {
    fn new(maps: &'a CellMaps, elements: &Elements) -> Self {
        let at_nodes = |own: &Element| own.gradients_at(&elements.on(own.reference()).nodes());
        Self { maps, gradients: maps.elements().map(at_nodes) }
    }

    fn are_sound(&self, cell: usize) -> Vec<bool> {
        let measure = |[a, b, c]: [[f64; 3]; 3]| {
            let determinant = dot(a, cross(b, c));
            (determinant, determinant / (dot(a, a) * dot(b, b) * dot(c, c)).sqrt())
        };
        let mut positions = Vec::new();
        self.maps.relative_cell(cell, &mut positions);
        let (determinants, sines): (Vec<_>, Vec<_>) = self.gradients[cell]
            .tangents(&mut Default::default(), &positions)
            .iter()
            .map(measure)
            .unzip();
        let largest = |values: &[f64]| values.iter().copied().fold(0.0, f64::max);
        let least_determinant = LEAST_DETERMINANT * largest(&determinants);
        let least_sine = LEAST_SINE * largest(&sines);
        let is_sound =
            |(&determinant, &sine)| determinant >= least_determinant && sine >= least_sine;
        determinants.iter().zip(&sines).map(is_sound).collect()
    }
}
