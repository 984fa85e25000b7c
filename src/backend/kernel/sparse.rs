//! Sparse matrices on the host, built row by row in parallel.

use rayon::prelude::*;

use crate::backend::SparseRows;

/// Rows come in blocks of this many, so that no matrix is ever copied into one piece.
const BLOCK_ROWS: usize = 512;

pub struct Sparse {
    pub n_columns: usize,
    blocks: Vec<SparseRows>,
}

/// Adds up the entries of one row, in the order in which their columns first appear.
pub struct RowSum {
    entries: Vec<(u32, f64)>,
    /// A hash table of one plus the position in `entries`, and the slots that are in use.
    slots: Vec<u32>,
    used: Vec<u32>,
}

impl Default for RowSum {
    fn default() -> Self {
        Self { entries: Vec::new(), slots: vec![0; 256], used: Vec::new() }
    }
}

impl RowSum {
    #[inline]
    pub fn add(&mut self, column: u32, value: f64) {
        let mask = self.slots.len() - 1;
        let mut slot =
            (u64::from(column).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize & mask;
        while let Some(position) = self.slots[slot].checked_sub(1) {
            let entry = &mut self.entries[position as usize];
            if entry.0 == column {
                entry.1 += value;
                return;
            }
            slot = (slot + 1) & mask;
        }
        self.entries.push((column, value));
        self.used.push(slot as u32);
        self.slots[slot] = self.entries.len() as u32;
        if 4 * self.entries.len() > mask {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let smaller = std::mem::replace(
            self,
            Self { slots: vec![0; 4 * self.slots.len()], ..Self::default() },
        );
        smaller.entries.into_iter().for_each(|(column, value)| self.add(column, value));
    }

    /// Leaves the sum empty.
    pub fn drain(&mut self) -> impl Iterator<Item = (u32, f64)> {
        self.used.drain(..).for_each(|slot| self.slots[slot as usize] = 0);
        self.entries.drain(..)
    }
}

impl Sparse {
    /// A matrix with no rows yet.
    pub fn new(n_columns: usize) -> Self {
        Self { n_columns, blocks: Vec::new() }
    }

    /// `row` fills in the first sum for the row with that number, and may use the second as it likes.
    pub fn from_rows(
        n_rows: usize,
        n_columns: usize,
        row: impl Fn(usize, &mut RowSum, &mut RowSum) + Sync,
    ) -> Self {
        let mut matrix = Self::new(n_columns);
        matrix.extend_to(n_rows, row);
        matrix
    }

    /// Adds rows up to `n_rows`. Until the last call, that must be a multiple of 512.
    pub fn extend_to(
        &mut self,
        n_rows: usize,
        row: impl Fn(usize, &mut RowSum, &mut RowSum) + Sync,
    ) {
        assert!(self.n_rows().is_multiple_of(BLOCK_ROWS));
        let block = |[sum, spare]: &mut [RowSum; 2], index: usize| {
            let mut block = SparseRows::default();
            for number in index * BLOCK_ROWS..n_rows.min((index + 1) * BLOCK_ROWS) {
                row(number, sum, spare);
                block.push(number as u32, sum.drain());
            }
            // A clone has no spare capacity.
            block.clone()
        };
        let indices = (self.blocks.len()..n_rows.div_ceil(BLOCK_ROWS)).into_par_iter();
        self.blocks.par_extend(indices.map_init(Default::default, block));
    }

    pub fn n_rows(&self) -> usize {
        self.blocks.last().map_or(0, |last| (self.blocks.len() - 1) * BLOCK_ROWS + last.rows.len())
    }

    pub fn n_entries(&self) -> usize {
        self.blocks.iter().map(|block| block.columns.len()).sum()
    }

    pub fn blocks(&self) -> &[SparseRows] {
        &self.blocks
    }

    #[inline]
    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = (u32, f64)> {
        self.blocks[row / BLOCK_ROWS].entries(row % BLOCK_ROWS)
    }

    pub fn diagonal(&self) -> Vec<f64> {
        let entry = |row| {
            self.row(row).find(|&(column, _)| column as usize == row).map_or(0.0, |entry| entry.1)
        };
        (0..self.n_rows()).into_par_iter().map(entry).collect()
    }

    pub fn transposed(&self) -> Self {
        let entries = || {
            (0..self.n_rows())
                .flat_map(|row| self.row(row).map(move |(column, _)| (column, row as u32)))
        };
        let rows_of = Incidence::new(self.n_columns, entries);
        Self::from_rows(self.n_columns, self.n_rows(), |column, sum, _| {
            for &row in rows_of.of(column) {
                let found = self.row(row as usize).find(|entry| entry.0 as usize == column);
                sum.add(row, found.expect("the entry was just listed").1);
            }
        })
    }

    /// `left * self * right`, without forming either product of two.
    pub fn between(&self, left: &Self, right: &Self) -> Self {
        Self::from_rows(left.n_rows(), right.n_columns, |row, sum, half| {
            for (inner, weight) in left.row(row) {
                self.row(inner as usize)
                    .for_each(|(column, value)| half.add(column, weight * value));
            }
            for (inner, weight) in half.drain() {
                right
                    .row(inner as usize)
                    .for_each(|(column, value)| sum.add(column, weight * value));
            }
        })
    }
}

/// For each key, the items that name it, in their order.
pub struct Incidence {
    ends: Vec<usize>,
    items: Vec<u32>,
}

impl Incidence {
    /// `pairs` gives the same `(key, item)` pairs each time.
    pub fn new<Pairs: Iterator<Item = (u32, u32)>>(
        n_keys: usize,
        pairs: impl Fn() -> Pairs,
    ) -> Self {
        let mut ends = vec![0; n_keys];
        pairs().for_each(|(key, _)| ends[key as usize] += 1);
        let total = ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        let mut items = vec![0; total];
        pairs().for_each(|(key, item)| {
            items[ends[key as usize]] = item;
            ends[key as usize] += 1;
        });
        Self { ends, items }
    }

    pub fn of(&self, key: usize) -> &[u32] {
        &self.items[key.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[key]]
    }
}
