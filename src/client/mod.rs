//! The Rust client: it chunks arrays, renews leases and follows a session to its replica.
//!
//! ```
//! use sumfac::client::{Client, proto};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let options = sumfac::service::ServerOptions::private(Default::default());
//! # let devices = sumfac::backend::open(&options.backend)?;
//! # let server = sumfac::service::Server::start(options, devices).await?;
//! # let address = server.address.to_string();
//! let session = Client::connect(&address, Default::default()).await?.open_session().await?;
//! let mesh = proto::BoxMesh { cells: vec![4, 4, 4], ..Default::default() };
//! let setup = session.create_setup(proto::CreateSetupRequest::new(mesh, 3)).await?;
//! let form = proto::Helmholtz { mass: "1".into(), ..Default::default() };
//! let mass = session.create_operator(proto::CreateOperatorRequest::new(&setup.id, form)).await?;
//!
//! let y = session.apply(&mass.id, &vec![1.0; setup.vector_length as usize]).await?;
//! assert!((y.iter().sum::<f64>() - 1.0).abs() < 1e-12); // the cube's volume
//! session.close().await?;
//! # Ok(())
//! # }
//! ```

mod builders;
mod mesh_file;
mod session;
mod studies;
mod task;

use tonic::metadata::{Ascii, MetadataValue};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Request, Status};

pub use self::mesh_file::MeshFile;
pub use self::session::Session;
pub use self::task::{Outcome, Task};
pub use crate::service::proto;
use crate::service::{CONNECTION_WINDOW, FRAME_BYTES, KEEPALIVE, REPLICA_KEY, STREAM_WINDOW};

pub type Result<T> = std::result::Result<T, Status>;

/// The generated client, with the token and the replica's name added to each call.
pub type Stub =
    proto::sumfac_service_client::SumfacServiceClient<InterceptedService<Channel, Headers>>;

#[derive(Clone, Default)]
pub struct ConnectOptions {
    pub token: Option<String>,
    /// The authority that signed the server's certificate, in PEM. It turns TLS on; an `https://`
    /// address does so too, with the system's authorities.
    pub ca: Option<Vec<u8>>,
    /// A certificate and its key in PEM, for mutual TLS.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    /// Dial a session's replica itself, as clients inside its cluster should.
    pub dial_replica: bool,
}

#[derive(Clone)]
pub struct Headers(Vec<(&'static str, MetadataValue<Ascii>)>);

impl Interceptor for Headers {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>> {
        for (key, value) in &self.0 {
            request.metadata_mut().insert(*key, value.clone());
        }
        Ok(request)
    }
}

#[derive(Clone)]
pub struct Client {
    channel: Channel,
    scheme: &'static str,
    options: ConnectOptions,
}

impl Client {
    /// `address` is `HOST:PORT`, or that after `http://` or `https://`.
    pub async fn connect(address: &str, options: ConnectOptions) -> Result<Self> {
        let secure =
            address.starts_with("https://") || options.ca.is_some() || options.identity.is_some();
        let scheme = if secure { "https" } else { "http" };
        let host = address.split_once("://").map_or(address, |(_, host)| host);
        let connect = async {
            let mut endpoint = Endpoint::from_shared(format!("{scheme}://{host}"))?
                .connect_timeout(std::time::Duration::from_secs(10))
                .http2_keep_alive_interval(KEEPALIVE)
                .keep_alive_timeout(KEEPALIVE)
                .initial_stream_window_size(STREAM_WINDOW)
                .initial_connection_window_size(CONNECTION_WINDOW)
                .max_frame_size(FRAME_BYTES);
            if secure {
                let mut tls = match &options.ca {
                    Some(ca) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(ca)),
                    None => ClientTlsConfig::new().with_native_roots(),
                };
                if let Some((certificate, key)) = &options.identity {
                    tls = tls.identity(Identity::from_pem(certificate, key));
                }
                endpoint = endpoint.tls_config(tls)?;
            }
            endpoint.connect().await
        };
        let unreachable = |error| {
            let cause = anyhow::Error::new(error).root_cause().to_string();
            Status::unavailable(format!("cannot connect to {address}: {cause}"))
        };
        Ok(Self { channel: connect.await.map_err(unreachable)?, scheme, options })
    }

    /// A stub whose calls a gateway routes to `replica`, or to any replica.
    pub fn stub(&self, replica: Option<&str>) -> Result<Stub> {
        let token =
            self.options.token.as_ref().map(|token| ("authorization", format!("Bearer {token}")));
        let header = |(key, text): (&'static str, String)| {
            let mut value: MetadataValue<Ascii> = text
                .parse()
                .map_err(|_| Status::invalid_argument(format!("{key} is not plain text")))?;
            value.set_sensitive(key != REPLICA_KEY);
            Ok((key, value))
        };
        let headers = token.into_iter().chain(replica.map(|name| (REPLICA_KEY, name.to_owned())));
        let headers = Headers(headers.map(header).collect::<Result<_>>()?);
        Ok(Stub::new(InterceptedService::new(self.channel.clone(), headers)))
    }

    pub async fn server_info(&self) -> Result<proto::GetServerInfoResponse> {
        Ok(self.stub(None)?.get_server_info(proto::GetServerInfoRequest {}).await?.into_inner())
    }

    pub async fn open_session(&self) -> Result<Session> {
        self.open_session_with(proto::OpenSessionRequest::default()).await
    }

    pub async fn open_session_with(&self, request: proto::OpenSessionRequest) -> Result<Session> {
        let opened = self.stub(None)?.open_session(request).await?.into_inner();
        let mut home = self.clone();
        if self.options.dial_replica && !opened.replica_address.is_empty() {
            home = Self::connect(
                &format!("{}://{}", self.scheme, opened.replica_address),
                home.options,
            )
            .await?;
        }
        Ok(Session::new(home.stub(Some(&opened.replica))?, opened))
    }
}
