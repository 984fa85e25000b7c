//! Tokens, TLS and their rotation, against the real program.

use std::path::Path;

use futures_util::{StreamExt, TryStreamExt, stream};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use sumfac::client::ConnectOptions;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;

use crate::shared_server::{endless_solve, resting_stream};
use crate::support::process::{Served, run, sumfac};
use crate::support::*;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut parameters = CertificateParams::default();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.distinguished_name.push(DnType::CommonName, name);
        Self(CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> Option<Vec<u8>> {
        Some(self.0.pem().into())
    }

    /// A certificate and its key. All have the same subject, and differ in this name.
    pub fn issue(&self, name: &str) -> (Vec<u8>, Vec<u8>) {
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

fn token(token: &str) -> ConnectOptions {
    ConnectOptions { token: Some(token.into()), ..Default::default() }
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

    put(dir.path(), "tokens", format!("secret-token-of-half-a-line\nfirst {old}"));
    eventually("the bad file was seen", async || server.log().contains("line 1 is not")).await;
    renew(&server, token(&old), &session.id).await.unwrap();
    assert_refused(stranger.contents().await, Code::Unauthenticated, &[]);
    put(dir.path(), "tokens", format!("first {new}  # replaces the old one\n"));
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

    // Another authority changes nothing for the first one's clients, until that is taken out.
    let (newcomers, mut replies) = (Authority::new("newcomers"), resting_stream(&session).await);
    let newcomer = || caller(&successor, Some(newcomers.issue("first.example")));
    put(dir.path(), "ca", clients.0.pem() + &newcomers.0.pem());
    eventually("it was trusted", async || renew(&server, newcomer(), &session.id).await.is_ok())
        .await;
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    session.contents().await.unwrap();
    put(dir.path(), "ca", newcomers.0.pem());
    assert_refused(replies.message().await, Code::Unauthenticated, &["no longer trusted"]);
    renew(&server, newcomer(), &session.id).await.unwrap();
    put(dir.path(), "ca", "");
    eventually("nobody was trusted", async || {
        renew(&server, newcomer(), &session.id).await.is_err()
    })
    .await;
}

#[tokio::test]
async fn revoking_a_token_ends_its_calls_and_no_others() {
    let [kept, revoked] = ["the-token-that-stays", "the-token-that-leaked"];
    let dir = tempfile::tempdir().unwrap();
    let file = put(dir.path(), "tokens", format!("lab {kept}\nlab {revoked}\n"));
    let server = Served::start(&["--tokens-file", &file]);
    let connect = async |text| Client::connect(&server.address, token(text)).await.unwrap();
    let (watcher, guest) = (connect(kept).await, connect(revoked).await);
    let usage = async |name: &str| watcher.server_info().await.unwrap().usage[name];
    let (spared, session) = tokio::try_join!(watcher.open_session(), guest.open_session()).unwrap();

    let mut spared_stream = resting_stream(&spared).await;
    let mut stream = resting_stream(&session).await;
    let first = UploadArrayRequest { session: session.id.clone(), length: 9, ..Default::default() };
    let mut stub = session.stub();
    let upload = tokio::spawn(async move {
        stub.upload_array(stream::iter([first]).chain(stream::pending())).await
    });
    let array = session.zeros(8 << 20, ElementType::Float64).await.unwrap();
    let request = DownloadArrayRequest { session: session.id.clone(), array, binary: true };
    let download =
        connect(revoked).await.stub(None).unwrap().download_array(request).await.unwrap();
    eventually("all were open", async || usage("streams").await == 4).await;
    let solve = endless_solve(&session).await;

    put(dir.path(), "tokens", format!("lab {kept}\n"));
    eventually("the work stopped", async || {
        usage("streams").await + usage("queued_work").await == 1
    })
    .await;
    let ends = [
        stream.message().await.map(drop),
        upload.await.unwrap().map(drop),
        download.into_inner().try_for_each(async |_| Ok(())).await,
        solve.try_for_each(async |_| Ok(())).await,
    ];
    for end in ends {
        assert_refused(end, Code::Unauthenticated, &["revoked"]);
    }

    // With no token left nobody gets in, and the sessions wait for the next.
    let id = &spared.id;
    for contents in [Some("# nobody\n"), None] {
        match contents {
            Some(contents) => drop(put(dir.path(), "tokens", contents)),
            None => std::fs::remove_file(&file).unwrap(),
        }
        assert_refused(spared_stream.message().await, Code::Unauthenticated, &["revoked"]);
        for options in [token(kept), ConnectOptions::default()] {
            assert_refused(renew(&server, options, id).await, Code::Unauthenticated, &[]);
        }
        put(dir.path(), "tokens", format!("lab {kept}\n"));
        eventually("it was back", async || renew(&server, token(kept), id).await.is_ok()).await;
        spared_stream = resting_stream(&spared).await;
    }
}

#[tokio::test]
async fn sessions_whose_owner_has_no_token_end_and_hold_up_no_drain() {
    let [kept, revoked] = ["the-token-that-stays", "the-token-that-leaked"];
    let dir = tempfile::tempdir().unwrap();
    for stall in ["1", "600"] {
        let file = put(dir.path(), "tokens", format!("lab {kept}\nguest {revoked}\n"));
        let limits = ["--max-stall-seconds", stall, "--grace-seconds", "600"];
        let mut server = Served::start(&[&["--tokens-file", &file], &limits[..]].concat());
        let connect = async |text| Client::connect(&server.address, token(text)).await.unwrap();
        let watcher = connect(kept).await;
        let spared = watcher.open_session().await.unwrap();
        let lost = connect(revoked).await.open_session().await.unwrap();
        put(dir.path(), "tokens", format!("lab {kept}\n"));
        eventually("it was revoked", async || lost.contents().await.is_err()).await;
        if stall == "1" {
            let sessions = async || watcher.server_info().await.unwrap().usage["sessions"];
            eventually("its session ended", async || sessions().await == 1).await;
        }
        spared.close().await.unwrap();
        server.terminate();
        assert!(server.exit_status().await.success());
    }
}

#[tokio::test]
async fn one_identity_leaves_a_quarter_of_the_calls_to_others() {
    let [first, second] = ["the-token-of-the-first", "the-token-of-the-second"];
    let dir = tempfile::tempdir().unwrap();
    let file = put(dir.path(), "tokens", format!("first {first}\nsecond {second}\n"));
    let server = Served::start(&["--tokens-file", &file, "--max-calls", "8"]);
    let connect = async |text| Client::connect(&server.address, token(text)).await.unwrap();
    let session = connect(first).await.open_session().await.unwrap();
    let mut streams = Vec::new();
    for _ in 0..6 {
        streams.push(resting_stream(&session).await);
    }
    assert_refused(session.contents().await, Code::ResourceExhausted, &["for one identity"]);
    connect(second).await.server_info().await.unwrap();
}

#[tokio::test]
async fn a_stranger_is_refused_by_its_headers_and_may_ask_only_for_health() {
    let dir = tempfile::tempdir().unwrap();
    let server =
        Served::start(&["--tokens-file", &put(dir.path(), "tokens", "lab 0123456789abcdef")]);
    let mut stub = server.client().await.stub(None).unwrap();
    // One that was weighed would be too large.
    let request =
        CreateOperatorRequest { boundary: vec![Default::default(); 1 << 20], ..Default::default() };
    assert_refused(stub.create_operator(request).await, Code::Unauthenticated, &[]);
    assert_refused(stub.compute(stream::pending()).await, Code::Unauthenticated, &[]);

    for address in [&server.address, &server.admin_address] {
        let mut health = crate::faults::health_client(address).await;
        let mut check = async |service| health.check(HealthCheckRequest { service }).await;
        assert_refused(check("x".repeat(2000)).await, Code::OutOfRange, &["allowed are 1024"]);
        assert_eq!(check(String::new()).await.unwrap().get_ref().status(), ServingStatus::Serving);
    }
}

#[test]
fn listening_beyond_loopback_needs_authentication() {
    let (succeeded, _, log) = run(&mut sumfac(&["serve", "--listen", "0.0.0.0:0"]));
    assert!(!succeeded && log.contains("--allow-anyone-on-the-network"), "{log}");
}
