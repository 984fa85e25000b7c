//! The largest eigenvalue of an operator times its inverse diagonal, by the Lanczos process.

use faer::{Mat, Side};

use crate::backend::{Buffer, MapArgs};
use crate::error::{Error, Result};
use crate::solver::interface::LinearOperator;
use crate::space::{Algebra, Expected, Noise, Recipe};

const STEPS: usize = 16;

const START: Recipe = Recipe {
    name: "lanczos start",
    vectors: "noise w",
    writes: &["noise * sqrt(w)"],
    sums: &["if(w, noise^2, 0)"],
    ..Recipe::EMPTY
};
const ENERGY: Recipe = Recipe {
    name: "lanczos energy",
    vectors: "v av w",
    sums: &["if(w, v * av, 0)"],
    ..Recipe::EMPTY
};
const NEXT: Recipe = Recipe {
    name: "lanczos next",
    vectors: "v av old w",
    scalars: "before _ vv vav",
    with: "next = if((w > 0) * (vv > 1e-8), (w * av - vav / vv * v) / sqrt(vv) - sqrt(vv / before) * old, 0);",
    writes: &["next"],
    sums: &["if(w, next^2 / w, 0)"],
    ..Recipe::EMPTY
};

pub const EXPECTED: &[Expected] = &[
    Expected::Recipe(&START, "cc>c"),
    Expected::Recipe(&ENERGY, "ccc"),
    Expected::Recipe(&NEXT, "cccc>c"),
];

/// `vectors` are the inverse diagonal and three of zeros to work in.
pub fn largest_eigenvalue(
    algebra: &Algebra,
    vectors: [&Buffer; 4],
    operator: &dyn LinearOperator,
) -> Result<f64> {
    let [w, mut v, av, mut old] = vectors;
    let queue = &algebra.queue;
    queue.for_each(v.length(), &Noise { values: v.reals(), first: 0 })?;
    // The vectors are not normalised. After a row of ones, each step has a row of its vector's
    // squared norm in the diagonal's inner product, and its energy.
    let rows = &queue.upload(&[1.0; 2 * STEPS + 4])?;
    algebra.run(&START, MapArgs::new(&[v, w], &[v]).with_results(rows, 2))?;
    for step in 1..=STEPS {
        queue.check_wanted()?;
        operator.apply(algebra, v, av)?;
        algebra.run(&ENERGY, MapArgs::new(&[v, av, w], &[]).with_results(rows, 2 * step + 1))?;
        let (inputs, written) = ([v, av, old, w], [old]);
        let next = MapArgs::new(&inputs, &written).with_scalars(rows, 2 * step - 2);
        algebra.run(&NEXT, next.with_results(rows, 2 * step + 2))?;
        (v, old) = (old, v);
    }
    let rows = queue.download::<f64>(rows)?;
    let steps = || rows.chunks(2).skip(1).take(STEPS).take_while(|row| row[0] > 1e-8);
    let sizes: Vec<_> = steps().map(|row| row[0].sqrt()).collect();
    let diagonal: Vec<_> = steps().map(|row| row[1] / row[0]).collect();
    if diagonal.is_empty() {
        return Ok(1.0);
    }
    let entry = |i: usize, j: usize| match i.abs_diff(j) {
        0 => diagonal[i],
        1 => sizes[i.max(j)],
        _ => 0.0,
    };
    let eigenvalues =
        Mat::from_fn(diagonal.len(), diagonal.len(), entry).self_adjoint_eigen(Side::Lower);
    let largest = eigenvalues
        .ok()
        .map(|eigen| eigen.S()[diagonal.len() - 1])
        .filter(|largest| *largest > 0.0 && largest.is_finite());
    largest.ok_or_else(|| Error::Invalid("the operator's values do not fit single precision; rescale it, or use the Jacobi preconditioner".into()))
}
