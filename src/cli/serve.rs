//! `sumfac serve`

use tokio::signal::unix::{SignalKind, signal};

use crate::backend;
use crate::service::{Server, ServerOptions, self_test};

pub async fn run(options: ServerOptions, json: bool) -> anyhow::Result<()> {
    std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "a bug was hit")));
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let devices = backend::open(&options.backend)?;
    // Nothing listens before this, so no probe can find a server ready that cannot compute.
    for device in &devices {
        self_test(device)?;
        tracing::info!(device = device.name(), bytes = device.capacity(), "self-test passed");
    }
    let server = Server::start(options, devices).await?;
    tracing::info!(address = %server.address, "listening");
    if json {
        println!(
            "{}",
            serde_json::json!({ "address": server.address, "admin_address": server.admin_address })
        );
    }
    let signalled = async {
        tokio::select! {
            _ = terminate.recv() => (),
            _ = interrupt.recv() => (),
        }
    };
    Ok(server.run_until(signalled).await?)
}
