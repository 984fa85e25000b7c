//! Launches the kernels on sparse matrices, and the parallel loops.

use std::ops::Range;

use super::arguments::{EntryLaunch, LoopLaunch, MatrixLaunch, PatternLaunch};
use super::fixed::{FixedKernel, LIST_SLOTS, TABLE_BYTES, THREADS};
use super::launch::address;
use super::shape::WARP;
use super::stream::{CudaStream, Grid};
use crate::backend::kernel::check_product;
use crate::backend::{
    BlockMatrix, Buffer, Factors, LoopArgs, MAX_LOOP_BYTES, MatrixArgs, SparseKernels, Sparsity,
    Stream,
};
use crate::error::Result;

/// Long work is cut into launches of this many threads, between which other sessions get a turn.
const THREADS_PER_LAUNCH: usize = 1 << 21;

/// The threads whose rows fit in the cache of one multiprocessor.
const CACHED_THREADS: usize = 256;

/// A rough figure, for pacing only.
const BYTES_PER_THREAD: usize = 512;

/// Of the first hash tables. Each later launch has eight times as many.
const TABLE_SLOTS: u64 = 512;

/// The memory for the tables of the rows that are too long for shared memory.
const LONG_TABLE_BYTES: usize = 32 << 20;

fn pieces(count: usize, each: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(each).map(move |first| first..count.min(first + each))
}

impl CudaStream {
    /// # Safety
    /// As for `launch`.
    unsafe fn launch_fixed(&self, kernel: FixedKernel, grid: Grid, launch: &[u8]) -> Result<()> {
        let seconds =
            self.device.gpu.seconds_to_move(grid.blocks * grid.threads * BYTES_PER_THREAD);
        // SAFETY: the caller's promise.
        unsafe { self.launch(&self.device.fixed_module(kernel)?, grid, &[launch], seconds) }
    }

    pub(super) fn launch_loop(&self, args: &LoopArgs) -> Result<()> {
        let mut fields = [0; MAX_LOOP_BYTES / 8];
        bytemuck::cast_slice_mut(&mut fields)[..args.fields.len()].copy_from_slice(args.fields);
        let (per_launch, most_threads) = if args.wants_cache {
            (THREADS_PER_LAUNCH / 4, CACHED_THREADS * self.device.gpu.multiprocessors)
        } else {
            (THREADS_PER_LAUNCH, THREADS_PER_LAUNCH)
        };
        pieces(args.n_items, per_launch).try_for_each(|items| {
            let launch = LoopLaunch {
                first_item: items.start as u64,
                end_of_items: items.end as u64,
                number: args.number as u64,
            };
            let grid = Grid::of(items.len().min(most_threads), THREADS);
            let words = launch.with_arrays(fields);
            // SAFETY: the kernel declares these arguments, and checks every index.
            unsafe {
                self.launch_fixed(
                    FixedKernel::Loops(args.source),
                    grid,
                    bytemuck::cast_slice(&words),
                )
            }
        })
    }

    /// Lends zeroed memory to work that is queued before this returns.
    fn with_scratch<T>(&self, bytes: usize, work: impl FnOnce(u64) -> Result<T>) -> Result<T> {
        let scratch = self.allocate(bytes)?;
        let outcome = work(scratch);
        // SAFETY: it was just allocated, and is freed after the work that uses it.
        unsafe { self.free(scratch, bytes) };
        outcome
    }

    /// Runs the pattern kernel with ever larger tables, until every row has fitted.
    fn product_pattern(
        &self,
        factors: Factors,
        offsets: &Buffer,
        columns: Option<&Buffer>,
    ) -> Result<()> {
        factors.check(offsets);
        let Factors { left, mask, right } = factors;
        // A guess from the left factor, which only saves a pass.
        let has_short_rows = left.n_entries() <= LIST_SLOTS * left.n_rows();
        let mut launch = PatternLaunch {
            slots: if has_short_rows { LIST_SLOTS as u64 } else { TABLE_SLOTS },
            left_offsets: left.offsets.address,
            left_columns: left.columns.address,
            mask: address(mask),
            right_offsets: right.offsets.address,
            right_columns: right.columns.address,
            offsets: offsets.address,
            columns: address(columns),
            ..PatternLaunch::default()
        };
        loop {
            let is_list = launch.slots == LIST_SLOTS as u64;
            launch.longest_row = if is_list { launch.slots - 1 } else { launch.slots / 4 * 3 };
            let is_unfinished = self.with_scratch(4, |is_unfinished| {
                self.pattern_pass(PatternLaunch { is_unfinished, ..launch }, left.n_rows())?;
                let mut flag = [0; 4];
                // SAFETY: the scratch has these bytes.
                unsafe { self.read(is_unfinished, &mut flag) }.map(|()| flag != [0; 4])
            })?;
            if !is_unfinished {
                return Ok(());
            }
            launch.shortest_row = launch.longest_row + 1;
            launch.slots = TABLE_SLOTS.max(8 * launch.slots);
        }
    }

    fn pattern_pass(&self, launch: PatternLaunch, n_rows: usize) -> Result<()> {
        let table_bytes = 4 * launch.slots as usize;
        let run = |rows: Range<usize>, grid, tables| {
            let launch = PatternLaunch {
                first_row: rows.start as u64,
                end_of_rows: rows.end as u64,
                tables,
                ..launch
            };
            // SAFETY: the kernel declares these arguments, and `check` has passed.
            unsafe { self.launch_fixed(FixedKernel::Pattern, grid, bytemuck::bytes_of(&launch)) }
        };
        if launch.slots == LIST_SLOTS as u64 {
            return pieces(n_rows, THREADS_PER_LAUNCH).try_for_each(|rows| {
                let grid = Grid::of(rows.len(), THREADS);
                run(rows, Grid { shared_bytes: THREADS * table_bytes, ..grid }, 0)
            });
        }
        if table_bytes > TABLE_BYTES {
            let blocks = LONG_TABLE_BYTES.div_ceil(table_bytes);
            let grid = Grid { blocks, threads: WARP, shared_bytes: 0 };
            return self.with_scratch(blocks * table_bytes, |tables| run(0..n_rows, grid, tables));
        }
        let groups = (THREADS / WARP).min(TABLE_BYTES / table_bytes);
        pieces(n_rows, 16 * THREADS_PER_LAUNCH / WARP).try_for_each(|rows| {
            let blocks = rows.len().div_ceil(groups).min(64 * self.device.gpu.multiprocessors);
            let grid = Grid { blocks, threads: groups * WARP, shared_bytes: groups * table_bytes };
            run(rows, grid, 0)
        })
    }

    fn on_entries(&self, pattern: &Sparsity, launch: EntryLaunch) -> Result<()> {
        let height = launch.height as usize;
        pieces(pattern.n_entries(), 2 * THREADS_PER_LAUNCH / height).try_for_each(|entries| {
            let launch = EntryLaunch {
                first_entry: entries.start as u64,
                end_of_entries: entries.end as u64,
                n_rows: pattern.n_rows() as u64,
                offsets: pattern.offsets.address,
                columns: pattern.columns.address,
                ..launch
            };
            let grid = Grid::of(entries.len() * height, THREADS);
            // SAFETY: the kernel declares these arguments, and the caller has checked the buffers.
            unsafe { self.launch_fixed(FixedKernel::Product, grid, bytemuck::bytes_of(&launch)) }
        })
    }
}

impl SparseKernels for CudaStream {
    fn multiply(&self, args: &MatrixArgs) -> Result<()> {
        args.check();
        let MatrixArgs { matrix, rows, x, y, .. } = args;
        if rows.is_empty() {
            return Ok(());
        }
        // Few rows need all the threads that they can get, and many do best with a few entries each.
        let n_numbers = rows.len() * matrix.height;
        let entries_each = if n_numbers < 1 << 14 { 1 } else { 6usize.div_ceil(matrix.width) };
        let sharing = (args.row_length / entries_each).next_power_of_two().min(WARP);
        let precision = matrix.values.element();
        let skipped = args.first_node * y.layout.node_stride() * precision.size();
        let launch = MatrixLaunch {
            first_row: rows.start as u64,
            n_rows: rows.len() as u64,
            height: matrix.height as u64,
            width: matrix.width as u64,
            threads_per_row: sharing as u64,
            offsets: matrix.pattern.offsets.address,
            columns: matrix.pattern.columns.address,
            values: matrix.values.address,
            x: x.values.address,
            x_node_stride: x.layout.node_stride() as u64,
            x_component_stride: x.layout.component_stride() as u64,
            y: y.values.address + skipped as u64,
            y_node_stride: y.layout.node_stride() as u64,
            y_component_stride: y.layout.component_stride() as u64,
            scale: args.scale,
            keep: args.keep.into(),
        };
        let module = self.device.fixed_module(FixedKernel::Matrix(precision))?;
        let bytes = n_numbers * args.row_length * (matrix.width + 1) * precision.size();
        let seconds = self.device.gpu.seconds_to_move(bytes);
        let grid = Grid::of(n_numbers * sharing, THREADS);
        // SAFETY: the kernel declares these arguments, and `check` has passed.
        unsafe { self.launch(&module, grid, &[bytemuck::bytes_of(&launch)], seconds) }
    }

    fn sort_rows(&self, pattern: &Sparsity, sorted: &Buffer) -> Result<()> {
        assert_eq!(sorted.bytes(), pattern.columns.bytes());
        let launch = EntryLaunch { sorted: sorted.address, height: 1, ..EntryLaunch::default() };
        self.on_entries(pattern, launch)
    }

    fn count_product(&self, factors: Factors, counts: &Buffer) -> Result<()> {
        self.product_pattern(factors, counts, None)
    }

    fn list_product(&self, factors: Factors, product: &Sparsity) -> Result<()> {
        self.product_pattern(factors, &product.offsets, Some(&product.columns))
    }

    fn sum_product(
        &self,
        left: &BlockMatrix,
        right: &BlockMatrix,
        product: &BlockMatrix,
    ) -> Result<()> {
        check_product([left, right, product]);
        let launch = EntryLaunch {
            values: product.values.address,
            height: left.height as u64,
            inner: left.width as u64,
            width: right.width as u64,
            left_offsets: left.pattern.offsets.address,
            left_columns: left.pattern.columns.address,
            left_values: left.values.address,
            right_offsets: right.pattern.offsets.address,
            right_columns: right.pattern.columns.address,
            right_values: right.values.address,
            ..EntryLaunch::default()
        };
        self.on_entries(&product.pattern, launch)
    }
}
