//! Bodies that their supports leave free: each gets the solution without its motions, or a refusal.

use create_operator_request::Form;

use crate::support::plates::*;
use crate::support::*;

const LAPLACE: &str = "dot(grad(u), grad(u)) / 2";
const NEO_HOOKEAN: &str = "F = I + grad(u); v = log(det(F)); (inner(F, F) - 2) / 2 - v";

fn square(components: u32, form: impl Into<Form>) -> Case {
    Case::new(block(&[5, 5], &[1.0, 1.0]), components, form)
}

async fn assert_unbalanced(case: Case, rig: &Rig, words: &[&str]) {
    let words = [&["out of balance"], words].concat();
    assert_refused(case.solve(rig).await, Code::InvalidArgument, &words);
}

#[tokio::test]
async fn each_body_has_its_own_motions_wherever_it_lies() {
    let rig = Rig::new().await;
    let origins = [[0.0, 0.0], [4.0, 0.0], [4e6, 5e6]];
    let from_centre = "[x - 4 * floor(x / 4) - 0.5, y - 4 * floor(y / 4) - 0.5]";
    for (n, preconditioner) in [
        (2, Preconditioner::Multigrid),
        (2, Preconditioner::Jacobi),
        (40, Preconditioner::Multigrid),
    ] {
        let pressed = Case {
            tractions: vec![on("all", "-210e9 * normal")],
            preconditioner,
            ..Case::new(squares(&origins, n), 2, steel())
        };
        let solved = pressed.expect(&rig, &format!("-{from_centre}"), 1e-6).await;
        assert_eq!((solved.solver.null_dimension, solved.summary.null_dimension), (9, 9));
        assert!(n == 2 || solved.summary.iterations < 60, "{}", solved.summary.iterations);
    }
}

#[tokio::test]
async fn thousands_of_bodies_are_solved_side_by_side() {
    let rig = Rig::new().await;
    let origins = Vec::from_iter((0..3000).map(|k| [f64::from(2 * k), 0.0]));
    let case = Case {
        tractions: vec![on("all", "normal[1]")],
        ..Case::new(squares(&origins, 1), 1, helmholtz("1", ""))
    };
    assert_eq!(case.expect(&rig, "y - 0.5", 1e-8).await.summary.null_dimension, 3000);
}

#[tokio::test]
async fn a_load_on_a_loose_body_is_refused_by_name() {
    let rig = Rig::new().await;
    let pair = Case::new(squares(&[[0.0, 0.0], [2.0, 0.0]], 2), 1, helmholtz("1", "x < 1.5"));
    let heated = Case { forcing: "x < 1.5", ..pair.clone() };
    assert_eq!(heated.expect(&rig, "x < 1.5", 1e-9).await.summary.null_dimension, 1);
    assert_unbalanced(Case { forcing: "1", ..pair.clone() }, &rig, &["cell 4", "one of 2"]).await;
    // The sum over both is zero.
    let opposed = Case { forcing: "if(x < 1.5, 1, -1)", form: helmholtz("1", "").into(), ..pair };
    assert_unbalanced(opposed, &rig, &["cell 0"]).await;
}

#[tokio::test]
async fn no_larger_force_hides_a_real_load() {
    let rig = Rig::new().await;
    let rollers = vec![held("xmin", "0", &[0]), held("xmax", "1e-3", &[0])];
    let stretched = Case { dirichlet: rollers, ..square(2, steel()) };
    stretched.expect(&rig, "[1e-3 * x, 0]", 1e-8).await;
    assert_unbalanced(Case { forcing: "[0, -1]", ..stretched }, &rig, &["moving along y"]).await;

    let pulled = |top| Case {
        tractions: vec![on("ymin", "[0, -2.1e8]"), on("ymax", top)],
        ..square(2, steel())
    };
    pulled("[0, 2.1e8]").expect(&rig, "[0, 1e-3 * (y - 0.5)]", 1e-8).await;
    let weighed = Case { forcing: "[0, -100]", ..pulled("[0, 2.1e8]") };
    assert_unbalanced(weighed, &rig, &["moving along y"]).await;
    assert_unbalanced(pulled("[0, 2.1002e8]"), &rig, &["moving along y"]).await;
    assert_unbalanced(pulled("[0, 2.1e8 + 1e6 * (x - 0.5)]"), &rig, &["turning"]).await;
    let warmed = Case { forcing: "cos(pi * x) + 1e-4", ..square(1, helmholtz("1", "")) };
    assert_unbalanced(warmed, &rig, &["constant"]).await;
}

#[tokio::test]
async fn a_prestress_hides_no_weight() {
    let rig = Rig::new().await;
    let solver = square(2, steel()).solve(&rig).await.unwrap().solver.id;
    let load = Load { terms: Some(terms("[0, -1e4]", "1e9 * I")), ..Default::default() };
    let outcome = rig.run(Task::new(SolveStep::new(&solver, load))).await;
    assert_refused(outcome, Code::InvalidArgument, &["moving along y"]);
}

#[tokio::test]
async fn an_imbalance_from_quadrature_is_taken_out_and_told() {
    let rig = Rig::new().await;
    let case = Case {
        degree: 1,
        forcing: "7 * x^6 - 1",
        ..Case::new(block(&[2], &[1.0]), 1, helmholtz("1", ""))
    };
    let summary = case.solve(&rig).await.unwrap().summary;
    assert!(summary.converged && (2e-5..1e-3).contains(&summary.imbalance), "{summary:?}");
}

#[tokio::test]
async fn an_unsymmetric_operator_has_free_constants_too() {
    let rig = Rig::new().await;
    let drift = Helmholtz { advection: "[1, 0]".into(), ..helmholtz("1", "") };
    let fluxes = vec![on("all", "normal[0]")];
    let case = Case { forcing: "1", tractions: fluxes, ..square(1, drift) };
    assert_eq!(case.expect(&rig, "x - 0.5", 1e-8).await.summary.null_dimension, 1);
    assert_unbalanced(Case { forcing: "2", ..case }, &rig, &["constant"]).await;
    // It does no work on a constant, and yet resists it.
    let turning = Case { forcing: "[2, -1]", ..square(2, terms("[u[1], -u[0]]", "grad(u)")) };
    assert_eq!(turning.expect(&rig, "[1, 2]", 1e-8).await.summary.null_dimension, 0);
}

#[tokio::test]
async fn a_load_on_a_hinge_is_not_called_converged() {
    let rig = Rig::new().await;
    let hinged = VertexMesh {
        dim: 2,
        vertices: Reals::inline([0., 0., 1., 0., 0., 1., 1., 1., 2.1, 1., 1., 2.2, 2., 2.]),
        cells: Indices::inline([0, 1, 2, 3, 3, 4, 5, 6]),
        regions: None,
        ..Default::default()
    };
    for preconditioner in [Preconditioner::Multigrid, Preconditioner::Jacobi] {
        let case = Case {
            springs: vec![on("all", "if(y < 0.5, 1e11, 0) * u")],
            forcing: "[0, -1]",
            preconditioner,
            ..Case::new(CreateMeshRequest::new(hinged.clone()), 2, steel())
        };
        assert!(!case.solve(&rig).await.unwrap().summary.converged);
    }
}

#[tokio::test]
async fn newton_finds_free_motions_too() {
    let rig = Rig::new().await;
    let quartic = "dot(grad(u), grad(u))^2 / 4";
    for form in [
        Form::Energy(LAPLACE.into()),
        Form::Energy(quartic.into()),
        Form::Residual(terms("", "grad(u)")),
    ] {
        let case = Case { tractions: vec![on("all", "normal[0]")], ..square(1, form) };
        assert_eq!(case.expect(&rig, "x - 0.5", 1e-7).await.summary.null_dimension, 1);
        assert_unbalanced(Case { forcing: "0.01", ..case }, &rig, &["constant"]).await;
    }
    let own_source = square(1, Form::Energy(format!("{LAPLACE} - u")));
    assert_unbalanced(own_source, &rig, &["constant"]).await;

    // With no lateral contraction, a stretch s takes the traction s - 1 / s.
    let rubber = square(2, Form::Energy(NEO_HOOKEAN.into()));
    for (traction, strain) in [("1.5", "1"), ("-0.45", "-0.2")] {
        let tractions = vec![on("all", &format!("[{traction} * normal[0], 0]"))];
        let exact = format!("[{strain} * (x - 0.5), 0]");
        Case { tractions, ..rubber.clone() }.expect(&rig, &exact, 1e-7).await;
    }
    let rollers = vec![held("xmin", "0", &[0]), held("xmax", "0.5", &[0])];
    let hung = Case { dirichlet: rollers, forcing: "[0, -1e-4]", ..rubber };
    assert_unbalanced(hung, &rig, &["moving along y"]).await;
}

#[tokio::test]
async fn newton_lets_go_of_a_motion_that_is_free_only_at_the_start() {
    let rig = Rig::new().await;
    let radiating = Case { forcing: "16", ..square(1, Form::Residual(terms("u^4", "grad(u)"))) };
    assert_eq!(radiating.expect(&rig, "2", 1e-8).await.summary.null_dimension, 0);
    let falling = square(1, Form::Energy(format!("{LAPLACE} + max(-u - 3, 0)^2 / 2")));
    Case { forcing: "-1", ..falling }.expect(&rig, "-4", 1e-8).await;
}
