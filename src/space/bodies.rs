//! The separate bodies of a space, and vector algebra that keeps them apart.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::{Algebra, Recipe, Space};
use crate::backend::{Buffer, ElementType, MapArgs, Reservation, RowAction, RowMatrix, SparseRows};
use crate::error::Result;
use crate::mesh::{DisjointSets, ascending, parallel};

const NO_CELL: u32 = u32::MAX;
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
    matrices: Option<BodyMatrices>,
}

struct BodyMatrices {
    /// Rows that sum some entries of one body, and the body of each.
    sums: RowMatrix,
    body_of_sum: Vec<u32>,
    /// Gives each entry its body's number from a short vector.
    spread: RowMatrix,
    _host_bytes: Reservation,
}

impl Bodies {
    pub fn of(space: &Arc<Space>) -> Result<Self> {
        let single = || Self { space: space.clone(), first_cells: vec![0], matrices: None };
        if space.is_connected {
            return Ok(single());
        }
        let (layout, numbering) = (space.layout, space.numbering());
        let _host = space.queue.host_bytes.reserve(8 * layout.n_nodes as u128)?;
        let sets = DisjointSets::of_rows(layout.n_nodes, &numbering.table, &numbering.spans);
        let ties = &space.constraints.host.matrix;
        ties.rows.par_iter().enumerate().for_each(|(i, &row)| {
            ties.entries(i).for_each(|(column, _)| sets.join(layout.node(row), layout.node(column)))
        });

        let root_of_cell = |cell: usize| sets.root(numbering.cell(cell)[0]);
        let first_root = root_of_cell(0);
        if (0..space.n_cells()).into_par_iter().all(|cell| root_of_cell(cell) == first_root) {
            return Ok(single());
        }
        let least_cells = parallel::atomics(NO_CELL, layout.n_nodes);
        let least_cell = |root: u32| &least_cells[root as usize];
        let cells = || parallel::indices(space.n_cells());
        cells().for_each(|cell| parallel::lower(least_cell(root_of_cell(cell)), cell as u32));
        let is_first = |&cell: &usize| least_cell(root_of_cell(cell)).load(Relaxed) == cell as u32;
        let first_cells = ascending(cells().filter(is_first).map(|cell| cell as u32).collect());
        let body_of_entry = |entry: u32| {
            let cell = least_cell(sets.root(layout.node(entry))).load(Relaxed);
            first_cells.binary_search(&cell).ok().map(|body| body as u32)
        };
        let matrices = BodyMatrices::new(space, body_of_entry)?;
        Ok(Self { space: space.clone(), first_cells, matrices: Some(matrices) })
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
        let Some(matrices) = &self.matrices else { return Ok(vec![algebra.dot_now(x, y)?]) };
        let products = algebra.queue.zeros(x.length(), ElementType::F64)?;
        algebra.run(&PRODUCT, MapArgs::new(&[x, y], &[&products]))?;
        let sums = algebra.queue.zeros(matrices.body_of_sum.len(), ElementType::F64)?;
        self.space.constraints.run(&matrices.sums, RowAction::Add, &products, &sums, 1.0)?;
        let mut dots = vec![0.0; self.count()];
        for (&body, sum) in matrices.body_of_sum.iter().zip(algebra.queue.download::<f64>(&sums)?) {
            dots[body as usize] += sum;
        }
        Ok(dots)
    }

    /// `y += factor x`, with a factor for each body.
    pub fn add(&self, algebra: &Algebra, factors: &[f64], x: &Buffer, y: &Buffer) -> Result<()> {
        let Some(matrices) = &self.matrices else {
            return algebra.combine(&[(1.0, y), (factors[0], x)], 0.0, y);
        };
        let factors = algebra.queue.upload(factors)?;
        let spread = algebra.queue.zeros(x.length(), ElementType::F64)?;
        self.space.constraints.run(&matrices.spread, RowAction::Add, &factors, &spread, 1.0)?;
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

impl BodyMatrices {
    fn new(space: &Space, body_of_entry: impl Fn(u32) -> Option<u32> + Sync) -> Result<Self> {
        let (queue, length) = (&space.queue, space.layout.n_entries());
        let _building = queue.host_bytes.reserve(80 * length as u128)?;
        let place = |entry: usize| Some((body_of_entry(entry as u32)?, entry as u32));
        let mut placed: Vec<_> = parallel::indices(length).filter_map(place).collect();
        let count = placed.len();
        let (columns, rows) = placed.par_iter().copied().unzip();
        let offsets = parallel::indices(count + 1).map(|k| k as u32).collect();
        let spread = SparseRows { rows, offsets, columns, weights: parallel::filled(1.0, count) };

        placed.par_sort_unstable();
        let bodies = placed.par_chunk_by(|a, b| a.0 == b.0);
        let runs: Vec<_> = bodies.flat_map_iter(|entries| entries.chunks(ROW_LENGTH)).collect();
        let body_of_sum: Vec<_> = runs.par_iter().map(|run| run[0].0).collect();
        let mut offsets: Vec<_> = runs.par_iter().map(|run| run.len() as u32).chain([0]).collect();
        parallel::sum_up(&mut offsets);
        let sums = SparseRows {
            rows: (0..runs.len() as u32).collect(),
            columns: placed.par_iter().map(|&(_, entry)| entry).collect(),
            weights: parallel::filled(1.0, count),
            offsets,
        };
        Ok(Self {
            sums: RowMatrix::new(queue, &sums)?,
            spread: RowMatrix::new(queue, &spread)?,
            _host_bytes: queue.host_bytes.reserve(8 * body_of_sum.len() as u128)?,
            body_of_sum,
        })
    }
}
