//! Many clients at once against the real program, some of which vanish in the middle of a call.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::net::{TcpListener, TcpStream};

use crate::algebra::combine;
use crate::support::process::Served;
use crate::support::*;

const CLIENTS: u64 = 64;

/// A client behind a relay. Aborting the relay cuts its connection, as killing its process would.
async fn doomed_client(server: &Served) -> (Client, tokio::task::JoinHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, mut upstream) =
        (listener.local_addr().unwrap(), TcpStream::connect(&server.address).await.unwrap());
    let relay = tokio::spawn(async move {
        let mut downstream = listener.accept().await.unwrap().0;
        drop(listener);
        let _ = tokio::io::copy_bidirectional(&mut downstream, &mut upstream).await;
    });
    (Client::connect(&address.to_string(), Default::default()).await.unwrap(), relay)
}

/// Leaves a session, with an upload or a stream half done, for its lease to clear up.
async fn vanish(server: &Served, mid_upload: bool) {
    let (client, relay) = doomed_client(server).await;
    let session = client
        .open_session_with(OpenSessionRequest { lease_seconds: 3.0, ..Default::default() })
        .await
        .unwrap();
    if mid_upload {
        let first = UploadArrayRequest {
            session: session.id.clone(),
            length: 1 << 16,
            chunk: vec![1; 1 << 18].into(),
            ..Default::default()
        };
        let (mut stub, before) = (session.stub(), session.contents().await.unwrap().device_bytes);
        let cut = async {
            eventually("the upload began", async || {
                session.contents().await.unwrap().device_bytes > before
            })
            .await;
            relay.abort();
        };
        assert!(
            tokio::join!(stub.upload_array(stream::iter([first]).chain(stream::pending())), cut)
                .0
                .is_err()
        );
    } else {
        let array = session.zeros(1 << 14, ElementType::Float64).await.unwrap();
        let mut outcomes = session
            .run_all(std::iter::repeat_n(combine(&[(1.0, &array)], 0.0), 10_000))
            .await
            .unwrap();
        outcomes.next().await.unwrap().unwrap();
        relay.abort();
        assert!(outcomes.any(async |outcome| outcome.is_err()).await);
    }
}

/// Makes calls whose answers are all known: the box's volume is this client's own number.
async fn work(server: &Served, number: u64, rounds: usize, calls: &AtomicUsize) {
    let (session, volume) =
        (server.client().await.open_session().await.unwrap(), 1.0 + number as f64);
    let mesh = BoxMesh { upper: vec![volume, 1.0], ..rough_box(&[5 + number as u32 % 7, 6]) };
    let setup = session.setup(CreateSetupRequest::new(mesh, 2 + number as u32 % 2)).await;
    let mass = session.operator(&setup, helmholtz("", "1")).await;
    let diagonal = session.diagonal(&mass.id).await.unwrap();
    for round in 0..rounds {
        let (value, what) = (1.0 + round as f64, (number, round));
        let x = vec![value; setup.n_dofs as usize];
        assert_close(
            &[session.times(&mass, &x).await.iter().sum()],
            &[value * volume],
            1e-12,
            what,
        );
        let array = session.upload(&x).await.unwrap();
        let y = session
            .run(Task::new(ApplyStep::new(&mass.id)).input_array(&array).keep())
            .await
            .unwrap()
            .array;
        let energy = session.values(Task::new(DotStep { x: array.clone(), y: y.clone() })).await;
        assert_close(&energy, &[value * value * volume], 1e-12, what);
        assert_close(&session.diagonal(&mass.id).await.unwrap(), &diagonal, 1e-14, what);
        assert_eq!(session.download::<f64>(&array).await.unwrap(), x);
        tokio::try_join!(session.delete(&array), session.delete(&y)).unwrap();
        calls.fetch_add(8, Relaxed);
        if round == number as usize % rounds && number.is_multiple_of(2) {
            vanish(server, number.is_multiple_of(4)).await;
        }
    }
    session.close().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn sixty_four_clients_get_right_answers_and_leave_nothing_behind() {
    let server = Served::start(&[]);
    let watcher = server.client().await;
    let levels = async || {
        let usage = watcher.server_info().await.unwrap().usage;
        [
            "sessions",
            "streams",
            "queued_work",
            "device_bytes",
            "host_bytes",
            "transit_bytes",
            "connections",
        ]
        .map(|name| usage[name])
    };
    let (calls, idle) = (AtomicUsize::new(0), levels().await);
    assert_eq!(idle, [0, 0, 0, 0, 0, 0, 1]);
    let load = async |rounds| {
        let clients = futures_util::future::join_all(
            (0..CLIENTS).map(|number| work(&server, number, rounds, &calls)),
        );
        tokio::time::timeout(Duration::from_secs(300), clients).await.expect("no call hangs");
        eventually("all was given back", async || levels().await == idle).await;
        (server.handles(), server.resident_bytes())
    };
    // The first wave fills the pools and caches that are meant to stay.
    let (handles, resident) = load(2).await;
    calls.store(0, Relaxed);
    let (handles_after, resident_after) = load(20).await;
    println!(
        "handles: {handles}, then {handles_after}; resident bytes: {resident}, then {resident_after}"
    );
    assert!(calls.load(Relaxed) >= 10_000);
    assert!(handles_after <= handles);
    // Idle threads hold on to memory until they end, after ten seconds.
    let returned = async || server.resident_bytes() < resident + (256 << 20);
    eventually("the system had its memory back", returned).await;
}
