//! Benchmarks of whole solves.

use std::fmt;
use std::time::Instant;

use serde::Serialize;

use super::device_name;
use crate::cli::connection::ServerChoice;
use crate::client::proto::{
    BoxMesh, CreateMeshRequest, CreateOperatorRequest, CreateSetupRequest, CreateSolverRequest,
    Dirichlet, Elasticity, ElementType, Ending, Helmholtz, Load, Preconditioner, Quadrature,
    SetupInfo, SolveStep, SolveSummary, create_operator_request,
};
use crate::client::{Session, Task};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
enum ProblemName {
    /// Laplace on a cube with fixed sides and a forcing of one, by CG with multigrid.
    Poisson,
    /// The same on distorted cells, by 200 iterations of CG with Jacobi.
    JacobiCg,
    /// The CEED solver benchmark: degree 7 on 20^3 Kershaw cells, whatever size is asked for.
    Bps5,
    /// A 10:1:1 elastic beam under its own weight, by CG with multigrid.
    Cantilever,
}

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value = "poisson")]
    problem: ProblemName,
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..))]
    degree: u32,
    /// About this many unknowns.
    #[arg(long, default_value_t = 1e6)]
    dofs: f64,
    #[arg(long, default_value_t = 1e-8)]
    tolerance: f64,
    /// The degree of the Chebyshev smoother [default: the server's].
    #[arg(long)]
    smoothing_degree: Option<u32>,
    #[command(flatten)]
    server: ServerChoice,
}

#[derive(Serialize)]
pub struct Report {
    device: String,
    problem: ProblemName,
    degree: u32,
    n_dofs: u64,
    level_sizes: Vec<u64>,
    /// From nothing to a solver, the compilation of its kernels included.
    setup_seconds: f64,
    /// The median of three solves, each with its load vector.
    seconds: f64,
    iterations: u32,
    fine_applies: u64,
    residual: f64,
    /// Unknowns times iterations.
    gdofs_per_second: f64,
}

impl Options {
    async fn operator(&self, session: &Session) -> anyhow::Result<(SetupInfo, String, Load)> {
        let along = |dofs: f64| ((dofs.cbrt() / f64::from(self.degree)).round() as u32).max(1);
        let cube =
            BoxMesh { cells: vec![along(self.dofs); 3], dirichlet: true, ..Default::default() };
        let laplace = Helmholtz { diffusion: "1".into(), ..Default::default() };
        let (request, form, forcing): (_, create_operator_request::Form, _) = match self.problem {
            ProblemName::Poisson => {
                (CreateSetupRequest::new(cube, self.degree), laplace.into(), "1")
            }
            ProblemName::JacobiCg => (
                CreateSetupRequest::new(BoxMesh { distortion: 0.15, ..cube }, self.degree),
                laplace.into(),
                "1",
            ),
            ProblemName::Bps5 => {
                let mesh = BoxMesh {
                    cells: vec![20; 3],
                    lower: vec![-0.5; 3],
                    upper: vec![0.5; 3],
                    kershaw: 0.3,
                    ..cube
                };
                let quadrature = Some(Quadrature { lobatto: 8, ..Default::default() });
                let forcing = "3 * pi^2 * sin(pi * x) * sin(pi * y) * sin(pi * z)";
                (
                    CreateSetupRequest { quadrature, ..CreateSetupRequest::new(mesh, 7) },
                    laplace.into(),
                    forcing,
                )
            }
            ProblemName::Cantilever => {
                let n = along(self.dofs / 30.0);
                let beam = BoxMesh {
                    cells: vec![10 * n, n, n],
                    upper: vec![10.0, 1.0, 1.0],
                    ..Default::default()
                };
                let mesh = session.create_mesh(CreateMeshRequest::new(beam)).await?;
                let dirichlet = vec![Dirichlet { on: vec!["xmin".into()], ..Default::default() }];
                let steel = Elasticity {
                    youngs_modulus: "2.1e11".into(),
                    poisson_ratio: "0.3".into(),
                    ..Default::default()
                };
                (
                    CreateSetupRequest {
                        components: 3,
                        dirichlet,
                        ..CreateSetupRequest::new(&mesh, self.degree)
                    },
                    steel.into(),
                    "[0, 0, -7.7e4]",
                )
            }
        };
        let setup = session.create_setup(request).await?;
        let operator =
            session.create_operator(CreateOperatorRequest::new(&setup.id, form)).await?.id;
        Ok((setup, operator, Load::forcing(forcing)))
    }
}

pub async fn run(options: Options) -> anyhow::Result<Report> {
    let Options { problem, tolerance, smoothing_degree, .. } = options;
    let connection = options.server.connect().await?;
    let (session, start, by_jacobi) =
        (connection.client.open_session().await?, Instant::now(), problem == ProblemName::JacobiCg);
    let (setup, operator, load) = options.operator(&session).await?;
    let mut request = CreateSolverRequest {
        smoothing_degree: smoothing_degree.unwrap_or(0),
        ..CreateSolverRequest::new(&operator)
    };
    request.set_preconditioner(if by_jacobi {
        Preconditioner::Jacobi
    } else {
        Preconditioner::Multigrid
    });
    let solver = session.create_solver(request).await?;
    let setup_seconds = start.elapsed().as_secs_f64();

    let u = session.zeros(setup.vector_length, ElementType::Float64).await?;
    let step = SolveStep {
        tolerance,
        max_iterations: if by_jacobi { 200 } else { 0 },
        ..SolveStep::new(&solver.id, load)
    };
    let (mut times, mut summary) = (Vec::new(), SolveSummary::default());
    for _ in 0..3 {
        let start = Instant::now();
        summary = session
            .run(Task::new(step.clone()).output_array(&u))
            .await?
            .summary
            .unwrap_or_default();
        times.push(start.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    // The summary's residual is the true one, and cut short CG must still agree with it.
    let consistent = by_jacobi
        && summary.ending() == Ending::IterationLimit
        && summary.residual < 2.0 * summary.residuals[199];
    anyhow::ensure!(
        summary.converged || consistent,
        "the solve ended with {:?} at {:.1e}",
        summary.ending(),
        summary.residual
    );
    session.close().await?;
    Ok(Report {
        device: device_name(&connection.client).await?,
        degree: setup.degree,
        n_dofs: setup.vector_length,
        level_sizes: solver.level_sizes,
        seconds: times[1],
        gdofs_per_second: setup.vector_length as f64 * f64::from(summary.iterations)
            / times[1]
            / 1e9,
        iterations: summary.iterations,
        fine_applies: summary.fine_applies,
        residual: summary.residual,
        problem,
        setup_seconds,
    })
}

impl crate::cli::Report for Report {}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            device,
            problem,
            degree,
            level_sizes,
            setup_seconds,
            seconds,
            iterations,
            fine_applies,
            residual,
            ..
        } = self;
        writeln!(
            f,
            "{problem:?}, degree {degree}, levels of {level_sizes:?} unknowns, on {device}"
        )?;
        write!(
            f,
            "set-up {setup_seconds:.2} s, solve {seconds:.4} s: {iterations} iterations, {fine_applies} fine applies, "
        )?;
        writeln!(
            f,
            "residual {residual:.1e}, {:.3} G unknowns/s per iteration",
            self.gdofs_per_second
        )
    }
}
