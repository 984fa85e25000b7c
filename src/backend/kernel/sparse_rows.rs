//! Some rows of a sparse matrix on the host, as row kernels are given them.

use rayon::prelude::*;

use crate::mesh::parallel;

/// The other rows are absent.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseRows {
    pub rows: Vec<u32>,
    /// Row `rows[i]` has the entries `offsets[i]..offsets[i + 1]`.
    pub offsets: Vec<u32>,
    pub columns: Vec<u32>,
    pub weights: Vec<f64>,
}

impl Default for SparseRows {
    fn default() -> Self {
        Self { rows: Vec::new(), offsets: vec![0], columns: Vec::new(), weights: Vec::new() }
    }
}

impl SparseRows {
    /// Built on all cores: `add` pushes any rows for each of `0..count`.
    pub fn gather(count: usize, add: impl Fn(&mut Self, usize) + Sync) -> Self {
        Self::joined(parallel::gathered(count, add))
    }

    pub fn joined(mut parts: Vec<Self>) -> Self {
        if parts.len() <= 1 {
            return parts.pop().unwrap_or_default();
        }
        let mut offsets = vec![0];
        for part in &parts {
            let before: u32 = offsets[offsets.len() - 1];
            offsets.extend(part.offsets[1..].iter().map(|&end| before.wrapping_add(end)));
        }
        Self {
            rows: parallel::joined(&Vec::from_iter(parts.iter().map(|part| &part.rows))),
            columns: parallel::joined(&Vec::from_iter(parts.iter().map(|part| &part.columns))),
            weights: parallel::joined(&Vec::from_iter(parts.iter().map(|part| &part.weights))),
            offsets,
        }
    }

    /// Gathers `(row, column, weight)` entries by row, keeping their order within each.
    pub fn from_entries(mut entries: Vec<(u32, u32, f64)>) -> Self {
        entries.par_sort_by_key(|entry| entry.0);
        Self::gather(entries.len(), |matrix, k| {
            let row = entries[k].0;
            if k == 0 || entries[k - 1].0 != row {
                let own = entries[k..].iter().take_while(|entry| entry.0 == row);
                matrix.push(row, own.map(|&(_, column, weight)| (column, weight)));
            }
        })
    }

    pub fn push(&mut self, row: u32, entries: impl IntoIterator<Item = (u32, f64)>) {
        self.rows.push(row);
        for (column, weight) in entries {
            self.columns.push(column);
            self.weights.push(weight);
        }
        self.offsets.push(self.columns.len() as u32);
    }

    /// The columns and weights of the `index`th row that is present.
    #[inline]
    pub fn entries(&self, index: usize) -> impl ExactSizeIterator<Item = (u32, f64)> {
        let range = self.offsets[index] as usize..self.offsets[index + 1] as usize;
        self.columns[range.clone()].iter().copied().zip(self.weights[range].iter().copied())
    }

    pub fn transposed(&self) -> Self {
        let flipped = |i| self.entries(i).map(move |(column, w)| (column, self.rows[i], w));
        Self::from_entries(parallel::indices(self.rows.len()).flat_map_iter(flipped).collect())
    }

    pub fn bytes(&self) -> usize {
        8 * self.rows.len() + 12 * self.columns.len()
    }
}
