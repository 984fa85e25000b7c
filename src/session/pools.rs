//! Threads for the parallel loops of a turn. A rayon pool finishes one caller's loop before it
//! starts the next one's, so sessions that shared a pool would wait for each other.

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Further turns share rayon's global pool. Each pool has as many threads as that one.
const MOST_POOLS: usize = 8;

static POOLS: Mutex<Pools> = Mutex::new(Pools { free: Vec::new(), n_made: 0 });

struct Pools {
    free: Vec<ThreadPool>,
    n_made: usize,
}

/// Gives its pool back, also when the work panics.
struct Loan(Option<ThreadPool>);

impl Loan {
    fn new() -> Self {
        let mut pools = POOLS.lock();
        if pools.free.is_empty() && pools.n_made < MOST_POOLS {
            let pool = ThreadPoolBuilder::new().thread_name(|i| format!("sumfac-host-{i}")).build();
            pools.n_made += usize::from(pool.is_ok());
            return Self(pool.ok());
        }
        Self(pools.free.pop())
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        POOLS.lock().free.extend(self.0.take());
    }
}

pub fn in_own_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let span = tracing::Span::current();
    match &Loan::new().0 {
        Some(pool) => pool.install(|| span.in_scope(work)),
        None => work(),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, mpsc};
    use std::time::Duration;

    use rayon::iter::{IntoParallelIterator, ParallelIterator};

    use super::in_own_pool;

    #[test]
    fn a_loop_runs_while_every_thread_of_another_turn_is_busy() {
        let all = Barrier::new(rayon::current_num_threads() + 1);
        let (to_test, sum) = mpsc::channel();
        std::thread::scope(|scope| {
            scope.spawn(|| in_own_pool(|| rayon::broadcast(|_| [all.wait(), all.wait()])));
            all.wait();
            scope.spawn(|| to_test.send(in_own_pool(|| (0..100).into_par_iter().sum::<u32>())));
            let sum = sum.recv_timeout(Duration::from_secs(30));
            all.wait();
            assert_eq!(sum, Ok(4950));
        });
    }
}
