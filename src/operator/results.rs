//! A field for people to look at: its values at given points, and VTU files.

use std::sync::Arc;

use rayon::prelude::*;

use super::buffer_writer::BufferWriter;
use super::{Integrand, Setup};
use crate::backend::{Buffer, ElementType, RowAction, RowMatrix, SparseRows};
use crate::element::Quadrature;
use crate::error::{Error, Result, invalid, quoted, require, require_finite};
use crate::formats::{VtuField, VtuResults};
use crate::mesh::parallel::timed;
use crate::mesh::{CellPlace, Mesh, Rim, try_locate};
use crate::space::Algebra;

/// What each cell's box takes in the tree that finds points.
const BYTES_TO_LOCATE: usize = 144;

impl Setup {
    /// The matrix that takes a vector to `[point][component]` at some physical points.
    pub fn sampler(&self, points: &[f64]) -> Result<RowMatrix> {
        let dim = self.dim();
        require!(
            !points.is_empty() && points.len().is_multiple_of(dim),
            "points has {} entries; expected {dim} for each point",
            points.len()
        );
        self.sampler_weights(points.len() / dim)?;
        self.sampler_at(&self.places_of(points)?)
    }

    fn sampler_weights(&self, n_points: usize) -> Result<usize> {
        let weights = n_points * self.elements.largest().n_nodes() * self.layout.components;
        require!(weights <= self.max_constraint_weights, "there are too many points for one call");
        Ok(weights)
    }

    /// Likewise where the points have been found.
    pub fn sampler_at(&self, places: &[CellPlace]) -> Result<RowMatrix> {
        let (elements, layout) = (&self.elements, self.layout);
        let _host =
            self.queue.host_bytes.reserve(24 * self.sampler_weights(places.len())? as u128)?;
        let (numbering, mut rows) = (self.numbering(), SparseRows::default());
        for &(cell, reference) in places {
            self.queue.check_wanted()?;
            let weights = elements[cell as usize].at(reference);
            for c in 0..layout.components {
                let nodes = numbering.cell(cell as usize).iter().zip(weights.values());
                rows.push(
                    rows.rows.len() as u32,
                    nodes.map(|(&node, weight)| (layout.entry(node, c), weight)),
                );
            }
        }
        RowMatrix::new(&self.queue, &rows)
    }

    /// Refuses a point outside the mesh.
    pub fn places_of(&self, points: &[f64]) -> Result<Vec<CellPlace>> {
        require_finite("points", points)?;
        let places = self.locate(points)?.into_iter().zip(points.chunks(self.dim())).enumerate();
        let inside = |(index, (place, point)): (usize, (Option<CellPlace>, &[f64]))| {
            place.ok_or_else(|| invalid!("point {index}, {point:?}, lies outside the mesh"))
        };
        places.map(inside).collect()
    }

    /// As [`Self::locate`], within some cells.
    pub fn locate_among(&self, cells: &[u32], points: &[f64]) -> Result<Vec<Option<CellPlace>>> {
        let _host = self.reserve_with_cells(2 * BYTES_TO_LOCATE * cells.len())?;
        let maps = self.maps()?.picked(cells.len(), |k| cells[k] as usize);
        let places = try_locate(&maps, points, || self.queue.check_wanted())?;
        Ok(places
            .into_iter()
            .map(|place| place.map(|(k, reference)| (cells[k as usize], reference)))
            .collect())
    }

    /// Each point's cell and reference coordinates, or those of the boundary if it is just outside.
    pub fn locate(&self, points: &[f64]) -> Result<Vec<Option<CellPlace>>> {
        let _host = self.reserve_with_cells(BYTES_TO_LOCATE * self.n_cells())?;
        let cells = self.maps()?;
        let locate = |maps| try_locate(maps, points, || self.queue.check_wanted());
        let mut places = locate(&cells)?;
        if places.iter().all(Option::is_some) {
            return Ok(places);
        }
        // Cells that were lowered to this degree miss points that the mesh's own have.
        let degree = self.degree();
        let given = self.mesh().ok().map(Mesh::maps).filter(|given| {
            !self.geometry().moved && given.is_too_curved_for(degree, self.layout.components)
        });
        if let Some(given) = given {
            let _host = self.queue.host_bytes.reserve(self.size(1).bytes().1)?;
            let pairs = places.iter_mut().zip(locate(given)?);
            pairs.for_each(|(place, in_given)| *place = place.or(in_given));
        }
        // A client's own cells may not tell where their boundary is.
        let faces = match self.exterior_faces() {
            Err(Error::Invalid(_)) => return Ok(places),
            faces => faces?,
        };
        let maps = given.unwrap_or(&cells);
        let _host =
            self.queue.host_bytes.reserve((faces.len() * Rim::bytes_per_face(maps)) as u128)?;
        let rim = Rim::new(maps, faces, &self.cell_names());
        for (place, point) in places.iter_mut().zip(points.chunks(self.dim())) {
            self.queue.check_wanted()?;
            *place = place.or_else(|| rim.find(point));
            if place.is_none() {
                break;
            }
        }
        Ok(places)
    }

    pub fn sample(&self, sampler: &RowMatrix, u: &Buffer, values: &Buffer) -> Result<()> {
        self.constraints.run(sampler, RowAction::Assign { constants: None }, u, values, 1.0)
    }
}

/// An expression for a file, on a set-up of the same cells.
pub struct NamedField<'a> {
    pub name: &'a str,
    pub expression: &'a str,
    pub integrand: Integrand<'a>,
}

impl Setup {
    /// A VTU file with each field at the points of its cells.
    pub fn vtu(&self, algebra: &Algebra, fields: &[NamedField]) -> Result<Arc<Buffer>> {
        let (setup, queue) = (self, &self.queue);
        let degree = setup.degree().max(setup.shape().degree());
        let rule = Quadrature::samples((0..=degree).map(|i| i as f64 / degree as f64).collect());
        let n_points = setup.n_cells() * setup.shapes().largest().n_points(degree + 1);
        let mut host = vec![setup.reserve_with_cells(8 * setup.n_cells())?];
        let mut evaluated = Vec::new();
        for &NamedField { name, expression, ref integrand } in fields {
            let integrand = Integrand { rule: Some(rule.clone()), ..integrand.clone() };
            let work = integrand
                .evaluate(&[expression.into()])
                .map_err(|error| error.in_field(&format!("fields[{}]", quoted(name))))?;
            host.push(queue.host_bytes.reserve(8 * work.length() as u128)?);
            let values = queue.zeros(work.length(), ElementType::F64)?;
            work.run(algebra, &values)?;
            evaluated.push((name, queue.download::<f64>(&values)?));
        }
        let fields: Vec<_> = evaluated
            .iter()
            .map(|(name, values)| VtuField { name, components: values.len() / n_points, values })
            .collect();
        let materials: Vec<_> = setup.materials().par_iter().copied().map(f64::from).collect();
        let regions = [VtuField { name: "region", components: 1, values: &materials }];
        let maps = setup.maps()?;
        let results = VtuResults::new(
            &maps,
            degree,
            &fields,
            &regions[..usize::from(!materials.is_empty())],
        )?;
        let mut file = BufferWriter::new(queue, results.bytes(), ElementType::Byte)?;
        timed("VTU", || results.write(&mut |bytes| file.write(bytes)))?;
        Ok(Arc::new(file.finish()))
    }
}
