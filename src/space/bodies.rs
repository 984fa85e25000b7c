//! The separate bodies of a space, and vector algebra that keeps them apart.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::{Algebra, Recipe, Space};
use crate::backend::{
    Buffer, ElementType, Incidence, MapArgs, Reservation, RowAction, RowMatrix, SparseRows,
};
use crate::error::Result;

const NO_BODY: u32 = u32::MAX;
/// A body's entries are summed in rows of this many, so that a large one uses the whole device.
const ROW_LENGTH: usize = 512;

const PRODUCT: Recipe =
    Recipe { name: "product", vectors: "x y", writes: &["x * y"], ..Recipe::EMPTY };
const ADD_PRODUCT: Recipe =
    Recipe { name: "add product", vectors: "sum x y", writes: &["sum + x * y"], ..Recipe::EMPTY };

/// Cells are in one body if they share a node, or if a constraint ties their nodes.
pub struct Bodies {
    space: Arc<Space>,
    /// Each body's first cell in the client's order.
    first_cells: Vec<u32>,
    /// Absent for a single body.
    parts: Option<Parts>,
}

struct Parts {
    /// Rows that sum some entries of one body, and the body of each.
    sums: RowMatrix,
    body_of_sum: Vec<u32>,
    /// Gives each entry its body's number from a short vector.
    spread: RowMatrix,
    _host_bytes: Reservation,
}

/// Disjoint sets that many threads may join. A set's root is its least member, in any order of joins.
pub struct DisjointSets(Vec<AtomicU32>);

impl DisjointSets {
    pub fn new(count: usize) -> Self {
        Self((0..count as u32).into_par_iter().map(AtomicU32::new).collect())
    }

    pub fn root(&self, mut member: u32) -> u32 {
        loop {
            let parent = self.0[member as usize].load(Relaxed);
            let grandparent = self.0[parent as usize].load(Relaxed);
            if parent == grandparent {
                return parent;
            }
            self.0[member as usize].store(grandparent, Relaxed);
            member = grandparent;
        }
    }

    pub fn join(&self, mut a: u32, mut b: u32) {
        loop {
            (a, b) = (self.root(a), self.root(b));
            let (low, high) = (a.min(b), a.max(b));
            if a == b || self.0[high as usize].compare_exchange(high, low, Relaxed, Relaxed).is_ok()
            {
                return;
            }
        }
    }
}

impl Bodies {
    pub fn of(space: &Arc<Space>) -> Result<Self> {
        let layout = space.layout;
        let _host = space
            .queue
            .host_bytes
            .reserve((space.items.table.bytes() + 8 * layout.n_nodes) as u128)?;
        let numbering = space.numbering()?;
        let sets = DisjointSets::new(layout.n_nodes);
        numbering
            .table
            .par_chunks(numbering.nodes_per_cell)
            .for_each(|nodes| nodes[1..].iter().for_each(|&node| sets.join(nodes[0], node)));
        let ties = &space.constraints.host.matrix;
        ties.rows.par_iter().enumerate().for_each(|(i, &row)| {
            ties.entries(i).for_each(|(column, _)| sets.join(layout.node(row), layout.node(column)))
        });

        let root_of_cell = |cell: usize| sets.root(numbering.cell(cell)[0]);
        let first_root = root_of_cell(0);
        if (0..space.n_cells()).into_par_iter().all(|cell| root_of_cell(cell) == first_root) {
            return Ok(Self { space: space.clone(), first_cells: vec![0], parts: None });
        }
        let mut cells: Vec<_> = space.items.schedule.order.iter().copied().zip(0..).collect();
        cells.par_sort_unstable();
        let mut body_of_root = vec![NO_BODY; layout.n_nodes];
        let mut first_cells = Vec::new();
        for (client_cell, cell) in cells {
            let body = &mut body_of_root[root_of_cell(cell) as usize];
            if *body == NO_BODY {
                *body = first_cells.len() as u32;
                first_cells.push(client_cell);
            }
        }
        let body_of_entry = |entry: u32| body_of_root[sets.root(layout.node(entry)) as usize];
        let parts = Parts::new(space, first_cells.len(), body_of_entry)?;
        Ok(Self { space: space.clone(), first_cells, parts: Some(parts) })
    }

    pub fn space(&self) -> &Arc<Space> {
        &self.space
    }

    pub fn count(&self) -> usize {
        self.first_cells.len()
    }

    pub fn first_cell(&self, body: usize) -> usize {
        self.first_cells[body] as usize
    }

    /// The dot product over each body.
    pub fn dots(&self, algebra: &Algebra, x: &Buffer, y: &Buffer) -> Result<Vec<f64>> {
        let Some(parts) = &self.parts else { return Ok(vec![algebra.dot_now(x, y)?]) };
        let products = algebra.queue.zeros(x.length(), ElementType::F64)?;
        algebra.run(&PRODUCT, MapArgs::new(&[x, y], &[&products]))?;
        let sums = algebra.queue.zeros(parts.body_of_sum.len(), ElementType::F64)?;
        self.space.constraints.run(&parts.sums, RowAction::Add, &products, &sums, 1.0)?;
        let mut dots = vec![0.0; self.count()];
        for (&body, sum) in parts.body_of_sum.iter().zip(algebra.queue.download::<f64>(&sums)?) {
            dots[body as usize] += sum;
        }
        Ok(dots)
    }

    /// `y += factor x`, with a factor for each body.
    pub fn add(&self, algebra: &Algebra, factors: &[f64], x: &Buffer, y: &Buffer) -> Result<()> {
        let Some(parts) = &self.parts else {
            return algebra.combine(&[(1.0, y), (factors[0], x)], 0.0, y);
        };
        let factors = algebra.queue.upload(factors)?;
        let spread = algebra.queue.zeros(x.length(), ElementType::F64)?;
        self.space.constraints.run(&parts.spread, RowAction::Add, &factors, &spread, 1.0)?;
        algebra.run(&ADD_PRODUCT, MapArgs::new(&[y, &spread, x], &[y]))
    }

    /// `y -= (measure . y) x` on each body.
    pub fn take_out(
        &self,
        algebra: &Algebra,
        x: &Buffer,
        measure: &Buffer,
        y: &Buffer,
    ) -> Result<()> {
        let shares: Vec<_> = self.dots(algebra, measure, y)?.iter().map(|share| -share).collect();
        self.add(algebra, &shares, x, y)
    }
}

impl Parts {
    fn new(space: &Space, count: usize, body_of_entry: impl Fn(u32) -> u32) -> Result<Self> {
        let (queue, length) = (&space.queue, space.layout.n_entries());
        let _building = queue.host_bytes.reserve(64 * length as u128)?;
        let placed = || {
            let entries = (0..length as u32).map(|entry| (body_of_entry(entry), entry));
            entries.filter(|&(body, _)| body != NO_BODY)
        };
        let mut spread = SparseRows::default();
        placed().for_each(|(body, entry)| spread.push(entry, [(body, 1.0)]));
        let members = Incidence::new(count, placed);
        let mut sums = SparseRows::default();
        let mut body_of_sum = Vec::new();
        for body in 0..count {
            for entries in members.of(body).chunks(ROW_LENGTH) {
                sums.push(body_of_sum.len() as u32, entries.iter().map(|&entry| (entry, 1.0)));
                body_of_sum.push(body as u32);
            }
        }
        Ok(Self {
            sums: RowMatrix::new(queue, &sums)?,
            spread: RowMatrix::new(queue, &spread)?,
            _host_bytes: queue.host_bytes.reserve(8 * body_of_sum.len() as u128)?,
            body_of_sum,
        })
    }
}
