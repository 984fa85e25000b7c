//! Entry-by-entry work on vectors. Tasks have a fixed size and their partial results are combined
//! in order, so a reduction gives the same bits whatever the number of threads.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, Simd, dispatch};

use super::bytecode::{BLOCK, Bytecode};
use super::view::View;
use super::{CpuStream, LANES, Lanes, run_tasks};
use crate::backend::{MapArgs, MapKernel, MapSpec, Reduction};
use crate::error::Result;
use crate::form::{Binary, Leaf, Rate};

const ENTRIES_PER_TASK: usize = 1 << 15;

pub struct CpuMapKernel {
    stream: Arc<CpuStream>,
    spec: MapSpec,
    code: Bytecode,
}

impl Reduction {
    #[inline(always)]
    fn combine(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Sum => a + b,
            Self::Maximum => Binary::Max.apply(a, b),
        }
    }
}

impl CpuMapKernel {
    pub fn new(stream: Arc<CpuStream>, spec: &MapSpec) -> Self {
        Self {
            stream,
            code: Bytecode::new(&spec.program, 0, |_| None, |_| None),
            spec: spec.clone(),
        }
    }

    #[inline(always)]
    fn run_entries<S: Simd>(
        &self,
        simd: S,
        args: &MapArgs,
        entries: Range<usize>,
        arena: &mut [Lanes],
    ) -> Vec<Lanes> {
        let input = |leaf| match leaf {
            Leaf::Array { index, rate: Rate::Cell, .. } => {
                let (scalars, first) = args.scalars.expect("`check` has passed");
                (View::new(scalars), first + index)
            }
            Leaf::Array { array, index, .. } => (View::new(args.inputs[array]), index),
            _ => unreachable!("{leaf:?} in a vector program"),
        };
        for &(leaf, place) in &self.code.cell.leaves {
            let (scalars, index) = input(leaf);
            arena[place.start] = Lanes([scalars.get(index); LANES]);
        }
        // SAFETY: the arena is the bytecode's own, and there are no tiles.
        unsafe { self.code.cell.run(simd, arena, 0, 1) };

        let (written, reduced) = self.code.outputs.split_at(args.written.len());
        let mut partials = vec![Lanes::default(); reduced.len()];
        for first in entries.clone().step_by(BLOCK * LANES) {
            let length = (entries.end - first).min(BLOCK * LANES);
            let count = length.div_ceil(LANES);
            for &(leaf, place) in &self.code.point.leaves {
                let (values, block) = input(leaf);
                values.load(block * args.n_entries + first, &mut arena[place.start..][..count]);
            }
            // SAFETY: as above.
            unsafe { self.code.point.run(simd, arena, 0, count) };
            let lanes_at = |point: usize| (length - point * LANES).min(LANES);
            for (buffer, place) in args.written.iter().zip(written) {
                let view = View::new(buffer);
                for point in 0..count {
                    view.store(
                        first + point * LANES,
                        &arena[place.index(0, point)],
                        lanes_at(point),
                    );
                }
            }
            for ((partial, place), reduction) in
                partials.iter_mut().zip(reduced).zip(&self.spec.reductions)
            {
                // Whole lanes of a sum need no test, and so take one instruction.
                let n_plain = if *reduction == Reduction::Sum { length / LANES } else { 0 };
                let mut sums = partial.0;
                for point in 0..n_plain {
                    let values = &arena[place.index(0, point)].0;
                    sums = std::array::from_fn(|lane| sums[lane] + values[lane]);
                }
                partial.0 = sums;
                for point in n_plain..count {
                    let values = &arena[place.index(0, point)].0;
                    for (lane, sum) in partial.0.iter_mut().enumerate() {
                        *sum = reduction
                            .combine(*sum, if lane < lanes_at(point) { values[lane] } else { 0.0 });
                    }
                }
            }
        }
        partials
    }
}

impl MapKernel for CpuMapKernel {
    fn run(&self, args: &MapArgs) -> Result<()> {
        self.spec.check(args);
        let uniforms = self.spec.program.uniform_values(args.parameters);
        let stop = self.stream.stop();
        let partials = run_tasks(args.n_entries.div_ceil(ENTRIES_PER_TASK), |task| {
            if stop.is_due() {
                return Vec::new();
            }
            let entries =
                task * ENTRIES_PER_TASK..args.n_entries.min((task + 1) * ENTRIES_PER_TASK);
            self.code.with_arena(&uniforms, |arena| {
                dispatch!(Level::new(), simd => self.run_entries(simd, args, entries, arena))
            })
        });
        stop.outcome()?;
        if let Some((results, first)) = args.results {
            for (r, reduction) in self.spec.reductions.iter().enumerate() {
                let values = partials.iter().flat_map(|task| task[r].0);
                View::new(results).set(first + r, values.fold(0.0, |a, b| reduction.combine(a, b)));
            }
        }
        Ok(())
    }
}
