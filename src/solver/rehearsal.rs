//! Compiles the kernels that a usual solve needs whatever its form, side by side and ahead of time.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::aside::Aside;
use super::multigrid::{self, MULTIGRID_LOOPS};
use super::{dominance, krylov, motions, passes, row_sizes, scales};
use crate::backend::ElementType;
use crate::error::Result;
use crate::space::{Algebra, Expected};

/// Fewer than may compile at once by default, so that a form's own kernels need not wait.
const THREADS: usize = 6;

/// For a cycle of the given precision.
pub fn rehearse(algebra: &Algebra, cycle: ElementType) -> Result<()> {
    let queue = &algebra.queue;
    if !queue.profile().compiles_kernels {
        return Ok(());
    }
    let all = [
        dominance::EXPECTED,
        row_sizes::EXPECTED,
        &[Expected::Norms],
        motions::EXPECTED,
        &multigrid::expected(),
        krylov::EXPECTED,
        passes::EXPECTED,
        scales::EXPECTED,
    ]
    .concat();
    let next = AtomicUsize::new(0);
    let take_turns = || {
        while let Some(&work) = all.get(next.fetch_add(1, Relaxed)) {
            queue.check_wanted()?;
            algebra.rehearse(work, cycle)?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|_| Aside::start(scope, take_turns)).collect();
        scope.spawn(|| queue.compile_loops(&MULTIGRID_LOOPS));
        // The first dense product finds out about the processor, which takes some milliseconds.
        std::hint::black_box(faer::Mat::<f64>::zeros(24, 24) * faer::Mat::<f64>::zeros(24, 24));
        queue.row_kernel(ElementType::F64)?;
        queue.row_kernel(cycle)?;
        threads.into_iter().try_for_each(Aside::finish)
    })
}
