//! Contraction steps from their messages.

use super::arrays::known;
use super::proto::{self, contract_step};
use crate::backend::{Buffer, Contraction, ContractionSpec};
use crate::element::{Interval, MAX_NODES, Matrix, NodeSet};
use crate::error::{Result, invalid, require, require_finite, require_in, require_length};
use crate::operator::Cellwise;

fn node_set(field: &str, given: &Option<proto::NodeSet>, interval: Interval) -> Result<NodeSet> {
    let proto::NodeSet { gauss, lobatto, uniform, points, weights } =
        given.clone().unwrap_or_default();
    let nodes =
        match (gauss as usize, lobatto as usize, uniform as usize, points.len() + weights.len()) {
            (n @ 1.., 0, 0, 0) => NodeSet::gauss(n),
            (0, n @ 1.., 0, 0) => NodeSet::lobatto(n),
            (0, 0, n @ 1.., 0) => NodeSet::uniform(n),
            (0, 0, 0, 1..) => NodeSet::given(&points, &weights, interval),
            _ => Err(invalid!("give one of gauss, lobatto, uniform and points")),
        };
    nodes.map_err(|error| error.in_field(field))
}

fn named_matrix(named: &proto::NamedMatrix) -> Result<Matrix> {
    use proto::MatrixKind as Kind;
    let interval = match known("interval", named.interval)? {
        proto::Interval::ZeroToOne => Interval::ZeroToOne,
        proto::Interval::MinusOneToOne => Interval::MinusOneToOne,
        proto::Interval::Unspecified => {
            return Err(invalid!(
                "interval is missing: say whether it is [0,1] or [-1,1], whose derivatives differ by a factor of two"
            ));
        }
    };
    let (kind, nodes) = (known("kind", named.kind)?, node_set("nodes", &named.nodes, interval)?);
    require!(kind == Kind::Interpolation || named.to.is_none(), "to is only for an interpolation");
    match kind {
        Kind::Interpolation => nodes.interpolation(&node_set("to", &named.to, interval)?),
        Kind::Derivative => nodes.derivative(interval),
        Kind::WeakDerivative => nodes.weak_derivative(interval),
        Kind::Boundary => nodes.boundary(),
        Kind::Unspecified => Err(invalid!("kind is missing")),
    }
}

fn matrix(given: &Option<contract_step::Matrix>) -> Result<Matrix> {
    let matrix = match given {
        None => return Err(invalid!("the matrix is missing; set given or named")),
        Some(contract_step::Matrix::Named(named)) => {
            named_matrix(named).map_err(|error| error.in_field("named"))?
        }
        Some(contract_step::Matrix::Given(given)) => {
            let (rows, columns) = (given.rows as usize, given.columns as usize);
            require_in("rows", rows, 1..=MAX_NODES)?;
            require_in("columns", columns, 1..=MAX_NODES)?;
            require_length(
                "entries",
                given.entries.len(),
                rows * columns,
                &format!("{rows} rows of {columns}"),
            )?;
            Matrix { rows, columns, entries: given.entries.clone() }
        }
    };
    require_finite("the matrix's entries", &matrix.entries).map(|()| matrix)
}

/// What to do with `input`, and the length of the result.
pub fn contraction(step: &proto::ContractStep, input: &Buffer) -> Result<(ContractionSpec, usize)> {
    let operation = match known("operation", step.operation)? {
        proto::Contraction::Interpolate => Contraction::Interpolate,
        proto::Contraction::Gradient => Contraction::Gradient,
        proto::Contraction::Divergence => Contraction::Divergence,
        proto::Contraction::Unspecified => return Err(invalid!("operation is missing")),
    };
    let (dim, matrix, precision) = (step.dim as usize, matrix(&step.matrix)?, input.element());
    let Matrix { rows, columns, .. } = matrix;
    require_in("dim", dim, 1..=3)?;
    require!(
        operation == Contraction::Interpolate || rows == columns,
        "the matrix is {rows} by {columns}; expected {columns} by {columns} for a gradient or a divergence"
    );
    precision.require_real("the input")?;
    require!(step.n_cells > 0, "n_cells is 0; give the number of cells");

    let spec = ContractionSpec { operation, dim, matrix, precision };
    let (sizes, directions, (cells, variables)) =
        (spec.tile_sizes(), spec.directions(), (step.n_cells, step.n_variables.max(1)));
    let n_tiles = (cells as usize).saturating_mul(variables as usize);
    let shape = format!(
        "{columns}^{dim} nodes, {cells} cells, {variables} variables, {} directions",
        directions.0
    );
    require_length(
        "the input",
        input.length(),
        n_tiles.saturating_mul(sizes.0 * directions.0),
        &shape,
    )?;
    Ok((spec, n_tiles * sizes.1 * directions.1))
}

pub fn cellwise(step: &proto::CellwiseStep) -> Result<Cellwise> {
    use proto::CellwiseOperation as Asked;
    Ok(match known("operation", step.operation)? {
        Asked::Gather => Cellwise::Gather,
        Asked::Scatter => Cellwise::Scatter,
        Asked::Average => Cellwise::Average,
        Asked::Gradient => Cellwise::Gradient,
        Asked::Divergence => Cellwise::Divergence,
        Asked::Unspecified => return Err(invalid!("operation is missing")),
    })
}
