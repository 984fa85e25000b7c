//! The server's certificate, and the authorities that vouch for its clients.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use parking_lot::{Mutex, RwLock};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::server::danger::ClientCertVerifier;
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{RootCertStore, ServerConfig};
use tokio_rustls::server::TlsStream;

use super::watched::Watched;
use crate::error::{Error, Result, invalid};

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(tokio_rustls::rustls::crypto::ring::default_provider()));

type Verifier = Arc<dyn ClientCertVerifier>;

pub struct Tls {
    key_files: Watched,
    authority_file: Option<Watched>,
    current: RwLock<Current>,
}

struct Current {
    key: Arc<CertifiedKey>,
    /// `None` while the authority's file is not usable, so that nobody gets in.
    verifier: Option<Verifier>,
    config: Option<Arc<ServerConfig>>,
}

impl Current {
    fn new(key: Arc<CertifiedKey>, verifier: Option<Verifier>) -> Self {
        let config = |verifier| {
            let mut config = ServerConfig::builder_with_provider(PROVIDER.clone())
                .with_safe_default_protocol_versions()
                .expect("ring has ciphers for them")
                .with_client_cert_verifier(verifier)
                .with_cert_resolver(Arc::new(SingleCertAndKey::from(key.clone())));
            config.alpn_protocols = vec![b"h2".to_vec()];
            Arc::new(config)
        };
        Self { config: verifier.clone().map(config), key, verifier }
    }
}

/// What a connection's handshake proved.
pub struct ClientCertificate {
    pub name: Option<String>,
    chain: Vec<CertificateDer<'static>>,
    shown_at: UnixTime,
    accepted_by: Mutex<Verifier>,
}

impl Tls {
    pub fn new(certificate: &Path, key: &Path, authority: Option<&Path>) -> Result<Self> {
        let (key_files, key) = Watched::open(&[certificate, key], certified_key)?;
        let authority = authority.map(|path| Watched::open(&[path], verifier)).transpose()?;
        let (authority_file, verifier) = authority.unzip();
        let verifier = verifier.unwrap_or_else(WebPkiClientVerifier::no_client_auth);
        Ok(Self { key_files, authority_file, current: Current::new(key, Some(verifier)).into() })
    }

    pub fn demands_certificates(&self) -> bool {
        self.authority_file.is_some()
    }

    pub fn reload(&self) {
        match self.key_files.change(certified_key) {
            Some(Ok(key)) => {
                let mut current = self.current.write();
                *current = Current::new(key, current.verifier.take());
            }
            Some(Err(error)) => {
                tracing::error!(%error, "keeping the certificate that was loaded before")
            }
            None => (),
        }
        if let Some(verifier) = self.authority_file.as_ref().and_then(|file| file.change(verifier))
        {
            let complain =
                |error: &Error| tracing::error!(%error, "no client certificate is accepted");
            let verifier = verifier.inspect_err(complain).ok();
            let mut current = self.current.write();
            *current = Current::new(current.key.clone(), verifier);
        }
    }

    pub async fn accept(
        &self,
        stream: TcpStream,
    ) -> std::io::Result<(TlsStream<TcpStream>, Option<ClientCertificate>)> {
        let current = {
            let current = self.current.read();
            current.config.clone().zip(current.verifier.clone())
        };
        let (config, verifier) =
            current.ok_or_else(|| std::io::Error::other("no authority is trusted"))?;
        let stream = TlsAcceptor::from(config).accept(stream).await?;
        let certificate = stream.get_ref().1.peer_certificates().and_then(|chain| {
            Some(ClientCertificate {
                name: certificate_name(chain.first()?),
                chain: chain.to_vec(),
                shown_at: UnixTime::now(),
                accepted_by: verifier.into(),
            })
        });
        Ok((stream, certificate))
    }

    /// Whether the present authorities would have accepted it. Expiring since does not count.
    pub fn still_trusts(&self, certificate: &ClientCertificate) -> bool {
        let Some(verifier) = self.current.read().verifier.clone() else { return false };
        let ClientCertificate { chain, shown_at, accepted_by, .. } = certificate;
        let mut accepted_by = accepted_by.lock();
        let is_trusted = Arc::ptr_eq(&accepted_by, &verifier)
            || verifier.verify_client_cert(&chain[0], &chain[1..], *shown_at).is_ok();
        if is_trusted {
            *accepted_by = verifier;
        }
        is_trusted
    }
}

/// The PEM reader's own errors quote the line, which may be part of a key.
fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    let certificates: Result<_, _> = CertificateDer::pem_slice_iter(pem).collect();
    certificates.map_err(|_| invalid!("a certificate is not PEM"))
}

/// From the certificate chain and the key.
fn certified_key(files: &[Vec<u8>]) -> Result<Arc<CertifiedKey>> {
    let key = PrivateKeyDer::from_pem_slice(&files[1])
        .map_err(|_| invalid!("the key file holds no private key in PEM"))?;
    let key = CertifiedKey::from_der(certificates(&files[0])?, key, &PROVIDER);
    key.map(Arc::new).map_err(|error| invalid!("the certificate or its key is not usable: {error}"))
}

fn verifier(files: &[Vec<u8>]) -> Result<Verifier> {
    let mut roots = RootCertStore::empty();
    for authority in certificates(&files[0])? {
        roots.add(authority).map_err(|error| invalid!("an authority is not usable: {error}"))?;
    }
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), PROVIDER.clone());
    verifier.build().map_err(|error| invalid!("the client CA is not usable: {error}"))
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
