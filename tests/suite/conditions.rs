//! Supports on seams, edges, points and moved nodes.

pub mod gmsh;
mod groups;
mod moves;
mod seams;
mod supports;

use tonic::Status;

use crate::support::{
    ConstrainStep, ConstraintAction, CreateSetupRequest, Dirichlet, MeshInfo, Session, SetupInfo,
    Shortcuts, Task,
};

fn held(on: &str, value: &str) -> Dirichlet {
    Dirichlet { on: vec![on.into()], value: value.into(), components: Vec::new() }
}

async fn setup_with(
    session: &Session,
    mesh: &MeshInfo,
    degree: u32,
    dirichlet: &[Dirichlet],
) -> Result<SetupInfo, Status> {
    let request = CreateSetupRequest::new(mesh, degree);
    session.create_setup(CreateSetupRequest { dirichlet: dirichlet.into(), ..request }).await
}

/// The field that meets the constraints and is `free` at every free node.
async fn distributed(session: &Session, setup: &SetupInfo, free: f64) -> Vec<f64> {
    let step =
        ConstrainStep { setup: setup.id.clone(), action: ConstraintAction::Distribute.into() };
    session.values(Task::new(step).input(&vec![free; setup.vector_length as usize])).await
}

/// The nodes where `place` is not zero are held at `value`. No others are held.
async fn assert_holds(session: &Session, setup: &SetupInfo, place: &str, value: &str) {
    let (places, values) =
        (session.interpolate(setup, place).await, session.interpolate(setup, value).await);
    let (first, second) =
        (distributed(session, setup, 100.0).await, distributed(session, setup, 200.0).await);
    assert!(places.iter().any(|&place| place != 0.0));
    for node in 0..places.len() {
        let is_held = (first[node] - second[node]).abs() < 1e-9;
        assert_eq!(is_held, places[node] != 0.0, "node {node} of {place}");
        assert!(!is_held || (first[node] - values[node]).abs() < 1e-12, "node {node} of {place}");
    }
}
