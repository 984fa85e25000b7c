//! Who may call: bearer tokens and TLS, from files that may be replaced while the server runs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;
use sha2::{Digest, Sha256};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};
use tonic::Request;

use crate::error::{Error, Result, invalid, require};
use crate::session::Identity;

const SHORTEST_TOKEN: usize = 16;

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

/// Tokens are kept and compared as hashes, so that neither timing nor a dump gives one away.
type Tokens = HashMap<[u8; 32], Identity>;

pub struct Access {
    options: AccessOptions,
    tokens: Watched<Tokens>,
    tls: Watched<ServerConfig>,
}

/// What some files held when they were last valid.
struct Watched<T> {
    contents: RwLock<Vec<Vec<u8>>>,
    value: RwLock<Option<Arc<T>>>,
}

impl<T> Watched<T> {
    fn new() -> Self {
        Self { contents: RwLock::default(), value: RwLock::new(None) }
    }

    fn get(&self) -> Option<Arc<T>> {
        self.value.read().clone()
    }

    /// Parses each new content once, so that a bad file is reported once.
    fn reload(
        &self,
        paths: &[&Option<PathBuf>],
        parse: impl FnOnce(&[Vec<u8>]) -> Result<T>,
    ) -> Result<()> {
        let paths: Vec<&Path> = paths.iter().filter_map(|path| path.as_deref()).collect();
        let read = |path: &&Path| {
            std::fs::read(path).map_err(|error| invalid!("{}: {error}", path.display()))
        };
        let contents: Vec<_> = paths.iter().map(read).collect::<Result<_>>()?;
        if contents != std::mem::replace(&mut *self.contents.write(), contents.clone()) {
            let value = parse(&contents)
                .map_err(|error| error.in_field(&paths[0].display().to_string()))?;
            *self.value.write() = Some(Arc::new(value));
            tracing::info!(file = %paths[0].display(), "loaded credentials");
        }
        Ok(())
    }
}

impl Access {
    pub fn new(options: AccessOptions, address: std::net::SocketAddr) -> Result<Self> {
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
        let access = Self { options, tokens: Watched::new(), tls: Watched::new() };
        access.reload()?;
        Ok(access)
    }

    /// Picks up changed files. What they held before stays in force if they are not valid.
    pub fn reload(&self) -> Result<()> {
        let AccessOptions { tokens_file, tls_cert_file, tls_key_file, tls_client_ca_file, .. } =
            &self.options;
        let tokens = self.tokens.reload(&[tokens_file], |files| parse_tokens(&files[0]));
        let tls = self.tls.reload(&[tls_cert_file, tls_key_file, tls_client_ca_file], |files| {
            tls_config(files).map_err(|error| {
                invalid!("the certificate, key or client CA is not usable: {error}")
            })
        });
        tokens.and(tls)
    }

    pub fn tls(&self) -> Option<Arc<ServerConfig>> {
        self.tls.get()
    }

    /// The token's identity where there are tokens, or else the client certificate's.
    pub fn identify<T>(&self, request: &Request<T>) -> Result<Identity> {
        let refused = |why: &str| Error::Unauthenticated(why.into());
        if let Some(tokens) = self.tokens.get() {
            let header =
                request.metadata().get("authorization").and_then(|value| value.to_str().ok());
            let bearer = header
                .and_then(|text| text.split_once(' '))
                .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
            let (_, token) =
                bearer.ok_or_else(|| refused("send the metadata `authorization: Bearer TOKEN`"))?;
            return tokens
                .get(&hash(token.trim()))
                .cloned()
                .ok_or_else(|| refused("the token is not valid"));
        }
        if self.options.tls_client_ca_file.is_none() {
            return Ok(Identity("anyone".into()));
        }
        let name = request.peer_certs().and_then(|chain| certificate_name(chain.first()?));
        name.map(|name| Identity(name.into()))
            .ok_or_else(|| refused("the client certificate names nobody"))
    }
}

fn hash(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

/// Messages name a line by its number, and never show what is on it.
fn parse_tokens(file: &[u8]) -> Result<Tokens> {
    let text = std::str::from_utf8(file).map_err(|_| invalid!("the file is not UTF-8 text"))?;
    let mut tokens = Tokens::new();
    for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        let (name, token) = match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] => continue,
            [first, ..] if first.starts_with('#') => continue,
            [name, token] => (name, token),
            _ => return Err(invalid!("line {number} is not \"IDENTITY TOKEN\"")),
        };
        require!(
            token.len() >= SHORTEST_TOKEN && token.is_ascii(),
            "the token on line {number} must have at least {SHORTEST_TOKEN} characters, all ASCII"
        );
        let earlier = tokens.insert(hash(token), Identity(name.into()));
        require!(
            earlier.is_none_or(|earlier| *earlier.0 == *name),
            "the token on line {number} is another identity's too"
        );
    }
    require!(!tokens.is_empty(), "the file has no token");
    Ok(tokens)
}

/// From the certificate chain, the key and, if there is one, the client CA.
fn tls_config(files: &[Vec<u8>]) -> Result<ServerConfig, Box<dyn std::error::Error>> {
    // The PEM reader's own errors quote the line, which may be part of a key.
    let certificates = |pem| {
        CertificateDer::pem_slice_iter(pem)
            .collect::<Result<Vec<_>, _>>()
            .map_err(|_| "a certificate is not PEM")
    };
    let key = PrivateKeyDer::from_pem_slice(&files[1])
        .map_err(|_| "the key file holds no private key in PEM")?;
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let builder = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?;
    let builder = match files.get(2) {
        None => builder.with_no_client_auth(),
        Some(authorities) => {
            let mut roots = RootCertStore::empty();
            certificates(authorities)?
                .into_iter()
                .try_for_each(|authority| roots.add(authority))?;
            builder.with_client_cert_verifier(
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build()?,
            )
        }
    };
    let mut config = builder.with_single_cert(certificates(&files[0])?, key)?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok(config)
}

/// The subject and the alternative names, which a renewed certificate keeps. Both count, since
/// some authorities give every workload the same subject.
fn certificate_name(certificate: &[u8]) -> Option<String> {
    let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
    let alternatives = certificate.subject_alternative_name().ok()?;
    let mut names: Vec<_> = alternatives
        .iter()
        .flat_map(|names| &names.value.general_names)
        .map(ToString::to_string)
        .collect();
    names.sort();
    names.insert(0, certificate.subject().to_string());
    names.retain(|name| !name.is_empty());
    (!names.is_empty()).then(|| names.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tokens_file_may_come_from_any_editor() {
        let clean = parse_tokens(b"ada 0123456789abcdef\nbo fedcba9876543210\n").unwrap();
        let saved = "\u{feff}ada\t0123456789abcdef  \r\n\r\n# the second\r\n  bo  fedcba9876543210";
        assert_eq!(parse_tokens(saved.as_bytes()).unwrap(), clean);
    }

    #[test]
    fn a_bad_line_is_named_and_not_shown() {
        for file in ["\n0123456789abcdef", "\nada 01234", "a 0123456789abcdef\nb 0123456789abcdef"]
        {
            let text = parse_tokens(file.as_bytes()).unwrap_err().to_string();
            assert!(text.contains("line 2") && !text.contains("0123"), "{text}");
        }
    }
}
