//! A server's life: listening, housekeeping, draining.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use clap::Parser;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use super::access::{Access, AccessOptions};
use super::gate::{Gate, Purpose};
use super::listener::Port;
use super::metrics::Metrics;
use super::proto;
use super::proto::sumfac_service_server::SERVICE_NAME;
use super::transit::Transit;
use crate::backend::{BackendOptions, Budget, Device};
use crate::error::{Error, Result, require};
use crate::session::{Identity, Limits, Sessions, is_replica_name, unblock};

const ADMIN_CONNECTIONS: u64 = 64;
const HOUSEKEEPING_PERIOD: Duration = Duration::from_millis(250);
const DRAIN_PERIOD: Duration = Duration::from_millis(20);
/// How long the last replies and statuses get to reach their clients.
const FAREWELL: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Parser)]
#[command(about = None, long_about = None)]
pub struct ServerOptions {
    /// The address for gRPC calls.
    #[arg(long, env = "SUMFAC_LISTEN", default_value = "127.0.0.1:50051")]
    pub listen: SocketAddr,
    /// An address for gRPC health checks and /metrics, in plain text and open to all.
    #[arg(long, env = "SUMFAC_ADMIN_LISTEN")]
    pub admin_listen: Option<SocketAddr>,
    /// This server's name among its replicas. Sessions carry it.
    #[arg(long, env = "SUMFAC_REPLICA", default_value = "local")]
    pub replica: String,
    /// The HOST:PORT at which clients inside the cluster reach this replica itself.
    #[arg(long, env = "SUMFAC_REPLICA_ADDRESS")]
    pub replica_address: Option<String>,
    /// How long open sessions may go on after SIGTERM.
    #[arg(long, env = "SUMFAC_GRACE_SECONDS", default_value_t = 25)]
    pub grace_seconds: u32,
    #[command(flatten)]
    pub access: AccessOptions,
    #[command(flatten)]
    pub backend: BackendOptions,
    #[command(flatten)]
    pub limits: Limits,
}

impl ServerOptions {
    /// For a server inside another program: a free port on loopback, with no credentials.
    pub fn private(backend: BackendOptions) -> Self {
        Self {
            listen: (std::net::Ipv4Addr::LOCALHOST, 0).into(),
            admin_listen: None,
            replica: "local".into(),
            replica_address: None,
            grace_seconds: 0,
            access: AccessOptions::default(),
            limits: Limits::default(),
            backend,
        }
    }
}

/// What every call can reach.
pub struct Shared {
    pub options: ServerOptions,
    pub sessions: Sessions,
    pub access: Arc<Access>,
    pub transit: Transit,
    pub metrics: Metrics,
    pub connections: Arc<Budget>,
    /// The calls in progress.
    pub calls: TaskTracker,
}

/// A running server. Dropping it stops it at once.
pub struct Server {
    pub address: SocketAddr,
    pub admin_address: Option<SocketAddr>,
    /// Cancelling this ends the grace period.
    pub hurry: CancellationToken,
    shared: Arc<Shared>,
    health: HealthReporter,
    stop: CancellationToken,
    /// The listeners and their connections.
    transports: TaskTracker,
    /// Ends only with a device's fault.
    housekeeping: JoinSet<Error>,
}

async fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr)> {
    let bound = TcpListener::bind(address)
        .await
        .and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (address, listener) = bound
        .map_err(|error| Error::Unavailable(format!("cannot listen on {address}: {error}")))?;
    Ok((listener, address))
}

impl Server {
    pub async fn start(options: ServerOptions, devices: Vec<Arc<dyn Device>>) -> Result<Self> {
        require!(
            is_replica_name(&options.replica),
            "--replica must be 1 to 63 lower-case letters, digits and hyphens"
        );
        let sessions = Sessions::new(devices, options.limits.clone(), options.replica.clone());
        let access = Arc::new(Access::new(&options.access, options.listen)?);
        let shared = Arc::new(Shared {
            transit: Transit::new(&options.limits, sessions.host_bytes.limit(), &access)?,
            connections: Budget::new("connections", options.limits.max_connections),
            metrics: Metrics::default(),
            calls: TaskTracker::new(),
            access,
            sessions,
            options,
        });
        let (health, health_service) = tonic_health::server::health_reporter();
        let (listener, address) = bind(shared.options.listen).await?;
        let mut server = Self {
            address,
            admin_address: None,
            shared: shared.clone(),
            health,
            stop: CancellationToken::new(),
            hurry: CancellationToken::new(),
            transports: TaskTracker::new(),
            housekeeping: JoinSet::new(),
        };
        server.set_health(ServingStatus::Serving).await;
        server.serve_calls(listener, Routes::new(health_service.clone()));
        if let Some(address) = shared.options.admin_listen {
            let (listener, address) = bind(address).await?;
            server.admin_address = Some(address);
            server.serve_admin(listener, Routes::new(health_service));
        }
        server.housekeeping.spawn(keep_house(shared));
        Ok(server)
    }

    fn serve_calls(&mut self, listener: TcpListener, health: Routes) {
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
        };
        let public = health
            .add_service(reflection().build_v1().expect("the descriptors are valid"))
            .add_service(reflection().build_v1alpha().expect("the descriptors are valid"));
        self.listen(listener, Purpose::Calls, self.shared.connections.clone(), public);
    }

    fn listen(&self, listener: TcpListener, purpose: Purpose, places: Arc<Budget>, public: Routes) {
        let port = Port {
            gate: Gate::new(self.shared.clone(), public.prepare(), purpose),
            shared: self.shared.clone(),
            stop: self.stop.clone(),
            tasks: self.transports.clone(),
            purpose,
            places,
        };
        self.transports.spawn(Arc::new(port).listen(listener));
    }

    /// Kubernetes' gRPC probes speak no TLS and Prometheus no gRPC, so they get a port of their own.
    fn serve_admin(&mut self, listener: TcpListener, health: Routes) {
        const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
        let shared = self.shared.clone();
        let metrics = move || {
            std::future::ready((
                [("content-type", CONTENT_TYPE)],
                shared.metrics.render(&shared.info()),
            ))
        };
        let routes =
            Routes::from(health.into_axum_router().route("/metrics", axum::routing::get(metrics)));
        self.listen(
            listener,
            Purpose::Admin,
            Budget::new("admin connections", ADMIN_CONNECTIONS),
            routes,
        );
    }

    async fn set_health(&self, status: ServingStatus) {
        for service in ["", SERVICE_NAME] {
            self.health.set_service_status(service, status).await;
        }
    }

    async fn refuse_new_sessions(&self) {
        self.shared.sessions.drain();
        self.set_health(ServingStatus::NotServing).await;
    }

    /// An open session may have results that its client has yet to fetch, if it may still call.
    async fn drain(&self) {
        let Shared { sessions, calls, options, access, .. } = &*self.shared;
        self.refuse_new_sessions().await;
        tracing::info!(
            sessions = sessions.count.used(),
            calls = calls.len(),
            "draining; a second signal stops at once"
        );
        let may_call = |owner: &Identity| access.time_locked_out(owner).is_none();
        let finished = async {
            while sessions.has_owner(may_call) || !calls.is_empty() {
                tokio::time::sleep(DRAIN_PERIOD).await;
            }
        };
        let grace = Duration::from_secs(options.grace_seconds.into());
        self.hurry.run_until_cancelled(tokio::time::timeout(grace, finished)).await;
    }

    /// Serves until `signal` comes and the sessions are closed or their grace is over, or until a
    /// device faults, which is the error.
    pub async fn run_until(mut self, signal: impl Future<Output = ()>) -> Result<()> {
        let mut housekeeping = std::mem::take(&mut self.housekeeping);
        let serve = async {
            signal.await;
            self.drain().await;
        };
        let fault = tokio::select! {
            () = serve => None,
            fault = housekeeping.join_next() => {
                Some(fault.and_then(Result::ok).unwrap_or(Error::Internal("housekeeping failed".into())))
            }
        };
        self.refuse_new_sessions().await;
        let reason = fault.clone().unwrap_or(Error::Unavailable(
            "the server has shut down, and the session is lost".into(),
        ));
        let _ = tokio::time::timeout(FAREWELL, self.shared.sessions.end_all(&reason)).await;
        if fault.is_some() {
            // Long enough for a probe or a caller to learn why.
            tokio::time::sleep(FAREWELL).await;
        }
        self.stop.cancel();
        self.transports.close();
        let _ = tokio::time::timeout(FAREWELL, self.transports.wait()).await;
        fault.map_or(Ok(()), Err)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

/// The wait lets a token be replaced, or a faulty file mended, with no session lost.
async fn end_sessions_of_the_revoked(shared: &Shared) {
    let stall = shared.sessions.limits.stall();
    let reason = |owner: &Identity| {
        (shared.access.time_locked_out(owner)? > stall).then(|| {
            let text = format!("the session ended after {} s without a token", stall.as_secs());
            Error::NotFound(text.into())
        })
    };
    shared.sessions.end_by_owner(reason).await;
}

/// Expires sessions and reloads credentials until a device faults.
async fn keep_house(shared: Arc<Shared>) -> Error {
    loop {
        tokio::time::sleep(HOUSEKEEPING_PERIOD).await;
        if let Some(fault) = shared.sessions.devices.iter().find_map(|share| share.device.fault()) {
            return Error::Unavailable(fault);
        }
        shared.metrics.expired_sessions.inc_by(shared.sessions.expire_idle().await as u64);
        end_sessions_of_the_revoked(&shared).await;
        let access = shared.access.clone();
        if let Err(error) = unblock(move || {
            access.reload();
            Ok(())
        })
        .await
        {
            return error;
        }
    }
}
