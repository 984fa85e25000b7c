//! Forms, loads and integrals on faces, which read the adjacent cell.

use std::collections::BTreeMap;

use crate::support::plates::on;
use crate::support::solving::{default_solver, solve};
use crate::support::*;

async fn setup_on(rig: &Rig, mesh: BoxMesh, degree: u32, held: &[(&str, &str)]) -> SetupInfo {
    let mesh = rig.create_mesh(CreateMeshRequest::new(mesh)).await.unwrap();
    let hold = |&(on, value): &(&str, &str)| Dirichlet {
        on: vec![on.into()],
        value: value.into(),
        components: Vec::new(),
    };
    let dirichlet = held.iter().map(hold).collect();
    rig.setup(CreateSetupRequest { dirichlet, ..CreateSetupRequest::new(&mesh, degree) }).await
}

fn per_cell(values: impl Into<Vec<f64>>) -> Coefficient {
    Coefficient { per_cell: Reals::inline(values), ..Default::default() }
}

fn plain_box(cells: &[u32]) -> BoxMesh {
    BoxMesh { cells: cells.into(), ..Default::default() }
}

#[tokio::test]
async fn the_flux_out_of_every_cell_is_the_integral_of_its_divergence() {
    let rig = Rig::new().await;
    let lobatto = Some(Quadrature { lobatto: 8, ..Default::default() });
    for (mesh, quadrature) in [
        (rough_box(&[3]), gauss(3)),
        (plain_box(&[2, 2]), gauss(3)),
        (rough_box(&[2, 3]), lobatto),
        (bent_box(&[2, 2], 3), gauss(7)),
        (bent_box(&[2, 1, 2], 2), gauss(6)),
    ] {
        let dim = mesh.cells.len() as u32;
        let setup = rig.setup(CreateSetupRequest::new(mesh.clone(), 3)).await;
        let u = rig.interpolate(&setup, "1 + 2 * x").await;
        let k =
            per_cell(noise(setup.n_cells as usize, 1).iter().map(|x| x + 2.0).collect::<Vec<_>>());
        let w = Coefficient::field(Reals::inline(rig.interpolate(&setup, "3 * x").await));
        let coefficients = BTreeMap::from([("k".into(), k), ("w".into(), w)]);
        let integrals = async |expressions: &[&str], faces| {
            let step = IntegralStep {
                coefficients: coefficients.clone(),
                quadrature: quadrature.clone(),
                faces,
                ..IntegralStep::new(&setup.id, expressions)
            };
            rig.values(Task::new(step).input(&u)).await
        };
        let every_face = || Indices::inline(Vec::from_iter(0..2 * dim * setup.n_cells as u32));
        let inside = integrals(&["4 * k", "6 * k"], None).await;
        let fluxes = ["k * u * dot(grad(u), normal)", "k * u * dot(grad(w), normal)"];
        assert_close(&integrals(&fluxes, every_face()).await, &inside, 1e-10, &mesh);
        let values = ["2 * k * u * normal[0]", "2 * k * w * normal[0]"];
        assert_close(&integrals(&values, every_face()).await, &inside, 1e-10, &mesh);
    }
}

#[tokio::test]
async fn a_boundary_term_with_a_gradient_has_its_transpose_and_diagonal() {
    let rig = Rig::new().await;
    let setup = setup_on(&rig, rough_box(&[2, 2]), 2, &[]).await;
    let k = rig.upload(&[1.0, 2.0, 3.0, 4.0]).await.unwrap();
    // The root is not a number anywhere in the cells but on these faces.
    let value = "k * sqrt(x - 0.99) * dot(grad(u), normal)";
    let coefficients = BTreeMap::from([(
        "k".into(),
        Coefficient { per_cell: Reals::resident(&k), ..Default::default() },
    )]);
    let request = CreateOperatorRequest {
        boundary: vec![on("xmax", value)],
        coefficients: coefficients.clone(),
        ..CreateOperatorRequest::new(&setup.id, helmholtz("1", ""))
    };
    let operator = rig.create_operator(request).await.unwrap();
    let n = setup.vector_length as usize;
    let [x, y] = [1, 2].map(|seed| noise(n, seed));
    let product = rig.times(&operator, &x).await;

    let step = IntegralStep {
        on: vec!["xmax".into()],
        coefficients,
        ..IntegralStep::new(&setup.id, &[value])
    };
    let total = rig.values(Task::new(step).input(&x)).await;
    assert_close(&[product.iter().sum()], &total, 1e-11, "the product with ones");
    let transposed = ApplyStep { transpose: true, ..ApplyStep::new(&operator.id) };
    let transposed = rig.values(Task::new(transposed).input(&y)).await;
    assert_close(&[dot(&transposed, &x)], &[dot(&product, &y)], 1e-12, "the transpose");
    let diagonal = rig.values(Task::new(DiagonalStep { operator: operator.id.clone() })).await;
    for (entry, value) in diagonal.into_iter().enumerate() {
        let unit = Vec::from_iter((0..n).map(|i| f64::from(i == entry)));
        assert_close(&[value], &[rig.times(&operator, &unit).await[entry]], 1e-12, entry);
    }
}

#[tokio::test]
async fn multigrid_and_newton_take_boundary_terms_with_cell_data_fields_and_gradients() {
    let rig = Rig::new().await;
    let setup = setup_on(&rig, plain_box(&[2, 2]), 4, &[("xmin", "0")]).await;
    let w = Coefficient::field(Reals::inline(rig.interpolate(&setup, "1 + y").await));
    let coefficients =
        BTreeMap::from([("h".into(), per_cell([1.0, 2.0, 3.0, 4.0])), ("w".into(), w)]);
    let residual = create_operator_request::Form::Residual(terms("", "grad(u)"));
    // Each is solved by u = x.
    for (form, term, load) in [
        (helmholtz("1", "").into(), "h * w * u", "1 + h * w"),
        (
            helmholtz("1", "").into(),
            "h * grad(w)[1] * u + grad(u)[0] / 9",
            "10 / 9 + h * grad(w)[1]",
        ),
        (residual, "h * u^3 + u * grad(u)[0] / 9", "10 / 9 + h"),
    ] {
        let request = CreateOperatorRequest {
            boundary: vec![on("xmax", term)],
            coefficients: coefficients.clone(),
            ..CreateOperatorRequest::new(&setup.id, form)
        };
        let operator = rig.create_operator(request).await.unwrap();
        let request = CreateSolverRequest {
            preconditioner: Preconditioner::Multigrid.into(),
            ..CreateSolverRequest::new(&operator.id)
        };
        let solver = rig.create_solver(request).await.unwrap();
        let load = Load {
            boundary: vec![on("xmax", load)],
            coefficients: coefficients.clone(),
            terms: None,
        };
        let (u, _) = solve(&rig, SolveStep::new(&solver.id, load)).await;
        assert_close(&u, &rig.interpolate(&setup, "x").await, 1e-7, term);
    }
}

#[tokio::test]
async fn data_per_point_is_refused_on_faces_only_where_it_is_used() {
    let rig = Rig::new().await;
    let setup = setup_on(&rig, plain_box(&[1, 1]), 1, &[]).await;
    let k = Coefficient { per_point: Reals::inline([1.0; 9]), ..Default::default() };
    let with_term = |value| CreateOperatorRequest {
        boundary: vec![on("all", value)],
        coefficients: [("k".into(), k.clone())].into(),
        ..CreateOperatorRequest::new(&setup.id, helmholtz("k", ""))
    };
    let operator = rig.create_operator(with_term("u")).await.unwrap();
    assert_close(&rig.times(&operator, &[1.0; 4]).await, &[1.0; 4], 1e-13, "half of two sides");
    let parts = ["boundary[0]", "no values on faces"];
    assert_refused(rig.create_operator(with_term("k * u")).await, Code::InvalidArgument, &parts);
}

#[tokio::test]
async fn conditions_that_meet_each_get_the_flux_through_their_own_faces() {
    let rig = Rig::new().await;
    let u = "x + 3 * y";
    for (mesh, held, expected) in [
        (rough_box(&[2, 3]), vec!["xmin", "ymin", "xmax", "ymax"], vec![-2.0, -6.0, 2.0, 6.0]),
        (rough_box(&[2, 2, 2]), vec!["all", "ymax", "xmin"], vec![-4.0, 6.0, -2.0]),
    ] {
        let held: Vec<_> = held.into_iter().map(|on| (on, u)).collect();
        let setup = setup_on(&rig, mesh, 2, &held).await;
        let operator = rig.operator(&setup, helmholtz("2", "")).await;
        let solver = default_solver(&rig, &operator).await;
        let reactions = async |load: Load| {
            let (u, _) = solve(&rig, SolveStep::new(&solver.id, load.clone())).await;
            let step = ReactionsStep { operator: operator.id.clone(), load: Some(load) };
            rig.values(Task::new(step).input(&u)).await
        };
        assert_close(&reactions(Load::default()).await, &expected, 1e-7, &held);
        let total: f64 = reactions(Load::forcing("6 * x * x")).await.iter().sum();
        assert_close(&[total], &[-2.0], 1e-7, "the total");
    }
}

#[tokio::test]
async fn reactions_split_rightly_at_hanging_nodes_and_in_each_component() {
    let rig = Rig::new().await;
    let request = CreateMeshRequest {
        refine_cells: Indices::inline([0]),
        ..CreateMeshRequest::new(plain_box(&[2, 2, 1]))
    };
    let mesh = rig.create_mesh(request).await.unwrap();
    let hold = |on: &str| Dirichlet {
        on: vec![on.into()],
        value: "[x + y, 0, 2 * z]".into(),
        components: Vec::new(),
    };
    let dirichlet = ["zmin", "xmin", "xmax", "ymin", "ymax", "zmax"].map(hold).into();
    let request =
        CreateSetupRequest { dirichlet, components: 3, ..CreateSetupRequest::new(&mesh, 2) };
    let setup = rig.setup(request).await;
    assert!(setup.n_hanging > 0);
    let solid = Elasticity { lambda: "1".into(), mu: "1".into(), ..Default::default() };
    let operator = rig.operator(&setup, solid).await.id;
    let u = rig.interpolate(&setup, "[x + y, 0, 2 * z]").await;
    let reactions = rig.values(Task::new(ReactionsStep { operator, load: None }).input(&u)).await;
    let tractions = [[0, 0, -7], [-5, -1, 0], [5, 1, 0], [-1, -3, 0], [1, 3, 0], [0, 0, 7]];
    let expected = Vec::from_iter(tractions.into_iter().flatten().map(f64::from));
    assert_close(&reactions, &expected, 1e-12, "the stress times each normal");
}
