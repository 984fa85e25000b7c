//! Cells or faces on the device: their nodes, in the order in which kernels take them.

use std::sync::Arc;

use super::schedule::Schedule;
use crate::backend::{
    Buffer, FieldArgs, NodeSource, Queue, Reach, Reservation, Scatter, VectorLayout,
};
use crate::error::Result;
use crate::mesh::{Numbering, parallel};

pub(crate) struct Items {
    pub schedule: Arc<Schedule>,
    /// The schedule's order.
    pub order: Arc<Buffer>,
    /// `[item][node]`, in that order.
    pub table: Arc<Buffer>,
    /// The same on the host.
    pub numbering: Numbering,
    pub reach: Reach,
    pub repeated_nodes: bool,
    _host_bytes: Reservation,
}

impl Items {
    /// `numbering` is in the order in which the items were given. Unless `may_repeat`, the
    /// caller knows that no item lists a node twice.
    pub fn new(
        queue: &Queue,
        schedule: Schedule,
        numbering: Numbering,
        may_repeat: bool,
    ) -> Result<Self> {
        let numbering = numbering.reordered(&schedule.order);
        queue.check_wanted()?;
        Ok(Self {
            repeated_nodes: may_repeat && numbering.has_repeated_nodes(),
            _host_bytes: queue.host_bytes.reserve(size_of_val(&numbering.table[..]) as u128)?,
            table: queue.upload(&numbering.table)?.into(),
            reach: Reach::new(&numbering),
            order: queue.upload(&schedule.order)?.into(),
            schedule: schedule.into(),
            numbering,
        })
    }

    /// The same items with some of their nodes, given in the schedule's order.
    pub fn with_nodes(&self, queue: &Queue, numbering: Numbering) -> Result<Self> {
        Ok(Self {
            _host_bytes: queue.host_bytes.reserve(size_of_val(&numbering.table[..]) as u128)?,
            schedule: self.schedule.clone(),
            order: self.order.clone(),
            table: queue.upload(&numbering.table)?.into(),
            reach: Reach::new(&numbering),
            repeated_nodes: self.repeated_nodes,
            numbering,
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

    /// The nodes of `count` of the given items.
    pub fn nodes_of(&self, count: usize, item_of: impl Fn(usize) -> u32 + Sync) -> Numbering {
        let positions = self.positions();
        self.numbering.picked(count, |k| positions[item_of(k) as usize])
    }

    /// Each given item's place in the schedule's order.
    pub fn positions(&self) -> Vec<u32> {
        parallel::inverse(&self.schedule.order)
    }

    pub fn field<'a>(&'a self, values: &'a Buffer, layout: VectorLayout) -> FieldArgs<'a> {
        FieldArgs { values, nodes: NodeSource::Table(&self.table), layout, first_node: 0 }
    }

    pub fn scatter(&self, overwrite: bool) -> Scatter {
        Scatter { overwrite, serial: self.repeated_nodes && self.schedule.colours.is_some() }
    }
}
