//! All that Krylov methods, smoothers and multigrid's levels know of what they work with.

use std::sync::Arc;

use super::choices::Choices;
use crate::backend::{Buffer, ElementType};
use crate::error::Result;
use crate::space::Algebra;

/// A square matrix on the free entries of vectors. It may change x where that makes no difference
/// to the product.
pub trait LinearOperator {
    /// `y += scale A x`
    fn add(&self, algebra: &Algebra, x: &Buffer, y: &Buffer, scale: f64) -> Result<()>;

    /// `y = A x`
    fn apply(&self, algebra: &Algebra, x: &Buffer, y: &Buffer) -> Result<()> {
        algebra.queue.zero(y)?;
        self.add(algebra, x, y, 1.0)
    }

    /// Takes out of a residual what rounding has put outside a singular matrix's range.
    fn purge(&self, _algebra: &Algebra, _r: &Buffer) -> Result<()> {
        Ok(())
    }
}

/// An approximate inverse M of a [`LinearOperator`].
pub trait Preconditioner: Send {
    /// `z = M (scale r)`. That input should be of about unit size, as M may work in single precision.
    fn apply(&self, algebra: &Algebra, r: &Buffer, scale: f64, z: &Buffer) -> Result<()>;

    /// The same as a vector, for a preconditioner that can lend its own until the next call.
    fn correction(&self, algebra: &Algebra, r: &Buffer, scale: f64) -> Result<Arc<Buffer>> {
        let z = algebra.queue.zeros(r.length(), ElementType::F64)?;
        self.apply(algebra, r, scale, &z).map(|()| z.into())
    }

    /// Tells it whether the solve has turned out slow, so that a dearer variant may pay.
    fn work_harder(&self, _is_slow: bool) {}

    /// Its entries if it is diagonal, so that a method can fuse it into its own passes.
    fn as_diagonal(&self) -> Option<&Buffer> {
        None
    }

    /// All but the method.
    fn choices(&self) -> Choices;

    /// How often it has applied the operator at its full degree.
    fn fine_applies(&self) -> usize {
        0
    }
}
