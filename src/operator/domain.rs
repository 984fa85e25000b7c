//! What a kernel runs over, with a rule: the cells of a space, some of them, or faces.

use std::sync::{Arc, OnceLock};

use super::diagonal::ProbeBatch;
use super::faces::{FaceReading, Faces, nodes_on_faces};
use super::geometry::CellGeometry;
use crate::backend::{Buffer, FieldArgs, Mapping, NodeSource, VectorLayout};
use crate::element::{Basis, Quadrature, ReferenceCell};
use crate::error::Result;
use crate::form::Node;
use crate::mesh::{CellMaps, Face, Numbering};
use crate::space::{Assembly, Items, Schedule, Space};

#[derive(Clone)]
pub(super) enum Coverage {
    AllCells,
    /// By the client's numbers.
    SomeCells(Arc<[u32]>),
    Faces(Arc<Faces>),
}

#[derive(Clone)]
pub(super) struct Domain {
    pub coverage: Coverage,
    /// That of the items.
    pub reference: ReferenceCell,
    pub rule: Arc<Quadrature>,
    pub items: Arc<Items>,
    pub geometry: Arc<CellGeometry>,
    /// `None` lets each kernel choose.
    pub mapping: Option<Mapping>,
    /// Found when the first diagonal is asked for.
    pub probes: Arc<OnceLock<Vec<ProbeBatch>>>,
}

/// Where the items of a domain find the values of a field.
pub(super) struct FieldNodes {
    table: Arc<Buffer>,
    layout: VectorLayout,
}

impl FieldNodes {
    pub fn field<'a>(&'a self, values: &'a Buffer) -> FieldArgs<'a> {
        let components = values.length() / self.layout.n_nodes;
        let layout = VectorLayout { components, ..self.layout };
        FieldArgs { values, nodes: NodeSource::Table(&self.table), layout, first_node: 0 }
    }
}

impl Domain {
    /// Items that have these `maps`, and some nodes of `space`.
    pub fn of_items(
        space: &Space,
        coverage: Coverage,
        maps: &CellMaps,
        numbering: Numbering,
        rule: Quadrature,
    ) -> Result<Self> {
        let queue = &space.queue;
        let assembly =
            if space.colours().is_some() { Assembly::Colouring } else { Assembly::Atomics };
        let schedule = Schedule::new(
            queue.profile(),
            assembly,
            (maps, &numbering),
            (space.layout, &space.constraints.host),
            maps.reference().n_points(rule.n_points()),
        )?;
        Ok(Self {
            coverage,
            reference: maps.reference(),
            rule: rule.into(),
            geometry: CellGeometry::unchecked(queue, maps, &schedule.order)?.into(),
            items: Items::new(queue, schedule, numbering, space.items.repeated_nodes)?.into(),
            mapping: None,
            probes: Arc::default(),
        })
    }

    pub fn dim(&self) -> usize {
        self.reference.dim()
    }

    pub fn points_per_item(&self) -> usize {
        self.reference.n_points(self.rule.n_points())
    }

    pub fn faces(&self) -> Option<&Faces> {
        if let Coverage::Faces(faces) = &self.coverage { Some(faces) } else { None }
    }

    /// The faces, if the items have only the nodes that lie on them.
    fn traces(&self) -> Option<&[Face]> {
        let faces = self.faces().filter(|faces| matches!(faces.reading, FaceReading::Trace))?;
        Some(&faces.list)
    }

    /// The client's cell that a given item is, or is a side of.
    pub fn client_cell(&self, item: u32) -> u32 {
        match &self.coverage {
            Coverage::AllCells => item,
            Coverage::SomeCells(cells) => cells[item as usize],
            Coverage::Faces(faces) => faces.list[item as usize].cell,
        }
    }

    /// That of a space, at the items' points. The end of a line is a line of one node.
    pub fn basis(&self, space: &Space) -> Basis {
        if space.dim() == 1 && self.traces().is_some() {
            return Basis::constant(&self.rule.points);
        }
        space.element.basis(&self.rule.points)
    }

    /// Terms tested against v and its gradient, with a slot for each direction of the items.
    pub fn restate(&self, space: &Space, tested: &[Node]) -> Vec<Node> {
        tested.chunks(space.dim() + 1).flat_map(|slots| &slots[..=self.dim()]).copied().collect()
    }

    /// For a field of any space on the mesh. `own` is the space that the domain was made for.
    pub fn nodes_of(&self, space: &Space, own: &Space) -> Result<FieldNodes> {
        let layout = space.layout;
        if Arc::ptr_eq(&space.items, &own.items) {
            return Ok(FieldNodes { table: self.items.table.clone(), layout });
        }
        if Arc::ptr_eq(&space.items.schedule, &self.items.schedule) {
            return Ok(FieldNodes { table: space.items.table.clone(), layout });
        }
        let bytes =
            space.items.order.bytes() + 8 * self.items.count() * space.items.nodes_per_item();
        let _host = space.queue.host_bytes.reserve(bytes as u128)?;
        let order = &self.items.schedule.order;
        let numbering = match self.traces() {
            Some(faces) => nodes_on_faces(space, order.len(), |k| faces[order[k] as usize]),
            None => space.items.nodes_of(order.len(), |k| self.client_cell(order[k])),
        };
        Ok(FieldNodes { table: space.queue.upload(&numbering.table)?.into(), layout })
    }

    pub fn device_bytes(&self) -> usize {
        let probes = self.probes.get().into_iter().flatten().map(ProbeBatch::bytes);
        let faces = self.faces().map_or(0, |faces| faces.data.bytes());
        self.items.bytes() + faces + self.geometry.bytes() + probes.sum::<usize>()
    }
}
