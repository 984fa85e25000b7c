//! The cell kernel on the CPU: eight cells at a time, one in each SIMD lane.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, Simd, dispatch};

use super::arrays::BatchArray;
use super::batch::{Batch, Lookahead};
use super::bytecode::{BLOCK, Bytecode, Place, Routine};
use super::sweep::Sweep;
use super::threads::run_waiting_tasks;
use super::tiles::Tiles;
use super::{CpuStream, LANES, Lanes};
use crate::backend::{CellArgs, CellKernel, CellOutput, CellSpec, FieldArgs, FieldSpec};
use crate::element::hypercube::digit;
use crate::error::Result;
use crate::form::Leaf;
use crate::form::Rate;

/// Few enough that a point function's values stay in the first-level cache beside the tiles.
const LINES_PER_BLOCK: usize = 12;
const _: () = assert!(LINES_PER_BLOCK <= BLOCK);
/// About a millisecond's work on the points of one lane, after which a task asks whether to go on.
const OPERATIONS_PER_PIECE: usize = 1 << 20;

pub struct CpuCellKernel {
    stream: Arc<CpuStream>,
    items_per_piece: usize,
    spec: CellSpec,
    code: Bytecode,
    /// For each component of the source that is read: the tile to gather it into, and the sweeps
    /// that take it to the points. Likewise for the target, in reverse.
    evaluation: Vec<(usize, usize, Vec<Sweep>)>,
    integration: Vec<(usize, usize, Vec<Sweep>)>,
    /// For each line of points: its reference coordinates, and its weight. With a dense basis each
    /// point is a line of its own.
    lines: Vec<[f64; 4]>,
    points_per_line: usize,
    /// The lines in a block.
    block: usize,
    points_per_cell: usize,
    /// The leaves of the cell routine: for each array, the indices that are read and their places.
    cell_reads: Vec<(usize, Vec<(usize, Place)>)>,
}

impl CpuCellKernel {
    pub fn new(stream: Arc<CpuStream>, spec: &CellSpec) -> Self {
        let tiles = Tiles::new(spec);
        let rule = &spec.rule;
        let points_per_line = if rule.is_product() { rule.n_points() } else { 1 };
        let (n_lines, places) = (rule.count() / points_per_line, rule.point_set());
        let line = |line| {
            let [x, y, z] = places.get(line);
            let across = (0..spec.dim - 1).map(|d| rule.weights[digit(line, rule.n_points(), d)]);
            [x, y, z, if rule.is_product() { across.product() } else { rule.weights[line] }]
        };
        let code = Bytecode::new(
            &spec.program,
            tiles.end(),
            |leaf| tiles.of_leaf(leaf),
            |k| tiles.of_output(k),
        );
        let mut cell_reads = BTreeMap::<_, Vec<_>>::new();
        for &(leaf, place) in &code.cell.leaves {
            let Leaf::Array { array, index, .. } = leaf else {
                unreachable!("{leaf:?} for a cell")
            };
            cell_reads.entry(array).or_default().push((index, place));
        }
        let operations = spec.points_per_cell() * spec.program.ops.len().max(1);
        Self {
            stream,
            items_per_piece: LANES * OPERATIONS_PER_PIECE.div_ceil(operations),
            code,
            cell_reads: cell_reads.into_iter().collect(),
            points_per_cell: spec.points_per_cell(),
            evaluation: tiles.evaluation(),
            integration: tiles.integration(),
            lines: (0..n_lines).map(line).collect(),
            points_per_line,
            block: n_lines.div_ceil(n_lines.div_ceil(LINES_PER_BLOCK)),
            spec: spec.clone(),
        }
    }

    #[inline(always)]
    fn run_items<S: Simd>(
        &self,
        simd: S,
        args: &CellArgs,
        items: Range<usize>,
        arena: &mut [Lanes],
    ) {
        for first in items.clone().step_by(LANES) {
            let batch = Batch::new(args, first..items.end);
            if let Some((field, spec)) = args.source.zip(self.spec.source.as_ref()) {
                for (component, tile, sweeps) in &self.evaluation {
                    batch.gather(
                        simd,
                        &field,
                        *component,
                        &mut arena[*tile..][..self.nodes_per_cell(spec)],
                    );
                    sweeps.iter().for_each(|sweep| sweep.run(simd, arena));
                }
            }
            let next =
                (first + LANES < items.end).then(|| Batch::new(args, first + LANES..items.end));
            self.run_points(simd, &batch, next.as_ref(), arena);
            if let Some(spec) = self.spec.target() {
                for (component, tile, sweeps) in &self.integration {
                    sweeps.iter().for_each(|sweep| sweep.run(simd, arena));
                    let values = &mut arena[*tile..][..self.nodes_per_cell(spec)];
                    batch.scatter(simd, *component, values, self.spec.scatter().overwrite);
                }
            }
        }
    }

    fn nodes_per_cell(&self, field: &FieldSpec) -> usize {
        self.spec.nodes_per_cell(field)
    }

    /// For the entries that are needed after the points: this batch's target and the next's source.
    #[inline(always)]
    fn lookaheads<'a>(
        &self,
        batch: &Batch<'a>,
        next: Option<&Batch<'a>>,
    ) -> [Option<Lookahead<'a>>; 2] {
        let n_steps = self.lines.len().div_ceil(self.block) * self.points_per_line;
        let ahead =
            |batch: Option<&Batch<'a>>, field: Option<&FieldArgs<'a>>, spec: Option<&FieldSpec>| {
                let (field, spec) = (field?, spec?);
                let nodes = batch?.table(field, self.nodes_per_cell(spec));
                let row_length = if self.spec.rule.is_product() { spec.basis.n_nodes() } else { 2 };
                Some(Lookahead::new(field, nodes, row_length, n_steps))
            };
        [
            ahead(Some(batch), Some(&batch.args.target), self.spec.target()),
            ahead(next, batch.args.source.as_ref(), self.spec.source.as_ref()),
        ]
    }

    /// Takes a block of lines at a time, and walks along them together.
    #[inline(always)]
    fn run_points<'a, S: Simd>(
        &self,
        simd: S,
        batch: &Batch<'a>,
        next: Option<&Batch<'a>>,
        arena: &mut [Lanes],
    ) {
        let n_lines = self.lines.len();
        for (array, wanted) in &self.cell_reads {
            self.array(batch, *array).read_cells(wanted, arena);
            if let Some(next) = next {
                self.array(next, *array).prefetch_cells();
            }
        }
        // SAFETY: the arena is the bytecode's own, and the cell routine uses no tile.
        unsafe { self.code.cell.run(simd, arena, 0, 1) };
        let mut lookaheads = self.lookaheads(batch, next);
        for first in (0..n_lines).step_by(self.block) {
            let lines = first..n_lines.min(first + self.block);
            self.run_routine(simd, &self.code.line, batch, lines.clone(), 0, arena);
            for k in 0..self.points_per_line {
                for lookahead in lookaheads.iter_mut().flatten() {
                    lookahead.step();
                }
                self.run_routine(simd, &self.code.point, batch, lines.clone(), k, arena);
                if let CellOutput::Array(array) = self.spec.output {
                    BatchArray::new(batch, batch.args.target.values, array, self.points_per_cell)
                        .write(&self.code.outputs, k * n_lines + first, lines.len(), arena);
                }
            }
        }
    }

    /// Fills in a routine's leaves and runs it, for the `k`th point of some lines.
    #[inline(always)]
    fn run_routine<S: Simd>(
        &self,
        simd: S,
        routine: &Routine,
        batch: &Batch,
        lines: Range<usize>,
        k: usize,
        arena: &mut [Lanes],
    ) {
        let position = k * self.lines.len() + lines.start;
        let rule = &self.spec.rule;
        for &(leaf, place) in &routine.leaves {
            let block = &mut arena[place.start..][..1 + place.step * (lines.len() - 1)];
            let per_line = match leaf {
                Leaf::Array { array, index, .. } => {
                    self.array(batch, array).read_points(index, position, block);
                    continue;
                }
                Leaf::Reference { direction, rate: Rate::Line } => direction,
                Leaf::LineWeight => 3,
                Leaf::Reference { .. } | Leaf::PointWeight => {
                    let values =
                        if leaf == Leaf::PointWeight { &rule.weights } else { &rule.points };
                    block[0] = Lanes([values[k]; LANES]);
                    continue;
                }
                _ => unreachable!("the planner left {leaf:?}"),
            };
            for (lanes, line) in block.iter_mut().zip(&self.lines[lines.clone()]) {
                *lanes = Lanes([line[per_line]; LANES]);
            }
        }
        // SAFETY: the arena is the bytecode's own, and every tile holds all of a cell's points.
        unsafe { routine.run(simd, arena, position, lines.len()) }
    }

    #[inline(always)]
    fn array<'a>(&self, batch: &'a Batch, array: usize) -> BatchArray<'a> {
        let buffer = batch.args.arrays[array].expect("`check` has passed");
        BatchArray::new(batch, buffer, self.spec.arrays[array], self.points_per_cell)
    }
}

impl CellKernel for CpuCellKernel {
    fn run(&self, args: &CellArgs, ranges: &[Range<usize>]) -> Result<()> {
        self.spec.check(args, ranges);
        let uniforms = self.spec.program.uniform_values(args.parameters);
        let stop = self.stream.stop();
        run_waiting_tasks(ranges.len(), args.waits, |task| {
            let items = &ranges[task];
            self.code.with_arena(&uniforms, |arena| {
                let firsts = items.clone().step_by(self.items_per_piece);
                for first in firsts.take_while(|_| !stop.is_due()) {
                    let piece = first..items.end.min(first + self.items_per_piece);
                    dispatch!(Level::new(), simd => self.run_items(simd, args, piece, arena));
                }
            });
        });
        stop.outcome()
    }
}
