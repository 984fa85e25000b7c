//! Which server a client command talks to.

use std::path::PathBuf;

use super::files::read_text;
use crate::backend::{self, BackendOptions};
use crate::client::{Client, ConnectOptions};
use crate::service::{Server, ServerOptions, WarmUp};

#[derive(clap::Args)]
#[command(next_help_heading = "Server", about = None, long_about = None)]
pub struct ServerChoice {
    /// HOST:PORT, or https://HOST:PORT. Without it, a server is started in this process.
    #[arg(long, env = "SUMFAC_SERVER")]
    server: Option<String>,
    /// A file that holds a bearer token.
    #[arg(long, env = "SUMFAC_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// The authority that signed the server's certificate, in PEM.
    #[arg(long, env = "SUMFAC_CA_FILE")]
    ca_file: Option<PathBuf>,
    /// A client certificate, in PEM.
    #[arg(long, env = "SUMFAC_CERT_FILE", requires = "key_file")]
    cert_file: Option<PathBuf>,
    /// Its private key, in PEM.
    #[arg(long, env = "SUMFAC_KEY_FILE", requires = "cert_file")]
    key_file: Option<PathBuf>,
    /// Dial each session's replica itself, as clients inside its cluster should.
    #[arg(long, env = "SUMFAC_DIAL_REPLICA")]
    dial_replica: bool,
    #[command(flatten)]
    backend: BackendOptions,
}

pub struct Connection {
    pub client: Client,
    address: String,
    options: ConnectOptions,
    _own_server: Option<(Server, WarmUp)>,
}

impl ServerChoice {
    pub fn credential_files(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.token_file, &self.ca_file, &self.cert_file, &self.key_file].into_iter().flatten()
    }

    pub async fn connect(&self) -> anyhow::Result<Connection> {
        let (address, options, _own_server) = if let Some(address) = self.server.clone() {
            let read = |path: &Option<PathBuf>| path.as_deref().map(read_text).transpose();
            let pem = |path| anyhow::Ok(read(path)?.map(String::into_bytes));
            let options = ConnectOptions {
                token: read(&self.token_file)?.map(|token| token.trim().to_owned()),
                ca: pem(&self.ca_file)?,
                identity: pem(&self.cert_file)?.zip(pem(&self.key_file)?),
                dial_replica: self.dial_replica,
            };
            (address, options, None)
        } else {
            let devices = backend::open(&self.backend)?;
            let warm_up = WarmUp::start(&devices);
            let server =
                Server::start(ServerOptions::private(self.backend.clone()), devices).await?;
            (server.address.to_string(), ConnectOptions::default(), Some((server, warm_up)))
        };
        Ok(Connection {
            client: Client::connect(&address, options.clone()).await?,
            address,
            options,
            _own_server,
        })
    }
}

impl Connection {
    /// A client on a connection of its own.
    pub async fn another_client(&self) -> anyhow::Result<Client> {
        Ok(Client::connect(&self.address, self.options.clone()).await?)
    }
}
