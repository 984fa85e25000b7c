//! Who may call: bearer tokens and TLS, from files that may be replaced while the server runs.

mod tls;
mod tokens;
mod watched;

use std::path::PathBuf;
use std::time::Duration;

use http::HeaderMap;
use tokio_util::sync::CancellationToken;

pub use self::tls::{ClientCertificate, Tls};
use self::tokens::Tokens;
use crate::error::{Error, Result, require};
use crate::session::Identity;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Access", about = None, long_about = None)]
pub struct AccessOptions {
    /// Bearer tokens, one "IDENTITY TOKEN" to a line.
    #[arg(long, env = "SUMFAC_TOKENS_FILE")]
    pub tokens_file: Option<PathBuf>,
    /// The server's certificate chain, in PEM.
    #[arg(long, env = "SUMFAC_TLS_CERT_FILE", requires = "tls_key_file")]
    pub tls_cert_file: Option<PathBuf>,
    /// Its private key, in PEM.
    #[arg(long, env = "SUMFAC_TLS_KEY_FILE", requires = "tls_cert_file")]
    pub tls_key_file: Option<PathBuf>,
    /// Demand client certificates that one of these authorities signed.
    #[arg(long, env = "SUMFAC_TLS_CLIENT_CA_FILE", requires = "tls_cert_file")]
    pub tls_client_ca_file: Option<PathBuf>,
    /// Listen beyond loopback although anyone who reaches the port can then use the server.
    #[arg(long, env = "SUMFAC_ALLOW_ANYONE_ON_THE_NETWORK")]
    pub allow_anyone_on_the_network: bool,
}

/// Who a caller has proved to be.
#[derive(Clone)]
pub struct Grant {
    pub identity: Identity,
    /// Cancelled when that proof is withdrawn.
    pub revoked: CancellationToken,
}

impl Grant {
    fn new(name: &str) -> Self {
        Self { identity: Identity(name.into()), revoked: CancellationToken::new() }
    }
}

pub struct Access {
    tokens: Option<Tokens>,
    pub tls: Option<Tls>,
}

impl Access {
    /// A fault in a file is an error now, while someone is there to mend it.
    pub fn new(options: &AccessOptions, address: std::net::SocketAddr) -> Result<Self> {
        if !address.ip().to_canonical().is_loopback() {
            require!(
                options.tokens_file.is_some()
                    || options.tls_client_ca_file.is_some()
                    || options.allow_anyone_on_the_network,
                "refusing to listen on {address} with no authentication: give --tokens-file or \
                 --tls-client-ca-file, or --allow-anyone-on-the-network if that is what you want"
            );
            if options.tokens_file.is_some() && options.tls_cert_file.is_none() {
                tracing::warn!(
                    "tokens cross the network unencrypted unless something else adds TLS"
                );
            }
        }
        let tls =
            |(certificate, key)| Tls::new(certificate, key, options.tls_client_ca_file.as_deref());
        let key_pair = options.tls_cert_file.as_deref().zip(options.tls_key_file.as_deref());
        Ok(Self {
            tokens: options.tokens_file.as_deref().map(Tokens::new).transpose()?,
            tls: key_pair.map(tls).transpose()?,
        })
    }

    /// Picks up changed files, and logs their faults.
    pub fn reload(&self) {
        self.tokens.iter().for_each(Tokens::reload);
        self.tls.iter().for_each(Tls::reload);
    }

    /// Otherwise all callers are one identity.
    pub fn tells_callers_apart(&self) -> bool {
        self.tokens.is_some() || self.tls.as_ref().is_some_and(Tls::demands_certificates)
    }

    /// For an identity whose tokens have all been revoked.
    pub fn time_locked_out(&self, identity: &Identity) -> Option<Duration> {
        self.tokens.as_ref()?.time_locked_out(identity)
    }

    /// The token's identity where there are tokens, or else the client certificate's.
    pub fn identify(
        &self,
        headers: &HeaderMap,
        certificate: Option<&ClientCertificate>,
    ) -> Result<Grant> {
        let refused = |why: &str| Error::Unauthenticated(why.into());
        if let Some(tokens) = &self.tokens {
            let header = headers.get("authorization").and_then(|value| value.to_str().ok());
            let bearer = header
                .and_then(|text| text.split_once(' '))
                .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
            let (_, token) =
                bearer.ok_or_else(|| refused("send the metadata `authorization: Bearer TOKEN`"))?;
            return tokens.grant(token.trim()).ok_or_else(|| refused("the token is not valid"));
        }
        if !self.tells_callers_apart() {
            return Ok(Grant::new("anyone"));
        }
        let name = certificate.and_then(|certificate| certificate.name.as_deref());
        name.map(Grant::new).ok_or_else(|| refused("the client certificate names nobody"))
    }
}
