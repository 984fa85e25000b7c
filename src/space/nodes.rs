//! The nodes of the continuous functions of one degree on a mesh, with rows for those that hang.

use super::ConstraintRows;
use crate::backend::SparseRows;
use crate::error::Result;
use crate::mesh::{HangingNode, Mesh, Numbering, require_32_bits};

#[derive(Clone, Debug)]
pub struct ContinuousNodes {
    pub numbering: Numbering,
    /// A row for each hanging node, over node numbers. Its columns may hang in turn.
    pub constraints: ConstraintRows,
    /// The nodes that do not hang.
    pub true_dofs: usize,
    /// Periodic copies share a number, so that cells disagree on where some nodes lie.
    pub wraps: bool,
}

impl ContinuousNodes {
    pub fn new(mesh: &Mesh, degree: usize) -> Result<Self> {
        let numbering = mesh.numbering(degree)?;
        let constraints = hanging_rows(mesh, degree, &numbering)?;
        let true_dofs = numbering.n_nodes - constraints.dofs.len();
        Ok(Self { numbering, constraints, true_dofs, wraps: mesh.is_periodic() })
    }
}

fn hanging_rows(mesh: &Mesh, degree: usize, numbering: &Numbering) -> Result<ConstraintRows> {
    if !mesh.has_hanging_nodes() {
        return Ok(ConstraintRows::default());
    }
    let elements = mesh.maps().elements().of_degree(degree);
    let add = |rows: &mut SparseRows, HangingNode { node, cell, weights }: HangingNode| {
        let nodes = numbering.cell(cell);
        rows.push(node, weights.iter().map(|&(local, weight)| (nodes[local], weight)));
    };
    let parts = mesh.gather_hanging_nodes(&elements, numbering, add);
    let n_weights = parts.iter().map(|part| part.columns.len()).sum();
    require_32_bits(n_weights, "hanging-node weights", degree)?;
    Ok(SparseRows::joined(parts).into())
}
