//! The exact diagonal of `C^T A C`.
//!
//! The cells' own diagonals come by sum factorisation and go through the constraints with squared
//! weights. That is exact unless two entries of one cell depend on the same unknown. There the
//! cell's matrix is applied to the weights, as a [`Probe`], and the result takes their place.

use super::job::Run;
use super::term::{BoundTerm, Term, get_or_build};
use super::workplace::Workplace;
use super::{BoundOperator, Operator};
use crate::backend::{
    Buffer, CellKernel, CellOutput, FieldArgs, NodeSource, Queue, RowAction, RowMatrix, SparseRows,
    VectorLayout, slot_pairs,
};
use crate::error::{Error, Result, require};
use crate::form::{Graph, Node};
use crate::space::{Probe, find_probes};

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

impl Workplace {
    fn probe_batches(&self) -> Result<&[ProbeBatch]> {
        if let Some(batches) = self.domain.probes.get() {
            return Ok(batches);
        }
        let (setup, items) = (&self.setup, &self.domain.items);
        let constraints = &setup.constraints.host;
        let mut batches = Vec::new();
        if items.repeated_nodes || !constraints.matrix.columns.is_empty() {
            let _host = setup
                .queue
                .host_bytes
                .reserve((items.table.bytes() + 16 * constraints.bytes()) as u128)?;
            let (numbering, allowed) =
                (items.numbering.reordered(&items.schedule.order), setup.max_constraint_weights);
            let probes = find_probes(&numbering, setup.layout, constraints, items.repeated_nodes, allowed).ok_or_else(|| {
                Error::TooLarge(format!("the constraints put more than the {allowed} weights allowed on the cells' nodes"))
            })?;
            let size = (BATCH_ENTRIES / (items.nodes_per_item() * setup.layout.components)).max(1);
            let batch = |probes| ProbeBatch::new(&setup.queue, probes, items.nodes_per_item());
            batches = probes.chunks(size).map(batch).collect::<Result<_>>()?;
        }
        Ok(self.domain.probes.get_or_init(|| batches))
    }
}

impl Operator {
    /// Starts to compile the diagonal's kernels.
    pub fn expect_diagonal(&self) -> Result<()> {
        self.terms.iter().try_for_each(|term| term.diagonal_kernel().map(drop))
    }
}

impl BoundOperator<'_> {
    pub fn diagonal(&self, y: &Buffer) -> Result<()> {
        let setup = self.operator.setup();
        setup.check_vector("output", y, Some(self.operator.precision()))?;
        // All that may be refused comes before anything is written.
        for bound in &self.terms {
            bound.diagonal_kernel()?;
            bound.term.place().probe_batches()?;
        }
        for (k, bound) in self.terms.iter().enumerate() {
            let run = Run { clear: k == 0, ..Run::new(None, bound.term.place().vector(y)) };
            bound.run(bound.diagonal_kernel()?, run)?;
        }
        let constraints = &setup.constraints;
        constraints.run(&constraints.transposed, RowAction::AddSquared, y, y, 1.0)?;
        self.terms.iter().try_for_each(|term| term.add_probes(y))?;
        constraints.run(&constraints.rows, RowAction::Fill, y, y, 1.0)
    }

    /// The cells' own diagonals, `[client's cell][component][node]`.
    pub fn cell_diagonals(&self, y: &Buffer) -> Result<()> {
        let (operator, setup) = (self.operator, self.operator.setup());
        require!(
            operator.terms.iter().all(|term| term.place().domain.faces().is_none()),
            "boundary terms belong to no cell's own matrix"
        );
        require!(y.length() <= 1 << 32, "the cells' diagonals may have 2^32 entries in all");
        self.terms.iter().try_for_each(|term| term.diagonal_kernel().map(drop))?;
        let components = setup.layout.components;
        let n_nodes = setup.elements.largest().n_nodes();
        assert_eq!(y.length(), setup.n_cell_values());
        setup.queue.zero(y)?;
        for bound in &self.terms {
            let target = FieldArgs {
                nodes: NodeSource::Table(bound.term.cell_diagonal_table()?),
                layout: VectorLayout { n_nodes, components, interleaved: false },
                ..FieldArgs::cellwise(y, components)
            };
            bound.run(bound.diagonal_kernel()?, Run::new(None, target))?;
        }
        Ok(())
    }
}

impl Term {
    fn cell_diagonal_table(&self) -> Result<&Buffer> {
        if let Some(table) = self.cell_diagonal_table.get() {
            return Ok(table);
        }
        let (setup, items) = (&self.place().setup, &self.place().domain.items);
        let _host = setup.queue.host_bytes.reserve(items.table.bytes() as u128)?;
        let stride = (setup.n_cell_values() / setup.n_cells()) as u32;
        let firsts = items.schedule.order.iter().map(|&cell| cell * stride);
        let table: Vec<_> =
            firsts.flat_map(|first| first..first + items.nodes_per_item() as u32).collect();
        let table = setup.queue.upload(&table)?;
        Ok(self.cell_diagonal_table.get_or_init(|| table))
    }

    pub fn diagonal_kernel(&self) -> Result<&dyn CellKernel> {
        let place = self.place();
        get_or_build(&self.diagonal, || {
            let field = place.field(place.setup.layout.components, place.precision);
            let output = CellOutput::Diagonal(field, place.domain.items.scatter(false));
            self.job.kernel(&self.graph, None, &self.diagonal_terms, output)
        })
    }
}

impl BoundTerm<'_> {
    fn diagonal_kernel(&self) -> Result<&dyn CellKernel> {
        let kernel = self.term.diagonal_kernel()?;
        kernel.wait_for_compiler().map(|()| kernel)
    }

    fn add_probes(&self, y: &Buffer) -> Result<()> {
        let kernel = self.diagonal_kernel()?;
        let place @ Workplace { setup, precision, .. } = self.term.place();
        let (components, constraints) = (setup.layout.components, &setup.constraints);
        for batch in place.probe_batches()? {
            let length = batch.cells.length() * components * place.domain.items.nodes_per_item();
            let (weights, results) =
                (setup.queue.zeros(length, *precision)?, setup.queue.zeros(length, *precision)?);
            let on_cells = |kernel, source: Option<&Buffer>| {
                let source = source.map(|source| FieldArgs::cellwise(source, components));
                let run = Run::new(source, FieldArgs::cellwise(&results, components));
                self.run(kernel, Run { cell_list: Some(&batch.cells), ..run })
            };
            on_cells(kernel, None)?;
            constraints.run(&batch.collect, RowAction::AddSquared, &results, y, -1.0)?;
            setup.queue.zero(&results)?;
            let spread = RowAction::Assign { constants: Some(&batch.weights) };
            constraints.run(&batch.places, spread, &weights, &weights, 1.0)?;
            on_cells(self.term.apply.as_ref(), Some(&weights))?;
            constraints.run(&batch.collect, RowAction::Add, &results, y, 1.0)?;
        }
        Ok(())
    }
}
