//! Cells or faces of one shape on the device: their nodes, in the order in which kernels take them.

use std::sync::Arc;

use super::schedule::Schedule;
use crate::backend::{
    Buffer, FieldArgs, NodeSource, Queue, Reach, Reservation, Scatter, VectorLayout,
};
use crate::error::Result;
use crate::mesh::Numbering;

pub(crate) struct Items {
    pub schedule: Arc<Schedule>,
    /// The schedule's order.
    pub order: Arc<Buffer>,
    /// `[item][node]`, in that order.
    pub table: Arc<Buffer>,
    /// On the host, in the order in which the items were given. It may have others between them.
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
        let order = queue.upload(&schedule.order)?.into();
        let repeats = |own: &Numbering| may_repeat && own.has_repeated_nodes();
        Self::in_order(queue, schedule.into(), order, numbering, repeats)
    }

    fn in_order(
        queue: &Queue,
        schedule: Arc<Schedule>,
        order: Arc<Buffer>,
        numbering: Numbering,
        has_repeated_nodes: impl FnOnce(&Numbering) -> bool,
    ) -> Result<Self> {
        let own = numbering.reordered(&schedule.order);
        queue.check_wanted()?;
        Ok(Self {
            repeated_nodes: has_repeated_nodes(&own),
            _host_bytes: queue.host_bytes.reserve(size_of_val(&own.table[..]) as u128)?,
            table: queue.upload(&own.table)?.into(),
            reach: Reach::new(&own),
            order,
            schedule,
            numbering,
        })
    }

    /// The same items with some of their nodes.
    pub fn with_nodes(&self, queue: &Queue, numbering: Numbering) -> Result<Self> {
        Self::in_order(queue, self.schedule.clone(), self.order.clone(), numbering, |_| {
            self.repeated_nodes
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

    pub fn field<'a>(&'a self, values: &'a Buffer, layout: VectorLayout) -> FieldArgs<'a> {
        FieldArgs { values, nodes: NodeSource::Table(&self.table), layout, first_node: 0 }
    }

    pub fn scatter(&self, overwrite: bool) -> Scatter {
        Scatter { overwrite, serial: self.repeated_nodes && self.schedule.colours.is_some() }
    }
}
