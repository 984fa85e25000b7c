//! Refined meshes fill the same body, keep their groups and have no cracks.

use super::meshes::{FAMILIES, Family};
use super::*;

fn again(mesh: &MeshInfo) -> CreateMeshRequest {
    CreateMeshRequest::new(create_mesh_request::Source::Mesh(mesh.id.clone()))
}

/// Returns the number of hanging nodes.
async fn assert_is_whole_cube(session: &Session, mesh: &MeshInfo) -> u64 {
    let setup = session.setup(CreateSetupRequest::new(mesh, 2)).await;
    let u = vec![1.0; setup.n_dofs as usize];
    assert_close(&integrals(session, &setup, &u, &["u"], &[]).await, &[1.0], 1e-12, "the volume");
    let area = integrals(session, &setup, &u, &["u"], &["all"]).await;
    assert_close(&area, &[2.0 * f64::from(mesh.dim)], 1e-12, "the surface");
    assert!(error_for_polynomial(session, mesh, 2).await < 1e-10);
    setup.n_hanging
}

#[tokio::test(flavor = "multi_thread")]
async fn every_shape_is_refined_as_a_whole() {
    each(&Rig::new().await, FAMILIES, async |session, family| {
        let coarse = family.straight(session, 3).await;
        let fine = session
            .create_mesh(CreateMeshRequest { refinements: 1, ..again(&coarse) })
            .await
            .unwrap();
        let pyramids = coarse.shapes.iter().filter(|count| count.shape() == CellShape::Pyramid);
        let more: u64 = pyramids.map(|count| 2 * count.n_cells).sum();
        assert_eq!(fine.n_cells, (coarse.n_cells << coarse.dim) + more);
        assert_eq!(assert_is_whole_cube(session, &fine).await, 0);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn local_refinement_of_simplices_conforms_and_keeps_their_shapes() {
    let cases = [(CellShape::Triangle, 2), (CellShape::Tetrahedron, 3)];
    each(&Rig::new().await, cases, async |session, (shape, dim)| {
        let cube = BoxMesh { shape: shape.into(), ..rough_box(&vec![2; dim]) };
        let mut mesh = session.create_mesh(CreateMeshRequest::new(cube)).await.unwrap();
        let mut worst = Vec::new();
        for _ in 0..7 {
            let setup = session.setup(CreateSetupRequest::new(&mesh, 1)).await;
            let shapes = session.values(Task::new(QualityStep { setup: setup.id, worst: 1 })).await;
            worst.push(shapes.into_iter().fold(1.0, f64::min));
            let request =
                CreateMeshRequest { refine_cells: Indices::inline([0, 1, 5]), ..again(&mesh) };
            mesh = session.create_mesh(request).await.unwrap();
        }
        assert!(
            mesh.n_cells < 3000 && worst[6] > 0.3 * worst[0],
            "{} cells, {worst:?}",
            mesh.n_cells
        );
        assert_eq!(assert_is_whole_cube(session, &mesh).await, 0);
        let setup = session.setup(CreateSetupRequest::new(&mesh, 1)).await;
        let x = session.interpolate(&setup, "1 + x").await;
        assert_close(
            &integrals(session, &setup, &x, &["u"], &["xmin", "xmax"]).await,
            &[3.0],
            1e-12,
            shape,
        );
    })
    .await;
}

#[tokio::test]
async fn nodes_hang_in_a_mixed_plane_and_a_mixed_solid_is_refused() {
    let rig = Rig::new().await;
    let local =
        |mesh| CreateMeshRequest { refine_cells: Indices::inline([0, 1, 2, 7]), ..again(&mesh) };
    let plane = rig.create_mesh(local(Family::Mixed(2).straight(&rig, 3).await)).await.unwrap();
    assert!(assert_is_whole_cube(&rig, &plane).await > 0);
    let solid = rig.create_mesh(local(Family::Mixed(3).straight(&rig, 3).await)).await;
    assert_refused(solid, Code::InvalidArgument, &["refined as a whole"]);
}
