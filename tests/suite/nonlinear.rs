//! Energies, residuals and Newton's method.

use create_operator_request::Form;

use crate::support::solving::*;
use crate::support::*;

const NEO_HOOKEAN: &str =
    "F = I + grad(u); v = log(det(F)); (inner(F, F) - tr(I)) / 2 - v + 2 * v^2";

fn state(values: &[f64]) -> std::collections::BTreeMap<String, Coefficient> {
    [("u".into(), Coefficient::field(Reals::inline(values)))].into()
}

async fn energy(rig: &Rig, operator: &OperatorInfo, u: &[f64]) -> f64 {
    rig.values(Task::new(EnergyStep { operator: operator.id.clone() }).input(u)).await[0]
}

async fn residual(rig: &Rig, operator: &OperatorInfo, u: &[f64]) -> Vec<f64> {
    rig.values(Task::new(ResidualStep { operator: operator.id.clone() }).input(u)).await
}

/// Compares the gradient, if there is an energy, and the derivative at `u` with central differences,
/// and some entries of the diagonal with the derivative's columns.
pub async fn check_derivatives(
    rig: &Rig,
    operator: &OperatorInfo,
    u: &[f64],
    has_energy: bool,
    what: &str,
) {
    let (v, h) = (noise(u.len(), 5), 1e-7);
    let [ahead, behind] =
        [h, -h].map(|h| u.iter().zip(&v).map(|(u, v)| u + h * v).collect::<Vec<_>>());
    if has_energy {
        let slope = (energy(rig, operator, &ahead).await - energy(rig, operator, &behind).await)
            / (2.0 * h);
        assert_close(&[dot(&residual(rig, operator, u).await, &v)], &[slope], 1e-6, what);
    }
    rig.update_operator(&operator.id, state(u)).await.unwrap();
    let ends = residual(rig, operator, &ahead)
        .await
        .into_iter()
        .zip(residual(rig, operator, &behind).await);
    let differences: Vec<_> = ends.map(|(ahead, behind)| (ahead - behind) / (2.0 * h)).collect();
    assert_close(&rig.times(operator, &v).await, &differences, 1e-7, what);
    let diagonal = rig.diagonal(&operator.id).await.unwrap();
    for entry in [0, u.len() / 2, u.len() - 2] {
        let unit: Vec<_> = (0..u.len()).map(|k| f64::from(k == entry)).collect();
        assert_close(&[diagonal[entry]], &[rig.times(operator, &unit).await[entry]], 1e-11, what);
    }
}

async fn on_box(
    rig: &Rig,
    cells: &[u32],
    degree: u32,
    components: u32,
    dirichlet: &[(&str, &str)],
) -> SetupInfo {
    let mesh = rig.create_mesh(CreateMeshRequest::new(plain_box(cells))).await.unwrap();
    let condition = |&(on, value): &(&str, &str)| Dirichlet {
        on: vec![on.into()],
        value: value.into(),
        ..Default::default()
    };
    let dirichlet = dirichlet.iter().map(condition).collect();
    rig.setup(CreateSetupRequest {
        components,
        dirichlet,
        ..CreateSetupRequest::new(&mesh, degree)
    })
    .await
}

fn on_side(group: &str, value: &str) -> Vec<BoundaryTerm> {
    vec![BoundaryTerm { on: vec![group.into()], value: value.into(), faces: None }]
}

#[tokio::test]
async fn derivatives_match_differences_on_curved_cells_and_faces() {
    let rig = Rig::new().await;
    let conduction = Form::Residual(terms("sin(u) * x", "(1 + u^2) * grad(u)"));
    for (cells, geometry_degree, components, form, on_faces) in [
        (&[2, 2, 2][..], 1, 3, Form::Energy(NEO_HOOKEAN.into()), "dot(u, normal)^4"),
        (&[3, 2], 3, 2, Form::Energy(NEO_HOOKEAN.into()), "-u[0]"),
        (&[2, 3], 2, 1, conduction.clone(), "u^4"),
        (&[4], 1, 1, conduction, "exp(u)"),
    ] {
        let mesh = rig
            .create_mesh(CreateMeshRequest::new(bent_box(cells, geometry_degree)))
            .await
            .unwrap();
        let setup =
            rig.setup(CreateSetupRequest { components, ..CreateSetupRequest::new(&mesh, 2) }).await;
        let has_energy = matches!(form, Form::Energy(_));
        let request = CreateOperatorRequest {
            boundary: on_side("xmax", on_faces),
            ..CreateOperatorRequest::new(&setup.id, form)
        };
        let operator = rig.create_operator(request).await.unwrap();
        assert_eq!(operator.symmetric, has_energy);
        let u: Vec<_> = noise(setup.vector_length as usize, 1).iter().map(|u| 0.01 * u).collect();
        check_derivatives(&rig, &operator, &u, has_energy, &format!("{cells:?}")).await;
    }
}

#[tokio::test]
async fn an_operator_follows_its_resident_state_and_its_coefficients() {
    let rig = Rig::new().await;
    let setup = rig.setup(CreateSetupRequest::new(plain_box(&[2, 2]), 2)).await;
    let ones = vec![1.0; setup.vector_length as usize];
    let (u, c) = (rig.upload(&ones).await.unwrap(), rig.upload(&[1.0; 4]).await.unwrap());
    let per_cell = Coefficient { per_cell: Reals::resident(&c), ..Default::default() };
    let request = CreateOperatorRequest {
        coefficients: [
            ("u".into(), Coefficient::field(Reals::resident(&u))),
            ("c".into(), per_cell),
        ]
        .into(),
        ..CreateOperatorRequest::new(&setup.id, Form::Energy("c * u^4".into()))
    };
    let operator = rig.create_operator(request).await.unwrap();
    let measured = async || {
        [energy(&rig, &operator, &ones).await, dot(&rig.times(&operator, &ones).await, &ones)]
    };
    assert_close(&measured().await, &[1.0, 12.0], 1e-13, "at first");
    rig.overwrite(&u, &vec![2.0; ones.len()]).await.unwrap();
    rig.overwrite(&c, &[3.0; 4]).await.unwrap();
    assert_close(&measured().await, &[3.0, 144.0], 1e-13, "after the writes");
    let wider = rig.interpolate(&setup, "[2 * x, y]").await;
    let update = UpdateSetupRequest {
        setup: setup.id.clone(),
        positions: Reals::inline(wider),
        ..Default::default()
    };
    rig.update_setup(update).await.unwrap();
    assert_close(&measured().await, &[6.0, 288.0], 1e-13, "after the move");
}

#[tokio::test]
async fn a_conductivity_that_depends_on_u_gives_the_kirchhoff_solution() {
    let rig = Rig::new().await;
    // u + u^2 / 2 is linear in x.
    let setup = on_box(&rig, &[6, 5], 6, 1, &[("xmin", "0"), ("xmax", "2")]).await;
    let operator = rig.operator(&setup, Form::Residual(terms("", "(1 + u) * grad(u)"))).await;
    let solver = default_solver(&rig, &operator).await;
    assert_eq!(
        (solver.method(), solver.preconditioner()),
        (Method::Gmres, Preconditioner::Multigrid)
    );
    let (u, summary) = solve(&rig, SolveStep::new(&solver.id, Load::default())).await;
    assert!(summary.converged && summary.iterations <= 8, "{summary:?}");
    assert_close(&u, &rig.interpolate(&setup, "sqrt(1 + 8 * x) - 1").await, 1e-5, "u");
    let fluxes =
        rig.values(Task::new(ReactionsStep { operator: operator.id, load: None }).input(&u)).await;
    assert_close(&fluxes, &[-4.0, 4.0], 1e-8, "the fluxes");

    let again = SolveStep {
        start: rig.upload(&u).await.unwrap(),
        ..SolveStep::new(&solver.id, Load::default())
    };
    let summary = solve(&rig, again).await.1;
    assert!(summary.converged && summary.iterations == 0, "{summary:?}");
}

#[tokio::test]
async fn radiation_from_a_side_works_with_multigrid() {
    let rig = Rig::new().await;
    // u = 2 - x carries a flux of 1, which is u^4 at x = 1.
    let setup = on_box(&rig, &[3, 2, 2], 3, 1, &[("xmin", "2")]).await;
    let request = CreateOperatorRequest {
        boundary: on_side("xmax", "u^4"),
        ..CreateOperatorRequest::new(&setup.id, Form::Residual(terms("", "grad(u)")))
    };
    let operator = rig.create_operator(request).await.unwrap();
    let (u, summary) = solve_once(&rig, &operator, "0").await;
    assert!(summary.fine_applies < 400, "{summary:?}");
    assert!(rig.contents().await.unwrap().solvers[0].level_sizes.len() > 1);
    assert_close(&u, &rig.interpolate(&setup, "2 - x").await, 1e-7, "u");
}

#[tokio::test]
async fn a_neo_hookean_block_takes_a_stretch_that_would_invert_its_outer_cells() {
    let rig = Rig::new().await;
    let squeeze = "[-0.6 * x, 0.3 * y + 0.2 * x, 0.1 * z]";
    let setup = on_box(&rig, &[4, 3, 3], 2, 3, &[("all", squeeze)]).await;
    let operator = rig.operator(&setup, Form::Energy(NEO_HOOKEAN.into())).await;
    let (u, _) = solve_once(&rig, &operator, "0").await;
    assert_close(&u, &rig.interpolate(&setup, squeeze).await, 1e-6, "a uniform strain");
}

#[tokio::test]
async fn a_soft_beam_bends_far_and_its_support_carries_the_load() {
    let rig = Rig::new().await;
    let shape = BoxMesh { upper: vec![8.0, 1.0], ..plain_box(&[16, 2]) };
    let mesh = rig.create_mesh(CreateMeshRequest::new(shape)).await.unwrap();
    let dirichlet = vec![Dirichlet { on: vec!["xmin".into()], ..Default::default() }];
    let setup = rig
        .setup(CreateSetupRequest { components: 2, dirichlet, ..CreateSetupRequest::new(&mesh, 2) })
        .await;
    let operator = rig.operator(&setup, Form::Energy(NEO_HOOKEAN.into())).await;
    let (solver, load) = (default_solver(&rig, &operator).await, Load::forcing("[0, -0.005]"));
    let (u, summary) = solve(&rig, SolveStep::new(&solver.id, load.clone())).await;
    assert!(summary.converged && summary.iterations < 30, "{summary:?}");
    let tip = rig
        .values(Task::new(ProbeStep { setup: setup.id, points: vec![8.0, 0.5] }).input(&u))
        .await;
    assert!(tip[0] < -1.0 && (-8.0..-4.0).contains(&tip[1]), "{tip:?}");
    let force = rig
        .values(Task::new(ReactionsStep { operator: operator.id, load: Some(load) }).input(&u))
        .await;
    assert_close(&force, &[0.0, 0.04], 1e-7, "the reaction");
}

#[tokio::test]
async fn a_problem_with_no_solution_says_so() {
    let rig = Rig::new().await;
    // Bratu's problem has none above 6.81.
    let setup = on_box(&rig, &[4, 4], 2, 1, &[("all", "0")]).await;
    for (lambda, solvable) in [(6, true), (10, false)] {
        let form = Form::Residual(terms(&format!("-{lambda} * exp(u)"), "grad(u)"));
        let solver = default_solver(&rig, &rig.operator(&setup, form).await).await;
        let summary = solve(&rig, SolveStep::new(&solver.id, Load::default())).await.1;
        assert_eq!(
            (summary.converged, summary.residual < 1e-6),
            (solvable, solvable),
            "{summary:?}"
        );
    }
}

#[tokio::test]
async fn misuse_is_named() {
    let rig = Rig::new().await;
    let setup = on_box(&rig, &[2, 2], 1, 1, &[]).await;
    let create = async |form: Form, coefficients| {
        rig.create_operator(CreateOperatorRequest {
            coefficients,
            ..CreateOperatorRequest::new(&setup.id, form)
        })
        .await
    };
    let (square, invalid) = (|| Form::Energy("u^2".into()), Code::InvalidArgument);
    assert_refused(
        create(Form::Energy("grad(u)".into()), [].into()).await,
        invalid,
        &["energy", "scalar"],
    );
    assert_refused(
        create(Form::Energy("u".into()), [].into()).await,
        invalid,
        &["derivative is zero"],
    );
    assert_refused(create(square(), state(&[1.0; 5])).await, invalid, &["\"u\"", "9"]);
    assert_refused(
        create(helmholtz("1", "").into(), state(&[1.0; 9])).await,
        invalid,
        &["name u is taken"],
    );
    for (form, complaint) in
        [(helmholtz("1", "").into(), "linear"), (Form::Residual(terms("u^2", "")), "no energy")]
    {
        let step = EnergyStep { operator: create(form, [].into()).await.unwrap().id };
        assert_refused(rig.run(Task::new(step).input(&[0.0; 9])).await, invalid, &[complaint]);
    }
    let logarithm = create(Form::Energy("u - log(u)".into()), [].into()).await.unwrap();
    let step = SolveStep::new(&default_solver(&rig, &logarithm).await.id, Load::default());
    assert_refused(rig.run(Task::new(step.clone())).await, invalid, &["not finite at the start"]);
    let (u, summary) =
        solve(&rig, SolveStep { start: rig.upload(&[5.0; 9]).await.unwrap(), ..step }).await;
    assert!(summary.converged);
    assert_close(&u, &[1.0; 9], 1e-8, "from a start of its own");
}

#[tokio::test]
async fn energies_that_are_awkward_at_zero_start_there() {
    let rig = Rig::new().await;
    let setup = on_box(&rig, &[8], 3, 1, &[("xmin", "0")]).await;
    // With a unit load at the free end, both have u = x.
    let load = Load { boundary: on_side("xmax", "1"), ..Default::default() };
    for density in ["norm(grad(u))^2 / 2", "norm(grad(u))^4 / 4"] {
        let solver =
            default_solver(&rig, &rig.operator(&setup, Form::Energy(density.into())).await).await;
        let (u, summary) = solve(&rig, SolveStep::new(&solver.id, load.clone())).await;
        assert!(summary.converged, "{density}: {summary:?}");
        assert_close(&u, &rig.interpolate(&setup, "x").await, 1e-8, density);
    }
}

#[tokio::test]
async fn the_residual_takes_no_scale_from_a_far_state() {
    let rig = Rig::new().await;
    // log u has a second derivative of -1, and the form is huge at zero.
    let setup = on_box(&rig, &[8], 4, 1, &[("all", "1")]).await;
    let operator = rig.operator(&setup, Form::Residual(terms("", "grad(u) / (u + 1e-12)"))).await;
    let (solver, start) =
        (default_solver(&rig, &operator).await, rig.upload(&[1.0; 33]).await.unwrap());
    let (u, summary) = solve(
        &rig,
        SolveStep { start: start.clone(), ..SolveStep::new(&solver.id, Load::forcing("1")) },
    )
    .await;
    assert!(summary.converged, "{summary:?}");
    assert_close(&u, &rig.interpolate(&setup, "exp(x * (1 - x) / 2)").await, 1e-7, "u");

    let setup = on_box(&rig, &[8], 4, 1, &[("all", "0")]).await;
    let operator = rig.operator(&setup, Form::Energy("norm(grad(u))^2 + cosh(u)".into())).await;
    let step = SolveStep::new(&default_solver(&rig, &operator).await.id, Load::default());
    let (u, summary) = solve(&rig, SolveStep { start, ..step }).await;
    assert!(
        summary.converged && u.iter().all(|u| u.abs() < 1e-10),
        "the solution is zero: {summary:?}"
    );
}
