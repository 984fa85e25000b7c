//! The probes and the integrals after every step in time.

use std::collections::HashMap;

use super::questions::Questions;
use crate::backend::{Queue, Reservation};
use crate::error::Result;

pub struct History {
    pub columns: Vec<String>,
    /// `[row][column]`
    pub values: Vec<f64>,
    pub steps: usize,
    pub rejected_steps: usize,
    host_bytes: Vec<Reservation>,
}

impl History {
    /// `first` has the values of each probe, each named probe and each integral.
    pub(super) fn new(asked: &Questions, first: &[Vec<f64>]) -> Self {
        let probes = asked.probes.iter().map(|at| format!("u at {at:?}"));
        let named = asked.named_probes.iter().map(|probe| probe.name.clone());
        let names =
            probes.chain(named).chain(asked.integrals.iter().map(|integral| integral.name.clone()));
        let mut columns = vec!["t".to_owned()];
        let mut counts = HashMap::from([(columns[0].clone(), 1)]);
        for (name, values) in names.zip(first) {
            // Such as a probe and an integral of one name.
            let count = counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            let name = if *count > 1 { format!("{name} ({count})") } else { name };
            match values.len() {
                1 => columns.push(name),
                width => columns.extend((0..width).map(|k| format!("{name}[{k}]"))),
            }
        }
        Self { columns, values: Vec::new(), steps: 0, rejected_steps: 0, host_bytes: Vec::new() }
    }

    pub(super) fn push(&mut self, queue: &Queue, time: f64, row: &[Vec<f64>]) -> Result<()> {
        if self.values.capacity() - self.values.len() < self.columns.len() {
            let more = self.values.capacity().max(self.columns.len());
            self.host_bytes.push(queue.host_bytes.reserve(8 * more as u128)?);
            self.values.reserve_exact(more);
        }
        self.values.push(time);
        self.values.extend(row.iter().flatten());
        Ok(())
    }
}
