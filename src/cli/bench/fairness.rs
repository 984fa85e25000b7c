//! The round trip of a small apply while other sessions queue large ones, upload and compile.

use std::fmt;
use std::time::{Instant, SystemTime};

use futures_util::FutureExt;
use serde::Serialize;

use super::problem::Problem;
use super::{device_name, seconds_each};
use crate::backend::parse_bytes;
use crate::cli::connection::ServerChoice;
use crate::client::Session;
use crate::client::proto::{CreateOperatorRequest, Helmholtz};

#[derive(clap::Args)]
pub struct Options {
    /// The unknowns of the large problem.
    #[arg(long, default_value_t = 5e7)]
    dofs: f64,
    /// How many large applies are queued. The uploads and compilations repeat until they are done.
    #[arg(long, default_value_t = 1000)]
    applies: usize,
    /// The size of each upload.
    #[arg(long, default_value = "1GB", value_parser = parse_bytes)]
    upload_bytes: u64,
    #[command(flatten)]
    server: ServerChoice,
}

#[derive(Serialize)]
pub struct Report {
    device: String,
    small_applies: usize,
    median_seconds: f64,
    p99_seconds: f64,
    longest_seconds: f64,
    large_apply_seconds: f64,
    uploads: usize,
    new_operators: usize,
}

/// Repeats work until `done` holds, but at least once, and returns how often.
async fn repeat(
    done: impl Fn() -> bool,
    mut work: impl AsyncFnMut() -> anyhow::Result<()>,
) -> anyhow::Result<usize> {
    let mut count = 0;
    while count == 0 || !done() {
        work().await?;
        count += 1;
    }
    Ok(count)
}

pub async fn run(
    Options { dofs, applies, upload_bytes, server }: Options,
) -> anyhow::Result<Report> {
    let connection = server.connect().await?;
    let open = async || anyhow::Ok(connection.another_client().await?.open_session().await?);
    let (for_small, for_large, for_uploads, for_kernels) =
        tokio::try_join!(open(), open(), open(), open())?;
    let (small, large) =
        (Problem::bp3(1e3).load(&for_small).await?, Problem::bp3(dofs).load(&for_large).await?);
    let (other, x) =
        (Problem::bp3(1e4).load(&for_kernels).await?, for_small.download::<f64>(&small.x).await?);
    let expected = for_small.apply(&small.operator.id, &x).await?;
    let payload = bytes::Bytes::from(vec![1; (upload_bytes as usize).next_multiple_of(8)]);

    let large_task = large.apply().input_array(&large.x).output_array(&large.y);
    let queued = seconds_each(&for_large, &large_task, applies)
        .map(|seconds| seconds.map_err(std::sync::Arc::new))
        .shared();
    let done = || queued.peek().is_some();
    let upload = async || {
        let array =
            for_uploads.upload_bytes("", payload.clone(), crate::backend::ElementType::F64).await?;
        Ok(for_uploads.delete(&array).await?)
    };
    let compile = async || {
        // A constant that no kernel in any cache has.
        let mass = SystemTime::UNIX_EPOCH.elapsed()?.as_micros().to_string();
        let request = CreateOperatorRequest::new(
            &other.setup.id,
            Helmholtz { diffusion: "1".into(), mass, ..Default::default() },
        );
        Ok(for_kernels.delete(&for_kernels.create_operator(request).await?.id).await?)
    };
    let mut times = Vec::new();
    let small_apply = async || {
        let start = Instant::now();
        let y = for_small.apply(&small.operator.id, &x).await?;
        times.push(start.elapsed().as_secs_f64());
        anyhow::ensure!(
            y.iter().zip(&expected).all(|(y, expected)| (y - expected).abs() < 1e-12),
            "wrong answer"
        );
        Ok(())
    };
    let large_applies =
        queued.clone().map(|seconds| seconds.map_err(|error| anyhow::anyhow!(error)));
    let (large_apply_seconds, uploads, new_operators, small_applies) = tokio::try_join!(
        large_applies,
        repeat(done, upload),
        repeat(done, compile),
        repeat(done, small_apply)
    )?;
    large.check_energy(large.dot(&large.x, &large.y).await?).await?;

    times.sort_by(f64::total_cmp);
    let [median_seconds, p99_seconds, longest_seconds] =
        [50, 99, 100].map(|percent| times[(times.len() * percent).div_ceil(100) - 1]);
    drop(queued);
    futures_util::future::try_join_all(
        [for_small, for_large, for_uploads, for_kernels].map(Session::close),
    )
    .await?;
    let device = device_name(&connection.client).await?;
    Ok(Report {
        device,
        small_applies,
        median_seconds,
        p99_seconds,
        longest_seconds,
        large_apply_seconds,
        uploads,
        new_operators,
    })
}

impl crate::cli::Report for Report {}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { device, small_applies, uploads, new_operators, .. } = self;
        let [median, p99, longest, large] =
            [self.median_seconds, self.p99_seconds, self.longest_seconds, self.large_apply_seconds]
                .map(|s| s * 1e3);
        writeln!(
            f,
            "{small_applies} small applies on {device}: median {median:.2} ms, p99 {p99:.2} ms, longest {longest:.2} ms"
        )?;
        writeln!(
            f,
            "meanwhile: large applies of {large:.2} ms each, {uploads} uploads, {new_operators} new operators"
        )
    }
}
