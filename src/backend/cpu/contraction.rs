//! Contractions on the CPU, with a tile in each SIMD lane and the operators' own sweeps.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, Simd, dispatch, f32x16, f64x8};

use super::sweep::{LineMatrix, Pack, Sweep};
use super::view::contents;
use super::{CpuStream, Lanes, run_tasks};
use crate::backend::{
    Buffer, Contraction, ContractionKernel, ContractionSpec, ElementType, Scalar,
};
use crate::element::Symmetry;
use crate::error::Result;

const NUMBERS_PER_TASK: usize = 1 << 17;

pub struct CpuContractionKernel {
    stream: Arc<CpuStream>,
    spec: ContractionSpec,
    /// The size of each of the arena's tiles: the input, the output and two spare ones.
    tile: usize,
    stages: Vec<Stage>,
}

/// Reads a block of the input, sweeps, and writes a block of the output; either may be left out.
struct Stage {
    read: Option<usize>,
    sweeps: Vec<Sweep>,
    write: Option<usize>,
}

impl CpuContractionKernel {
    pub fn new(stream: Arc<CpuStream>, spec: &ContractionSpec) -> Self {
        let (matrix, dim, sizes) =
            (LineMatrix::new(&spec.matrix, Symmetry::None), spec.dim, spec.tile_sizes());
        let tile = sizes.0.max(sizes.1) | 1;
        let along = |d, add| vec![Sweep::along(&matrix, dim, d, 0, tile, add)];
        let stages = match spec.operation {
            Contraction::Interpolate => {
                let sweeps =
                    Sweep::chain(&vec![&matrix; dim], 0, [2 * tile, 3 * tile], tile, false);
                vec![Stage { read: Some(0), sweeps, write: Some(0) }]
            }
            Contraction::Gradient => (0..dim)
                .map(|d| Stage {
                    read: (d == 0).then_some(0),
                    sweeps: along(d, false),
                    write: Some(d),
                })
                .collect(),
            Contraction::Divergence => (0..dim)
                .map(|d| Stage {
                    read: Some(d),
                    sweeps: along(d, d > 0),
                    write: (d + 1 == dim).then_some(0),
                })
                .collect(),
        };
        Self { stream, spec: spec.clone(), tile, stages }
    }

    /// `T` is the type of the buffers and of `V`'s lanes.
    fn run_tiles<S: Simd, V: Pack<S>, T: Scalar>(
        &self,
        simd: S,
        [input, output]: [&Buffer; 2],
        n_tiles: usize,
        tiles: Range<usize>,
    ) {
        let (lanes, (size_in, size_out)) =
            (size_of::<Lanes>() / size_of::<T>(), self.spec.tile_sizes());
        let mut arena = vec![Lanes::default(); (1 + self.spec.dim) * self.tile];
        for first in tiles.clone().step_by(lanes) {
            let count = lanes.min(tiles.end - first);
            for stage in &self.stages {
                if let Some(block) = stage.read {
                    let numbers = &contents::<T>(input)[(block * n_tiles + first) * size_in..]
                        [..count * size_in];
                    for (lane, tile) in numbers.chunks_exact(size_in).enumerate() {
                        let entries =
                            bytemuck::cast_slice_mut::<_, T>(&mut arena).chunks_exact_mut(lanes);
                        entries.zip(tile).for_each(|(entry, number)| entry[lane] = *number);
                    }
                }
                stage.sweeps.iter().for_each(|sweep| sweep.run_dense::<S, V>(simd, &mut arena));
                if let Some(block) = stage.write {
                    let start = (output.address as *mut T)
                        .wrapping_add((block * n_tiles + first) * size_out);
                    // SAFETY: `count_tiles` has passed, and no other task has these tiles.
                    let numbers =
                        unsafe { std::slice::from_raw_parts_mut(start, count * size_out) };
                    for (lane, tile) in numbers.chunks_exact_mut(size_out).enumerate() {
                        let entries =
                            bytemuck::cast_slice::<_, T>(&arena[self.tile..]).chunks_exact(lanes);
                        entries.zip(tile).for_each(|(entry, number)| *number = entry[lane]);
                    }
                }
            }
        }
    }
}

impl ContractionKernel for CpuContractionKernel {
    fn run(&self, input: &Buffer, output: &Buffer) -> Result<()> {
        let n_tiles = self.spec.count_tiles(input, output);
        let per_task = NUMBERS_PER_TASK.div_ceil(self.tile).next_multiple_of(16);
        let stop = self.stream.stop();
        run_tasks(n_tiles.div_ceil(per_task), |task| {
            if stop.is_due() {
                return;
            }
            let tiles = task * per_task..n_tiles.min((task + 1) * per_task);
            dispatch!(Level::new(), simd => match self.spec.precision {
                ElementType::F32 => self.run_tiles::<_, f32x16<_>, f32>(simd, [input, output], n_tiles, tiles),
                _ => self.run_tiles::<_, f64x8<_>, f64>(simd, [input, output], n_tiles, tiles),
            });
        });
        stop.outcome()
    }
}
