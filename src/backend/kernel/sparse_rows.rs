//! Some rows of a sparse matrix on the host, as row kernels are given them.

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
    /// Gathers `(row, column, weight)` entries by row, keeping their order within each.
    pub fn from_entries(mut entries: Vec<(u32, u32, f64)>) -> Self {
        entries.sort_by_key(|entry| entry.0);
        let mut matrix = Self::default();
        for row in entries.chunk_by(|a, b| a.0 == b.0) {
            matrix.push(row[0].0, row.iter().map(|&(_, column, weight)| (column, weight)));
        }
        matrix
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
        Self::from_entries((0..self.rows.len()).flat_map(flipped).collect())
    }

    pub fn bytes(&self) -> usize {
        8 * self.rows.len() + 12 * self.columns.len()
    }
}
