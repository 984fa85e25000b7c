//! Elements on a mesh, numbered, with components and constraints.

use std::sync::Arc;

use super::Constraints;
use super::device_constraints::{ConstraintAction, DeviceConstraints};
use super::items::Items;
use super::vector::Digests;
use crate::backend::{Buffer, ElementType, FieldArgs, Queue, Reservation, VectorLayout};
use crate::element::Element;
use crate::error::{Result, require, require_length};
use crate::mesh::Numbering;

pub struct Space {
    pub queue: Queue,
    pub element: Element,
    pub layout: VectorLayout,
    /// The cells' nodes.
    pub(crate) items: Arc<Items>,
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
            element: self.element.clone(),
            layout: VectorLayout { components, ..self.layout },
            items: self.items.clone(),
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
        self.element.dim()
    }

    pub fn n_cells(&self) -> usize {
        self.items.count()
    }

    /// The length of a vector that is kept cell by cell.
    pub fn n_cell_values(&self) -> usize {
        self.items.table.length() * self.layout.components
    }

    pub fn n_constrained(&self) -> usize {
        self.constraints.rows.n_rows()
    }

    pub fn n_colours(&self) -> usize {
        self.items.schedule.n_colours()
    }

    /// The colour of each of the client's cells, if the cells are coloured.
    pub fn colours(&self) -> Option<&[u32]> {
        self.items.schedule.colours.as_deref()
    }

    pub fn constrain(&self, action: ConstraintAction, x: &Buffer) -> Result<()> {
        self.check_vector("x", x, None)?;
        self.constraints.apply(action, x)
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

    /// The table in the schedule's order.
    pub(crate) fn numbering(&self) -> &Numbering {
        &self.items.numbering
    }

    pub(crate) fn client_numbering(&self) -> Numbering {
        self.numbering().reordered(&self.items.positions())
    }

    pub(crate) fn field<'a>(&'a self, values: &'a Buffer, components: usize) -> FieldArgs<'a> {
        self.items.field(values, VectorLayout { components, ..self.layout })
    }
}
