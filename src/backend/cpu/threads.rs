//! Shares a kernel's tasks among the cores.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};

/// Small enough that a vector of a few megabytes keeps every core busy.
const BYTES_PER_TASK: usize = 1 << 18;

/// Kernels have threads of their own, so that they never wait behind another session's set-up.
static POOL: LazyLock<rayon::ThreadPool> = LazyLock::new(|| {
    let builder = rayon::ThreadPoolBuilder::new().thread_name(|i| format!("sumfac-cpu-{i}"));
    builder.build().expect("threads can be started")
});

pub fn n_threads() -> usize {
    POOL.current_num_threads()
}

/// Each thread takes the next task when it is free, so the tasks start in order. This thread takes
/// part, as it can be at work while the others wake.
pub fn run_tasks<T: Send + Sync>(n_tasks: usize, task: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let n_helpers = n_tasks.min(n_threads()).saturating_sub(1);
    if n_helpers == 0 {
        return (0..n_tasks).map(task).collect();
    }
    let results: Vec<_> = (0..n_tasks).map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        while let index = next.fetch_add(1, Relaxed)
            && let Some(result) = results.get(index)
        {
            result.get_or_init(|| task(index));
        }
    };
    POOL.in_place_scope(|scope| {
        (0..n_helpers).for_each(|_| scope.spawn(|_| work()));
        work();
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// Calls `task` with disjoint ranges that cover `0..bytes`.
pub fn run_on_bytes(bytes: usize, task: impl Fn(Range<usize>) + Sync) {
    run_tasks(bytes.div_ceil(BYTES_PER_TASK), |piece| {
        task(piece * BYTES_PER_TASK..bytes.min((piece + 1) * BYTES_PER_TASK));
    });
}
