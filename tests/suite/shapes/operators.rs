//! Applies and diagonals by every kernel, against integrals and against each other.

use super::meshes::Family;
use super::*;

const SOLID: &str = "inner(grad(u) + transpose(grad(u)), grad(u)) + 2 * div(u)^2";

/// A form, its components, and its energy density.
fn forms() -> [(create_operator_request::Form, u32, &'static str); 4] {
    let solid = Elasticity { lambda: "2".into(), mu: "1".into(), ..Default::default() };
    [
        (helmholtz("1", "").into(), 1, "dot(grad(u), grad(u))"),
        (helmholtz("", "3").into(), 1, "3 * u^2"),
        (
            helmholtz("2 + sin(3 * x)", "y").into(),
            1,
            "(2 + sin(3 * x)) * dot(grad(u), grad(u)) + y * u^2",
        ),
        (solid.into(), 3, SOLID),
    ]
}

/// Checks `x . A x` and some entries of the diagonal.
async fn check(
    session: &Session,
    request: CreateSetupRequest,
    form: usize,
    precision: ElementType,
) {
    let (form, components, density) = forms()[form].clone();
    let what = (request.degree, request.mapping, density, precision);
    let setup = session.setup(CreateSetupRequest { components, ..request }).await;
    let request = CreateOperatorRequest {
        precision: precision.into(),
        ..CreateOperatorRequest::new(&setup.id, form)
    };
    let operator = session.create_operator(request).await.unwrap();
    let tolerance = if precision == ElementType::Float32 { 2e-5 } else { 1e-11 };
    let x = noise(setup.vector_length as usize, 3);
    let energy = integrals(session, &setup, &x, &[density], &[]).await;
    let times = async |x: &[f64]| {
        if precision == ElementType::Float64 {
            return session.times(&operator, x).await;
        }
        let single: Vec<_> = x.iter().map(|&x| x as f32).collect();
        session.apply(&operator.id, &single).await.unwrap().into_iter().map(f64::from).collect()
    };
    assert_close(&[dot(&x, &times(&x).await)], &energy, tolerance, what);
    let diagonal = session.diagonal(&operator.id).await.unwrap();
    for entry in (0..x.len()).step_by(x.len() / 6 + 1) {
        let unit: Vec<_> = (0..x.len()).map(|k| f64::from(k == entry)).collect();
        let column = times(&unit).await;
        assert_close(&[diagonal[entry]], &[column[entry]], tolerance, what);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_kernel_agrees_with_an_integral_and_has_the_exact_diagonal() {
    use ElementType::{Float32, Float64};
    use Mapping::{AcrossCells, Unspecified, WithinCells};
    let cases = [
        (1, 0, WithinCells, Float64),
        (1, 3, AcrossCells, Float32),
        (2, 0, Unspecified, Float64),
        (2, 1, WithinCells, Float32),
        (2, 3, Unspecified, Float64),
        (3, 2, AcrossCells, Float64),
        (4, 3, Unspecified, Float32),
        (4, 3, Unspecified, Float64),
        (6, 1, Unspecified, Float64),
        (8, 3, Unspecified, Float64),
    ];
    each(&Rig::new().await, cases, async |session, (degree, form, mapping, precision)| {
        let mesh = Family::Of(CellShape::Tetrahedron).curved(session, 3, 0.5).await;
        let request = CreateSetupRequest {
            mapping: mapping.into(),
            ..CreateSetupRequest::new(&mesh, degree)
        };
        check(session, request, form, precision).await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_card_without_tensor_cores_takes_every_shape() {
    let rig = Rig::apart(|options| options.small_card = true).await;
    each(&rig, [(2, 2), (3, 3), (5, 0)], async |session, (degree, form)| {
        let mesh = Family::Mixed(3).curved(session, 3, 0.0).await;
        check(session, CreateSetupRequest::new(&mesh, degree), form, ElementType::Float64).await;
    })
    .await;
}

#[tokio::test]
async fn straight_cells_in_a_curved_mesh_run_as_affine_and_still_move() {
    let rig = Rig::new().await;
    let mesh = Family::Of(CellShape::Tetrahedron).curved(&rig, 4, 0.5).await;
    let setup = rig.setup(CreateSetupRequest::new(&mesh, 2)).await;
    assert_eq!((setup.geometry(), setup.n_affine_cells), (Geometry::Quadratic, setup.n_cells / 2));
    let mass = rig.operator(&setup, helmholtz("", "1")).await;
    let ones = vec![1.0; setup.n_dofs as usize];
    assert_close(&[dot(&ones, &rig.times(&mass, &ones).await)], &[1.0], 1e-13, "the cube");

    let positions = Reals::inline(rig.interpolate(&setup, "[x + x * x, y, z]").await);
    let request = UpdateSetupRequest { setup: setup.id.clone(), positions, ..Default::default() };
    assert_eq!(rig.update_setup(request).await.unwrap().n_affine_cells, 0);
    assert_close(&[dot(&ones, &rig.times(&mass, &ones).await)], &[2.0], 1e-13, "the longer box");
}

#[tokio::test]
async fn colouring_repeats_to_the_bit_and_ties_keep_the_diagonal_exact() {
    let rig = Rig::new().await;
    let mesh = Family::Mixed(3).straight(&rig, 3).await;
    let constraints = Constraints {
        dofs: Indices::inline([3, 40, 200]),
        offsets: Indices::inline([0, 2, 3, 5]),
        columns: Indices::inline([4, 5, 41, 4, 201]),
        weights: Reals::inline([0.5, 0.25, 1.0, -1.0, 2.0]),
        inhomogeneities: None,
    };
    let request = CreateSetupRequest {
        constraints: Some(constraints),
        assembly: Assembly::Colouring.into(),
        ..CreateSetupRequest::new(&mesh, 3)
    };
    let setup = rig.setup(request).await;
    let operator = rig.operator(&setup, helmholtz("1", "1")).await;
    let x = noise(setup.n_dofs as usize, 5);
    let first = rig.times(&operator, &x).await;
    for _ in 0..5 {
        assert_eq!(rig.times(&operator, &x).await, first);
    }
    let diagonal = rig.diagonal(&operator.id).await.unwrap();
    for entry in [3, 4, 5, 41, 201] {
        let unit: Vec<_> = (0..x.len()).map(|k| f64::from(k == entry)).collect();
        assert_close(&[diagonal[entry]], &[rig.times(&operator, &unit).await[entry]], 1e-12, entry);
    }
}

#[tokio::test]
async fn values_at_the_points_of_a_mixed_mesh_serve_as_a_coefficient() {
    let rig = Rig::new().await;
    let setup =
        rig.setup(CreateSetupRequest::new(&Family::Mixed(3).straight(&rig, 3).await, 2)).await;
    let at_points = rig.values(Task::new(EvaluateStep::new(&setup.id, &["1 + x"]))).await;
    assert_eq!(at_points.len() as u64, setup.n_cells * u64::from(setup.points_per_cell));
    let measures = rig.values(Task::new(EvaluateStep::new(&setup.id, &["JxW"]))).await;
    assert_close(&[dot(&at_points, &measures)], &[1.5], 1e-13, "the sum over the points");
    let given = Coefficient { per_point: Reals::inline(at_points), ..Default::default() };
    let request = CreateOperatorRequest {
        coefficients: [("k".into(), given)].into(),
        ..CreateOperatorRequest::new(&setup.id, helmholtz("k", ""))
    };
    let (stored, x) =
        (rig.create_operator(request).await.unwrap(), noise(setup.n_dofs as usize, 2));
    let computed = rig.operator(&setup, helmholtz("1 + x", "")).await;
    assert_close(&rig.times(&stored, &x).await, &rig.times(&computed, &x).await, 1e-12, "A x");
}

#[tokio::test]
async fn a_value_that_is_not_finite_stays_at_its_node() {
    let rig = Rig::new().await;
    let mesh = BoxMesh { shape: CellShape::Tetrahedron.into(), ..plain_box(&[2; 3]) };
    let setup = rig.setup(CreateSetupRequest::new(mesh, 3)).await;
    let values = rig.interpolate(&setup, "1 / (x + y + z)").await;
    assert_eq!(values.iter().filter(|value| !value.is_finite()).count(), 1);
}

/// On a GPU these applies go from the cells to a matrix, and back with each change.
#[tokio::test]
async fn an_operator_of_degree_one_stays_right_however_often_it_is_applied() {
    let rig = Rig::new().await;
    let cube = BoxMesh { shape: CellShape::Tetrahedron.into(), ..rough_box(&[21; 3]) };
    let cube = rig.create_mesh(CreateMeshRequest::new(cube)).await.unwrap();
    let dirichlet = vec![Dirichlet { on: vec!["xmin".into()], ..Default::default() }];
    let setup =
        rig.setup(CreateSetupRequest { dirichlet, ..CreateSetupRequest::new(&cube, 1) }).await;
    let stiffness =
        |k| [("k".into(), Coefficient { parameter: vec![k], ..Default::default() })].into();
    let request = CreateOperatorRequest::new(&setup.id, helmholtz("k", ""));
    let operator = rig
        .create_operator(CreateOperatorRequest { coefficients: stiffness(1.0), ..request })
        .await
        .unwrap();
    let x = rig.interpolate(&setup, "x * sin(9 * y)").await;
    let first = rig.times(&operator, &x).await;
    for k in [1.0, 3.0] {
        rig.update_operator(&operator.id, stiffness(k)).await.unwrap();
        let expected: Vec<_> = first.iter().map(|y| k * y).collect();
        for apply in 0..70 {
            assert_close(&rig.times(&operator, &x).await, &expected, 1e-12, (k, apply));
        }
    }
}
