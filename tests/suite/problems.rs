//! Boundary value problems on meshes that the server numbers.

use crate::support::meshes::wavy;
use crate::support::reference::{Problem, apply_and_diagonal};
use crate::support::solving::{default_solver, solve};
use crate::support::*;

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.into()).collect()
}

fn on(groups: &[&str], value: &str) -> BoundaryTerm {
    BoundaryTerm { on: names(groups), faces: None, value: value.into() }
}

fn fixed(groups: &[&str], value: &str, components: &[u32]) -> Dirichlet {
    Dirichlet { on: names(groups), value: value.into(), components: components.into() }
}

/// A quarter of a ring between radii 1 and 2, as an MFEM file of cubic cells, or in 3D a slice of a
/// pipe. Its boundaries are 1 inside, 2 outside, 3 at y = 0 and 4 at x = 0.
fn ring(dim: usize) -> bytes::Bytes {
    let sides = match dim {
        2 => "4\n1 1 2 0\n2 1 1 3\n3 1 0 1\n4 1 3 2".to_owned(),
        _ => "6\n1 3 0 4 6 2\n2 3 1 3 7 5\n3 3 0 1 5 4\n4 3 2 6 7 3\n5 3 0 2 3 1\n5 3 4 5 7 6"
            .to_owned(),
    };
    let cell = ["1 3 0 1 3 2", "1 5 0 1 3 2 4 5 7 6"][dim - 2];
    let node = |k: usize| {
        let [r, angle, z] = crate::support::reference::digits(k, 4).map(|i| i as f64 / 3.0);
        let (sin, cos) = (angle * std::f64::consts::FRAC_PI_2).sin_cos();
        [(1.0 + r) * cos, (1.0 + r) * sin, z][..dim]
            .iter()
            .map(|x| format!("{x:.17} "))
            .collect::<String>()
            + "\n"
    };
    let nodes: String = (0..4usize.pow(dim as u32)).map(node).collect();
    let space = format!(
        "FiniteElementSpace\nFiniteElementCollection: L2_T4_{dim}D_P3\nVDim: {dim}\nOrdering: 1"
    );
    format!("MFEM mesh v1.0\ndimension\n{dim}\nelements\n1\n{cell}\nboundary\n{sides}\nvertices\n{}\nnodes\n{space}\n{nodes}", 1 << dim).into()
}

/// A problem with a known solution, whose data the expression language derives from it.
struct Manufactured {
    exact: &'static str,
    /// The flux or the stress of `e`, which is `exact`.
    flux: &'static str,
    form: create_operator_request::Form,
    forcing: &'static str,
    components: u32,
}

impl Manufactured {
    async fn error(&self, session: &Session, dim: usize, degree: u32, refinements: u32) -> f64 {
        let with = |text: &str| format!("e = {}; s = {}; {text}", self.exact, self.flux);
        let mesh = session
            .create_mesh(CreateMeshRequest { refinements, ..CreateMeshRequest::new(ring(dim)) })
            .await
            .unwrap();
        let (mut dirichlet, rest) =
            (vec![fixed(&["3"], &with("e"), &[])], if dim == 3 { &["2", "5"][..] } else { &["2"] });
        let across = "dot(s, normal)";
        let mut boundary =
            vec![on(&["1"], &with(&format!("{across} + (2 + y) * e"))), on(rest, &with(across))];
        if self.components > 1 {
            // One component is given on this side. The rest is a pressure and a shear.
            dirichlet.push(fixed(&["4"], &with("e[0]"), &[0]));
            let pressure = format!("p = -dot({across}, normal);");
            boundary.extend([
                on(&["4"], &with(&format!("{pressure} -p * normal"))),
                on(&["4"], &with(&format!("{pressure} {across} + p * normal"))),
            ]);
        } else {
            boundary.push(on(&["4"], &with(across)));
        }
        let setup = session
            .setup(CreateSetupRequest {
                components: self.components,
                dirichlet,
                ..CreateSetupRequest::new(&mesh, degree)
            })
            .await;
        let request = CreateOperatorRequest {
            boundary: vec![on(&["1"], "(2 + y) * u")],
            ..CreateOperatorRequest::new(&setup.id, self.form.clone())
        };
        let solver =
            default_solver(session, &session.create_operator(request).await.unwrap()).await;
        let (u, summary) = solve(
            session,
            SolveStep::new(&solver.id, Load { boundary, ..Load::forcing(&with(self.forcing)) }),
        )
        .await;
        assert!(summary.converged && summary.iterations < 40, "{summary:?}");
        let square = IntegralStep {
            quadrature: gauss(degree as usize + 3),
            ..IntegralStep::new(&setup.id, &[&with("inner(u - e, u - e)")])
        };
        session.values(Task::new(square).input(&u)).await[0].sqrt()
    }

    async fn assert_order(&self, client: &Client, dim: usize, degree: u32, coarse: u32) {
        let session = client.open_session().await.unwrap();
        let order = (self.error(&session, dim, degree, coarse).await
            / self.error(&session, dim, degree, coarse + 1).await)
            .log2();
        assert!(
            (order - f64::from(degree + 1)).abs() < 0.25,
            "{}, {dim}D, degree {degree}: order {order}",
            self.exact
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn manufactured_solutions_converge_at_order_p_plus_one() {
    let rig = Rig::new().await;
    let scalar = |exact| Manufactured {
        exact,
        flux: "(1 + x) * grad(e)",
        form: helmholtz("1 + x", "2").into(),
        forcing: "2 * e - div(s)",
        components: 1,
    };
    let advected = Helmholtz { advection: "[y, -x]".into(), ..helmholtz("1 + x", "") };
    let advected = Manufactured {
        form: advected.into(),
        forcing: "dot([y, -x], grad(e)) - div(s)",
        ..scalar("sin(x) * exp(y / 2)")
    };
    // With these, lambda is 1 and mu is 1; in plane stress lambda is 2/3.
    let solid = |exact, components, plane_stress| Manufactured {
        flux: if plane_stress {
            "2 / 3 * div(e) * I + 2 * sym(grad(e))"
        } else {
            "div(e) * I + 2 * sym(grad(e))"
        },
        form: Elasticity {
            youngs_modulus: "2.5".into(),
            poisson_ratio: "0.25".into(),
            plane_stress,
            ..Default::default()
        }
        .into(),
        forcing: "-div(s)",
        exact,
        components,
    };
    let plane = "[sin(x) * y, cos(x + y)]";
    let cases = [
        (scalar("sin(x) * exp(y / 2)"), 2, 1, 4),
        (scalar("sin(x) * exp(y / 2)"), 2, 4, 2),
        (advected, 2, 3, 3),
        (scalar("sin(x + z) * exp(y / 2)"), 3, 2, 2),
        (solid(plane, 2, false), 2, 2, 3),
        (solid(plane, 2, true), 2, 3, 3),
        (solid("[sin(x) * y, cos(x + z), x * y * z]", 3, false), 3, 2, 2),
    ];
    let orders = cases.iter().map(|(problem, dim, degree, coarse)| {
        problem.assert_order(&rig.client, *dim, *degree, *coarse)
    });
    futures_util::future::join_all(orders).await;
}

#[tokio::test]
async fn a_robin_term_on_listed_faces_has_an_exact_diagonal_and_follows_the_nodes() {
    let rig = Rig::new().await;
    for problem in [Problem::hanging(3, 2, 5), Problem::mapped_box(&[3], 3, 2, &wavy)] {
        let setup = rig.setup(problem.request(Assembly::Colouring)).await;
        let every_face =
            Indices::inline(Vec::from_iter(0..(2 * problem.dim * problem.n_cells()) as u32));
        let h = [("h".into(), Coefficient { parameter: vec![2.0], ..Default::default() })].into();
        let boundary =
            vec![BoundaryTerm { on: vec![], faces: every_face.clone(), value: "h * u".into() }];
        let request = CreateOperatorRequest {
            boundary,
            coefficients: h,
            ..CreateOperatorRequest::new(&setup.id, helmholtz("1", ""))
        };
        let operator = rig.create_operator(request).await.unwrap();
        let cell_nodes = Reals::inline(Vec::from_iter(problem.cell_nodes.iter().map(|x| 2.0 * x)));
        let geometry_degree = problem.geometry_degree as u32;
        rig.update_setup(UpdateSetupRequest {
            setup: setup.id.clone(),
            cell_nodes,
            geometry_degree,
            ..Default::default()
        })
        .await
        .unwrap();
        rig.update_operator(
            &operator.id,
            [("h".into(), Coefficient { parameter: vec![3.0], ..Default::default() })].into(),
        )
        .await
        .unwrap();

        let (ones, diagonal) =
            apply_and_diagonal(&rig, &operator, &vec![1.0; problem.length()]).await;
        let area = rig
            .values(Task::new(IntegralStep {
                faces: every_face,
                ..IntegralStep::new(&setup.id, &["1"])
            }))
            .await;
        assert_close(&area, &[if problem.dim == 1 { 6.0 } else { 48.0 }], 1e-13, "the area");
        assert_close(
            &[ones.iter().sum::<f64>() - problem.rows.len() as f64],
            &[3.0 * area[0]],
            1e-12,
            "the energy of ones",
        );
        for (entry, &value) in diagonal.iter().enumerate().take(problem.nodes_per_cell()) {
            let unit = Vec::from_iter((0..problem.length()).map(|i| f64::from(i == entry)));
            assert_close(&[value], &[rig.times(&operator, &unit).await[entry]], 1e-12, entry);
        }
    }
}

#[tokio::test]
async fn a_bar_of_two_materials_gives_its_reactions_integrals_and_point_values() {
    let rig = Rig::new().await;
    let vertices = Reals::inline([0.0, 0.0, 1.0, 0.0, 3.0, 0.0, 0.0, 1.0, 1.0, 1.0, 3.0, 1.0]);
    let two = VertexMesh {
        dim: 2,
        vertices,
        cells: Indices::inline([0, 1, 3, 4, 1, 2, 4, 5]),
        regions: Indices::inline([4, 9]),
        ..Default::default()
    };
    let mesh = rig
        .create_mesh(CreateMeshRequest {
            refinements: 1,
            refine_regions: names(&["4"]),
            ..CreateMeshRequest::new(two)
        })
        .await
        .unwrap();
    assert_eq!(
        Vec::from_iter(mesh.regions.iter().map(|region| (region.number(), region.size))),
        [(4, 16), (9, 4)]
    );
    let exact = "if(x < 1, 2 * x, 1.5 + x / 2)";
    let setup = rig
        .setup(CreateSetupRequest {
            dirichlet: vec![fixed(&["all"], exact, &[])],
            ..CreateSetupRequest::new(&mesh, 2)
        })
        .await;
    let value = |region, value| RegionValue { on: names(&[region]), values: vec![value] };
    let k = [(
        "k".into(),
        Coefficient { per_region: vec![value("all", 4.0), value("4", 1.0)], ..Default::default() },
    )]
    .into();
    let operator = rig
        .create_operator(CreateOperatorRequest {
            coefficients: k,
            ..CreateOperatorRequest::new(&setup.id, helmholtz("k", ""))
        })
        .await
        .unwrap();
    let (u, _) = solve(
        &rig,
        SolveStep { solver: default_solver(&rig, &operator).await.id, ..Default::default() },
    )
    .await;
    assert!(setup.n_hanging > 0);

    let probe = |points: &[f64]| {
        Task::new(ProbeStep { setup: setup.id.clone(), points: points.into() }).input(&u)
    };
    assert_close(
        &rig.values(probe(&[0.3, 0.7, 1.0, 0.1, 3.0, 1.0])).await,
        &[0.6, 2.0, 3.0],
        1e-9,
        "point values",
    );
    assert_refused(
        rig.run(probe(&[1.0, 0.5, 3.1, 0.5])).await,
        Code::InvalidArgument,
        &["point 1", "outside"],
    );
    let in_region =
        IntegralStep { regions: names(&["9"]), ..IntegralStep::new(&setup.id, &["1", "u"]) };
    assert_close(
        &rig.values(Task::new(in_region).input(&u)).await,
        &[2.0, 5.0],
        1e-9,
        "over a region",
    );
    let outflow = IntegralStep {
        on: names(&["all"]),
        ..IntegralStep::new(&setup.id, &["dot(position, normal)"])
    };
    assert_close(&rig.values(Task::new(outflow)).await, &[6.0], 1e-13, "over the boundary");
    let unknown =
        IntegralStep { regions: names(&["steel"]), ..IntegralStep::new(&setup.id, &["1"]) };
    assert_refused(rig.run(Task::new(unknown)).await, Code::InvalidArgument, &["steel", "4", "9"]);
}

#[tokio::test]
async fn supports_carry_the_load_and_a_free_body_only_stretches() {
    let rig = Rig::new().await;
    let beam = BoxMesh { upper: vec![2.0, 1.0, 1.0], ..rough_box(&[4, 2, 2]) };
    let mesh = rig
        .create_mesh(CreateMeshRequest {
            refine_cells: Indices::inline([0, 5]),
            ..CreateMeshRequest::new(beam)
        })
        .await
        .unwrap();
    let solid = Elasticity {
        youngs_modulus: "100".into(),
        poisson_ratio: "0.25".into(),
        ..Default::default()
    };
    let solve_with = async |dirichlet, load: Load| {
        let setup = rig
            .setup(CreateSetupRequest {
                components: 3,
                dirichlet,
                ..CreateSetupRequest::new(&mesh, 2)
            })
            .await;
        let operator = rig.operator(&setup, solid.clone()).await;
        let solver = default_solver(&rig, &operator).await;
        (
            solve(&rig, SolveStep::new(&solver.id, load)).await.0,
            setup,
            operator.id,
            solver.null_dimension,
        )
    };
    let load = Load { boundary: vec![on(&["xmax"], "[5, 0, 0]")], ..Load::forcing("[0, 0, -3]") };
    let (u, _, operator, _) = solve_with(
        vec![fixed(&["xmin"], "", &[0, 1]), fixed(&["zmin"], "0.1", &[2])],
        load.clone(),
    )
    .await;
    let reactions =
        rig.values(Task::new(ReactionsStep { operator, load: Some(load) }).input(&u)).await;
    assert_close(&reactions, &[-5.0, 0.0, 0.0, 0.0, 0.0, 6.0], 1e-8, "reactions");

    let pulled = Load { boundary: vec![on(&["xmin", "xmax"], "5 * normal")], ..Default::default() };
    let (u, setup, _, null_dimension) = solve_with(Vec::new(), pulled).await;
    assert_eq!(null_dimension, 6);
    assert_close(
        &u,
        &rig.interpolate(&setup, "0.05 * [x - 1, (0.5 - y) / 4, (0.5 - z) / 4]").await,
        1e-8,
        "uniaxial stress",
    );
}

#[tokio::test]
async fn a_mesh_too_large_or_a_condition_that_is_wrong_is_refused() {
    let rig = Rig::new().await;
    let mesh = rig.create_mesh(CreateMeshRequest::new(rough_box(&[2, 2]))).await.unwrap();
    for huge in [
        CreateMeshRequest { refinements: 40, ..CreateMeshRequest::new(ring(3)) },
        CreateMeshRequest::new(rough_box(&[100_000; 3])),
    ] {
        assert_refused(rig.create_mesh(huge).await, Code::ResourceExhausted, &["allowed"]);
    }
    let cases = [
        (fixed(&["top"], "", &[]), "xmin"),
        (fixed(&["all"], "1 / x", &[]), "value is inf at [0.0,"),
        (fixed(&["all"], "", &[1]), "components has 1"),
    ];
    for (condition, message) in cases {
        let request =
            CreateSetupRequest { dirichlet: vec![condition], ..CreateSetupRequest::new(&mesh, 2) };
        assert_refused(
            rig.create_setup(request).await,
            Code::InvalidArgument,
            &["dirichlet[0]", message],
        );
    }
    let setup = rig.setup(CreateSetupRequest::new(&mesh, 2)).await;
    let request = CreateOperatorRequest {
        boundary: vec![on(&["all"], "div(normal) * u")],
        ..CreateOperatorRequest::new(&setup.id, helmholtz("1", ""))
    };
    assert_refused(
        rig.create_operator(request).await,
        Code::InvalidArgument,
        &["boundary[0]", "cannot be differentiated"],
    );
}
