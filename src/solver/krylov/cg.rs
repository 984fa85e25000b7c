//! Conjugate gradients in the flexible form (Notay, 2000), which a preconditioner's rounding does
//! not disturb, and under which the scale of `z = M r` does not matter.
//!
//! A row of the ledger is `r.r, r.z, z.Ap` before an iteration, and then that iteration's `p.Ap`.
//! Once the residual is small enough the step length is zero, so spare iterations change nothing.

use super::monitor::{Ledger, Monitor};
use super::parts::Parts;
use crate::backend::{Buffer, MapArgs};
use crate::error::Result;
use crate::solver::stopping::Ending;
use crate::space::{DOT, Expected, Recipe};

const WIDTH: usize = 4;

/// For the recipes that read the last iteration's row, and then this one's.
const STEP: Recipe = Recipe {
    scalars: "rr rz _ pap _ _ zap",
    parameters: "target",
    with: "alpha = if((rr > target) * (pap > 0), rz / pap, 0); beta = if(pap > 0, -zap / pap, 0);",
    ..Recipe::EMPTY
};

/// The update of x waits for this pass, which reads p in any case.
const DIRECTION: Recipe = Recipe {
    name: "cg direction",
    vectors: "x p z",
    writes: &["x + alpha * p", "z + beta * p"],
    ..STEP
};
const RESIDUAL: Recipe = Recipe {
    name: "cg residual",
    vectors: "r ap",
    writes: &["r - alpha * ap"],
    sums: &["(r - alpha * ap)^2"],
    ..STEP
};
const PRODUCTS: Recipe =
    Recipe { name: "cg products", vectors: "r ap z", sums: &["r * z", "z * ap"], ..Recipe::EMPTY };
const LAST_STEP: Recipe =
    Recipe { name: "cg last step", vectors: "x p", writes: &["x + alpha * p"], ..STEP };

/// With a diagonal preconditioner w, z is never stored.
const DIAGONAL_DIRECTION: Recipe = Recipe {
    name: "cg diagonal direction",
    vectors: "x p r w",
    writes: &["x + alpha * p", "w * r + beta * p"],
    ..STEP
};
const DIAGONAL_RESIDUAL: Recipe = Recipe {
    name: "cg diagonal residual",
    vectors: "r ap w",
    writes: &["r - alpha * ap"],
    sums: &["(r - alpha * ap)^2", "w * (r - alpha * ap)^2", "w * (r - alpha * ap) * ap"],
    ..STEP
};

pub const EXPECTED: &[Expected] = &[
    Expected::Recipe(&DOT, "dd"),
    Expected::Recipe(&PRODUCTS, "ddc"),
    Expected::Recipe(&DIRECTION, "ddc>dd"),
    Expected::Recipe(&RESIDUAL, "dd>d"),
    Expected::Recipe(&LAST_STEP, "dd>d"),
];

/// Improves x, whose residual is r, until the monitor has had enough.
pub fn iterate(parts: &Parts, x: &Buffer, r: &Buffer, monitor: &mut Monitor) -> Result<()> {
    let (algebra, p, ap) = (parts.algebra, &parts.zeros_like(x)?, &parts.zeros_like(x)?);
    let ledger = Ledger::new(
        &algebra.queue,
        WIDTH,
        &[0.0, 0.0, 0.0, 0.0, monitor.residual().powi(2), 0.0, 0.0, 0.0],
    )?;
    let (scalars, target) = (&ledger.buffer, [monitor.target().powi(2)]);
    let step = |recipe, inputs: &[&Buffer], written: &[&Buffer], row| {
        let args = MapArgs::new(inputs, written)
            .with_scalars(scalars, ledger.at(row, 0))
            .with_parameters(&target);
        algebra.run(recipe, args.with_results(scalars, ledger.at(row + 1, 0)))
    };
    let preconditioner = parts.preconditioners.chosen();
    let weights = preconditioner.as_diagonal();
    if let Some(w) = weights {
        monitor.expect_light_iterations(x.length());
        step(&DIAGONAL_RESIDUAL, &[r, ap, w], &[r], 0)?;
    }
    while let batch @ 1.. = monitor.next_batch(Ledger::LONGEST_BATCH)? {
        if monitor.is_slow() {
            preconditioner.work_harder(true);
        }
        for row in 1..=batch {
            if let Some(w) = weights {
                step(&DIAGONAL_DIRECTION, &[x, p, r, w], &[x, p], row - 1)?;
            } else {
                let z = &*preconditioner.correction(algebra, r, monitor.residual().recip())?;
                algebra.run(
                    &PRODUCTS,
                    MapArgs::new(&[r, ap, z], &[]).with_results(scalars, ledger.at(row, 1)),
                )?;
                step(&DIRECTION, &[x, p, z], &[x, p], row - 1)?;
            }
            parts.operator.apply(algebra, p, ap)?;
            algebra
                .run(&DOT, MapArgs::new(&[p, ap], &[]).with_results(scalars, ledger.at(row, 3)))?;
            match weights {
                Some(w) => step(&DIAGONAL_RESIDUAL, &[r, ap, w], &[r], row)?,
                None => step(&RESIDUAL, &[r, ap], &[r], row)?,
            }
            parts.operator.purge(algebra, r)?;
        }
        for row in
            ledger.turn_page(&algebra.queue, batch)?.windows(WIDTH + 1).step_by(WIDTH).skip(1)
        {
            match (row[1], row[3]) {
                (_, ..0.0) => monitor.fail(Ending::Indefinite),
                (0.0, _) | (_, 0.0) => monitor.fail(Ending::Breakdown),
                (rz, pap) if !(rz + pap).is_finite() => monitor.fail(Ending::Breakdown),
                _ => (),
            }
            if !monitor.record(row[WIDTH].sqrt()) {
                break;
            }
        }
    }
    step(&LAST_STEP, &[x, p], &[x], 0)
}
