//! Parallel loops that fill vectors, scan counts and transpose sparse matrices.

use crate::backend::{EntryStrides, Indices, Reals, Rows};

include!(concat!(env!("OUT_DIR"), "/space_loops.rs"));

/// The counts that one item of a scan takes.
pub const CHUNK: usize = 32;

/// Sums stop here, so that an overflow shows in the total.
pub const TOO_MANY: usize = 0xFFFF_FFFF;

/// A number in `[-1,1)` that looks random.
fn noise(key: usize) -> f64 {
    let first = (key + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let second = (first ^ (first >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let third = (second ^ (second >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    (third >> 11) as f64 / 4_503_599_627_370_496.0 - 1.0
}

#[repr(C)]
pub struct Noise<'a> {
    pub values: Reals<'a>,
    /// Where in the sequence it starts.
    pub first: usize,
}

impl Noise<'_> {
    fn at(&self, entry: usize) {
        self.values.set(entry, noise(self.first + entry));
    }
}

/// Gives each of a node's entries its component, plus a fraction that is noise.
#[repr(C)]
pub struct ComponentLabels<'a> {
    pub labels: Reals<'a>,
    pub strides: EntryStrides,
    pub components: usize,
}

impl ComponentLabels<'_> {
    fn at(&self, node: usize) {
        for component in 0..self.components {
            let entry = self.strides.entry(node, component);
            self.labels.set(entry, component as f64 + 0.5 + 0.49 * noise(entry));
        }
    }
}

/// Writes a one in one component of each node.
#[repr(C)]
pub struct OneComponent<'a> {
    pub values: Reals<'a>,
    pub strides: EntryStrides,
    pub component: usize,
}

impl OneComponent<'_> {
    fn at(&self, node: usize) {
        self.values.set(self.strides.entry(node, self.component), 1.0);
    }
}

/// Notes which blocks of a vector have a positive entry.
#[repr(C)]
pub struct FindPositive<'a> {
    pub values: Reals<'a>,
    pub block_length: usize,
    pub found: Indices<'a>,
}

impl FindPositive<'_> {
    fn at(&self, entry: usize) {
        if self.values.get(entry) > 0.0 {
            self.found.set(entry / self.block_length, 1);
        }
    }
}

#[repr(C)]
pub struct Count<'a> {
    pub numbers: Indices<'a>,
    pub first: usize,
    pub step: usize,
}

impl Count<'_> {
    fn at(&self, index: usize) {
        self.numbers.set(index, self.first + index * self.step);
    }
}

#[repr(C)]
pub struct SumChunks<'a> {
    pub counts: Indices<'a>,
    pub length: usize,
    pub sums: Indices<'a>,
}

impl SumChunks<'_> {
    fn at(&self, chunk: usize) {
        let mut sum = 0;
        for index in chunk * CHUNK..self.length.min((chunk + 1) * CHUNK) {
            sum += self.counts.get(index);
        }
        self.sums.set(chunk, sum.min(TOO_MANY));
    }
}

/// Replaces each count by the sum of those before it.
#[repr(C)]
pub struct ScanChunks<'a> {
    pub counts: Indices<'a>,
    pub length: usize,
    /// The sum before each chunk.
    pub starts: Indices<'a>,
}

impl ScanChunks<'_> {
    fn at(&self, chunk: usize) {
        let mut sum = self.starts.get(chunk);
        for index in chunk * CHUNK..self.length.min((chunk + 1) * CHUNK) {
            let count = self.counts.get(index);
            self.counts.set(index, sum.min(TOO_MANY));
            sum += count;
        }
    }
}

/// Counts each column's entries, and notes each entry's row and its turn in the count.
#[repr(C)]
pub struct CountColumns<'a> {
    pub matrix: Rows<'a>,
    pub counts: Indices<'a>,
    pub rows: Indices<'a>,
    pub turns: Indices<'a>,
}

impl CountColumns<'_> {
    fn at(&self, row: usize) {
        for entry in self.matrix.entries(row) {
            self.turns.set(entry, self.counts.increment(self.matrix.column(entry)));
            self.rows.set(entry, row);
        }
    }
}

/// Lists each column's entries, in no fixed order.
#[repr(C)]
pub struct ListByColumn<'a> {
    pub columns: Indices<'a>,
    pub turns: Indices<'a>,
    pub by_column: Rows<'a>,
}

impl ListByColumn<'_> {
    fn at(&self, entry: usize) {
        let first = self.by_column.offsets.get(self.columns.get(entry));
        self.by_column.columns.set(first + self.turns.get(entry), entry);
    }
}

#[repr(C)]
pub struct Gather<'a> {
    pub from: Indices<'a>,
    pub sources: Indices<'a>,
    pub to: Indices<'a>,
}

impl Gather<'_> {
    fn at(&self, index: usize) {
        self.to.set(index, self.from.get(self.sources.get(index)));
    }
}

/// Gathers blocks of `height` by `width` numbers, and transposes each.
#[repr(C)]
pub struct GatherTransposed<'a> {
    pub from: Reals<'a>,
    pub sources: Indices<'a>,
    pub to: Reals<'a>,
    pub height: usize,
    pub width: usize,
}

impl GatherTransposed<'_> {
    fn at(&self, entry: usize) {
        let source = self.sources.get(entry);
        for column in 0..self.width {
            for row in 0..self.height {
                let value = self.from.get((source * self.height + row) * self.width + column);
                self.to.set((entry * self.width + column) * self.height + row, value);
            }
        }
    }
}
