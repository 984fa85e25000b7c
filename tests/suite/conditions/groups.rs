//! What a name chooses, and bodies that a condition cannot reach.

use super::gmsh::{Block, ring};
use super::{assert_holds, held, setup_with};
use crate::support::meshes::straight;
use crate::support::*;

#[tokio::test]
async fn a_group_called_all_is_that_group() {
    let rig = Rig::new().await;
    let left_side = |name| Block::new(&[4, 2], 1, straight).group(1, 2, name, |[i, ..]| i == 0);
    let mesh = left_side("all").group(2, 3, "all", |[i, ..]| i < 2).mesh(&rig).await;
    let rim = "max(abs(x - 0.5), abs(y - 0.5)) > 0.499";
    for (name, place, length, area) in [("all", "x < 1e-9", 1.0, 0.25), ("*", rim, 4.0, 1.0)] {
        let setup = setup_with(&rig, &mesh, 1, &[held(name, "1")]).await.unwrap();
        assert_holds(&rig, &setup, place, "1").await;
        let whole = IntegralStep::new(&setup.id, &["1"]);
        let on_faces = IntegralStep { on: vec![name.into()], ..whole.clone() };
        assert_close(&rig.values(Task::new(on_faces)).await, &[length], 1e-13, name);
        let in_cells = IntegralStep { regions: vec![name.into()], ..whole };
        assert_close(&rig.values(Task::new(in_cells)).await, &[area], 1e-13, name);
    }
    let warnings = left_side("ALL").mesh(&rig).await.warnings;
    assert!(matches!(&warnings[..], [text] if text.contains("group \"ALL\"")), "{warnings:?}");
}

/// Boxes from corner to corner, which share a vertex wherever two coincide.
fn boxes(dim: usize, corners: &[[[f64; 3]; 2]]) -> CreateMeshRequest {
    let (mut vertices, mut cells) = (Vec::<Vec<f64>>::new(), Vec::new());
    for (ends, k) in corners.iter().flat_map(|ends| (0..1 << dim).map(move |k| (ends, k))) {
        let vertex: Vec<_> = (0..dim).map(|d| ends[k >> d & 1][d]).collect();
        let known = vertices.iter().position(|known| *known == vertex);
        cells.push(known.unwrap_or(vertices.len()) as u32);
        vertices.extend(known.is_none().then_some(vertex));
    }
    CreateMeshRequest::new(VertexMesh {
        dim: dim as u32,
        vertices: Reals::inline(vertices.concat()),
        cells: Indices::inline(cells),
        regions: None,
        ..Default::default()
    })
}

#[tokio::test]
async fn cells_that_touch_without_sharing_nodes_get_a_warning() {
    let rig = Rig::new().await;
    let unit = [[0.0; 3], [1.0; 3]];
    for dim in [2, 3] {
        for (other, fault) in [
            ([[1.0, 0.2, 0.2], [2.0, 0.4, 0.4]], Some("share no nodes")),
            ([[0.9, 0.9, 0.9], [2.0, 2.0, 2.0]], Some("share no nodes")),
            ([[0.4, 0.4, 0.4], [0.6, 0.6, 0.6]], Some("share no nodes")),
            ([[1.0, 0.0, 0.0], [2.0, 0.5, 0.5]], Some("do not conform")),
            ([[1.01, 0.2, 0.2], [2.0, 0.4, 0.4]], None),
            ([[1.0, 0.0, 0.0], [1.001, 1.0, 1.0]], None),
        ] {
            let warnings = rig.create_mesh(boxes(dim, &[unit, other])).await.unwrap().warnings;
            assert_eq!(warnings.len(), usize::from(fault.is_some()), "{other:?}: {warnings:?}");
            assert!(warnings.iter().zip(fault).all(|(text, fault)| text.contains(fault)));
        }
    }
    let shell = Block::new(&[1, 9, 2], 1, |[r, angle, z]| ring([r / 1000.0, angle, z]));
    assert_eq!(shell.mesh(&rig).await.warnings, [""; 0]);
}
