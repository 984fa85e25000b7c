//! Servers to test against, and ways to compare their answers.

pub mod meshes;
pub mod plates;
pub mod process;
pub mod reference;
pub mod solving;

use std::fmt::Debug;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use sumfac::backend::{self, BackendOptions, Device};
pub use sumfac::client::proto::*;
pub use sumfac::client::{Client, Session, Task};
use sumfac::service::{Server, ServerOptions};
pub use tonic::Code;
use tonic::Status;

/// Shared, so that each kernel is compiled once for the whole suite.
static DEVICES: LazyLock<Vec<Arc<dyn Device>>> =
    LazyLock::new(|| backend::open(&BackendOptions::default()).unwrap());

pub fn devices() -> Vec<Arc<dyn Device>> {
    DEVICES.clone()
}

pub struct Rig {
    pub server: Server,
    pub client: Client,
    pub session: Session,
}

impl Rig {
    pub async fn new() -> Self {
        Self::on(devices(), |_| ()).await
    }

    /// With devices of its own, whose counters no other test moves.
    pub async fn apart(configure: impl FnOnce(&mut BackendOptions)) -> Self {
        let mut options = BackendOptions::default();
        configure(&mut options);
        Self::on(backend::open(&options).unwrap(), |_| ()).await
    }

    pub async fn on(
        devices: Vec<Arc<dyn Device>>,
        configure: impl FnOnce(&mut ServerOptions),
    ) -> Self {
        let mut options = ServerOptions::private(BackendOptions::default());
        configure(&mut options);
        let server = Server::start(options, devices).await.unwrap();
        let client =
            Client::connect(&server.address.to_string(), Default::default()).await.unwrap();
        Self { session: client.open_session().await.unwrap(), server, client }
    }

    pub async fn usage(&self, name: &str) -> u64 {
        self.client.server_info().await.unwrap().usage[name]
    }

    pub async fn is_gpu(&self) -> bool {
        self.client.server_info().await.unwrap().backend == "cuda"
    }
}

impl std::ops::Deref for Rig {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

/// Short forms of the calls that a test expects to succeed.
pub trait Shortcuts {
    async fn setup(&self, request: CreateSetupRequest) -> SetupInfo;

    async fn operator(
        &self,
        setup: &SetupInfo,
        form: impl Into<create_operator_request::Form>,
    ) -> OperatorInfo;

    async fn values(&self, task: Task) -> Vec<f64>;

    async fn interpolate(&self, setup: &SetupInfo, expression: &str) -> Vec<f64> {
        self.values(Task::new(InterpolateStep::new(&setup.id, expression))).await
    }

    async fn times(&self, operator: &OperatorInfo, x: &[f64]) -> Vec<f64> {
        self.values(Task::new(ApplyStep::new(&operator.id)).input(x)).await
    }
}

impl Shortcuts for Session {
    async fn setup(&self, request: CreateSetupRequest) -> SetupInfo {
        self.create_setup(request).await.unwrap()
    }

    async fn operator(
        &self,
        setup: &SetupInfo,
        form: impl Into<create_operator_request::Form>,
    ) -> OperatorInfo {
        self.create_operator(CreateOperatorRequest::new(&setup.id, form)).await.unwrap()
    }

    async fn values(&self, task: Task) -> Vec<f64> {
        self.run(task).await.unwrap().values()
    }
}

pub fn helmholtz(diffusion: &str, mass: &str) -> Helmholtz {
    Helmholtz { diffusion: diffusion.into(), mass: mass.into(), ..Default::default() }
}

pub fn terms(value: &str, flux: &str) -> Terms {
    Terms { value: value.into(), flux: flux.into() }
}

pub fn gauss(points: usize) -> Option<Quadrature> {
    Some(Quadrature { gauss: points as u32, ..Default::default() })
}

/// A box with moved vertices.
pub fn rough_box(cells: &[u32]) -> BoxMesh {
    BoxMesh { cells: cells.into(), distortion: 0.15, ..Default::default() }
}

/// The same, with curved cells if the degree allows.
pub fn bent_box(cells: &[u32], geometry_degree: u32) -> BoxMesh {
    BoxMesh {
        geometry_degree,
        bend: if geometry_degree > 1 { 0.03 } else { 0.0 },
        ..rough_box(cells)
    }
}

pub fn noise(length: usize, seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| 2.0 * random.f64() - 1.0).collect()
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Every difference is within `tolerance` times the largest expected entry. NaN never passes.
#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, what: impl Debug) {
    assert_eq!(found.len(), expected.len(), "{what:?}");
    assert!(!expected.is_empty(), "{what:?}");
    let allowed = tolerance * expected.iter().fold(0.0, |most, x| x.abs().max(most));
    for (i, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).abs() <= allowed,
            "{what:?}: entry {i} is {found:e}, not {expected:e}"
        );
    }
}

/// The call failed with this code, and its message has all these parts.
#[track_caller]
pub fn assert_refused<T>(outcome: Result<T, Status>, code: Code, parts: &[&str]) -> Status {
    let Err(status) = outcome else {
        panic!("the call succeeded; expected {code:?} with {parts:?}")
    };
    assert!(
        status.code() == code && parts.iter().all(|part| status.message().contains(part)),
        "expected {code:?} with {parts:?}, got {:?}: {}",
        status.code(),
        status.message()
    );
    status
}

/// Waits for something that happens in the background.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..1500 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("it never happened that {what}");
}
