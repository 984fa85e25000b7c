//! Smoothed aggregation (Vanek, Mandel and Brezina, 1996): from one assembled level to the next.

use super::aggregates::{Aggregates, Fabric};
use super::algebraic::{Algebraic, Nodes, diagonal_of};
use super::loops::{
    CopyModes, DropRounding, FindCentres, FindLength, FindShares, GramSchmidt, SmoothProlongation,
    UpdateColumn,
};
use crate::backend::{BlockMatrix, Buffer, ElementType, Factors, Queue, Sparsity, VectorLayout};
use crate::error::Result;
use crate::space::{Algebra, Galerkin, Transpose, product_pattern, zero_matrix};

/// Over the bound on the largest eigenvalue. Aggregates around random roots are large, and do
/// better with more than the usual 4/3.
const DAMPING: f64 = 1.7;

/// The aggregates and the patterns that follow from them, which serve new values too.
pub struct Aggregation {
    pub aggregates: Aggregates,
    /// From each aggregate to its nodes.
    members: Sparsity,
    prolongation: Sparsity,
    product: Galerkin,
}

pub struct Coarsened {
    pub prolongation: BlockMatrix,
    pub restriction: BlockMatrix,
    pub problem: Algebraic,
}

impl Aggregation {
    /// `None` if hardly any nodes are coupled.
    pub fn new(queue: &Queue, problem: &Algebraic, fabric: Fabric) -> Result<Option<Self>> {
        let aggregates = Aggregates::new(queue, problem, fabric)?;
        let (matrix, of_nodes) = (&problem.matrix.pattern, &aggregates.of_nodes);
        if 10 * of_nodes.n_columns >= 9 * of_nodes.n_entries() {
            return Ok(None);
        }
        let factors = Factors { left: matrix, mask: Some(&aggregates.flags), right: of_nodes };
        let prolongation = product_pattern(queue, factors)?;
        Ok(Some(Self {
            members: Transpose::new(queue, of_nodes)?.pattern,
            product: Galerkin::new(queue, matrix, &prolongation)?,
            prolongation,
            aggregates,
        }))
    }

    /// `largest_eigenvalue` is that of the matrix times its inverse diagonal.
    pub fn coarsen(
        &self,
        fine: Algebraic,
        largest_eigenvalue: f64,
        algebra: &Algebra,
    ) -> Result<Coarsened> {
        let queue = &algebra.queue;
        let (tentative, nodes) = self.orthonormalise(queue, &fine)?;
        let (size, n_modes) = (fine.matrix.height, nodes.n_modes());
        let prolongation = zero_matrix(queue, &self.prolongation, size, n_modes)?;
        let smooth = SmoothProlongation {
            matrix: fine.blocks(),
            flags: self.aggregates.flags.flags(),
            aggregates: self.aggregates.of_nodes.rows(),
            modes: fine.nodes.modes.reals(),
            q: tentative.reals(),
            damping: DAMPING / largest_eigenvalue,
            prolongation: self.prolongation.rows(),
            values: prolongation.values.reals(),
            n_modes,
        };
        queue.for_each_row(fine.nodes.layout.n_entries(), &smooth)?;
        drop((tentative, fine.nodes));
        let (restriction, matrix) = self.product.product(queue, fine.matrix, &prolongation)?;
        let diagonal = diagonal_of(queue, &matrix)?;
        let drop_rounding = DropRounding {
            diagonal: diagonal.reals(),
            restriction: restriction.pattern.rows(),
            weights: restriction.values.reals(),
            fine_diagonal: fine.diagonal.reals(),
            fine_size: size,
            n_modes,
        };
        queue.for_each(diagonal.length(), &drop_rounding)?;
        let problem = Algebraic::new(matrix, diagonal, nodes, algebra)?;
        Ok(Coarsened { prolongation, restriction, problem })
    }

    /// The prolongation before it is smoothed, laid out like the modes; and the coarse nodes.
    fn orthonormalise(&self, queue: &Queue, fine: &Algebraic) -> Result<(Buffer, Nodes)> {
        let (n_nodes, n_modes) = (self.members.n_rows(), fine.nodes.n_modes());
        let zeros = |length| queue.zeros(length, ElementType::F64);
        let tentative = zeros(fine.nodes.modes.length())?;
        let nodes = Nodes {
            layout: VectorLayout { n_nodes, components: n_modes, interleaved: true },
            positions: zeros(3 * n_nodes)?,
            modes: zeros(n_nodes * n_modes * n_modes)?,
        };
        let members = self.members.rows();
        let centres = FindCentres {
            positions: fine.nodes.positions.reals(),
            centres: nodes.positions.reals(),
            members,
        };
        queue.for_each(3 * n_nodes, &centres)?;
        let copy = CopyModes {
            diagonal: fine.diagonal.reals(),
            modes: fine.nodes.modes.reals(),
            q: tentative.reals(),
            n_modes,
        };
        queue.for_each(fine.diagonal.length(), &copy)?;
        let shares = zeros(n_nodes * n_modes)?;
        for column in 0..n_modes {
            let process = GramSchmidt {
                aggregates: self.aggregates.of_nodes.rows(),
                size: fine.matrix.height,
                q: tentative.reals(),
                r: nodes.modes.reals(),
                shares: shares.reals(),
                members,
                n_modes,
                column,
            };
            // Twice, as a rotation far from its centre is nearly a shift.
            for _ in 0..if column == 0 { 0 } else { 2 } {
                queue.for_each(n_nodes * column, &FindShares { process })?;
                queue.for_each(fine.n_nodes(), &UpdateColumn { process })?;
            }
            queue.for_each(n_nodes, &FindLength { process })?;
            queue.for_each(fine.n_nodes(), &UpdateColumn { process })?;
        }
        Ok((tentative, nodes))
    }
}
