//! `sumfac serve`

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::backend;
use crate::service::{Server, ServerOptions, WarmUp, self_test};

pub async fn run(options: ServerOptions, json: bool) -> anyhow::Result<()> {
    std::panic::set_hook(Box::new(|panic| tracing::error!(%panic, "a bug was hit")));
    let mut signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
    let devices = backend::open(&options.backend)?;
    let _warm_up = WarmUp::start(&devices);
    // Nothing listens before this, so no probe can find a server ready that cannot compute.
    let devices = backend::usable_devices(devices.into_iter().map(|device| {
        self_test(&device)?;
        tracing::info!(device = device.name(), bytes = device.capacity(), "self-test passed");
        Ok(device)
    }))?;
    let server = Server::start(options, devices).await?;
    tracing::info!(address = %server.address, "listening");
    if json {
        println!(
            "{}",
            serde_json::json!({ "address": server.address, "admin_address": server.admin_address })
        );
    }
    let hurry = server.hurry.clone();
    let signalled = async move {
        stop_asked(&mut signals).await;
        tokio::spawn(async move {
            stop_asked(&mut signals).await;
            hurry.cancel();
        });
    };
    Ok(server.run_until(signalled).await?)
}

async fn stop_asked([terminate, interrupt]: &mut [Signal; 2]) {
    tokio::select! {
        _ = terminate.recv() => (),
        _ = interrupt.recv() => (),
    }
}
