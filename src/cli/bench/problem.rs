//! The CEED bake-off problems on a cube.

use std::time::Instant;

use clap::ValueEnum;
use serde::Serialize;

use crate::cli::verify::AssemblyName;
use crate::client::proto::{
    self, ApplyStep, BoxMesh, ConstrainStep, ConstraintAction, CreateOperatorRequest,
    CreateSetupRequest, DotStep, ElementType, Helmholtz, IntegralStep, InterpolateStep, Mapping,
    OperatorInfo, Quadrature, SetupInfo,
};
use crate::client::{Session, Task};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ProblemName {
    /// Mass, with p + 2 Gauss points.
    Bp1,
    /// Laplace, with p + 2 Gauss points.
    Bp3,
    /// Laplace, with p + 1 Gauss-Lobatto points.
    Bp5,
}

#[derive(Clone, Copy, Debug, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum GeometryName {
    /// Equal cubes.
    Affine,
    /// Vertices moved at random by up to 15% of a cell.
    Trilinear,
    /// Those cells bent, at degree 2.
    Quadratic,
    /// Those cells bent, at the solution's degree or 3 if that is more.
    Curved,
}

#[derive(Clone, Copy, Debug, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum MappingName {
    Auto,
    Within,
    Across,
}

#[derive(Clone, Copy, Debug, Serialize, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Problem {
    #[arg(long, default_value = "bp3")]
    pub problem: ProblemName,
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..))]
    pub degree: u32,
    /// About this many unknowns.
    #[arg(long, default_value_t = 1e6)]
    #[serde(skip)]
    dofs: f64,
    #[arg(long, default_value = "trilinear")]
    pub geometry: GeometryName,
    #[arg(long, default_value = "atomics")]
    assembly: AssemblyName,
    /// How a GPU's threads share the cells.
    #[arg(long, default_value = "auto")]
    mapping: MappingName,
    /// Constrain all sides to zero.
    #[arg(long)]
    dirichlet: bool,
    /// Use single precision.
    #[arg(long)]
    pub single: bool,
}

/// A problem on the server, with a rough vector x and room for y.
pub struct Loaded<'a> {
    pub session: &'a Session,
    problem: Problem,
    pub setup: SetupInfo,
    pub operator: OperatorInfo,
    pub x: String,
    pub y: String,
    /// To create the set-up and the operator.
    pub setup_seconds: f64,
    /// What those two hold on the device.
    pub device_bytes: u64,
}

impl Problem {
    pub fn bp3(dofs: f64) -> Self {
        Self {
            problem: ProblemName::Bp3,
            degree: 4,
            dofs,
            geometry: GeometryName::Trilinear,
            assembly: AssemblyName::Atomics,
            mapping: MappingName::Auto,
            dirichlet: false,
            single: false,
        }
    }

    fn setup_request(&self) -> CreateSetupRequest {
        let (distortion, geometry_degree) = match self.geometry {
            GeometryName::Affine => (0.0, 1),
            GeometryName::Trilinear => (0.15, 1),
            GeometryName::Quadratic => (0.15, 2),
            GeometryName::Curved => (0.15, self.degree.max(3)),
        };
        let mesh = BoxMesh {
            cells: vec![((self.dofs.cbrt() / f64::from(self.degree)).round() as u32).max(1); 3],
            bend: if geometry_degree > 1 { 0.03 } else { 0.0 },
            dirichlet: self.dirichlet,
            distortion,
            geometry_degree,
            ..Default::default()
        };
        let mapping = match self.mapping {
            MappingName::Auto => Mapping::Unspecified,
            MappingName::Within => Mapping::WithinCells,
            MappingName::Across => Mapping::AcrossCells,
        };
        let collocated = || Quadrature { lobatto: self.degree + 1, ..Default::default() };
        CreateSetupRequest {
            quadrature: (self.problem == ProblemName::Bp5).then(collocated),
            assembly: proto::Assembly::from(self.assembly).into(),
            mapping: mapping.into(),
            ..CreateSetupRequest::new(mesh, self.degree)
        }
    }

    pub async fn load(self, session: &Session) -> anyhow::Result<Loaded<'_>> {
        let precision = if self.single { ElementType::Float32 } else { ElementType::Float64 };
        let form = match self.problem {
            ProblemName::Bp1 => Helmholtz { mass: "1".into(), ..Default::default() },
            _ => Helmholtz { diffusion: "1".into(), ..Default::default() },
        };
        let start = Instant::now();
        let setup = session.create_setup(self.setup_request()).await?;
        let request = CreateOperatorRequest {
            precision: precision.into(),
            ..CreateOperatorRequest::new(&setup.id, form)
        };
        let operator = session.create_operator(request).await?;
        let (setup_seconds, device_bytes) =
            (start.elapsed().as_secs_f64(), session.contents().await?.device_bytes);

        let rough = InterpolateStep::new(&setup.id, "sin(7919 * x + 104729 * y * y + 1299709 * z)");
        let x = session.run(Task::new(rough).keep().output_type(precision)).await?.array;
        let zero_on_sides =
            ConstrainStep { setup: setup.id.clone(), action: ConstraintAction::Zero.into() };
        session.run(Task::new(zero_on_sides).input_array(&x).output_array(&x)).await?;
        let y = session.zeros(setup.vector_length, precision).await?;
        Ok(Loaded { session, problem: self, setup, operator, x, y, setup_seconds, device_bytes })
    }
}

impl Loaded<'_> {
    pub fn apply(&self) -> Task {
        Task::new(ApplyStep::new(&self.operator.id))
    }

    pub async fn dot(&self, x: &str, y: &str) -> anyhow::Result<f64> {
        Ok(self.session.run(Task::new(DotStep { x: x.into(), y: y.into() })).await?.values()[0])
    }

    /// Fails unless `energy` is x.Ax, which is found here by an integral and not by the operator.
    pub async fn check_energy(&self, energy: f64) -> anyhow::Result<()> {
        let density =
            if self.problem.problem == ProblemName::Bp1 { "u^2" } else { "dot(grad(u), grad(u))" };
        let integral =
            Task::new(IntegralStep::new(&self.setup.id, &[density])).input_array(&self.x);
        let expected = self.session.run(integral).await?.values()[0];
        let tolerance = if self.problem.single { 1e-4 } else { 1e-11 };
        anyhow::ensure!(
            (energy - expected).abs() <= tolerance * expected,
            "wrong answer: {energy}, not {expected}"
        );
        Ok(())
    }
}
