//! Solvers and solves in one call each, and the boxes that they are tried on.

use super::*;

pub async fn solver(
    session: &Session,
    operator: &OperatorInfo,
    method: Method,
    preconditioner: Preconditioner,
) -> SolverInfo {
    let request = CreateSolverRequest {
        method: method.into(),
        preconditioner: preconditioner.into(),
        ..CreateSolverRequest::new(&operator.id)
    };
    session.create_solver(request).await.unwrap()
}

pub async fn default_solver(session: &Session, operator: &OperatorInfo) -> SolverInfo {
    solver(session, operator, Method::Unspecified, Preconditioner::Unspecified).await
}

pub async fn solve(session: &Session, step: SolveStep) -> (Vec<f64>, SolveSummary) {
    let outcome = session.run(Task::new(step)).await.unwrap();
    (outcome.values(), outcome.summary.unwrap())
}

/// With the default solver, to 1e-8.
pub async fn solve_once(
    session: &Session,
    operator: &OperatorInfo,
    forcing: &str,
) -> (Vec<f64>, SolveSummary) {
    let step = SolveStep::new(&default_solver(session, operator).await.id, Load::forcing(forcing));
    let (u, summary) = solve(session, SolveStep { tolerance: 1e-8, ..step }).await;
    assert!(summary.converged, "{summary:?}");
    (u, summary)
}

pub fn fixed_box(mesh: BoxMesh, degree: u32) -> CreateSetupRequest {
    CreateSetupRequest::new(BoxMesh { dirichlet: true, ..mesh }, degree)
}

pub fn plain_box(cells: &[u32]) -> BoxMesh {
    BoxMesh { cells: cells.into(), ..Default::default() }
}
