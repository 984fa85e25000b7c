//! An operator of low degree as a sparse matrix, for algebraic multigrid.

use rayon::prelude::*;

use super::job::Run;
use super::term::BoundTerm;
use super::{BoundOperator, Setup};
use crate::backend::{ElementType, FieldArgs, Incidence, RowSum, Sparse, VectorLayout};

use crate::error::Result;
use crate::mesh::Numbering;

/// The rows that are assembled together, which bounds the cell matrices held at once.
const ROWS_AT_ONCE: usize = 1 << 19;

/// The cells or the faces of one term of an operator.
struct TermNodes<'a> {
    bound: &'a BoundTerm<'a>,
    numbering: Numbering,
    /// For each node, its places in the table.
    places: Incidence,
}

/// The matrices of some cells, found by applying them to unit vectors.
struct CellMatrices {
    cells: Vec<u32>,
    /// `[column][component][cell][node]`
    columns: Vec<Vec<f64>>,
}

impl TermNodes<'_> {
    fn matrices(&self, layout: VectorLayout, rows: std::ops::Range<usize>) -> Result<CellMatrices> {
        let (term, per_cell, places) =
            (self.bound.term, self.numbering.nodes_per_cell, &self.places);
        let places =
            rows.into_par_iter().flat_map_iter(|row| places.of(layout.node(row as u32) as usize));
        let mut cells: Vec<_> = places.map(|&place| place / per_cell as u32).collect();
        cells.par_sort_unstable();
        cells.dedup();
        if cells.is_empty() {
            return Ok(CellMatrices { cells, columns: Vec::new() });
        }
        let (queue, block) = (&term.place().setup.queue, cells.len() * per_cell);
        let list = queue.upload(&cells)?;
        let (components, mut columns) = (layout.components, Vec::new());
        let result = queue.zeros(block * components, ElementType::F64)?;
        for component in 0..components {
            // A one in each cell, whose node depends on where the reading starts.
            let mut units = vec![0.0; (block + per_cell) * components];
            units[component * (block + per_cell)..][..block + 1]
                .iter_mut()
                .step_by(per_cell)
                .for_each(|one| *one = 1.0);
            let units = queue.upload(&units)?;
            for node in 0..per_cell {
                let source = FieldArgs {
                    first_node: per_cell - node,
                    ..FieldArgs::cellwise(&units, components)
                };
                let run = Run::new(Some(source), FieldArgs::cellwise(&result, components));
                let run = Run { cell_list: Some(&list), clear: true, ..run };
                self.bound.run(term.apply.as_ref(), run)?;
                columns.push(queue.download(&result)?);
            }
        }
        Ok(CellMatrices { cells, columns })
    }
}

impl CellMatrices {
    fn add_row(
        &self,
        (numbering, places): (&Numbering, &Incidence),
        layout: VectorLayout,
        row: u32,
        skipped: &[bool],
        sum: &mut RowSum,
    ) {
        let per_cell = numbering.nodes_per_cell;
        for &place in places.of(layout.node(row) as usize) {
            let (cell, local) = (place as usize / per_cell, place as usize % per_cell);
            let item =
                self.cells.binary_search(&(cell as u32)).expect("the row's cells were listed");
            let index = (layout.component(row) * self.cells.len() + item) * per_cell + local;
            for (component, columns) in self.columns.chunks(per_cell).enumerate() {
                for (&node, values) in numbering.cell(cell).iter().zip(columns) {
                    let column = layout.entry(node, component);
                    if !skipped[column as usize] {
                        sum.add(column, values[index]);
                    }
                }
            }
        }
    }
}

impl Setup {
    /// About how many entries long constraint rows add to `C^T A C` at degree one. Each couples all
    /// of its columns, with each other and with those of its neighbours' rows.
    pub fn fill_from_constraints(&self) -> u128 {
        let (rows, degree) = (&self.constraints.host.matrix, self.element.degree());
        // A hanging node's row has up to a face's nodes.
        let usual = 2 * self.element.reference().n_points_on_side(degree + 1).max(4);
        let long = || (0..rows.rows.len()).map(|i| rows.entries(i)).filter(|row| row.len() > usual);
        let columns: foldhash::HashSet<_> = long().flatten().map(|(column, _)| column).collect();
        let squares: u128 = long().map(|row| (row.len() as u128).pow(2)).sum();
        let neighbours = self.element.reference().n_points(3) * self.layout.components;
        (columns.len() as u128).pow(2).min(squares * neighbours as u128)
    }
}

impl BoundOperator<'_> {
    /// `C^T A C` of a double-precision operator, with empty constrained rows.
    pub fn assemble(&self) -> Result<Sparse> {
        let setup = self.operator.setup();
        let (layout, constraints, length) =
            (setup.layout, &setup.constraints.host, setup.layout.n_entries());
        let mut terms = Vec::new();
        for bound in &self.terms {
            let numbering = bound.term.place().domain.items.numbering.clone();
            crate::error::require!(
                numbering.table.len() <= u32::MAX as usize,
                "the mesh is too large for multigrid"
            );
            let places =
                Incidence::new(layout.n_nodes, || numbering.table.iter().copied().zip(0..));
            terms.push(TermNodes { bound, numbering, places });
        }
        let mut fixed = vec![false; length];
        let rows = &constraints.matrix;
        (0..rows.rows.len())
            .for_each(|i| fixed[rows.rows[i] as usize] = rows.entries(i).len() == 0);

        let mut matrix = Sparse::new(length);
        for first in (0..length).step_by(ROWS_AT_ONCE) {
            setup.queue.check_wanted()?;
            let end = length.min(first + ROWS_AT_ONCE);
            let found = terms
                .iter()
                .map(|term| term.matrices(layout, first..end))
                .collect::<Result<Vec<_>>>()?;
            let parts: Vec<_> =
                terms.iter().map(|term| (&term.numbering, &term.places)).zip(&found).collect();
            matrix.extend_to(end, |row, sum, _| {
                for &(term, matrices) in parts.iter().filter(|_| !fixed[row]) {
                    matrices.add_row(term, layout, row as u32, &fixed, sum);
                }
            });
        }
        if rows.columns.is_empty() {
            return Ok(matrix);
        }
        let c =
            Sparse::from_rows(length, length, |row, sum, _| match constraints.find(row as u32) {
                Some(i) => rows.entries(i).for_each(|(column, weight)| sum.add(column, weight)),
                None => sum.add(row as u32, 1.0),
            });
        Ok(matrix.between(&c.transposed(), &c))
    }
}
