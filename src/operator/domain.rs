//! What a kernel runs over, with a rule: cells of one shape, or faces.

use std::sync::{Arc, OnceLock};

use super::diagonal::ProbeBatch;
use super::faces::{FaceReading, Faces, nodes_on_faces};
use super::geometry::CellGeometry;
use crate::backend::{Buffer, FieldArgs, Mapping, NodeSource, VectorLayout};
use crate::element::Rule;
use crate::element::{Basis, Quadrature};
use crate::error::Result;
use crate::form::Node;
use crate::mesh::{CellMaps, Face, Numbering};
use crate::mesh::{CellShapes, Elements};
use crate::space::cell_order;
use crate::space::{Items, Schedule, Space};

#[derive(Clone)]
pub(super) enum Coverage {
    /// This one of the set-up's blocks.
    Block(usize),
    /// By the client's numbers.
    SomeCells(Arc<[u32]>),
    Faces(Arc<Faces>),
}

#[derive(Clone)]
pub(super) struct Domain {
    pub coverage: Coverage,
    pub rule: Arc<Rule>,
    /// The points that each of the client's cells has room for in an array.
    pub client_points: usize,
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
    /// Items that have some nodes of `space`. `maps` and `numbering` may have others too, and
    /// the rule's shape picks those of the domain.
    pub fn of_items(
        space: &Space,
        coverage: Coverage,
        maps: &CellMaps,
        numbering: Numbering,
        rule: Rule,
    ) -> Result<Self> {
        let queue = &space.queue;
        let mut order = cell_order(maps, &numbering);
        order.retain(|&item| maps.shapes().of(item as usize) == rule.reference);
        let schedule = Schedule::new(
            queue.profile(),
            space.assembly(),
            (order, &numbering),
            (space.layout, &space.constraints.host),
            rule.count(),
        )?;
        Ok(Self {
            coverage,
            client_points: rule.count(),
            rule: rule.into(),
            geometry: CellGeometry::unchecked(queue, maps, &schedule.order)?.into(),
            items: Items::new(
                queue,
                schedule,
                numbering,
                space.blocks.iter().any(|block| block.repeated_nodes),
            )?
            .into(),
            mapping: None,
            probes: Arc::default(),
        })
    }

    /// The same cells of a mesh with these `shapes`.
    pub fn with_rule(self, shapes: &CellShapes, quadrature: &Quadrature) -> Self {
        let client_points = shapes.most(|shape| shape.rule(quadrature).count());
        Self { rule: self.rule.reference.rule(quadrature).into(), client_points, ..self }
    }

    pub fn block(&self) -> Option<usize> {
        if let Coverage::Block(block) = self.coverage { Some(block) } else { None }
    }

    pub fn dim(&self) -> usize {
        self.rule.reference.dim()
    }

    pub fn points_per_item(&self) -> usize {
        self.rule.count()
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
            Coverage::Block(_) => item,
            Coverage::SomeCells(cells) => cells[item as usize],
            Coverage::Faces(faces) => faces.list[item as usize].cell,
        }
    }

    /// That of a space, at the items' points. The end of a line is a line of one node.
    pub fn basis(&self, space: &Space) -> Basis {
        if space.dim() == 1 && self.traces().is_some() {
            return Basis::constant(&self.rule);
        }
        let shapes = CellShapes::uniform(self.rule.reference, 0);
        Elements::new(&shapes, space.elements.line()).largest().basis(&self.rule)
    }

    /// Terms tested against v and its gradient, with a slot for each direction of the items.
    pub fn restate(&self, space: &Space, tested: &[Node]) -> Vec<Node> {
        tested.chunks(space.dim() + 1).flat_map(|slots| &slots[..=self.dim()]).copied().collect()
    }

    /// For a field of any space on the mesh. `own` is the space that the domain was made for.
    pub fn nodes_of(&self, space: &Space, own: &Space) -> Result<FieldNodes> {
        let layout = space.layout;
        if Arc::ptr_eq(&space.blocks, &own.blocks) {
            return Ok(FieldNodes { table: self.items.table.clone(), layout });
        }
        let is_alike = |items: &&Arc<Items>| Arc::ptr_eq(&items.schedule, &self.items.schedule);
        if let Some(items) = space.blocks.iter().find(is_alike) {
            return Ok(FieldNodes { table: items.table.clone(), layout });
        }
        let bytes = 8 * self.items.count() * space.elements.largest().n_nodes();
        let _host = space.queue.host_bytes.reserve(bytes as u128)?;
        let order = &self.items.schedule.order;
        let numbering = match self.traces() {
            Some(faces) => nodes_on_faces(space, order.len(), |k| faces[order[k] as usize]),
            None => space.numbering().picked(order.len(), |k| self.client_cell(order[k])),
        };
        Ok(FieldNodes { table: space.queue.upload(&numbering.table)?.into(), layout })
    }

    pub fn device_bytes(&self) -> usize {
        let probes = self.probes.get().into_iter().flatten().map(ProbeBatch::bytes);
        let faces = self.faces().map_or(0, |faces| faces.data.bytes());
        self.items.bytes() + faces + self.geometry.bytes() + probes.sum::<usize>()
    }
}
