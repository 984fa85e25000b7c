//! Triangles, tetrahedra, prisms and pyramids, alone and in any mix.

pub mod meshes;
mod operators;
mod refinement;
mod solutions;

use futures_util::{StreamExt, stream};

use crate::support::solving::*;
use crate::support::*;

/// Runs the cases side by side, each in a session of its own.
async fn each<T>(rig: &Rig, cases: impl IntoIterator<Item = T>, check: impl AsyncFn(&Session, T)) {
    let run = async |case| check(&rig.client.open_session().await.unwrap(), case).await;
    stream::iter(cases).for_each_concurrent(6, run).await;
}

async fn integrals(
    session: &Session,
    setup: &SetupInfo,
    u: &[f64],
    of: &[&str],
    on: &[&str],
) -> Vec<f64> {
    let on = on.iter().map(|&group| group.into()).collect();
    session
        .values(Task::new(IntegralStep { on, ..IntegralStep::new(&setup.id, of) }).input(u))
        .await
}

/// A coordinate along a direction that no mesh follows.
fn skew(dim: u32) -> &'static str {
    if dim == 2 { "(0.3 + 0.8 * x - 0.6 * y)" } else { "(0.3 + 0.64 * x - 0.6 * y + 0.48 * z)" }
}

/// Solves Poisson's equation for the solution `exact`, and returns the error in L2.
async fn error_of_solve(
    session: &Session,
    mesh: &MeshInfo,
    degree: u32,
    [exact, forcing]: [&str; 2],
) -> f64 {
    let dirichlet =
        vec![Dirichlet { on: vec!["all".into()], value: exact.into(), ..Default::default() }];
    let setup = session
        .setup(CreateSetupRequest { dirichlet, ..CreateSetupRequest::new(mesh, degree) })
        .await;
    let solver = default_solver(session, &session.operator(&setup, helmholtz("1", "")).await).await;
    let step = SolveStep { tolerance: 1e-12, ..SolveStep::new(&solver.id, Load::forcing(forcing)) };
    let (u, summary) = solve(session, step).await;
    assert!(summary.converged && summary.iterations <= 80, "degree {degree}: {summary:?}");
    integrals(session, &setup, &u, &[&format!("(u - {exact})^2")], &[]).await[0].sqrt()
}

/// That for a polynomial of the degree, which only a space without cracks reproduces.
async fn error_for_polynomial(session: &Session, mesh: &MeshInfo, degree: u32) -> f64 {
    let s = skew(mesh.dim);
    let forcing = format!("-{} * {s}^{}", degree * (degree - 1), degree.max(2) - 2);
    error_of_solve(session, mesh, degree, [&format!("{s}^{degree}"), &forcing]).await
}
