//! Cases of finite element operators; `tests/data/README.md` gives their format.

use anyhow::bail;
use serde::Deserialize;

use super::{AssemblyName, Distance, Rule, largest};
use crate::client::proto::create_operator_request::Form;
use crate::client::proto::{self, EvaluateStep, Indices, IntegralStep, Reals};
use crate::client::{Session, Task};

const TOLERANCE: f64 = 1e-12;
const SOLUTION_TOLERANCE: f64 = 1e-9;

#[derive(Deserialize)]
pub struct Case {
    dim: u32,
    degree: u32,
    n_cells: u64,
    n_dofs: u64,
    n_components: u32,
    basis_nodes: Vec<f64>,
    quadrature: Rule,
    geometry_degree: u32,
    cell_nodes: Vec<f64>,
    cell_dofs: Vec<u32>,
    constraints: Constraints,
    operator: Operator,
    src: Vec<f64>,
    forcing: Option<Forcing>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Forcing {
    Scalar(String),
    Vector(Vec<String>),
}

#[derive(Deserialize)]
struct Constraints {
    dofs: Vec<u32>,
    offsets: Vec<u32>,
    columns: Vec<u32>,
    weights: Vec<f64>,
    inhomogeneities: Vec<f64>,
}

#[derive(Clone, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Operator {
    Helmholtz {
        diffusion: Option<String>,
        diffusion_tensor: Option<Vec<String>>,
        advection: Option<Vec<String>>,
        mass: Option<String>,
    },
    Elasticity {
        lambda: String,
        mu: String,
    },
}

fn list(entries: &[String]) -> String {
    format!("[{}]", entries.join(", "))
}

impl Case {
    pub async fn load<'a>(
        &'a self,
        session: &'a Session,
        assembly: AssemblyName,
    ) -> anyhow::Result<Loaded<'a>> {
        let mesh = proto::CellMesh {
            dim: self.dim,
            geometry_degree: self.geometry_degree,
            cell_nodes: Reals::inline(&self.cell_nodes[..]),
            cell_dofs: Indices::inline(&self.cell_dofs[..]),
            n_dofs: self.n_dofs,
            n_cells: self.n_cells,
            ..Default::default()
        };
        let rows = &self.constraints;
        let request = proto::CreateSetupRequest {
            basis_nodes: self.basis_nodes.clone(),
            quadrature: Some((&self.quadrature).into()),
            constraints: Some(proto::Constraints {
                dofs: Indices::inline(&rows.dofs[..]),
                offsets: Indices::inline(&rows.offsets[..]),
                columns: Indices::inline(&rows.columns[..]),
                weights: Reals::inline(&rows.weights[..]),
                inhomogeneities: Reals::inline(&rows.inhomogeneities[..]),
            }),
            components: self.n_components,
            assembly: proto::Assembly::from(assembly).into(),
            ..proto::CreateSetupRequest::new(mesh, self.degree)
        };
        let setup = session.create_setup(request).await?.id;
        let operator = session
            .create_operator(proto::CreateOperatorRequest::new(&setup, self.form()))
            .await?
            .id;
        Ok(Loaded { case: self, session, setup, operator })
    }

    fn form(&self) -> Form {
        match self.operator.clone() {
            Operator::Elasticity { lambda, mu } => {
                proto::Elasticity { lambda, mu, ..Default::default() }.into()
            }
            Operator::Helmholtz { diffusion, diffusion_tensor, advection, mass } => {
                let matrix = |entries: Vec<String>| {
                    list(&entries.chunks(self.dim as usize).map(list).collect::<Vec<_>>())
                };
                Form::from(proto::Helmholtz {
                    diffusion: diffusion_tensor.map(matrix).or(diffusion).unwrap_or_default(),
                    advection: advection.as_deref().map(list).unwrap_or_default(),
                    mass: mass.unwrap_or_default(),
                })
            }
        }
    }
}

/// A case on the server.
pub struct Loaded<'a> {
    case: &'a Case,
    session: &'a Session,
    setup: String,
    operator: String,
}

impl Loaded<'_> {
    pub async fn check(&self, key: &str, expected: &[f64]) -> anyhow::Result<Distance> {
        let Self { case, session, setup, operator } = self;
        let task = match key {
            "apply" => {
                // The copied rows can be far larger than the rest, and must be exact.
                let constrained: std::collections::HashSet<_> =
                    case.constraints.dofs.iter().map(|&row| row as usize).collect();
                let free =
                    expected.iter().enumerate().filter(|(row, _)| !constrained.contains(row));
                let scale = largest(free.map(|(_, value)| value));
                let found = session.apply(operator, &case.src).await?;
                return Distance::new(&found, expected, TOLERANCE, |row| {
                    if constrained.contains(&row) { f64::MIN_POSITIVE } else { scale }
                });
            }
            "diagonal" => {
                let (found, most) = (session.diagonal(operator).await?, largest(expected.iter()));
                return Distance::new(&found, expected, TOLERANCE, |row| {
                    if expected[row] == 0.0 { most } else { expected[row] }
                });
            }
            "solution" => {
                let forcing = match &case.forcing {
                    Some(Forcing::Scalar(expression)) => expression.clone(),
                    Some(Forcing::Vector(expressions)) => list(expressions),
                    None => bail!("the case has no forcing"),
                };
                let solver =
                    session.create_solver(proto::CreateSolverRequest::new(operator)).await?.id;
                // As far as rounding allows: it is the solution that is judged, not the residual.
                let step = proto::SolveStep {
                    tolerance: 1e-14,
                    ..proto::SolveStep::new(&solver, proto::Load::forcing(&forcing))
                };
                return Distance::relative_to_largest(
                    &session.run(Task::new(step)).await?.values(),
                    expected,
                    SOLUTION_TOLERANCE,
                );
            }
            "volume" => Task::new(IntegralStep::new(setup, &["1"])),
            "quadrature_points" => Task::new(EvaluateStep::new(setup, &["position"])),
            _ => bail!("this version cannot check that key"),
        };
        Distance::relative_to_largest(&session.run(task).await?.values(), expected, TOLERANCE)
    }
}
