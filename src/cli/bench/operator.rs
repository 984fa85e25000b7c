//! Benchmarks of an operator: its apply, resident or streamed, and its diagonal.

use std::fmt;
use std::time::Instant;

use anyhow::Context;
use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use serde::Serialize;
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::problem::{Loaded, Problem};
use super::{burst_seconds, device_name, median_seconds};
use crate::cli::connection::ServerChoice;
use crate::client::proto::{ApplyStep, DiagonalStep, QueuedStep, queued_step};
use crate::client::{Client, Task};

/// Small applies share a request, which would otherwise cost more than they do.
const UNKNOWNS_PER_REQUEST: u64 = 1 << 22;
const APPLIES_PER_REQUEST: u64 = 32;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    problem: Problem,
    /// About how long to measure for.
    #[arg(long, default_value_t = 1.0)]
    seconds: f64,
    #[command(flatten)]
    server: ServerChoice,
}

#[derive(clap::Args)]
pub struct StreamOptions {
    /// Each has a session of its own, and their rates are added.
    #[arg(long, default_value = "1")]
    connections: std::num::NonZeroUsize,
    #[command(flatten)]
    options: Options,
}

#[derive(Serialize)]
pub struct Report {
    work: &'static str,
    device: String,
    #[serde(flatten)]
    problem: Problem,
    n_dofs: u64,
    n_cells: u64,
    seconds: f64,
    gdofs_per_second: f64,
    /// Over the first applies, before a GPU's power limit lowers its clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    burst_gdofs_per_second: Option<f64>,
    /// Each way, where vectors are streamed.
    #[serde(skip_serializing_if = "Option::is_none")]
    gigabytes_per_second: Option<f64>,
    setup_seconds: f64,
    bytes_per_dof: f64,
    stored_per_point: u32,
}

impl Report {
    async fn new(
        work: &'static str,
        client: &Client,
        problem: Problem,
        loaded: &Loaded<'_>,
        seconds: f64,
    ) -> anyhow::Result<Self> {
        let n_dofs = loaded.setup.n_dofs;
        Ok(Self {
            device: device_name(client).await?,
            n_cells: loaded.setup.n_cells,
            gdofs_per_second: n_dofs as f64 / seconds / 1e9,
            burst_gdofs_per_second: None,
            gigabytes_per_second: None,
            setup_seconds: loaded.setup_seconds,
            bytes_per_dof: loaded.device_bytes as f64 / n_dofs as f64,
            stored_per_point: loaded.operator.stored_per_point,
            work,
            problem,
            n_dofs,
            seconds,
        })
    }
}

pub async fn apply(Options { problem, seconds, server }: Options) -> anyhow::Result<Report> {
    let connection = server.connect().await?;
    let session = connection.client.open_session().await?;
    let loaded = problem.load(&session).await?;
    let step = QueuedStep {
        input: loaded.x.clone(),
        output: loaded.y.clone(),
        new_output: None,
        step: Some(queued_step::Step::Apply(ApplyStep::new(&loaded.operator.id))),
    };
    let count = (UNKNOWNS_PER_REQUEST / loaded.setup.n_dofs).clamp(1, APPLIES_PER_REQUEST);
    let task = Task::queued(vec![step; count as usize]);
    let burst = burst_seconds(&session, &task, seconds).await? / count as f64;
    let seconds = median_seconds(&session, &task, seconds).await? / count as f64;
    loaded.check_energy(loaded.dot(&loaded.x, &loaded.y).await?).await?;
    let report = Report::new("apply", &connection.client, problem, &loaded, seconds).await?;
    session.close().await?;
    Ok(Report { burst_gdofs_per_second: Some(report.n_dofs as f64 / burst / 1e9), ..report })
}

pub async fn diagonal(Options { problem, seconds, server }: Options) -> anyhow::Result<Report> {
    let connection = server.connect().await?;
    let session = connection.client.open_session().await?;
    let loaded = problem.load(&session).await?;
    let task =
        Task::new(DiagonalStep { operator: loaded.operator.id.clone() }).output_array(&loaded.y);
    let seconds = median_seconds(&session, &task, seconds).await?;

    // An entry of the diagonal is the energy of its own shape function.
    let mut unit = vec![0.0; loaded.setup.n_dofs as usize];
    let along = (unit.len() as f64).cbrt().round() as usize;
    unit[along / 2 * (1 + along + along * along)] = 1.0;
    if problem.single {
        session.overwrite(&loaded.x, &unit.iter().map(|&x| x as f32).collect::<Vec<_>>()).await?
    } else {
        session.overwrite(&loaded.x, &unit).await?
    };
    loaded.check_energy(loaded.dot(&loaded.x, &loaded.y).await?).await?;
    let report = Report::new("diagonal", &connection.client, problem, &loaded, seconds).await;
    session.close().await?;
    report
}

pub async fn stream(
    StreamOptions { connections, options }: StreamOptions,
) -> anyhow::Result<Report> {
    let Options { problem, seconds, server } = options;
    anyhow::ensure!(!problem.single, "streams are timed in double precision only");
    let connection = server.connect().await?;
    let open = async |_| anyhow::Ok(connection.another_client().await?.open_session().await?);
    let sessions = try_join_all((0..connections.get()).map(open)).await?;
    let problems = try_join_all(sessions.iter().map(|session| problem.load(session))).await?;
    let x = sessions[0].download::<f64>(&problems[0].x).await?;
    let tasks: Vec<_> = problems.iter().map(|loaded| loaded.apply().input(&x)).collect();
    let time = |(session, task)| median_seconds(session, task, seconds);
    let rate: f64 = try_join_all(sessions.iter().zip(&tasks).map(time))
        .await?
        .iter()
        .map(|each| each.recip())
        .sum();

    let y = sessions[0].run(tasks[0].clone()).await?.values();
    problems[0].check_energy(x.iter().zip(y).map(|(x, y)| x * y).sum()).await?;
    let report =
        Report::new("streamed apply", &connection.client, problem, &problems[0], rate.recip())
            .await?;
    try_join_all(sessions.into_iter().map(crate::client::Session::close)).await?;
    Ok(Report { gigabytes_per_second: Some(8.0 * report.gdofs_per_second), ..report })
}

pub async fn round_trip(Options { problem, seconds, server }: Options) -> anyhow::Result<Report> {
    anyhow::ensure!(!problem.single, "streams are timed in double precision only");
    let connection = server.connect().await?;
    let session = connection.client.open_session().await?;
    let loaded = problem.load(&session).await?;
    let x = session.download::<f64>(&loaded.x).await?;
    let (task, (tasks, queued)) =
        (loaded.apply().input(&x), tokio::sync::mpsc::unbounded_channel());
    let mut outcomes = session.run_stream(UnboundedReceiverStream::new(queued)).await?;
    // On a worker thread, as the connection's own task is.
    let exchange = tokio::spawn(async move {
        let (start, mut times) = (Instant::now(), Vec::new());
        loop {
            let sent = Instant::now();
            tasks.send(task.clone()).ok().context("the stream has ended")?;
            let outcome = outcomes.try_next().await?.context("the stream has ended")?;
            times.push(sent.elapsed().as_secs_f64());
            if times.len() >= 3 && start.elapsed().as_secs_f64() > seconds {
                return anyhow::Ok((outcome.values(), times));
            }
        }
    });
    let (y, mut times) = exchange.await??;
    times.sort_by(f64::total_cmp);
    loaded.check_energy(x.iter().zip(y).map(|(x, y)| x * y).sum()).await?;
    let report =
        Report::new("round trip", &connection.client, problem, &loaded, times[times.len() / 2])
            .await;
    session.close().await?;
    report
}

impl crate::cli::Report for Report {}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { work, device, n_dofs, gdofs_per_second, setup_seconds, bytes_per_dof, .. } =
            self;
        let Problem { problem, degree, geometry, .. } = self.problem;
        let title = format!("{problem:?}, degree {degree}, {geometry:?}").to_lowercase();
        writeln!(f, "{title}, {n_dofs} unknowns, on {device}")?;
        write!(f, "{work}: {:.3} ms, {gdofs_per_second:.3} G unknowns/s", self.seconds * 1e3)?;
        if let Some(rate) = self.burst_gdofs_per_second {
            write!(f, " ({rate:.3} in a burst)")?;
        }
        if let Some(rate) = self.gigabytes_per_second {
            write!(f, ", {rate:.2} GB/s each way")?;
        }
        writeln!(f, "; the answer is right")?;
        writeln!(f, "set-up: {setup_seconds:.2} s, {bytes_per_dof:.1} bytes per unknown")
    }
}
