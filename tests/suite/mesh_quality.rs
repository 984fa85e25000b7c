//! Mesh-quality energies as operators, and the report on a mesh's cells.

use sumfac::form::Metric;

use crate::nonlinear::check_derivatives;
use crate::support::solving::plain_box;
use crate::support::*;

fn positions_of(mesh: BoxMesh, degree: u32) -> CreateSetupRequest {
    CreateSetupRequest {
        components: mesh.cells.len() as u32,
        ..CreateSetupRequest::new(mesh, degree)
    }
}

async fn check_every_metric(dim: usize) {
    let rig = Rig::new().await;
    let setup = rig.setup(positions_of(bent_box(&vec![2; dim], 2), 2)).await;
    let u = rig.interpolate(&setup, "(1.2 + 0.1 * y) * position").await;
    let metrics: Vec<_> = Metric::ALL.iter().filter(|metric| metric.dim == dim).collect();
    assert_eq!(metrics.len(), 8);
    for (k, metric) in metrics.into_iter().enumerate() {
        let mut quality = MeshQuality {
            metric: metric.name.into(),
            t0: if metric.has_t0() { -0.3 } else { 0.0 },
            ..Default::default()
        };
        match k % 3 {
            0 => quality.size = "0.4 + 0.2 * x * y".into(),
            1 => quality.set_target(Target::InitialSize),
            _ => quality.set_target(Target::EqualSize),
        }
        let operator = rig.operator(&setup, quality).await;
        check_derivatives(&rig, &operator, &u, true, &format!("metric {}", metric.number)).await;
    }
}

#[tokio::test]
async fn differences_confirm_every_metric_in_2d() {
    check_every_metric(2).await;
}

#[tokio::test]
async fn differences_confirm_every_metric_in_3d() {
    check_every_metric(3).await;
}

#[tokio::test]
async fn the_untangling_metrics_have_their_values_on_an_inverted_cell() {
    let rig = Rig::new().await;
    // T = diag(-1, 2) and diag(-1, 2, 3).
    for (map, metric, t0, expected) in
        [("[-x, 2 * y]", "22", -5.0, 1.5), ("[-x, 2 * y, 3 * z]", "313", -14.0, 14.0 / 12.0)]
    {
        let setup = rig.setup(positions_of(plain_box(&vec![1; metric.len()]), 1)).await;
        let operator = rig
            .operator(&setup, MeshQuality { metric: metric.into(), t0, ..Default::default() })
            .await;
        let task = Task::new(EnergyStep { operator: operator.id })
            .input(&rig.interpolate(&setup, map).await);
        assert_close(&rig.values(task).await, &[expected], 1e-14, metric);
    }
}

#[tokio::test]
async fn a_barrier_that_is_not_below_every_determinant_is_refused() {
    let rig = Rig::new().await;
    for dim in [2, 3] {
        // det T is 4 or 8.
        let setup = rig.setup(positions_of(plain_box(&vec![1; dim]), 1)).await;
        let request = |t0| {
            let form = MeshQuality {
                metric: "untangle".into(),
                size: "0.5".into(),
                t0,
                ..Default::default()
            };
            CreateOperatorRequest::new(&setup.id, form)
        };
        assert_refused(
            rig.create_operator(request(9.0)).await,
            Code::InvalidArgument,
            &["t0 must"],
        );
        let operator = rig.create_operator(request(3.0)).await.unwrap();
        let shrunk =
            Coefficient::field(Reals::inline(rig.interpolate(&setup, "position / 2").await));
        let update = rig.update_operator(&operator.id, [("u".into(), shrunk)].into()).await;
        assert_refused(update, Code::InvalidArgument, &["t0 must"]);
    }
}

#[tokio::test]
async fn a_stored_tensor_gives_its_diagonals_up_to_degree_ten() {
    let rig = Rig::new().await;
    for (cells, degree) in [(&[3, 2][..], 1), (&[2, 1], 10), (&[2, 1, 1], 3), (&[2, 1, 1], 10)] {
        let (dim, what) = (cells.len(), (cells, degree));
        let setup = rig.setup(positions_of(plain_box(cells), degree)).await;
        let (points, length) =
            (setup.n_cells as usize * setup.points_per_cell as usize, setup.vector_length as usize);
        let near_identity =
            |(k, x): (usize, f64)| 0.2 * x + f64::from((k % (dim * dim)).is_multiple_of(dim + 1));
        let targets: Vec<_> =
            noise(points * dim * dim, 2).into_iter().enumerate().map(near_identity).collect();
        let stored = StoredHessian {
            hessian: Reals::inline(noise(points * dim.pow(4), 1)),
            jacobians: Reals::inline(targets),
        };
        let operator = rig.operator(&setup, stored).await;
        let diagonal = rig.diagonal(&operator.id).await.unwrap();
        let (entries, mut columns) = ([0, length / 3 + 1, length / 2 + 2, length - 1], Vec::new());
        for entry in entries {
            let unit: Vec<_> = (0..length).map(|k| f64::from(k == entry)).collect();
            columns.push(rig.times(&operator, &unit).await[entry]);
        }
        assert_close(&entries.map(|entry| diagonal[entry]), &columns, 1e-11, what);

        // From [cell][component][node] to [component][cell][node], which a scatter takes.
        let own = rig.values(Task::new(CellDiagonalsStep { operator: operator.id })).await;
        let blocks: Vec<_> = own.chunks((degree as usize + 1).pow(dim as u32)).collect();
        let by_component: Vec<_> = (0..dim)
            .flat_map(|c| blocks[c..].iter().step_by(dim).copied().flatten().copied())
            .collect();
        let scatter =
            CellwiseStep { setup: setup.id, operation: CellwiseOperation::Scatter.into() };
        assert_close(
            &rig.values(Task::new(scatter).input(&by_component)).await,
            &diagonal,
            1e-12,
            what,
        );
    }
}

#[tokio::test]
async fn the_report_finds_a_cell_that_is_inverted_only_between_its_points() {
    let rig = Rig::new().await;
    let setup = rig.setup(CreateSetupRequest::new(plain_box(&[3, 1]), 3)).await;
    let judge = async |lift: &str| {
        // The slope in x is (x - 0.46)^2 + lift.
        let positions =
            rig.interpolate(&setup, &format!("[(x - 0.46)^3 / 3 + {lift} * x, y]")).await;
        rig.run(Task::new(QualityStep { setup: setup.id.clone(), worst: 2 }).input(&positions))
            .await
            .unwrap()
    };
    let report = judge("-1e-5").await.quality.unwrap();
    assert!(report.min_det_jacobian > 0.0 && report.n_invalid == 1, "{report:?}");
    assert_eq!((report.worst.len(), report.worst[0].cell), (2, 1));
    assert_close(&[report.det_jacobian_bound], &[-1e-5 / 3.0], 0.011, "the bound");
    assert_eq!(judge("1e-5").await.quality.unwrap().n_invalid, 0);

    let as_it_is =
        rig.run(Task::new(QualityStep { setup: setup.id.clone(), worst: 0 })).await.unwrap();
    assert_close(&as_it_is.values(), &[0.6; 3], 1e-13, "cells of 1/3 by 1");
    assert_close(
        &as_it_is.quality.unwrap().worst.iter().map(|cell| cell.position[1]).collect::<Vec<_>>(),
        &[0.5; 3],
        1e-15,
        "their middles",
    );
}

#[tokio::test]
async fn bad_metrics_and_targets_are_named() {
    let rig = Rig::new().await;
    let setup = rig.setup(positions_of(plain_box(&[2, 2]), 1)).await;
    let metric = |metric: &str| MeshQuality { metric: metric.into(), ..Default::default() };
    let flipped = [0.0, 1.0, 1.0, 0.0].repeat(36);
    for (quality, parts) in [
        (metric("302"), &["\"302\"", "in 2D", "2 (shape)"][..]),
        (MeshQuality { gamma: Some(1.0), ..metric("2") }, &["no gamma"]),
        (MeshQuality { gamma: Some(f64::NAN), ..metric("80") }, &["gamma is NaN"]),
        (MeshQuality { gamma: Some(2.0), ..metric("80") }, &["gamma", "[0, 1]"]),
        (MeshQuality { size: "x - 0.5".into(), ..metric("7") }, &["not a positive number"]),
        (MeshQuality { size: "u[0]".into(), ..metric("7") }, &["size", "unknown name"]),
        (
            MeshQuality { size: "1".into(), target: Target::EqualSize.into(), ..metric("") },
            &["at most one"],
        ),
        (MeshQuality { jacobians: Reals::inline([1.0]), ..metric("") }, &["jacobians", "144"]),
        (
            MeshQuality { jacobians: Reals::inline(flipped), ..metric("") },
            &["not a positive number at 36"],
        ),
    ] {
        assert_refused(
            rig.create_operator(CreateOperatorRequest::new(&setup.id, quality)).await,
            Code::InvalidArgument,
            parts,
        );
    }
    let operator = rig.operator(&setup, metric("shape-size")).await.id;
    let negative = [("target".into(), Coefficient { parameter: vec![-1.0], ..Default::default() })];
    assert_refused(
        rig.update_operator(&operator, negative.into()).await,
        Code::InvalidArgument,
        &["not a positive"],
    );
    let energy =
        Task::new(EnergyStep { operator }).input(&rig.interpolate(&setup, "position").await);
    assert!(rig.values(energy).await[0].abs() < 1e-14);

    let scalar = rig.setup(CreateSetupRequest::new(plain_box(&[2, 2]), 1)).await;
    let outcome = rig.create_operator(CreateOperatorRequest::new(&scalar.id, metric(""))).await;
    assert_refused(outcome, Code::InvalidArgument, &["2 components"]);
}
