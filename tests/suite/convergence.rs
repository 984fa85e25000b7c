//! Solves whose verdict is easily fooled, and the choice of their method.

use create_operator_request::Form;

use crate::support::plates::*;
use crate::support::solving::*;
use crate::support::*;

const WAYS: [(Method, Preconditioner); 5] = [
    (Method::Cg, Preconditioner::Multigrid),
    (Method::Cg, Preconditioner::Jacobi),
    (Method::Cg, Preconditioner::Chebyshev),
    (Method::Minres, Preconditioner::Unspecified),
    (Method::Gmres, Preconditioner::Unspecified),
];

fn strip(form: impl Into<Form>) -> Case {
    Case::new(block(&[12, 3], &[4.0, 1.0]), 1, form)
}

#[tokio::test]
async fn a_penalty_does_not_hide_the_other_rows() {
    let rig = Rig::new().await;
    for penalty in ["1e8", "1e20", "1e30"] {
        let case = Case {
            dirichlet: vec![held("xmax", "0", &[])],
            springs: vec![on("xmin", &format!("{penalty} * u"))],
            tractions: vec![on("xmin", penalty)],
            forcing: "1",
            ..strip(helmholtz("1", ""))
        };
        for (method, preconditioner) in WAYS {
            let case = Case { method, preconditioner, ..case.clone() };
            case.expect(&rig, "(4 - x) * (0.25 + x / 2)", 1e-7).await;
        }
    }
}

#[tokio::test]
async fn a_penalty_does_not_hide_a_nonlinear_interior() {
    let rig = Rig::new().await;
    let forms = [
        (Form::Residual(terms("", "(1 + u) * grad(u)")), "1e18 * (u - 2)", "sqrt(9 - 2 * x) - 1"),
        (Form::Energy("dot(grad(u), grad(u)) / 2".into()), "1e18 * (u - 2)^2", "2 - x / 2"),
    ];
    for (form, penalty, exact) in forms {
        let case = Case {
            degree: 6,
            dirichlet: vec![held("xmax", "0", &[])],
            springs: vec![on("xmin", penalty)],
            ..strip(form)
        };
        case.expect(&rig, exact, 1e-6).await;
    }
}

#[tokio::test]
async fn a_contrast_hides_neither_a_soft_part_nor_a_stiff_one_that_floats() {
    let rig = Rig::new().await;
    // Metal, foam, metal and foam, each of length one.
    let case = Case {
        dirichlet: vec![held("xmin", "300", &[]), held("xmax", "302", &[])],
        ..strip(helmholtz("if((x < 1) + (x > 2) * (x < 3), 1e11, 1)", ""))
    };
    for (method, preconditioner) in WAYS {
        let case = Case { method, preconditioner, ..case.clone() };
        case.expect(&rig, "300 + min(max(x - 1, 0), 1) + max(x - 3, 0)", 1e-7).await;
    }
}

#[tokio::test]
async fn a_stiff_layer_is_carried_by_a_soft_one() {
    let rig = Rig::new().await;
    for stiff in ["1e6", "1e9", "1e12"] {
        let layers = helmholtz(&format!("if(abs(x - 0.5) < 0.25, {stiff}, 1)"), "");
        let free = Case {
            tractions: vec![on("xmin", "-1"), on("xmax", "1")],
            ..Case::new(block(&[48, 48], &[1.0, 1.0]), 1, layers)
        };
        let rise =
            format!("min(x, 0.25) + max(x - 0.75, 0) + min(max(x - 0.25, 0), 0.5) / {stiff}");
        free.expect(&rig, &format!("{rise} - 0.25 - 0.25 / {stiff}"), 1e-8).await;
        Case { dirichlet: vec![held("xmin", "0", &[])], ..free }.expect(&rig, &rise, 1e-8).await;
    }
}

#[tokio::test]
async fn any_units_will_do_and_what_overflows_has_not_converged() {
    let rig = Rig::new().await;
    let case = |diffusion, forcing| Case {
        dirichlet: vec![held("xmin", "0", &[])],
        forcing,
        ..strip(helmholtz(diffusion, ""))
    };
    for size in ["1e-150", "1e-42", "1e-25", "1e25", "1e42", "1e150"] {
        case(size, size).expect(&rig, "x * (4 - x / 2)", 1e-8).await;
    }
    let summary = case("1e-10", "1e300").solve(&rig).await.unwrap().summary;
    assert_eq!((summary.converged, summary.ending()), (false, Ending::Breakdown));
}

#[tokio::test]
async fn a_component_in_small_units_is_solved_too() {
    let rig = Rig::new().await;
    let ends = vec![held("xmin", "[1e7, 0]", &[]), held("xmax", "[5e7, 2e-6]", &[])];
    let forms = [
        (terms("", "grad(u)").into(), "5e-7 * x"),
        (
            Form::Residual(terms("", "[grad(u)[0], (1 + 1e6 * u[1]) * grad(u)[1]]")),
            "1e-6 * (sqrt(1 + 2 * x) - 1)",
        ),
    ];
    for (form, small) in forms {
        for preconditioner in [Preconditioner::Multigrid, Preconditioner::Jacobi] {
            let mesh = block(&[12, 2], &[4.0, 1.0]);
            let case = Case::new(mesh, 2, form.clone());
            let case = Case { degree: 5, dirichlet: ends.clone(), preconditioner, ..case };
            let Solved { u, setup, .. } = case.expect(&rig, "[1e7 * (1 + x), 0]", 1e-8).await;
            assert_close(&u[u.len() / 2..], &rig.interpolate(&setup, small).await, 1e-5, small);
        }
    }
}

#[tokio::test]
async fn newton_tells_a_tiny_solution_from_none() {
    let rig = Rig::new().await;
    let setup = rig.setup(fixed_box(plain_box(&[4]), 2)).await;
    let operator = rig.operator(&setup, Form::Residual(terms("", "(1 + u^2) * grad(u)"))).await;
    let solver = default_solver(&rig, &operator).await.id;
    let start = rig.upload(&rig.interpolate(&setup, "x * (1 - x)").await).await.unwrap();
    let from_start = |forcing| SolveStep {
        start: start.clone(),
        ..SolveStep::new(&solver, Load::forcing(forcing))
    };
    let (u, summary) = solve(&rig, from_start("2e-14")).await;
    assert!(summary.converged);
    assert_close(&u, &rig.interpolate(&setup, "1e-14 * x * (1 - x)").await, 1e-7, "tiny");
    let (u, summary) = solve(&rig, from_start("")).await;
    assert!(summary.converged && dot(&u, &u) < 1e-20);
}

#[tokio::test]
async fn newton_does_not_call_a_runaway_converged() {
    let rig = Rig::new().await;
    // Springs that bear a load of up to one.
    let springs = || Form::Energy("dot(grad(u), grad(u)) / 2 + sqrt(1 + u^2)".into());
    Case { forcing: "0.6", ..strip(springs()) }.expect(&rig, "0.75", 1e-8).await;
    for case in [
        Case { forcing: "2", ..strip(springs()) },
        strip(Form::Residual(terms("exp(u)", "grad(u)"))),
    ] {
        assert!(!case.solve(&rig).await.is_ok_and(|solved| solved.summary.converged));
    }
}

#[tokio::test]
async fn a_weak_hold_is_still_a_hold() {
    let rig = Rig::new().await;
    for weak in ["1e-6", "1e-10", "1e-16"] {
        let by_mass = Case { forcing: weak, ..strip(helmholtz("1", weak)) };
        let by_air = Case {
            springs: vec![on("xmin", &format!("{weak} * u"))],
            tractions: vec![on("xmin", weak)],
            ..strip(helmholtz("1", ""))
        };
        for case in [by_mass, by_air] {
            for (method, preconditioner) in WAYS {
                let case = Case { method, preconditioner, ..case.clone() };
                assert_eq!(case.expect(&rig, "1", 1e-7).await.summary.null_dimension, 0);
            }
        }
    }
}

#[tokio::test]
async fn a_slender_beam_converges_though_rounding_holds_up_its_residual() {
    let rig = Rig::new().await;
    let beam = Case {
        degree: 3,
        dirichlet: vec![held("xmin", "0", &[])],
        tractions: vec![on("xmax", "[0, 1]")],
        ..Case::new(block(&[100, 1], &[1.0, 0.002]), 2, steel())
    };
    let Solved { u, summary, .. } = beam.solve(&rig).await.unwrap();
    assert!(summary.converged && summary.residual > 1e-8, "{:?}", summary.ending());
    let tip = u.iter().copied().fold(0.0, f64::max);
    assert_close(&[tip], &[4.0 / (210e9 * 0.002f64.powi(2))], 1e-4, "beam theory");
}

#[tokio::test]
async fn a_nan_is_not_lost_in_a_test() {
    let rig = Rig::new().await;
    let case = |diffusion| Case {
        dirichlet: vec![held("xmin", "0", &[]), held("xmax", "4", &[])],
        ..strip(helmholtz(diffusion, ""))
    };
    for hidden in ["if(sqrt(x - 2) < 1, 1, 5)", "if(log(x - 2), 1, 1)", "1 + (2 >= sqrt(x - 2))"] {
        assert_refused(case(hidden).solve(&rig).await, Code::InvalidArgument, &["not finite"]);
    }
    for guarded in ["if(x > 2, if(sqrt(x - 2) < 9, 1, 5), 1)", "if(isfinite(log(x - 2)), 1, 1)"] {
        case(guarded).expect(&rig, "x", 1e-9).await;
    }
    let load = Case { forcing: "if(sqrt(x - 2) < 1, 1, 5)", ..case("1") };
    assert_refused(load.solve(&rig).await, Code::InvalidArgument, &["not finite"]);
}

#[tokio::test]
async fn symmetry_is_judged_by_values_and_follows_them() {
    let rig = Rig::new().await;
    let springs = Case {
        dirichlet: vec![held("xmin", "0", &[0])],
        springs: vec![on("ymin", "210e9 * dot(u, normal) * normal")],
        tractions: vec![on("ymax", "-210e9 * normal")],
        ..Case::new(block(&[4, 4], &[1.0, 1.0]), 2, steel())
    };
    let solver = springs.expect(&rig, "[0, -1 - y]", 1e-8).await.solver;
    assert_eq!((solver.method(), solver.preconditioner()), (Method::Cg, Preconditioner::Multigrid));

    let setup = rig.setup(fixed_box(rough_box(&[6, 6]), 3)).await;
    let k = |skew: f64| {
        let per_cell = Reals::inline([2.0, 0.5 + skew, 0.5, 1.0].repeat(36));
        [("k".to_owned(), Coefficient { shape: vec![2, 2], per_cell, ..Default::default() })].into()
    };
    let request = CreateOperatorRequest {
        coefficients: k(0.0),
        ..CreateOperatorRequest::new(&setup.id, helmholtz("(1 + x) * k", ""))
    };
    let operator = rig.create_operator(request).await.unwrap();
    let solver = default_solver(&rig, &operator).await;
    assert!(operator.symmetric && solver.method() == Method::Cg);
    assert!(!rig.update_operator(&operator.id, k(1e-9)).await.unwrap().symmetric);
    rig.update_operator(&operator.id, k(1.0)).await.unwrap();
    assert!(solve(&rig, SolveStep::new(&solver.id, Load::forcing("1"))).await.1.converged);
    assert_eq!(
        rig.contents()
            .await
            .unwrap()
            .solvers
            .iter()
            .filter(|s| s.method() == Method::Gmres)
            .count(),
        1
    );
}

#[tokio::test]
async fn an_unsymmetric_form_gets_multigrid_and_jacobi_where_that_is_better() {
    let rig = Rig::new().await;
    let transport = |flux: &str| Case {
        dirichlet: vec![held("all", "x + y", &[])],
        forcing: "3",
        ..Case::new(block(&[24, 24], &[1.0, 1.0]), 1, terms("dot([1, 2], grad(u))", flux))
    };
    let gentle = transport("grad(u)").expect(&rig, "x + y", 1e-8).await;
    assert!(gentle.summary.iterations < 20, "{}", gentle.summary.iterations);
    let swift = transport("1e-6 * grad(u) + 0.005 * dot([1, 2], grad(u)) * [1, 2]");
    swift.expect(&rig, "x + y", 1e-7).await;
}

#[tokio::test]
async fn jacobi_alone_is_the_inverse_of_the_diagonal() {
    let rig = Rig::new().await;
    let setup = rig.setup(fixed_box(plain_box(&[4, 4]), 3)).await;
    for diffusion in ["1000 * (1 + x)", "1e60 * (1 + x)"] {
        let operator = rig.operator(&setup, helmholtz(diffusion, "")).await;
        let solver = solver(&rig, &operator, Method::Cg, Preconditioner::Jacobi).await.id;
        let diagonal = rig.diagonal(&operator.id).await.unwrap();
        let ones = rig.values(Task::new(PreconditionStep { solver }).input(&diagonal)).await;
        assert_close(&ones, &vec![1.0; ones.len()], 1e-6, diffusion);
    }
}

#[tokio::test]
async fn a_constraint_on_every_node_does_not_fill_multigrid() {
    let rig = Rig::new().await;
    let n = 81 * 81;
    let mean = Constraints {
        dofs: Indices::inline([0]),
        offsets: Indices::inline([0, n - 1]),
        columns: Indices::inline(Vec::from_iter(1..n)),
        weights: Reals::inline(vec![-1.0; n as usize - 1]),
        ..Default::default()
    };
    let request = CreateSetupRequest {
        constraints: Some(mean),
        ..CreateSetupRequest::new(plain_box(&[80, 80]), 1)
    };
    let setup = rig.setup(request).await;
    let solver = default_solver(&rig, &rig.operator(&setup, helmholtz("1", "")).await).await;
    let step = SolveStep::new(&solver.id, Load::forcing("pi^2 * cos(pi * x)"));
    let (u, summary) = solve(&rig, step).await;
    assert!(summary.converged && solver.preconditioner() == Preconditioner::Jacobi);
    assert_close(&u, &rig.interpolate(&setup, "cos(pi * x)").await, 1e-7, "the solution");
}

#[tokio::test]
async fn a_product_that_dropped_held_values_is_no_load() {
    let rig = Rig::new().await;
    let mesh = rig.create_mesh(block(&[4, 4], &[1.0, 1.0])).await.unwrap();
    for value in ["300", "0"] {
        let dirichlet = vec![held("xmin", value, &[])];
        let setup =
            rig.setup(CreateSetupRequest { dirichlet, ..CreateSetupRequest::new(&mesh, 2) }).await;
        let mass = rig.operator(&setup, helmholtz("", "1")).await;
        let solver =
            default_solver(&rig, &rig.operator(&setup, helmholtz("1e-5", "1")).await).await;
        let keep = async |task: Task| rig.run(task.keep()).await.unwrap().array;
        let product = async |expression| {
            let u = rig.interpolate(&setup, expression).await;
            keep(Task::new(ApplyStep::new(&mass.id)).input(&u)).await
        };
        let is_refused = async |load: &str, homogeneous| {
            let step = SolveStep { solver: solver.id.clone(), homogeneous, ..Default::default() };
            let outcome = rig.run(Task::new(step).input_array(load)).await;
            outcome.is_err_and(|status| status.message().contains("Dirichlet"))
        };
        let dropped = product("300").await;
        let terms =
            [dropped.clone(), product("x").await].map(|array| Term { array, factor: Some(0.5) });
        let sum = keep(Task::new(CombineStep { terms: terms.into(), constant: 0.0 })).await;
        let zeroed =
            ConstrainStep { setup: setup.id.clone(), action: ConstraintAction::Zero.into() };
        let zeroed = keep(Task::new(zeroed).input_array(&dropped)).await;
        let lifted =
            RightHandSideStep { operator: mass.id.clone(), load: Some(Load::forcing("1")) };
        for load in [&dropped, &sum, &zeroed, &keep(Task::new(lifted)).await] {
            assert_eq!(is_refused(load, false).await, value != "0");
            assert!(!is_refused(load, true).await);
        }
        assert!(!is_refused(&product("x").await, false).await);
        rig.overwrite(&dropped, &vec![1.0; setup.vector_length as usize]).await.unwrap();
        assert!(!is_refused(&dropped, false).await);
    }
}
