//! The files that a solution is written to.

use std::path::Path;

use anyhow::ensure;

use crate::cli::files::extension;
use crate::client::proto::{InterpolateStep, StudyReport, VtuStep};
use crate::client::{Session, Task};
use crate::formats::write_npy;

pub fn check_format(path: &Path) -> anyhow::Result<()> {
    ensure!(
        ["vtu", "npy"].contains(&extension(path).as_str()),
        "--output {} must end in .vtu or .npy",
        path.display()
    );
    Ok(())
}

/// The contents of the file for `path`.
pub async fn contents(
    session: &Session,
    found: &StudyReport,
    path: &Path,
) -> anyhow::Result<Vec<u8>> {
    let setup = found.setup.clone().unwrap_or_default();
    let u = found.solution.clone().unwrap_or_default().id;
    if extension(path) == "vtu" {
        let fields = found.outputs.iter().map(|name| (name.clone(), name.clone())).collect();
        let step = VtuStep { setup: setup.id, fields, ..Default::default() };
        return Ok(session.run(Task::new(step).input_array(&u)).await?.to_vec()?);
    }
    let positions = session.run(Task::new(InterpolateStep::new(&setup.id, "position"))).await?;
    let columns = [positions.values(), session.download(&u).await?].concat();
    let n = setup.n_dofs as usize;
    let width = columns.len() / n;
    let rows: Vec<_> = (0..columns.len()).map(|k| columns[k % width * n + k / width]).collect();
    let mut file = Vec::new();
    write_npy(&rows, &[n, width], &mut file)?;
    Ok(file)
}
