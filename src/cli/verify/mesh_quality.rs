//! Cases of mesh-quality energies and optimisations; `tests/data/README.md` gives their format.

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use tokio::sync::OnceCell;

use super::{AssemblyName, Distance, Rule};
use crate::client::proto::{
    self, ApplyStep, CellDiagonalsStep, CellMesh, Coefficient, CreateOperatorRequest,
    CreateSetupRequest, DiagonalStep, EnergyStep, Indices, MeshQuality, Optimization, OptimizeStep,
    QualityStep, Reals, ResidualStep, StoredHessian, Target,
};
use crate::client::{Outcome, Session, Task};

const TOLERANCE: f64 = 1e-11;

#[derive(Deserialize)]
pub struct Case {
    dim: usize,
    degree: u32,
    n_dofs: usize,
    basis_nodes: Vec<f64>,
    quadrature: Rule,
    cell_dofs: Vec<u32>,
    positions: Vec<f64>,
    metric: u32,
    gamma: Option<f64>,
    target: TargetName,
    target_positions: Option<Vec<f64>>,
    target_jacobians: Option<Vec<f64>>,
    src: Option<Vec<f64>>,
    hessian: Option<Vec<f64>>,
    fixed_nodes: Option<Vec<u32>>,
}

#[derive(Clone, Copy, Deserialize)]
enum TargetName {
    #[serde(rename = "ideal_shape_unit_size")]
    Unit,
    #[serde(rename = "ideal_shape_equal_size")]
    Equal,
    #[serde(rename = "ideal_shape_given_size")]
    Initial,
    #[serde(rename = "given")]
    Given,
}

/// A case on the server.
pub struct Loaded<'a> {
    case: &'a Case,
    session: &'a Session,
    setup: String,
    /// The energy's own operator, and then that of the stored tensor if the case has one.
    operators: Vec<String>,
    optimized: OnceCell<(Outcome, Vec<f64>)>,
}

impl Case {
    fn quality(&self) -> MeshQuality {
        let (target, jacobians) = match self.target {
            TargetName::Unit => (Target::UnitSize, None),
            TargetName::Equal => (Target::EqualSize, None),
            TargetName::Initial => (Target::InitialSize, None),
            TargetName::Given => (
                Target::Unspecified,
                Reals::inline(self.target_jacobians.clone().unwrap_or_default()),
            ),
        };
        let (metric, target) = (self.metric.to_string(), target.into());
        MeshQuality { metric, gamma: self.gamma, target, jacobians, ..Default::default() }
    }

    pub async fn load<'a>(
        &'a self,
        session: &'a Session,
        assembly: AssemblyName,
    ) -> anyhow::Result<Loaded<'a>> {
        let geometry = self.target_positions.as_ref().unwrap_or(&self.positions);
        ensure!(
            Some(geometry.len()) == self.dim.checked_mul(self.n_dofs),
            "the positions are not dim times n_dofs numbers"
        );
        let position = |&node: &u32| {
            (0..self.dim).map(move |d| geometry.get(d * self.n_dofs + node as usize).copied())
        };
        let cell_nodes: Option<Vec<_>> = self.cell_dofs.iter().flat_map(position).collect();
        let mesh = CellMesh {
            dim: self.dim as u32,
            geometry_degree: self.degree,
            cell_nodes: Reals::inline(
                cell_nodes.context("cell_dofs names a node with no position")?,
            ),
            cell_dofs: Indices::inline(&self.cell_dofs[..]),
            n_dofs: self.n_dofs as u64,
            ..Default::default()
        };
        let request = CreateSetupRequest {
            basis_nodes: self.basis_nodes.clone(),
            quadrature: Some((&self.quadrature).into()),
            components: self.dim as u32,
            assembly: proto::Assembly::from(assembly).into(),
            allow_tangled: true,
            ..CreateSetupRequest::new(mesh, self.degree)
        };
        let setup = session.create_setup(request).await?.id;
        let own = CreateOperatorRequest {
            coefficients: [("u".into(), Coefficient::field(Reals::inline(&self.positions[..])))]
                .into(),
            ..CreateOperatorRequest::new(&setup, self.quality())
        };
        let mut operators = vec![session.create_operator(own).await?.id];
        if let Some(hessian) = &self.hessian {
            let jacobians = self.target_jacobians.as_deref().and_then(Reals::inline);
            let stored = StoredHessian { hessian: Reals::inline(&hessian[..]), jacobians };
            operators.push(
                session.create_operator(CreateOperatorRequest::new(&setup, stored)).await?.id,
            );
        }
        Ok(Loaded { case: self, session, setup, operators, optimized: OnceCell::new() })
    }
}

impl Loaded<'_> {
    pub async fn check(&self, key: &str, expected: &[f64]) -> anyhow::Result<Distance> {
        let (session, start) = (self.session, &self.case.positions);
        let (found, tolerance) = match key {
            "energy" | "initial_energy" => {
                let step = EnergyStep { operator: self.operators[0].clone() };
                (session.run(Task::new(step).input(start)).await?.values(), TOLERANCE)
            }
            "gradient" => (self.gradient(start).await?, TOLERANCE),
            "min_det_jacobian" | "initial_min_det_jacobian" => {
                let step = QualityStep { setup: self.setup.clone(), worst: 1 };
                let report = session.run(Task::new(step).input(start)).await?.quality;
                (vec![report.unwrap_or_default().min_det_jacobian], TOLERANCE)
            }
            "hessian_apply" | "hessian_diagonal" | "cell_diagonal" => {
                return self.check_hessians(key, expected).await;
            }
            "initial_gradient_norm" => (vec![self.free_gradient_norm(start).await?], TOLERANCE),
            "final_energy" => (vec![self.optimization().await?.energy], 1e-8),
            "final_min_det_jacobian" => (vec![self.optimization().await?.min_det_jacobian], 1e-3),
            "final_positions" => (self.optimized().await?.1.clone(), 1e-6),
            // Both are rounding or little more, so the first gradient gives the scale.
            "final_gradient_norm" => {
                let (found, first) = (
                    self.free_gradient_norm(&self.optimized().await?.1).await?,
                    self.free_gradient_norm(start).await?,
                );
                return Distance::new(&[found], expected, 1e-6, |_| first);
            }
            // The count depends on the solver, so it need only be of the same order or lower.
            "newton_iterations" => {
                let found = f64::from(self.optimization().await?.iterations)
                    .max(*expected.first().unwrap_or(&0.0));
                (vec![found], 3.0)
            }
            _ => bail!("this version cannot check that key"),
        };
        Distance::relative_to_largest(&found, expected, tolerance)
    }

    /// The worse of the energy's own Hessian and the stored one.
    async fn check_hessians(&self, key: &str, expected: &[f64]) -> anyhow::Result<Distance> {
        let mut distances = Vec::new();
        for operator in self.operators.iter().cloned() {
            let task = match key {
                "hessian_apply" => Task::new(ApplyStep::new(&operator))
                    .input(self.case.src.as_ref().context("the case has no src")?),
                "hessian_diagonal" => Task::new(DiagonalStep { operator }),
                _ => Task::new(CellDiagonalsStep { operator }),
            };
            let found = self.session.run(task).await?.values();
            distances.push(Distance::relative_to_largest(&found, expected, TOLERANCE)?);
        }
        distances
            .into_iter()
            .max_by(|a, b| a.error.total_cmp(&b.error))
            .context("there is no operator")
    }

    async fn gradient(&self, positions: &[f64]) -> anyhow::Result<Vec<f64>> {
        let step = ResidualStep { operator: self.operators[0].clone() };
        Ok(self.session.run(Task::new(step).input(positions)).await?.values())
    }

    async fn free_gradient_norm(&self, positions: &[f64]) -> anyhow::Result<f64> {
        let fixed: std::collections::HashSet<_> =
            self.case.fixed_nodes.iter().flatten().map(|&node| node as usize).collect();
        let gradient = self.gradient(positions).await?.into_iter().enumerate();
        let free = gradient.filter(|(entry, _)| !fixed.contains(&(entry % self.case.n_dofs)));
        Ok(free.map(|(_, value)| value * value).sum::<f64>().sqrt())
    }

    async fn optimized(&self) -> anyhow::Result<&(Outcome, Vec<f64>)> {
        let run = async || {
            let step = OptimizeStep {
                setup: self.setup.clone(),
                quality: Some(self.case.quality()),
                pinned: self.case.fixed_nodes.as_deref().and_then(Indices::inline),
                ..Default::default()
            };
            let outcome = self.session.optimize(step, drop).await?;
            let positions = self.session.download(&outcome.array).await?;
            Ok((outcome, positions))
        };
        self.optimized.get_or_try_init(run).await
    }

    async fn optimization(&self) -> anyhow::Result<Optimization> {
        let summary = self.optimized().await?.0.optimization.unwrap_or_default();
        ensure!(summary.converged, "the optimisation did not converge");
        Ok(summary)
    }
}
