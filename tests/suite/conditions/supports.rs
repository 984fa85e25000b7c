//! Conditions on edges, points and node sets.

use super::gmsh::{Block, refined};
use super::{assert_holds, held, setup_with};
use crate::support::meshes::straight;
use crate::support::solving::{default_solver, solve};
use crate::support::*;

fn cube() -> Block {
    Block::new(&[2, 2, 2], 1, straight)
        .group(2, 2, "top", |[_, _, k]| k == 2)
        .group(2, 3, "wall", |[i, ..]| i == 1)
        .group(1, 2, "hinge", |[i, _, k]| i == 0 && k == 0)
        .group(1, 4, "roller", |[i, _, k]| i == 2 && k == 0)
        .group(1, 5, "axis", |[i, j, _]| i == 1 && j == 1)
        .group(0, 5, "pin", |at| at == [1, 1, 0])
        .group(2, 6, "patch", |[i, j, k]| i < 2 && j < 2 && k == 0)
}

/// An Abaqus deck of 3 by 2 unit squares, whose node at (i, j) is `1 + i + 4 j`.
fn deck(set: &str) -> CreateMeshRequest {
    let nodes: String = (0..12).map(|k| format!("{}, {}, {}\n", k + 1, k % 4, k / 4)).collect();
    let cell = |n: i32| format!("{n}, {n}, {}, {}, {}\n", n + 1, n + 5, n + 4);
    let cells = [1, 2, 3, 5, 6, 7].map(cell).concat();
    let text = format!("*NODE\n{nodes}*ELEMENT, TYPE=CPS4\n{cells}*NSET, NSET=HELD\n{set}\n");
    CreateMeshRequest::new(bytes::Bytes::from(text))
}

#[tokio::test]
async fn a_support_holds_its_nodes_whichever_cells_are_refined() {
    let rig = Rig::new().await;
    let coarse = cube().mesh(&rig).await;
    let mut meshes = vec![refined(&rig, &coarse, &[]).await, coarse.clone()];
    for cell in [0, 3, 5] {
        let once = refined(&rig, &coarse, &[cell]).await;
        meshes.push(refined(&rig, &once, &[cell, cell + 3]).await);
    }
    for (on, distance) in [
        ("hinge", "abs(x) + abs(z)"),
        ("axis", "abs(x - 0.5) + abs(y - 0.5)"),
        ("pin", "abs(x - 0.5) + abs(y - 0.5) + abs(z)"),
        ("wall", "abs(x - 0.5)"),
        ("patch", "max(x - 0.5, 0) + max(y - 0.5, 0) + abs(z)"),
    ] {
        for (mesh, degree) in meshes.iter().zip([2, 4, 1, 3, 2]) {
            let value = "1 + x + 2 * y + 3 * z";
            let setup = setup_with(&rig, mesh, degree, &[held(on, value)]).await.unwrap();
            assert_holds(&rig, &setup, &format!("{distance} < 1e-9"), value).await;
        }
    }
}

#[tokio::test]
async fn two_edges_share_a_load_as_statics_says() {
    let rig = Rig::new().await;
    let mesh = refined(&rig, &cube().mesh(&rig).await, &[0]).await;
    let dirichlet = vec![held("hinge", "0"), Dirichlet { components: vec![2], ..held("4", "0") }];
    let request =
        CreateSetupRequest { components: 3, dirichlet, ..CreateSetupRequest::new(&mesh, 2) };
    let solid = Elasticity { lambda: "1".into(), mu: "1".into(), ..Default::default() };
    let operator = rig.operator(&rig.setup(request).await, solid).await;
    let load = Load::forcing("[0, 0, -6 * x]");
    let step = SolveStep::new(&default_solver(&rig, &operator).await.id, load.clone());
    let u = solve(&rig, step).await.0;
    let step = ReactionsStep { operator: operator.id, load: Some(load) };
    let reactions = rig.values(Task::new(step).input(&u)).await;
    assert_close(&reactions, &[0.0, 0.0, 1.0, 0.0, 0.0, 2.0], 1e-7, "the reactions");
}

#[tokio::test]
async fn a_boundary_keeps_a_number_that_edges_share() {
    let rig = Rig::new().await;
    let mesh = cube().group(0, 9, "top", |at| at == [0; 3]).mesh(&rig).await;
    assert_eq!(mesh.warnings, [""; 0]);
    for (on, place) in [
        ("2", "z > 0.999"),
        ("top", "min(1 - z, x + y + z) < 1e-9"),
        ("edge:2", "x + z < 1e-9"),
        ("point:top", "x + y + z < 1e-9"),
    ] {
        let setup = setup_with(&rig, &mesh, 1, &[held(on, "1")]).await.unwrap();
        assert_holds(&rig, &setup, place, "1").await;
    }
    let outcome = setup_with(&rig, &mesh, 1, &[held("5", "1")]).await;
    assert_refused(outcome, Code::InvalidArgument, &["edge:5", "point:5"]);
}

#[tokio::test]
async fn a_node_set_holds_all_that_lies_between_its_nodes() {
    let rig = Rig::new().await;
    for (set, distance) in [
        ("1, 5, 9, 4", "min(abs(x), abs(x - 3) + abs(y))"),
        ("6, 7", "abs(y - 1) + max(abs(x - 1.5) - 0.5, 0)"),
        ("1, 2, 5, 6, 12", "min(max(max(x, y) - 1, 0), 5 - x - y)"),
    ] {
        let mesh = rig.create_mesh(deck(set)).await.unwrap();
        for mesh in [refined(&rig, &mesh, &[1]).await, refined(&rig, &mesh, &[0, 4]).await, mesh] {
            let setup = setup_with(&rig, &mesh, 3, &[held("held", "x * y")]).await.unwrap();
            assert_holds(&rig, &setup, &format!("{distance} < 1e-9"), "x * y").await;
        }
    }
}

#[tokio::test]
async fn what_has_no_faces_takes_no_load_and_no_integral() {
    let rig = Rig::new().await;
    for (request, on, what) in [
        (cube().request(), "hinge", "group of edges"),
        (cube().request(), "pin", "group of points"),
        (deck("6, 7"), "HELD", "node set"),
    ] {
        let mesh = rig.create_mesh(request).await.unwrap();
        let setup = setup_with(&rig, &mesh, 1, &[]).await.unwrap();
        let step = IntegralStep { on: vec![on.into()], ..IntegralStep::new(&setup.id, &["1"]) };
        assert_refused(rig.run(Task::new(step)).await, Code::InvalidArgument, &[on, what]);
        let request = CreateOperatorRequest {
            boundary: vec![BoundaryTerm { on: vec![on.into()], faces: None, value: "u".into() }],
            ..CreateOperatorRequest::new(&setup.id, helmholtz("1", ""))
        };
        assert_refused(rig.create_operator(request).await, Code::InvalidArgument, &[on, what]);
    }
}
