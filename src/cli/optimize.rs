//! `sumfac optimize`: from a mesh file to a better one.

use std::fmt;
use std::path::PathBuf;
use std::time::Instant;

use serde::Serialize;

use super::connection::ServerChoice;
use super::mesh_outputs::MeshOutputs;
use crate::client::Task;
use crate::client::proto::{
    CellQuality, CreateMeshRequest, CreateSetupRequest, Faces, MeshInfo, MeshQuality, MovedMesh,
    Optimization, OptimizeStep, Quadrature, QualityStep, Reals, Target,
};

#[derive(clap::Args)]
pub struct Options {
    /// A Gmsh, MFEM, Abaqus, VTK, VTU, Exodus or MED file.
    #[arg(value_name = "MESH")]
    mesh: PathBuf,
    /// Write the result: FILE.msh for Gmsh, FILE.mesh for MFEM, FILE.inp for Abaqus, or FILE.vtu.
    /// May be given more than once.
    #[arg(long, value_name = "FILE")]
    output: Vec<PathBuf>,
    /// A number such as 302, or a name: shape, shape-size, size and others.
    #[arg(long, default_value = "shape")]
    metric: String,
    /// The weight of the size term in the metrics 80, 94, 332 and 338.
    #[arg(long)]
    gamma: Option<f64>,
    /// The size of the ideal cell [default: equal if the metric measures size, else unit].
    #[arg(long)]
    target: Option<TargetName>,
    /// The ideal cell's width instead, as an expression in x, y, z.
    #[arg(long, value_name = "EXPRESSION", conflicts_with = "target")]
    size: Option<String>,
    /// The degree of the result's cells [default: the mesh's own].
    #[arg(long)]
    degree: Option<u32>,
    /// Per direction [default: the degree plus 2].
    #[arg(long, value_name = "Q", value_parser = clap::value_parser!(u32).range(1..))]
    quadrature_points: Option<u32>,
    /// Use Gauss-Lobatto points, and not Gauss points.
    #[arg(long)]
    lobatto: bool,
    /// Let the nodes on this group's planar faces slide; "all" is the whole boundary. May be given
    /// more than once.
    #[arg(long, value_name = "GROUP")]
    slide: Vec<String>,
    /// Fix this group's faces, though they slide or lie inside. May be given more than once.
    #[arg(long, value_name = "GROUP")]
    fix: Vec<String>,
    /// Do not let the nodes between regions, or on groups inside the mesh, even slide.
    #[arg(long)]
    fix_interfaces: bool,
    /// Let the regions, and the groups inside the mesh, change their shapes.
    #[arg(long, conflicts_with = "fix_interfaces")]
    free_interfaces: bool,
    /// Add this much, times half the squared displacement in cell widths, to the metric.
    #[arg(long, default_value_t = 0.0)]
    penalty: f64,
    /// Stop when a step promises less than this share of the energy.
    #[arg(long, default_value_t = 1e-10)]
    tolerance: f64,
    /// Newton steps.
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    max_iterations: u32,
    /// Cut triangles and tetrahedra into quadrilaterals and hexahedra.
    #[arg(long)]
    split_simplices: bool,
    #[command(flatten)]
    server: ServerChoice,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum TargetName {
    Unit,
    Equal,
    Initial,
}

#[derive(Serialize)]
struct WorstCell {
    cell: u32,
    shape: f64,
    det_jacobian_bound: f64,
    position: Vec<f64>,
}

#[derive(Serialize)]
pub struct Report {
    n_cells: u64,
    degree: u32,
    converged: bool,
    ending: String,
    iterations: u32,
    untangling_iterations: u32,
    hessian_applies: u64,
    initial_invalid_cells: u64,
    initial_energy: f64,
    final_energy: f64,
    initial_worst_shape: f64,
    min_det_jacobian: f64,
    det_jacobian_bound: f64,
    worst_cells: Vec<WorstCell>,
    seconds: f64,
    warnings: Vec<String>,
}

impl Options {
    fn step(&self, setup: &str) -> OptimizeStep {
        let target = match self.target {
            None => Target::Unspecified,
            Some(TargetName::Unit) => Target::UnitSize,
            Some(TargetName::Equal) => Target::EqualSize,
            Some(TargetName::Initial) => Target::InitialSize,
        };
        let quality = MeshQuality {
            metric: self.metric.clone(),
            gamma: self.gamma,
            target: target.into(),
            size: self.size.clone().unwrap_or_default(),
            ..Default::default()
        };
        let faces =
            |on: &Vec<String>| (!on.is_empty()).then(|| Faces { on: on.clone(), faces: None });
        OptimizeStep {
            setup: setup.into(),
            quality: Some(quality),
            sliding: faces(&self.slide),
            fixed: faces(&self.fix),
            fix_interfaces: self.fix_interfaces,
            free_interfaces: self.free_interfaces,
            penalty: self.penalty,
            tolerance: self.tolerance,
            max_iterations: self.max_iterations,
            ..Default::default()
        }
    }

    fn setup(&self, mesh: &MeshInfo) -> CreateSetupRequest {
        let degree = self.degree.unwrap_or(mesh.geometry_degree);
        let points = self.quadrature_points.unwrap_or(degree.saturating_add(2));
        let (gauss, lobatto) = if self.lobatto { (0, points) } else { (points, 0) };
        CreateSetupRequest {
            quadrature: Some(Quadrature { gauss, lobatto, ..Default::default() }),
            allow_tangled: true,
            ..CreateSetupRequest::new(mesh, degree)
        }
    }
}

pub async fn run(options: Options, warnings: &mut Vec<String>) -> anyhow::Result<Report> {
    let start = Instant::now();
    let (file, outputs) = MeshOutputs::open(&options.mesh, &options.output, &options.server)?;

    let connection = options.server.connect().await?;
    let bar = super::progress_bar()?;
    let session = connection.client.open_session().await?;
    let request =
        CreateMeshRequest { split_simplices: options.split_simplices, ..Default::default() };
    let mut mesh = file.create_mesh(&session, request).await?;
    drop(file);
    warnings.append(&mut mesh.warnings);
    // A format that cannot hold this mesh should not cost an optimisation.
    outputs.check_losses(&mesh, &outputs.files_of(&session, &mesh).await?, warnings)?;
    let setup = session.create_setup(options.setup(&mesh)).await?;
    let before = session.run(Task::new(QualityStep { setup: setup.id.clone(), worst: 1 })).await?;
    let before = before.quality.unwrap_or_default();

    let show = |now: Optimization| {
        bar.set_message(if now.iterations > now.untangling_iterations {
            format!("step {}, energy {:.6e}", now.iterations, now.energy)
        } else {
            format!("untangling, least det J {:.1e}", now.min_det_jacobian)
        });
    };
    let outcome = session.optimize(options.step(&setup.id), show).await?;
    let (summary, after) =
        (outcome.optimization.unwrap_or_default(), outcome.quality.unwrap_or_default());

    warnings.extend(outcome.warnings);
    let moved = MovedMesh { setup: setup.id, positions: Reals::resident(&outcome.array) };
    let moved = session.create_mesh(CreateMeshRequest::new(moved)).await?;
    // Even short of converging, the result is a valid mesh.
    let files = outputs.files_of(&session, &moved).await?;
    // The results are here, and a session that stays open expires.
    let _ = session.close().await;
    outputs.write(&files, warnings)?;
    let worst = |CellQuality { cell, shape, det_jacobian_bound, position }| WorstCell {
        cell,
        shape,
        det_jacobian_bound,
        position,
    };
    Ok(Report {
        n_cells: mesh.n_cells,
        degree: setup.degree,
        converged: summary.converged,
        ending: super::ending_name(summary.ending()),
        iterations: summary.iterations,
        untangling_iterations: summary.untangling_iterations,
        hessian_applies: summary.hessian_applies,
        initial_invalid_cells: before.n_invalid,
        initial_energy: summary.initial_energy,
        final_energy: summary.energy,
        initial_worst_shape: before.worst.first().map_or(0.0, |cell| cell.shape),
        min_det_jacobian: after.min_det_jacobian,
        det_jacobian_bound: after.det_jacobian_bound,
        worst_cells: after.worst.into_iter().take(5).map(worst).collect(),
        seconds: start.elapsed().as_secs_f64(),
        warnings: warnings.clone(),
    })
}

impl super::Report for Report {
    fn succeeded(&self) -> bool {
        self.converged
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { n_cells, degree, iterations, seconds, initial_energy, final_energy, .. } = self;
        self.warnings.iter().try_for_each(|warning| writeln!(f, "warning: {warning}"))?;
        writeln!(f, "{n_cells} cells of degree {degree}")?;
        if let cells @ 1.. = self.initial_invalid_cells {
            writeln!(
                f,
                "inverted cells at first: {cells}; steps to untangle them: {}",
                self.untangling_iterations
            )?;
        }
        if self.converged {
            write!(f, "converged")?;
        } else {
            write!(f, "NOT CONVERGED ({})", self.ending.replace('_', " "))?;
        }
        writeln!(f, " after {iterations} steps, {seconds:.2} s")?;
        writeln!(f, "energy from {initial_energy:.7e} to {final_energy:.7e}")?;
        let Self { min_det_jacobian, det_jacobian_bound, initial_worst_shape, .. } = self;
        writeln!(
            f,
            "det J is at least {min_det_jacobian:.3e} at the points, and {det_jacobian_bound:.3e} throughout"
        )?;
        writeln!(
            f,
            "the worst shape was {initial_worst_shape:.3}, where a cube has 1; the worst cells now:"
        )?;
        self.worst_cells.iter().try_for_each(|WorstCell { cell, shape, position, .. }| {
            writeln!(f, "  {shape:.3}  cell {cell} near {position:.4?}")
        })
    }
}
