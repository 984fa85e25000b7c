//! Vectors that know their space, and sums of operators.

use std::collections::BTreeMap;

use crate::support::plates::on;
use crate::support::solving::{default_solver, solve};
use crate::support::*;

async fn mesh(rig: &Rig, cells: &[u32]) -> MeshInfo {
    rig.create_mesh(CreateMeshRequest::new(rough_box(cells))).await.unwrap()
}

async fn vector(rig: &Rig, setup: &SetupInfo, expression: &str) -> String {
    let task = Task::new(InterpolateStep::new(&setup.id, expression)).keep();
    rig.run(task).await.unwrap().array
}

fn sum_of(arrays: &[&String]) -> Task {
    let terms = arrays.iter().map(|&array| Term { array: array.clone(), factor: None });
    Task::new(CombineStep { terms: terms.collect(), constant: 0.0 }).keep()
}

#[tokio::test]
async fn a_vector_of_another_space_is_refused_though_its_length_fits() {
    let rig = Rig::new().await;
    let coarse = mesh(&rig, &[2, 2]).await;
    let quadratic = rig.setup(CreateSetupRequest::new(&coarse, 2)).await;
    let linear = rig.setup(CreateSetupRequest::new(&mesh(&rig, &[4, 4]).await, 1)).await;
    let u = vector(&rig, &quadratic, "x").await;
    let twice = rig.run(sum_of(&[&u, &u])).await.unwrap().array;
    let integral = |setup: &SetupInfo| Task::new(IntegralStep::new(&setup.id, &["u"]));
    let mass = rig.operator(&linear, helmholtz("", "1")).await;
    let as_field = IntegralStep {
        coefficients: [("w".into(), Coefficient::field(Reals::resident(&u)))].into(),
        ..IntegralStep::new(&linear.id, &["w"])
    };
    for task in [
        integral(&linear).input_array(&twice),
        Task::new(ApplyStep::new(&mass.id)).input_array(&u),
        Task::new(as_field),
        sum_of(&[&u, &vector(&rig, &linear, "x").await]),
    ] {
        assert_refused(rig.run(task).await, Code::InvalidArgument, &["another space"]);
    }

    let dirichlet = vec![Dirichlet { on: vec!["all".into()], ..Default::default() }];
    let alike = CreateSetupRequest {
        dirichlet,
        quadrature: gauss(5),
        ..CreateSetupRequest::new(&coarse, 2)
    };
    let alike = rig.setup(alike).await;
    assert_close(&rig.values(integral(&alike).input_array(&twice)).await, &[1.0], 1e-13, "shared");
    let plain = rig.upload(&[3.0; 25]).await.unwrap();
    assert_close(&rig.values(integral(&linear).input_array(&plain)).await, &[3.0], 1e-13, "plain");
}

#[tokio::test]
async fn a_coefficient_may_be_a_field_of_any_degree_on_the_mesh() {
    let rig = Rig::new().await;
    let mesh = mesh(&rig, &[3, 2]).await;
    for (own, other) in [(4, 1), (2, 3)] {
        let setup = rig.setup(CreateSetupRequest::new(&mesh, own)).await;
        let other =
            CreateSetupRequest { interleaved: true, ..CreateSetupRequest::new(&mesh, other) };
        let w = vector(&rig, &rig.setup(other).await, "[1 + x, 2 + y]").await;
        let coefficients = BTreeMap::from([("w".into(), Coefficient::field(Reals::resident(&w)))]);
        let step = InterpolateStep {
            coefficients: coefficients.clone(),
            ..InterpolateStep::new(&setup.id, "w[1]")
        };
        let expected = rig.interpolate(&setup, "2 + y").await;
        assert_close(&rig.values(Task::new(step)).await, &expected, 1e-13, "converted");

        let mut solutions = Vec::new();
        for [diffusion, robin] in [["w[0]", "w[1] * u"], ["1 + x", "(2 + y) * u"]] {
            let request = CreateOperatorRequest {
                boundary: vec![on("xmax", robin)],
                coefficients: coefficients.clone(),
                ..CreateOperatorRequest::new(&setup.id, helmholtz(diffusion, ""))
            };
            let solver = default_solver(&rig, &rig.create_operator(request).await.unwrap()).await;
            solutions.push(solve(&rig, SolveStep::new(&solver.id, Load::forcing("1"))).await.0);
        }
        assert_close(&solutions[0], &solutions[1], 1e-7, own);
    }
}

#[tokio::test]
async fn a_sum_of_operators_is_solved_as_one_and_follows_its_parts() {
    let rig = Rig::new().await;
    let dirichlet =
        vec![Dirichlet { on: vec!["xmin".into()], value: "1".into(), components: vec![] }];
    let request = CreateSetupRequest::new(&mesh(&rig, &[2, 2]).await, 3);
    let setup = rig.setup(CreateSetupRequest { dirichlet, ..request }).await;
    let k = |k: Coefficient| BTreeMap::from([("k".into(), k)]);
    let number = |value| Coefficient { parameter: vec![value], ..Default::default() };
    let create = async |form, robin: &str, value| {
        let request = CreateOperatorRequest {
            boundary: vec![on("xmax", robin)],
            coefficients: k(number(value)),
            ..CreateOperatorRequest::new(&setup.id, form)
        };
        rig.create_operator(request).await.unwrap()
    };
    let stiffness = create(helmholtz("k", ""), "u", 2.0).await;
    let mass = create(helmholtz("", "k"), "k * u", 1.0).await;
    let sum = OperatorSum::of(&[(1.0, &stiffness.id), (5.0, &mass.id)]);
    let sum = rig.operator(&setup, sum).await;
    let solver = default_solver(&rig, &sum).await;
    let whole = create(helmholtz("2", "5 * k"), "(1 + 5 * k) * u", 1.0).await;
    let whole_solver = default_solver(&rig, &whole).await;

    let per_cell =
        Coefficient { per_cell: Reals::inline([1.0, 2.0, 3.0, 4.0]), ..Default::default() };
    let x = noise(setup.vector_length as usize, 3);
    for value in [number(1.0), number(30.0), per_cell] {
        for operator in [&mass, &whole] {
            rig.update_operator(&operator.id, k(value.clone())).await.unwrap();
        }
        assert_close(&rig.times(&sum, &x).await, &rig.times(&whole, &x).await, 1e-13, "product");
        let diagonal = |of: &OperatorInfo| Task::new(DiagonalStep { operator: of.id.clone() });
        let expected = rig.values(diagonal(&whole)).await;
        assert_close(&rig.values(diagonal(&sum)).await, &expected, 1e-13, "diagonal");
        let (u, summary) = solve(&rig, SolveStep::new(&solver.id, Load::forcing("x"))).await;
        let (expected, usual) =
            solve(&rig, SolveStep::new(&whole_solver.id, Load::forcing("x"))).await;
        assert_close(&u, &expected, 1e-7, "solution");
        assert!(summary.iterations <= usual.iterations + 1, "{summary:?}");
    }
    let update = rig.update_operator(&sum.id, k(number(1.0))).await;
    assert_refused(update, Code::InvalidArgument, &["update its operators"]);
}

#[tokio::test]
async fn cells_that_are_lowered_to_a_degree_are_still_those_of_their_mesh() {
    let rig = Rig::new().await;
    let request = CreateMeshRequest {
        refine_cells: Indices::inline([1]),
        ..CreateMeshRequest::new(bent_box(&[3, 2], 3))
    };
    let mesh = rig.create_mesh(request).await.unwrap();
    let solid = CreateSetupRequest { components: 2, ..CreateSetupRequest::new(&mesh, 1) };
    let w = vector(&rig, &rig.setup(solid).await, "[2, 5]").await;
    let step = IntegralStep {
        coefficients: [("w".into(), Coefficient::field(Reals::resident(&w)))].into(),
        ..IntegralStep::new(&rig.setup(CreateSetupRequest::new(&mesh, 3)).await.id, &["w"])
    };
    assert_close(&rig.values(Task::new(step)).await, &[2.0, 5.0], 1e-12, "constants");
}
