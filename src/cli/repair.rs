//! `sumfac repair`: from a mesh file with a few inverted cells to one with none.

use std::fmt;
use std::path::PathBuf;
use std::time::Instant;

use serde::Serialize;

use super::connection::ServerChoice;
use super::mesh_outputs::MeshOutputs;
use crate::client::proto::CreateMeshRequest;

#[derive(clap::Args)]
pub struct Options {
    /// A Gmsh, MFEM, Abaqus, VTK, VTU, Exodus or MED file.
    #[arg(value_name = "MESH")]
    mesh: PathBuf,
    /// Write the result: FILE.msh for Gmsh, FILE.mesh for MFEM, FILE.inp for Abaqus, or FILE.vtu.
    /// May be given more than once.
    #[arg(long, value_name = "FILE", required = true)]
    output: Vec<PathBuf>,
    #[command(flatten)]
    server: ServerChoice,
}

#[derive(Serialize)]
pub struct Report {
    n_cells: u64,
    /// By the file's numbers if there are any.
    repaired_cells: Vec<u64>,
    n_moved_nodes: u64,
    n_moved_surface_nodes: u64,
    largest_surface_move: f64,
    seconds: f64,
    warnings: Vec<String>,
}

pub async fn run(options: Options, warnings: &mut Vec<String>) -> anyhow::Result<Report> {
    let start = Instant::now();
    let (file, outputs) = MeshOutputs::open(&options.mesh, &options.output, &options.server)?;
    let connection = options.server.connect().await?;
    let bar = super::progress_bar()?;
    bar.set_message("repairing the mesh");
    let session = connection.client.open_session().await?;
    let request = CreateMeshRequest { repair: true, ..Default::default() };
    let mut mesh = file.create_mesh(&session, request).await?;
    drop(file);
    warnings.append(&mut mesh.warnings);
    let files = outputs.files_of(&session, &mesh).await?;
    // The results are here, and a session that stays open expires.
    let _ = session.close().await;
    outputs.check_losses(&mesh, &files, warnings)?;
    outputs.write(&files, warnings)?;

    let repair = mesh.repair.unwrap_or_default();
    Ok(Report {
        n_cells: mesh.n_cells,
        repaired_cells: repair.cells,
        n_moved_nodes: repair.n_moved_nodes,
        n_moved_surface_nodes: repair.n_moved_surface_nodes,
        largest_surface_move: repair.largest_surface_move,
        seconds: start.elapsed().as_secs_f64(),
        warnings: warnings.clone(),
    })
}

impl super::Report for Report {}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const LISTED: usize = 20;
        let Self { n_cells, repaired_cells: cells, n_moved_nodes, seconds, .. } = self;
        self.warnings.iter().try_for_each(|warning| writeln!(f, "warning: {warning}"))?;
        if cells.is_empty() {
            return writeln!(f, "all {n_cells} cells are valid, and no node moved; {seconds:.2} s");
        }
        write!(
            f,
            "repaired {} of {n_cells} cells: {:?}",
            cells.len(),
            &cells[..cells.len().min(LISTED)]
        )?;
        writeln!(f, "{}", if cells.len() > LISTED { " and more" } else { "" })?;
        let n_on_surfaces = self.n_moved_surface_nodes;
        writeln!(
            f,
            "nodes moved: {n_moved_nodes}, of which on surfaces: {n_on_surfaces}; {seconds:.2} s"
        )
    }
}
