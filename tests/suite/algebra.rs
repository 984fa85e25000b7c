//! Algebra on resident vectors.

use futures_util::TryStreamExt;

use crate::support::*;

pub fn combine(terms: &[(f64, &str)], constant: f64) -> Task {
    let terms = terms
        .iter()
        .map(|&(factor, array)| Term { array: array.into(), factor: Some(factor) })
        .collect();
    Task::new(CombineStep { terms, constant })
}

fn pointwise(expression: &str, a: &str, b: &str) -> Task {
    Task::new(PointwiseStep {
        expression: expression.into(),
        arrays: [("a".into(), a.into()), ("b".into(), b.into())].into(),
    })
}

#[tokio::test]
async fn each_operation_is_right_at_any_length() {
    let rig = Rig::new().await;
    for length in [1, 7, 1025, 3_000_001] {
        let (a, b) = (noise(length, 1), noise(length, 2));
        let (x, y) = (rig.upload(&a).await.unwrap(), rig.upload(&b).await.unwrap());
        let each =
            |f: fn(f64, f64) -> f64| a.iter().zip(&b).map(|(&a, &b)| f(a, b)).collect::<Vec<_>>();
        assert_close(
            &rig.values(combine(&[(2.0, &x), (-3.0, &y)], 0.5)).await,
            &each(|a, b| 2.0 * a - 3.0 * b + 0.5),
            1e-15,
            length,
        );
        assert!(rig.values(pointwise("a * b", &x, &y)).await == each(|a, b| a * b));
        assert!(rig.values(pointwise("a / b", &x, &y)).await == each(|a, b| a / b));
        assert_close(
            &rig.values(Task::new(DotStep { x: x.clone(), y })).await,
            &[dot(&a, &b)],
            1e-11,
            length,
        );
        let (sizes, norms) = (each(|a, _| a.abs()), rig.values(Task::new(NormsStep { x })).await);
        let expected =
            [sizes.iter().sum(), dot(&a, &a).sqrt(), sizes.iter().copied().fold(0.0, f64::max)];
        (0..3).for_each(|k| assert_close(&[norms[k]], &[expected[k]], 1e-12, (length, k)));
    }
}

#[tokio::test]
async fn norms_neither_overflow_nor_hide_nan() {
    let rig = Rig::new().await;
    let norms = async |values: &[f64]| {
        rig.values(Task::new(NormsStep { x: rig.upload(values).await.unwrap() })).await
    };
    for scale in [1e200, 1e-200, 0.0] {
        assert_close(
            &norms(&[3.0 * scale, -4.0 * scale]).await,
            &[7.0 * scale, 5.0 * scale, 4.0 * scale],
            1e-15,
            scale,
        );
    }
    assert!(norms(&[1.0, f64::NAN, 2.0]).await.iter().all(|norm| norm.is_nan()));
}

#[tokio::test]
async fn precisions_mix_and_lengths_do_not() {
    let rig = Rig::new().await;
    let (single, double) =
        (rig.upload(&[0.5f32, 2.0]).await.unwrap(), rig.upload(&[0.1, 0.2]).await.unwrap());
    assert_eq!(rig.values(combine(&[(1.0, &single), (1.0, &double)], 0.0)).await, [0.6, 2.2]);
    rig.run(combine(&[(1.0, &double)], 0.0).output_array(&single)).await.unwrap();
    assert_eq!(rig.download::<f32>(&single).await.unwrap(), [0.1, 0.2]);
    rig.run(combine(&[], 4.0).output_array(&double)).await.unwrap();

    let (longer, indices) =
        (rig.upload(&[1.0; 3]).await.unwrap(), rig.upload(&[1u32; 2]).await.unwrap());
    let into_double = |task: Task| rig.run(task.output_array(&double));
    assert_refused(
        into_double(combine(&[(1.0, &double), (1.0, &longer)], 0.0)).await,
        Code::InvalidArgument,
        &["3 entries; expected 2"],
    );
    assert_refused(
        into_double(combine(&[(1.0, &indices)], 0.0)).await,
        Code::InvalidArgument,
        &["uint32"],
    );
    assert_refused(
        into_double(pointwise("a * c", &double, &double)).await,
        Code::InvalidArgument,
        &["column 5"],
    );
    assert_eq!(rig.download::<f64>(&double).await.unwrap(), [4.0; 2]);
}

#[tokio::test]
async fn a_whole_iteration_runs_on_one_stream_and_in_place() {
    let rig = Rig::apart(|_| ()).await;
    let setup = rig.setup(CreateSetupRequest::new(rough_box(&[3, 3]), 2)).await;
    let mass = rig.operator(&setup, helmholtz("", "1")).await;
    let exact = noise(setup.n_dofs as usize, 1);
    let b = rig.upload(&rig.times(&mass, &exact).await).await.unwrap();
    let d =
        rig.run(Task::new(DiagonalStep { operator: mass.id.clone() }).keep()).await.unwrap().array;
    let (x, r) = (
        rig.zeros(setup.n_dofs, ElementType::Float64).await.unwrap(),
        rig.zeros(setup.n_dofs, ElementType::Float64).await.unwrap(),
    );
    let damped_jacobi = [
        combine(&[(1.0, &b)], 0.0).output_array(&r),
        Task::new(ApplyStep { scale: Some(-1.0), keep: 1.0, ..ApplyStep::new(&mass.id) })
            .input_array(&x)
            .output_array(&r),
        pointwise("a / b", &r, &d).output_array(&r),
        combine(&[(1.0, &x), (0.8, &r)], 0.0).output_array(&x),
    ];
    let allocations = rig.usage("allocations").await;
    let outcomes: Vec<_> = rig
        .run_all(damped_jacobi.into_iter().cycle().take(800))
        .await
        .unwrap()
        .try_collect()
        .await
        .unwrap();
    assert_eq!((outcomes.len(), rig.usage("allocations").await), (800, allocations));
    assert_close(&rig.download(&x).await.unwrap(), &exact, 1e-12, "the solution");
}
