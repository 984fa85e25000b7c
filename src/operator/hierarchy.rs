//! Set-ups of lower degree on the same cells, and the transfers between two degrees.

use std::sync::Arc;

use super::job::{Job, Run};
use super::workplace::Workplace;
use super::{Coefficients, Setup};
use crate::backend::FieldArgs;
use crate::backend::{Buffer, CellKernel, CellOutput, FieldSpec};
use crate::element::Quadrature;
use crate::error::Result;
use crate::form::{Graph, Leaf, Node};
use crate::mesh::parallel::timed;
use crate::space::coarsen;

impl Setup {
    /// With `keep_rule` the quadrature stays this one's, so that data per point still fits.
    pub fn coarsened(self: &Arc<Self>, keep_rule: bool) -> Result<Arc<Self>> {
        let bytes = 4 * self.numbering().table.len()
            + 5 * self.layout.n_nodes
            + 8 * self.constraints.host.bytes();
        let _host = self.queue.host_bytes.reserve(bytes as u128)?;
        let constraints = (self.layout, &self.constraints.host);
        let coarse = timed("coarser space", || {
            coarsen(&self.elements, self.numbering(), constraints, self.max_constraint_weights)
        })?;
        let rule = if keep_rule {
            self.rule.clone()
        } else {
            Arc::new(Quadrature::gauss(coarse.elements.degree() + 1))
        };
        self.with_space(coarse, rule).map(Arc::new)
    }
}

/// Interpolation from a coarse set-up to a fine one, with no constraints.
pub struct Interpolation {
    coarse: Arc<Setup>,
    blocks: Vec<BlockTransfer>,
}

struct BlockTransfer {
    job: Job,
    forward: Box<dyn CellKernel>,
    transposed: Box<dyn CellKernel>,
}

impl Interpolation {
    /// Also fills `multiplicity`, a fine vector of zeros, with the number of cells at each node.
    /// The vectors have its precision.
    pub fn new(fine: &Arc<Setup>, coarse: &Arc<Setup>, multiplicity: &Buffer) -> Result<Self> {
        let (none, components) = (Coefficients::default(), fine.layout.components);
        let at_nodes = Quadrature::samples(fine.elements.line().to_vec());
        let (mut blocks, mut counts) = (Vec::new(), Vec::new());
        for place in Workplace::on_cells(fine, Some(&at_nodes), multiplicity.element()) {
            let graph = Graph::default();
            let values: Vec<_> = (0..components)
                .map(|component| graph.leaf(Leaf::Field { component, slot: 0 }))
                .collect();
            let plan = place.planner(&graph, &none).once(&values, false);
            let job = Job::new(place.clone(), &graph, &none, plan)?;
            let on_fine = place.field(components, multiplicity.element());
            let on_coarse =
                FieldSpec { basis: place.domain.basis(coarse).into(), ..on_fine.clone() };
            let kernel = |source: Option<&FieldSpec>,
                          outputs: &[Node],
                          target: &FieldSpec,
                          overwrite| {
                let output =
                    CellOutput::Integrate(target.clone(), place.domain.items.scatter(overwrite));
                job.kernel(&graph, source.cloned(), &place.as_summands(outputs), output)
            };
            counts.push(kernel(None, &vec![Node::ONE; components], &on_fine, false)?);
            let forward = kernel(Some(&on_coarse), &values, &on_fine, true)?;
            let transposed = kernel(Some(&on_fine), &values, &on_coarse, false)?;
            blocks.push(BlockTransfer { job, forward, transposed });
        }
        for (BlockTransfer { job, .. }, count) in blocks.iter().zip(counts) {
            job.run(count.as_ref(), &none.bind(), Run::new(None, job.place.vector(multiplicity)))?;
        }
        Ok(Self { coarse: coarse.clone(), blocks })
    }

    /// Overwrites the entries of `fine` that belong to a cell.
    pub fn prolong(&self, coarse: &Buffer, fine: &Buffer) -> Result<()> {
        self.each_block(coarse, fine, |block, coarse, fine| {
            (&*block.forward, Run::new(Some(coarse), fine))
        })
    }

    /// Adds the transpose times `fine`, which must have been divided by the multiplicity.
    pub fn add_restriction(&self, fine: &Buffer, coarse: &Buffer) -> Result<()> {
        self.each_block(coarse, fine, |block, coarse, fine| {
            (&*block.transposed, Run::new(Some(fine), coarse))
        })
    }

    fn each_block<'a>(
        &'a self,
        coarse: &'a Buffer,
        fine: &'a Buffer,
        work: impl Fn(&'a BlockTransfer, FieldArgs<'a>, FieldArgs<'a>) -> (&'a dyn CellKernel, Run<'a>),
    ) -> Result<()> {
        let bindings = Coefficients::default().bind();
        self.blocks.iter().zip(self.coarse.blocks.iter()).try_for_each(|(block, items)| {
            let coarse = items.field(coarse, self.coarse.layout);
            let (kernel, run) = work(block, coarse, block.job.place.vector(fine));
            block.job.run(kernel, &bindings, run)
        })
    }
}
