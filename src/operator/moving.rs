//! The cells that a set-up takes from those it is given, at first and when its nodes move.

use std::sync::Arc;

use super::geometry::CellGeometry;
use super::{Setup, Sharing};
use crate::element::Quadrature;
use crate::error::{Result, invalid};
use crate::mesh::{CellMaps, CellNames, GeometryClass, Numbering, find_inverted};
use crate::space::{DeviceConstraints, lowered};

/// Refuses cells that are inverted only because their degree was lowered.
pub fn check_lowered(given: &CellMaps, lowered: &CellMaps, names: &CellNames) -> Result<()> {
    let inverted =
        |maps: &CellMaps| find_inverted(maps, GeometryClass::of(maps), &Quadrature::gauss(1));
    match inverted(lowered) {
        Some(fault) if inverted(given).is_none() => Err(invalid!(
            "degree is {}, and a solid's cells take that degree too, which turns {} inside out. \
             Use the mesh's degree, {}",
            lowered.degree(),
            names.of(fault.cell),
            given.degree()
        )),
        _ => Ok(()),
    }
}

impl Setup {
    /// Moves the nodes, replaces g, or both; or neither if one of them is refused. Dirichlet values
    /// follow the nodes until g has been replaced.
    pub fn update(&self, maps: Option<CellMaps>, inhomogeneities: Option<&[f64]>) -> Result<()> {
        let (mut geometry, mut followed) = (None, None);
        if let Some(maps) = maps {
            assert_eq!(maps.n_cells(), self.n_cells());
            let numbering = self.numbering();
            let maps = self.fitted(maps, numbering)?;
            geometry = Some(self.moved_geometry(&maps, numbering)?);
            if inhomogeneities.is_none() {
                followed = self.inhomogeneities_on(&maps, numbering)?;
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
            for (block, geometry) in self.cells.lock().iter_mut().zip(geometry) {
                block.geometry = Arc::new(geometry.after_move());
            }
        }
        Ok(())
    }

    fn moved_geometry(&self, maps: &CellMaps, numbering: &Numbering) -> Result<Vec<CellGeometry>> {
        let orders = self.blocks.iter().map(|items| &items.schedule.order[..]);
        let class =
            |order: &[u32]| GeometryClass::of_cells(maps, order.len(), |k| order[k] as usize);
        let blocks: Vec<_> = orders.map(|order| (class(order), order)).collect();
        let checks = (&*self.rule, &self.cell_names());
        let geometry =
            CellGeometry::of_blocks(&self.queue, (maps, numbering), &blocks, checks, false)?;
        if self.sharing != Sharing::Periodic {
            numbering.check_against(maps, &self.elements)?;
        }
        Ok(geometry)
    }

    /// What messages call one of the client's cells.
    pub fn cell_name(&self, cell: usize) -> String {
        self.finest().cell_names().of(cell)
    }

    pub(super) fn cell_names(&self) -> CellNames {
        self.mesh().map(|mesh| mesh.cell_names().clone()).unwrap_or_default()
    }

    /// Moved cells as this set-up takes them. A client's own cells stay as they are.
    fn fitted(&self, maps: CellMaps, numbering: &Numbering) -> Result<CellMaps> {
        let degree = self.degree();
        if !maps.is_too_curved_for(degree, self.layout.components) {
            return Ok(maps);
        }
        let lowered = match self.mesh() {
            Ok(mesh) => lowered(mesh, &maps, degree, numbering)?,
            Err(_) if self.sharing == Sharing::Known => maps.interpolated(degree),
            Err(_) => return Ok(maps),
        };
        check_lowered(&maps, &lowered, &self.cell_names()).map(|()| lowered)
    }
}
