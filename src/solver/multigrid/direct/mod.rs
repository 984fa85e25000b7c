//! The coarsest level's solver: factorised on the host in double precision, and applied on the
//! device as a few sparse products. As a product of two factors it stays positive in any precision.

mod dissection;
mod factor;
mod graph;
mod pins;
mod projection;

use std::ops::Range;

use rayon::prelude::*;

use self::dissection::Dissection;
use self::factor::Factorisation;
use self::graph::{HostGraph, ScaledMatrix};
use self::projection::Projection;
use super::algebraic::Algebraic;
use super::loops::{Permutation, PermuteIn, PermuteOut};
use super::{in_precision, not_positive};
use crate::backend::{
    BlockMatrix, BlockVector, Buffer, ElementType, MatrixArgs, Queue, Sparsity, VectorLayout,
};
use crate::error::Result;
use crate::space::{Algebra, Transpose};

/// A smaller pivot belongs to a free motion that is no rigid one, as of a hinge, and its unknown is
/// held. It grows with a shift of the whole diagonal, under which a truly negative energy still shows.
const LEAST_PIVOT: f64 = 1e-13;
const LEAST_SINGLE_PIVOT: f64 = 1e-11;
const SHIFT: f64 = 1e-10;

/// An order of elimination that is within a budget of operations, and of the memory that is free.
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
    /// Takes `[x; y]` to x, a stage at a time from the last; its transpose takes the load to y.
    factor: BlockMatrix,
    transposed: BlockMatrix,
    backward: Vec<Stage>,
    /// The first gives y, once the others have added to the load.
    forward: Vec<Stage>,
    projection: Option<Projection>,
    load: Buffer,
    unknowns: Buffer,
}

impl Elimination {
    pub fn within(queue: &Queue, problem: &Algebraic, most_flops: f64) -> Result<Option<Self>> {
        let graph = HostGraph::new(queue, problem)?;
        // Called from one of the pool's threads, its many small steps need wake no other.
        let dissection = rayon::scope(|_| Dissection::new(&graph));
        let elimination = Self { graph, dissection };
        let [host_bytes, device_bytes] = elimination.bytes(problem);
        let fits = host_bytes < queue.host_bytes.free() && device_bytes < queue.device_bytes.free();
        let is_quick = elimination.dissection.flops(elimination.graph.size) <= most_flops;
        Ok((fits && is_quick).then_some(elimination))
    }

    fn n_blocks(&self) -> usize {
        self.dissection.fronts.iter().flat_map(|front| front.row_lengths()).sum()
    }

    /// On the host and on the device, while it is factorised.
    fn bytes(&self, problem: &Algebraic) -> [u64; 2] {
        let factor = self.n_blocks() * (8 * self.graph.size.pow(2) + 8);
        // The fronts of two stages take about three times as much as the whole factor.
        [problem.matrix.values.bytes() + 4 * factor, 2 * factor].map(|bytes| bytes as u64)
    }

    /// The factor's offsets and columns.
    fn pattern(&self) -> (Vec<u32>, Vec<u32>) {
        let Dissection { fronts, order, .. } = &self.dissection;
        let mut offsets = vec![0];
        for length in fronts.iter().flat_map(|front| front.row_lengths()) {
            offsets.push(offsets[offsets.len() - 1] + length as u32);
        }
        let columns = fronts.par_iter().flat_map_iter(|front| {
            let own =
                |first: usize| (first..front.pivots.end).map(|place| (order.len() + place) as u32);
            let row = move |first| front.boundary.iter().copied().chain(own(first));
            front.pivots.clone().flat_map(row)
        });
        (offsets, columns.collect())
    }

    /// The factor with its offsets.
    fn factor(
        &self,
        queue: &Queue,
        matrix: &ScaledMatrix,
        pins: impl Iterator<Item = usize>,
        precision: ElementType,
    ) -> Result<(BlockMatrix, Vec<u32>)> {
        let Self { graph, dissection } = self;
        let mut held = vec![0.0; graph.scales.len()];
        pins.for_each(|pin| held[pin] = 1.0);
        let mut values = vec![0.0; self.n_blocks() * graph.size.pow(2)];
        let mut pivots = |held: &[f64], shift| {
            Factorisation { matrix, dissection, held, shift }.run(queue, &mut values)
        };
        let least = if precision == ElementType::F32 { LEAST_SINGLE_PIVOT } else { LEAST_PIVOT };
        if pivots(&held, 0.0)?.is_none_or(|found| found.iter().any(|&pivot| pivot <= least)) {
            let slight = pivots(&held, SHIFT)?.ok_or_else(not_positive)?;
            let strong = pivots(&held, 100.0 * SHIFT)?.ok_or_else(not_positive)?;
            for k in (0..slight.len()).filter(|&k| strong[k] > 10.0 * slight[k]) {
                held[dissection.order[k / graph.size] as usize * graph.size + k % graph.size] = 1.0;
            }
            pivots(&held, SHIFT)?.ok_or_else(not_positive)?;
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
        let _host = queue.host_bytes.reserve(self.bytes(problem)[0].into())?;
        let matrix = &ScaledMatrix { graph, values: queue.download(&problem.matrix.values)? };
        let bodies = pins::free_bodies(matrix, &queue.download(&problem.nodes.modes)?);
        let pins = bodies.iter().flat_map(|body| &body.pins).copied();
        let (factor, offsets) = self.factor(queue, matrix, pins, precision)?;
        let factor = in_precision(factor, precision, algebra)?;
        let transposed = Transpose::new(queue, &factor.pattern)?.of(queue, &factor)?;
        let transposed_offsets = queue.download(&transposed.pattern.offsets)?;
        let n = dissection.order.len();
        let pivots = || dissection.stages.iter().map(|stage| dissection.pivots(stage));
        let scales = dissection.order.iter().flat_map(|&node| graph.scales_at(node)).copied();
        Ok(Direct {
            layout: problem.nodes.layout,
            order: queue.upload(&dissection.order)?,
            scales: queue.upload(&scales.collect::<Vec<_>>())?,
            backward: pivots().rev().map(|rows| Stage::new(rows, &offsets)).collect(),
            forward: std::iter::once(n..2 * n)
                .chain(pivots().skip(1))
                .map(|rows| Stage::new(rows, &transposed_offsets))
                .collect(),
            projection: Projection::new(&bodies, dissection, graph.size, precision, algebra)?,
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

    /// Its rows write the nodes of y that have their numbers.
    fn product<'a>(&self, matrix: &'a BlockMatrix, x: &'a Buffer, y: &'a Buffer) -> MatrixArgs<'a> {
        let (rows, row_length) = (self.rows.clone(), self.row_length);
        MatrixArgs { first_node: rows.start, rows, row_length, ..product(matrix, x, y) }
    }
}

/// `y = A x`, for vectors whose components are interleaved.
fn product<'a>(matrix: &'a BlockMatrix, x: &'a Buffer, y: &'a Buffer) -> MatrixArgs<'a> {
    let vector = |values: &'a Buffer, components: usize| {
        let n_nodes = values.length() / components;
        BlockVector { values, layout: VectorLayout { n_nodes, components, interleaved: true } }
    };
    MatrixArgs::new(matrix, vector(x, matrix.width), vector(y, matrix.height))
}

impl Direct {
    /// Writes only the entries of x at the nodes that have unknowns.
    pub fn solve(&self, queue: &Queue, r: &Buffer, x: &Buffer) -> Result<()> {
        let Self { load, unknowns, .. } = self;
        let length = load.length();
        let permutation = Permutation {
            order: self.order.indices(),
            scales: self.scales.reals(),
            size: self.layout.components,
            strides: self.layout.strides(),
        };
        queue.for_each(length, &PermuteIn { permutation, from: r.reals(), to: load.reals() })?;
        self.projection.iter().try_for_each(|modes| modes.take_from_load(queue, load))?;
        for stage in &self.forward[1..] {
            let product = stage.product(&self.transposed, load, load);
            queue.sparse().multiply(&MatrixArgs { keep: true, ..product })?;
        }
        queue.sparse().multiply(&self.forward[0].product(&self.transposed, load, unknowns))?;
        for stage in &self.backward {
            queue.sparse().multiply(&stage.product(&self.factor, unknowns, unknowns))?;
        }
        self.projection.iter().try_for_each(|modes| modes.settle_solution(queue, unknowns))?;
        queue.for_each(length, &PermuteOut { permutation, from: unknowns.reals(), to: x.reals() })
    }
}
