//! Work on sparse matrices, in tasks of whole rows.

use std::ops::Range;

use parking_lot::Mutex;

use super::CpuStream;
use super::view::{Real, View, contents, indices, part_mut};
use crate::backend::kernel::check_product;
use crate::backend::{
    BlockMatrix, Buffer, ElementType, Factors, MAX_BLOCK, MatrixArgs, SparseKernels, Sparsity,
};
use crate::error::Result;

const NUMBERS_PER_TASK: usize = 1 << 16;

#[derive(Clone, Copy)]
struct HostRows<'a> {
    offsets: &'a [u32],
    columns: &'a [u32],
}

impl<'a> HostRows<'a> {
    fn new(pattern: &'a Sparsity) -> Self {
        Self { offsets: indices(&pattern.offsets), columns: indices(&pattern.columns) }
    }

    #[inline(always)]
    fn entries(self, row: usize) -> Range<usize> {
        entries(self.offsets, row)
    }

    #[inline(always)]
    fn columns(self, row: usize) -> &'a [u32] {
        &self.columns[self.entries(row)]
    }
}

#[inline(always)]
fn entries(offsets: &[u32], row: usize) -> Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}

fn rows_per_task(pattern: &Sparsity, numbers_per_entry: usize) -> usize {
    let numbers = (pattern.n_entries() * numbers_per_entry).max(1);
    (NUMBERS_PER_TASK * pattern.n_rows()).div_ceil(numbers).max(1)
}

/// Calls a function with the usual sizes of a block as constants, so that its loops unroll.
macro_rules! with_constant {
    ($size:ident, $call:expr) => {
        match $size {
            1 => {
                let $size = 1;
                $call
            }
            3 => {
                let $size = 3;
                $call
            }
            6 => {
                let $size = 6;
                $call
            }
            _ => $call,
        }
    };
}

#[inline(always)]
fn multiply_rows<T: Real>(args: &MatrixArgs, rows: Range<usize>, height: usize, width: usize) {
    let (pattern, values) =
        (HostRows::new(&args.matrix.pattern), contents::<T>(&args.matrix.values));
    let (x, y) = (View::new(args.x.values), View::new(args.y.values));
    let (node_stride, stride) = (args.x.layout.node_stride(), args.x.layout.component_stride());
    for row in rows {
        let mut sums = [0.0; MAX_BLOCK];
        for entry in pattern.entries(row) {
            let block = &values[entry * height * width..][..height * width];
            let first =
                x.strided::<T>(pattern.columns[entry] as usize * node_stride, stride, width - 1);
            for r in 0..height {
                let mut sum = 0.0;
                for c in 0..width {
                    // SAFETY: `strided` has checked these entries, which no task writes.
                    sum += block[r * width + c].into() * unsafe { *first.add(c * stride) }.into();
                }
                sums[r] += sum;
            }
        }
        let node = (args.first_node + row - args.rows.start) as u32;
        for (r, sum) in sums[..height].iter().enumerate() {
            let entry = args.y.layout.entry(node, r) as usize;
            y.set(entry, args.scale * sum + if args.keep { y.get(entry) } else { 0.0 });
        }
    }
}

/// `sums += left * right`, for blocks.
#[inline(always)]
fn add_product(left: &[f64], right: &[f64], sums: &mut [f64], [height, inner, width]: [usize; 3]) {
    let (left, right) = (&left[..height * inner], &right[..inner * width]);
    let sums = &mut sums[..height * width];
    for r in 0..height {
        for c in 0..width {
            let mut sum = sums[r * width + c];
            for k in 0..inner {
                sum += left[r * inner + k] * right[k * width + c];
            }
            sums[r * width + c] = sum;
        }
    }
}

/// `places` has room for each column.
#[inline(always)]
fn sum_rows(
    matrices: [&BlockMatrix; 3],
    rows: Range<usize>,
    places: &mut [u32],
    sizes: [usize; 3],
) {
    let [left, right, product] = matrices.map(|matrix| HostRows::new(&matrix.pattern));
    let [left_values, right_values] = [0, 1].map(|k| contents::<f64>(&matrices[k].values));
    let [height, inner, width] = sizes;
    let size = height * width;
    for row in rows {
        let own = product.entries(row);
        // SAFETY: the row is this task's.
        let sums = unsafe { part_mut(&matrices[2].values, own.start * size..own.end * size) };
        for (place, &column) in product.columns(row).iter().enumerate() {
            places[column as usize] = place as u32;
        }
        for entry in left.entries(row) {
            let block = &left_values[entry * height * inner..];
            for other in right.entries(left.columns[entry] as usize) {
                let sums = &mut sums[places[right.columns[other] as usize] as usize * size..];
                add_product(block, &right_values[other * inner * width..], sums, sizes);
            }
        }
    }
}

impl CpuStream {
    /// Lends each task a number for each column. Earlier tasks may have left theirs in it.
    fn with_marks(
        &self,
        left: &Sparsity,
        n_columns: usize,
        task: impl Fn(Range<usize>, &mut [u32]) + Sync,
    ) -> Result<()> {
        let spares = Mutex::new(Vec::new());
        self.run_ranges(0..left.n_rows(), rows_per_task(left, 4), |rows| {
            let spare = spares.lock().pop();
            let mut marks = spare.unwrap_or_else(|| vec![0; n_columns]);
            task(rows, &mut marks);
            spares.lock().push(marks);
        })
    }

    /// Hands over the distinct columns of each of a product's rows.
    fn product_rows(&self, factors: Factors, take: impl Fn(usize, &[u32]) + Sync) -> Result<()> {
        let (left, right) = (HostRows::new(factors.left), HostRows::new(factors.right));
        let mask = factors.mask.map(contents::<u8>);
        self.with_marks(factors.left, factors.right.n_columns, |rows, marks| {
            let mut found = Vec::new();
            for row in rows {
                let mark = row as u32 + 1;
                let mut count = 0;
                for entry in left.entries(row) {
                    if mask.is_some_and(|mask| mask[entry] & 1 == 0) {
                        continue;
                    }
                    let columns = right.columns(left.columns[entry] as usize);
                    if found.len() < count + columns.len() {
                        found.resize(2 * (count + columns.len()), 0);
                    }
                    // With no branch, which would be guessed wrongly about half of the time.
                    for &column in columns {
                        found[count] = column;
                        count += usize::from(marks[column as usize] != mark);
                        marks[column as usize] = mark;
                    }
                }
                take(row, &found[..count]);
            }
        })
    }
}

impl SparseKernels for CpuStream {
    fn multiply(&self, args: &MatrixArgs) -> Result<()> {
        args.check();
        let BlockMatrix { height, width, .. } = *args.matrix;
        let per_task = NUMBERS_PER_TASK.div_ceil((args.row_length * height * width).max(1));
        let is_single = args.matrix.values.element() == ElementType::F32;
        self.run_ranges(args.rows.clone(), per_task, |rows| {
            if is_single {
                with_constant!(
                    height,
                    with_constant!(width, multiply_rows::<f32>(args, rows, height, width))
                )
            } else {
                with_constant!(width, multiply_rows::<f64>(args, rows, height, width))
            }
        })
    }

    fn sort_rows(&self, pattern: &Sparsity, sorted: &Buffer) -> Result<()> {
        let given = HostRows::new(pattern);
        self.run_ranges(0..pattern.n_rows(), rows_per_task(pattern, 4), |rows| {
            for row in rows {
                // SAFETY: the row is this task's.
                let columns = unsafe { part_mut::<u32>(sorted, given.entries(row)) };
                columns.copy_from_slice(given.columns(row));
                columns.sort_unstable();
            }
        })
    }

    fn count_product(&self, factors: Factors, counts: &Buffer) -> Result<()> {
        factors.check(counts);
        let counts = counts.indices();
        self.product_rows(factors, |row, columns| counts.set(row, columns.len()))
    }

    fn list_product(&self, factors: Factors, product: &Sparsity) -> Result<()> {
        factors.check(&product.offsets);
        let offsets = indices(&product.offsets);
        self.product_rows(factors, |row, found| {
            // SAFETY: the row is this task's.
            let columns = unsafe { part_mut::<u32>(&product.columns, entries(offsets, row)) };
            columns.copy_from_slice(found);
            columns.sort_unstable();
        })
    }

    fn sum_product(
        &self,
        left: &BlockMatrix,
        right: &BlockMatrix,
        product: &BlockMatrix,
    ) -> Result<()> {
        let matrices = [left, right, product];
        check_product(matrices);
        self.with_marks(&left.pattern, product.pattern.n_columns, |rows, places| {
            match [left.height, left.width, right.width] {
                [1, 1, 1] => sum_rows(matrices, rows, places, [1, 1, 1]),
                [3, 3, 6] => sum_rows(matrices, rows, places, [3, 3, 6]),
                [6, 3, 6] => sum_rows(matrices, rows, places, [6, 3, 6]),
                [6, 6, 6] => sum_rows(matrices, rows, places, [6, 6, 6]),
                sizes => sum_rows(matrices, rows, places, sizes),
            }
        })
    }
}
