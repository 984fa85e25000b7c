//! Cells or faces on the device: their nodes, in the order in which kernels take them.

use std::sync::Arc;

use super::Space;
use super::schedule::Schedule;
use crate::backend::{Buffer, FieldArgs, NodeSource, Queue, Reach, Scatter, VectorLayout};
use crate::error::Result;
use crate::mesh::Numbering;

pub(crate) struct Items {
    pub schedule: Arc<Schedule>,
    /// The schedule's order.
    pub order: Arc<Buffer>,
    /// `[item][node]`, in that order.
    pub table: Arc<Buffer>,
    pub reach: Reach,
    pub repeated_nodes: bool,
}

impl Items {
    /// `numbering` is in the order in which the items were given.
    pub fn new(queue: &Queue, schedule: Schedule, numbering: Numbering) -> Result<Self> {
        let numbering = numbering.reordered(&schedule.order);
        queue.check_wanted()?;
        Ok(Self {
            repeated_nodes: numbering.has_repeated_nodes(),
            table: queue.upload(&numbering.table)?.into(),
            reach: Reach::new(&numbering),
            order: queue.upload(&schedule.order)?.into(),
            schedule: schedule.into(),
        })
    }

    /// The same items with some of their nodes, given in the schedule's order.
    pub fn with_nodes(&self, queue: &Queue, numbering: &Numbering) -> Result<Self> {
        Ok(Self {
            schedule: self.schedule.clone(),
            order: self.order.clone(),
            table: queue.upload(&numbering.table)?.into(),
            reach: Reach::new(numbering),
            repeated_nodes: self.repeated_nodes,
        })
    }

    pub fn count(&self) -> usize {
        self.schedule.order.len()
    }

    pub fn nodes_per_item(&self) -> usize {
        self.table.length() / self.count()
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes() + self.order.bytes()
    }

    /// The table of nodes of `space`, read back from the device.
    pub fn numbering(&self, space: &Space) -> Result<Numbering> {
        Ok(Numbering {
            n_nodes: space.layout.n_nodes,
            nodes_per_cell: self.nodes_per_item(),
            table: space.queue.download(&self.table)?,
        })
    }

    /// Each given item's place in the schedule's order.
    pub fn positions(&self) -> Vec<u32> {
        let mut positions = vec![0; self.count()];
        for (&item, position) in self.schedule.order.iter().zip(0..) {
            positions[item as usize] = position;
        }
        positions
    }

    pub fn field<'a>(&'a self, values: &'a Buffer, layout: VectorLayout) -> FieldArgs<'a> {
        FieldArgs { values, nodes: NodeSource::Table(&self.table), layout, first_node: 0 }
    }

    pub fn scatter(&self, overwrite: bool) -> Scatter {
        Scatter { overwrite, serial: self.repeated_nodes && self.schedule.colours.is_some() }
    }
}
