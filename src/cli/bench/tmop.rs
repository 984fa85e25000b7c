//! Benchmarks of a mesh-quality energy and its derivatives, on a cube of distorted cells.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::ensure;
use serde::Serialize;

use super::{device_name, median_seconds};
use crate::cli::connection::ServerChoice;
use crate::client::proto::{
    ApplyStep, BoxMesh, Coefficient, CombineStep, CreateOperatorRequest, CreateSetupRequest,
    DiagonalStep, DotStep, ElementType, EnergyStep, EvaluateStep, InterpolateStep, MeshQuality,
    OperatorInfo, Reals, ResidualStep, SetupInfo, StoredHessian, Term,
};
use crate::client::{Session, Task};

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value = "302")]
    metric: String,
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..=15))]
    degree: u32,
    /// About this many quadrature points, of degree + 2 per direction.
    #[arg(long, default_value_t = 1e6)]
    points: f64,
    /// Also time a client's stored tensor, which takes 1,400 bytes per point.
    #[arg(long)]
    stored: bool,
    /// About how long to measure each part for.
    #[arg(long, default_value_t = 0.5)]
    seconds: f64,
    #[command(flatten)]
    server: ServerChoice,
}

#[derive(Serialize)]
pub struct Report {
    device: String,
    metric: String,
    degree: u32,
    n_points: u64,
    gpoints_per_second: BTreeMap<&'static str, f64>,
    /// What the energy's operator holds.
    bytes_per_point: f64,
    /// The bytes of a client's H and W over the action's time, as a share of the copy rate.
    #[serde(skip_serializing_if = "Option::is_none")]
    stored_share_of_copy: Option<f64>,
}

struct Bench<'a> {
    session: &'a Session,
    setup: SetupInfo,
    /// The nodes' positions, a rough direction, and room for a result.
    x: String,
    v: String,
    y: String,
    seconds: f64,
}

impl Bench<'_> {
    async fn keep(&self, task: Task) -> anyhow::Result<String> {
        Ok(self.session.run(task.keep()).await?.array)
    }

    async fn number(&self, task: Task) -> anyhow::Result<f64> {
        Ok(self.session.run(task).await?.values()[0])
    }

    /// Of `v` and the result of a task.
    async fn product(&self, task: Task) -> anyhow::Result<f64> {
        self.session.run(task.output_array(&self.y)).await?;
        self.number(Task::new(DotStep { x: self.v.clone(), y: self.y.clone() })).await
    }

    fn n_points(&self) -> u64 {
        self.setup.n_cells * u64::from(self.setup.points_per_cell)
    }

    async fn rate(&self, task: Task) -> anyhow::Result<f64> {
        Ok(self.n_points() as f64 / median_seconds(self.session, &task, self.seconds).await? / 1e9)
    }

    /// The rates of an operator's action and diagonal, after checking one against the other.
    async fn hessian_rates(&self, operator: &str) -> anyhow::Result<[f64; 2]> {
        let (apply, diagonal) = (
            Task::new(ApplyStep::new(operator)),
            Task::new(DiagonalStep { operator: operator.into() }),
        );
        let mut unit = vec![0.0; self.setup.vector_length as usize];
        let middle = unit.len() / 2;
        unit[middle] = 1.0;
        let entry = self.session.run(apply.clone().input(&unit)).await?.values()[middle];
        let found = self.session.run(diagonal.clone()).await?.values()[middle];
        ensure!(
            (found - entry).abs() <= 1e-11 * entry.abs(),
            "wrong diagonal: {found}, not {entry}"
        );
        Ok([
            self.rate(apply.input_array(&self.v).output_array(&self.y)).await?,
            self.rate(diagonal.output_array(&self.y)).await?,
        ])
    }

    /// Compares the gradient and the Hessian with central differences.
    async fn check_derivatives(&self, operator: &str, width: f64) -> anyhow::Result<()> {
        let (step, mut energies, mut slopes) = (1e-5 * width, Vec::new(), Vec::new());
        let gradient =
            |at: &str| Task::new(ResidualStep { operator: operator.into() }).input_array(at);
        for factor in [step, -step] {
            let term = |array: &String, factor| Term { array: array.clone(), factor: Some(factor) };
            let terms = vec![term(&self.x, 1.0), term(&self.v, factor)];
            let moved = self.keep(Task::new(CombineStep { terms, constant: 0.0 })).await?;
            energies.push(
                self.number(
                    Task::new(EnergyStep { operator: operator.into() }).input_array(&moved),
                )
                .await?,
            );
            slopes.push(self.product(gradient(&moved)).await?);
            self.session.delete(&moved).await?;
        }
        let curvature =
            self.product(Task::new(ApplyStep::new(operator)).input_array(&self.v)).await?;
        // The slope along a rough direction is a sum that nearly cancels, so it gives no scale.
        let checks = [
            (self.product(gradient(&self.x)).await?, energies, curvature * width),
            (curvature, slopes, curvature),
        ];
        for (found, ends, scale) in checks {
            let expected = (ends[0] - ends[1]) / (2.0 * step);
            ensure!(
                (found - expected).abs() <= 1e-6 * scale.abs(),
                "wrong derivative: {found}, not {expected}"
            );
        }
        Ok(())
    }

    async fn stored_hessian(&self) -> anyhow::Result<String> {
        let row = |r: usize| {
            (0..9)
                .map(|c| format!("{} + x", (r * 9 + c) % 7 + 20 * usize::from(r == c)))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let rows: Vec<_> = (0..9).map(|r| format!("[{}]", row(r))).collect();
        let evaluate = |expressions| {
            Task::new(EvaluateStep {
                setup: self.setup.id.clone(),
                expressions,
                ..Default::default()
            })
        };
        let stored = StoredHessian {
            hessian: Reals::resident(&self.keep(evaluate(rows)).await?),
            jacobians: Reals::resident(
                &self.keep(evaluate(vec!["I + outer(position, [0.1, 0.2, 0.3])".into()])).await?,
            ),
        };
        Ok(self
            .session
            .create_operator(CreateOperatorRequest::new(&self.setup.id, stored))
            .await?
            .id)
    }
}

pub async fn run(
    Options { metric, degree, points, stored, seconds, server }: Options,
) -> anyhow::Result<Report> {
    let connection = server.connect().await?;
    let owned = connection.client.open_session().await?;
    let session = &owned;
    let along = ((points.cbrt() / f64::from(degree + 2)).round() as u32).max(1);
    let mesh = BoxMesh { cells: vec![along; 3], distortion: 0.15, ..Default::default() };
    let setup = session
        .create_setup(CreateSetupRequest { components: 3, ..CreateSetupRequest::new(mesh, degree) })
        .await?;
    let field = async |expression: &str| {
        let task = Task::new(InterpolateStep::new(&setup.id, expression)).keep();
        anyhow::Ok(session.run(task).await?.array)
    };
    let (x, y) = (field("position").await?, field("position").await?);
    let v = field("s = 7919 * x + 104729 * y * y + 1299709 * z; [sin(s), sin(2 * s), cos(3 * s)]")
        .await?;
    let quality = MeshQuality { metric: metric.clone(), ..Default::default() };
    let request = CreateOperatorRequest {
        coefficients: [("u".into(), Coefficient::field(Reals::resident(&x)))].into(),
        ..CreateOperatorRequest::new(&setup.id, quality)
    };
    let OperatorInfo { id: operator, device_bytes, .. } = session.create_operator(request).await?;
    let bench = Bench { session, setup, x, v, y, seconds };
    bench.check_derivatives(&operator, 1.0 / f64::from(along * degree * degree)).await?;

    let (energy, gradient) =
        (EnergyStep { operator: operator.clone() }, ResidualStep { operator: operator.clone() });
    let sum = session.zeros(1, ElementType::Float64).await?;
    let mut rates = BTreeMap::from([
        ("energy", bench.rate(Task::new(energy).input_array(&bench.x).output_array(&sum)).await?),
        (
            "gradient",
            bench.rate(Task::new(gradient).input_array(&bench.x).output_array(&bench.y)).await?,
        ),
    ]);
    rates.extend(
        ["hessian_apply", "hessian_diagonal"]
            .into_iter()
            .zip(bench.hessian_rates(&operator).await?),
    );
    let mut stored_share_of_copy = None;
    if stored {
        let [apply, diagonal] = bench.hessian_rates(&bench.stored_hessian().await?).await?;
        rates.extend([("stored_apply", apply), ("stored_diagonal", diagonal)]);
        stored_share_of_copy = Some(
            720.0 * apply
                / super::copy_rate(session, 1 << 27, ElementType::Float64, seconds).await?,
        );
    }
    let n_points = bench.n_points();
    owned.close().await?;
    Ok(Report {
        device: device_name(&connection.client).await?,
        n_points,
        bytes_per_point: device_bytes as f64 / n_points as f64,
        gpoints_per_second: rates,
        metric,
        degree,
        stored_share_of_copy,
    })
}

impl crate::cli::Report for Report {}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { device, metric, degree, n_points, bytes_per_point, .. } = self;
        writeln!(f, "metric {metric}, degree {degree}, {n_points} points, on {device}")?;
        for (work, rate) in &self.gpoints_per_second {
            writeln!(f, "{:18} {rate:8.3} G points/s", work.replace('_', " "))?;
        }
        if let Some(share) = self.stored_share_of_copy {
            writeln!(f, "the stored apply runs at {:.0}% of the copy rate", 100.0 * share)?;
        }
        writeln!(f, "{bytes_per_point:.1} bytes per point; the answers are right")
    }
}
