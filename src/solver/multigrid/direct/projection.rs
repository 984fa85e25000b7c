//! Takes the free bodies' modes out of a load and of its solution.
//!
//! A pinned body would answer the rounding errors along its modes as it answers a real load, and so
//! lead CG astray once the residual is small. Here the modes get an energy of one instead.

use super::dissection::Dissection;
use super::pins::FreeBody;
use super::product;
use crate::backend::{BlockMatrix, Buffer, ElementType, MatrixArgs, Queue, Sparsity};
use crate::error::Result;
use crate::solver::multigrid::in_precision;
use crate::space::{Algebra, Transpose};

pub struct Projection {
    /// A row of blocks for each body, and a column for each place in the order of elimination.
    measure: BlockMatrix,
    modes: BlockMatrix,
    amounts: Buffer,
}

impl Projection {
    /// `None` if no body is free. There are `size` unknowns at each node.
    pub fn new(
        bodies: &[FreeBody],
        dissection: &Dissection,
        size: usize,
        precision: ElementType,
        algebra: &Algebra,
    ) -> Result<Option<Self>> {
        let Some(height) = bodies.iter().map(|body| body.modes.ncols()).max() else {
            return Ok(None);
        };
        let (mut offsets, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        for FreeBody { nodes, modes, .. } in bodies {
            let mut places: Vec<_> =
                nodes.iter().map(|&node| dissection.places[node as usize]).zip(0..).collect();
            places.sort_unstable();
            for (place, index) in places {
                columns.push(place);
                values.extend(
                    modes
                        .col_iter()
                        .flat_map(|mode| (0..size).map(move |c| mode[index * size + c])),
                );
                values.resize(columns.len() * height * size, 0.0);
            }
            offsets.push(columns.len() as u32);
        }
        let queue = &algebra.queue;
        let pattern = Sparsity {
            n_columns: dissection.order.len(),
            offsets: queue.upload(&offsets)?.into(),
            columns: queue.upload(&columns)?.into(),
        };
        let measure = BlockMatrix { pattern, height, width: size, values: queue.upload(&values)? };
        let measure = in_precision(measure, precision, algebra)?;
        Ok(Some(Self {
            modes: Transpose::new(queue, &measure.pattern)?.of(queue, &measure)?,
            amounts: queue.zeros(bodies.len() * height, precision)?,
            measure,
        }))
    }

    pub fn take_from_load(&self, queue: &Queue, load: &Buffer) -> Result<()> {
        let measure = product(&self.measure, load, &self.amounts);
        queue.sparse().multiply(&MatrixArgs { scale: -1.0, ..measure })?;
        queue
            .sparse()
            .multiply(&MatrixArgs { keep: true, ..product(&self.modes, &self.amounts, load) })
    }

    /// Leaves the solution, with which the vector starts, as much of each mode as the load had.
    pub fn settle_solution(&self, queue: &Queue, solution: &Buffer) -> Result<()> {
        let measure = product(&self.measure, solution, &self.amounts);
        queue.sparse().multiply(&MatrixArgs { keep: true, ..measure })?;
        let modes = product(&self.modes, &self.amounts, solution);
        queue.sparse().multiply(&MatrixArgs { scale: -1.0, keep: true, ..modes })
    }
}
