//! Conditions on periodic meshes.

use super::gmsh::{Block, refined};
use super::{assert_holds, held, setup_with};
use crate::support::meshes::straight;
use crate::support::*;

fn square() -> Block {
    Block::new(&[2, 2], 1, straight)
        .group(1, 2, "left", |[i, ..]| i == 0)
        .group(1, 3, "right", |[i, ..]| i == 2)
        .group(1, 4, "top", |[_, j, _]| j == 2)
        .group(0, 5, "corner", |at| at == [2, 0, 0])
}

#[tokio::test]
async fn the_two_sides_of_a_seam_must_get_one_value() {
    let rig = Rig::new().await;
    let conforming = square().periodic(&[0]).mesh(&rig).await;
    let both = |value| Dirichlet { on: vec!["left".into(), "right".into()], ..held("", value) };
    let on_seam = "abs(x - 0.5) > 0.499";
    for mesh in [refined(&rig, &conforming, &[0, 2]).await, conforming] {
        for conditions in [
            vec![held("left", "0"), held("right", "1")],
            vec![held("right", "1e-20"), held("left", "0")],
            vec![held("left", "0"), held("corner", "1")],
            vec![both("x")],
            vec![held("top", "x")],
        ] {
            let outcome = setup_with(&rig, &mesh, 2, &conditions).await;
            assert_refused(outcome, Code::InvalidArgument, &["dirichlet[", "periodic"]);
        }
        for (conditions, value) in [
            (vec![held("left", "x + y")], "y"),
            (vec![held("left", "y"), held("right", "x * y")], "y"),
            (vec![both("sin(2 * pi * x)")], "0"),
            (vec![held("left", "5"), both("y^2")], "y^2"),
        ] {
            let setup = setup_with(&rig, &mesh, 2, &conditions).await.unwrap();
            assert_holds(&rig, &setup, on_seam, value).await;
        }
    }
}

#[tokio::test]
async fn the_later_condition_holds_where_two_meet_at_a_seam() {
    let rig = Rig::new().await;
    let mesh = square().periodic(&[0]).mesh(&rig).await;
    let place = "max(abs(x - 0.5), y - 0.5) > 0.499";
    let (left, top) = (held("left", "1"), held("top", "2"));
    for (conditions, value) in [
        ([left.clone(), top.clone()], "if(y > 0.999, 2, 1)"),
        ([top, left], "if(abs(x - 0.5) > 0.499, 1, 2)"),
    ] {
        let setup = setup_with(&rig, &mesh, 2, &conditions).await.unwrap();
        assert_holds(&rig, &setup, place, value).await;
    }
}

#[tokio::test]
async fn a_mesh_with_no_exterior_refuses_all_and_is_held_at_a_point() {
    let rig = Rig::new().await;
    let mesh = square().periodic(&[0, 1]).mesh(&rig).await;
    let outcome = setup_with(&rig, &mesh, 2, &[held("all", "0")]).await;
    assert_refused(outcome, Code::InvalidArgument, &["no faces", "periodic"]);
    let setup = setup_with(&rig, &mesh, 2, &[held("corner", "3")]).await.unwrap();
    assert_holds(&rig, &setup, "min(abs(x - 0.5), abs(y - 0.5)) > 0.499", "3").await;
    let step = IntegralStep { on: vec!["all".into()], ..IntegralStep::new(&setup.id, &["1"]) };
    assert_refused(rig.run(Task::new(step)).await, Code::InvalidArgument, &["periodic"]);
}
