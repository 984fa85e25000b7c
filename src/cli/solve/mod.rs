//! `sumfac solve`: from a problem file to a summary and a result file.

mod file;
mod model;
mod report;
mod results;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, ensure};
use indicatif::ProgressBar;

use self::file::{MethodName, PreconditionerName, ProblemFile};
use self::model::{Model, in_file_terms};
use self::report::Report;
use self::results::Solution;
use super::connection::ServerChoice;
use super::files::{Outputs, cannot_write, read_text};
use crate::client::proto::create_mesh_request::Source;
use crate::client::proto::*;
use crate::client::{MeshFile, Session};

/// A smaller share of a load is rounding.
const NOTABLE_IMBALANCE: f64 = 1e-6;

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
    let Options { problem, output, server } = options;
    let file: ProblemFile =
        toml::from_str(&read_text(&problem)?).with_context(|| problem.display().to_string())?;
    output.iter().try_for_each(|path| results::check_format(path))?;
    let outputs = Outputs::new(&output)?;
    let start = Instant::now();
    let mesh_file = MeshFile::read(problem.parent().unwrap_or(Path::new("")).join(&file.mesh))?;
    outputs.spare([&problem, mesh_file.path()])?;
    outputs.spare(mesh_file.included().iter().chain(server.credential_files()))?;

    let connection = server.connect().await?;
    let session = connection.client.open_session().await?;
    let bar = super::progress_bar()?;
    bar.set_message("reading the mesh");
    let mesh = load_mesh(&session, &file, mesh_file, warnings).await?;
    let model =
        Model::new(&file, mesh.dim as usize).with_context(|| problem.display().to_string())?;
    let solution = solve(&session, &file, &mesh, &model, &bar).await?;
    bar.set_message("gathering the results");
    if solution.summary.imbalance > NOTABLE_IMBALANCE {
        warnings.push(format!(
            "a share of {:.1e} of the load on a free body was out of balance, which curved \
             boundaries or quadrature can explain, and was taken out",
            solution.summary.imbalance
        ));
    }
    let report = solution.report(&file, warnings.clone(), start.elapsed()).await?;
    // A file that looks like an answer must be one.
    if !report.converged {
        session.close().await?;
        return Ok(report);
    }
    let mut contents = Vec::new();
    for path in &output {
        let file = solution.file_for(path).await;
        contents.push(file.with_context(|| cannot_write(path))?);
    }
    // The results are here, and a session that stays open expires.
    let _ = session.close().await;
    outputs.write(&contents)?;
    Ok(report)
}

async fn load_mesh(
    session: &Session,
    file: &ProblemFile,
    mesh_file: MeshFile,
    warnings: &mut Vec<String>,
) -> anyhow::Result<MeshInfo> {
    let ProblemFile { split_simplices, refinements, .. } = *file;
    let request = CreateMeshRequest { split_simplices, refinements, ..Default::default() };
    let mut mesh = mesh_file.create_mesh(session, request).await?;
    warnings.append(&mut mesh.warnings);
    for regions in &file.refine {
        let request = CreateMeshRequest {
            refine_regions: regions.names(),
            ..CreateMeshRequest::new(Source::Mesh(mesh.id.clone()))
        };
        let coarser = std::mem::replace(&mut mesh, session.create_mesh(request).await?);
        session.delete(&coarser.id).await?;
    }
    Ok(mesh)
}

async fn solve<'a>(
    session: &'a Session,
    file: &ProblemFile,
    mesh: &MeshInfo,
    model: &'a Model,
    bar: &ProgressBar,
) -> anyhow::Result<Solution<'a>> {
    let options = &file.solver;
    ensure!(
        options.tolerance != Some(0.0) && options.max_iterations != Some(0),
        "tolerance and max_iterations must be positive"
    );
    bar.set_message("numbering the nodes");
    let request = CreateSetupRequest {
        quadrature: file.quadrature_points.map(|gauss| Quadrature { gauss, ..Default::default() }),
        dirichlet: model.dirichlet.iter().map(|(_, condition)| condition.clone()).collect(),
        components: model.components,
        assembly: if options.deterministic { Assembly::Colouring } else { Assembly::Atomics }
            .into(),
        ..CreateSetupRequest::new(mesh, file.degree)
    };
    let conditions = model.dirichlet.iter().map(|(_, condition)| ("dirichlet", &condition.on));
    let setup = session
        .create_setup(request)
        .await
        .map_err(|status| in_file_terms(status, "dirichlet", conditions))?;

    bar.set_message("building the operator and its preconditioner");
    let request = CreateOperatorRequest {
        coefficients: model.coefficients.clone(),
        boundary: model.robin.clone(),
        ..CreateOperatorRequest::new(&setup.id, model.form.clone())
    };
    let operator = session
        .create_operator(request)
        .await
        .map_err(|status| {
            let may_lack_value =
                !file.material.is_empty() && status.message().contains("not finite");
            let terms = model.robin.iter().map(|term| ("robin", &term.on));
            anyhow::Error::new(in_file_terms(status, "boundary", terms)).context(
                match may_lack_value {
                    true => "the physics (every cell needs a value, from there or a material)",
                    false => "the physics",
                },
            )
        })?
        .id;
    let method = options.method.map(|name| match name {
        MethodName::Cg => Method::Cg,
        MethodName::Minres => Method::Minres,
        MethodName::Gmres => Method::Gmres,
    });
    let preconditioner = options.preconditioner.map(|name| match name {
        PreconditionerName::None => Preconditioner::None,
        PreconditionerName::Jacobi => Preconditioner::Jacobi,
        PreconditionerName::Chebyshev => Preconditioner::Chebyshev,
        PreconditionerName::Multigrid => Preconditioner::Multigrid,
    });
    let (method, preconditioner) =
        (method.unwrap_or_default().into(), preconditioner.unwrap_or_default().into());
    let solver = session
        .create_solver(CreateSolverRequest {
            method,
            preconditioner,
            ..CreateSolverRequest::new(&operator)
        })
        .await?;

    let step = SolveStep {
        tolerance: options.tolerance.unwrap_or_default(),
        max_iterations: options.max_iterations.unwrap_or_default(),
        ..SolveStep::new(&solver.id, model.load.clone())
    };
    let show = |Progress { iteration, residual }| {
        bar.set_message(format!("iteration {iteration}, residual {residual:.1e}"));
        bar.set_position((100.0 * residual.ln() / options.tolerance.unwrap_or(1e-10).ln()) as u64);
    };
    // A mistake in what is asked of the solution should not cost a solve.
    let u = session.zeros(setup.vector_length, ElementType::Float64).await?;
    let rehearsal =
        Solution { session, model, setup, operator, solver, u, summary: Default::default() };
    rehearsal.integrals(file).await?;
    rehearsal.probes(&file.probes).await?;
    session.delete(&rehearsal.u).await?;

    let terms =
        model.load_keys.iter().zip(&model.load.boundary).map(|(&key, term)| (key, &term.on));
    let (u, summary) = session
        .solve(step, show)
        .await
        .map_err(|status| in_file_terms(status, "boundary", terms))?;
    session.delete(&rehearsal.solver.id).await?;
    Ok(Solution { u, summary, ..rehearsal })
}
