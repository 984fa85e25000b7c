//! The kernel that works on some rows of a vector.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;
use foldhash::fast::FixedState;
use rayon::prelude::*;

use crate::backend::{Buffer, ElementType, Queue, SparseRows};
use crate::error::Result;
use crate::mesh::parallel;

/// [`SparseRows`] on a device. The rows are distinct.
///
/// The nodes that hang on one face have the same columns, and those in the same place on different
/// faces the same weights. Each such list is kept once, so that it comes from the cache.
pub struct RowMatrix {
    pub(in crate::backend) rows: Buffer,
    /// For each row: where its columns start, where its weights do, and their number. Empty if no
    /// row has any.
    pub(in crate::backend) spans: Buffer,
    pub(in crate::backend) columns: Buffer,
    pub(in crate::backend) weights: Buffer,
    /// Over all rows.
    pub(in crate::backend) n_entries: usize,
    /// One past the highest row, and one past the highest column.
    extent: (usize, usize),
}

/// The rows' distinct lists one after another, and where each row's starts.
fn share_lists<T: Pod + Sync>(offsets: &[u32], all: &[T]) -> (Vec<T>, Vec<u32>) {
    let list = |row: usize| &all[offsets[row] as usize..offsets[row + 1] as usize];
    let bytes = |row: usize| bytemuck::cast_slice::<T, u8>(list(row));
    let (n_rows, hasher) = (offsets.len().saturating_sub(1), FixedState::default());
    let mut by_hash: Vec<_> =
        parallel::indices(n_rows).map(|row| (hasher.hash_one(bytes(row)), row)).collect();
    by_hash.par_sort_unstable();
    let firsts = parallel::atomics(0, n_rows);
    by_hash.par_chunk_by(|a, b| a.0 == b.0).for_each(|alike| {
        let first = alike[0].1;
        alike.par_iter().with_min_len(parallel::GRAIN).for_each(|&(_, row)| {
            firsts[row].store(if bytes(row) == bytes(first) { first } else { row } as u32, Relaxed);
        });
    });
    let (mut kept, mut starts) = (Vec::new(), parallel::into_plain(firsts));
    for row in 0..n_rows {
        let first = starts[row] as usize;
        starts[row] = if first < row { starts[first] } else { kept.len() as u32 };
        if first == row {
            kept.extend_from_slice(list(row));
        }
    }
    (kept, starts)
}

impl RowMatrix {
    pub fn new(queue: &Queue, matrix: &SparseRows) -> Result<Self> {
        let extent = |indices: &[u32]| indices.iter().max().map_or(0, |&last| last as usize + 1);
        let offsets = if matrix.columns.is_empty() { &[][..] } else { &matrix.offsets };
        let (columns, column_starts) = share_lists(offsets, &matrix.columns);
        let (weights, weight_starts) = share_lists(offsets, &matrix.weights);
        let span = |i: usize| [column_starts[i], weight_starts[i], offsets[i + 1] - offsets[i]];
        Ok(Self {
            rows: queue.upload(&matrix.rows)?,
            spans: queue.upload(&(0..column_starts.len()).flat_map(span).collect::<Vec<_>>())?,
            columns: queue.upload(&columns)?,
            weights: queue.upload(&weights)?,
            n_entries: matrix.columns.len(),
            extent: (extent(&matrix.rows), extent(&columns)),
        })
    }

    pub fn n_rows(&self) -> usize {
        self.rows.length()
    }

    pub fn bytes(&self) -> usize {
        [&self.rows, &self.spans, &self.columns, &self.weights].map(Buffer::bytes).iter().sum()
    }
}

/// What a row kernel does to each row of its matrix M. Where x and y are one vector, no row of M
/// may be a column too.
#[derive(Clone, Copy)]
pub enum RowAction<'a> {
    /// `y = scale`
    Fill,
    /// `y = scale (M x + constants)`
    Assign { constants: Option<&'a Buffer> },
    /// `y += scale M x`
    Add,
    /// The same with M's weights squared.
    AddSquared,
    /// Keeps x and y, then sets `x = M x` and `y = 0`. With this and `AfterApply` around them, the
    /// cell kernels need not know about constraints.
    BeforeApply(Kept<'a>),
    /// Puts x back, and sets y to what it was plus `scale x`.
    AfterApply(Kept<'a>),
}

/// Room for two numbers for each row.
#[derive(Clone, Copy)]
pub struct Kept<'a> {
    pub buffer: &'a Buffer,
    /// Saves a scattered read and write.
    pub y_is_zero: bool,
}

pub struct RowArgs<'a> {
    pub matrix: &'a RowMatrix,
    pub action: RowAction<'a>,
    pub x: &'a Buffer,
    pub y: &'a Buffer,
    pub scale: f64,
}

impl RowArgs<'_> {
    /// Panics unless the launch stays inside its buffers.
    pub(in crate::backend) fn check(&self, precision: ElementType) {
        let (rows, columns) = self.matrix.extent;
        let holds = |buffer: &Buffer, length, element| {
            buffer.length() >= length && buffer.element() == element
        };
        assert!(holds(self.x, columns, precision) && holds(self.y, rows, precision));
        assert!(match self.action {
            RowAction::Assign { constants: Some(constants) } => {
                holds(constants, self.matrix.n_rows(), ElementType::F64)
            }
            RowAction::BeforeApply(kept) | RowAction::AfterApply(kept) => {
                holds(kept.buffer, 2 * self.matrix.n_rows(), precision) && self.x.length() >= rows
            }
            _ => true,
        });
    }
}

pub trait RowKernel: Send + Sync {
    fn run(&self, args: &RowArgs) -> Result<()>;
}
