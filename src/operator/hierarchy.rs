//! Set-ups of lower degree on the same cells, and the transfers between two degrees.

use std::sync::Arc;

use super::job::{Job, Run};
use super::workplace::Workplace;
use super::{Coefficients, Setup};
use crate::backend::{Buffer, CellKernel, CellOutput, FieldSpec};
use crate::element::Quadrature;
use crate::error::Result;
use crate::form::{Graph, Leaf, Node};
use crate::mesh::parallel::timed;
use crate::space::coarsen;

impl Setup {
    /// With `keep_rule` the quadrature stays this one's, so that data per point still fits.
    pub fn coarsened(self: &Arc<Self>, keep_rule: bool) -> Result<Arc<Self>> {
        let bytes =
            self.items.table.bytes() + 5 * self.layout.n_nodes + 8 * self.constraints.host.bytes();
        let _host = self.queue.host_bytes.reserve(bytes as u128)?;
        let constraints = (self.layout, &self.constraints.host);
        let coarse = timed("coarser space", || {
            coarsen(&self.element, self.numbering(), constraints, self.max_constraint_weights)
        })?;
        let rule = if keep_rule {
            self.rule.clone()
        } else {
            Arc::new(Quadrature::gauss(coarse.element.degree() + 1))
        };
        self.with_space(coarse, rule).map(Arc::new)
    }
}

/// Interpolation from a coarse set-up to a fine one, with no constraints.
pub struct Interpolation {
    job: Job,
    coarse: Arc<Setup>,
    forward: Box<dyn CellKernel>,
    transposed: Box<dyn CellKernel>,
}

impl Interpolation {
    /// Also fills `multiplicity`, a fine vector of zeros, with the number of cells at each node.
    /// The vectors have its precision.
    pub fn new(fine: &Arc<Setup>, coarse: &Arc<Setup>, multiplicity: &Buffer) -> Result<Self> {
        let (graph, none, components) =
            (Graph::default(), Coefficients::default(), fine.layout.components);
        let place = Workplace::new(
            fine,
            Some(Quadrature::samples(fine.element.line().to_vec())),
            multiplicity.element(),
        );
        let values: Vec<_> = (0..components)
            .map(|component| graph.leaf(Leaf::Field { component, slot: 0 }))
            .collect();
        let job = Job::new(
            place.clone(),
            &graph,
            &none,
            place.planner(&graph, &none).once(&values, false),
        )?;
        let on_fine = place.field(components, multiplicity.element());
        let on_coarse = FieldSpec {
            basis: Arc::new(coarse.element.basis(fine.element.line())),
            ..on_fine.clone()
        };
        let kernel =
            |source: Option<&FieldSpec>, outputs: &[Node], target: &FieldSpec, overwrite| {
                let output = CellOutput::Integrate(target.clone(), fine.items.scatter(overwrite));
                job.kernel(&graph, source.cloned(), &place.as_summands(outputs), output)
            };
        let count = kernel(None, &vec![Node::ONE; components], &on_fine, false)?;
        let forward = kernel(Some(&on_coarse), &values, &on_fine, true)?;
        let transposed = kernel(Some(&on_fine), &values, &on_coarse, false)?;
        job.run(
            count.as_ref(),
            &none.bind(),
            Run::new(None, fine.field(multiplicity, components)),
        )?;
        Ok(Self { forward, transposed, coarse: coarse.clone(), job })
    }

    /// Overwrites the entries of `fine` that belong to a cell.
    pub fn prolong(&self, coarse: &Buffer, fine: &Buffer) -> Result<()> {
        self.run(self.forward.as_ref(), (&self.coarse, coarse), (&self.job.place.setup, fine))
    }

    /// Adds the transpose times `fine`, which must have been divided by the multiplicity.
    pub fn add_restriction(&self, fine: &Buffer, coarse: &Buffer) -> Result<()> {
        self.run(self.transposed.as_ref(), (&self.job.place.setup, fine), (&self.coarse, coarse))
    }

    fn run(
        &self,
        kernel: &dyn CellKernel,
        from: (&Setup, &Buffer),
        to: (&Setup, &Buffer),
    ) -> Result<()> {
        let [source, target] =
            [from, to].map(|(setup, values)| setup.field(values, setup.layout.components));
        self.job.run(kernel, &Coefficients::default().bind(), Run::new(Some(source), target))
    }
}
