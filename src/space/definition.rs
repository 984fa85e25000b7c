//! Elements on a mesh, numbered, with components and constraints.

use std::sync::Arc;

use super::Constraints;
use super::device_constraints::{ConstraintAction, DeviceConstraints};
use super::items::Items;
use super::vector::Digests;
use super::{Assembly, Schedule};
use crate::backend::{
    Buffer, ElementType, Queue, Reservation, RowAction, RowMatrix, SparseRows, VectorLayout,
};
use crate::error::{Result, require, require_length};
use crate::mesh::Numbering;
use crate::mesh::{CellShapes, Elements};

pub struct Space {
    pub queue: Queue,
    pub elements: Elements,
    pub layout: VectorLayout,
    /// The cells and their nodes, in blocks of one shape.
    pub(crate) blocks: Arc<[Arc<Items>]>,
    pub(crate) constraints: Arc<DeviceConstraints>,
    pub(crate) max_constraint_weights: usize,
    pub(crate) digests: Digests,
    /// Its cells are known to form one body.
    pub(crate) is_connected: bool,
    pub(crate) _host_bytes: Reservation,
}

impl Space {
    /// The same nodes, for a field with other components and constraints.
    pub(crate) fn with_field(
        &self,
        components: usize,
        constraints: Arc<DeviceConstraints>,
    ) -> Result<Self> {
        Ok(Self {
            _host_bytes: self.queue.host_bytes.reserve(constraints.host.bytes() as u128)?,
            queue: self.queue.clone(),
            elements: self.elements.clone(),
            layout: VectorLayout { components, ..self.layout },
            blocks: self.blocks.clone(),
            digests: self.digests.on_same_mesh(),
            constraints,
            ..*self
        })
    }

    pub(crate) fn homogeneous(&self, constraints: Constraints) -> Result<Arc<DeviceConstraints>> {
        DeviceConstraints::new(&self.queue, constraints, &[]).map(Arc::new)
    }

    pub fn has_inhomogeneities(&self) -> bool {
        self.constraints.inhomogeneities.lock().is_some()
    }

    /// Whether some constraint has columns.
    pub fn has_ties(&self) -> bool {
        self.constraints.transposed.n_rows() > 0
    }

    pub fn dim(&self) -> usize {
        self.elements.dim()
    }

    pub fn degree(&self) -> usize {
        self.elements.degree()
    }

    pub fn shapes(&self) -> &CellShapes {
        self.elements.shapes()
    }

    /// The sum of the volumes of the cells' reference cells.
    pub fn reference_volume(&self) -> f64 {
        let shapes = self.shapes();
        shapes.present().iter().map(|&shape| shape.volume() * shapes.count(shape) as f64).sum()
    }

    pub fn n_cells(&self) -> usize {
        self.numbering().n_cells()
    }

    /// The length of a vector that is kept cell by cell, with room in each for the largest.
    pub fn n_cell_values(&self) -> usize {
        self.n_cells() * self.elements.largest().n_nodes() * self.layout.components
    }

    pub fn n_constrained(&self) -> usize {
        self.constraints.rows.n_rows()
    }

    pub fn n_colours(&self) -> usize {
        self.blocks.iter().map(|block| block.schedule.n_colours()).sum()
    }

    /// The colour of each of the client's cells, if the cells are coloured.
    pub fn colours(&self) -> Option<Vec<u32>> {
        let (mut all, mut first) = (vec![0; self.n_cells()], 0);
        for Schedule { order, colours, .. } in self.blocks.iter().map(|block| &*block.schedule) {
            let colours = colours.as_ref()?;
            order.iter().for_each(|&cell| all[cell as usize] = first + colours[cell as usize]);
            first += colours.iter().max()? + 1;
        }
        Some(all)
    }

    pub fn assembly(&self) -> Assembly {
        if self.blocks[0].schedule.colours.is_some() {
            Assembly::Colouring
        } else {
            Assembly::Atomics
        }
    }

    pub fn constrain(&self, action: ConstraintAction, x: &Buffer) -> Result<()> {
        self.check_vector("x", x, None)?;
        self.constraints.apply(action, x)
    }

    /// Some rows times a vector of any length, on the host.
    pub fn read_rows(&self, rows: &RowMatrix, x: &Buffer) -> Result<Vec<f64>> {
        let values = self.queue.zeros(rows.n_rows(), ElementType::F64)?;
        self.constraints.run(rows, RowAction::Assign { constants: None }, x, &values, 1.0)?;
        self.queue.download(&values)
    }

    /// The rows that pick some entries.
    pub fn picker(&self, entries: &[u32]) -> Result<RowMatrix> {
        let pick = |rows: &mut SparseRows, k: usize| rows.push(k as u32, [(entries[k], 1.0)]);
        RowMatrix::new(&self.queue, &SparseRows::gather(entries.len(), pick))
    }

    /// Refuses a buffer that is no vector of this space, or not of the given precision.
    pub fn check_vector(
        &self,
        field: &str,
        buffer: &Buffer,
        precision: Option<ElementType>,
    ) -> Result<()> {
        require_length(field, buffer.length(), self.layout.n_entries(), "nodes times components")?;
        let element = buffer.element();
        element.require_real(field)?;
        let precision = precision.unwrap_or(element);
        require!(element == precision, "{field} holds {element}; this operator takes {precision}");
        Ok(())
    }

    /// In the client's order of cells.
    pub(crate) fn numbering(&self) -> &Numbering {
        &self.blocks[0].numbering
    }
}
