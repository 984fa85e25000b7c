//! The files that a study's results are written to.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::cli::files::extension;
use crate::client::proto::{History, InterpolateStep, StudyReport};
use crate::client::{Session, Task};
use crate::formats::write_npy;

pub fn check_format(path: &Path, is_in_time: bool) -> anyhow::Result<()> {
    let (extension, shown) = (extension(path), path.display());
    let is_series = ["pvd", "csv"].contains(&extension.as_str());
    ensure!(
        is_series || ["vtu", "npy"].contains(&extension.as_str()),
        "--output {shown} must end in .vtu or .npy, or with [time] in .pvd or .csv"
    );
    ensure!(
        is_in_time || !is_series,
        "--output {shown} needs a problem with [time]; others give .vtu or .npy"
    );
    ensure!(
        extension != "pvd" || path.file_stem().is_some_and(|stem| stem.to_str().is_some()),
        "the name of {shown} is not UTF-8"
    );
    Ok(())
}

/// The files for `path`, with their contents. A series has one for each state beside its own.
pub async fn files(
    session: &Session,
    found: &StudyReport,
    path: &Path,
) -> anyhow::Result<Vec<(PathBuf, Vec<u8>)>> {
    let mut files = Vec::new();
    let contents = match extension(path).as_str() {
        "vtu" => session.study_vtu(found).await?,
        "csv" => table(session, found.history.as_ref().context("there is no history")?).await?,
        "pvd" => {
            let mut list = String::new();
            for (k, state) in found.states.iter().enumerate() {
                let name = format!("{}_{k:04}.vtu", path.file_stem().unwrap_or_default().display());
                list += &format!(
                    "<DataSet timestep=\"{}\" file=\"{}\"/>\n",
                    state.time(),
                    quick_xml::escape::escape(&name)
                );
                files.push((path.with_file_name(name), session.study_vtu(state).await?));
            }
            format!("<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"0.1\">\n<Collection>\n{list}</Collection>\n</VTKFile>\n").into()
        }
        _ => nodal_rows(session, found).await?,
    };
    files.push((path.into(), contents));
    Ok(files)
}

/// A spreadsheet would run a name that begins like a formula.
fn as_text(name: &str) -> String {
    let guard = if name.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
    format!("{guard}{name}")
}

async fn table(session: &Session, history: &History) -> anyhow::Result<Vec<u8>> {
    let values: Vec<f64> = session.download(&history.values.clone().unwrap_or_default().id).await?;
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(history.columns.iter().map(|name| as_text(name)))?;
    values.chunks(history.columns.len()).try_for_each(|row| writer.serialize(row))?;
    Ok(writer.into_inner()?)
}

/// Each node's position, and then its values in each case or mode, or in the one solution.
async fn nodal_rows(session: &Session, found: &StudyReport) -> anyhow::Result<Vec<u8>> {
    let setup = found.setup.clone().unwrap_or_default();
    let mut columns =
        session.run(Task::new(InterpolateStep::new(&setup.id, "position"))).await?.values();
    let parts: Vec<_> = found.cases.iter().chain(&found.modes).collect();
    for part in if parts.is_empty() { vec![found] } else { parts } {
        columns
            .extend(session.download::<f64>(&part.solution.clone().unwrap_or_default().id).await?);
    }
    let n = setup.n_dofs as usize;
    let width = columns.len() / n;
    let rows: Vec<_> = (0..columns.len()).map(|k| columns[k % width * n + k / width]).collect();
    let mut file = Vec::new();
    write_npy(&rows, &[n, width], &mut file)?;
    Ok(file)
}
