//! `sumfac solve`: from a problem file to a summary and a result file.

mod outputs;
mod report;
mod text;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Context;
use tonic::Status;
use tonic_types::StatusExt;

use self::report::Report;
use super::Report as _;
use super::connection::ServerChoice;
use super::files::{Outputs, cannot_write, read_text};
use crate::client::MeshFile;
use crate::client::proto::study::Kind;
use crate::client::proto::{Problem, Progress};

#[derive(clap::Args)]
pub struct Options {
    #[arg(value_name = "PROBLEM.toml")]
    problem: PathBuf,
    /// Write the solution: FILE.vtu for ParaView, or FILE.npy with a row for each node, holding
    /// its position and then its values. With [time], also FILE.pvd for all the states, and
    /// FILE.csv for the history. May be given more than once.
    #[arg(long, value_name = "FILE")]
    output: Vec<PathBuf>,
    #[command(flatten)]
    server: ServerChoice,
}

/// Puts before the error of a study the line that it is about, if there is one.
fn with_line(status: Status, path: &Path, text: &str) -> anyhow::Error {
    let details = status.get_error_details();
    let field =
        details.bad_request().and_then(|bad| bad.field_violations.first()).map(|bad| &bad.field);
    let key = details.error_info().and_then(|info| info.metadata.get("key"));
    let field: Vec<_> =
        field.into_iter().chain(key).map(String::as_str).filter(|part| !part.is_empty()).collect();
    match Problem::line_of(text, &field.join(".")) {
        Some(line) => {
            anyhow::Error::from(status).context(format!("{}: line {line}", path.display()))
        }
        None => status.into(),
    }
}

pub async fn run(options: Options, warnings: &mut Vec<String>) -> anyhow::Result<Report> {
    let Options { problem: path, output, server } = options;
    let text = read_text(&path)?;
    let mut problem = Problem::from_toml(&text).with_context(|| path.display().to_string())?;
    let is_in_time =
        problem.study.as_ref().is_some_and(|study| matches!(study.kind, Some(Kind::Time(_))));
    output.iter().try_for_each(|path| outputs::check_format(path, is_in_time))?;
    let outputs = Outputs::new(&output)?;
    let start = Instant::now();
    let mesh_file =
        MeshFile::read(path.parent().unwrap_or(Path::new("")).join(&problem.mesh_path))?;
    let mut inputs = vec![path.clone(), mesh_file.path().into()];
    inputs.extend(mesh_file.included().iter().chain(server.credential_files()).cloned());
    outputs.spare(&inputs)?;

    let connection = server.connect().await?;
    let session = connection.client.open_session().await?;
    let bar = super::progress_bar()?;
    bar.set_message("reading the mesh");
    warnings.extend(session.create_problem_mesh(&mut problem, &mesh_file).await?.warnings);
    drop(mesh_file);

    bar.set_message("building the operator and its preconditioner");
    let study = problem.study.unwrap_or_default();
    let tolerance = study.solver.map(|solver| solver.tolerance).filter(|&given| given > 0.0);
    let show = |stage: &str, Progress { iteration, residual }| {
        let (stage, count) = (stage.escape_debug(), if is_in_time { "step" } else { "iteration" });
        bar.set_message(
            format!("{stage} {count} {iteration}, residual {residual:.1e}").trim_start().to_owned(),
        );
        bar.set_position((100.0 * residual.ln() / tolerance.unwrap_or(1e-10).ln()) as u64);
    };
    let found = session.watch_study(problem.model.unwrap_or_default(), study, show).await;
    let found = found.map_err(|status| with_line(status, &path, &text))?;
    warnings.extend(found.warnings.iter().cloned());
    let report = Report::new(found.clone(), warnings.clone(), start.elapsed());
    // A file that looks like an answer must be one, as the steps before a failure are.
    if !report.succeeded() && found.failure.is_empty() {
        session.close().await?;
        return Ok(report);
    }
    bar.set_message("gathering the results");
    let mut files = Vec::new();
    for path in &output {
        files.extend(
            outputs::files(&session, &found, path).await.with_context(|| cannot_write(path))?,
        );
    }
    // The results are here, and a session that stays open expires.
    let _ = session.close().await;
    let (paths, contents): (Vec<_>, Vec<_>) = files.into_iter().unzip();
    let outputs = Outputs::new(&paths)?;
    outputs.spare(&inputs)?;
    outputs.write(&contents)?;
    Ok(report)
}
