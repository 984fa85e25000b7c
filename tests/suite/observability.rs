//! Metrics, logs and traces, against the real program.

use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::trace::v1::Span;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tonic::transport::{Identity, ServerTlsConfig};
use tonic::{Request, Response, Status};

use crate::access::Authority;
use crate::support::process::Served;
use crate::support::*;

#[tokio::test]
async fn metrics_and_json_logs_tell_what_happened() {
    let server = Served::start(&["--log-format", "json"]);
    let session = server.client().await.open_session().await.unwrap();
    let setup = session.setup(CreateSetupRequest::new(rough_box(&[4]), 2)).await;
    session.apply(&session.operator(&setup, helmholtz("1", "")).await.id, &[1.0; 9]).await.unwrap();
    assert_refused(session.delete("x\"\n{client text").await, Code::NotFound, &[]);

    let mut connection = tokio::net::TcpStream::connect(&server.admin_address).await.unwrap();
    connection.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await.unwrap();
    let mut page = String::new();
    connection.read_to_string(&mut page).await.unwrap();
    let expected = [
        "sumfac_calls_total{method=\"CreateSetup\",code=\"Ok\"} 1\n",
        "sumfac_calls_total{method=\"DeleteObject\",code=\"NotFound\"} 1\n",
        "sumfac_kernel_seconds_count 1\n",
        "sumfac_transfer_seconds_count 1\n",
        "sumfac_queue_seconds_count 3\n",
        "sumfac_sessions 1\n",
        "sumfac_memory_cache_hits_total ",
        &format!(
            "sumfac_pool_bytes{{device=\"0\"}} {}\n",
            session.contents().await.unwrap().device_bytes
        ),
    ];
    expected.iter().for_each(|line| assert!(page.contains(line), "{line} is not in {page}"));

    let lines: Vec<serde_json::Value> =
        server.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let refusal = lines.iter().find(|line| line["message"] == "call refused").unwrap();
    assert_eq!((&refusal["code"], &refusal["span"]["session"]), (&"NotFound".into(), &1.into()));
}

struct Collector(mpsc::UnboundedSender<Span>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let scopes = request
            .into_inner()
            .resource_spans
            .into_iter()
            .flat_map(|resource| resource.scope_spans);
        scopes.flat_map(|scope| scope.spans).for_each(|span| self.0.send(span).unwrap());
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

#[tokio::test]
async fn a_trace_continues_the_clients_and_a_reply_carries_its_time() {
    let (spans, mut collected) = mpsc::unbounded_channel();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let collector =
        tonic::transport::Server::builder().add_service(TraceServiceServer::new(Collector(spans)));
    tokio::spawn(
        collector.serve_with_incoming(tokio_stream::wrappers::TcpListenerStream::new(listener)),
    );

    let mut server = Served::start(&["--otlp-endpoint", &endpoint, "--grace-seconds", "0"]);
    let (trace, parent) = ("0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331");
    let mut request = Request::new(OpenSessionRequest::default());
    request
        .metadata_mut()
        .insert("traceparent", format!("00-{trace}-{parent}-01").parse().unwrap());
    let reply = server.client().await.stub(None).unwrap().open_session(request).await.unwrap();
    assert!(
        reply.metadata().get("server-timing").unwrap().to_str().unwrap().starts_with("total;dur=")
    );

    server.terminate();
    assert!(server.exit_status().await.success());
    let span = collected.try_recv().unwrap();
    assert_eq!(span.name, "sumfac.v1.SumfacService/OpenSession");
    assert_eq!([hex::encode(span.trace_id), hex::encode(span.parent_span_id)], [trace, parent]);
}

#[tokio::test]
async fn traces_reach_a_collector_behind_tls() {
    let (spans, mut collected) = mpsc::unbounded_channel();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let authority = Authority::new("collectors");
    let (certificate, key) = authority.issue("127.0.0.1");
    let tls = ServerTlsConfig::new().identity(Identity::from_pem(certificate, key));
    let mut collector = tonic::transport::Server::builder().tls_config(tls).unwrap();
    let collector = collector.add_service(TraceServiceServer::new(Collector(spans)));
    tokio::spawn(
        collector.serve_with_incoming(tokio_stream::wrappers::TcpListenerStream::new(listener)),
    );
    let roots = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&roots, authority.pem().unwrap()).unwrap();

    for endpoint in [format!("https://{address}"), address.to_string()] {
        let mut server = Served::start_with(|command| {
            command.args(["--otlp-endpoint", &endpoint]).env("SSL_CERT_FILE", roots.path());
        });
        server.client().await.server_info().await.unwrap();
        server.terminate();
        assert!(server.exit_status().await.success());
        assert_eq!(collected.try_recv().unwrap().name, "sumfac.v1.SumfacService/GetServerInfo");
    }
}
