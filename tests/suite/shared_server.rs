//! What one caller can and cannot hold of a server: messages, connections and cores.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;
use tonic_health::pb::HealthCheckRequest;
use tonic_types::StatusExt;

use crate::support::process::Served;
use crate::support::{
    ApplyStep, BoundaryTerm, BoxMesh, Client, Code, ComputeRequest, ComputeResponse,
    CreateArrayRequest, CreateOperatorRequest, CreateSetupRequest, CreateSolverRequest,
    DiagonalStep, DownloadArrayRequest, ElementType, GetServerInfoRequest, IntegralStep,
    IntegrateStep, Load, NormsStep, Preconditioner, ProbeStep, Rig, Session, SetupInfo, Shortcuts,
    SolveRequest, SolveResponse, SolveStep, Task, assert_close, assert_refused, devices,
    eventually, gauss, helmholtz, noise, rough_box, terms,
};

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

/// A stream that has had its one step answered, and stays open.
pub async fn resting_stream(session: &Session) -> Streaming<ComputeResponse> {
    let step = Some(NormsStep { x: session.upload(&[1.0]).await.unwrap() }.into());
    let request = ComputeRequest { session: session.id.clone(), step, ..Default::default() };
    let requests = stream::iter([request]).chain(stream::pending());
    let mut replies = session.stub().compute(requests).await.unwrap().into_inner();
    replies.message().await.unwrap().unwrap();
    replies
}

/// A solve that has begun, and outlasts any test unless it is dropped.
pub async fn endless_solve(session: &Session) -> Streaming<SolveResponse> {
    let mesh = BoxMesh { dirichlet: true, ..rough_box(&[100_000]) };
    let setup = session
        .setup(CreateSetupRequest { quadrature: gauss(20), ..CreateSetupRequest::new(mesh, 8) })
        .await;
    let request = CreateSolverRequest {
        operator: session.operator(&setup, helmholtz("1", "")).await.id,
        preconditioner: Preconditioner::None.into(),
        ..Default::default()
    };
    let solve = Some(SolveStep {
        solver: session.create_solver(request).await.unwrap().id,
        load: Some(Load { terms: Some(terms("1", "")), ..Default::default() }),
        max_iterations: 100_000,
        ..Default::default()
    });
    let request = SolveRequest { session: session.id.clone(), solve, ..Default::default() };
    let mut replies = session.stub().solve(request).await.unwrap().into_inner();
    replies.message().await.unwrap().unwrap();
    replies
}

/// Begins a CreateMesh on a connection of its own, and sends nothing of its message but the length.
async fn begin_message(rig: &Rig, length: u32) -> TcpStream {
    let frame = |kind: u8, flags: u8, body: &[u8]| {
        [&[0, 0, body.len() as u8, kind, flags, 0, 0, 0, 1], body].concat()
    };
    let path = b"/sumfac.v1.SumfacService/CreateMesh";
    // POST, http and the name of the path are entries of HPACK's static table.
    let headers = [&[0x83, 0x86, 0x04, path.len() as u8], &path[..]].concat();
    let message = [&[0], &length.to_be_bytes()[..]].concat();
    let mut peer = TcpStream::connect(rig.server.address).await.unwrap();
    peer.write_all(&[PREFACE, &frame(1, 4, &headers), &frame(0, 0, &message)].concat())
        .await
        .unwrap();
    peer
}

async fn create_array(session: &Session, length: usize) -> Result<(), tonic::Status> {
    let request = CreateArrayRequest {
        session: session.id.clone(),
        values: vec![1.0; length],
        ..Default::default()
    };
    session.stub().create_array(request).await.map(drop)
}

async fn tight_rig(stall_seconds: u32) -> Rig {
    Rig::on(devices(), |options| {
        options.limits.max_transit_bytes = Some(24 << 20);
        options.limits.max_stall_seconds = stall_seconds;
    })
    .await
}

#[tokio::test]
async fn unfinished_messages_count_until_they_are_given_up_on() {
    let rig = tight_rig(4).await;
    let _peers = futures_util::future::join_all((0..8).map(|_| begin_message(&rig, 3 << 20))).await;
    eventually("they were counted", async || rig.usage("transit_bytes").await == 24 << 20).await;
    let refusal =
        assert_refused(create_array(&rig, 1000).await, Code::ResourceExhausted, &["in transit"]);
    assert!(refusal.get_details_retry_info().is_some());
    create_array(&rig, 10).await.unwrap();
    eventually("they timed out", async || rig.usage("transit_bytes").await == 0).await;
    create_array(&rig, 500_000).await.unwrap();
}

#[tokio::test]
async fn a_message_that_would_blow_up_is_refused_after_the_steps_before_it() {
    let rig = Rig::new().await;
    let boundary = vec![BoundaryTerm::default(); 1 << 20];
    let request = CreateOperatorRequest { boundary: boundary.clone(), ..Default::default() };
    let unary = rig.stub().create_operator(request).await.map(drop);

    let norms = Task::new(NormsStep { x: rig.upload(&[-2.0]).await.unwrap() });
    let solve =
        SolveStep { load: Some(Load { boundary, ..Default::default() }), ..Default::default() };
    let mut outcomes = rig.run_all([norms, Task::new(solve)]).await.unwrap();
    assert_eq!(outcomes.next().await.unwrap().unwrap().values(), [2.0; 3]);
    for outcome in [unary, outcomes.next().await.unwrap().map(drop)] {
        let refusal = assert_refused(outcome, Code::ResourceExhausted, &["once decoded"]);
        assert!(refusal.get_details_retry_info().is_none());
    }
}

#[tokio::test]
async fn requests_that_wait_for_a_solve_count_and_a_listing_does_not_wait() {
    let rig = tight_rig(60).await;
    let solve = endless_solve(&rig).await;
    let contents = rig.contents().await.unwrap();
    assert_eq!(contents.operators[0].setup, contents.setups[0].id);
    assert_eq!(contents.solvers[0].preconditioner(), Preconditioner::None);

    let mut calls = stream::FuturesUnordered::new();
    for waiting in 1..=6 {
        calls.push(create_array(&rig, 400_000));
        tokio::select! {
            outcome = calls.next() => panic!("it did not wait: {outcome:?}"),
            () = eventually("it waited", async || rig.usage("queued_work").await == 1 + waiting) => (),
        }
    }
    assert_refused(create_array(&rig, 400_000).await, Code::ResourceExhausted, &["in transit"]);
    drop(solve);
    calls.try_collect::<()>().await.unwrap();
    eventually("all was given back", async || rig.usage("transit_bytes").await == 0).await;
}

#[tokio::test]
async fn a_stream_of_large_steps_is_not_refused_for_its_own_backlog() {
    let rig = tight_rig(60).await;
    let setup = rig.setup(CreateSetupRequest::new(rough_box(&[4]), 1)).await;
    let u = rig.upload(&[3.0; 5]).await.unwrap();
    let y = rig.zeros(300_000, ElementType::Float64).await.unwrap();
    let probe = ProbeStep { setup: setup.id, points: vec![0.5; 300_000] };
    let tasks = std::iter::repeat_n(Task::new(probe).input_array(&u).output_array(&y), 12);
    rig.run_all(tasks).await.unwrap().try_for_each(async |_| Ok(())).await.unwrap();
    assert_close(&rig.download(&y).await.unwrap(), &vec![3.0; 300_000], 1e-14, "the values");
}

#[tokio::test]
async fn resting_streams_give_their_buffers_back_and_go_on() {
    let rig = tight_rig(60).await;
    let setup = rig.setup(CreateSetupRequest::new(rough_box(&[4]), 1)).await;
    let u = rig.upload(&[3.0; 5]).await.unwrap();
    let y = rig.zeros(200_000, ElementType::Float64).await.unwrap();
    let probe = ProbeStep { setup: setup.id, points: vec![0.5; 200_000] };
    let task = Task::new(probe).input_array(&u).output_array(&y);
    let mut streams = Vec::new();
    for _ in 0..20 {
        let (to_server, tasks) = mpsc::unbounded_channel();
        to_server.send(task.clone()).unwrap();
        let mut outcomes = rig.run_stream(UnboundedReceiverStream::new(tasks)).await.unwrap();
        outcomes.next().await.unwrap().unwrap();
        streams.push((to_server, outcomes));
    }
    eventually("all was given back", async || rig.usage("transit_bytes").await == 0).await;
    for (to_server, outcomes) in &mut streams {
        to_server.send(Task::new(NormsStep { x: u.clone() })).unwrap();
        assert_eq!(outcomes.next().await.unwrap().unwrap().values()[0], 15.0);
    }
}

#[tokio::test]
async fn uploads_wait_for_room() {
    let rig = tight_rig(60).await;
    let values = noise(1 << 19, 1);
    let upload = async |_| {
        let client = Client::connect(&rig.server.address.to_string(), Default::default()).await;
        let session = client.unwrap().open_session().await.unwrap();
        let array = session.upload(&values).await.unwrap();
        assert_eq!(session.download::<f64>(&array).await.unwrap(), values);
    };
    futures_util::future::join_all((0..24).map(upload)).await;
}

#[tokio::test]
async fn calls_that_wait_for_a_turn_leave_their_connection_to_others() {
    let rig = Rig::new().await;
    let client =
        Client::connect(&rig.server.address.to_string(), Default::default()).await.unwrap();
    let (busy, other) = tokio::try_join!(client.open_session(), client.open_session()).unwrap();
    let setup = busy.setup(CreateSetupRequest::new(rough_box(&[(1 << 20) - 1]), 1)).await;
    let mass = busy.operator(&setup, helmholtz("", "1")).await.id;
    let solve = endless_solve(&busy).await;

    let values = vec![1.0; 1 << 20];
    let apply = Task::new(ApplyStep::new(&mass)).input(&values);
    let mut streams = Vec::new();
    for _ in 0..3 {
        streams.push(busy.run_all(std::iter::repeat_n(apply.clone(), 4)).await.unwrap());
    }
    let uploads = futures_util::future::try_join_all((0..6).map(|_| busy.upload(&values)));
    let meanwhile = async {
        eventually("all waited", async || rig.usage("queued_work").await == 1 + 3 + 6).await;
        let array = other.upload(&values).await.unwrap();
        assert_eq!(other.download::<f64>(&array).await.unwrap(), values);
        drop((streams, solve));
    };
    let (arrays, ()) = tokio::join!(uploads, meanwhile);
    assert_eq!(busy.download::<f64>(&arrays.unwrap()[5]).await.unwrap(), values);
}

#[tokio::test]
async fn unread_replies_count_and_only_large_ones_wait_for_them() {
    let rig = tight_rig(60).await;
    let array = rig.upload(&vec![7.0; 1 << 20]).await.unwrap();
    let idler = Client::connect(&rig.server.address.to_string(), Default::default()).await.unwrap();
    let request =
        DownloadArrayRequest { session: rig.id.clone(), array: array.clone(), binary: true };
    let mut unread = Vec::new();
    for _ in 0..24 {
        unread.push(idler.stub(None).unwrap().download_array(request.clone()).await.unwrap());
    }
    eventually("the room was used up", async || rig.usage("transit_bytes").await == 21 << 20).await;
    let small = rig.upload(&[2.0; 1000]).await.unwrap();
    assert_eq!(rig.download::<f64>(&small).await.unwrap(), [2.0; 1000]);
    let (values, ()) = tokio::join!(rig.download::<f64>(&array), async { drop(unread) });
    assert_eq!(values.unwrap(), vec![7.0; 1 << 20]);
    eventually("all was given back", async || rig.usage("transit_bytes").await == 0).await;
}

#[tokio::test]
async fn connections_that_never_say_who_is_there_are_closed() {
    let server = Served::start(&["--max-stall-seconds", "1"]);
    let session = server.client().await.open_session().await.unwrap();
    let mut peers = Vec::new();
    for address in [&server.address, &server.admin_address] {
        for greeting in [b"", &PREFACE[..10], PREFACE, b"GET /metrics HTTP/1.1\r\n"] {
            let mut peer = TcpStream::connect(address).await.unwrap();
            peer.write_all(greeting).await.unwrap();
            peers.push(peer);
        }
    }
    let mut health = crate::faults::health_client(&server.address).await;
    health.check(HealthCheckRequest::default()).await.unwrap();
    for mut peer in peers {
        let closed =
            tokio::time::timeout(Duration::from_secs(25), peer.read_to_end(&mut Vec::new())).await;
        assert!(closed.is_ok());
    }
    let connections = async || {
        session.stub().get_server_info(GetServerInfoRequest {}).await.unwrap().get_ref().usage["connections"]
    };
    eventually("only the session's was left", async || connections().await == 1).await;
    health.check(HealthCheckRequest::default()).await.unwrap();
}

#[tokio::test]
async fn idle_streams_and_connections_give_way_only_at_a_limit() {
    let rig = Rig::on(devices(), |options| {
        options.limits.max_stall_seconds = 1;
        options.limits.max_streams = 2;
        options.limits.max_connections = 2;
    })
    .await;
    let mut first = resting_stream(&rig).await;
    tokio::time::sleep(Duration::from_millis(2500)).await;
    assert_eq!(rig.usage("streams").await, 1);
    let second = resting_stream(&rig).await;
    assert_refused(first.message().await, Code::DeadlineExceeded, &["rested"]);
    drop(second);

    let address = rig.server.address.to_string();
    let idler = Client::connect(&address, Default::default()).await.unwrap();
    let session = idler.open_session().await.unwrap();
    let array = session.upload(&[5.0]).await.unwrap();
    eventually("it was sent away", async || rig.usage("connections").await == 1).await;
    assert_eq!(session.download::<f64>(&array).await.unwrap(), [5.0]);
}

/// Minutes of work on a CPU.
async fn costly_setup(session: &Session) -> (SetupInfo, String) {
    let request = CreateSetupRequest::new(rough_box(&[30; 3]), 1);
    let series = Vec::from_iter((1..300).map(|k| format!("sin({k} * x + y * z)"))).join(" + ");
    (session.setup(CreateSetupRequest { quadrature: gauss(20), ..request }).await, series)
}

#[tokio::test]
async fn long_steps_on_the_cpu_let_others_through_and_stop_with_their_outputs_whole() {
    let server = Served::start_with(|command| {
        command.args(["--backend", "cpu"]).env("RAYON_NUM_THREADS", "2");
    });
    let client = server.client().await;
    let queued_work = async || client.server_info().await.unwrap().usage["queued_work"];
    let bystander = client.open_session().await.unwrap();
    let square = bystander.setup(CreateSetupRequest::new(rough_box(&[100; 2]), 2)).await;
    let mass = bystander.operator(&square, helmholtz("", "1")).await;
    let x = noise(square.n_dofs as usize, 1);
    let alone = bystander.times(&mass, &x).await;

    let mut running = Vec::new();
    for kind in 0..4 {
        let session = client.open_session().await.unwrap();
        let (setup, series) = costly_setup(&session).await;
        let operator = session.operator(&setup, helmholtz("1", "1")).await.id;
        let input = session.upload(&vec![1.0; setup.n_dofs as usize]).await.unwrap();
        let before = vec![4.0; if kind == 0 { 1 } else { setup.n_dofs as usize }];
        let output = session.upload(&before).await.unwrap();
        let task = match kind {
            0 => Task::new(IntegralStep::new(&setup.id, &[&series])),
            1 => Task::new(IntegrateStep {
                setup: setup.id,
                terms: Some(terms(&series, "")),
                ..Default::default()
            }),
            2 => Task::new(ApplyStep::new(&operator)).input_array(&input),
            _ => Task::new(DiagonalStep { operator }),
        };
        running.push((session, task.output_array(&output), output, before));
    }
    let mut calls = Vec::new();
    for (session, task, ..) in &running {
        calls.push(session.run_all([task.clone()]).await.unwrap());
    }
    eventually("all ran", async || queued_work().await == 4).await;
    assert_eq!(bystander.times(&mass, &x).await, alone);
    assert_eq!(queued_work().await, 4);
    drop(calls);
    eventually("all stopped", async || queued_work().await == 0).await;
    for (session, _, output, before) in running {
        assert_eq!(session.download::<f64>(&output).await.unwrap(), before);
    }
}
