//! Budgets, and peers that stall.

use futures_util::{StreamExt, TryStreamExt, stream};
use tonic_types::StatusExt;

use crate::support::*;

#[tokio::test]
async fn a_neighbour_that_overruns_the_budget_is_refused_alone() {
    let rig = Rig::on(devices(), |options| options.limits.max_device_bytes = Some(64 << 20)).await;
    let setup = rig.setup(CreateSetupRequest::new(rough_box(&[8, 8, 8]), 3)).await;
    let (operator, ones) = (
        rig.operator(&setup, helmholtz("", "1")).await,
        rig.upload(&vec![1.0; 15_625]).await.unwrap(),
    );
    let (y, before) =
        (rig.zeros(15_625, ElementType::Float64).await.unwrap(), rig.usage("device_bytes").await);
    let work = async {
        let task = Task::new(ApplyStep::new(&operator.id)).input_array(&ones).output_array(&y);
        rig.run_all(std::iter::repeat_n(task, 200))
            .await
            .unwrap()
            .try_for_each(async |_| Ok(()))
            .await
            .unwrap();
    };
    let overrun = async {
        let greedy = rig.client.open_session().await.unwrap();
        let never = assert_refused(
            greedy.zeros(9 << 20, ElementType::Float64).await,
            Code::ResourceExhausted,
            &["needs 75497472", "67108864"],
        );
        greedy.zeros(5 << 20, ElementType::Float64).await.unwrap();
        let not_now = assert_refused(
            greedy.zeros(5 << 20, ElementType::Float64).await,
            Code::ResourceExhausted,
            &["are in use"],
        );
        assert!(
            never.get_details_retry_info().is_none() && not_now.get_details_retry_info().is_some()
        );
        let large = CreateSetupRequest::new(rough_box(&[40; 3]), 4);
        assert_refused(
            greedy.create_setup(large).await,
            Code::ResourceExhausted,
            &["device memory"],
        );
        greedy.close().await.unwrap();
    };
    tokio::join!(work, overrun);
    assert_close(
        &[rig.download::<f64>(&y).await.unwrap().iter().sum()],
        &[1.0],
        1e-12,
        "the volume",
    );
    assert_eq!(rig.usage("device_bytes").await, before);
}

#[tokio::test]
async fn a_request_that_only_its_own_needs_keep_out_is_not_told_to_retry() {
    let rig = Rig::on(devices(), |options| {
        options.limits.max_host_bytes = Some(1 << 20);
        options.limits.max_device_bytes = Some(8 << 20);
    })
    .await;
    let mut n_refused = 0;
    for step in 0..60 {
        let cells = (2000.0 * 1.05_f64.powi(step)) as u32;
        match rig.create_setup(CreateSetupRequest::new(rough_box(&[cells]), 1)).await {
            Ok(setup) => rig.delete(&setup.id).await.unwrap(),
            Err(status) => {
                assert_eq!(status.code(), Code::ResourceExhausted);
                assert!(status.get_details_retry_info().is_none(), "{cells}: {status}");
                n_refused += 1;
            }
        }
    }
    assert!((1..60).contains(&n_refused));

    // A step's streamed input is its own, and an array that an earlier step kept is not.
    let matrix = Some(contract_step::Matrix::Given(GivenMatrix {
        rows: 2,
        columns: 2,
        entries: vec![1.0; 4],
    }));
    let contract = ContractStep {
        operation: Contraction::Interpolate.into(),
        dim: 1,
        n_cells: 300_000,
        n_variables: 1,
        matrix,
    };
    let outcome = rig.run(Task::new(contract).input(&vec![1.0; 600_000])).await;
    let never =
        assert_refused(outcome, Code::ResourceExhausted, &["needs 9600000 bytes of device"]);
    assert!(never.get_details_retry_info().is_none());
    let array = rig.zeros(300_000, ElementType::Float64).await.unwrap();
    let copies = std::iter::repeat_n(crate::algebra::combine(&[(1.0, &array)], 0.0).keep(), 3);
    let outcome = rig.run_all(copies).await.unwrap().try_for_each(async |_| Ok(())).await;
    assert!(
        assert_refused(outcome, Code::ResourceExhausted, &[]).get_details_retry_info().is_some()
    );
}

#[tokio::test]
async fn a_dry_run_bounds_what_a_set_up_takes() {
    let rig = Rig::on(devices(), |options| options.limits.max_host_bytes = Some(32 << 20)).await;
    let dry_run = async |request| {
        let request = CreateSetupRequest { session: rig.id.clone(), dry_run: true, ..request };
        rig.stub().create_setup(request).await.unwrap().into_inner().estimate.unwrap()
    };
    let request = CreateSetupRequest::new(BoxMesh { dirichlet: true, ..rough_box(&[10; 3]) }, 4);
    let estimate = dry_run(request.clone()).await;
    assert_eq!(
        (estimate.refusal.as_str(), estimate.vector_bytes, rig.usage("device_bytes").await),
        ("", 8.0 * 68_921.0, 0)
    );
    let taken = rig.setup(request).await.device_bytes as f64;
    assert!((taken..1.1 * taken).contains(&estimate.device_bytes), "{taken} against {estimate:?}");

    // The default allows 55e9 on a host of 128 GiB.
    let large = dry_run(CreateSetupRequest::new(rough_box(&[464; 3]), 1)).await;
    assert!(large.vector_bytes > 8e8 && large.host_bytes < 20e9, "{large:?}");

    let counts_only =
        CellMesh { dim: 3, n_cells: 100_000, n_dofs: 6_500_000, ..Default::default() };
    assert!(
        dry_run(CreateSetupRequest::new(counts_only, 4))
            .await
            .refusal
            .contains("bytes of host memory")
    );
}

#[tokio::test]
async fn counts_are_limited_and_published() {
    let rig = Rig::on(devices(), |options| {
        let limits = &mut options.limits;
        (
            limits.max_sessions,
            limits.max_streams,
            limits.max_objects,
            limits.max_constraint_weights,
        ) = (2, 1, 1, 100);
    })
    .await;
    let limits = rig.client.server_info().await.unwrap().limits;
    assert_eq!(
        ["sessions", "streams", "objects", "constraint_weights", "degree"].map(|name| limits[name]),
        [2, 1, 1, 100, 15]
    );

    let capped = rig
        .client
        .open_session_with(OpenSessionRequest { max_device_bytes: 80, ..Default::default() })
        .await
        .unwrap();
    assert_refused(
        rig.client.open_session().await,
        Code::ResourceExhausted,
        &["sessions", "2 of 2"],
    );
    assert_refused(
        capped.zeros(11, ElementType::Float64).await,
        Code::ResourceExhausted,
        &["for the session; allowed are 80"],
    );
    let array = capped.upload(&[1.0]).await.unwrap();
    assert_refused(
        capped.zeros(1, ElementType::Float64).await,
        Code::ResourceExhausted,
        &["objects"],
    );

    // Twenty rows that each take in one row of twenty weights.
    let rows = Constraints {
        dofs: Indices::inline(Vec::from_iter(0..21)),
        offsets: Indices::inline(Vec::from_iter((0..=20).chain([40]))),
        columns: Indices::inline(Vec::from_iter([20; 20].into_iter().chain(21..41))),
        weights: Reals::inline([1.0; 40]),
        inhomogeneities: None,
    };
    let request = CreateSetupRequest {
        constraints: Some(rows),
        ..CreateSetupRequest::new(rough_box(&[50]), 1)
    };
    assert_refused(rig.create_setup(request).await, Code::ResourceExhausted, &["100 weights"]);

    let step = ComputeRequest {
        session: capped.id.clone(),
        step: Some(NormsStep { x: array.clone() }.into()),
        ..Default::default()
    };
    let mut open_stream = capped
        .stub()
        .compute(stream::iter([step]).chain(stream::pending()))
        .await
        .unwrap()
        .into_inner();
    open_stream.message().await.unwrap();
    assert_refused(capped.download::<f64>(&array).await, Code::ResourceExhausted, &["streams"]);
}

#[tokio::test]
async fn stalled_uploads_and_slow_readers_hold_little_and_time_out() {
    let rig = Rig::on(devices(), |options| options.limits.max_stall_seconds = 1).await;
    let first = UploadArrayRequest { session: rig.id.clone(), length: 1000, ..Default::default() };
    let stalled = rig.stub().upload_array(stream::iter([first]).chain(stream::pending())).await;
    assert_refused(stalled, Code::DeadlineExceeded, &["the upload paused for 1 s"]);

    let array = rig.zeros(1 << 18, ElementType::Float64).await.unwrap();
    let watcher =
        Client::connect(&rig.server.address.to_string(), Default::default()).await.unwrap();
    let usage = async |name: &str| watcher.server_info().await.unwrap().usage[name];
    let unread = rig
        .run_all(std::iter::repeat_n(crate::algebra::combine(&[(1.0, &array)], 0.0), 1000))
        .await
        .unwrap();
    eventually("the stream began", async || usage("streams").await == 1).await;
    eventually("the reader was given up on", async || {
        assert!(usage("device_bytes").await <= 3 << 21);
        usage("streams").await == 0
    })
    .await;
    assert_eq!(usage("device_bytes").await, 1 << 21);
    assert_refused(
        unread.try_for_each(async |_| Ok(())).await,
        Code::DeadlineExceeded,
        &["unread for 1 s"],
    );
}

#[tokio::test]
async fn sessions_go_to_the_device_with_the_most_free_memory() {
    let two = [devices().remove(0), devices().remove(0)].into();
    let rig = Rig::on(two, |_| ()).await;
    let sessions_on_each = async || {
        Vec::from_iter(
            rig.client.server_info().await.unwrap().devices.iter().map(|device| device.sessions),
        )
    };
    let second = rig.client.open_session().await.unwrap();
    assert_eq!(sessions_on_each().await, [1, 1]);
    second.zeros(20 << 20, ElementType::Float64).await.unwrap();
    let _more = tokio::try_join!(rig.client.open_session(), rig.client.open_session()).unwrap();
    assert_eq!(sessions_on_each().await, [3, 1]);
}
