//! The largest eigenvalue of an operator times its inverse diagonal, by the Lanczos process.

use faer::{Mat, Side};
use rayon::prelude::*;

use crate::backend::{Buffer, MapArgs};
use crate::error::{Error, Result};
use crate::solver::interface::LinearOperator;
use crate::space::{Algebra, Recipe};

const STEPS: usize = 20;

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
    parameters: "over_size alpha back",
    with: "next = if(w, over_size * (w * av - alpha * v) - back * old, 0);",
    writes: &["next"],
    sums: &["if(w, next^2 / w, 0)"],
    ..Recipe::EMPTY
};

/// `vectors` are the inverse diagonal and three to work in.
pub fn largest_eigenvalue(
    algebra: &Algebra,
    vectors: [&Buffer; 4],
    operator: &dyn LinearOperator,
) -> Result<f64> {
    let [w, mut v, av, mut old] = vectors;
    let queue = &algebra.queue;
    let noise: Vec<_> =
        (0..v.length() as u64).into_par_iter().map(|i| crate::mesh::noise(i) as f32).collect();
    queue.write(v, 0, bytemuck::cast_slice(&noise))?;
    // The vectors are not normalised; these are their norms in the diagonal's inner product.
    let mut sizes = vec![1.0, algebra.run_now(&START, MapArgs::new(&[v, w], &[v]))?[0].sqrt()];
    let mut diagonal = Vec::new();
    while diagonal.len() < STEPS && sizes[sizes.len() - 1] > 1e-4 {
        let (before, size) = (sizes[sizes.len() - 2], sizes[sizes.len() - 1]);
        operator.apply(algebra, v, av)?;
        let alpha = algebra.run_now(&ENERGY, MapArgs::new(&[v, av, w], &[]))?[0] / (size * size);
        let parameters = [size.recip(), alpha, size / before];
        sizes.push(
            algebra.run_now(
                &NEXT,
                MapArgs::new(&[v, av, old, w], &[old]).with_parameters(&parameters),
            )?[0]
                .sqrt(),
        );
        diagonal.push(alpha);
        (v, old) = (old, v);
    }
    if diagonal.is_empty() {
        return Ok(1.0);
    }
    let entry = |i: usize, j: usize| match i.abs_diff(j) {
        0 => diagonal[i],
        1 => sizes[1 + i.max(j)],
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
