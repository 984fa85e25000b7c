//! Boxes, classes of cells, moved nodes, and meshes in any units or orientation.

use crate::conditions::gmsh::{Block, FIRST_ELEMENT, refined};
use crate::support::meshes::{Map, sheared, straight, wavy};
use crate::support::reference::{Problem, Row, unit_helmholtz};
use crate::support::*;

#[tokio::test]
async fn boxes_keep_their_volume_and_are_classed_by_their_true_shape() {
    let rig = Rig::new().await;
    let plain = BoxMesh {
        cells: vec![6, 4, 2],
        lower: vec![-1.0, 0.0, 2.0],
        upper: vec![1.0, 0.5, 5.0],
        ..Default::default()
    };
    let cases = [
        (BoxMesh { geometry_degree: 4, ..plain.clone() }, Geometry::Affine),
        (BoxMesh { distortion: 1e-9, ..plain.clone() }, Geometry::Multilinear),
        (BoxMesh { distortion: 0.2, geometry_degree: 3, ..plain.clone() }, Geometry::Multilinear),
        (BoxMesh { kershaw: 0.3, ..plain.clone() }, Geometry::Multilinear),
        (BoxMesh { bend: 0.05, geometry_degree: 2, ..plain.clone() }, Geometry::Quadratic),
        (BoxMesh { bend: 0.05, geometry_degree: 3, ..plain }, Geometry::Curved),
    ];
    for (mesh, class) in cases {
        let setup = rig.setup(CreateSetupRequest::new(mesh.clone(), 3)).await;
        assert_eq!(
            (setup.geometry(), setup.n_cells, setup.n_dofs),
            (class, 48, 19 * 13 * 7),
            "{mesh:?}"
        );
        assert_close(
            &rig.values(Task::new(IntegralStep::new(&setup.id, &["1"]))).await,
            &[3.0],
            1e-13,
            mesh,
        );
    }
}

#[tokio::test]
async fn the_kershaw_map_squeezes_to_alternate_sides() {
    let rig = Rig::new().await;
    let setup = rig
        .setup(CreateSetupRequest::new(
            BoxMesh { cells: vec![6, 2], kershaw: 0.3, ..Default::default() },
            1,
        ))
        .await;
    assert_close(
        &rig.interpolate(&setup, "y").await[7..14],
        &[0.15, 0.15, 0.85, 0.5, 0.15, 0.85, 0.85],
        1e-14,
        "the middle row",
    );
}

#[tokio::test]
async fn only_what_a_form_needs_is_kept() {
    let rig = Rig::new().await;
    let plan = async |mesh: BoxMesh, form| {
        rig.operator(&rig.setup(CreateSetupRequest::new(mesh, 4)).await, form).await
    };
    let (affine, curved) = (
        BoxMesh { distortion: 0.0, ..rough_box(&[2; 3]) },
        BoxMesh { geometry_degree: 4, bend: 0.05, ..rough_box(&[2; 3]) },
    );

    let laplace = plan(affine, helmholtz("1", "")).await;
    assert_eq!(
        (laplace.points(), laplace.inverse_jacobians()),
        (Treatment::Unused, Treatment::PerCell)
    );
    assert_eq!(
        (laplace.stored_per_cell, laplace.stored_per_point, laplace.device_bytes),
        (6, 0, 8 * 6 * 8)
    );
    let laplace = plan(curved.clone(), helmholtz("2 + sin(x)", "")).await;
    assert_eq!(
        (laplace.points(), laplace.stored_per_point, laplace.device_bytes),
        (Treatment::Stored, 6, 8 * 216 * 6 * 8)
    );
    let mass = plan(curved, helmholtz("", "1")).await;
    assert_eq!(
        (mass.weights(), mass.inverse_jacobians(), mass.stored_per_point),
        (Treatment::Stored, Treatment::Unused, 1)
    );
    assert!(laplace.symmetric && mass.symmetric);
}

#[tokio::test]
async fn operators_follow_moved_nodes() {
    let rig = Rig::new().await;
    let problem =
        |geometry_degree, map: Map| Problem::mapped_box(&[3, 2, 2], 2, geometry_degree, map);
    let setup = rig.setup(problem(1, &straight).request(Assembly::Colouring)).await;
    let operator = rig.operator(&setup, helmholtz("1", "1")).await;
    let moves = [
        (1, &sheared as Map, Geometry::Affine),
        (1, &wavy, Geometry::Multilinear),
        (3, &wavy, Geometry::Curved),
        (1, &straight, Geometry::Affine),
    ];
    for (geometry_degree, map, class) in moves {
        let moved = problem(geometry_degree, map);
        let update = |cell_nodes| UpdateSetupRequest {
            setup: setup.id.clone(),
            cell_nodes: Reals::inline(cell_nodes),
            geometry_degree: geometry_degree as u32,
            ..Default::default()
        };
        assert_eq!(
            rig.update_setup(update(moved.cell_nodes.clone())).await.unwrap().geometry(),
            class
        );
        let mirrored: Vec<_> = moved.cell_nodes.iter().map(|x| -x).collect();
        assert_refused(
            rig.update_setup(update(mirrored)).await,
            Code::InvalidArgument,
            &["cell 0 is inverted"],
        );
        moved.assemble(&unit_helmholtz).check(&rig, &operator, class).await;
    }
}

#[tokio::test]
async fn two_hexahedra_agree_in_all_24_rotations() {
    let rig = Rig::new().await;
    let axes = [[0, 1, 2], [1, 2, 0], [2, 0, 1], [1, 0, 2], [0, 2, 1], [2, 1, 0]];
    let proper =
        |&(order, flips): &(usize, u32)| (order < 3) == flips.count_ones().is_multiple_of(2);
    let rotations: Vec<_> = (0..48).map(|k| (k / 8, k as u32 % 8)).filter(proper).collect();
    assert_eq!(rotations.len(), 24);
    for degree in 1..=3 {
        let mut first = None;
        for &(order, flips) in &rotations {
            let turned = |point: [f64; 3]| {
                let [x, y, z] = std::array::from_fn(|d| {
                    if flips >> d & 1 == 1 {
                        1.0 - point[axes[order][d]]
                    } else {
                        point[axes[order][d]]
                    }
                });
                wavy([1.0 + x, y, z])
            };
            let problem = Problem::from_cells(3, degree, degree, &[(0, &wavy), (0, &turned)]);
            let setup = rig.setup(problem.request(Assembly::Atomics)).await;
            let u = rig.interpolate(&setup, "sin(x + y * z)").await;
            let energy =
                dot(&u, &rig.times(&rig.operator(&setup, helmholtz("1", "")).await, &u).await);
            let volume = rig.values(Task::new(IntegralStep::new(&setup.id, &["1"]))).await[0];
            assert_eq!(setup.n_dofs as usize, (2 * degree + 1) * (degree + 1) * (degree + 1));
            assert_close(
                &[volume, energy],
                first.get_or_insert([volume, energy]),
                1e-13,
                (degree, order, flips),
            );
        }
    }
}

#[tokio::test]
async fn units_and_offsets_only_scale_the_answer() {
    let rig = Rig::new().await;
    for geometry_degree in [1, 3] {
        // On a grid of powers of two, so that the shifted mesh is exactly the same one.
        let mut problem = Problem::mapped_box(&[2, 2, 2], 2, geometry_degree, &wavy);
        problem
            .cell_nodes
            .iter_mut()
            .for_each(|x| *x = (*x * 2f64.powi(30)).round() / 2f64.powi(30));
        problem.rows = vec![Row { value: 3.0, ..Row::new(0, &[]) }];
        let right_hand_side = async |scale: f64, shift: f64| {
            let moved = Problem {
                cell_nodes: problem.cell_nodes.iter().map(|x| x * scale + shift).collect(),
                ..problem.clone()
            };
            let operator = rig
                .operator(
                    &rig.setup(moved.request(Assembly::Atomics)).await,
                    helmholtz(&format!("1 / {scale}"), ""),
                )
                .await;
            rig.values(Task::new(RightHandSideStep { operator: operator.id, ..Default::default() }))
                .await
        };
        let expected = right_hand_side(1.0, 0.0).await;
        assert_close(&right_hand_side(1e-6, 0.0).await, &expected, 1e-12, "scaled");
        assert_close(&right_hand_side(1.0, 524_288.0).await, &expected, 1e-12, "shifted");
    }
}

/// A constant stress balances the pressure on the exterior, if the cells fit and hold its strain.
async fn assert_passes_the_patch_test(rig: &Rig, setup: &SetupInfo) {
    let solid = Elasticity { lambda: "0".into(), mu: "0.5".into(), ..Default::default() };
    let operator = rig.operator(setup, solid).await;
    let forces = rig.times(&operator, &rig.interpolate(setup, "position").await).await;
    let pressure = BoundaryTerm { on: vec!["all".into()], faces: None, value: "normal".into() };
    let load = Load { boundary: vec![pressure], ..Default::default() };
    let step = RightHandSideStep { operator: operator.id, load: Some(load) };
    let action = ConstraintAction::Zero.into();
    let free =
        rig.values(Task::new(ConstrainStep { setup: setup.id.clone(), action }).input(&forces));
    assert_close(&free.await, &rig.values(Task::new(step)).await, 1e-12, setup);
}

#[tokio::test]
async fn a_solid_passes_the_patch_test_below_the_degree_of_its_mesh() {
    let rig = Rig::new().await;
    for (cells, order, degree) in [(&[3, 2][..], 2, 1), (&[2, 2], 4, 3), (&[2, 2, 2], 3, 2)] {
        let mesh = rig.create_mesh(CreateMeshRequest::new(bent_box(cells, order))).await.unwrap();
        let mesh = refined(&rig, &refined(&rig, &mesh, &[0]).await, &[1, 2]).await;
        let components = cells.len() as u32;
        let request = CreateSetupRequest::new(&mesh, degree);
        let setup = rig.setup(CreateSetupRequest { components, ..request.clone() }).await;
        assert_passes_the_patch_test(&rig, &setup).await;

        let scalar = rig.setup(request).await;
        let nodes = Some(Quadrature { lobatto: order + 1, ..Default::default() });
        let moved = EvaluateStep::new(&scalar.id, &["position * 2"]);
        let moved =
            rig.values(Task::new(EvaluateStep { quadrature: nodes.clone(), ..moved })).await;
        let lowered = EvaluateStep::new(&setup.id, &["position * 2"]);
        let lowered = rig.values(Task::new(EvaluateStep { quadrature: nodes, ..lowered })).await;
        let keeps_its_shape = moved.iter().zip(lowered).any(|(a, b)| (a - b).abs() > 1e-6);
        assert!(keeps_its_shape, "the scalar set-up was lowered too");
        let update = UpdateSetupRequest {
            setup: setup.id,
            cell_nodes: Reals::inline(moved),
            geometry_degree: order,
            ..Default::default()
        };
        assert_passes_the_patch_test(&rig, &rig.update_setup(update).await.unwrap()).await;
    }
}

#[tokio::test]
async fn a_solid_on_a_curved_box_can_strain_evenly() {
    let rig = Rig::new().await;
    let request = CreateSetupRequest::new(bent_box(&[3, 2], 3), 1);
    let setup = rig.setup(CreateSetupRequest { components: 2, ..request }).await;
    let u = rig.interpolate(&setup, "[y, 2 * x]").await;
    let gradients =
        rig.values(Task::new(EvaluateStep::new(&setup.id, &["grad(u)"])).input(&u)).await;
    assert_close(&gradients, &[0.0, 1.0, 2.0, 0.0].repeat(6 * 9), 1e-12, "grad u");
}

#[tokio::test]
async fn lowered_cells_fit_across_a_seam_with_hanging_nodes() {
    let rig = Rig::new().await;
    let wave = Block::new(&[2, 1], 2, |[x, y, _]| [x + 0.4 * y * (1.0 - y), y, 0.0]);
    let mesh = refined(&rig, &wave.periodic(&[0]).mesh(&rig).await, &[0]).await;
    let setup =
        rig.setup(CreateSetupRequest { components: 2, ..CreateSetupRequest::new(&mesh, 1) }).await;
    let moments = rig.values(Task::new(IntegralStep::new(&setup.id, &["1", "x"]))).await;
    assert_close(&moments, &[1.0, 0.5], 1e-13, "the unit square");
}

#[tokio::test]
async fn a_refusal_names_the_files_element_and_the_degree_that_inverts_it() {
    let rig = Rig::new().await;
    let folded = Block::new(&[3, 1], 1, |[x, y, _]| [if x * y == 1.0 { 0.5 } else { x }, y, 0.0]);
    let mesh = refined(&rig, &folded.mesh(&rig).await, &[]).await;
    let outcome = rig.create_setup(CreateSetupRequest::new(&mesh, 1)).await;
    let element = format!("element {} is inverted", FIRST_ELEMENT + 2);
    assert_refused(outcome, Code::InvalidArgument, &[&element, "sumfac optimize"]);

    // It turns through more than half a circle.
    let hook = Block::new(&[1, 1], 2, |[r, t, _]| {
        let (sin, cos) = (3.3 * t).sin_cos();
        [(1.0 + r) * cos, (1.0 + r) * sin, 0.0]
    });
    let request = CreateSetupRequest::new(&hook.mesh(&rig).await, 1);
    let outcome = rig.create_setup(CreateSetupRequest { components: 2, ..request }).await;
    assert_refused(outcome, Code::InvalidArgument, &["element 7001", "the mesh's degree, 2"]);
}
