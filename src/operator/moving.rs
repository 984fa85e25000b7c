//! The cells that a set-up takes from those it is given, at first and when its nodes move.

use std::sync::Arc;

use super::constraints::DeviceConstraints;
use super::geometry::CellGeometry;
use super::{Setup, Sharing};
use crate::error::{Result, invalid};
use crate::fem::grid::CellNames;
use crate::fem::{Mesh, Numbering, Shape, find_inverted};

/// Refuses cells that are inverted only because their degree was lowered.
pub fn check_lowered(given: &Mesh, lowered: &Mesh, names: &CellNames) -> Result<()> {
    let inverted = |mesh: &Mesh| find_inverted(mesh, Shape::of(mesh), &[0.5]);
    match inverted(lowered) {
        Some(fault) if inverted(given).is_none() => Err(invalid!(
            "degree is {}, and a solid's cells take that degree too, which turns {} inside out. \
             Use the mesh's degree, {}",
            lowered.degree,
            names.of(fault.cell),
            given.degree
        )),
        _ => Ok(()),
    }
}

impl Setup {
    /// Moves the nodes, replaces g, or both; or neither if one of them is refused. Dirichlet values
    /// follow the nodes until g has been replaced.
    pub fn update(&self, mesh: Option<Mesh>, inhomogeneities: Option<&[f64]>) -> Result<()> {
        let (mut geometry, mut followed) = (None, None);
        if let Some(mesh) = mesh {
            assert_eq!(mesh.n_cells(), self.n_cells());
            let numbering = self.client_numbering()?;
            let mesh = self.fitted(mesh, &numbering)?;
            geometry = Some(self.moved_geometry(&mesh, &numbering)?);
            if inhomogeneities.is_none() {
                followed = self.inhomogeneities_on(&mesh, &numbering)?;
            }
        }
        if let Some(values) = inhomogeneities.or(followed.as_deref()) {
            let resolved = DeviceConstraints::resolve(&self.queue, &self.constraints.host, values)?;
            *self.constraints.inhomogeneities.lock() = resolved;
        }
        if let Some(origin) = self.origin.as_ref().filter(|_| inhomogeneities.is_some()) {
            origin.stop_following();
        }
        if let Some(geometry) = geometry {
            self.cells.lock().geometry = Arc::new(geometry);
        }
        Ok(())
    }

    fn moved_geometry(&self, mesh: &Mesh, numbering: &Numbering) -> Result<CellGeometry> {
        let (queue, names) = (&self.queue, self.cell_names());
        let geometry = CellGeometry::new(
            queue,
            mesh,
            &self.rule.points,
            &self.items.schedule.order,
            &names,
            false,
        )?;
        if self.sharing != Sharing::Periodic {
            numbering.check_against(mesh, &self.basis_nodes)?;
        }
        Ok(CellGeometry { moved: true, ..geometry.with_vertices(queue, mesh, numbering)? })
    }

    /// What messages call one of the client's cells.
    pub fn cell_name(&self, cell: usize) -> String {
        self.finest().cell_names().of(cell)
    }

    pub(super) fn cell_names(&self) -> CellNames {
        self.grid().map(|grid| grid.cell_names().clone()).unwrap_or_default()
    }

    /// Moved cells as this set-up takes them. A client's own cells stay as they are.
    fn fitted(&self, mesh: Mesh, numbering: &Numbering) -> Result<Mesh> {
        let degree = self.basis_nodes.len() - 1;
        if !mesh.is_too_curved_for(degree, self.layout.components) {
            return Ok(mesh);
        }
        let lowered = match self.grid() {
            Ok(grid) => grid.lowered(&mesh, degree, numbering)?,
            Err(_) if self.sharing == Sharing::Known => mesh.interpolated(degree),
            Err(_) => return Ok(mesh),
        };
        check_lowered(&mesh, &lowered, &self.cell_names()).map(|()| lowered)
    }
}
