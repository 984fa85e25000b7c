//! The least and the largest value of a result at the cells' nodes.
//!
//! Where a cell's sides meet at nearly 180 degrees, or in a collapsed corner, its Jacobian is almost
//! singular and blows up the error of a gradient. Such nodes do not count; the cell's others do.

use std::sync::Arc;

use rayon::prelude::*;

use crate::backend::Buffer;
use crate::element::{Element, Gradients, Quadrature, cross, dot};
use crate::error::{Error, Result, invalid};
use crate::mesh::{ByShape, CellMaps, Elements, Mesh};
use crate::operator::{Coefficients, Integrand, PointWork, Setup};
use crate::space::Algebra;

/// The least sine of a node's angle, as a share of the cell's best: about 165 degrees.
const LEAST_SINE: f64 = 0.25;
/// The least det J, as a share of the cell's largest. In a collapsed corner the angle is rounding.
const LEAST_DETERMINANT: f64 = 1e-6;

#[derive(Clone, Default)]
pub struct Extremum {
    pub value: f64,
    pub at: Vec<f64>,
    pub region: String,
    /// The longest edge of its cell.
    pub(super) cell_size: f64,
}

#[derive(Clone)]
pub struct Extremes {
    pub name: String,
    pub min: Extremum,
    pub max: Extremum,
}

pub(super) struct ExtremeFinder {
    setup: Arc<Setup>,
    work: PointWork,
    /// `None` stands for all.
    cells: Option<Vec<u32>>,
}

/// A node of a cell, with its value times the sign that is sought.
#[derive(Clone, Copy)]
struct NodalValue {
    value: f64,
    cell: usize,
    node: usize,
}

impl ExtremeFinder {
    pub fn new(integrand: Integrand, expressions: &[String], regions: &[String]) -> Result<Self> {
        let setup = integrand.setup.clone();
        let select =
            || setup.mesh()?.select_cells(regions).map_err(|error| error.in_field("region"));
        let cells = (!regions.is_empty()).then(select).transpose()?;
        let rule = Some(Quadrature::lobatto(setup.degree() + 1));
        let work = Integrand { rule, ..integrand }.evaluate(expressions)?;
        if work.length() != setup.n_cells() * setup.elements.largest().n_nodes() {
            return Err(Error::about("of", "must be a scalar, such as u[0] or norm(u)".into()));
        }
        Ok(Self { work: work.compiling()?, setup, cells })
    }

    /// For each of `signs`, where the value times that is largest.
    pub fn find<const N: usize>(
        &mut self,
        algebra: &Algebra,
        u: &Buffer,
        changes: &Coefficients,
        signs: [f64; N],
    ) -> Result<[Option<Extremum>; N]> {
        let (setup, elements) = (&self.setup, &self.setup.elements);
        let _host = setup.reserve_with_cells(8 * self.work.length())?;
        self.work.change(changes);
        let (values, width) = (self.work.values(algebra, Some(u))?, elements.largest().n_nodes());
        let mesh = setup.mesh()?;
        let is_lowered = mesh.maps().is_too_curved_for(elements.degree(), setup.layout.components);
        let lowered = is_lowered.then(|| setup.maps()).transpose()?;
        let maps = lowered.as_ref().unwrap_or(mesh.maps());
        let corners = Corners::new(maps, elements);

        let better = |best: NodalValue, other: NodalValue| {
            if other.value > best.value { other } else { best }
        };
        let nothing = || NodalValue { value: f64::NEG_INFINITY, cell: 0, node: 0 };
        let find = |sign: f64| {
            let raise = |best: NodalValue, k: usize| {
                let cell = self.cells.as_ref().map_or(k, |cells| cells[k] as usize);
                let values = &values[cell * width..][..width];
                if !values.iter().any(|value| sign * value > best.value) {
                    return best;
                }
                let nodes = values.iter().zip(corners.are_sound(cell)).enumerate();
                let sound = nodes.filter(|(_, (value, is_sound))| *is_sound && value.is_finite());
                sound
                    .map(|(node, (value, _))| NodalValue { value: sign * value, cell, node })
                    .fold(best, better)
            };
            let count = self.cells.as_ref().map_or(setup.n_cells(), Vec::len);
            let NodalValue { value, cell, node } =
                (0..count).into_par_iter().fold(nothing, raise).reduce(nothing, better);
            value.is_finite().then(|| Extremum {
                value: sign * value,
                at: maps.position(cell, elements[cell].nodes().get(node)),
                region: region_of(mesh, cell as u32),
                cell_size: maps.edge_lengths(cell).fold(0.0, f64::max),
            })
        };
        Ok(signs.map(find))
    }

    pub fn both(
        &mut self,
        name: &str,
        algebra: &Algebra,
        u: &Buffer,
        changes: &Coefficients,
    ) -> Result<Extremes> {
        let [min, max] = self.find(algebra, u, changes, [-1.0, 1.0])?;
        let (min, max) = min.zip(max).ok_or_else(|| invalid!("`of` is finite at no node"))?;
        Ok(Extremes { name: name.into(), min, max })
    }
}

fn region_of(mesh: &Mesh, cell: u32) -> String {
    let region =
        mesh.regions().iter().rev().find(|region| region.cells.binary_search(&cell).is_ok());
    region
        .and_then(|region| region.name.clone().or(region.id.map(|id| id.to_string())))
        .unwrap_or_default()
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
