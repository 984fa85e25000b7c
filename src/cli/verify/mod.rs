//! `sumfac verify`: runs reference cases through gRPC and compares the answers.

mod contraction;
mod mesh_quality;
mod operator;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::connection::ServerChoice;
use super::files::read_text;
use crate::client::{Client, proto};

/// Cases run side by side, so that their kernels compile side by side.
const CONCURRENT_CASES: usize = 8;

#[derive(clap::Args)]
pub struct Options {
    /// Reference cases, as JSON files.
    #[arg(required = true, value_name = "CASE.json")]
    cases: Vec<PathBuf>,
    /// Check only these keys of `expected`. Each must be in at least one of the cases.
    #[arg(long, value_delimiter = ',', value_name = "KEY,...")]
    only: Vec<String>,
    /// How operator and mesh-quality cases are assembled.
    #[arg(long, value_delimiter = ',', default_value = "atomics,colouring")]
    assembly: Vec<AssemblyName>,
    #[command(flatten)]
    server: ServerChoice,
}

#[derive(Clone, Copy, Debug, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum AssemblyName {
    Atomics,
    Colouring,
}

impl From<AssemblyName> for proto::Assembly {
    fn from(name: AssemblyName) -> Self {
        match name {
            AssemblyName::Atomics => Self::Atomics,
            AssemblyName::Colouring => Self::Colouring,
        }
    }
}

/// One key of one case.
#[derive(Serialize)]
struct Check {
    case: String,
    key: String,
    assembly: Option<AssemblyName>,
    passed: bool,
    /// Absent where the check could not be made; `problem` then says why.
    #[serde(flatten)]
    distance: Option<Distance>,
    problem: Option<String>,
}

impl Check {
    fn new(
        case: &str,
        key: &str,
        assembly: Option<AssemblyName>,
        outcome: anyhow::Result<Distance>,
    ) -> Self {
        let problem = outcome.as_ref().err().map(super::describe);
        let distance = outcome.ok();
        let passed = distance.is_some_and(|distance| distance.error <= distance.tolerance);
        Self { case: case.into(), key: key.into(), assembly, passed, distance, problem }
    }
}

#[derive(Clone, Copy, Serialize)]
struct Distance {
    values: usize,
    error: f64,
    tolerance: f64,
    /// The index of the value that is furthest off.
    worst: usize,
}

impl Distance {
    /// The largest difference, each divided by `scale` of its index.
    fn new(
        found: &[f64],
        expected: &[f64],
        tolerance: f64,
        scale: impl Fn(usize) -> f64,
    ) -> anyhow::Result<Self> {
        if found.len() != expected.len() {
            bail!("the server gave {} values, and {} are expected", found.len(), expected.len());
        }
        let error = |i: usize| {
            if found[i] == expected[i] { 0.0 } else { ((found[i] - expected[i]) / scale(i)).abs() }
        };
        // NaN sorts above every number.
        let worst = (0..found.len())
            .max_by(|&a, &b| error(a).total_cmp(&error(b)))
            .context("no values are expected")?;
        Ok(Self { values: found.len(), error: error(worst), tolerance, worst })
    }

    fn relative_to_largest(
        found: &[f64],
        expected: &[f64],
        tolerance: f64,
    ) -> anyhow::Result<Self> {
        let scale = largest(expected.iter());
        Self::new(found, expected, tolerance, |_| scale)
    }
}

fn largest<'a>(values: impl Iterator<Item = &'a f64>) -> f64 {
    values.fold(0.0, |most, value| value.abs().max(most))
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a number or a list of numbers in `expected`")]
enum Numbers {
    One(f64),
    Many(Vec<f64>),
}

#[derive(Clone, Deserialize)]
struct Rule {
    points: Vec<f64>,
    weights: Vec<f64>,
}

impl From<&Rule> for proto::Quadrature {
    fn from(Rule { points, weights }: &Rule) -> Self {
        Self { points: points.clone(), weights: weights.clone(), ..Default::default() }
    }
}

/// What every kind of case has.
#[derive(Deserialize)]
struct Header {
    expected: BTreeMap<String, Numbers>,
    /// Only contraction cases have this.
    operation: Option<serde::de::IgnoredAny>,
    /// Only mesh-quality cases have this.
    metric: Option<serde::de::IgnoredAny>,
}

type Expected = Vec<(String, Vec<f64>)>;

#[derive(Serialize)]
pub struct Report {
    backend: String,
    passed: usize,
    failed: usize,
    checks: Vec<Check>,
}

pub async fn run(options: Options) -> anyhow::Result<Report> {
    let Options { cases, only, assembly, server } = options;
    let connection = server.connect().await?;
    let client = &connection.client;
    let backend = client.server_info().await?.backend;
    let check_file = async |path: &PathBuf| {
        let name = path.display().to_string();
        let checks = check_case(client, path, &name, &only, &assembly).await;
        checks.unwrap_or_else(|error| vec![Check::new(&name, "file", None, Err(error))])
    };
    let mut checks: Vec<_> =
        stream::iter(&cases).map(check_file).buffered(CONCURRENT_CASES).concat().await;
    for key in &only {
        if !checks.iter().any(|check| check.key == *key) {
            checks.push(Check::new(
                "all cases",
                key,
                None,
                Err(anyhow::anyhow!("no case expects this key")),
            ));
        }
    }
    let passed = checks.iter().filter(|check| check.passed).count();
    Ok(Report { backend, passed, failed: checks.len() - passed, checks })
}

async fn check_case(
    client: &Client,
    path: &Path,
    name: &str,
    only: &[String],
    assemblies: &[AssemblyName],
) -> anyhow::Result<Vec<Check>> {
    let text = read_text(path)?;
    let header: Header = serde_json::from_str(&text).context("this is no reference case")?;
    anyhow::ensure!(!header.expected.is_empty(), "`expected` is empty");
    let wanted =
        header.expected.into_iter().filter(|(key, _)| only.is_empty() || only.contains(key));
    let list = |(key, numbers)| match numbers {
        Numbers::One(value) => (key, vec![value]),
        Numbers::Many(values) => (key, values),
    };
    let expected: Expected = wanted.map(list).collect();
    if expected.is_empty() {
        return Ok(Vec::new());
    }
    let session = client.open_session().await?;
    let mut checks = Vec::new();
    if header.operation.is_some() {
        let case: contraction::Case =
            serde_json::from_str(&text).context("this is no contraction case")?;
        for (key, values) in &expected {
            checks.push(Check::new(name, key, None, case.check(&session, key, values).await));
        }
    } else if header.metric.is_some() {
        let case: mesh_quality::Case =
            serde_json::from_str(&text).context("this is no mesh-quality case")?;
        for &assembly in assemblies {
            let loaded = case.load(&session, assembly).await?;
            for (key, values) in &expected {
                checks.push(Check::new(name, key, Some(assembly), loaded.check(key, values).await));
            }
        }
    } else {
        let case: operator::Case =
            serde_json::from_str(&text).context("this is no operator case")?;
        for &assembly in assemblies {
            let loaded = case.load(&session, assembly).await?;
            for (key, values) in &expected {
                checks.push(Check::new(name, key, Some(assembly), loaded.check(key, values).await));
            }
        }
    }
    session.close().await?;
    Ok(checks)
}

impl super::Report for Report {
    fn succeeded(&self) -> bool {
        self.failed == 0
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let width = self.checks.iter().map(|check| check.case.len()).max().unwrap_or(0);
        for Check { case, key, assembly, passed, distance, problem } in &self.checks {
            let assembly =
                assembly.map(|name| format!("{name:?}").to_lowercase()).unwrap_or_default();
            write!(
                f,
                "{:4} {case:width$} {key:24} {assembly:9} ",
                if *passed { "ok" } else { "FAIL" }
            )?;
            if let Some(Distance { values, error, tolerance, worst }) = distance {
                write!(f, "{values:6} values, error {error:.1e}")?;
                if !passed {
                    write!(f, " at index {worst}; allowed is {tolerance:.0e}")?;
                }
            }
            writeln!(f, "{}", problem.as_deref().unwrap_or_default())?;
        }
        writeln!(f, "{}: {} passed, {} failed", self.backend, self.passed, self.failed)
    }
}
