//! Set-up work on a thread of its own. It mostly waits for the compiler, so it is not for rayon.

use std::thread::{Scope, ScopedJoinHandle};

use crate::error::Result;

pub struct Aside<'scope, T>(ScopedJoinHandle<'scope, Result<T>>);

impl<'scope, T: Send + 'scope> Aside<'scope, T> {
    pub fn start(
        scope: &'scope Scope<'scope, '_>,
        work: impl FnOnce() -> Result<T> + Send + 'scope,
    ) -> Self {
        let span = tracing::Span::current();
        Self(scope.spawn(move || span.in_scope(work)))
    }

    pub fn finish(self) -> Result<T> {
        self.0.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
