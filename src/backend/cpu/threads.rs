//! Shares a kernel's tasks among the cores, and the cores among the kernels of all sessions.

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

/// The pool's threads that no kernel has. Only these are asked to help, since a kernel cannot end
/// before its helpers have begun.
static IDLE: LazyLock<AtomicUsize> = LazyLock::new(|| AtomicUsize::new(n_threads()));
/// The kernels of several tasks that are running, and those that have ever begun.
static RUNNING: AtomicUsize = AtomicUsize::new(0);
static BEGUN: AtomicUsize = AtomicUsize::new(0);

/// The threads that work on one kernel.
struct Crew {
    n_helpers: AtomicUsize,
}

impl Crew {
    fn new() -> Self {
        RUNNING.fetch_add(1, Relaxed);
        BEGUN.fetch_add(1, Relaxed);
        Self { n_helpers: AtomicUsize::new(0) }
    }

    /// The helpers that leave the other kernels as many threads. A solve's short kernels are often
    /// not running when a long one looks, so one that has begun since `seen` counts as well.
    fn fair_size(seen: &mut usize) -> usize {
        let begun = BEGUN.load(Relaxed);
        let has_rival = std::mem::replace(seen, begun) != begun;
        n_threads().div_ceil(RUNNING.load(Relaxed).max(1 + usize::from(has_rival))) - 1
    }

    /// Takes idle threads until there are `size` helpers, and tells how many it took.
    fn grow_to(&self, size: usize) -> usize {
        let wanted = size.saturating_sub(self.n_helpers.load(Relaxed));
        if wanted == 0 {
            return 0;
        }
        let take = |idle: usize| (idle > 0).then(|| idle.saturating_sub(wanted));
        let taken = IDLE.fetch_update(Relaxed, Relaxed, take).map_or(0, |idle| idle.min(wanted));
        self.n_helpers.fetch_add(taken, Relaxed);
        taken
    }

    /// Whether the helper that asks is one too many, and so has left.
    fn shrinks_to(&self, size: usize) -> bool {
        let leaves = self.n_helpers.fetch_update(Relaxed, Relaxed, |n| (n > size).then(|| n - 1));
        leaves.inspect(|_| _ = IDLE.fetch_add(1, Relaxed)).is_ok()
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        IDLE.fetch_add(*self.n_helpers.get_mut(), Relaxed);
        RUNNING.fetch_sub(1, Relaxed);
    }
}

/// Each thread takes the next task when it is free, so the tasks start in order. This thread takes
/// part, so a kernel gets on while others have the pool. Between tasks, helpers leave or join.
pub fn run_tasks<T: Send + Sync>(n_tasks: usize, task: impl Fn(usize) -> T + Sync) -> Vec<T> {
    if n_tasks.min(n_threads()) <= 1 {
        return (0..n_tasks).map(task).collect();
    }
    let results: Vec<_> = (0..n_tasks).map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    // Tells how many tasks come after the one that it ran.
    let run_next = || {
        let index = next.fetch_add(1, Relaxed);
        results.get(index)?.get_or_init(|| task(index));
        Some(n_tasks - index - 1)
    };
    let crew = Crew::new();
    let help = || {
        let mut seen = BEGUN.load(Relaxed);
        while run_next().is_some() && !crew.shrinks_to(Crew::fair_size(&mut seen)) {}
    };
    POOL.in_place_scope(|scope| {
        let mut seen = BEGUN.load(Relaxed);
        let mut n_left = Some(n_tasks);
        while let Some(n_tasks @ 1..) = n_left {
            let n_joining = crew.grow_to(Crew::fair_size(&mut seen).min(n_tasks - 1));
            (0..n_joining).for_each(|_| scope.spawn(|_| help()));
            n_left = run_next();
        }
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
