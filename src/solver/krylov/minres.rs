//! MINRES (Paige and Saunders, 1975), for symmetric operators that need not be definite.
//!
//! Lanczos vectors v and z = M v are kept unnormalised. A row of the ledger is `v.z`, the rotation
//! `c, s` and the residual `eta` before an iteration, and then that iteration's `z.Az`.

use super::monitor::{Ledger, Monitor};
use super::parts::Parts;
use crate::backend::{Buffer, MapArgs};
use crate::error::Result;
use crate::solver::stopping::Ending;
use crate::space::{DOT, Recipe};

const WIDTH: usize = 5;

/// For the recipes that read the last iteration's row, this one's, and the next.
const STEP: Recipe = Recipe {
    scalars: "vz_old c_old s_old _ _ vz c s eta zaz vz_new",
    with: "gamma = sqrt(vz); over_gamma = if(vz > 0, 1 / gamma, 0); delta = zaz * over_gamma^2;
           a0 = c * delta - c_old * s * gamma; a2 = s * delta + c_old * c * gamma; a3 = s_old * gamma;
           a1 = sqrt(a0^2 + vz_new); over_a1 = if(a1 > 0, 1 / a1, 0);",
    ..Recipe::EMPTY
};
const LANCZOS: Recipe = Recipe {
    name: "minres lanczos",
    vectors: "az v v_old",
    writes: &["(az - delta * v) * over_gamma - gamma / sqrt(vz_old) * if(vz > 0, v_old, 0)"],
    ..STEP
};
const UPDATE: Recipe = Recipe {
    name: "minres update",
    vectors: "x z w w_old",
    writes: &[
        "x + a0 * over_a1^2 * eta * (z * over_gamma - a3 * w_old - a2 * w)",
        "over_a1 * (z * over_gamma - a3 * w_old - a2 * w)",
    ],
    ..STEP
};
const ROTATION: Recipe = Recipe {
    name: "minres rotation",
    sums: &[
        "a0 * over_a1",
        "sqrt(vz_new) * over_a1",
        "if(a1 > 0, -eta * sqrt(vz_new) * over_a1, eta)",
    ],
    ..STEP
};

/// Improves x, whose residual is r, until the monitor has had enough.
pub fn iterate(parts: &Parts, x: &Buffer, r: &Buffer, monitor: &mut Monitor) -> Result<()> {
    let (algebra, start) = (parts.algebra, monitor.residual());
    let vectors = (0..5).map(|_| parts.zeros_like(x)).collect::<Result<Vec<_>>>()?;
    let [mut v, mut v_old, mut z, mut z_new, mut w, mut w_old] =
        [r, &vectors[0], &vectors[1], &vectors[2], &vectors[3], &vectors[4]];
    algebra.combine(&[(start.recip(), r)], 0.0, v)?;
    parts.preconditioners.chosen().apply(algebra, v, 1.0, z)?;
    let vz = algebra.dot_now(v, z)?;
    if vz.is_nan() || vz <= 0.0 {
        monitor.fail(Ending::Breakdown);
    }
    // The method knows the residual only in the preconditioner's norm, so that is scaled to match.
    let first_eta = start * vz.sqrt();
    let ledger = Ledger::new(
        &algebra.queue,
        WIDTH,
        &[1.0, 1.0, 0.0, 0.0, 0.0, vz, 1.0, 0.0, first_eta, 0.0],
    )?;
    let scalars = &ledger.buffer;
    while let batch @ 1.. = monitor.next_batch(Ledger::LONGEST_BATCH)? {
        for row in 1..=batch {
            let step = |recipe, inputs: &[&Buffer], written: &[&Buffer]| {
                let args =
                    MapArgs::new(inputs, written).with_scalars(scalars, ledger.at(row - 1, 0));
                algebra.run(recipe, args.with_results(scalars, ledger.at(row + 1, 1)))
            };
            let az = z_new;
            parts.operator.apply(algebra, z, az)?;
            algebra
                .run(&DOT, MapArgs::new(&[z, az], &[]).with_results(scalars, ledger.at(row, 4)))?;
            step(&LANCZOS, &[az, v, v_old], &[v_old])?;
            (v, v_old) = (v_old, v);
            parts.preconditioners.chosen().apply(algebra, v, 1.0, z_new)?;
            algebra.run(
                &DOT,
                MapArgs::new(&[v, z_new], &[]).with_results(scalars, ledger.at(row + 1, 0)),
            )?;
            step(&UPDATE, &[x, z, w, w_old], &[x, w_old])?;
            step(&ROTATION, &[], &[])?;
            (w, w_old, z, z_new) = (w_old, w, z_new, z);
        }
        for row in ledger.turn_page(&algebra.queue, batch)?.chunks(WIDTH).skip(2) {
            // Aimed low, since the two norms differ and a restart loses what has been learnt.
            if !monitor.record(4.0 * start * (row[3] / first_eta).abs()) {
                break;
            }
            if row[0] == 0.0 {
                monitor.fail(Ending::Breakdown);
                break;
            }
        }
    }
    Ok(())
}
