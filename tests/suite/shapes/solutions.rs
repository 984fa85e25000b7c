//! Whole problems on every shape.

use super::meshes::{FAMILIES, Family};
use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn polynomials_are_reproduced_in_every_orientation_at_every_degree() {
    let rig = Rig::new().await;
    let degrees = |family: Family| match family {
        Family::Mixed(3) => vec![1, 2, 3, 4, 5, 6],
        Family::Of(CellShape::Tetrahedron) => vec![1, 2, 4, 7, 8],
        _ => vec![3, family.max_degree()],
    };
    let cases = FAMILIES
        .into_iter()
        .flat_map(|family| degrees(family).into_iter().map(move |p| (family, p)));
    each(&rig, cases, async |session, (family, degree)| {
        let n = if matches!(family, Family::Mixed(_)) { 3 } else { 2 };
        let error = error_for_polynomial(session, &family.straight(session, n).await, degree).await;
        assert!(error < 1e-9, "{family:?}, degree {degree}: {error:e}");
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn errors_fall_at_the_optimal_order_on_curved_cells() {
    let rig = Rig::new().await;
    let cases = FAMILIES.into_iter().flat_map(|family| [1, 2, 3].map(|degree| (family, degree)));
    each(&rig, cases, async |session, (family, degree)| {
        let wave = format!("sin(3 * {})", skew(family.dim() as u32));
        let mut errors = Vec::new();
        for n in if family.dim() == 2 { [9, 18] } else { [3, 6] } {
            let mesh = family.curved(session, n, 0.0).await;
            errors.push(
                error_of_solve(session, &mesh, degree, [&wave, &format!("9 * {wave}")]).await,
            );
        }
        let order = (errors[0] / errors[1]).log2();
        assert!(order > f64::from(degree) + 0.75, "{family:?}, degree {degree}: {errors:?}");
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn faces_obey_the_divergence_theorem_and_probes_find_their_cells() {
    let rig = Rig::new().await;
    each(&rig, [Family::Mixed(2), Family::Mixed(3)], async |session, family| {
        let (dim, mesh) = (family.dim(), family.curved(session, 3, 0.0).await);
        let request =
            CreateSetupRequest { quadrature: gauss(7), ..CreateSetupRequest::new(&mesh, 4) };
        let setup = session.setup(request).await;
        // A quadratic in the position is a quartic on a quadratic cell.
        let u = session.interpolate(&setup, "x * x + 2 * y * y + x * y").await;
        let traces = integrals(session, &setup, &u, &["1", "u * normal[0]"], &["all"]).await;
        assert_close(&traces, &[2.0 * dim as f64, 1.5], 1e-11, family);
        let flux = integrals(session, &setup, &u, &["dot(grad(u), normal)"], &["all"]).await;
        assert_close(&flux, &[6.0], 1e-10, family);

        let points: Vec<_> = noise(60 * dim, 1).iter().map(|x| x.abs()).collect();
        let expected: Vec<_> =
            points.chunks(dim).map(|p| p[0] * (p[0] + p[1]) + 2.0 * p[1] * p[1]).collect();
        let found =
            session.values(Task::new(ProbeStep { setup: setup.id, points }).input(&u)).await;
        assert_close(&found, &expected, 1e-10, family);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_nonlinear_solid_stretches_evenly() {
    let rig = Rig::new().await;
    let mesh = Family::Mixed(3).straight(&rig, 3).await;
    let stretch = "[0.2 * x + 0.1 * y, -0.1 * y, 0.05 * z]";
    let dirichlet =
        vec![Dirichlet { on: vec!["all".into()], value: stretch.into(), ..Default::default() }];
    let request =
        CreateSetupRequest { components: 3, dirichlet, ..CreateSetupRequest::new(&mesh, 2) };
    let setup = rig.setup(request).await;
    let energy = "F = I + grad(u); v = log(det(F)); (inner(F, F) - 3) / 2 - v + 2 * v^2";
    let operator = rig.operator(&setup, create_operator_request::Form::Energy(energy.into())).await;
    let step = SolveStep::new(&default_solver(&rig, &operator).await.id, Load::default());
    let (u, _) = solve(&rig, SolveStep { tolerance: 1e-11, ..step }).await;
    assert_close(&u, &rig.interpolate(&setup, stretch).await, 1e-8, "the stretch");
}

#[tokio::test(flavor = "multi_thread")]
async fn optimisation_untangles_cells_and_makes_them_more_regular() {
    let rig = Rig::new().await;
    each(&rig, [Family::Of(CellShape::Triangle), Family::Mixed(3)], async |session, family| {
        let mesh = session.create_mesh(CreateMeshRequest::new(family.mesh(3, 0.0))).await.unwrap();
        let setup = session.setup(CreateSetupRequest::new(&mesh, 1)).await;
        let inside = if family.dim() == 2 { "1" } else { "z * (1 - z) > 0" };
        let push = format!(
            "position + (x * (1 - x) * y * (1 - y) > 0) * ({inside}) * 0.5 * (0.5 - x) * 3 * I[0]"
        );
        let tangled = session.interpolate(&setup, &push).await;
        let judge = async |positions: &[f64]| {
            let step = QualityStep { setup: setup.id.clone(), worst: 1 };
            session.run(Task::new(step).input(positions)).await.unwrap().quality.unwrap()
        };
        assert!(judge(&tangled).await.n_invalid > 0, "{family:?}");
        let step = OptimizeStep { setup: setup.id.clone(), ..Default::default() };
        let after = judge(&session.values(Task::new(step).input(&tangled)).await).await;
        let regular = judge(&session.interpolate(&setup, "position").await).await;
        assert_eq!(after.n_invalid, 0);
        assert!(after.worst[0].shape > 0.8 * regular.worst[0].shape, "{family:?}: {after:?}");
    })
    .await;
}

#[tokio::test]
async fn an_equilateral_cell_has_the_best_shape() {
    let rig = Rig::new().await;
    let corners = [1.0, 1.0, 1.0, 1.0, -1.0, -1.0, -1.0, -1.0, 1.0, -1.0, 1.0, -1.0];
    let cells = CellMesh {
        dim: 3,
        shape: CellShape::Tetrahedron.into(),
        cell_nodes: Reals::inline(corners),
        cell_dofs: Indices::inline([0, 1, 2, 3]),
        n_dofs: 4,
        ..Default::default()
    };
    let setup = rig.setup(CreateSetupRequest::new(cells, 1)).await;
    let shapes = rig.values(Task::new(QualityStep { setup: setup.id.clone(), worst: 1 })).await;
    assert_close(&shapes, &[1.0], 1e-14, "the shape");
    // Each gradient is the inverse of a height, of 4 / sqrt(3), and the volume is 8 / 3.
    let laplace = rig.operator(&setup, helmholtz("1", "")).await;
    let column = rig.times(&laplace, &[1.0, 0.0, 0.0, 0.0]).await;
    assert_close(&column, &[0.5, -1.0 / 6.0, -1.0 / 6.0, -1.0 / 6.0], 1e-14, "a column");
}

#[tokio::test]
async fn what_a_shape_cannot_take_is_refused_by_name() {
    let rig = Rig::new().await;
    let of = |shape: CellShape| BoxMesh { shape: shape.into(), ..plain_box(&[2; 3]) };
    let on = |shape, degree| CreateSetupRequest::new(of(shape), degree);
    let lobatto = Some(Quadrature { lobatto: 3, ..Default::default() });
    let refused = [
        (on(CellShape::Tetrahedron, 9), "tetrahedra it must be from 1 to 8"),
        (on(CellShape::Prism, 7), "prisms it must be from 1 to 6"),
        (on(CellShape::Pyramid, 1), "cannot be made of pyramids"),
        (on(CellShape::Triangle, 1), "triangles are no cells in 3D"),
        (CreateSetupRequest { quadrature: lobatto, ..on(CellShape::Prism, 2) }, "take only gauss"),
        (
            CreateSetupRequest { basis_nodes: vec![0.0, 0.4, 1.0], ..on(CellShape::Prism, 2) },
            "symmetric",
        ),
    ];
    for (request, why) in refused {
        assert_refused(rig.create_setup(request).await, Code::InvalidArgument, &[why]);
    }
}
