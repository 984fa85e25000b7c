//! What is read from a solution on the server, and the files that it is written to.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::file::{Groups, Integral, ProblemFile};
use super::model::Model;
use super::report::{Numbers, Probe, Reaction, Report};
use crate::cli::files::extension;
use crate::client::proto::*;
use crate::client::{Session, Task};
use crate::formats::write_npy;

const VON_MISES: &str = "_d = stress - tr(stress) / 3 * [[1, 0, 0], [0, 1, 0], [0, 0, 1]]; von_mises = sqrt(1.5 * inner(_d, _d));";

pub struct Solution<'a> {
    pub session: &'a Session,
    pub model: &'a Model,
    pub setup: SetupInfo,
    pub operator: String,
    pub solver: SolverInfo,
    /// The id of the resident vector.
    pub u: String,
    pub summary: SolveSummary,
}

pub fn check_format(path: &Path) -> anyhow::Result<()> {
    ensure!(
        ["vtu", "npy"].contains(&extension(path).as_str()),
        "--output {} must end in .vtu or .npy",
        path.display()
    );
    Ok(())
}

impl Solution<'_> {
    async fn of_u(&self, step: impl Into<compute_request::Step>) -> anyhow::Result<Vec<f64>> {
        Ok(self.session.run(Task::new(step).input_array(&self.u)).await?.values())
    }

    fn integral(&self, expressions: &[&str]) -> IntegralStep {
        IntegralStep {
            coefficients: self.model.coefficients.clone(),
            ..IntegralStep::new(&self.setup.id, expressions)
        }
    }

    pub async fn report(
        &self,
        file: &ProblemFile,
        warnings: Vec<String>,
        time: Duration,
    ) -> anyhow::Result<Report> {
        let (setup, summary) = (&self.setup, &self.summary);
        let totals = self.of_u(self.integral(&["1", "inner(u, u)", "u"])).await?;
        Ok(Report {
            n_cells: setup.n_cells,
            n_dofs: (setup.n_dofs - setup.n_hanging) * u64::from(setup.components),
            volume: totals[0],
            converged: summary.converged,
            ending: crate::cli::ending_name(summary.ending()),
            iterations: summary.iterations,
            residual: summary.residual,
            integral: Numbers(totals[2..].to_vec()),
            l2_norm: totals[1].sqrt(),
            seconds: time.as_secs_f64(),
            null_dimension: summary.null_dimension,
            reactions: self.reactions(file).await?,
            peak_von_mises: self.peak_von_mises().await?,
            probes: self.probes(&file.probes).await?,
            warnings,
            integrals: self.integrals(file).await?,
        })
    }

    pub async fn integrals(&self, file: &ProblemFile) -> anyhow::Result<BTreeMap<String, Numbers>> {
        let mut integrals = BTreeMap::new();
        for Integral { name, of, boundary, region } in &file.integral {
            ensure!(
                boundary.is_none() || region.is_none(),
                "the integral {name:?} has both a boundary and a region"
            );
            let [on, regions] =
                [boundary, region].map(|groups| groups.iter().flat_map(Groups::names).collect());
            let mut of = of.text();
            if let Some(stress) = &self.model.stress
                && ["strain", "stress", "von_mises"].iter().any(|name| of.contains(name))
            {
                of = format!("{stress} {VON_MISES} {of}");
            }
            let values = self.of_u(IntegralStep { on, regions, ..self.integral(&[&of]) }).await;
            let values = Numbers(values.with_context(|| format!("the integral {name:?}"))?);
            ensure!(
                integrals.insert(name.clone(), values).is_none(),
                "two integrals are named {name:?}"
            );
        }
        Ok(integrals)
    }

    async fn reactions(&self, file: &ProblemFile) -> anyhow::Result<Vec<Reaction>> {
        if self.model.dirichlet.is_empty() {
            return Ok(Vec::new());
        }
        let components = self.setup.components as usize;
        let by_condition = self
            .of_u(ReactionsStep {
                operator: self.operator.clone(),
                load: Some(self.model.load.clone()),
            })
            .await?;
        let mut by_boundary = BTreeMap::new();
        for ((number, _), values) in
            self.model.dirichlet.iter().zip(by_condition.chunks(components))
        {
            let sums = by_boundary.entry(*number).or_insert(vec![0.0; components]);
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
        }
        let reaction = |(number, sums): (usize, _)| Reaction {
            on: file.boundary[number].on.names(),
            value: Numbers(sums),
        };
        Ok(by_boundary.into_iter().map(reaction).collect())
    }

    /// The largest value at any cell's nodes, which include its corners and sides.
    async fn peak_von_mises(&self) -> anyhow::Result<Option<f64>> {
        let Some(stress) = &self.model.stress else { return Ok(None) };
        // A collapsed corner has no stress.
        let expression = format!("{stress} {VON_MISES} if(isfinite(von_mises), von_mises, 0)");
        let step = EvaluateStep {
            quadrature: Some(Quadrature { lobatto: self.setup.degree + 1, ..Default::default() }),
            coefficients: self.model.coefficients.clone(),
            ..EvaluateStep::new(&self.setup.id, &[&expression])
        };
        let values = self.session.run(Task::new(step).input_array(&self.u).keep()).await?.array;
        let norms = self.session.run(Task::new(NormsStep { x: values.clone() })).await?.values();
        self.session.delete(&values).await?;
        Ok(Some(norms[2]))
    }

    pub async fn probes(&self, points: &[Vec<f64>]) -> anyhow::Result<Vec<Probe>> {
        if points.is_empty() {
            return Ok(Vec::new());
        }
        let dim = self.setup.dim as usize;
        ensure!(
            points.iter().all(|point| point.len() == dim),
            "each of the probes needs {dim} coordinates"
        );
        let values = self
            .of_u(ProbeStep { setup: self.setup.id.clone(), points: points.concat() })
            .await
            .context("probes")?;
        let probe = |(at, value): (&Vec<f64>, &[f64])| Probe {
            at: at.clone(),
            value: Numbers(value.into()),
        };
        Ok(points.iter().zip(values.chunks(self.setup.components as usize)).map(probe).collect())
    }

    /// The contents of the file for `path`.
    pub async fn file_for(&self, path: &Path) -> anyhow::Result<Vec<u8>> {
        if extension(path) == "vtu" {
            let step = VtuStep {
                setup: self.setup.id.clone(),
                fields: self.vtu_fields(),
                coefficients: self.model.coefficients.clone(),
            };
            return Ok(self.session.run(Task::new(step).input_array(&self.u)).await?.to_vec()?);
        }
        let positions = self
            .session
            .run(Task::new(InterpolateStep::new(&self.setup.id, "position")))
            .await?
            .values();
        let (columns, n) = (
            [positions, self.session.download(&self.u).await?].concat(),
            self.setup.n_dofs as usize,
        );
        let width = columns.len() / n;
        let rows: Vec<_> = (0..columns.len()).map(|k| columns[k % width * n + k / width]).collect();
        let mut file = Vec::new();
        write_npy(&rows, &[n, width], &mut file)?;
        Ok(file)
    }

    fn vtu_fields(&self) -> BTreeMap<String, String> {
        // ParaView takes only triples for vectors.
        let triple = |vector: &str| {
            let entry = |d| if d < self.setup.dim { format!("v[{d}]") } else { "0".into() };
            format!("v = {vector}; [{}]", [0, 1, 2].map(entry).join(", "))
        };
        let fields = match &self.model.stress {
            None => vec![("u", "u".into()), ("gradient", triple("grad(u)"))],
            Some(stress) => vec![
                ("displacement", triple(if self.setup.dim == 1 { "[u]" } else { "u" })),
                ("stress", format!("{stress} stress")),
                ("von_mises", format!("{stress} {VON_MISES} von_mises")),
            ],
        };
        fields.into_iter().map(|(name, expression)| (name.into(), expression)).collect()
    }
}
