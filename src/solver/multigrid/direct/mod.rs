//! The coarsest level's solver: factorised on the host in double precision, and applied on the
//! device as a few sparse products. As a product of two factors it stays positive in any precision.

mod dissection;
mod factor;
mod graph;
mod pins;

use std::ops::Range;

use rayon::prelude::*;

use self::dissection::Dissection;
use self::factor::Factorisation;
use self::graph::{HostGraph, ScaledMatrix};
use super::algebraic::Algebraic;
use super::loops::{Permutation, PermuteIn, PermuteOut};
use super::{in_precision, not_positive};
use crate::backend::{
    BlockMatrix, BlockVector, Buffer, ElementType, MatrixArgs, Queue, Sparsity, VectorLayout,
};
use crate::error::Result;
use crate::space::{Algebra, Transpose};

/// A smaller pivot belongs to a free motion that is no rigid one, as of a hinge. The whole diagonal
/// then gets a shift, which still leaves a truly negative energy to show.
const LEAST_PIVOT: f64 = 1e-13;
const SHIFT: f64 = 1e-10;

/// An order of elimination that is within a budget.
pub struct Elimination {
    graph: HostGraph,
    dissection: Dissection,
}

/// Rows of a matrix that are multiplied at once.
struct Stage {
    rows: Range<usize>,
    row_length: usize,
}

pub struct Direct {
    layout: VectorLayout,
    order: Buffer,
    scales: Buffer,
    /// Takes `[y; x]` to x, a stage at a time from the last; its transpose takes the load to y.
    factor: BlockMatrix,
    transposed: BlockMatrix,
    backward: Vec<Stage>,
    /// The first gives y, once the others have added to the load.
    forward: Vec<Stage>,
    load: Buffer,
    unknowns: Buffer,
}

impl Elimination {
    pub fn within(queue: &Queue, problem: &Algebraic, most_flops: f64) -> Result<Option<Self>> {
        let graph = HostGraph::new(queue, problem)?;
        // Called from one of the pool's threads, its many small steps need wake no other.
        let dissection = rayon::scope(|_| Dissection::new(&graph));
        Ok((dissection.flops(graph.size) <= most_flops).then_some(Self { graph, dissection }))
    }

    /// The factor's offsets and columns.
    fn pattern(&self) -> (Vec<u32>, Vec<u32>) {
        let Dissection { fronts, order, .. } = &self.dissection;
        let mut offsets = vec![0];
        for length in fronts.iter().flat_map(|front| front.row_lengths()) {
            offsets.push(offsets[offsets.len() - 1] + length as u32);
        }
        let columns = fronts.par_iter().flat_map_iter(|front| {
            let boundary = || front.boundary.iter().map(|place| order.len() as u32 + place);
            let row = move |first| (first as u32..front.pivots.end as u32).chain(boundary());
            front.pivots.clone().flat_map(row)
        });
        (offsets, columns.collect())
    }

    fn factor(&self, queue: &Queue, problem: &Algebraic) -> Result<(BlockMatrix, Vec<u32>)> {
        let Self { graph, dissection } = self;
        let n_blocks: usize = dissection.fronts.iter().flat_map(|front| front.row_lengths()).sum();
        let n_values = n_blocks * graph.size.pow(2);
        // The fronts of two stages take about three times as much as the whole factor.
        let bytes = problem.matrix.values.bytes() + 32 * n_values + 8 * n_blocks;
        let _host = queue.host_bytes.reserve(bytes as u128)?;
        let matrix = &ScaledMatrix { graph, values: queue.download(&problem.matrix.values)? };
        let mut shifts = vec![0.0; graph.scales.len()];
        for pin in pins::find_pins(matrix, &queue.download(&problem.nodes.modes)?) {
            shifts[pin] = 1.0;
        }
        let mut values = vec![0.0; n_values];
        let mut succeeds = |shifts: &[f64], least_pivot| {
            Factorisation { matrix, dissection, shifts, least_pivot }.run(queue, &mut values)
        };
        if !succeeds(&shifts, LEAST_PIVOT)? {
            shifts.iter_mut().for_each(|shift| *shift += SHIFT);
            if !succeeds(&shifts, 0.0)? {
                return Err(not_positive());
            }
        }
        let (offsets, columns) = self.pattern();
        let pattern = Sparsity {
            n_columns: 2 * dissection.order.len(),
            offsets: queue.upload(&offsets)?.into(),
            columns: queue.upload(&columns)?.into(),
        };
        let (height, width) = (graph.size, graph.size);
        Ok((BlockMatrix { pattern, height, width, values: queue.upload(&values)? }, offsets))
    }

    pub fn factorise(
        &self,
        problem: &Algebraic,
        precision: ElementType,
        algebra: &Algebra,
    ) -> Result<Direct> {
        let (Self { graph, dissection }, queue) = (self, &algebra.queue);
        let (factor, offsets) = self.factor(queue, problem)?;
        let factor = in_precision(factor, precision, algebra)?;
        let transposed = Transpose::new(queue, &factor.pattern)?.of(queue, &factor)?;
        let transposed_offsets = queue.download(&transposed.pattern.offsets)?;
        let n = dissection.order.len();
        let pivots = || dissection.stages.iter().map(|stage| dissection.pivots(stage));
        let loaded = pivots().skip(1).map(|rows| n + rows.start..n + rows.end);
        let scales = dissection.order.iter().flat_map(|&node| graph.scales_at(node)).copied();
        Ok(Direct {
            layout: problem.nodes.layout,
            order: queue.upload(&dissection.order)?,
            scales: queue.upload(&scales.collect::<Vec<_>>())?,
            backward: pivots().rev().map(|rows| Stage::new(rows, &offsets)).collect(),
            forward: std::iter::once(0..n)
                .chain(loaded)
                .map(|rows| Stage::new(rows, &transposed_offsets))
                .collect(),
            load: queue.zeros(n * graph.size, precision)?,
            unknowns: queue.zeros(2 * n * graph.size, precision)?,
            factor,
            transposed,
        })
    }
}

impl Stage {
    fn new(rows: Range<usize>, offsets: &[u32]) -> Self {
        let entries = (offsets[rows.end] - offsets[rows.start]) as usize;
        Self { row_length: entries / rows.len().max(1), rows }
    }

    fn product<'a>(&self, matrix: &'a BlockMatrix, x: &'a Buffer, y: &'a Buffer) -> MatrixArgs<'a> {
        let vector = |values: &'a Buffer| {
            let (n_nodes, components) = (values.length() / matrix.width, matrix.width);
            BlockVector { values, layout: VectorLayout { n_nodes, components, interleaved: true } }
        };
        let whole = MatrixArgs::new(matrix, vector(x), vector(y));
        MatrixArgs { rows: self.rows.clone(), row_length: self.row_length, ..whole }
    }
}

impl Direct {
    /// Writes only the entries of x at the nodes that have unknowns.
    pub fn solve(&self, queue: &Queue, r: &Buffer, x: &Buffer) -> Result<()> {
        let Self { load, unknowns, .. } = self;
        let (n_nodes, length) = (self.order.length(), load.length());
        let permutation = Permutation {
            order: self.order.indices(),
            scales: self.scales.reals(),
            size: self.layout.components,
            strides: self.layout.strides(),
        };
        queue.for_each(length, &PermuteIn { permutation, from: r.reals(), to: load.reals() })?;
        for stage in &self.forward[1..] {
            let product = stage.product(&self.transposed, load, load);
            let first_node = stage.rows.start - n_nodes;
            queue.sparse().multiply(&MatrixArgs { first_node, keep: true, ..product })?;
        }
        queue.sparse().multiply(&self.forward[0].product(&self.transposed, load, unknowns))?;
        for stage in &self.backward {
            let product = stage.product(&self.factor, unknowns, unknowns);
            let first_node = n_nodes + stage.rows.start;
            queue.sparse().multiply(&MatrixArgs { first_node, ..product })?;
        }
        let out = PermuteOut { permutation, from: unknowns.reals(), first: length, to: x.reals() };
        queue.for_each(length, &out)
    }
}
