//! An operator of low degree as a sparse matrix on the device, for algebraic multigrid.

mod ties;

use std::ops::Range;
use std::sync::Arc;

use super::job::Run;
use super::loops::{AddCellMatrices, KeepFree, SetEvery};
use super::term::BoundTerm;
use super::{BoundOperator, Setup};
use crate::backend::{
    BlockMatrix, Buffer, ElementType, Factors, FieldArgs, Queue, Sparsity, Teams,
};
use crate::error::{Error, Result};
use crate::mesh::parallel;
use crate::space::{
    Algebra, ConstraintAction, Count, Galerkin, Items, Transpose, product_pattern, zero_matrix,
};
use rayon::prelude::*;

/// The cell matrices that are held at once take about a quarter of the whole, within these bytes.
const CELL_MATRIX_BYTES: [usize; 2] = [64 << 20, 2 << 30];

/// What assembly needs to know of a set-up, whatever the operator and wherever the nodes are.
pub struct MatrixAssembler {
    setup: Arc<Setup>,
    /// For each block, from each node to its cells.
    cells: Vec<Transpose>,
    pattern: Sparsity,
    /// C and the patterns of `C^T A C`, where constraints have columns.
    ties: Option<(BlockMatrix, Galerkin)>,
}

fn count(queue: &Queue, length: usize, first: usize, step: usize) -> Result<Buffer> {
    let numbers = queue.zeros(length, ElementType::U32)?;
    queue.for_each(length, &Count { numbers: numbers.indices(), first, step })?;
    Ok(numbers)
}

fn require_countable(n_entries: usize) -> Result<()> {
    if n_entries >= u32::MAX as usize {
        return Err(Error::TooLarge("multigrid allows the cells 2^32 nodes in all".into()));
    }
    Ok(())
}

/// From each of the client's cells to its nodes.
fn pattern_of_all_cells(setup: &Setup) -> Result<Sparsity> {
    let (queue, numbering) = (&setup.queue, setup.numbering());
    require_countable(numbering.table.len())?;
    let _host = queue.host_bytes.reserve(4 * setup.n_cells() as u128)?;
    let starts =
        parallel::indices(setup.n_cells() + 1).map(|cell| numbering.spans.start(cell) as u32);
    Ok(Sparsity {
        n_columns: setup.layout.n_nodes,
        offsets: queue.upload(&starts.collect::<Vec<_>>())?.into(),
        columns: queue.upload(&numbering.table)?.into(),
    })
}

/// From each item to its nodes.
fn table_pattern(setup: &Setup, items: &Items) -> Result<Sparsity> {
    require_countable(items.table.length())?;
    Ok(Sparsity {
        n_columns: setup.layout.n_nodes,
        offsets: count(&setup.queue, items.count() + 1, 0, items.nodes_per_item())?.into(),
        columns: items.table.clone(),
    })
}

impl MatrixAssembler {
    pub fn new(setup: &Arc<Setup>) -> Result<Self> {
        let mut assembler = Self::without_ties(setup)?;
        if setup.has_ties() {
            let c = ties::constraint_matrix(setup)?;
            let product = Galerkin::new(&setup.queue, &assembler.pattern, &c.pattern)?;
            assembler.ties = Some((c, product));
        }
        Ok(assembler)
    }

    pub(super) fn without_ties(setup: &Arc<Setup>) -> Result<Self> {
        let queue = &setup.queue;
        let tables = setup
            .blocks
            .iter()
            .map(|items| table_pattern(setup, items))
            .collect::<Result<Vec<_>>>()?;
        let cells =
            tables.iter().map(|table| Transpose::new(queue, table)).collect::<Result<Vec<_>>>()?;
        let pattern = if let ([cells], [table]) = (&cells[..], &tables[..]) {
            product_pattern(queue, Factors { left: &cells.pattern, mask: None, right: table })?
        } else {
            let table = pattern_of_all_cells(setup)?;
            let cells = Transpose::new(queue, &table)?;
            product_pattern(queue, Factors { left: &cells.pattern, mask: None, right: &table })?
        };
        Ok(Self { setup: setup.clone(), cells, pattern, ties: None })
    }

    /// A of a double-precision operator.
    pub(super) fn sum_of_terms(&self, operator: &BoundOperator) -> Result<BlockMatrix> {
        let (setup, queue) = (&self.setup, &self.setup.queue);
        let components = setup.layout.components;
        let matrix = zero_matrix(queue, &self.pattern, components, components)?;
        for bound in &operator.terms {
            let items = &bound.term.place().domain.items;
            if let Some(block) = bound.term.place().domain.block() {
                add_term(bound, &self.cells[block], &matrix)?;
            } else {
                add_term(bound, &Transpose::new(queue, &table_pattern(setup, items)?)?, &matrix)?;
            }
        }
        Ok(matrix)
    }

    /// `C^T A C`, with zeros in the constrained rows and columns.
    pub fn assemble(&self, operator: &BoundOperator, algebra: &Algebra) -> Result<BlockMatrix> {
        let (setup, queue) = (&self.setup, &algebra.queue);
        let (matrix, components) = (self.sum_of_terms(operator)?, setup.layout.components);
        if let Some((c, patterns)) = &self.ties {
            return Ok(patterns.product(queue, matrix, c)?.1);
        }
        let free = queue.zeros(setup.layout.n_entries(), ElementType::F32)?;
        algebra.combine(&[], 1.0, &free)?;
        setup.constrain(ConstraintAction::Zero, &free)?;
        let keep_free = KeepFree {
            matrix: self.pattern.rows(),
            values: matrix.values.reals(),
            free: free.reals(),
            strides: setup.layout.strides(),
            components,
        };
        queue.for_each(setup.layout.n_nodes, &keep_free).map(|()| matrix)
    }
}

/// `items` leads from each node to the term's cells or faces.
fn add_term(bound: &BoundTerm, items: &Transpose, matrix: &BlockMatrix) -> Result<()> {
    let place = bound.term.place();
    let (queue, layout) = (&place.setup.queue, place.setup.layout);
    let nodes_per_cell = place.domain.items.nodes_per_item();
    let bytes_each = 8 * (nodes_per_cell * layout.components).pow(2);
    let [least, most] = CELL_MATRIX_BYTES;
    let room = queue.device_bytes.free() as usize / 2;
    let bytes = (place.n_items() * bytes_each / 4).clamp(least, most).min(room);
    let at_once = (bytes / bytes_each).max(1);
    // Two columns of one cell may then be the same entry.
    let is_repeated = place.domain.items.repeated_nodes;
    let teams =
        if is_repeated { Teams::OF_ONE } else { Teams::new(queue.profile(), nodes_per_cell) };
    for first_cell in (0..place.n_items()).step_by(at_once) {
        queue.check_wanted()?;
        let cells = first_cell..place.n_items().min(first_cell + at_once);
        let cell_matrices = cell_matrices(bound, cells.clone())?;
        let add = AddCellMatrices {
            matrix: matrix.pattern.rows(),
            values: matrix.values.reals(),
            components: layout.components,
            table: place.domain.items.table.indices(),
            cells: items.pattern.rows(),
            places: items.sources.indices(),
            cell_matrices: cell_matrices.reals(),
            n_cells: cells.len(),
            nodes_per_cell,
            first_cell,
            teams,
        };
        queue.for_each(teams.n_items(layout.n_nodes), &add)?;
    }
    Ok(())
}

/// As [`AddCellMatrices`] takes them, found by applying the transpose to unit vectors.
fn cell_matrices(bound: &BoundTerm, cells: Range<usize>) -> Result<Buffer> {
    let place = bound.term.place();
    let (queue, components) = (&place.setup.queue, place.setup.layout.components);
    let per_cell = place.domain.items.nodes_per_item();
    let slice = cells.len() * per_cell;
    let list = count(queue, cells.len(), cells.start, 1)?;
    let matrices = queue.zeros(slice * per_cell * components * components, ElementType::F64)?;
    let units = queue.zeros((slice + per_cell) * components, ElementType::F64)?;
    for component in 0..components {
        // A one in each cell, whose node depends on where the reading starts.
        let first = component * (slice + per_cell);
        let ones = SetEvery { values: units.reals(), first, step: per_cell, value: 1.0 };
        queue.for_each(cells.len() + 1, &ones)?;
        for node in 0..per_cell {
            let source = FieldArgs {
                first_node: per_cell - node,
                ..FieldArgs::cellwise(&units, components)
            };
            let target = FieldArgs {
                first_node: (node * components + component) * slice,
                ..FieldArgs::cellwise(&matrices, components)
            };
            let run = Run { cell_list: Some(&list), ..Run::new(Some(source), target) };
            bound.run(bound.term.kernel(!bound.term.is_symmetric())?, run)?;
        }
        queue.for_each(cells.len() + 1, &SetEvery { value: 0.0, ..ones })?;
    }
    Ok(matrices)
}

impl Setup {
    /// An upper bound on the bytes of its matrix, with no constraints.
    pub fn assembled_bytes(&self) -> u64 {
        let blocks: usize =
            self.blocks.iter().map(|items| items.table.length() * items.nodes_per_item()).sum();
        (blocks * (4 + 8 * self.layout.components.pow(2))) as u64
    }

    pub fn has_room_for_matrix(&self) -> bool {
        3 * self.assembled_bytes() < self.queue.device_bytes.free()
    }

    /// About how many entries long constraint rows add to `C^T A C` at degree one. Each couples all
    /// of its columns, with each other and with those of its neighbours' rows.
    pub fn fill_from_constraints(&self) -> u128 {
        let (rows, degree) = (&self.constraints.host.matrix, self.degree());
        // A hanging node's row has up to a face's nodes.
        let usual = 2 * self.shapes().largest().n_points_on_side(degree + 1).max(4);
        let long = || (0..rows.rows.len()).map(|i| rows.entries(i)).filter(|row| row.len() > usual);
        let columns: foldhash::HashSet<_> = long().flatten().map(|(column, _)| column).collect();
        let squares: u128 = long().map(|row| (row.len() as u128).pow(2)).sum();
        let neighbours = self.shapes().largest().n_points(3) * self.layout.components;
        (columns.len() as u128).pow(2).min(squares * neighbours as u128)
    }
}
