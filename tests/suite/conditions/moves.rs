//! Conditions on set-ups whose nodes move.

use super::gmsh::{Block, refined};
use super::{assert_holds, distributed, held, setup_with};
use crate::support::meshes::straight;
use crate::support::solving::{default_solver, solve};
use crate::support::*;

fn update(setup: &SetupInfo) -> UpdateSetupRequest {
    UpdateSetupRequest { setup: setup.id.clone(), ..Default::default() }
}

async fn moving(rig: &Rig, setup: &SetupInfo, to: &str) -> UpdateSetupRequest {
    UpdateSetupRequest {
        positions: Reals::inline(rig.interpolate(setup, to).await),
        ..update(setup)
    }
}

#[tokio::test]
async fn an_old_solver_solves_the_moved_problem() {
    let rig = Rig::new().await;
    let block = Block::new(&[2, 2], 1, straight).group(1, 2, "left", |[i, ..]| i == 0).group(
        1,
        3,
        "right",
        |[i, ..]| i == 2,
    );
    let mesh = refined(&rig, &block.mesh(&rig).await, &[0]).await;
    // At first all held values are zero.
    let setup = setup_with(&rig, &mesh, 2, &[held("left", "x")]).await.unwrap();
    let on_right =
        |value: &str| BoundaryTerm { on: vec!["right".into()], faces: None, value: value.into() };
    let request = CreateOperatorRequest {
        boundary: vec![on_right("u")],
        ..CreateOperatorRequest::new(&setup.id, helmholtz("1", ""))
    };
    let solver = default_solver(&rig, &rig.create_operator(request).await.unwrap()).await;
    let load = Load { boundary: vec![on_right("x + 1")], ..Default::default() };
    for to in ["position", "[2 * x + 1, 3 * y]", "[x - 1, y]"] {
        rig.update_setup(moving(&rig, &setup, to).await).await.unwrap();
        let u = solve(&rig, SolveStep::new(&solver.id, load.clone())).await.0;
        assert_close(&u, &rig.interpolate(&setup, "x").await, 1e-8, to);
    }
}

#[tokio::test]
async fn a_move_keeps_the_clients_own_values_and_a_refused_one_changes_nothing() {
    let rig = Rig::new().await;
    let line = BoxMesh { cells: vec![2], ..Default::default() };
    let mesh = rig.create_mesh(CreateMeshRequest::new(line)).await.unwrap();
    let middle = Constraints {
        dofs: Indices::inline([1]),
        inhomogeneities: Reals::inline([7.0]),
        ..Default::default()
    };
    let request = CreateSetupRequest {
        dirichlet: vec![held("all", "sqrt(x)")],
        constraints: Some(middle),
        ..CreateSetupRequest::new(&mesh, 1)
    };
    let setup = rig.setup(request).await;
    let cells =
        UpdateSetupRequest { cell_nodes: Reals::inline([4.0, 5.0, 5.0, 9.0]), ..update(&setup) };
    rig.update_setup(cells).await.unwrap();
    assert_eq!(distributed(&rig, &setup, 0.0).await, [2.0, 7.0, 3.0]);

    let outcome = rig.update_setup(moving(&rig, &setup, "x - 5").await).await;
    assert_refused(outcome, Code::InvalidArgument, &["dirichlet[0]", "finite"]);
    assert_holds(&rig, &setup, "1", "if(abs(x - 5) < 0.1, 7, sqrt(x))").await;

    let values =
        UpdateSetupRequest { inhomogeneities: Reals::inline([1.0, 2.0, 3.0]), ..update(&setup) };
    rig.update_setup(values).await.unwrap();
    rig.update_setup(moving(&rig, &setup, "2 * x").await).await.unwrap();
    assert_eq!(distributed(&rig, &setup, 0.0).await, [1.0, 3.0, 2.0]);
}
