//! Solvers from and to their messages.

use std::sync::Arc;

use parking_lot::Mutex;

use super::arrays::{Resolver, known};
use super::{forms, meshes, proto};
use crate::error::{Error, Result, require_in};
use crate::operator::{Load, Setup};
use crate::session::{Object, Objects, Session};
use crate::solver::{
    Ending, MAX_ITERATIONS, Method, Outcome, Preconditioning, Solver, SolverOptions, Stopping,
};

const METHODS: [(proto::Method, Method); 3] = [
    (proto::Method::Cg, Method::Cg),
    (proto::Method::Minres, Method::Minres),
    (proto::Method::Gmres, Method::Gmres),
];
const PRECONDITIONERS: [(proto::Preconditioner, Preconditioning); 4] = [
    (proto::Preconditioner::None, Preconditioning::Identity),
    (proto::Preconditioner::Jacobi, Preconditioning::Jacobi),
    (proto::Preconditioner::Chebyshev, Preconditioning::Chebyshev),
    (proto::Preconditioner::Multigrid, Preconditioning::Multigrid),
];

fn ours<Theirs: PartialEq, Ours: Copy>(pairs: &[(Theirs, Ours)], theirs: Theirs) -> Option<Ours> {
    pairs.iter().find(|pair| pair.0 == theirs).map(|pair| pair.1)
}

fn theirs<Theirs: Copy + Into<i32>, Ours: PartialEq>(pairs: &[(Theirs, Ours)], ours: Ours) -> i32 {
    pairs.iter().find(|pair| pair.1 == ours).map_or(0, |pair| pair.0.into())
}

pub fn options(request: &proto::CreateSolverRequest) -> Result<SolverOptions> {
    require_in("smoothing_degree", request.smoothing_degree as usize, 0..=20)?;
    Ok(SolverOptions {
        method: ours(&METHODS, known("method", request.method)?),
        preconditioning: ours(&PRECONDITIONERS, known("preconditioner", request.preconditioner)?),
        smoothing_degree: Some(request.smoothing_degree as usize).filter(|&degree| degree > 0),
    })
}

pub fn create(
    session: &Session,
    objects: &Objects,
    request: &proto::CreateSolverRequest,
) -> Result<Object> {
    let options = options(request)?;
    let solver =
        Solver::new(objects.operator(&request.operator)?.0.clone(), options, &session.algebra)?;
    Ok(Object::Solver(Arc::new(Mutex::new(solver))))
}

pub fn describe(id: &str, solver: &Solver) -> proto::SolverInfo {
    proto::SolverInfo {
        id: id.to_owned(),
        method: theirs(&METHODS, solver.method),
        preconditioner: theirs(&PRECONDITIONERS, solver.preconditioning),
        level_sizes: solver.level_sizes().into_iter().map(|size| size as u64).collect(),
        null_dimension: solver.null_dimension() as u32,
    }
}

pub fn load(arrays: Resolver, setup: &Arc<Setup>, load: Option<proto::Load>) -> Result<Load> {
    let proto::Load { terms, boundary, coefficients } = load.unwrap_or_default();
    Ok(Load {
        coefficients: forms::with_model(setup, forms::coefficients(arrays, setup, &coefficients)?),
        boundary: meshes::boundary_terms(arrays, setup, &boundary)?,
        terms: terms.map(Into::into),
        ..Load::of_vector(setup, None)
    })
}

/// Zero stands for the default of each.
pub fn stopping(tolerance: f64, max_iterations: u32, usual_iterations: usize) -> Result<Stopping> {
    let max_iterations = max_iterations as usize;
    if !(0.0..1.0).contains(&tolerance) {
        return Err(Error::out_of_range("tolerance", tolerance, "(0, 1)"));
    }
    require_in("max_iterations", max_iterations, 0..=MAX_ITERATIONS)?;
    Ok(Stopping {
        tolerance: (tolerance > 0.0).then_some(tolerance),
        max_iterations: if max_iterations > 0 { max_iterations } else { usual_iterations },
    })
}

pub fn ending(ending: Ending) -> proto::Ending {
    match ending {
        Ending::Converged => proto::Ending::Converged,
        Ending::IterationLimit => proto::Ending::IterationLimit,
        Ending::Stagnated => proto::Ending::Stagnated,
        Ending::Indefinite => proto::Ending::Indefinite,
        Ending::Breakdown => proto::Ending::Breakdown,
    }
}

pub fn summary(outcome: Outcome) -> proto::SolveSummary {
    let Outcome { ending, residuals, fine_applies, null_dimension, imbalance, choices } = outcome;
    proto::SolveSummary {
        converged: ending == Ending::Converged,
        ending: self::ending(ending).into(),
        iterations: residuals.len() as u32 - 1,
        residual: residuals[residuals.len() - 1],
        fine_applies: fine_applies as u64,
        residuals,
        null_dimension: null_dimension as u32,
        imbalance,
        choices: Some(proto::SolverChoices {
            description: choices.to_string(),
            level_sizes: choices.level_sizes.iter().map(|&size| size as u64).collect(),
            factorised: choices.is_factorised,
            double_precision: choices.is_double,
            slender: choices.is_slender,
        }),
    }
}
