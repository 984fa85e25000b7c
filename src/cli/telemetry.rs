//! Logs on standard error, and traces to an OpenTelemetry collector.

use std::io::IsTerminal;

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tonic::transport::ClientTlsConfig;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Logs and traces", about = None, long_about = None)]
pub struct TelemetryOptions {
    /// error, warn, info or debug [default: info for serve, else warn].
    #[arg(long, global = true, env = "SUMFAC_LOG_LEVEL")]
    log_level: Option<Level>,
    #[arg(long, global = true, env = "SUMFAC_LOG_FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// A collector that takes OTLP over gRPC, such as http://collector:4317 or https://collector:4317.
    #[arg(long, global = true, env = "SUMFAC_OTLP_ENDPOINT")]
    otlp_endpoint: Option<String>,
}

/// Sends the last spans when it is dropped.
pub struct Telemetry(Option<SdkTracerProvider>);

impl TelemetryOptions {
    pub fn start(self, is_server: bool) -> anyhow::Result<Telemetry> {
        let level = self.log_level.unwrap_or(if is_server { Level::INFO } else { Level::WARN });
        // The level is ours alone: at theirs the HTTP libraries would log headers, and so tokens.
        let logged =
            Targets::new().with_target("sumfac", level).with_default(level.min(Level::WARN));
        let logs = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
        let logs = match self.log_format {
            LogFormat::Text => {
                logs.with_ansi(std::io::stderr().is_terminal()).with_target(false).boxed()
            }
            LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).boxed(),
        };
        let provider = |endpoint: String| {
            let mut exporter = SpanExporter::builder().with_tonic();
            // With no scheme the exporter takes https. Plain text must not need the system's roots.
            if endpoint
                .split_once("://")
                .is_none_or(|(scheme, _)| scheme.eq_ignore_ascii_case("https"))
            {
                exporter = exporter.with_tls_config(ClientTlsConfig::new().with_native_roots());
            }
            let exporter = exporter.with_endpoint(endpoint).build()?;
            let resource = Resource::builder().with_service_name("sumfac").build();
            anyhow::Ok(
                SdkTracerProvider::builder()
                    .with_batch_exporter(exporter)
                    .with_resource(resource)
                    .build(),
            )
        };
        let provider = self.otlp_endpoint.map(provider).transpose()?;
        let traces = provider.as_ref().map(|provider| {
            let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("sumfac"));
            layer.with_filter(Targets::new().with_target("sumfac", Level::INFO))
        });
        tracing_subscriber::registry().with(logs.with_filter(logged)).with(traces).init();
        Ok(Telemetry(provider))
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        let timeout = std::time::Duration::from_secs(2);
        if let Some(Err(error)) =
            self.0.as_ref().map(|provider| provider.shutdown_with_timeout(timeout))
        {
            tracing::warn!(%error, "the last spans were not sent");
        }
    }
}
