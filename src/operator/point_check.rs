//! Looks at a form's values at every quadrature point: are they finite, and are they symmetric?

use super::Coefficients;
use super::coefficients::Bindings;
use super::job::{Job, Run};
use super::workplace::Workplace;
use crate::backend::{Buffer, CellKernel, ElementType, FieldArgs};
use crate::error::{Result, invalid};
use crate::form::{Binary, Graph, Node, Program, Rate, Unary};
use crate::space::FindPositive;

/// Mirrored entries of a point tensor may differ by this share, from rounding.
const ASYMMETRY: f64 = 1e-13;

pub(super) struct PointCheck {
    names: Vec<&'static str>,
    precision: ElementType,
    /// For each name, a count of the values that are not finite. Then, if that is in doubt, one of
    /// the entries that differ from their mirror images.
    counts: Counts,
    n_counts: usize,
}

enum Counts {
    OnHost(Program),
    PerCell(Box<Job>, Box<dyn CellKernel>),
}

fn count_asymmetries(graph: &Graph, tensor: &[Vec<Node>]) -> Node {
    let size = |i: usize, j: usize| graph.unary(Unary::Abs, tensor[i][j]);
    let root = |i: usize| graph.unary(Unary::Sqrt, size(i, i));
    let differs = |(i, j): (usize, usize)| {
        let gap = graph.unary(Unary::Abs, graph.sub(tensor[i][j], tensor[j][i]));
        let scale = graph.add(size(i, j), graph.mul(root(i), root(j)));
        graph.binary(Binary::Less, graph.scale(ASYMMETRY, scale), gap)
    };
    let pairs = (0..tensor.len()).flat_map(|i| (0..i).map(move |j| (i, j)));
    graph.sum(pairs.filter(|&(i, j)| tensor[i][j] != tensor[j][i]).map(differs))
}

impl PointCheck {
    /// `tensor` is the form's point tensor, if its symmetry is to be tested.
    pub fn new(
        place: &Workplace,
        graph: &Graph,
        coefficients: &Coefficients,
        named: &[(&'static str, Vec<Node>)],
        tensor: Option<&[Vec<Node>]>,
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
        let asymmetries = tensor.map(|tensor| count_asymmetries(graph, tensor));
        let counts: Vec<_> = named.iter().map(count).chain(asymmetries).collect();
        let n_counts = counts.len();
        let counts = if counts.iter().all(|&count| graph.rate(count) <= Rate::Uniform) {
            Counts::OnHost(Program::new(graph, &counts)?)
        } else {
            let place = Workplace { precision: ElementType::F64, ..place.clone() };
            let plan = place.planner(graph, coefficients).once(&counts, false);
            let (terms, output) = (place.as_summands(&plan.outputs), place.cell_sums(n_counts));
            let job = Job::new(place, graph, coefficients, plan)?;
            let kernel = job.kernel(graph, None, &terms, output)?;
            Counts::PerCell(Box::new(job), kernel)
        };
        let names = named.iter().map(|(name, _)| *name).collect();
        Ok(Self { names, precision, counts, n_counts })
    }

    /// Refuses values that are not finite. Tells whether a tensor was tested and is symmetric.
    pub fn run(&mut self, place: &Workplace, bindings: &Bindings) -> Result<bool> {
        let (names, precision, n_counts) = (&self.names, self.precision, self.n_counts);
        let (job, kernel) = match &mut self.counts {
            Counts::PerCell(job, kernel) => (job, kernel),
            Counts::OnHost(program) => {
                let values = program.uniform_values(&bindings.parameters);
                let first_count = program.outputs.iter().position(|&count| values[count] > 0.0);
                return match first_count.map(|k| names.get(k)) {
                    Some(Some(name)) => Err(invalid!("{name} is not finite in {precision}")),
                    Some(None) => Ok(false),
                    None => Ok(n_counts > names.len()),
                };
            }
        };
        let setup = &place.setup;
        let counts = setup.queue.zeros(n_counts * place.n_items(), ElementType::F64)?;
        job.place.domain.geometry = place.domain.geometry.clone();
        let run = Run::new(None, FieldArgs::cellwise(&counts, n_counts));
        let outcome = job.refresh(bindings).and_then(|()| job.run(kernel.as_ref(), bindings, run));
        job.release();
        outcome?;
        let found = setup.queue.zeros(n_counts, ElementType::U32)?;
        let find = FindPositive {
            values: counts.reals(),
            block_length: place.n_items(),
            found: found.indices(),
        };
        setup.queue.for_each(counts.length(), &find)?;
        match setup.queue.download::<u32>(&found)?.iter().position(|&found| found > 0) {
            Some(k) if k < names.len() => Err(invalid!(
                "{} is not finite in {precision} at a quadrature point of {}",
                names[k],
                setup.cell_name(first_counted_cell(place, &counts, k)? as usize)
            )),
            Some(_) => Ok(false),
            None => Ok(n_counts > names.len()),
        }
    }
}

/// The least of the client's cells whose count in one block is positive.
fn first_counted_cell(place: &Workplace, counts: &Buffer, block: usize) -> Result<u32> {
    let (queue, n_items) = (&place.setup.queue, place.n_items());
    let _host = queue.host_bytes.reserve(8 * n_items as u128)?;
    let mut own = vec![0.0; n_items];
    queue.read(counts, 8 * block * n_items, bytemuck::cast_slice_mut::<f64, _>(&mut own))?;
    let counted =
        place.domain.items.schedule.order.iter().zip(own).filter(|(_, count)| *count > 0.0);
    Ok(counted.map(|(&item, _)| place.domain.client_cell(item)).min().expect("one was counted"))
}
