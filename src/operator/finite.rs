//! Makes sure that a form's coefficients are finite at every quadrature point.

use super::Coefficients;
use super::coefficients::Bindings;
use super::job::{Job, Run, Workplace};
use crate::backend::{CellKernel, ElementType, FieldArgs};
use crate::error::{Result, invalid};
use crate::form::{Binary, Graph, Node, Program, Rate, Unary};

pub struct FiniteCheck {
    names: Vec<&'static str>,
    precision: ElementType,
    /// For each name, a count of the values that are not finite.
    counts: Counts,
}

enum Counts {
    OnHost(Program),
    PerCell(Box<Job>, Box<dyn CellKernel>),
}

impl FiniteCheck {
    pub fn new(
        place: &Workplace,
        graph: &Graph,
        coefficients: &Coefficients,
        named: &[(&'static str, Vec<Node>)],
    ) -> Result<Self> {
        let precision = place.precision;
        let largest =
            graph.constant(if precision == ElementType::F32 { f32::MAX.into() } else { f64::MAX });
        let count = |(_, nodes): &(_, Vec<Node>)| {
            let distinct: std::collections::BTreeSet<_> = nodes.iter().copied().collect();
            let is_finite =
                |node| graph.binary(Binary::LessOrEqual, graph.unary(Unary::Abs, node), largest);
            graph.sum(distinct.into_iter().map(|node| graph.sub(Node::ONE, is_finite(node))))
        };
        let counts: Vec<_> = named.iter().map(count).collect();
        let counts = if counts.iter().all(|&count| graph.rate(count) <= Rate::Uniform) {
            Counts::OnHost(Program::new(graph, &counts)?)
        } else {
            let place = Workplace { precision: ElementType::F64, ..place.clone() };
            let plan = place.planner(graph, coefficients).once(&counts, false);
            let (terms, output) = (place.as_summands(&plan.outputs), place.cell_sums(counts.len()));
            let job = Job::new(place, graph, coefficients, plan)?;
            let kernel = job.kernel(graph, None, &terms, output)?;
            Counts::PerCell(Box::new(job), kernel)
        };
        Ok(Self { names: named.iter().map(|(name, _)| *name).collect(), precision, counts })
    }

    pub fn run(&mut self, place: &Workplace, bindings: &Bindings) -> Result<()> {
        let (names, precision) = (&self.names, self.precision);
        let (job, kernel) = match &mut self.counts {
            Counts::PerCell(job, kernel) => (job, kernel),
            Counts::OnHost(program) => {
                let values = program.uniform_values(&bindings.parameters);
                let bad = program.outputs.iter().position(|&count| values[count] > 0.0);
                return bad.map_or(Ok(()), |k| {
                    Err(invalid!("{} is not finite in {precision}", names[k]))
                });
            }
        };
        let setup = &place.setup;
        let _host = setup.queue.host_bytes.reserve((8 * names.len() * setup.n_cells()) as u128)?;
        let counts = setup.queue.zeros(names.len() * setup.n_cells(), ElementType::F64)?;
        job.place.geometry = place.geometry.clone();
        let run = Run::new(None, FieldArgs::cellwise(&counts, names.len()));
        let outcome = job.refresh(bindings).and_then(|()| job.run(kernel.as_ref(), bindings, run));
        job.release();
        outcome?;
        for (name, counts) in
            names.iter().zip(setup.queue.download::<f64>(&counts)?.chunks(setup.n_cells()))
        {
            let bad = setup.schedule.order.iter().zip(counts).filter(|&(_, &count)| count > 0.0);
            if let Some(cell) = bad.map(|(cell, _)| cell).min() {
                return Err(invalid!(
                    "{name} is not finite in {precision} at a quadrature point of cell {cell}"
                ));
            }
        }
        Ok(())
    }
}
