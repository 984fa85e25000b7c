//! `sumfac bench`: times work as a client sees it, and checks what it timed.

mod contraction;
mod fairness;
mod operator;
mod problem;
mod solve;
mod tmop;

use std::time::Instant;

use anyhow::Context;
use futures_util::TryStreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;

use super::Report;
use crate::client::proto::{CombineStep, ElementType, Term};
use crate::client::{Session, Task};

const ROUNDS: usize = 5;
/// As many applies as libCEED's recorded rates were timed over.
const BURST: usize = 70;

#[derive(clap::Subcommand)]
pub enum Command {
    /// y = A x on resident vectors.
    Apply(operator::Options),
    /// The operator's diagonal, into a resident vector.
    Diagonal(operator::Options),
    /// y = A x with both vectors on the wire.
    Stream(operator::StreamOptions),
    /// One streamed apply at a time, each waiting for its reply.
    RoundTrip(operator::Options),
    /// A whole solve, with its set-up timed apart.
    Solve(solve::Options),
    /// A mesh-quality energy and its derivatives, on resident vectors.
    Tmop(tmop::Options),
    /// Spectral element contractions on resident arrays, against the device's copy rate.
    Contract(contraction::Options),
    /// The round trip of a small apply while other sessions load the server.
    Fairness(fairness::Options),
}

impl Command {
    pub async fn run(self, json: bool) -> anyhow::Result<bool> {
        match self {
            Self::Apply(options) => operator::apply(options).await?.print(json),
            Self::Diagonal(options) => operator::diagonal(options).await?.print(json),
            Self::Stream(options) => operator::stream(options).await?.print(json),
            Self::RoundTrip(options) => operator::round_trip(options).await?.print(json),
            Self::Solve(options) => solve::run(options).await?.print(json),
            Self::Tmop(options) => tmop::run(options).await?.print(json),
            Self::Contract(options) => contraction::run(options).await?.print(json),
            Self::Fairness(options) => fairness::run(options).await?.print(json),
        }
    }
}

/// The wall time of `count` copies of a task on one stream, divided by `count`.
async fn seconds_each(session: &Session, task: &Task, count: usize) -> anyhow::Result<f64> {
    let start = Instant::now();
    let mut outcomes = session.run_all(std::iter::repeat_n(task.clone(), count)).await?;
    while outcomes.try_next().await?.is_some() {}
    Ok(start.elapsed().as_secs_f64() / count as f64)
}

/// A task's time: the median of rounds that take about `seconds` together, after a warm-up.
async fn median_seconds(session: &Session, task: &Task, seconds: f64) -> anyhow::Result<f64> {
    seconds_each(session, task, 1).await?;
    let estimate = seconds_each(session, task, 3).await?;
    let count = ((seconds / ROUNDS as f64 / estimate) as usize).clamp(3, 100_000);
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push(seconds_each(session, task, count).await?);
    }
    rounds.sort_by(f64::total_cmp);
    Ok(rounds[ROUNDS / 2])
}

/// A task's time in a burst that starts on an idle device, from the first request to the last reply.
/// Slow tasks are fewer, to fit in about `seconds`.
async fn burst_seconds(session: &Session, task: &Task, seconds: f64) -> anyhow::Result<f64> {
    let (tasks, queued) = tokio::sync::mpsc::unbounded_channel();
    let mut outcomes = session.run_stream(UnboundedReceiverStream::new(queued)).await?;
    let mut each_of = async |count: usize| {
        let start = Instant::now();
        (0..count)
            .try_for_each(|_| tasks.send(task.clone()).ok())
            .context("the stream has ended")?;
        for _ in 0..count {
            outcomes.try_next().await?.context("the stream has ended")?;
        }
        anyhow::Ok(start.elapsed().as_secs_f64() / count as f64)
    };
    each_of(1).await?;
    let estimate = each_of(1).await?;
    each_of(((seconds / estimate) as usize).clamp(1, BURST)).await
}

/// In GB/s, read and written together.
async fn copy_rate(
    session: &Session,
    length: u64,
    element: ElementType,
    seconds: f64,
) -> anyhow::Result<f64> {
    let (from, to) = (session.zeros(length, element).await?, session.zeros(length, element).await?);
    session
        .run(Task::new(CombineStep { terms: Vec::new(), constant: 0.1 }).output_array(&from))
        .await?;
    let copy =
        CombineStep { terms: vec![Term { array: from.clone(), factor: None }], constant: 0.0 };
    let seconds = median_seconds(session, &Task::new(copy).output_array(&to), seconds).await?;
    session.delete(&from).await?;
    session.delete(&to).await?;
    let size = if element == ElementType::Float32 { 4.0 } else { 8.0 };
    Ok(2.0 * size * length as f64 / seconds / 1e9)
}

/// The name of the device that a server's sessions run on.
async fn device_name(client: &crate::client::Client) -> anyhow::Result<String> {
    Ok(client.server_info().await?.devices.into_iter().next().unwrap_or_default().name)
}
