//! Krylov methods. Each solves for a correction from zero, until its monitor has had enough.

mod cg;
mod gmres;
mod minres;
mod monitor;
mod parts;

pub use self::cg::EXPECTED;
pub use self::monitor::{Monitor, Progress};
pub use self::parts::{Parts, Preconditioners};
use crate::backend::Buffer;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Cg,
    Minres,
    /// Flexible, and restarted.
    Gmres,
}

impl Method {
    /// Solves for r, which it uses up, into x, which is zero.
    pub(super) fn iterate(
        self,
        parts: &Parts,
        x: &Buffer,
        r: &Buffer,
        monitor: &mut Monitor,
    ) -> Result<()> {
        match self {
            Self::Cg => cg::iterate(parts, x, r, monitor),
            Self::Minres => minres::iterate(parts, x, r, monitor),
            Self::Gmres => gmres::iterate(parts, x, r, monitor),
        }
    }
}
