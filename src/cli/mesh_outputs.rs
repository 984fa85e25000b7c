//! The files of a command that reads a mesh and writes it with moved nodes.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::connection::ServerChoice;
use super::files::{Outputs, cannot_write, extension, is_same_name};
use crate::client::proto::{MeshFormat, MeshInfo, WriteMeshStep};
use crate::client::{MeshFile, Outcome, Session, Task};

pub struct MeshOutputs<'a> {
    paths: &'a [PathBuf],
    outputs: Outputs<'a>,
    /// The one that replaces the input, if any does.
    in_place: Option<&'a PathBuf>,
}

fn format_of(path: &Path) -> anyhow::Result<MeshFormat> {
    Ok(match extension(path).as_str() {
        "msh" => MeshFormat::Gmsh,
        "mesh" => MeshFormat::Mfem,
        "vtu" => MeshFormat::Vtu,
        _ => bail!("{} must end in .msh, .mesh or .vtu", path.display()),
    })
}

impl<'a> MeshOutputs<'a> {
    /// Reads the input, and refuses the outputs that could not or must not be written.
    pub fn open(
        input: &Path,
        paths: &'a [PathBuf],
        server: &ServerChoice,
    ) -> anyhow::Result<(MeshFile, Self)> {
        paths.iter().try_for_each(|path| format_of(path).map(drop))?;
        let outputs = Outputs::new(paths)?;
        let file = MeshFile::read(input)?;
        outputs.spare(file.included().iter().chain(server.credential_files()))?;
        // Only the mesh's own name asks for it to be overwritten; a link to it may be an accident.
        let in_place = paths.iter().find(|path| is_same_name(path, input));
        if in_place.is_none() {
            outputs.spare([input])?;
        }
        Ok((file, Self { paths, outputs, in_place }))
    }

    /// What each output would hold.
    pub async fn files_of(
        &self,
        session: &Session,
        mesh: &MeshInfo,
    ) -> anyhow::Result<Vec<Outcome>> {
        let mut files = Vec::new();
        for path in self.paths {
            let step = WriteMeshStep { mesh: mesh.id.clone(), format: format_of(path)?.into() };
            files.push(session.run(Task::new(step)).await.with_context(|| cannot_write(path))?);
        }
        Ok(files)
    }

    /// Warns of what the `files` lack of the input, and refuses to replace it with such a one.
    pub fn check_losses(
        &self,
        input: &MeshInfo,
        files: &[Outcome],
        warnings: &mut Vec<String>,
    ) -> anyhow::Result<()> {
        for (path, file) in self.paths.iter().zip(files) {
            let lost = [&input.unread[..], &file.warnings].concat();
            ensure!(
                lost.is_empty() || self.in_place != Some(path),
                "overwriting {} would lose a part of it, so choose another --output: {}",
                path.display(),
                lost.join("; ")
            );
        }
        if !input.unread.is_empty() && !self.paths.is_empty() {
            let unread = input.unread.join(", ");
            warnings.push(format!("the output lacks what the file held beside the mesh: {unread}"));
        }
        Ok(())
    }

    /// This must be a command's last work, as [`Outputs::write`] must.
    pub fn write(self, files: &[Outcome], warnings: &mut Vec<String>) -> anyhow::Result<()> {
        let mut contents = Vec::new();
        for (path, file) in self.paths.iter().zip(files) {
            contents.push(file.to_vec()?);
            warnings.extend(file.warnings.iter().map(|text| format!("{}: {text}", path.display())));
        }
        self.outputs.write(&contents)
    }
}
