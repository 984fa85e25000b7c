//! Krylov methods and preconditioners.

use std::time::{Duration, Instant};

use crate::support::reference::{Problem, Row, unit_helmholtz};
use crate::support::solving::*;
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn every_method_and_preconditioner_reports_its_true_residual() {
    let (rig, mut problem) = (Rig::new().await, Problem::hanging(2, 4, 15));
    let fixed = [0, 5, 10, 15, 20]
        .map(|local| Row { value: local as f64, ..Row::new(problem.dofs(0)[local], &[]) });
    problem.rows.extend(fixed);
    let (matrix, load) = (problem.assemble(&unit_helmholtz), noise(problem.length(), 1));
    let imbalance = |u: &[f64]| {
        let condensed = matrix.c_transposed_times(&Vec::from_iter(
            load.iter().zip(matrix.a_times(u, false)).map(|(f, au)| f - au),
        ));
        dot(&condensed, &condensed).sqrt()
    };
    let operator = rig
        .operator(&rig.setup(problem.request(Assembly::Atomics)).await, helmholtz("1", "1"))
        .await;
    for method in [Method::Cg, Method::Minres, Method::Gmres] {
        for preconditioner in [
            Preconditioner::None,
            Preconditioner::Jacobi,
            Preconditioner::Chebyshev,
            Preconditioner::Multigrid,
        ] {
            let step = SolveStep {
                solver: solver(&rig, &operator, method, preconditioner).await.id,
                ..Default::default()
            };
            for (max_iterations, ending) in [(2, Ending::IterationLimit), (0, Ending::Converged)] {
                let outcome = rig
                    .run(Task::new(SolveStep { max_iterations, ..step.clone() }).input(&load))
                    .await
                    .unwrap();
                let (u, summary) = (outcome.values(), outcome.summary.unwrap());
                let (found, what) = (
                    imbalance(&u) / imbalance(&matrix.g),
                    (method, preconditioner, summary.iterations),
                );
                assert!(
                    summary.ending() == ending && (found - summary.residual).abs() < 1e-12,
                    "{what:?}: {found:e}, {:?}",
                    summary.ending()
                );
                assert_eq!(
                    (summary.converged, summary.residuals.len()),
                    (found < 1.01e-10, summary.iterations as usize + 1),
                    "{what:?}"
                );
                assert_close(
                    &u,
                    &Vec::from_iter(matrix.c_times(&u).iter().zip(&matrix.g).map(|(x, g)| x + g)),
                    1e-14,
                    what,
                );
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_four_cycles_of_step_64() {
    let rig = Rig::new().await;
    let table = [
        (2, 343, 0.020543933164, 21),
        (4, 2197, 0.020526851357, 51),
        (8, 15625, 0.020526101012, 108),
        (16, 117_649, 0.020526081148, 223),
    ];
    for (cells, n_dofs, norm, iterations) in table {
        let setup = rig
            .setup(CreateSetupRequest {
                quadrature: gauss(4),
                ..fixed_box(plain_box(&[cells; 3]), 3)
            })
            .await;
        let operator =
            rig.operator(&setup, helmholtz("1", "10 / (0.05 + 2 * dot(position, position))")).await;
        let jacobi = solver(&rig, &operator, Method::Cg, Preconditioner::Jacobi).await;
        let (u, summary) = solve(
            &rig,
            SolveStep { tolerance: 1e-12, ..SolveStep::new(&jacobi.id, Load::forcing("1")) },
        )
        .await;
        let square = rig
            .values(
                Task::new(IntegralStep {
                    quadrature: gauss(5),
                    ..IntegralStep::new(&setup.id, &["u^2"])
                })
                .input(&u),
            )
            .await;
        assert!(
            (square[0].sqrt() - norm).abs() < 1e-12 && setup.n_dofs == n_dofs,
            "{cells}: {}",
            square[0].sqrt()
        );
        assert!(
            summary.converged && summary.iterations.abs_diff(iterations) <= 2,
            "{cells}: {} iterations",
            summary.iterations
        );
    }
}

#[tokio::test]
async fn a_singular_problem_gets_the_solution_of_zero_mean_or_an_error() {
    let rig = Rig::new().await;
    for cells in [3, 100] {
        let setup = rig
            .setup(CreateSetupRequest::new(
                rough_box(&[cells, cells]),
                if cells == 3 { 9 } else { 3 },
            ))
            .await;
        let solver = default_solver(&rig, &rig.operator(&setup, helmholtz("1", "")).await).await;
        let (u, summary) =
            solve(&rig, SolveStep::new(&solver.id, Load::forcing("pi^2 * cos(pi * x)"))).await;
        assert!(
            summary.converged && summary.iterations < 20 && solver.null_dimension == 1,
            "{summary:?}"
        );
        assert_close(&u, &rig.interpolate(&setup, "cos(pi * x)").await, 1e-7, cells);
        let unbalanced =
            rig.run(Task::new(SolveStep::new(&solver.id, Load::forcing("1 + x")))).await;
        assert_refused(unbalanced, Code::InvalidArgument, &["singular", "not compatible"]);
    }
}

#[tokio::test]
async fn an_indefinite_operator_is_named_under_cg_and_solved_by_minres() {
    let rig = Rig::new().await;
    let setup = rig.setup(fixed_box(plain_box(&[4, 4]), 6)).await;
    let (operator, load) = (rig.operator(&setup, helmholtz("1", "-30")).await, || {
        Load::forcing("(2 * pi^2 - 30) * sin(pi * x) * sin(pi * y)")
    });
    assert_refused(
        rig.create_solver(CreateSolverRequest::new(&operator.id)).await,
        Code::InvalidArgument,
        &["indefinite", "MINRES"],
    );
    let cg = solver(&rig, &operator, Method::Cg, Preconditioner::Jacobi).await;
    assert_eq!(solve(&rig, SolveStep::new(&cg.id, load())).await.1.ending(), Ending::Indefinite);
    let minres = solver(&rig, &operator, Method::Minres, Preconditioner::Unspecified).await;
    let (u, summary) = solve(&rig, SolveStep::new(&minres.id, load())).await;
    assert!(summary.converged, "{summary:?}");
    assert_close(&u, &rig.interpolate(&setup, "sin(pi * x) * sin(pi * y)").await, 1e-7, "MINRES");
}

#[tokio::test]
async fn a_system_with_no_solution_breaks_down() {
    let rig = Rig::new().await;
    // The third node is in no cell, so its row is empty.
    let mesh = CellMesh {
        dim: 1,
        n_dofs: 3,
        cell_nodes: Reals::inline([0.0, 1.0]),
        cell_dofs: Indices::inline([0, 1]),
        ..Default::default()
    };
    let operator =
        rig.operator(&rig.setup(CreateSetupRequest::new(mesh, 1)).await, helmholtz("1", "1")).await;
    for method in [Method::Cg, Method::Minres, Method::Gmres] {
        let step = SolveStep {
            solver: solver(&rig, &operator, method, Preconditioner::None).await.id,
            ..Default::default()
        };
        let summary = rig
            .run(Task::new(step.clone()).input(&[0.0, 0.0, 1.0]))
            .await
            .unwrap()
            .summary
            .unwrap();
        assert_eq!((summary.ending(), summary.residual), (Ending::Breakdown, 1.0), "{method:?}");
        assert_refused(
            rig.run(Task::new(step).input(&[f64::NAN; 3])).await,
            Code::InvalidArgument,
            &["not finite"],
        );
    }
}

#[tokio::test]
async fn a_solver_follows_its_operator_and_starts_where_it_is_told() {
    let rig = Rig::new().await;
    let bent =
        |bend| Problem::mapped_box(&[5, 4], 4, 1, &move |[x, y, z]| [x * (1.0 + bend * y), y, z]);
    let k = |value| {
        [("k".to_owned(), Coefficient { parameter: vec![value], ..Default::default() })].into()
    };
    let build = async |problem: Problem, value| {
        let setup = rig.setup(problem.request(Assembly::Colouring)).await;
        let request = CreateOperatorRequest {
            coefficients: k(value),
            ..CreateOperatorRequest::new(&setup.id, helmholtz("1 + k * x^2", "1"))
        };
        let operator = rig.create_operator(request).await.unwrap();
        (
            setup.id,
            operator.id.clone(),
            SolveStep::new(&default_solver(&rig, &operator).await.id, Load::forcing("x")),
        )
    };
    let (setup, operator, step) = build(bent(0.2), 1.0).await;
    solve(&rig, step.clone()).await;
    rig.update_operator(&operator, k(1e3)).await.unwrap();
    assert_eq!(solve(&rig, step.clone()).await, solve(&rig, build(bent(0.2), 1e3).await.2).await);
    rig.update_setup(UpdateSetupRequest {
        setup,
        cell_nodes: Reals::inline(bent(3.0).cell_nodes),
        ..Default::default()
    })
    .await
    .unwrap();
    let (u, summary) = solve(&rig, step.clone()).await;
    assert_eq!((u.clone(), summary), solve(&rig, build(bent(3.0), 1e3).await.2).await);

    let restarted =
        SolveStep { start: rig.upload(&u).await.unwrap(), tolerance: 1e-6, ..step.clone() };
    assert_eq!(solve(&rig, restarted).await.1.iterations, 0);
    assert_eq!(solve(&rig, SolveStep { load: None, ..step }).await.0, vec![0.0; u.len()]);
}

#[tokio::test(flavor = "multi_thread")]
async fn coloured_solves_repeat_to_the_bit_under_load_and_after_a_restart() {
    let solutions = async |rig: &Rig, count| {
        let session = rig.client.open_session().await.unwrap();
        let request = CreateSetupRequest {
            assembly: Assembly::Colouring.into(),
            ..fixed_box(rough_box(&[90, 90]), 2)
        };
        let solver = default_solver(
            &session,
            &session.operator(&session.setup(request).await, helmholtz("1 + x", "")).await,
        )
        .await;
        let mut found = Vec::new();
        for _ in 0..count {
            found.push(
                solve(&session, SolveStep::new(&solver.id, Load::forcing("sin(9 * y)"))).await,
            );
        }
        found
    };
    let rig = Rig::new().await;
    let (first, second) = tokio::join!(solutions(&rig, 10), solutions(&rig, 10));
    let fresh = solutions(&Rig::apart(|_| ()).await, 1).await.remove(0);
    assert!(fresh.1.converged && first.iter().chain(&second).all(|solution| *solution == fresh));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_solve_reports_progress_holds_up_nobody_and_stops_when_left() {
    let rig = Rig::new().await;
    // Far too many iterations away from its answer.
    let setup = rig.setup(fixed_box(plain_box(&[500_000]), 2)).await;
    let slow = solver(
        &rig,
        &rig.operator(&setup, helmholtz("1", "")).await,
        Method::Cg,
        Preconditioner::None,
    )
    .await;
    let (u, before) = (
        rig.upload(&vec![7.0; 1_000_001]).await.unwrap(),
        rig.contents().await.unwrap().device_bytes,
    );
    let solve =
        Some(SolveStep { max_iterations: 100_000, ..SolveStep::new(&slow.id, Load::forcing("x")) });
    let request = SolveRequest {
        session: rig.id.clone(),
        solve,
        input: None,
        output: Some(Output { array: u.clone(), ..Default::default() }),
    };
    let mut replies = rig.stub().solve(request).await.unwrap().into_inner();
    while replies.message().await.unwrap().unwrap().result.unwrap().progress.unwrap().iteration < 20
    {
    }

    let other = rig.client.open_session().await.unwrap();
    assert_eq!(other.download::<f64>(&other.upload(&[1.0]).await.unwrap()).await.unwrap(), [1.0]);
    drop(replies);
    let left = Instant::now();
    eventually("the solve stopped", async || rig.contents().await.unwrap().device_bytes == before)
        .await;
    assert!(
        left.elapsed() < Duration::from_secs(5)
            && rig.download::<f64>(&u).await.unwrap() == vec![7.0; 1_000_001]
    );
}

#[tokio::test]
async fn a_solver_that_does_not_fit_is_refused_and_leaves_nothing() {
    let rig = Rig::new().await;
    let session = rig
        .client
        .open_session_with(OpenSessionRequest { max_device_bytes: 4 << 20, ..Default::default() })
        .await
        .unwrap();
    let operator = session
        .operator(&session.setup(fixed_box(plain_box(&[12; 3]), 4)).await, helmholtz("1", ""))
        .await;
    let before = session.contents().await.unwrap();
    assert_refused(
        session.create_solver(CreateSolverRequest::new(&operator.id)).await,
        Code::ResourceExhausted,
        &["for the session"],
    );
    assert_eq!(session.contents().await.unwrap(), before);
}

#[tokio::test]
async fn a_transposed_solve_is_the_adjoint_of_the_plain_one() {
    let rig = Rig::new().await;
    let setup = rig.setup(fixed_box(rough_box(&[6, 5]), 3)).await;
    let form = terms("dot([9, 4 * x], grad(u))", "grad(u)");
    let linear = rig.operator(&setup, form.clone()).await;
    let nonlinear = rig.operator(&setup, create_operator_request::Form::Residual(form)).await;
    let [f, g] = [1, 2].map(|seed| noise(setup.vector_length as usize, seed));
    for operator in [linear, nonlinear] {
        let solver = default_solver(&rig, &operator).await.id;
        let solution = async |load: &[f64], transpose| {
            let step = SolveStep { solver: solver.clone(), transpose, ..Default::default() };
            rig.values(Task::new(step).input(load)).await
        };
        let (u, adjoint) = (solution(&f, false).await, solution(&g, true).await);
        assert_close(&[dot(&adjoint, &f)], &[dot(&g, &u)], 1e-7, "the two sides");
        assert!((dot(&solution(&g, false).await, &f) / dot(&g, &u) - 1.0).abs() > 1e-3);
    }
}
