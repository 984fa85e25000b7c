//! Work on some rows of a vector.

use super::run_tasks;
use super::view::{View, indices};
use crate::backend::{ElementType, RowAction, RowArgs, RowKernel};
use crate::error::Result;

const ROWS_PER_TASK: usize = 1 << 14;

pub struct CpuRowKernel(pub ElementType);

impl RowKernel for CpuRowKernel {
    fn run(&self, args: &RowArgs) -> Result<()> {
        args.check(self.0);
        let matrix = args.matrix;
        let [rows, spans, columns] = [&matrix.rows, &matrix.spans, &matrix.columns].map(indices);
        let [weights, x, y] = [&matrix.weights, args.x, args.y].map(View::new);
        let power = if let RowAction::AddSquared = args.action { 2 } else { 1 };
        let product = |i: usize| {
            let span = spans.as_chunks().0.get(i).unwrap_or(&[0; 3]);
            let [first_column, first_weight, length] = span.map(|number| number as usize);
            let term = |k| {
                weights.get(first_weight + k).powi(power)
                    * x.get(columns[first_column + k] as usize)
            };
            (0..length).map(term).fold(0.0, |sum, term| sum + term)
        };
        let act = |i: usize| {
            let row = rows[i] as usize;
            match args.action {
                RowAction::Fill => y.set(row, args.scale),
                RowAction::Assign { constants } => {
                    let constant = constants.map_or(0.0, |constants| View::new(constants).get(i));
                    y.set(row, args.scale * (product(i) + constant));
                }
                RowAction::Add | RowAction::AddSquared => {
                    y.set(row, y.get(row) + args.scale * product(i))
                }
                RowAction::BeforeApply(kept) => {
                    View::new(kept.buffer).set(2 * i, x.get(row));
                    x.set(row, product(i));
                    if !kept.y_is_zero {
                        View::new(kept.buffer).set(2 * i + 1, y.get(row));
                        y.set(row, 0.0);
                    }
                }
                RowAction::AfterApply(kept) => {
                    let [given, before] = [0, 1].map(|k| View::new(kept.buffer).get(2 * i + k));
                    x.set(row, given);
                    y.set(row, args.scale * given + if kept.y_is_zero { 0.0 } else { before });
                }
            }
        };
        run_tasks(rows.len().div_ceil(ROWS_PER_TASK), |task| {
            (task * ROWS_PER_TASK..rows.len().min((task + 1) * ROWS_PER_TASK)).for_each(act);
        });
        Ok(())
    }
}
