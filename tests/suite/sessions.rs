//! Leases, objects, retries, and what one session can learn of another.

use std::time::Duration;

use futures_util::{StreamExt, stream};

use crate::algebra::combine;
use crate::support::*;

#[tokio::test]
async fn closing_frees_everything_and_is_remembered() {
    let rig = Rig::new().await;
    let session = rig.client.open_session().await.unwrap();
    let setup = session
        .setup(CreateSetupRequest::new(BoxMesh { dirichlet: true, ..rough_box(&[3, 3]) }, 3))
        .await;
    let operator = session.operator(&setup, helmholtz("2 + sin(x)", "")).await;
    let array = session.upload(&[1.0; 100]).await.unwrap();
    let contents = session.contents().await.unwrap();
    assert_eq!(contents.device_bytes, setup.device_bytes + operator.device_bytes + 800);
    assert_eq!(
        (&contents.arrays[0].id, &contents.setups[0], &contents.operators[0]),
        (&array, &setup, &operator)
    );

    // An operator keeps the set-up that it needs.
    session.delete(&setup.id).await.unwrap();
    assert_eq!(session.apply(&operator.id, &[1.0; 100]).await.unwrap()[0], 1.0);
    assert_refused(
        session.delete(&setup.id).await,
        Code::NotFound,
        &[&format!("no object {:?}", setup.id)],
    );
    assert_refused(session.diagonal(&array).await, Code::InvalidArgument, &["is no operator"]);

    let id = session.id.clone();
    session.close().await.unwrap();
    assert_eq!(
        [
            rig.usage("device_bytes").await,
            rig.usage("host_bytes").await,
            rig.usage("sessions").await
        ],
        [0, 0, 1]
    );
    assert_refused(
        rig.stub().renew_session(RenewSessionRequest { session: id }).await,
        Code::NotFound,
        &["closed"],
    );
}

#[tokio::test]
async fn an_idle_session_expires_but_not_during_a_call() {
    let rig = Rig::new().await;
    let short = || OpenSessionRequest { lease_seconds: 1.0, ..Default::default() };
    let open = async || {
        rig.client.stub(None).unwrap().open_session(short()).await.unwrap().into_inner().session
    };
    let (idle, busy, renewed) =
        (open().await, open().await, rig.client.open_session_with(short()).await.unwrap());
    rig.stub()
        .create_array(CreateArrayRequest {
            session: idle.clone(),
            length: 1000,
            ..Default::default()
        })
        .await
        .unwrap();

    let first = UploadArrayRequest { session: busy, length: 1, ..Default::default() };
    let late = stream::once(async {
        tokio::time::sleep(Duration::from_millis(2500)).await;
        UploadArrayRequest { values: vec![1.0], ..Default::default() }
    });
    rig.stub().upload_array(stream::iter([first]).chain(late)).await.unwrap();
    renewed.contents().await.unwrap();
    eventually("both expired", async || rig.usage("device_bytes").await == 0).await;
    assert_refused(
        rig.stub().get_session(GetSessionRequest { session: idle }).await,
        Code::NotFound,
        &["expired after 1 s"],
    );
}

#[tokio::test]
async fn a_dropped_session_is_closed() {
    let rig = Rig::new().await;
    drop(rig.client.open_session().await.unwrap());
    eventually("it was closed", async || rig.usage("sessions").await == 1).await;
}

#[tokio::test]
async fn a_retried_create_makes_no_second_object() {
    let rig = Rig::new().await;
    let open = || {
        rig.client.open_session_with(OpenSessionRequest {
            request_id: "a long random request id".into(),
            ..Default::default()
        })
    };
    let (session, again) = tokio::try_join!(open(), open()).unwrap();
    assert_eq!(session.id, again.id);

    let setup = CreateSetupRequest {
        request_id: "s".into(),
        ..CreateSetupRequest::new(rough_box(&[2]), 2)
    };
    let (first, second) = tokio::join!(session.setup(setup.clone()), session.setup(setup));
    let operator = CreateOperatorRequest {
        request_id: "o".into(),
        ..CreateOperatorRequest::new(&first.id, helmholtz("1", ""))
    };
    let array = CreateArrayRequest {
        session: session.id.clone(),
        request_id: "a".into(),
        setup: second.id,
        ..Default::default()
    };
    let upload = UploadArrayRequest {
        session: session.id.clone(),
        request_id: "u".into(),
        length: 1,
        values: vec![1.0],
        ..Default::default()
    };
    for _ in 0..2 {
        session.create_operator(operator.clone()).await.unwrap();
        session.stub().create_array(array.clone()).await.unwrap();
        session.stub().upload_array(stream::iter([upload.clone()])).await.unwrap();
    }
    let contents = session.contents().await.unwrap();
    assert_eq!([contents.setups.len(), contents.operators.len(), contents.arrays.len()], [1, 1, 2]);
    let other = UploadArrayRequest { values: vec![2.0], ..upload };
    assert_refused(
        session.stub().upload_array(stream::iter([other])).await,
        Code::InvalidArgument,
        &["a different request"],
    );
    let guessable = OpenSessionRequest { request_id: "1".into(), ..Default::default() };
    assert_refused(rig.client.open_session_with(guessable).await, Code::InvalidArgument, &["UUID"]);
}

#[tokio::test]
async fn a_session_elsewhere_or_from_before_a_restart_is_reported_as_such() {
    let named =
        |name: &'static str| Rig::on(devices(), move |options| options.replica = name.into());
    let (first, second, restarted) =
        (named("sumfac-0").await, named("sumfac-1").await, named("sumfac-0").await);
    let renew = async |rig: &Rig, session: &str| {
        rig.stub().renew_session(RenewSessionRequest { session: session.into() }).await
    };
    assert_eq!(first.replica, "sumfac-0");
    assert_refused(
        renew(&second, &first.id).await,
        Code::FailedPrecondition,
        &["replica sumfac-0"],
    );
    assert_refused(renew(&restarted, &first.id).await, Code::NotFound, &["lost", "restarted"]);
    assert_refused(renew(&first, "anything").await, Code::NotFound, &["no such session"]);
}

#[tokio::test]
async fn an_id_names_nothing_in_another_session_or_server() {
    let (rig, restarted) = (Rig::new().await, Rig::new().await);
    let sibling = rig.client.open_session().await.unwrap();
    let (array, setup) = (
        rig.upload(&[1.0]).await.unwrap(),
        rig.setup(CreateSetupRequest::new(rough_box(&[2]), 1)).await,
    );
    for other in [&sibling, &restarted.session] {
        let own = other.upload(&[2.0]).await.unwrap();
        other.setup(CreateSetupRequest::new(rough_box(&[2]), 1)).await;
        assert_refused(other.download::<f64>(&array).await, Code::NotFound, &[&array]);
        assert_refused(other.delete(&setup.id).await, Code::NotFound, &[&setup.id]);
        assert_eq!(other.download::<f64>(&own).await.unwrap(), [2.0]);
    }
}

#[tokio::test]
async fn a_client_inside_the_cluster_dials_its_replica() {
    let rig =
        Rig::on(devices(), |options| options.replica_address = Some("127.0.0.1:1".into())).await;
    let options = sumfac::client::ConnectOptions { dial_replica: true, ..Default::default() };
    let client = Client::connect(&rig.server.address.to_string(), options).await.unwrap();
    assert_refused(client.open_session().await, Code::Unavailable, &["127.0.0.1:1"]);
}

#[tokio::test]
async fn recycled_memory_shows_nothing_of_its_last_owner() {
    const MARKER: u32 = 0x4242_4242;
    let rig = Rig::apart(|_| ()).await;
    let owner = rig.client.open_session().await.unwrap();
    for length in (4..22).flat_map(|power| [1 << power; 3]) {
        owner.download::<u32>(&owner.upload(&vec![MARKER; length]).await.unwrap()).await.unwrap();
    }
    let stolen_id = owner.upload(&[MARKER]).await.unwrap();
    assert_refused(rig.download::<u32>(&stolen_id).await, Code::NotFound, &[]);
    owner.close().await.unwrap();

    // Most of these nodes belong to no cell, so no kernel writes their entries.
    let (cell_nodes, cell_dofs) = (Reals::inline([0.0, 1.0]), Indices::inline([0, 1]));
    let mesh = CellMesh { dim: 1, n_dofs: 100_000, cell_nodes, cell_dofs, ..Default::default() };
    let setup = rig
        .setup(CreateSetupRequest {
            assembly: Assembly::Colouring.into(),
            ..CreateSetupRequest::new(mesh, 1)
        })
        .await;
    let (operator, x) = (
        rig.operator(&setup, helmholtz("1", "x")).await.id,
        rig.zeros(100_000, ElementType::Float64).await.unwrap(),
    );
    let tasks = [
        Task::new(ApplyStep::new(&operator)).input_array(&x),
        Task::new(DiagonalStep { operator: operator.clone() }),
        Task::new(RightHandSideStep { operator, ..Default::default() }),
        Task::new(EvaluateStep::new(&setup.id, &["0", "x"])),
        Task::new(IntegrateStep { setup: setup.id.clone(), ..Default::default() }),
        Task::new(IntegralStep::new(&setup.id, &["0", "1"])),
        Task::new(InterpolateStep::new(&setup.id, "[0, x]")),
        Task::new(ConstrainStep { setup: setup.id.clone(), action: 0 }).input_array(&x),
        Task::new(NormsStep { x: x.clone() }),
        combine(&[(1.0, &x)], 0.0),
    ];
    let has_marker = |values: Vec<f64>| bytemuck::cast_slice(&values).contains(&MARKER);
    for task in tasks {
        assert!(!has_marker(rig.values(task.clone()).await));
        assert!(!has_marker(
            rig.download(&rig.run(task.keep()).await.unwrap().array).await.unwrap()
        ));
    }
    for length in (4..22).map(|power| 1 << power) {
        let zeros = rig.zeros(length, ElementType::Uint32).await.unwrap();
        assert!(rig.download::<u32>(&zeros).await.unwrap().iter().all(|&entry| entry == 0));
    }
}
