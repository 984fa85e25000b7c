//! Benchmarks of the spectral element contractions, as bytes of input plus output per second.

use std::fmt;

use serde::Serialize;

use super::{device_name, median_seconds};
use crate::cli::connection::ServerChoice;
use crate::client::proto::{
    CombineStep, ContractStep, Contraction, ElementType, GivenMatrix, NormsStep, contract_step,
};
use crate::client::{Session, Task};

#[derive(clap::Args)]
pub struct Options {
    /// The nodes per direction. An interpolation goes to half as many again.
    #[arg(long, value_delimiter = ',', default_value = "4,8,16", value_parser = clap::value_parser!(u32).range(2..=64))]
    nodes: Vec<u32>,
    /// About this many input points.
    #[arg(long, default_value_t = 3e7)]
    points: f64,
    /// Use single precision.
    #[arg(long)]
    single: bool,
    /// About how long to measure each for.
    #[arg(long, default_value_t = 0.25)]
    seconds: f64,
    #[command(flatten)]
    server: ServerChoice,
}

#[derive(Serialize)]
struct Timed {
    operation: String,
    dim: u32,
    nodes: u32,
    gigabytes_per_second: f64,
    share_of_copy: f64,
}

#[derive(Serialize)]
pub struct Report {
    device: String,
    copy_gigabytes_per_second: f64,
    results: Vec<Timed>,
}

struct Bench<'a> {
    session: &'a Session,
    element: ElementType,
    points: f64,
    seconds: f64,
}

impl Bench<'_> {
    /// The rate of a task on an array of `FILLING`, and the mean and the largest magnitude of its
    /// result.
    async fn time(
        &self,
        task: impl Fn(&str) -> Task,
        length: u64,
    ) -> anyhow::Result<(f64, [f64; 2])> {
        let session = self.session;
        let x = session.zeros(length, self.element).await?;
        session
            .run(Task::new(CombineStep { terms: Vec::new(), constant: FILLING }).output_array(&x))
            .await?;
        let y = session.run(task(&x).keep()).await?.array;
        let seconds = median_seconds(session, &task(&x).output_array(&y), self.seconds).await?;
        let (contents, norms) = (
            session.contents().await?,
            session.run(Task::new(NormsStep { x: y.clone() })).await?.values(),
        );
        let results =
            contents.arrays.iter().find(|array| array.id == y).map_or(0, |array| array.length);
        session.delete(&x).await?;
        session.delete(&y).await?;
        let size = if self.element == ElementType::Float32 { 4 } else { 8 };
        Ok((
            ((length + results) * size) as f64 / seconds / 1e9,
            [norms[0] / results as f64, norms[2]],
        ))
    }

    async fn contraction(
        &self,
        operation: Contraction,
        dim: u32,
        nodes: u32,
    ) -> anyhow::Result<f64> {
        let rows =
            if operation == Contraction::Interpolate { (nodes * 3 / 2).min(64) } else { nodes };
        // No symmetry, and each row sums to one.
        let entry =
            |k: u32| f64::from(1 + (k + k / nodes) % nodes) / f64::from(nodes * (nodes + 1) / 2);
        let matrix =
            GivenMatrix { rows, columns: nodes, entries: (0..rows * nodes).map(entry).collect() };
        let n_cells = (self.points as u64 / u64::from(nodes.pow(dim))).max(1);
        let step = ContractStep {
            operation: operation.into(),
            dim,
            n_cells,
            n_variables: 1,
            matrix: Some(contract_step::Matrix::Given(matrix)),
        };
        let directions = if operation == Contraction::Divergence { dim } else { 1 };
        let length = n_cells * u64::from(nodes.pow(dim) * directions);
        let (rate, sizes) = self.time(|x| Task::new(step.clone()).input_array(x), length).await?;
        let expected = FILLING * f64::from(directions);
        let tolerance = if self.element == ElementType::Float32 { 1e-5 } else { 1e-10 };
        anyhow::ensure!(
            sizes.iter().all(|size| (size - expected).abs() < tolerance),
            "wrong answer: {sizes:?}, not {expected}"
        );
        Ok(rate)
    }
}

/// Not zero, which a GPU moves and multiplies with less power and so faster.
const FILLING: f64 = std::f64::consts::LN_2;

pub async fn run(
    Options { nodes, points, single, seconds, server }: Options,
) -> anyhow::Result<Report> {
    use Contraction::{Divergence, Gradient, Interpolate};
    let connection = server.connect().await?;
    let session = connection.client.open_session().await?;
    let element = if single { ElementType::Float32 } else { ElementType::Float64 };
    let bench = Bench { session: &session, element, points, seconds };
    let copy_rate =
        super::copy_rate(&session, ((4.0 * points) as u64).max(1), element, seconds).await?;
    let mut results = Vec::new();
    for nodes in nodes {
        for (operation, dim) in [
            (Interpolate, 1),
            (Interpolate, 2),
            (Interpolate, 3),
            (Gradient, 2),
            (Gradient, 3),
            (Divergence, 2),
            (Divergence, 3),
        ] {
            let rate = bench.contraction(operation, dim, nodes).await?;
            let operation = format!("{operation:?}").to_lowercase();
            results.push(Timed {
                operation,
                dim,
                nodes,
                gigabytes_per_second: rate,
                share_of_copy: rate / copy_rate,
            });
        }
    }
    session.close().await?;
    Ok(Report {
        device: device_name(&connection.client).await?,
        copy_gigabytes_per_second: copy_rate,
        results,
    })
}

impl crate::cli::Report for Report {}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "a copy on {} moves {:.0} GB/s", self.device, self.copy_gigabytes_per_second)?;
        self.results.iter().try_for_each(
            |Timed { operation, dim, nodes, gigabytes_per_second, share_of_copy }| {
                writeln!(
                    f,
                    "{operation:11} {dim}D {nodes:2} nodes {gigabytes_per_second:6.0} GB/s {:3.0}%",
                    100.0 * share_of_copy
                )
            },
        )
    }
}
