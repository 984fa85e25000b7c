//! Shares a kernel's tasks among the cores.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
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

/// Runs each task once the earlier ones that `waits` lists for it are done. Those have already
/// started, so the wait is short, and there is no barrier at which all threads stand idle.
pub fn run_waiting_tasks(n_tasks: usize, waits: &[Vec<usize>], task: impl Fn(usize) + Sync) {
    /// Also when a task panics, so that no other waits for ever.
    struct SetOnDrop<'a>(&'a AtomicBool);

    impl Drop for SetOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Release);
        }
    }

    let done: Vec<_> = (0..n_tasks).map(|_| AtomicBool::new(false)).collect();
    run_tasks(n_tasks, |index| {
        let _done = SetOnDrop(&done[index]);
        for &earlier in waits.get(index).into_iter().flatten() {
            while !done[..index][earlier].load(Acquire) {
                std::thread::yield_now();
            }
        }
        task(index);
    });
}

/// Calls `task` with disjoint ranges that cover `0..bytes`.
pub fn run_on_bytes(bytes: usize, task: impl Fn(Range<usize>) + Sync) {
    run_tasks(bytes.div_ceil(BYTES_PER_TASK), |piece| {
        task(piece * BYTES_PER_TASK..bytes.min((piece + 1) * BYTES_PER_TASK));
    });
}
