//! Scans, transposes and products of sparse matrices on the device. Each pattern is found once,
//! and serves any values.

use std::sync::Arc;

use super::loops::{
    CHUNK, CountColumns, Gather, GatherTransposed, ListByColumn, ScanChunks, SumChunks, TOO_MANY,
};
use crate::backend::{BlockMatrix, Buffer, ElementType, Factors, Queue, Sparsity};
use crate::error::{Error, Result};

fn scan_in_place(queue: &Queue, counts: &Buffer) -> Result<()> {
    let length = counts.length();
    let n_chunks = length.div_ceil(CHUNK);
    let sums = queue.zeros(n_chunks, ElementType::U32)?;
    let counts = counts.indices();
    if n_chunks > 1 {
        queue.for_each(n_chunks, &SumChunks { counts, length, sums: sums.indices() })?;
        scan_in_place(queue, &sums)?;
    }
    queue.for_each(n_chunks, &ScanChunks { counts, length, starts: sums.indices() })
}

/// Replaces each count by the sum of those before it, and returns the last of these.
pub fn scan(queue: &Queue, counts: &Buffer) -> Result<usize> {
    scan_in_place(queue, counts)?;
    let mut total = 0u32;
    queue.read(counts, counts.bytes() - 4, bytemuck::bytes_of_mut(&mut total))?;
    if total as usize == TOO_MANY {
        return Err(Error::TooLarge("a sparse matrix would have 2^32 blocks or more".into()));
    }
    Ok(total as usize)
}

pub fn product_pattern(queue: &Queue, factors: Factors) -> Result<Sparsity> {
    queue.check_wanted()?;
    let offsets = queue.zeros(factors.left.n_rows() + 1, ElementType::U32)?;
    queue.sparse().count_product(factors, &offsets)?;
    let columns = queue.zeros(scan(queue, &offsets)?, ElementType::U32)?.into();
    let product = Sparsity { n_columns: factors.right.n_columns, offsets: offsets.into(), columns };
    queue.sparse().list_product(factors, &product).map(|()| product)
}

/// In double precision.
pub fn zero_matrix(
    queue: &Queue,
    pattern: &Sparsity,
    height: usize,
    width: usize,
) -> Result<BlockMatrix> {
    let values = queue.zeros(pattern.n_entries() * height * width, ElementType::F64)?;
    Ok(BlockMatrix { pattern: pattern.clone(), height, width, values })
}

fn product(
    queue: &Queue,
    left: &BlockMatrix,
    right: &BlockMatrix,
    pattern: &Sparsity,
) -> Result<BlockMatrix> {
    queue.check_wanted()?;
    let product = zero_matrix(queue, pattern, left.height, right.width)?;
    queue.sparse().sum_product(left, right, &product).map(|()| product)
}

pub struct Transpose {
    pub pattern: Sparsity,
    /// The original entry of each.
    pub sources: Buffer,
}

impl Transpose {
    pub fn new(queue: &Queue, original: &Sparsity) -> Result<Self> {
        let n_entries = original.n_entries();
        let per_entry = || queue.zeros(n_entries, ElementType::U32);
        let offsets = Arc::new(queue.zeros(original.n_columns + 1, ElementType::U32)?);
        let (rows, turns) = (per_entry()?, per_entry()?);
        let count = CountColumns {
            matrix: original.rows(),
            counts: offsets.indices(),
            rows: rows.indices(),
            turns: turns.indices(),
        };
        queue.for_each(original.n_rows(), &count)?;
        scan_in_place(queue, &offsets)?;
        let pattern =
            Sparsity { n_columns: original.n_rows(), offsets, columns: per_entry()?.into() };
        let list = ListByColumn {
            columns: original.columns.indices(),
            turns: turns.indices(),
            by_column: pattern.rows(),
        };
        queue.for_each(n_entries, &list)?;
        let sources = turns;
        queue.sparse().sort_rows(&pattern, &sources)?;
        let gather = Gather {
            from: rows.indices(),
            sources: sources.indices(),
            to: pattern.columns.indices(),
        };
        queue.for_each(n_entries, &gather)?;
        Ok(Self { pattern, sources })
    }

    /// For a matrix of the original pattern.
    pub fn of(&self, queue: &Queue, matrix: &BlockMatrix) -> Result<BlockMatrix> {
        let BlockMatrix { height, width, .. } = *matrix;
        let values = queue.zeros(matrix.values.length(), matrix.values.element())?;
        let gather = GatherTransposed {
            from: matrix.values.reals(),
            sources: self.sources.indices(),
            to: values.reals(),
            height,
            width,
        };
        queue.for_each(self.pattern.n_entries(), &gather)?;
        Ok(BlockMatrix { pattern: self.pattern.clone(), height: width, width: height, values })
    }
}

/// The patterns of `P^T A P`.
pub struct Galerkin {
    transpose: Transpose,
    /// Of `A P`.
    half: Sparsity,
    whole: Sparsity,
}

impl Galerkin {
    pub fn new(queue: &Queue, a: &Sparsity, p: &Sparsity) -> Result<Self> {
        let transpose = Transpose::new(queue, p)?;
        let half = product_pattern(queue, Factors { left: a, mask: None, right: p })?;
        let factors = Factors { left: &transpose.pattern, mask: None, right: &half };
        Ok(Self { whole: product_pattern(queue, factors)?, transpose, half })
    }

    /// `P^T`, and the product. A is freed as soon as it can be.
    pub fn product(
        &self,
        queue: &Queue,
        a: BlockMatrix,
        p: &BlockMatrix,
    ) -> Result<(BlockMatrix, BlockMatrix)> {
        let half = product(queue, &a, p, &self.half)?;
        drop(a);
        let transposed = self.transpose.of(queue, p)?;
        let whole = product(queue, &transposed, &half, &self.whole)?;
        Ok((transposed, whole))
    }
}
