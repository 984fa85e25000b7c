//! Between a set-up's vectors and fields kept cell by cell: `[direction][variable][cell][node]`.

use std::sync::Arc;

use super::job::{Job, Run};
use super::workplace::Workplace;
use super::{Coefficients, Setup};
use crate::backend::{Buffer, CellOutput, ElementType, FieldArgs, FieldSpec, NodeSource};
use crate::element::Quadrature;
use crate::error::{Result, require, require_length};
use crate::form::{Graph, Leaf, Node};
use crate::space::Algebra;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cellwise {
    Gather,
    /// Adds at shared nodes.
    Scatter,
    /// Takes the mean at shared nodes.
    Average,
    /// In physical coordinates, as is the divergence.
    Gradient,
    Divergence,
}

/// An operation whose input has been checked.
pub struct CellwiseWork<'a> {
    /// Its points are the nodes, so that evaluating and integrating are copying.
    place: Workplace,
    operation: Cellwise,
    input: &'a Buffer,
    /// The numbers in one variable.
    block: usize,
}

impl<'a> CellwiseWork<'a> {
    pub fn new(setup: &Arc<Setup>, operation: Cellwise, input: &'a Buffer) -> Result<Self> {
        require!(
            setup.shapes().are_hypercubes(),
            "fields kept cell by cell are for segments, quadrilaterals and hexahedra only"
        );
        let (block, given, components) =
            (setup.numbering().table.len(), input.length(), setup.layout.components);
        let shape = format!("{} cells of {} nodes", setup.n_cells(), block / setup.n_cells());
        input.element().require_real("the input")?;
        require!(block <= 1 << 32, "a variable has {shape}; allowed are 2^32 nodes in all");
        match operation {
            Cellwise::Gather => setup.check_vector("the input", input, None)?,
            Cellwise::Scatter | Cellwise::Average => {
                require_length(
                    "the input",
                    given,
                    components * block,
                    &format!("{shape}, {components} components"),
                )?;
            }
            Cellwise::Gradient | Cellwise::Divergence => {
                let directions = if operation == Cellwise::Divergence { setup.dim() } else { 1 };
                require!(
                    given > 0 && given.is_multiple_of(directions * block),
                    "the input has {given} entries; expected {} for each variable ({shape}, {directions} directions)",
                    directions * block
                );
            }
        }
        let rule = Quadrature::samples(setup.elements.line().to_vec());
        let place = Workplace::on_cells(setup, Some(&rule), ElementType::F64).remove(0);
        Ok(Self { place, operation, input, block })
    }

    /// The length of the result.
    pub fn length(&self) -> usize {
        let setup = &self.place.setup;
        match self.operation {
            Cellwise::Gather => setup.layout.components * self.block,
            Cellwise::Scatter | Cellwise::Average => setup.layout.n_entries(),
            Cellwise::Gradient => self.input.length() * setup.dim(),
            Cellwise::Divergence => self.input.length() / setup.dim(),
        }
    }

    pub fn run(&self, algebra: &Algebra, result: &Buffer) -> Result<()> {
        let (graph, setup) = (Graph::default(), &self.place.setup);
        let (dim, components) = (setup.dim(), setup.layout.components);
        let u = |component, slot| graph.leaf(Leaf::Field { component, slot });
        let copies: Vec<_> = (0..components).map(|component| u(component, 0)).collect();
        let in_cells = |values, width| FieldArgs {
            nodes: NodeSource::ClientBlocks,
            ..FieldArgs::cellwise(values, width)
        };
        let transfer =
            |outputs: &[Node], source, target| self.transfer(&graph, outputs, source, target);
        match self.operation {
            Cellwise::Gather => transfer(
                &copies,
                self.place.nodal(self.input, components),
                in_cells(result, components),
            ),
            Cellwise::Scatter => transfer(
                &copies,
                in_cells(self.input, components),
                self.place.nodal(result, components),
            ),
            Cellwise::Average => {
                let (source, counts) = (
                    in_cells(self.input, components),
                    setup.queue.zeros(result.length(), ElementType::F32)?,
                );
                transfer(
                    &vec![Node::ONE; components],
                    source,
                    self.place.nodal(&counts, components),
                )?;
                transfer(&copies, source, self.place.nodal(result, components))?;
                algebra.pointwise(
                    "sum / max(count, 1)",
                    &[("sum", result), ("count", &counts)],
                    result,
                )
            }
            Cellwise::Gradient => {
                let slopes: Vec<_> = (0..dim).map(|d| u(0, 1 + d)).collect();
                transfer(&slopes, in_cells(self.input, 1), in_cells(result, dim))
            }
            Cellwise::Divergence => transfer(
                &[graph.sum((0..dim).map(|d| u(d, 1 + d)))],
                in_cells(self.input, dim),
                in_cells(result, 1),
            ),
        }
    }

    /// Takes `outputs` of the source at the nodes to the target, for each variable in turn.
    fn transfer(
        &self,
        graph: &Graph,
        outputs: &[Node],
        source: FieldArgs,
        target: FieldArgs,
    ) -> Result<()> {
        let (place, none) = (&self.place, Coefficients::default());
        let mut job = Job::new(
            place.clone(),
            graph,
            &none,
            place.planner(graph, &none).once(outputs, false),
        )?;
        let field = |args: &FieldArgs| place.field(args.layout.components, args.values.element());
        let with_other_nodes =
            FieldSpec { basis: Arc::new((*place.basis).clone()), ..field(&target) };
        let output = CellOutput::Integrate(
            with_other_nodes,
            place.domain.items.scatter(!target.shares_nodes()),
        );
        let kernel =
            job.kernel(graph, Some(field(&source)), &place.as_summands(&job.plan.outputs), output)?;
        let bindings = none.bind();
        job.refresh(&bindings)?;
        if target.shares_nodes() {
            place.setup.queue.zero(target.values)?;
        }
        let nodes = if source.shares_nodes() { self.block } else { source.layout.n_nodes };
        (0..nodes).step_by(self.block).try_for_each(|first_node| {
            let run = Run::new(
                Some(FieldArgs { first_node, ..source }),
                FieldArgs { first_node, ..target },
            );
            job.run(kernel.as_ref(), &bindings, run)
        })
    }
}
