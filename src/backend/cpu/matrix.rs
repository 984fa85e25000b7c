//! Products with assembled matrices.

use super::run_tasks;
use super::view::{View, contents};
use crate::backend::{MatrixArgs, MatrixKernel};
use crate::error::Result;

const ENTRIES_PER_TASK: usize = 1 << 17;

pub struct CpuMatrixKernel;

impl MatrixKernel for CpuMatrixKernel {
    fn run(&self, args: &MatrixArgs) -> Result<()> {
        args.check();
        let (matrix, n_rows, y) = (args.matrix, args.matrix.n_rows(), View::new(args.y));
        let (columns, values, x) = (
            contents::<u32>(&matrix.columns),
            contents::<f32>(&matrix.values),
            contents::<f32>(args.x),
        );
        let multiply = |row: usize| {
            let (target, columns, values) = match matrix.offsets.as_ref().map(contents::<u32>) {
                None => (columns[row] as usize, columns, &values[row * n_rows..]),
                Some(offsets) => {
                    let range = offsets[row] as usize..offsets[row + 1] as usize;
                    (row, &columns[range.clone()], &values[range])
                }
            };
            // Four sums, so that each addition need not wait for the one before.
            let mut sums = [0.0; 4];
            for (columns, values) in columns.chunks(4).zip(values.chunks(4)) {
                for ((sum, &column), value) in sums.iter_mut().zip(columns).zip(values) {
                    *sum += value * x[column as usize];
                }
            }
            let before = if args.keep { y.get(target) } else { 0.0 };
            y.set(target, before + args.scale * f64::from(sums.iter().sum::<f32>()));
        };
        let per_task = (ENTRIES_PER_TASK * n_rows).div_ceil(values.len().max(1)).max(1);
        run_tasks(n_rows.div_ceil(per_task), |task| {
            (task * per_task..n_rows.min((task + 1) * per_task)).for_each(multiply)
        });
        Ok(())
    }
}
