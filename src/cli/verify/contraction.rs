//! Cases of spectral element contractions; `tests/data/README.md` gives their format.

use serde::Deserialize;

use super::Distance;
use crate::client::proto::{ContractStep, Contraction, GivenMatrix, contract_step};
use crate::client::{Session, Task};

const TOLERANCE: f64 = 1e-13;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Operation {
    Interpolate,
    Gradient,
    Divergence,
}

#[derive(Deserialize)]
pub struct Case {
    operation: Operation,
    dim: u32,
    n_cells: u64,
    n_variables: u64,
    n_in: u32,
    n_out: u32,
    matrix: Vec<f64>,
    input: Vec<f64>,
}

impl Case {
    pub async fn check(
        &self,
        session: &Session,
        key: &str,
        expected: &[f64],
    ) -> anyhow::Result<Distance> {
        anyhow::ensure!(key == "output", "this version cannot check that key");
        let operation = match self.operation {
            Operation::Interpolate => Contraction::Interpolate,
            Operation::Gradient => Contraction::Gradient,
            Operation::Divergence => Contraction::Divergence,
        };
        let matrix =
            GivenMatrix { rows: self.n_out, columns: self.n_in, entries: self.matrix.clone() };
        let step = ContractStep {
            operation: operation.into(),
            dim: self.dim,
            n_cells: self.n_cells,
            n_variables: self.n_variables,
            matrix: Some(contract_step::Matrix::Given(matrix)),
        };
        Distance::relative_to_largest(
            &session.run(Task::new(step).input(&self.input)).await?.values(),
            expected,
            TOLERANCE,
        )
    }
}
