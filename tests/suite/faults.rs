//! Panics, long calls, a faulted device, and shutting down.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use sumfac::backend::{Counters, Device, Profile, Stream};
use tonic::transport::Channel;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::support::process::Served;
use crate::support::*;

/// A real device that can be made to fault, and that runs a hook in the next call that plans.
struct Troubled {
    inner: Arc<dyn Device>,
    faulted: AtomicBool,
    hook: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

impl Device for Troubled {
    fn name(&self) -> String {
        self.inner.name()
    }

    fn backend(&self) -> &'static str {
        self.inner.backend()
    }

    fn profile(&self) -> Profile {
        let hook = self.hook.lock().unwrap().take();
        hook.into_iter().for_each(|hook| hook());
        self.inner.profile()
    }

    fn capacity(&self) -> u64 {
        self.inner.capacity()
    }

    fn counters(&self) -> &Counters {
        self.inner.counters()
    }

    fn fault(&self) -> Option<String> {
        self.faulted.load(SeqCst).then(|| "the GPU has faulted".into())
    }

    fn stream(self: Arc<Self>) -> sumfac::Result<Arc<dyn Stream>> {
        self.inner.clone().stream()
    }
}

fn troubled() -> Arc<Troubled> {
    Arc::new(Troubled {
        inner: devices().remove(0),
        faulted: AtomicBool::new(false),
        hook: Mutex::default(),
    })
}

fn line() -> CreateSetupRequest {
    CreateSetupRequest::new(rough_box(&[4]), 2)
}

pub async fn health_client(address: &str) -> HealthClient<Channel> {
    let endpoint = Channel::from_shared(format!("http://{address}")).unwrap();
    HealthClient::new(endpoint.connect().await.unwrap())
}

async fn health(address: &str) -> ServingStatus {
    let request = HealthCheckRequest { service: "sumfac.v1.SumfacService".into() };
    health_client(address).await.check(request).await.unwrap().into_inner().status()
}

#[tokio::test]
async fn a_panic_fails_one_call_alone() {
    let device = troubled();
    let rig = Rig::on(vec![device.clone()], |_| ()).await;
    let setup = rig.setup(line()).await;
    let before = rig.contents().await.unwrap();
    *device.hook.lock().unwrap() = Some(Box::new(|| panic!("a planted bug")));
    assert_refused(rig.create_setup(line()).await, Code::Internal, &["failed unexpectedly"]);
    *device.hook.lock().unwrap() = Some(Box::new(|| panic!("a planted bug")));
    assert_refused(
        rig.run(Task::new(IntegralStep::new(&setup.id, &["1"]))).await,
        Code::Internal,
        &["failed unexpectedly"],
    );
    assert_eq!(rig.contents().await.unwrap(), before);
    assert_close(
        &rig.values(Task::new(IntegralStep::new(&setup.id, &["1"]))).await,
        &[1.0],
        1e-14,
        "the length",
    );
}

#[tokio::test]
async fn a_long_call_holds_up_only_its_own_session_whose_queue_is_bounded() {
    let device = troubled();
    let rig = Rig::on(vec![device.clone()], |options| options.limits.max_queued_work = 2).await;
    let (release, released) = std::sync::mpsc::channel::<()>();
    *device.hook.lock().unwrap() = Some(Box::new(move || released.recv().unwrap()));
    let meanwhile = async {
        eventually("the set-up began", async || device.hook.lock().unwrap().is_none()).await;
        let other = rig.client.open_session().await.unwrap();
        other.operator(&other.setup(line()).await, helmholtz("1", "")).await;
        let refuse_a_third = async {
            eventually("a second call waits", async || rig.usage("queued_work").await == 2).await;
            assert_refused(
                rig.zeros(1, ElementType::Float64).await,
                Code::ResourceExhausted,
                &["queued calls"],
            );
            assert_eq!(rig.contents().await.unwrap().arrays, []);
            release.send(()).unwrap();
        };
        tokio::join!(rig.zeros(1, ElementType::Float64), refuse_a_third).0.unwrap()
    };
    let (setup, array) = tokio::join!(rig.setup(line()), meanwhile);
    let contents = rig.contents().await.unwrap();
    assert_eq!((&contents.setups[..], &contents.arrays[0].id), (&[setup][..], &array));
}

#[tokio::test]
async fn a_create_whose_caller_has_left_makes_nothing() {
    let device = troubled();
    let rig = Rig::on(vec![device.clone()], |_| ()).await;
    let (release, released) = std::sync::mpsc::channel::<()>();
    *device.hook.lock().unwrap() = Some(Box::new(move || released.recv().unwrap()));
    let mut request = tonic::Request::new(CreateSetupRequest { session: rig.id.clone(), ..line() });
    request.set_timeout(Duration::from_millis(200));
    assert!(rig.stub().create_setup(request).await.is_err());
    tokio::time::sleep(Duration::from_millis(200)).await;
    release.send(()).unwrap();
    eventually("the set-up ended", async || rig.usage("queued_work").await == 0).await;
    assert_eq!(rig.contents().await.unwrap(), GetSessionResponse::default());
}

#[tokio::test]
async fn a_device_fault_fails_the_health_check_and_ends_the_server() {
    let device = troubled();
    let Rig { server, client, session } = Rig::on(vec![device.clone()], |_| ()).await;
    let address = server.address.to_string();
    let running = tokio::spawn(server.run_until(std::future::pending()));
    assert_eq!(health(&address).await, ServingStatus::Serving);
    device.faulted.store(true, SeqCst);
    eventually("health turned", async || health(&address).await == ServingStatus::NotServing).await;
    assert_refused(session.contents().await, Code::Unavailable, &["faulted"]);
    assert_refused(client.open_session().await, Code::Unavailable, &[]);
    assert!(running.await.unwrap().unwrap_err().to_string().contains("faulted"));
}

/// Starts an upload of two numbers, and returns a way to send the second.
async fn half_an_upload(
    client: &Client,
    session: &Session,
) -> (tokio::sync::oneshot::Sender<()>, tokio::task::JoinHandle<Result<(), tonic::Status>>) {
    let (finish, finished) = tokio::sync::oneshot::channel();
    let message = UploadArrayRequest {
        session: session.id.clone(),
        length: 2,
        values: vec![1.0],
        ..Default::default()
    };
    let messages =
        stream::iter([message.clone()]).chain(stream::once(finished).map(move |_| message.clone()));
    let mut stub = session.stub();
    let upload = tokio::spawn(async move { stub.upload_array(messages).await.map(drop) });
    eventually("the upload began", async || {
        client.server_info().await.unwrap().usage["streams"] == 1
    })
    .await;
    (finish, upload)
}

#[tokio::test]
async fn sigterm_refuses_new_sessions_and_waits_until_the_open_ones_are_closed() {
    let mut server = Served::start(&["--grace-seconds", "600"]);
    let client = server.client().await;
    let session = client.open_session().await.unwrap();
    let (finish, upload) = half_an_upload(&client, &session).await;
    server.terminate();
    eventually("health turned", async || {
        health(&server.admin_address).await == ServingStatus::NotServing
    })
    .await;
    assert_refused(client.open_session().await, Code::Unavailable, &["shutting down"]);
    tokio::time::sleep(Duration::from_millis(300)).await;
    finish.send(()).unwrap();
    upload.await.unwrap().unwrap();
    tokio::time::sleep(Duration::from_millis(300)).await;
    let array = &session.contents().await.unwrap().arrays[0];
    assert_eq!(session.download::<f64>(&array.id).await.unwrap(), [1.0; 2]);
    session.close().await.unwrap();
    assert!(server.exit_status().await.success());
}

#[tokio::test]
async fn a_second_signal_ends_the_grace_period() {
    let mut server = Served::start(&["--grace-seconds", "600"]);
    let client = server.client().await;
    let session = client.open_session().await.unwrap();
    let (_never, upload) = half_an_upload(&client, &session).await;
    server.terminate();
    eventually("it drained", async || server.log().contains("draining")).await;
    server.terminate();
    assert_refused(upload.await.unwrap(), Code::Unavailable, &["shut down"]);
    assert!(server.exit_status().await.success());
}

#[tokio::test]
async fn a_call_that_outlasts_the_grace_period_is_told_so() {
    let mut server = Served::start(&["--grace-seconds", "1"]);
    let client = server.client().await;
    let session = client.open_session().await.unwrap();
    let (_never, upload) = half_an_upload(&client, &session).await;
    server.terminate();
    assert_refused(upload.await.unwrap(), Code::Unavailable, &["shut down"]);
    assert!(server.exit_status().await.success());
}
