//! Data at the quadrature points: positions, fields, integrals and loads.

use crate::conditions::gmsh::{Block, refined, ring};
use crate::support::meshes::wavy;
use crate::support::reference::Problem;
use crate::support::*;

#[tokio::test]
async fn an_expression_on_the_device_matches_the_positions() {
    let rig = Rig::new().await;
    for (counts, sum) in [(&[4, 3][..], "x + y"), (&[3, 2, 2], "x + y + z")] {
        for (assembly, geometry_degree) in [
            (Assembly::Atomics, 1),
            (Assembly::Colouring, 1),
            (Assembly::Atomics, 3),
            (Assembly::Colouring, 3),
        ] {
            let (problem, dim) =
                (Problem::mapped_box(counts, 3, geometry_degree, &wavy), counts.len());
            let setup = rig.setup(problem.request(assembly)).await;
            let resident = rig
                .run(Task::new(EvaluateStep::new(&setup.id, &[sum])).keep())
                .await
                .unwrap()
                .array;
            let on_device = rig.download::<f64>(&resident).await.unwrap();
            let downloaded =
                rig.values(Task::new(EvaluateStep::new(&setup.id, &["position", "JxW"]))).await;
            let points: Vec<_> =
                (0..problem.n_cells()).flat_map(|cell| problem.points(cell)).collect();

            let what = (counts, assembly, geometry_degree);
            let sums: Vec<_> =
                downloaded.chunks(dim + 1).map(|point| point[..dim].iter().sum()).collect();
            assert_close(&on_device, &sums, 1e-12, what);
            assert_close(
                &on_device,
                &Vec::from_iter(points.iter().map(|point| point.position.iter().sum())),
                1e-12,
                what,
            );
            let measures: Vec<_> = downloaded.chunks(dim + 1).map(|point| point[dim]).collect();
            assert_close(
                &measures,
                &Vec::from_iter(points.iter().map(|point| point.measure)),
                1e-12,
                what,
            );
        }
    }
}

#[tokio::test]
async fn evaluate_gives_physical_gradients_and_integrate_is_its_transpose() {
    let rig = Rig::new().await;
    for (counts, geometry_degree, interleaved) in
        [(&[3][..], 2, false), (&[3, 2], 3, true), (&[2, 1, 2], 1, false), (&[2, 1, 2], 4, true)]
    {
        let problem = Problem {
            components: 2,
            interleaved,
            ..Problem::mapped_box(counts, 3, geometry_degree, &wavy)
        };
        let (setup, x, dim) = (
            rig.setup(problem.request(Assembly::Colouring)).await,
            noise(problem.length(), 1),
            counts.len(),
        );
        let mut expected = Vec::new();
        for (cell, point) in (0..problem.n_cells())
            .flat_map(|cell| problem.points(cell).into_iter().map(move |point| (cell, point)))
        {
            let slot = |c, slot: usize| {
                point
                    .shapes
                    .iter()
                    .zip(problem.dofs(cell))
                    .map(|(shape, &node)| shape[slot] * x[problem.entry(node, c)])
                    .sum::<f64>()
            };
            expected.extend(
                [slot(0, 0), slot(1, 0)]
                    .into_iter()
                    .chain((0..2 * dim).map(|k| slot(k / dim, 1 + k % dim))),
            );
        }
        let found =
            rig.values(Task::new(EvaluateStep::new(&setup.id, &["u", "grad(u)"])).input(&x)).await;
        assert_close(&found, &expected, 1e-12, counts);

        let given = noise(found.len(), 2);
        let part = |shape: Vec<u32>, range: std::ops::Range<usize>| {
            let values: Vec<_> = given
                .chunks(2 + 2 * dim)
                .flat_map(|point| &point[range.clone()])
                .copied()
                .collect();
            Coefficient { shape, per_point: Reals::inline(values), ..Default::default() }
        };
        let coefficients = [
            ("a".into(), part(vec![2], 0..2)),
            ("b".into(), part(vec![2, dim as u32], 2..2 + 2 * dim)),
        ]
        .into();
        let step = IntegrateStep {
            setup: setup.id,
            terms: Some(terms("a / JxW", "b / JxW")),
            coefficients,
            quadrature: None,
        };
        assert_close(
            &[dot(&rig.values(Task::new(step)).await, &x)],
            &[dot(&given, &found)],
            1e-12,
            counts,
        );
    }
}

#[tokio::test]
async fn integrals_give_norms_and_errors_under_any_rule() {
    let rig = Rig::new().await;
    let setup = rig
        .setup(CreateSetupRequest::new(BoxMesh { distortion: 0.0, ..rough_box(&[3, 2, 2]) }, 2))
        .await;
    let u = rig.interpolate(&setup, "x * y^2").await;
    let expressions =
        ["u^2", "dot(grad(u), grad(u))", "e = grad(u - x * y^2); dot(e, e)", "position", "z^11"];
    let step = IntegralStep { quadrature: gauss(6), ..IntegralStep::new(&setup.id, &expressions) };
    let expected = [1.0 / 15.0, 1.0 / 5.0 + 4.0 / 9.0, 0.0, 0.5, 0.5, 0.5, 1.0 / 12.0];
    assert_close(&rig.values(Task::new(step).input(&u)).await, &expected, 1e-14, "integrals");
}

#[tokio::test]
async fn a_load_may_depend_on_the_vector_that_it_replaces() {
    let rig = Rig::new().await;
    let setup = rig.setup(CreateSetupRequest::new(rough_box(&[4, 3]), 3)).await;
    let (u, ones) = (rig.interpolate(&setup, "1 + x").await, vec![1.0; setup.n_dofs as usize]);
    let expected = rig.times(&rig.operator(&setup, helmholtz("", "(1 + x)^2")).await, &ones).await;
    let (array, load) = (
        rig.upload(&u).await.unwrap(),
        IntegrateStep { setup: setup.id, terms: Some(terms("u^2", "")), ..Default::default() },
    );
    rig.run(Task::new(load).input_array(&array).output_array(&array)).await.unwrap();
    assert_close(&rig.download(&array).await.unwrap(), &expected, 1e-13, "the load");
}

async fn probe(rig: &Rig, setup: &SetupInfo, point: &[f64]) -> Result<Vec<f64>, tonic::Status> {
    let u = rig.interpolate(setup, if setup.components > 1 { "position" } else { "y" }).await;
    let step = ProbeStep { setup: setup.id.clone(), points: point.into() };
    Ok(rig.run(Task::new(step).input(&u)).await?.values())
}

#[tokio::test]
async fn a_probe_on_a_curved_rim_is_found_and_one_beyond_is_not() {
    let rig = Rig::new().await;
    // The last number is how far the cells miss the outer circle.
    for (cells, order, miss) in
        [(&[2, 6][..], 1, 0.018), (&[2, 2], 2, 0.002), (&[1, 6, 2], 1, 0.018)]
    {
        let mesh = Block::new(cells, order, ring).mesh(&rig).await;
        let fine = refined(&rig, &refined(&rig, &mesh, &[]).await, &[]).await;
        for mesh in [mesh, fine] {
            let setup = rig.setup(CreateSetupRequest::new(&mesh, 2)).await;
            let at = |r: f64, angle: f64| ring([r, angle, 0.3])[..cells.len()].to_vec();
            for angle in (0..=20).map(|k| f64::from(k) / 20.0) {
                for point in [at(1.0, angle), at(0.0, angle)] {
                    let found = probe(&rig, &setup, &point).await.unwrap();
                    assert!((found[0] - point[1]).abs() < miss, "{found:?} at {point:?}");
                }
                let outcome = probe(&rig, &setup, &at(1.05, angle)).await;
                assert_refused(outcome, Code::InvalidArgument, &["outside the mesh"]);
            }
            let outcome = probe(&rig, &setup, &at(0.5, -1e-3)).await;
            assert_refused(outcome, Code::InvalidArgument, &["outside the mesh"]);
        }
    }
}

#[tokio::test]
async fn a_blunt_corner_between_straight_sides_is_no_curve() {
    let rig = Rig::new().await;
    let house = Block::new(&[6, 1], 1, |[x, y, _]| [x, y * (1.0 - 0.2 * (x - 0.5).abs()), 0.0]);
    let setup = rig.setup(CreateSetupRequest::new(&house.mesh(&rig).await, 1)).await;
    let outcome = probe(&rig, &setup, &[0.4, 0.981]).await;
    assert_refused(outcome, Code::InvalidArgument, &["outside the mesh"]);
}

#[tokio::test]
async fn a_solid_of_low_degree_is_probed_wherever_its_mesh_is() {
    let rig = Rig::new().await;
    let mesh = Block::new(&[1, 1], 2, ring).mesh(&rig).await;
    let setup =
        rig.setup(CreateSetupRequest { components: 2, ..CreateSetupRequest::new(&mesh, 1) }).await;
    let found = probe(&rig, &setup, &ring([1.0, 0.5, 0.0])[..2]).await.unwrap();
    assert_close(&found, &[1.0, 1.0], 1e-12, "the middle of the chord");
}
