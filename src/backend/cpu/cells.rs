//! The cell kernel on the CPU: eight cells at a time, one in each SIMD lane.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};

use super::bytecode::{BLOCK, Bytecode, Phase};
use super::sweep::Sweep;
use super::tiles::Tiles;
use super::view::{View, indices};
use super::{LANES, Lanes, run_tasks};
use crate::backend::*;
use crate::error::Result;
use crate::fem::{cube, digit};
use crate::form::Leaf;

pub struct CpuCellKernel {
    spec: CellSpec,
    code: Bytecode,
    /// For each component of the source that is read: the tile to gather it into, and the sweeps
    /// that take it to the points. Likewise for the target, in reverse.
    evaluation: Vec<(usize, usize, Vec<Sweep>)>,
    integration: Vec<(usize, usize, Vec<Sweep>)>,
    /// For each line of points: its two reference coordinates, and its weight.
    lines: Vec<[f64; 3]>,
}

/// Up to eight items. The lanes past the last repeat it, and are never written anywhere.
struct Batch<'a> {
    args: &'a CellArgs<'a>,
    count: usize,
    items: [usize; LANES],
    cells: [usize; LANES],
    /// The cells fill one group of the layout that stored point data has.
    is_group: bool,
}

impl CpuCellKernel {
    pub fn new(spec: &CellSpec) -> Self {
        let tiles = Tiles::new(spec);
        let (rule, across) = (&spec.rule, spec.dim - 1);
        let line = |line| {
            let [a, b] = [0, 1].map(|d| digit(line, rule.n_points(), d));
            let weight = [a, b][..across].iter().map(|&i| rule.weights[i]).product();
            [rule.points[a], rule.points[b], weight]
        };
        Self {
            code: Bytecode::new(
                &spec.program,
                tiles.end(),
                |leaf| tiles.of_leaf(leaf),
                |k| tiles.of_output(k),
            ),
            evaluation: tiles.evaluation(),
            integration: tiles.integration(),
            lines: (0..cube(rule.n_points(), across)).map(line).collect(),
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
        let cell_list = args.cell_list.map(indices);
        for first in items.clone().step_by(LANES) {
            let count = LANES.min(items.end - first);
            let items = std::array::from_fn(|lane| first + lane.min(count - 1));
            let cells = items.map(|item| cell_list.map_or(item, |list| list[item] as usize));
            let batch = Batch {
                args,
                count,
                items,
                cells,
                is_group: cell_list.is_none() && first % LANES == 0,
            };
            if let Some((field, spec)) = args.source.zip(self.spec.source.as_ref()) {
                for (component, tile, sweeps) in &self.evaluation {
                    batch.gather(
                        &field,
                        *component,
                        &mut arena[*tile..][..self.nodes_per_cell(spec)],
                    );
                    sweeps.iter().for_each(|sweep| sweep.run(simd, arena));
                }
            }
            self.run_points(simd, &batch, arena);
            if let Some(spec) = self.spec.target() {
                for (component, tile, sweeps) in &self.integration {
                    sweeps.iter().for_each(|sweep| sweep.run(simd, arena));
                    let values = &arena[*tile..][..self.nodes_per_cell(spec)];
                    batch.scatter(*component, values, self.spec.scatter().overwrite);
                }
            }
        }
    }

    fn nodes_per_cell(&self, field: &FieldSpec) -> usize {
        cube(field.basis.n_nodes(), self.spec.dim)
    }

    /// Takes a block of lines at a time, and walks along them together.
    #[inline(always)]
    fn run_points<S: Simd>(&self, simd: S, batch: &Batch, arena: &mut [Lanes]) {
        let n_lines = self.lines.len();
        let block = n_lines.div_ceil(n_lines.div_ceil(BLOCK));
        self.run_phase(simd, &self.code.cell, batch, 0..1, 0, arena);
        for first in (0..n_lines).step_by(block) {
            let lines = first..n_lines.min(first + block);
            self.run_phase(simd, &self.code.line, batch, lines.clone(), 0, arena);
            for k in 0..self.spec.rule.n_points() {
                self.run_phase(simd, &self.code.point, batch, lines.clone(), k, arena);
                if let CellOutput::Array(array) = self.spec.output {
                    self.write_array(array, batch, k * n_lines + first, lines.len(), arena);
                }
            }
        }
    }

    /// Fills in a phase's leaves and runs it, for the `k`th point of some lines.
    #[inline(always)]
    fn run_phase<S: Simd>(
        &self,
        simd: S,
        phase: &Phase,
        batch: &Batch,
        lines: Range<usize>,
        k: usize,
        arena: &mut [Lanes],
    ) {
        let position = k * self.lines.len() + lines.start;
        let rule = &self.spec.rule;
        for &(leaf, place) in &phase.leaves {
            let block = &mut arena[place.start..][..1 + place.step * (lines.len() - 1)];
            let per_line = match leaf {
                Leaf::Array { array, index, .. } => {
                    self.read_array(array, index, batch, position, block);
                    continue;
                }
                Leaf::Reference { direction, .. } if direction + 1 < self.spec.dim => direction,
                Leaf::LineWeight => 2,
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
        unsafe { phase.run(simd, arena, position, lines.len()) }
    }

    /// Where a cell's number `index` is at point 0, and how far it is to the next point.
    #[inline(always)]
    fn locate(&self, array: ArraySpec, batch: &Batch, lane: usize, index: usize) -> (usize, usize) {
        let (cell, width, points) =
            (batch.cells[lane], array.width, self.lines.len() * self.spec.rule.n_points());
        let client_cell = || indices(batch.args.client_cells)[cell] as usize;
        match array.layout {
            Layout::Cell => (cell * width + index, 0),
            Layout::ClientCell => (client_cell() * width + index, 0),
            Layout::ClientPoint => (client_cell() * points * width + index, width),
            Layout::Point { lanes } => {
                ((cell / lanes * width + index) * points * lanes + cell % lanes, lanes)
            }
        }
    }

    #[inline(always)]
    fn read_array(
        &self,
        array: usize,
        index: usize,
        batch: &Batch,
        position: usize,
        block: &mut [Lanes],
    ) {
        let view = View::new(batch.args.arrays[array].expect("`check` has passed"));
        let array = self.spec.arrays[array];
        if batch.is_group && array.layout == (Layout::Point { lanes: LANES }) {
            let points = self.lines.len() * self.spec.rule.n_points();
            return view.load(
                (batch.cells[0] * array.width + index * LANES) * points + position * LANES,
                block,
            );
        }
        for lane in 0..LANES {
            let (start, step) = self.locate(array, batch, lane, index);
            for (point, lanes) in block.iter_mut().enumerate() {
                lanes.0[lane] = view.get(start + (position + point) * step);
            }
        }
    }

    #[inline(never)]
    fn write_array(
        &self,
        array: ArraySpec,
        batch: &Batch,
        position: usize,
        count: usize,
        arena: &[Lanes],
    ) {
        let view = View::new(batch.args.target.values);
        for (index, place) in self.code.outputs.iter().enumerate() {
            for lane in 0..batch.count {
                let (start, step) = self.locate(array, batch, lane, index);
                for point in 0..count {
                    view.set(
                        start + (position + point) * step,
                        arena[place.index(position, point)].0[lane],
                    );
                }
            }
        }
    }
}

impl Batch<'_> {
    /// Calls `visit` with each entry of a lane's cell in a field, and its place in the cell.
    #[inline(always)]
    fn for_each_entry(
        &self,
        field: &FieldArgs,
        component: usize,
        lane: usize,
        n_nodes: usize,
        mut visit: impl FnMut(usize, usize),
    ) {
        let (start, stride) =
            (component * field.layout.component_stride(), field.layout.node_stride());
        let item = self.items[lane];
        let block = match field.nodes {
            NodeSource::Table(table) => {
                let nodes = indices(table)[item * n_nodes..][..n_nodes].iter().enumerate();
                return nodes
                    .for_each(|(local, &node)| visit(start + node as usize * stride, local));
            }
            NodeSource::Blocks => item,
            NodeSource::ClientBlocks => indices(self.args.client_cells)[item] as usize,
        };
        let first = field.first_node + block * n_nodes;
        (0..n_nodes).for_each(|local| visit(start + (first + local) * stride, local));
    }

    #[inline(never)]
    fn gather(&self, field: &FieldArgs, component: usize, tile: &mut [Lanes]) {
        let view = View::new(field.values);
        for lane in 0..LANES {
            self.for_each_entry(field, component, lane, tile.len(), |entry, local| {
                tile[local].0[lane] = view.get(entry)
            });
        }
    }

    #[inline(never)]
    fn scatter(&self, component: usize, tile: &[Lanes], overwrite: bool) {
        let (field, scale) = (&self.args.target, self.args.scale);
        let view = View::new(field.values);
        for lane in 0..self.count.min(LANES) {
            self.for_each_entry(field, component, lane, tile.len(), |entry, local| {
                let value = tile[local].0[lane];
                view.set(entry, if overwrite { value } else { view.get(entry) + scale * value });
            });
        }
    }
}

impl CellKernel for CpuCellKernel {
    fn run(&self, args: &CellArgs, ranges: &[Range<usize>]) -> Result<()> {
        self.spec.check(args, ranges);
        let uniforms = self.spec.program.uniform_values(args.parameters);
        run_tasks(ranges.len(), |task| {
            self.code.with_arena(&uniforms, |arena| {
                dispatch!(Level::new(), simd => self.run_items(simd, args, ranges[task].clone(), arena));
            });
        });
        Ok(())
    }
}
