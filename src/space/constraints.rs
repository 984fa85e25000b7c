//! Affine constraints `u = C x + g`, with chains resolved.

use rayon::prelude::*;

use super::chains::{self, Link, merged};
use crate::backend::{SparseRows, VectorLayout};
use crate::error::{Error, Result, invalid, require, require_finite, require_length};
use crate::mesh::parallel;

/// Constraints as a client gives them: in any order, with chains. Empty `offsets` mean that no
/// row has columns, and empty `inhomogeneities` that all are zero.
#[derive(Clone, Debug, Default)]
pub struct ConstraintRows {
    pub dofs: Vec<u32>,
    pub offsets: Vec<u32>,
    pub columns: Vec<u32>,
    pub weights: Vec<f64>,
    pub inhomogeneities: Vec<f64>,
}

impl From<SparseRows> for ConstraintRows {
    fn from(SparseRows { rows: dofs, offsets, columns, weights }: SparseRows) -> Self {
        Self { inhomogeneities: vec![0.0; dofs.len()], dofs, offsets, columns, weights }
    }
}

impl ConstraintRows {
    /// Adds a row to a list that has all its offsets and inhomogeneities.
    pub fn push(&mut self, entry: u32, columns: impl IntoIterator<Item = (u32, f64)>, value: f64) {
        self.offsets.resize(self.dofs.len() + 1, 0);
        self.dofs.push(entry);
        self.inhomogeneities.push(value);
        for (column, weight) in columns {
            self.columns.push(column);
            self.weights.push(weight);
        }
        self.offsets.push(self.columns.len() as u32);
    }

    /// Likewise, for many rows without columns.
    pub fn hold(&mut self, held: impl IndexedParallelIterator<Item = (u32, f64)>) {
        let (entries, values): (Vec<_>, Vec<_>) = held.unzip();
        self.dofs.par_extend(entries);
        self.inhomogeneities.par_extend(values);
        self.offsets.resize(self.dofs.len() + 1, self.columns.len() as u32);
    }

    /// Adds a client's rows after these.
    pub fn append(&mut self, given: Self, n_entries: usize) -> Result<()> {
        // Checked apart, so that a message gives the client's own indices.
        given.check(n_entries)?;
        let values = &given.inhomogeneities;
        if !values.is_empty() {
            require_length("inhomogeneities", values.len(), given.dofs.len(), "one per row")?;
            require_finite("inhomogeneities", values)?;
        }
        (0..given.dofs.len()).for_each(|i| {
            self.push(given.dofs[i], given.row(i), values.get(i).copied().unwrap_or(0.0))
        });
        Ok(())
    }

    fn check(&self, n_entries: usize) -> Result<()> {
        for (field, entries) in [("dofs", &self.dofs), ("columns", &self.columns)] {
            let is_outside = |&i: &usize| entries[i] as usize >= n_entries;
            if let Some(i) = parallel::indices(entries.len()).find_first(is_outside) {
                let entry = entries[i];
                return Err(invalid!(
                    "{field}[{i}] is {entry}; it must be below the vector length {n_entries}"
                ));
            }
        }
        require_length("weights", self.weights.len(), self.columns.len(), "one per column")?;
        require_finite("weights", &self.weights)?;
        if self.offsets.is_empty() && self.columns.is_empty() {
            return Ok(());
        }
        let n = self.dofs.len();
        require_length("offsets", self.offsets.len(), n + 1, "one more than dofs")?;
        require!(
            self.offsets[0] == 0 && self.offsets[n] as usize == self.columns.len(),
            "offsets run from {} to {}; they must run from 0 to the number of columns, {}",
            self.offsets[0],
            self.offsets[n],
            self.columns.len()
        );
        for (i, pair) in self.offsets.windows(2).enumerate() {
            let (this, next) = (pair[0], pair[1]);
            require!(this <= next, "offsets[{}] is {next}, below offsets[{i}] = {this}", i + 1);
        }
        Ok(())
    }

    /// Row `i`, sorted by column.
    pub fn row(&self, i: usize) -> Vec<(u32, f64)> {
        let range = self.offsets.get(i..i + 2).map_or(0..0, |ends| ends[0]..ends[1]);
        merged(range.map(|k| (self.columns[k as usize], self.weights[k as usize])).collect())
    }

    /// One row for each constrained entry, ascending, and where each of these rows lies there.
    fn distinct(&self) -> Result<(SparseRows, Vec<u32>)> {
        let mut order: Vec<_> =
            parallel::indices(self.dofs.len()).map(|i| (self.dofs[i], i as u32)).collect();
        order.par_sort_unstable();
        let find_conflict = |same: &[(u32, u32)]| {
            let (&(entry, first), others) = same.split_first().filter(|_| same.len() > 1)?;
            let row = self.row(first as usize);
            let &(_, other) = others.iter().find(|other| self.row(other.1 as usize) != row)?;
            Some(conflict(entry, first as usize, other as usize))
        };
        if let Some(error) = order.par_chunk_by(|a, b| a.0 == b.0).find_map_first(find_conflict) {
            return Err(error);
        }
        let mut places = vec![0; order.len()];
        for (same, place) in order.chunk_by(|a, b| a.0 == b.0).zip(0..) {
            same.iter().for_each(|&(_, i)| places[i as usize] = place);
        }
        order.dedup_by_key(|row| row.0);
        let add = |rows: &mut SparseRows, k: usize| {
            rows.push(order[k].0, self.row(order[k].1 as usize));
        };
        Ok((SparseRows::gather(order.len(), add), places))
    }
}

#[derive(Clone, Debug)]
pub struct Constraints {
    /// The constrained rows of C, ascending. No column is itself constrained.
    pub matrix: SparseRows,
    /// For each row that the client gave, its index in `matrix`.
    given_rows: Vec<u32>,
    links: Vec<Link>,
}

impl Constraints {
    /// Resolves chains, reading at most `max_entries` weights on the way.
    pub fn new(given: &ConstraintRows, n_entries: usize, max_entries: usize) -> Result<Self> {
        Self::within(given, n_entries, max_entries, |_| Ok(()))
    }

    /// Likewise, and tells `admit` now and then how many weights it is about to hold.
    pub fn within(
        given: &ConstraintRows,
        n_entries: usize,
        max_entries: usize,
        admit: impl FnMut(usize) -> Result<()>,
    ) -> Result<Self> {
        given.check(n_entries)?;
        if given.columns.is_empty() && given.dofs.is_sorted_by(|a, b| a < b) {
            return Ok(Self::held(&given.dofs));
        }
        let (open, given_rows) = given.distinct()?;
        let (matrix, links) = chains::resolve(open, max_entries, admit)?;
        Ok(Self { matrix, given_rows, links })
    }

    /// Of distinct entries, ascending, that follow no others. Most constraints are such.
    fn held(entries: &[u32]) -> Self {
        let offsets = parallel::filled(0, entries.len() + 1);
        let matrix = SparseRows { rows: entries.to_vec(), offsets, ..SparseRows::default() };
        Self { matrix, given_rows: (0..entries.len() as u32).collect(), links: Vec::new() }
    }

    /// The constrained rows of g, from one value for each row as the client gave them.
    pub fn inhomogeneities(&self, given: &[f64]) -> Result<Vec<f64>> {
        self.resolve(given, true)
    }

    /// The entry of each row, as they were given.
    pub fn given_entries(&self) -> impl Iterator<Item = u32> {
        self.given_rows.iter().map(|&row| self.matrix.rows[row as usize])
    }

    /// Unless `strict`, the first of an entry's rows counts and the rest may disagree.
    pub fn resolve(&self, given: &[f64], strict: bool) -> Result<Vec<f64>> {
        let mut values = vec![0.0; self.matrix.rows.len()];
        if given.is_empty() {
            return Ok(values);
        }
        require_length("inhomogeneities", given.len(), self.given_rows.len(), "one per row")?;
        require_finite("inhomogeneities", given)?;
        if given.par_iter().all(|&value| value == 0.0) {
            return Ok(values);
        }
        let mut first_given = vec![None; values.len()];
        for (i, &row) in self.given_rows.iter().enumerate() {
            let first = *first_given[row as usize].get_or_insert(i);
            if strict && given[first] != given[i] {
                return Err(conflict(self.matrix.rows[row as usize], first, i));
            }
            values[row as usize] = given[first];
        }
        for &Link { to, from, weight } in &self.links {
            values[to as usize] += weight * values[from as usize];
        }
        require!(
            values.iter().all(|g| g.is_finite()),
            "the inhomogeneities overflow along a chain"
        );
        Ok(values)
    }

    /// The transpose of [`Self::resolve`]: from the force on each constrained entry to the work
    /// that a unit value of each given row does.
    pub fn forces_by_given_row(&self, mut forces: Vec<f64>) -> Vec<f64> {
        for &Link { to, from, weight } in self.links.iter().rev() {
            forces[from as usize] += weight * forces[to as usize];
        }
        self.given_rows.iter().map(|&row| std::mem::take(&mut forces[row as usize])).collect()
    }

    /// Where a vector entry is among the constrained rows, if it is constrained.
    pub fn find(&self, entry: u32) -> Option<usize> {
        self.matrix.rows.binary_search(&entry).ok()
    }

    /// For each node, whether one of its components is tied to other entries.
    pub fn tied_nodes(&self, layout: VectorLayout) -> Vec<bool> {
        let mut tied = vec![false; layout.n_nodes];
        for (&row, ends) in self.matrix.rows.iter().zip(self.matrix.offsets.windows(2)) {
            tied[layout.node(row) as usize] |= ends[0] < ends[1];
        }
        tied
    }

    pub fn bytes(&self) -> usize {
        self.matrix.bytes() + 4 * self.given_rows.len() + 16 * self.links.len()
    }
}

fn conflict(entry: u32, first: usize, second: usize) -> Error {
    invalid!("entry {entry} is constrained twice in different ways, by rows {first} and {second}")
}
