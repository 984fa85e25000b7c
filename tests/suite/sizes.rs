//! The advertised degrees and point counts, and sizes past 32 bits.

use futures_util::{StreamExt, stream};
use sumfac::element::{MAX_DEGREE, MAX_POINTS, Quadrature as Rule};

use crate::support::reference::{apply_and_diagonal, digits, lagrange, lagrange_slope};
use crate::support::*;

/// On the unit cell, Helmholtz is a sum of Kronecker products of 1D mass and stiffness matrices.
async fn check_one_cell(client: &Client, (dim, degree, points): (usize, usize, usize)) {
    let (n, nodes, rule) = (degree + 1, Rule::lobatto(degree + 1).points, Rule::gauss(points));
    let [mass, stiffness] = [lagrange, lagrange_slope].map(|shape| {
        let entry = |k: usize| {
            rule.points
                .iter()
                .zip(&rule.weights)
                .map(|(&x, w)| w * shape(&nodes, k / n, x) * shape(&nodes, k % n, x))
                .sum()
        };
        (0..n * n).map(entry).collect::<Vec<f64>>()
    });
    let x = noise(n.pow(dim as u32), 1);
    let (mut product, mut diagonal) = (vec![0.0; x.len()], vec![0.0; x.len()]);
    for differentiated in 0..=dim {
        let matrix = |d| if d == differentiated { &stiffness } else { &mass };
        let along = |x: Vec<f64>, d: usize| {
            let (at, step) = (|i| digits(i, n)[d], n.pow(d as u32));
            (0..x.len())
                .map(|i| {
                    (0..n).map(|k| matrix(d)[at(i) * n + k] * x[i + k * step - at(i) * step]).sum()
                })
                .collect()
        };
        for (i, term) in (0..dim).fold(x.clone(), along).into_iter().enumerate() {
            product[i] += term;
            diagonal[i] += (0..dim).map(|d| matrix(d)[digits(i, n)[d] * (n + 1)]).product::<f64>();
        }
    }

    let session = client.open_session().await.unwrap();
    let mesh = BoxMesh { cells: vec![1; dim], ..Default::default() };
    let setup = session
        .setup(CreateSetupRequest {
            quadrature: gauss(points),
            ..CreateSetupRequest::new(mesh, degree as u32)
        })
        .await;
    let found =
        apply_and_diagonal(&session, &session.operator(&setup, helmholtz("1", "1")).await, &x)
            .await;
    assert_close(&found.0, &product, 1e-12, ("apply", dim, degree, points));
    assert_close(&found.1, &diagonal, 1e-12, ("diagonal", dim, degree, points));
    session.close().await.unwrap();
}

async fn check_sizes(degrees: &[usize], point_counts: &[usize]) {
    let rig = Rig::new().await;
    let pairs = || {
        degrees.iter().flat_map(|&degree| point_counts.iter().map(move |&points| (degree, points)))
    };
    let sizes = (1..=3).flat_map(|dim| pairs().map(move |(degree, points)| (dim, degree, points)));
    stream::iter(sizes).for_each_concurrent(16, |size| check_one_cell(&rig.client, size)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_edges_of_the_advertised_sizes() {
    check_sizes(&[1, 2, MAX_DEGREE], &[1, 2, 16, MAX_POINTS]).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "compiles 2,000 kernels on a GPU"]
async fn every_advertised_size() {
    check_sizes(&Vec::from_iter(1..=MAX_DEGREE), &Vec::from_iter(1..=MAX_POINTS)).await;
}

#[tokio::test]
async fn one_past_each_limit_is_refused() {
    let rig = Rig::new().await;
    let on_box = |cells: &[u32], degree| CreateSetupRequest::new(rough_box(cells), degree);
    let cases = [
        (on_box(&[1], 0), "degree is 0; allowed are 1 to 15"),
        (on_box(&[1], 16), "degree is 16; allowed are 1 to 15"),
        (on_box(&[1; 4], 1), "cells has 4 entries"),
        (
            CreateSetupRequest { quadrature: gauss(21), ..on_box(&[1], 1) },
            "gauss is 21; allowed are 1 to 20",
        ),
        (
            CreateSetupRequest { components: 9, ..on_box(&[1], 1) },
            "components is 9; allowed are 1 to 8",
        ),
        (
            CreateSetupRequest::new(BoxMesh { geometry_degree: 16, ..rough_box(&[1]) }, 1),
            "geometry_degree is 16",
        ),
        (
            CreateSetupRequest { mapping: Mapping::AcrossCells.into(), ..on_box(&[1; 3], 5) },
            "343 values",
        ),
    ];
    for (request, message) in cases {
        assert_refused(rig.create_setup(request).await, Code::InvalidArgument, &[message]);
    }
}

/// A linear field on any cells that the space contains has a known energy.
#[tokio::test(flavor = "multi_thread")]
async fn the_largest_cells_pass_the_patch_test() {
    let rig = Rig::new().await;
    let patch_test = async |(degree, geometry_degree, components)| {
        let session = rig.client.open_session().await.unwrap();
        let mesh = bent_box(&[2, 2, 1], geometry_degree);
        let setup = session
            .setup(CreateSetupRequest {
                components,
                quadrature: gauss(20),
                ..CreateSetupRequest::new(mesh, degree)
            })
            .await;
        let x = session
            .interpolate(
                &setup,
                &format!("[{}]", vec!["x + 2*y - 2*z"; components as usize].join(",")),
            )
            .await;
        let energy =
            dot(&x, &session.times(&session.operator(&setup, helmholtz("1", "")).await, &x).await);
        assert_close(
            &[energy],
            &[9.0 * f64::from(components)],
            1e-11,
            (degree, geometry_degree, components),
        );
    };
    futures_util::future::join_all(
        [(15, 1, 1), (15, 2, 1), (15, 15, 1), (15, 1, 8)].map(patch_test),
    )
    .await;
}

#[tokio::test]
async fn a_tiny_request_for_a_huge_mesh_is_refused_with_its_size() {
    let rig = Rig::new().await;
    let cube = CreateSetupRequest::new(rough_box(&[2048; 3]), 4);
    assert_refused(
        rig.create_setup(cube).await,
        Code::ResourceExhausted,
        &["8589934592 cells", "bytes", "allowed"],
    );
    let absurd = CreateSetupRequest::new(
        BoxMesh { dirichlet: true, geometry_degree: 15, ..rough_box(&[u32::MAX; 3]) },
        15,
    );
    assert_refused(
        rig.create_setup(CreateSetupRequest { components: 8, ..absurd }).await,
        Code::ResourceExhausted,
        &["allowed"],
    );
    assert_refused(
        rig.zeros(u64::MAX, ElementType::Float64).await,
        Code::ResourceExhausted,
        &["147573952589676412920"],
    );
    assert_eq!(rig.usage("device_bytes").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs 10 GB of device memory"]
async fn stored_data_may_pass_two_to_the_31_values() {
    let rig = Rig::new().await;
    // 46,080 curved cells with 8,000 points each, and six numbers at each point.
    let mesh = BoxMesh { geometry_degree: 3, bend: 0.03, ..rough_box(&[36, 32, 40]) };
    let setup = rig
        .setup(CreateSetupRequest { quadrature: gauss(20), ..CreateSetupRequest::new(mesh, 3) })
        .await;
    let request = CreateOperatorRequest::new(&setup.id, helmholtz("1", ""));
    let operator = rig
        .create_operator(CreateOperatorRequest {
            precision: ElementType::Float32.into(),
            ..request
        })
        .await
        .unwrap();
    assert!(operator.device_bytes / 4 > 1 << 31);

    // The last node belongs to the last cell alone, so a mesh of only that cell must agree on it.
    let (positions, along) = (rig.interpolate(&setup, "position").await, [109, 97, 121]);
    let node = |local| {
        digits(local, 4).iter().zip(along).rev().fold(0, |node, (i, n)| node * n + n - 4 + i)
    };
    let cell_nodes = (0..64 * 3).map(|k| positions[k % 3 * setup.n_dofs as usize + node(k / 3)]);
    let (cell_nodes, cell_dofs) =
        (Reals::inline(Vec::from_iter(cell_nodes)), Indices::inline(Vec::from_iter(0..64)));
    let last_cell = CellMesh {
        dim: 3,
        geometry_degree: 3,
        n_dofs: 64,
        cell_nodes,
        cell_dofs,
        ..Default::default()
    };
    let alone = rig
        .setup(CreateSetupRequest {
            quadrature: gauss(20),
            ..CreateSetupRequest::new(last_cell, 3)
        })
        .await;
    let x: Vec<_> = noise(setup.n_dofs as usize, 1).into_iter().map(|x| x as f32).collect();
    let local: Vec<_> = (0..64).map(|local| f64::from(x[node(local)])).collect();
    let expected = rig.times(&rig.operator(&alone, helmholtz("1", "")).await, &local).await;
    let y = rig.apply(&operator.id, &x).await.unwrap();
    assert_close(
        &[y[node(42)].into(), y[node(63)].into()],
        &[expected[42], expected[63]],
        1e-4,
        "the last cell",
    );
}
