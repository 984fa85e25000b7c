//! The summary of a solve.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::client::proto;

/// A number where there is one, and a list where there are more.
pub struct Numbers(pub Vec<f64>);

impl Serialize for Numbers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0[..] {
            [one] => one.serialize(serializer),
            _ => self.0.serialize(serializer),
        }
    }
}

impl fmt::Display for Numbers {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(
            &self.0.iter().map(|number| format!("{number:.6e}")).collect::<Vec<_>>().join("  "),
        )
    }
}

#[derive(Serialize)]
pub struct Reaction {
    pub on: Vec<String>,
    pub value: Numbers,
}

#[derive(Serialize)]
pub struct Probe {
    pub at: Vec<f64>,
    pub value: Numbers,
}

#[derive(Serialize)]
pub struct Report {
    pub n_cells: u64,
    pub n_dofs: u64,
    pub volume: f64,
    pub converged: bool,
    pub ending: String,
    pub iterations: u32,
    pub residual: f64,
    /// The method and the preconditioner, in words.
    pub solver: String,
    pub integral: Numbers,
    pub l2_norm: f64,
    pub seconds: f64,
    pub null_dimension: u32,
    pub reactions: Vec<Reaction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_von_mises: Option<f64>,
    pub probes: Vec<Probe>,
    pub integrals: BTreeMap<String, Numbers>,
    pub warnings: Vec<String>,
}

impl Report {
    pub fn new(found: proto::StudyReport, warnings: Vec<String>, time: Duration) -> Self {
        let summary = found.summary.unwrap_or_default();
        let reaction = |proto::Reaction { on, value }| Reaction { on, value: Numbers(value) };
        let probe = |proto::Probe { at, value }| Probe { at, value: Numbers(value) };
        let integrals = found.integrals.into_iter();
        Self {
            n_cells: found.setup.unwrap_or_default().n_cells,
            n_dofs: found.n_dofs,
            volume: found.volume,
            converged: summary.converged,
            ending: crate::cli::ending_name(summary.ending()),
            iterations: summary.iterations,
            residual: summary.residual,
            solver: summary.choices.map(|choices| choices.description).unwrap_or_default(),
            integral: Numbers(found.integral),
            l2_norm: found.l2_norm,
            seconds: time.as_secs_f64(),
            null_dimension: summary.null_dimension,
            reactions: found.reactions.into_iter().map(reaction).collect(),
            peak_von_mises: found.peak_von_mises,
            probes: found.probes.into_iter().map(probe).collect(),
            integrals: integrals.map(|(name, numbers)| (name, Numbers(numbers.values))).collect(),
            warnings,
        }
    }
}

impl crate::cli::Report for Report {
    fn succeeded(&self) -> bool {
        self.converged
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { n_cells, n_dofs, volume, iterations, residual, seconds, .. } = self;
        self.warnings.iter().try_for_each(|warning| writeln!(f, "warning: {warning}"))?;
        writeln!(f, "{n_cells} cells, {n_dofs} unknowns, volume {volume:.6e}")?;
        let ending = match self.ending.as_str() {
            "converged" => "converged",
            "iteration_limit" => "NOT CONVERGED: reached max_iterations",
            "indefinite" => {
                "NOT CONVERGED: the operator is indefinite, so choose method = \"minres\""
            }
            "stagnated" => "NOT CONVERGED: the residual stagnated",
            _ => "NOT CONVERGED: the method broke down",
        };
        writeln!(
            f,
            "{ending} after {iterations} iterations, residual {residual:.1e}, {seconds:.2} s"
        )?;
        writeln!(f, "solver: {}", self.solver)?;
        if self.null_dimension > 0 {
            writeln!(
                f,
                "free constants or rigid motions: {}; the solution has none of them",
                self.null_dimension
            )?;
        }
        let mut line = |label: &str, value: &Numbers| writeln!(f, "{label:28} {value}");
        line("integral", &self.integral)?;
        line("L2 norm", &Numbers(vec![self.l2_norm]))?;
        self.peak_von_mises
            .iter()
            .try_for_each(|&peak| line("peak von Mises stress", &Numbers(vec![peak])))?;
        for Reaction { on, value } in &self.reactions {
            line(&format!("reaction on {}", on.join(", ").escape_debug()), value)?;
        }
        self.probes
            .iter()
            .try_for_each(|Probe { at, value }| line(&format!("at {at:?}"), value))?;
        self.integrals.iter().try_for_each(|(name, value)| line(name, value))
    }
}
