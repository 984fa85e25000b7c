//! `sumfac solve`: from a problem file to a summary and a result file.

mod outputs;
mod report;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Context;

use self::report::Report;
use super::connection::ServerChoice;
use super::files::{Outputs, cannot_write, read_text};
use crate::client::MeshFile;
use crate::client::proto::{Problem, Progress};

#[derive(clap::Args)]
pub struct Options {
    #[arg(value_name = "PROBLEM.toml")]
    problem: PathBuf,
    /// Write the solution: FILE.vtu for ParaView, or FILE.npy with a row for each node, holding
    /// its position and then its values. May be given more than once.
    #[arg(long, value_name = "FILE")]
    output: Vec<PathBuf>,
    #[command(flatten)]
    server: ServerChoice,
}

pub async fn run(options: Options, warnings: &mut Vec<String>) -> anyhow::Result<Report> {
    let Options { problem: path, output, server } = options;
    let mut problem =
        Problem::from_toml(&read_text(&path)?).with_context(|| path.display().to_string())?;
    output.iter().try_for_each(|path| outputs::check_format(path))?;
    let outputs = Outputs::new(&output)?;
    let start = Instant::now();
    let mesh_file =
        MeshFile::read(path.parent().unwrap_or(Path::new("")).join(&problem.mesh_path))?;
    outputs.spare([&path, mesh_file.path()])?;
    outputs.spare(mesh_file.included().iter().chain(server.credential_files()))?;

    let connection = server.connect().await?;
    let session = connection.client.open_session().await?;
    let bar = super::progress_bar()?;
    bar.set_message("reading the mesh");
    warnings.extend(session.create_problem_mesh(&mut problem, &mesh_file).await?.warnings);
    drop(mesh_file);

    bar.set_message("building the operator and its preconditioner");
    let study = problem.study.unwrap_or_default();
    let tolerance = study.solver.map(|solver| solver.tolerance).filter(|&given| given > 0.0);
    let show = |Progress { iteration, residual }| {
        bar.set_message(format!("iteration {iteration}, residual {residual:.1e}"));
        bar.set_position((100.0 * residual.ln() / tolerance.unwrap_or(1e-10).ln()) as u64);
    };
    let found = session.run_study(problem.model.unwrap_or_default(), study, show).await?;
    warnings.extend(found.warnings.iter().cloned());
    let report = Report::new(found.clone(), warnings.clone(), start.elapsed());
    // A file that looks like an answer must be one.
    if !report.converged {
        session.close().await?;
        return Ok(report);
    }
    bar.set_message("gathering the results");
    let mut contents = Vec::new();
    for path in &output {
        let file = outputs::contents(&session, &found, path).await;
        contents.push(file.with_context(|| cannot_write(path))?);
    }
    // The results are here, and a session that stays open expires.
    let _ = session.close().await;
    outputs.write(&contents)?;
    Ok(report)
}
