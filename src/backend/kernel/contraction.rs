//! The kernel that contracts fields kept cell by cell with a small matrix.

use crate::backend::{Buffer, ElementType};
use crate::element::Matrix;
use crate::element::hypercube::cube;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contraction {
    /// Along x, then y, then z.
    Interpolate,
    /// Along each direction, into a block of the output for each.
    Gradient,
    /// Each block of the input along its own direction, added up in order.
    Divergence,
}

/// A tile is one variable of one cell. The arithmetic is of exactly this precision, and every sum
/// goes by fused multiply-adds in ascending order, so that all back ends give the same bits.
#[derive(Clone, Debug)]
pub struct ContractionSpec {
    pub operation: Contraction,
    pub dim: usize,
    pub matrix: Matrix,
    pub precision: ElementType,
}

impl ContractionSpec {
    /// The numbers in a tile of the input, and in one of the output.
    pub fn tile_sizes(&self) -> (usize, usize) {
        (cube(self.matrix.columns, self.dim), cube(self.matrix.rows, self.dim))
    }

    /// The blocks of tiles in the input, and in the output.
    pub fn directions(&self) -> (usize, usize) {
        match self.operation {
            Contraction::Interpolate => (1, 1),
            Contraction::Gradient => (1, self.dim),
            Contraction::Divergence => (self.dim, 1),
        }
    }

    /// The tiles in a block. Panics unless the buffers agree on that.
    pub(in crate::backend) fn count_tiles(&self, input: &Buffer, output: &Buffer) -> usize {
        let (sizes, directions) = (self.tile_sizes(), self.directions());
        let n_tiles = input.length() / (sizes.0 * directions.0);
        assert_eq!(output.length(), n_tiles * sizes.1 * directions.1);
        assert!(self.operation == Contraction::Interpolate || sizes.0 == sizes.1);
        assert!(
            [input, output].map(Buffer::element) == [self.precision; 2]
                && !std::ptr::eq(input, output)
        );
        n_tiles
    }
}

pub trait ContractionKernel: Send + Sync {
    fn run(&self, input: &Buffer, output: &Buffer) -> Result<()>;
}
