//! Multigrid converges fast whatever the degree, size, constraints, coefficients and units.

use futures_util::{StreamExt, stream};

use crate::support::reference::{Problem, Row};
use crate::support::solving::*;
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn poisson_takes_few_iterations_at_any_degree_and_size() {
    let rig = Rig::new().await;
    let check = async |(degree, along): (u32, u32)| {
        let session = rig.client.open_session().await.unwrap();
        let operator = session
            .operator(
                &session.setup(fixed_box(plain_box(&[along.div_ceil(degree); 3]), degree)).await,
                helmholtz("1", ""),
            )
            .await;
        let (_, summary) = solve_once(&session, &operator, "1").await;
        assert!(
            summary.iterations <= 15 && summary.fine_applies <= 100,
            "degree {degree}, {along}: {summary:?}"
        );
    };
    stream::iter((1..=8).flat_map(|degree| [(degree, 21), (degree, 48)]))
        .for_each_concurrent(8, check)
        .await;
}

/// Rows that make the last plane of a cube's nodes along x copies of the first, with the other sides fixed.
fn periodic_rows(along: u32) -> Vec<Row> {
    let row = |node: u32| match [node % along, node / along % along, node / along / along] {
        [_, y, z] if y % (along - 1) == 0 || z % (along - 1) == 0 => Some(Row::new(node, &[])),
        [x, ..] => (x == along - 1).then(|| Row::new(node, &[(node - x, 1.0)])),
    };
    (0..along.pow(3)).filter_map(row).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn constraints_at_most_double_the_iterations() {
    let rig = Rig::new().await;
    let with_rows = |request, rows| CreateSetupRequest {
        constraints: Problem { rows, ..Problem::fan(3, 1) }.request(Assembly::Atomics).constraints,
        ..request
    };
    let check = async |(degree, cells): (u32, u32)| {
        let session = rig.client.open_session().await.unwrap();
        let count = async |request, form: create_operator_request::Form, forcing| {
            solve_once(
                &session,
                &session.operator(&session.setup(request).await, form).await,
                forcing,
            )
            .await
            .1
            .iterations
        };
        let (cube, along, laplace) =
            (plain_box(&[cells; 3]), cells * degree + 1, || helmholtz("1", "").into());
        let plain = count(fixed_box(cube.clone(), degree), laplace(), "1 + x").await;
        let periodic = count(
            with_rows(CreateSetupRequest::new(cube.clone(), degree), periodic_rows(along)),
            laplace(),
            "1 + x",
        )
        .await;
        let refine_cells = Indices::inline(Vec::from_iter(
            (0..cells.pow(3)).filter(|cell| cell % 7 == 0 || *cell < cells * cells),
        ));
        let mesh = session
            .create_mesh(CreateMeshRequest { refine_cells, ..CreateMeshRequest::new(cube.clone()) })
            .await
            .unwrap();
        let dirichlet = vec![Dirichlet { on: vec!["all".into()], ..Default::default() }];
        let hanging = count(
            CreateSetupRequest { dirichlet, ..CreateSetupRequest::new(&mesh, degree) },
            laplace(),
            "1 + x",
        )
        .await;

        // The bottom is clamped, and the top either is too or slides on a slope.
        let (n, solid) = (along.pow(3), || {
            Elasticity { lambda: "1".into(), mu: "1".into(), ..Default::default() }.into()
        });
        let clamped = |nodes: std::ops::Range<u32>| {
            nodes.flat_map(|node| [0, 1, 2].map(|c| Row::new(c * n + node, &[])))
        };
        let (bottom, top) = (0..along * along, n - along * along..n);
        let vector = |rows| {
            with_rows(
                CreateSetupRequest {
                    components: 3,
                    ..CreateSetupRequest::new(cube.clone(), degree)
                },
                rows,
            )
        };
        let fixed = count(
            vector(clamped(bottom.clone()).chain(clamped(top.clone())).collect()),
            solid(),
            "[1, x, 1]",
        )
        .await;
        let slope = top.map(|node| Row::new(2 * n + node, &[(node, -0.5)]));
        let sliding =
            count(vector(clamped(bottom).chain(slope).collect()), solid(), "[1, x, 1]").await;
        assert!(
            periodic.max(hanging) <= 2 * plain && sliding <= 2 * fixed,
            "degree {degree}: {plain} {periodic} {hanging}, {fixed} {sliding}"
        );
    };
    stream::iter([(1, 22), (2, 12), (4, 6), (5, 4)]).for_each_concurrent(4, check).await;
}

#[tokio::test]
async fn multigrid_takes_coefficients_of_every_kind() {
    let rig = Rig::new().await;
    let setup = rig.setup(fixed_box(rough_box(&[12, 12]), 4)).await;
    let per_point =
        Reals::inline(rig.values(Task::new(EvaluateStep::new(&setup.id, &["1 + 99 * x"]))).await);
    let field = Reals::inline(rig.interpolate(&setup, "1 + 99 * x").await);
    let (expected, plain) =
        solve_once(&rig, &rig.operator(&setup, helmholtz("1 + 99 * x", "")).await, "1").await;
    for k in [
        Coefficient { per_point, ..Default::default() },
        Coefficient { field, ..Default::default() },
    ] {
        let request = CreateOperatorRequest {
            coefficients: [("k".into(), k)].into(),
            ..CreateOperatorRequest::new(&setup.id, helmholtz("k", ""))
        };
        let (u, summary) =
            solve_once(&rig, &rig.create_operator(request).await.unwrap(), "1").await;
        assert_close(&u, &expected, 1e-7, "the solution");
        assert!(summary.iterations <= plain.iterations + 1);
    }
}

#[tokio::test]
async fn units_and_offsets_change_neither_the_answer_nor_the_iterations() {
    let rig = Rig::new().await;
    let mut first = None;
    for (scale, shift) in [(1.0, 0.0), (1e-6, 0.0), (1.0, 1e6 / 12.0)] {
        let mesh =
            BoxMesh { lower: vec![shift; 3], upper: vec![shift + scale; 3], ..rough_box(&[12; 3]) };
        let mesh = rig.create_mesh(CreateMeshRequest::new(mesh)).await.unwrap();
        let dirichlet = vec![Dirichlet {
            on: vec!["xmin".into(), "zmax".into()],
            value: format!("2 + (y - {shift}) / {scale}"),
            components: vec![],
        }];
        let setup =
            rig.setup(CreateSetupRequest { dirichlet, ..CreateSetupRequest::new(&mesh, 2) }).await;
        let (u, summary) = solve_once(
            &rig,
            &rig.operator(&setup, helmholtz("1", "")).await,
            &format!("1 / {scale}^2"),
        )
        .await;
        let integral = rig.values(Task::new(IntegralStep::new(&setup.id, &["u"])).input(&u)).await
            [0]
            / scale.powi(3);
        let (expected, iterations) = *first.get_or_insert((integral, summary.iterations));
        assert_close(&[integral], &[expected], 1e-8, (scale, shift));
        assert_eq!(summary.iterations, iterations);
    }
}

#[tokio::test]
async fn a_client_can_apply_the_cycle_alone() {
    let rig = Rig::new().await;
    let setup = rig.setup(fixed_box(rough_box(&[5, 5]), 4)).await;
    let operator = rig.operator(&setup, helmholtz("1", "")).await;
    let step = PreconditionStep { solver: default_solver(&rig, &operator).await.id };
    let cycle = async |r: &[f64]| rig.values(Task::new(step.clone()).input(r)).await;
    let x: Vec<_> = noise(setup.vector_length as usize, 1).iter().map(|x| 1e60 * x).collect();
    let (b, c) = (rig.times(&operator, &x).await, noise(x.len(), 2));
    let estimate = cycle(&b).await;
    assert_close(&estimate, &x, 0.2, "an approximate inverse");
    assert_eq!(estimate[0], x[0]);
    assert_close(&[dot(&estimate, &c)], &[dot(&b, &cycle(&c).await)], 1e-4, "symmetric");
}

#[tokio::test]
async fn the_default_is_jacobi_only_while_the_mass_dominates_every_row() {
    let rig = Rig::new().await;
    let scalar = rig.setup(fixed_box(rough_box(&[12, 12]), 3)).await;
    let pair = CreateSetupRequest { components: 2, ..fixed_box(plain_box(&[12, 12]), 3) };
    let pair = rig.setup(pair).await;
    let cases = [
        (&scalar, "u", "1e-5 * grad(u)", Preconditioner::Jacobi),
        (&scalar, "u", "1e-2 * grad(u)", Preconditioner::Multigrid),
        (&scalar, "if(x < 0.9, u, 0)", "1e-5 * grad(u)", Preconditioner::Multigrid),
        (&pair, "u", "1e-5 * grad(u)", Preconditioner::Jacobi),
        // Nothing but the diffusion resists opposite constants.
        (&pair, "[u[0] + u[1], u[0] + u[1]]", "1e-5 * grad(u)", Preconditioner::Multigrid),
    ];
    for (setup, value, flux, expected) in cases {
        let operator = rig.operator(setup, terms(value, flux)).await;
        assert_eq!(default_solver(&rig, &operator).await.preconditioner(), expected, "{value}");
        let load = if setup.id == pair.id { "[x, y]" } else { "x" };
        let (_, summary) = solve_once(&rig, &operator, load).await;
        assert!(summary.iterations <= 30, "{value}, {flux}: {summary:?}");
    }

    let chosen = async |setup, flux, smoothing_degree| {
        let operator = rig.operator(setup, terms("u", flux)).await;
        let request =
            CreateSolverRequest { smoothing_degree, ..CreateSolverRequest::new(&operator.id) };
        rig.create_solver(request).await.map(|solver| solver.preconditioner())
    };
    let quadrature = Some(Quadrature { gauss: 3, ..Default::default() });
    let reduced = CreateSetupRequest { quadrature, ..fixed_box(plain_box(&[12, 12]), 3) };
    let reduced = rig.setup(reduced).await;
    assert_eq!(chosen(&reduced, "1e-5 * grad(u)", 0).await.unwrap(), Preconditioner::Multigrid);
    assert_eq!(chosen(&scalar, "1e-5 * grad(u)", 4).await.unwrap(), Preconditioner::Multigrid);
    assert_refused(chosen(&scalar, "-grad(u)", 0).await, Code::InvalidArgument, &["positive"]);
}
