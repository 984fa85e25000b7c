//! The exact diagonal of `C^T A C`.
//!
//! The cells' own diagonals come by sum factorisation and go through the constraints with squared
//! weights. That is exact unless two entries of one cell depend on the same unknown. There the
//! cell's matrix is applied to the weights, as a [`Probe`], and the result takes their place.

use super::job::Run;
use super::linear::get_or_build;
use super::{BoundOperator, Setup};
use crate::backend::*;
use crate::error::{Error, Result, require};
use crate::fem::{Probe, SparseRows, VectorLayout, cube, find_probes};
use crate::form::{Graph, Node};

/// The entries of the cell vectors of one batch of probes.
const BATCH_ENTRIES: usize = 1 << 22;

/// The diagonal kernel's outputs, from a form's point tensor on the reference cell.
pub fn terms(graph: &Graph, tensor: &[Vec<Node>], dim: usize) -> Vec<Node> {
    let term = |first: usize, (i, j): (usize, usize)| match (
        tensor[first + i][first + j],
        tensor[first + j][first + i],
    ) {
        (entry, _) if i == j => entry,
        (upper, lower) => graph.add(upper, lower),
    };
    let components = (0..tensor.len()).step_by(dim + 1);
    components.flat_map(|first| slot_pairs(dim).map(move |pair| term(first, pair))).collect()
}

pub struct ProbeBatch {
    cells: Buffer,
    /// The places of the weights in the batch's cell vectors, and the weights in that order.
    places: RowMatrix,
    weights: Buffer,
    /// For each unknown, its probes' weights at those places.
    collect: RowMatrix,
}

impl ProbeBatch {
    fn new(queue: &Queue, probes: &[Probe], nodes_per_cell: usize) -> Result<Self> {
        let mut entries = Vec::new();
        for (item, probe) in probes.iter().enumerate() {
            entries.extend(probe.weights.iter().map(|&(component, local, weight)| {
                let place = (usize::from(component) * probes.len() + item) * nodes_per_cell
                    + usize::from(local);
                (probe.unknown, place as u32, weight)
            }));
        }
        let mut places = SparseRows::default();
        entries.iter().for_each(|&(_, place, _)| places.push(place, []));
        Ok(Self {
            cells: queue.upload(&probes.iter().map(|probe| probe.cell).collect::<Vec<_>>())?,
            places: RowMatrix::new(queue, &places)?,
            weights: queue.upload(&entries.iter().map(|entry| entry.2).collect::<Vec<_>>())?,
            collect: RowMatrix::new(queue, &SparseRows::from_entries(entries))?,
        })
    }

    pub fn bytes(&self) -> usize {
        self.cells.bytes() + self.places.bytes() + self.weights.bytes() + self.collect.bytes()
    }
}

impl Setup {
    fn probe_batches(&self) -> Result<&[ProbeBatch]> {
        if let Some(batches) = self.probes.get() {
            return Ok(batches);
        }
        let constraints = &self.constraints.host;
        let mut batches = Vec::new();
        if self.repeated_nodes || !constraints.matrix.columns.is_empty() {
            let _host = self
                .queue
                .host_bytes
                .reserve((2 * self.table.bytes() + 16 * constraints.bytes()) as u128)?;
            let (numbering, allowed) = (self.numbering()?, self.max_constraint_weights);
            let probes = find_probes(&numbering, self.layout, constraints, self.repeated_nodes, allowed).ok_or_else(|| {
                Error::TooLarge(format!("the constraints put more than the {allowed} weights allowed on the cells' nodes"))
            })?;
            let size = (BATCH_ENTRIES / (numbering.nodes_per_cell * self.layout.components)).max(1);
            let batch = |probes| ProbeBatch::new(&self.queue, probes, numbering.nodes_per_cell);
            batches = probes.chunks(size).map(batch).collect::<Result<_>>()?;
        }
        Ok(self.probes.get_or_init(|| batches))
    }
}

impl BoundOperator<'_> {
    pub fn diagonal(&self, y: &Buffer) -> Result<()> {
        let setup = self.operator.setup();
        setup.check_vector("output", y, Some(self.operator.precision()))?;
        // All that may be refused comes before anything is written.
        for term in self.terms() {
            term.diagonal_kernel()?;
            term.operator.setup().probe_batches()?;
        }
        for (k, term) in self.terms().enumerate() {
            let target = term.operator.setup().field(y, setup.layout.components);
            let run = Run { clear: k == 0, ..Run::new(None, target) };
            term.operator.job.run(term.diagonal_kernel()?, &term.bindings, run)?;
        }
        let constraints = &setup.constraints;
        constraints.run(&constraints.transposed, RowAction::AddSquared, y, y, 1.0)?;
        self.terms().try_for_each(|term| term.add_probes(y))?;
        constraints.run(&constraints.rows, RowAction::Fill, y, y, 1.0)
    }

    /// The cells' own diagonals, `[client's cell][component][node]`.
    pub fn cell_diagonals(&self, y: &Buffer) -> Result<()> {
        let (operator, setup) = (self.operator, self.operator.setup());
        require!(operator.other_terms.is_empty(), "boundary terms belong to no cell's own matrix");
        require!(y.length() <= 1 << 32, "the cells' diagonals may have 2^32 entries in all");
        let (kernel, components) = (self.diagonal_kernel()?, setup.layout.components);
        let n_nodes = setup.table.length() / setup.n_cells();
        if operator.cell_diagonal_table.get().is_none() {
            let _host = setup.queue.host_bytes.reserve(setup.table.bytes() as u128)?;
            let firsts =
                setup.schedule.order.iter().map(|&cell| cell * (components * n_nodes) as u32);
            let table: Vec<_> = firsts.flat_map(|first| first..first + n_nodes as u32).collect();
            drop(operator.cell_diagonal_table.set(setup.queue.upload(&table)?));
        }
        let target = FieldArgs {
            nodes: NodeSource::Table(operator.cell_diagonal_table.get().expect("it was just set")),
            layout: VectorLayout { n_nodes, components, interleaved: false },
            ..FieldArgs::cellwise(y, components)
        };
        assert_eq!(y.length(), setup.n_cell_values());
        setup.queue.zero(y)?;
        operator.job.run(kernel, &self.bindings, Run::new(None, target))
    }

    fn diagonal_kernel(&self) -> Result<&dyn CellKernel> {
        let (operator, setup) = (self.operator, self.operator.setup());
        get_or_build(&operator.diagonal, || {
            let field = operator.job.place.field(setup.layout.components, operator.precision());
            operator.job.kernel(
                &operator.graph,
                None,
                &operator.diagonal_terms,
                CellOutput::Diagonal(field, setup.scatter(false)),
            )
        })
    }

    fn add_probes(&self, y: &Buffer) -> Result<()> {
        let (operator, kernel) = (self.operator, self.diagonal_kernel()?);
        let (setup, job, precision) = (operator.setup(), &operator.job, operator.precision());
        let (components, constraints) = (setup.layout.components, &setup.constraints);
        for batch in setup.probe_batches()? {
            let length =
                batch.cells.length() * components * cube(setup.basis_nodes.len(), setup.dim);
            let (weights, results) =
                (setup.queue.zeros(length, precision)?, setup.queue.zeros(length, precision)?);
            let on_cells = |kernel, source: Option<&Buffer>| {
                let source = source.map(|source| FieldArgs::cellwise(source, components));
                let run = Run::new(source, FieldArgs::cellwise(&results, components));
                job.run(kernel, &self.bindings, Run { cell_list: Some(&batch.cells), ..run })
            };
            on_cells(kernel, None)?;
            constraints.run(&batch.collect, RowAction::AddSquared, &results, y, -1.0)?;
            setup.queue.zero(&results)?;
            let spread = RowAction::Assign { constants: Some(&batch.weights) };
            constraints.run(&batch.places, spread, &weights, &weights, 1.0)?;
            on_cells(operator.apply.as_ref(), Some(&weights))?;
            constraints.run(&batch.collect, RowAction::Add, &results, y, 1.0)?;
        }
        Ok(())
    }
}
