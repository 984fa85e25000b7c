//! Tokens, TLS and their rotation, against the real program.

use std::path::Path;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use sumfac::client::ConnectOptions;

use crate::support::process::{Served, run, sumfac};
use crate::support::*;

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new(name: &str) -> Self {
        let mut parameters = CertificateParams::default();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.distinguished_name.push(DnType::CommonName, name);
        Self(CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap())
    }

    fn pem(&self) -> Option<Vec<u8>> {
        Some(self.0.pem().into())
    }

    /// A certificate and its key. All have the same subject, and differ in this name.
    fn issue(&self, name: &str) -> (Vec<u8>, Vec<u8>) {
        let key = KeyPair::generate().unwrap();
        let certificate =
            CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &self.0).unwrap();
        (certificate.pem().into(), key.serialize_pem().into())
    }
}

/// Writes a file in one step, and returns its path.
fn put(dir: &Path, name: &str, contents: impl AsRef<[u8]>) -> String {
    std::fs::write(dir.join("new"), contents).unwrap();
    std::fs::rename(dir.join("new"), dir.join(name)).unwrap();
    dir.join(name).display().to_string()
}

/// Whether a caller with these credentials can use a session.
async fn renew(
    server: &Served,
    options: ConnectOptions,
    session: &str,
) -> Result<(), tonic::Status> {
    let mut stub = Client::connect(&server.address, options).await?.stub(None)?;
    stub.renew_session(RenewSessionRequest { session: session.into() }).await.map(drop)
}

#[tokio::test]
async fn tokens_name_identities_rotate_and_stay_out_of_the_log() {
    let (dir, [old, new, other]) = (
        tempfile::tempdir().unwrap(),
        ["old", "new", "other"].map(|name| format!("secret-token-of-{name}")),
    );
    let file = put(dir.path(), "tokens", format!("first {old}\nsecond {other}\n"));
    let server = Served::start(&[
        "--tokens-file",
        &file,
        "--log-level",
        "trace",
        "--max-device-bytes-per-identity",
        "1000",
    ]);
    let token = |token: &str| ConnectOptions { token: Some(token.into()), ..Default::default() };
    let open = async |options| {
        Client::connect(&server.address, options).await.unwrap().open_session().await
    };
    assert_refused(
        open(ConnectOptions::default()).await,
        Code::Unauthenticated,
        &["authorization: Bearer"],
    );
    assert_refused(
        open(token("secret-token-of-nobody")).await,
        Code::Unauthenticated,
        &["not valid"],
    );

    let (session, sibling, stranger) =
        tokio::try_join!(open(token(&old)), open(token(&old)), open(token(&other))).unwrap();
    assert_refused(
        renew(&server, token(&other), &session.id).await,
        Code::NotFound,
        &["no such session"],
    );
    session.zeros(100, ElementType::Float64).await.unwrap();
    assert_refused(
        sibling.zeros(100, ElementType::Float64).await,
        Code::ResourceExhausted,
        &["for one identity"],
    );
    stranger.zeros(100, ElementType::Float64).await.unwrap();

    put(dir.path(), "tokens", "secret-token-of-half-a-line");
    eventually("the bad file was seen", async || server.log().contains("line 1 is not")).await;
    renew(&server, token(&old), &session.id).await.unwrap();
    put(dir.path(), "tokens", format!("first {new}\n"));
    eventually("the new token worked", async || {
        renew(&server, token(&new), &session.id).await.is_ok()
    })
    .await;
    assert_refused(renew(&server, token(&old), &session.id).await, Code::Unauthenticated, &[]);

    let log = server.log();
    assert!(
        log.contains("session opened")
            && !log.contains("secret-token")
            && !log.contains(&session.id),
        "{log}"
    );
}

#[tokio::test]
async fn certificates_name_identities_and_rotate() {
    let (dir, servers, clients) =
        (tempfile::tempdir().unwrap(), Authority::new("servers"), Authority::new("clients"));
    let install =
        |(certificate, key)| [put(dir.path(), "cert", certificate), put(dir.path(), "key", key)];
    let ([cert, key], client_ca) =
        (install(servers.issue("127.0.0.1")), put(dir.path(), "ca", clients.0.pem()));
    let server = Served::start(&[
        "--tls-cert-file",
        &cert,
        "--tls-key-file",
        &key,
        "--tls-client-ca-file",
        &client_ca,
    ]);
    let caller = |trusted: &Authority, identity| ConnectOptions {
        ca: trusted.pem(),
        identity,
        ..Default::default()
    };
    let owner = || Some(clients.issue("first.example"));

    // A peer that never starts its handshake delays nobody.
    let _silent = tokio::net::TcpStream::connect(&server.address).await.unwrap();
    let session = Client::connect(&server.address, caller(&servers, owner()))
        .await
        .unwrap()
        .open_session()
        .await
        .unwrap();
    renew(&server, caller(&servers, owner()), &session.id).await.unwrap();
    assert_refused(
        renew(&server, caller(&servers, Some(clients.issue("second.example"))), &session.id).await,
        Code::NotFound,
        &[],
    );
    for refused in [
        ConnectOptions::default(),
        caller(&servers, None),
        caller(&servers, Some(servers.issue("first.example"))),
        caller(&clients, owner()),
    ] {
        assert!(renew(&server, refused, &session.id).await.is_err());
    }

    let successor = Authority::new("new servers");
    install(successor.issue("127.0.0.1"));
    eventually("the new certificate was served", async || {
        renew(&server, caller(&successor, owner()), &session.id).await.is_ok()
    })
    .await;
    session.contents().await.unwrap();
}

#[test]
fn listening_beyond_loopback_needs_authentication() {
    let (succeeded, _, log) = run(&mut sumfac(&["serve", "--listen", "0.0.0.0:0"]));
    assert!(!succeeded && log.contains("--allow-anyone-on-the-network"), "{log}");
}
