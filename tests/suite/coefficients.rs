//! Coefficients of every kind, and changing them in place.

use std::collections::BTreeMap;

use crate::support::meshes::wavy;
use crate::support::reference::Problem;
use crate::support::*;

fn named(coefficient: Coefficient) -> BTreeMap<String, Coefficient> {
    [("k".to_owned(), coefficient)].into()
}

fn parameter(value: f64) -> Coefficient {
    Coefficient { parameter: vec![value], ..Default::default() }
}

async fn with_k(
    rig: &Rig,
    setup: &SetupInfo,
    form: Helmholtz,
    k: Coefficient,
) -> Result<OperatorInfo, tonic::Status> {
    rig.create_operator(CreateOperatorRequest {
        coefficients: named(k),
        ..CreateOperatorRequest::new(&setup.id, form)
    })
    .await
}

#[tokio::test]
async fn every_kind_equals_the_expression_that_it_stands_for() {
    let rig = Rig::new().await;
    for (geometry_degree, assembly) in [(1, Assembly::Atomics), (3, Assembly::Colouring)] {
        // The map leaves x alone, so that the halves of the mesh are the two sides of x = 1/2.
        let problem = Problem::mapped_box(&[4, 2, 2], 3, geometry_degree, &|x| {
            [x[0], wavy(x)[1], wavy(x)[2]]
        });
        let is_left: Vec<_> =
            (0..16).map(|cell| problem.points(cell)[0].position[0] < 0.5).collect();
        let materials =
            Indices::inline(Vec::from_iter(is_left.iter().map(|&left| if left { 7 } else { 100 })));
        let mesh = Some(CellMesh { materials, ..problem.mesh() }.into());
        let setup = rig.setup(CreateSetupRequest { mesh, ..problem.request(assembly) }).await;

        let positions = rig.values(Task::new(EvaluateStep::new(&setup.id, &["position"]))).await;
        let per_point =
            Reals::inline(Vec::from_iter(positions.chunks(3).map(|x| 2.0 + x[1].sin())));
        let per_cell =
            Reals::inline(Vec::from_iter(is_left.iter().map(|&left| if left { 2.0 } else { 5.0 })));
        let per_material = [(7, 2.0), (100, 5.0)]
            .map(|(id, value)| (id, MaterialValue { values: vec![value] }))
            .into();
        let field = Reals::inline(rig.interpolate(&setup, "3 + x - 2 * z").await);
        let matrix = vec![2.0, 0.5, 0.0, 0.1, 3.0, 0.0, 0.0, 0.2, 1.0];
        let cases = [
            (parameter(2.5), "k", "k^2", "2.5", "6.25"),
            (Coefficient { per_point, ..Default::default() }, "k", "1", "2 + sin(y)", "1"),
            (Coefficient { per_cell, ..Default::default() }, "k", "", "if(x < 0.5, 2, 5)", ""),
            (
                Coefficient { per_material, ..Default::default() },
                "1",
                "k * y",
                "1",
                "if(x < 0.5, 2, 5) * y",
            ),
            (
                Coefficient { field, ..Default::default() },
                "k",
                "norm(grad(k))",
                "3 + x - 2 * z",
                "sqrt(5)",
            ),
            (
                Coefficient { shape: vec![3, 3], parameter: matrix, ..Default::default() },
                "k",
                "",
                "[[2, 0.5, 0], [0.1, 3, 0], [0, 0.2, 1]]",
                "",
            ),
        ];
        let x = noise(problem.length(), 1);
        for (k, diffusion, mass, same_diffusion, same_mass) in cases {
            let operator = with_k(&rig, &setup, helmholtz(diffusion, mass), k).await.unwrap();
            let same = rig.operator(&setup, helmholtz(same_diffusion, same_mass)).await;
            assert_close(
                &rig.times(&operator, &x).await,
                &rig.times(&same, &x).await,
                1e-12,
                same_diffusion,
            );
            assert_close(
                &rig.diagonal(&operator.id).await.unwrap(),
                &rig.diagonal(&same.id).await.unwrap(),
                1e-12,
                same_diffusion,
            );
        }
    }
}

#[tokio::test]
async fn parameters_and_arrays_change_in_place_with_no_compilation() {
    let rig = Rig::apart(|_| ()).await;
    for geometry_degree in [1, 3] {
        let setup = rig.setup(CreateSetupRequest::new(bent_box(&[3, 3], geometry_degree), 2)).await;
        let (n_points, ones) = (9 * 16, vec![1.0; setup.n_dofs as usize]);
        let array = rig.upload(&vec![1.0; n_points]).await.unwrap();
        let by_parameter = with_k(
            &rig,
            &setup,
            helmholtz("", "k * (1 + sin(k * x) - sin(x * k))"),
            parameter(1.0),
        )
        .await
        .unwrap();
        let by_array = with_k(
            &rig,
            &setup,
            helmholtz("", "k"),
            Coefficient { per_point: Reals::resident(&array), ..Default::default() },
        )
        .await
        .unwrap();
        let total = async |operator| rig.times(operator, &ones).await.iter().sum::<f64>();
        assert_close(
            &[total(&by_parameter).await, total(&by_array).await],
            &[1.0; 2],
            1e-13,
            "at first",
        );

        let compilations = rig.usage("compilations").await;
        for value in [3.0, 0.0, -0.5] {
            rig.update_operator(&by_parameter.id, named(parameter(value))).await.unwrap();
            rig.overwrite(&array, &vec![value; n_points]).await.unwrap();
            assert_close(
                &[total(&by_parameter).await, total(&by_array).await, 1.0],
                &[value, value, 1.0],
                1e-13,
                value,
            );
        }
        assert_eq!(rig.usage("compilations").await, compilations);

        rig.run(Task::new(EvaluateStep::new(&setup.id, &["4 * x"])).output_array(&array))
            .await
            .unwrap();
        assert_close(&[total(&by_array).await], &[2.0], 1e-13, "written on the device");
        let per_cell = Coefficient { per_cell: Reals::inline([7.0; 9]), ..Default::default() };
        rig.update_operator(&by_array.id, named(per_cell)).await.unwrap();
        assert_close(&[total(&by_array).await], &[7.0], 1e-13, "of another kind");
    }
}

#[tokio::test]
async fn a_coefficient_that_is_not_finite_is_refused_and_changes_nothing() {
    let rig = Rig::new().await;
    let setup = rig
        .setup(CreateSetupRequest::new(BoxMesh { cells: vec![4], ..Default::default() }, 2))
        .await;
    let operator =
        with_k(&rig, &setup, helmholtz("1", "sqrt(k - x)"), parameter(2.0)).await.unwrap();
    let before = rig.diagonal(&operator.id).await.unwrap();
    let refusals = [
        (named(parameter(0.5)), "mass is not finite in float64 at a quadrature point of cell 2"),
        (named(parameter(f64::NAN)), "parameter[0] is NaN"),
        (
            named(Coefficient {
                per_cell: Reals::inline([2.0, f64::INFINITY, 2.0, 2.0]),
                ..Default::default()
            }),
            "cell 1",
        ),
        (
            named(Coefficient { per_point: Reals::inline([2.0; 15]), ..Default::default() }),
            "has 15 entries; expected 16",
        ),
        ([("c".into(), parameter(1.0))].into(), "no \"c\", only [\"k\"]"),
    ];
    for (change, message) in refusals {
        assert_refused(
            rig.update_operator(&operator.id, change).await,
            Code::InvalidArgument,
            &[message],
        );
        assert_close(&rig.diagonal(&operator.id).await.unwrap(), &before, 1e-15, message);
    }
    assert_refused(
        with_k(&rig, &setup, helmholtz("1 / k", ""), parameter(0.0)).await,
        Code::InvalidArgument,
        &["diffusion is not finite"],
    );

    let array = rig.upload(&[1.0; 4]).await.unwrap();
    let operator = with_k(
        &rig,
        &setup,
        helmholtz("k", ""),
        Coefficient { per_cell: Reals::resident(&array), ..Default::default() },
    )
    .await
    .unwrap();
    rig.overwrite(&array, &[1.0, 1.0, 1.0, f64::NAN]).await.unwrap();
    assert_refused(
        rig.diagonal(&operator.id).await,
        Code::InvalidArgument,
        &["diffusion is not finite", "cell 3"],
    );
}

#[tokio::test]
async fn a_field_may_be_short_single_or_unused() {
    let rig = Rig::new().await;
    let setup = rig.setup(CreateSetupRequest::new(rough_box(&[2, 2]), 1)).await;
    for array in [rig.upload(&[3.0; 9]).await.unwrap(), rig.upload(&[3f32; 9]).await.unwrap()] {
        for mass in ["k", "3"] {
            let field = Coefficient { field: Reals::resident(&array), ..Default::default() };
            let operator = with_k(&rig, &setup, helmholtz("", mass), field).await.unwrap();
            assert_close(
                &[rig.times(&operator, &[1.0; 9]).await.iter().sum()],
                &[3.0],
                1e-14,
                mass,
            );
        }
    }
}
